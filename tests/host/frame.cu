// A frame as CUDA C++ is usually written: a memset, Thrust, CUB and a kernel.
#include <thrust/execution_policy.h>
#include <thrust/transform.h>

#include <cub/device/device_reduce.cuh>

#include "call.cuh"

// The start of `other`, which the host fills once.
struct Scene {
    unsigned* greatest;
};

struct Add {
    unsigned amount;

    __device__ unsigned operator()(unsigned value) const { return value + amount; }
};

__global__ void paint(cudaSurfaceObject_t surface, int width, int height, const Scene* scene) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) surf2Dwrite(*scene->greatest, surface, x * 4, y);
}

// Fills the image with the frame's number. `data` has room for one value after its `count`.
HOST_CODE(frame) {
    unsigned* values = call.data;
    unsigned* greatest = values + call.count;
    cudaMemsetAsync(values, 0, call.count * sizeof(unsigned), call.stream);
    thrust::transform(thrust::cuda::par_nosync.on(call.stream), values, values + call.count, values, Add{call.number});

    Allocator allocator{call};
    size_t bytes = 0;
    cub::DeviceReduce::Max(nullptr, bytes, values, greatest, call.count, call.stream);
    char* temporary = allocator.allocate(bytes);
    cub::DeviceReduce::Max(temporary, bytes, values, greatest, call.count, call.stream);
    allocator.deallocate(temporary, bytes);

    dim3 grid((call.width + 31) / 32, (call.height + 7) / 8);
    paint<<<grid, dim3(32, 8), 0, call.stream>>>(call.surface, call.width, call.height, (const Scene*)call.other);
}

__global__ void increment(unsigned* counter) {
    ++*counter;
}

// `number` launches, each of which depends on the last.
HOST_CODE(chain) {
    for (unsigned link = 0; link < call.number; link++) increment<<<1, 1, 0, call.stream>>>(call.data);
}
