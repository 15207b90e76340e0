// Kernels that can be recorded, beside one that cannot.
__constant__ unsigned gain = 1;
__device__ unsigned spoken;
__device__ unsigned silent;

__global__ void talk() {
    if (gain == 0) printf("no gain\n");
    spoken += gain;
}

__global__ void listen(unsigned* out) { *out = spoken; }

__global__ void keep_apart(unsigned* out) { *out = silent += gain; }
