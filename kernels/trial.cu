// Tried once when a bridge starts, before it records anything else.
#include <cuglass.cuh>

// Plain maths such as sinf brings in a module global, so recording is of no use without them.
__device__ unsigned squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};

// Eight threads. Thread i writes squares[7 - i] + seed to the buffer and to the image.
extern "C" __global__ void trial(unsigned* buffer, cuglass::Surface image, unsigned seed) {
    __shared__ unsigned exchange[8];
    int i = threadIdx.x;
    exchange[i] = squares[i] + seed;
    __syncthreads();
    buffer[i] = exchange[7 - i];
    image.write(make_int2(i, 0), exchange[7 - i]);
}
