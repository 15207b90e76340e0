// Variables of each kind, in a module that is recorded whole.
__constant__ float weights[3] = {1, 2, 3};
__constant__ int bias;
__constant__ unsigned unused = 9;
// Too large to be a parameter.
__constant__ unsigned table[3000] = {7};

namespace fx {
__device__ unsigned counter = 5;
}

__device__ unsigned char history[10001];

__global__ void weigh(float* out) { out[threadIdx.x] = weights[threadIdx.x % 3] + bias; }

__global__ void look_up(unsigned* out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < 3000) out[i] = table[i];
}

// Appends a digit to the counter, from the table. A launch with much shared memory cannot be recorded.
__global__ void count() {
    fx::counter = fx::counter * 10 + table[2999];
    history[10000] += history[0];
}
