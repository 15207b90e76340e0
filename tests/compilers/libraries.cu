// A kernel that uses CUDA's own libraries beside the C library. scripts/check-headers compiles it.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/cub.cuh>
#include <cuda/std/array>
#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <curand_kernel.h>
#include <float.h>
#include <math.h>
#include <stdint.h>

__global__ void sum_of_noise(float* out) {
    using Reduce = cub::BlockReduce<float, 128>;
    __shared__ Reduce::TempStorage room;
    curandState state;
    curand_init(1, threadIdx.x, 0, &state);
    cuda::std::array<uint32_t, 2> scales{1, 2};
    float sum = Reduce(room).Sum(curand_uniform(&state) * scales[threadIdx.x % 2]);
    cooperative_groups::this_thread_block().sync();
    *out = fminf(sum * M_PI, FLT_MAX);
}
