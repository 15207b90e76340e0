// How the tests call host code. tests/support/src/host_code.rs has the same struct.
#pragma once

#include <cstddef>
#include <exception>

struct Call {
    cudaStream_t stream;
    unsigned* data;
    unsigned* other;
    cudaSurfaceObject_t surface;
    cudaTextureObject_t texture;
    int count;
    int width;
    int height;
    unsigned number;
    void* scratch;
    char* (*take)(void* scratch, size_t bytes);
    void (*give_back)(void* scratch, char* memory);
};

// Temporary memory for Thrust.
struct Allocator {
    using value_type = char;
    const Call& call;

    char* allocate(std::ptrdiff_t bytes) { return call.take(call.scratch, bytes); }
    void deallocate(char* memory, size_t) { call.give_back(call.scratch, memory); }
};

constexpr int THREADS = 256;

inline int blocks(const Call& call) {
    return (call.count + THREADS - 1) / THREADS;
}

// Declares a function for the tests to call. It gives CUDA's last error, or -1 for an exception.
#define HOST_CODE(name)                     \
    static void name##_body(const Call&);   \
    extern "C" int name(const Call* call) { \
        try {                               \
            name##_body(*call);             \
            return cudaGetLastError();      \
        } catch (const std::exception&) {   \
            cudaGetLastError();             \
            return -1;                      \
        }                                   \
    }                                       \
    static void name##_body([[maybe_unused]] const Call& call)
