// Tried once when a bridge starts, before it records anything else.
#include <cuglass.cuh>

// Plain maths such as sinf brings in a module global, so recording is of no use without them.
__device__ unsigned squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};

// Eight threads. Thread i writes squares[7 - i] + seed to the buffer and to the image.
extern "C" __global__ void store(unsigned* buffer, cuglass::Surface image, unsigned seed) {
    __shared__ unsigned exchange[8];
    int i = threadIdx.x;
    exchange[i] = squares[i] + seed;
    __syncthreads();
    buffer[i] = exchange[7 - i];
    image.write(make_int2(i, 0), exchange[7 - i]);
}

// Eight threads, after `store` in the same pass. Thread i adds twice texel 7 - i to its element of the buffer.
extern "C" __global__ void sample(unsigned* buffer, cuglass::Texture image) {
    int i = threadIdx.x;
    buffer[i] += 2 * image.sample<uint4>(image.uv(make_int2(7 - i, 0))).x;
}
