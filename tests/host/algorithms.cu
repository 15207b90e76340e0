// Thrust, with temporary memory.
#include <thrust/device_ptr.h>
#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include "call.cuh"

// Sorts `data`, and puts its running sums in `other`.
HOST_CODE(sort_and_scan) {
    Allocator allocator{call};
    auto policy = thrust::cuda::par_nosync(allocator).on(call.stream);
    thrust::device_ptr<unsigned> keys(call.data);
    thrust::sort(policy, keys, keys + call.count);
    thrust::inclusive_scan(policy, keys, keys + call.count, thrust::device_ptr<unsigned>(call.other));
}

// Puts the running sums of `data` in `other`, starting from `number`. CUB keeps that in a union with a pointer.
HOST_CODE(exclusive_scan) {
    Allocator allocator{call};
    auto policy = thrust::cuda::par_nosync(allocator).on(call.stream);
    thrust::exclusive_scan(policy, call.data, call.data + call.count, call.other, call.number);
}

struct Descending {
    __device__ bool operator()(unsigned one, unsigned other) const { return one > other; }
};

// A comparison of one's own makes this a merge sort, whose kernels use dependent launch from sm_90 on.
HOST_CODE(merge_sort) {
    Allocator allocator{call};
    thrust::sort(thrust::cuda::par_nosync(allocator).on(call.stream), call.data, call.data + call.count, Descending{});
}

// Thrust's defaults allocate and synchronise, on the legacy default stream.
HOST_CODE(plain_sort) {
    thrust::sort(thrust::device, call.data, call.data + call.count);
}
