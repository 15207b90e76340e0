// A separable convolution, for the benchmark: with its weights in constant memory, and with them compiled in.
#include <cuglass.cuh>

constexpr int RADIUS = 8;

__constant__ float weights[2 * RADIUS + 1];

template <bool IS_COMPILED_IN> CUGLASS_INLINE float weight(int tap) {
    return IS_COMPILED_IN ? (RADIUS + 1 - abs(tap - RADIUS)) / 81.0f : weights[tap];
}

// A block of 32 x 8 threads takes 256 x 8 values, which it keeps in shared memory with a margin.
template <bool IS_COMPILED_IN> __global__ void rows(float* to, const float* from, int width, int height) {
    __shared__ float tile[8][256 + 2 * RADIUS];
    int left = blockIdx.x * 256;
    int y = blockIdx.y * 8 + threadIdx.y;
    if (y >= height) return;
#pragma unroll
    for (int step = 0; step < 9; step++) {
        int i = step * 32 + threadIdx.x;
        if (i < 256 + 2 * RADIUS) tile[threadIdx.y][i] = from[y * width + min(max(left + i - RADIUS, 0), width - 1)];
    }
    __syncwarp();
#pragma unroll
    for (int step = 0; step < 8; step++) {
        int i = step * 32 + threadIdx.x;
        float sum = 0;
#pragma unroll
        for (int tap = 0; tap <= 2 * RADIUS; tap++) sum += weight<IS_COMPILED_IN>(tap) * tile[threadIdx.y][i + tap];
        if (left + i < width) to[y * width + left + i] = sum;
    }
}

// Each thread takes 8 values of a column, and stores each, rounded, as the bytes of a texel.
template <bool IS_COMPILED_IN> __global__ void columns(cudaSurfaceObject_t to, const float* from, int width, int height, unsigned add) {
    int x = blockIdx.x * 32 + threadIdx.x;
    int top = (blockIdx.y * 8 + threadIdx.y) * 8;
    if (x >= width) return;
    float column[8 + 2 * RADIUS];
#pragma unroll
    for (int i = 0; i < 8 + 2 * RADIUS; i++) column[i] = from[min(max(top + i - RADIUS, 0), height - 1) * width + x];
#pragma unroll
    for (int i = 0; i < 8; i++) {
        float sum = 0;
#pragma unroll
        for (int tap = 0; tap <= 2 * RADIUS; tap++) sum += weight<IS_COMPILED_IN>(tap) * column[i + tap];
        if (top + i < height) surf2Dwrite(__float2uint_rn(sum) + add, to, x * 4, top + i, cudaBoundaryModeZero);
    }
}

template __global__ void rows<false>(float*, const float*, int, int);
template __global__ void rows<true>(float*, const float*, int, int);
template __global__ void columns<false>(cudaSurfaceObject_t, const float*, int, int, unsigned);
template __global__ void columns<true>(cudaSurfaceObject_t, const float*, int, int, unsigned);
