// Host code that names no stream. It is built with `--default-stream per-thread`.
#include "call.cuh"

__global__ void add_unchanged(unsigned* data, int count, unsigned number) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) data[index] += number;
}

HOST_CODE(add) {
    add_unchanged<<<blocks(call), THREADS>>>(call.data, call.count, call.number);
}
