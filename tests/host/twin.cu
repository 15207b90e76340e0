// One kernel, which is built several times: with each FACTOR, and with and without PTX.
#include "call.cuh"

__global__ void twin(unsigned* data, int count, unsigned number) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) data[index] += FACTOR * number;
}

HOST_CODE(add) {
    twin<<<blocks(call), THREADS, 0, call.stream>>>(call.data, call.count, call.number);
}
