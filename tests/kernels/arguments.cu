// Kernels with C++ names, and parameters of the shapes that other people's kernels have.
#include <cuglass.cuh>

struct Scene {
    int count;
    unsigned* out;
    cudaTextureObject_t texture;
    cudaSurfaceObject_t surfaces[2];
    cuglass::Span<const unsigned> offsets;
};

struct Picture {
    unsigned* pixels;
    int width, height;
};

__global__ void compose(Scene scene) {
    int x = threadIdx.x;
    if (x >= scene.count) return;
    unsigned value = tex2D<unsigned>(scene.texture, x + 0.5f, 0.5f) + scene.offsets[x % scene.offsets.size];
    scene.out[x] = value;
    for (int i = 0; i < 2; i++) surf2Dwrite(value + i, scene.surfaces[i], x * 4, 0, cudaBoundaryModeZero);
}

__global__ void clear(Picture picture) { picture.pixels[threadIdx.x] = picture.width * picture.height; }

// A block for each surface.
__global__ void number_surfaces(const cudaSurfaceObject_t* surfaces, unsigned first) {
    surf2Dwrite(first + blockIdx.x, surfaces[blockIdx.x], 0, 0, cudaBoundaryModeZero);
}

__global__ void copy_vectors(uint4* to, const uint4* from) { to[threadIdx.x] = from[threadIdx.x]; }

namespace fx {
template <class T> __global__ void scale(cuglass::Span<T> to, const T* from, T factor, bool adds) {
    if (threadIdx.x < to.size) to[threadIdx.x] = from[threadIdx.x] * factor + (adds ? 1 : 0);
}
template __global__ void scale<float>(cuglass::Span<float>, const float*, float, bool);
template __global__ void scale<int>(cuglass::Span<int>, const int*, int, bool);
}  // namespace fx

template <class T> __global__ void read_row(T* out, cudaTextureObject_t texture) {
    out[threadIdx.x] = tex2D<T>(texture, threadIdx.x + 0.5f, 0.5f);
}
template __global__ void read_row<uchar4>(uchar4*, cudaTextureObject_t);
template __global__ void read_row<short>(short*, cudaTextureObject_t);

__global__ void fetch_from(float* out, cudaTextureObject_t texture, int first) {
    out[threadIdx.x] = tex1Dfetch<float>(texture, first + threadIdx.x);
}

__global__ void sample_line(float* out, cudaTextureObject_t texture, float first, float step, float level) {
    out[threadIdx.x] = tex1DLod<float>(texture, first + step * threadIdx.x, level);
}

__global__ void number_line(cudaSurfaceObject_t surface) {
    surf1Dwrite((float)threadIdx.x, surface, threadIdx.x * 4, cudaBoundaryModeZero);
}

__global__ void subtract_second_rows(float* out, cudaTextureObject_t a, cudaTextureObject_t b) {
    *out = tex2D<float>(a, 0.5f, 1.5f) - tex2D<float>(b, 0.5f, 1.5f);
}
