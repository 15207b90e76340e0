// Copies between a region of an image and rows in a buffer. src/bridge/copy.rs checks the bounds.
//
// A block of 16 x 16 threads takes 64 x 16 texels of one slice, and each thread has its four in flight at once.
#include <cuglass.cuh>

struct Params {
    unsigned long long offset, pitch;
    int x, y, z, width, height, into_image;
};

constexpr int SPAN = 4;

template <class T> CUGLASS_INLINE void copy_as(cuglass::Surface image, char* rows, const Params& p) {
    int x = blockIdx.x * 16 * SPAN + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    if (y >= p.height) return;
    T* row = (T*)(rows + p.offset + ((unsigned long long)blockIdx.z * p.height + y) * p.pitch);
    auto at = [&](int k) { return make_int3(p.x + x + 16 * k, p.y + y, p.z + blockIdx.z); };
    T texels[SPAN];
#pragma unroll
    for (int k = 0; k < SPAN; k++) {
        if (x + 16 * k < p.width) texels[k] = p.into_image ? row[x + 16 * k] : image.read<T>(at(k));
    }
#pragma unroll
    for (int k = 0; k < SPAN; k++) {
        if (x + 16 * k >= p.width) break;
        if (p.into_image) image.write(at(k), texels[k]);
        else row[x + 16 * k] = texels[k];
    }
}

extern "C" __global__ void copy(cuglass::Surface image, char* rows, Params p) {
    switch (image.layout.bytes()) {
    case 1: return copy_as<unsigned char>(image, rows, p);
    case 2: return copy_as<unsigned short>(image, rows, p);
    case 4: return copy_as<unsigned>(image, rows, p);
    case 8: return copy_as<uint2>(image, rows, p);
    default: return copy_as<uint4>(image, rows, p);
    }
}
