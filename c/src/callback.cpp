// Calls a user's callback, so that no C++ exception unwinds into Rust.
#include <exception>

extern "C" {

// Gets the message of an exception. It does not throw.
using OnException = void (*)(void* context, const char* message);
}

namespace {

template <class Call>
int guarded(Call call, OnException on_exception, void* context) noexcept {
    try {
        return call();
    } catch (const std::exception& exception) {
        on_exception(context, exception.what());
    } catch (...) {
        on_exception(context, "it is no std::exception");
    }
    return -1;
}

}  // namespace

struct CUstream_st;
struct CuglassLoan;
struct CuglassPass;

extern "C" int cuglass_internal_call_work(int (*work)(CUstream_st*, CuglassLoan*, void*), CUstream_st* stream,
                                          CuglassLoan* loan, void* user, OnException on_exception, void* context) {
    return guarded([&] { return work(stream, loan, user); }, on_exception, context);
}

extern "C" int cuglass_internal_call_build(int (*build)(CuglassPass*, void*), CuglassPass* pass, void* user,
                                           OnException on_exception, void* context) {
    return guarded([&] { return build(pass, user); }, on_exception, context);
}
