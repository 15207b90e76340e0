// The checks of the C and C++ tests. Each ends the program if it fails.
#ifndef EXPECT_H
#define EXPECT_H

#include <cuglass.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void expect_at(bool holds, const char* what, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: expected %s\nthe last error: %s\n", line, what, cuglass_last_error());
        exit(EXIT_FAILURE);
    }
}

// Whether the test was told to use the GPU.
static inline bool wants_cuda(int argc, char** argv) {
    return argc > 1 && strcmp(argv[1], "--cuda") == 0;
}

#define EXPECT(condition) expect_at((condition), #condition, __LINE__)
#define OK(call) EXPECT((call) == CUGLASS_STATUS_OK)
#define REFUSED(call, status, words) EXPECT((call) == CUGLASS_STATUS_##status && strstr(cuglass_last_error(), words))

#endif
