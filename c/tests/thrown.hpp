// What a call through the C++ header throws.
#ifndef THROWN_HPP
#define THROWN_HPP

#include <cuglass.hpp>

#include "expect.h"

template <class Call>
CuglassStatus thrown_by(Call call) {
    try {
        call();
        return CUGLASS_STATUS_OK;
    } catch (const cuglass::Error& error) {
        EXPECT(strcmp(error.what(), cuglass_last_error()) == 0);
        return error.status();
    }
}

#endif
