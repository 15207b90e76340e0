// Host code of many kinds. Unless it says otherwise, each function adds `number` to each element of `data`, once.
#include <cstdio>

#include "call.cuh"

__device__ int element() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void add(unsigned* data, int count, unsigned number) {
    if (element() < count) data[element()] += number;
}

static void queue_add(const Call& call, cudaStream_t stream) {
    add<<<blocks(call), THREADS, 0, stream>>>(call.data, call.count, call.number);
}

// What only CUDA has. Each holds a 1.
static unsigned* on_device;
static unsigned* managed;
static unsigned* pinned;
static cudaArray_t array;
static cudaTextureObject_t foreign_texture;
static cudaStream_t side;
static cudaEvent_t forked;
static cudaEvent_t joined;

__constant__ unsigned constant_factor;
__device__ unsigned device_factor;

__global__ void add_through_shared(unsigned* data, int count, unsigned number) {
    extern __shared__ unsigned shared[];
    shared[threadIdx.x] = number;
    __syncthreads();
    if (element() < count) data[element()] += shared[blockDim.x - 1 - threadIdx.x];
}

constexpr int MUCH_SHARED = 60 << 10;

// Makes all of the above. It is called outside any capture, and changes no data.
HOST_CODE(set_up) {
    const unsigned one = 1;
    if (on_device) return;
    cudaMalloc(&on_device, sizeof one);
    cudaMemcpy(on_device, &one, sizeof one, cudaMemcpyHostToDevice);
    cudaMallocManaged(&managed, sizeof one);
    cudaMemcpy(managed, &one, sizeof one, cudaMemcpyDefault);
    cudaMallocHost(&pinned, sizeof one);
    *pinned = one;
    cudaMemcpyToSymbol(constant_factor, &one, sizeof one);
    cudaMemcpyToSymbol(device_factor, &one, sizeof one);

    cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned>();
    cudaMallocArray(&array, &format, 1, 1);
    cudaMemcpy2DToArray(array, 0, 0, &one, sizeof one, sizeof one, 1, cudaMemcpyHostToDevice);
    cudaResourceDesc resource = {};
    resource.res.array.array = array;
    cudaTextureDesc sampling = {};
    cudaCreateTextureObject(&foreign_texture, &resource, &sampling, nullptr);

    cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&forked, cudaEventDisableTiming);
    cudaEventCreateWithFlags(&joined, cudaEventDisableTiming);
    cudaFuncSetAttribute(add_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, MUCH_SHARED);
    cudaDeviceSynchronize();
}

HOST_CODE(plain) {
    queue_add(call, call.stream);
}

HOST_CODE(dynamic_shared) {
    add_through_shared<<<blocks(call), THREADS, THREADS * 4, call.stream>>>(call.data, call.count, call.number);
}

// Each stream takes half of the elements.
HOST_CODE(fork_and_join) {
    int half = call.count / 2;
    cudaEventRecord(forked, call.stream);
    cudaStreamWaitEvent(side, forked);
    cudaMemcpyAsync(call.other, call.data, half * sizeof(unsigned), cudaMemcpyDeviceToDevice, side);
    add<<<blocks(call), THREADS, 0, side>>>(call.other, half, call.number);
    add<<<blocks(call), THREADS, 0, call.stream>>>(call.data + half, call.count - half, call.number);
    cudaEventRecord(joined, side);
    cudaStreamWaitEvent(call.stream, joined);
    cudaMemcpyAsync(call.data, call.other, half * sizeof(unsigned), cudaMemcpyDeviceToDevice, call.stream);
}

struct Pair {
    unsigned* data;
    unsigned low;
    unsigned high;
};

__global__ void add_beside_numbers(Pair pair, int count, unsigned number) {
    if (element() < count && (pair.low | pair.high) != 0) pair.data[element()] += number;
}

// Two integers that spell the address of `other`.
HOST_CODE(numbers_like_an_address) {
    size_t address = (size_t)call.other;
    Pair pair = {call.data, (unsigned)address, (unsigned)(address >> 32)};
    add_beside_numbers<<<blocks(call), THREADS, 0, call.stream>>>(pair, call.count, call.number);
}

struct Pictures {
    int width;
    cudaTextureObject_t from;
    cudaTextureObject_t unused;
    cudaSurfaceObject_t to;
};

__global__ void add_to_texels(Pictures pictures, unsigned number) {
    int x = element();
    if (x >= pictures.width) return;
    unsigned texel = tex2D<unsigned>(pictures.unused ? pictures.unused : pictures.from, x + 0.5f, blockIdx.y + 0.5f);
    surf2Dwrite(texel + number, pictures.to, x * 4, blockIdx.y);
}

// Writes the texture, plus `number`, to the surface.
HOST_CODE(texture_to_surface) {
    dim3 grid((call.width + THREADS - 1) / THREADS, call.height);
    add_to_texels<<<grid, THREADS, 0, call.stream>>>({call.width, call.texture, 0, call.surface}, call.number);
}

// None of the rest can be recorded.

__global__ void scale(unsigned* data, const unsigned* factor, int count, unsigned number) {
    if (element() < count) data[element()] += number * *factor;
}

static void queue_scale(const Call& call, const unsigned* factor) {
    scale<<<blocks(call), THREADS, 0, call.stream>>>(call.data, factor, call.count, call.number);
}

HOST_CODE(device_pointer) {
    queue_scale(call, on_device);
}

HOST_CODE(managed_pointer) {
    queue_scale(call, managed);
}

HOST_CODE(pinned_pointer) {
    queue_scale(call, pinned);
}

__global__ void store_number(size_t* place, size_t number) {
    *place = number;
}

// It leaves `data` alone, and stores an address as a number in `other`.
HOST_CODE(address_as_number) {
    store_number<<<1, 1, 0, call.stream>>>((size_t*)call.other, (size_t)on_device);
}

struct Reversed {
    int count;
    const unsigned* end;
};

__global__ void scale_by_last(unsigned* data, Reversed factors, unsigned number) {
    if (element() < factors.count) data[element()] += number * factors.end[-1];
}

HOST_CODE(pointer_in_struct) {
    scale_by_last<<<blocks(call), THREADS, 0, call.stream>>>(call.data, {call.count, on_device + 1}, call.number);
}

struct Shifted {
    const unsigned* origin;
    ptrdiff_t index;
};

__global__ void scale_by_shifted(unsigned* data, Shifted factor, int count, unsigned number) {
    if (element() < count) data[element()] += number * factor.origin[factor.index];
}

// The pointer itself is far from any memory.
HOST_CODE(shifted_pointer) {
    ptrdiff_t far = ptrdiff_t{1} << 48;
    Shifted factor = {on_device + far, -far};
    scale_by_shifted<<<blocks(call), THREADS, 0, call.stream>>>(call.data, factor, call.count, call.number);
}

// `other` starts with a 1.
HOST_CODE(other_in_struct) {
    scale_by_last<<<blocks(call), THREADS, 0, call.stream>>>(call.data, {call.count, call.other + 1}, call.number);
}

__global__ void scale_by_texel(unsigned* data, cudaTextureObject_t factor, int count, unsigned number) {
    if (element() < count) data[element()] += number * tex2D<unsigned>(factor, 0.5f, 0.5f);
}

HOST_CODE(texture_of_cuda) {
    scale_by_texel<<<blocks(call), THREADS, 0, call.stream>>>(call.data, foreign_texture, call.count, call.number);
}

__global__ void store_texture(cudaTextureObject_t* place, cudaTextureObject_t texture) {
    *place = texture;
}

__global__ void scale_by_stored(unsigned* data, const cudaTextureObject_t* factor, int count, unsigned number) {
    if (element() < count) data[element()] += number * tex2D<unsigned>(*factor, 0.5f, 0.5f);
}

HOST_CODE(texture_in_memory) {
    auto* place = (cudaTextureObject_t*)call.other;
    store_texture<<<1, 1, 0, call.stream>>>(place, foreign_texture);
    scale_by_stored<<<blocks(call), THREADS, 0, call.stream>>>(call.data, place, call.count, call.number);
}

__global__ void scale_by_constant(unsigned* data, int count, unsigned number) {
    if (element() < count) data[element()] += number * constant_factor;
}

HOST_CODE(constant_variable) {
    scale_by_constant<<<blocks(call), THREADS, 0, call.stream>>>(call.data, call.count, call.number);
}

__global__ void scale_by_variable(unsigned* data, int count, unsigned number) {
    if (element() < count) data[element()] += number * device_factor;
}

HOST_CODE(device_variable) {
    scale_by_variable<<<blocks(call), THREADS, 0, call.stream>>>(call.data, call.count, call.number);
}

__global__ void add_aloud(unsigned* data, int count, unsigned number) {
    if (count < 0) printf("%d elements\n", count);
    if (element() < count) data[element()] += number;
}

HOST_CODE(prints) {
    add_aloud<<<blocks(call), THREADS, 0, call.stream>>>(call.data, call.count, call.number);
}

HOST_CODE(much_shared) {
    add_through_shared<<<blocks(call), THREADS, MUCH_SHARED, call.stream>>>(call.data, call.count, call.number);
}

HOST_CODE(cooperative) {
    Call copy = call;
    void* arguments[] = {&copy.data, &copy.count, &copy.number};
    cudaLaunchCooperativeKernel((void*)add, blocks(call), THREADS, arguments, 0, call.stream);
}

// This needs compute capability 9.0.
HOST_CODE(clusters) {
    cudaLaunchAttribute cluster = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t config = {2 * blocks(call), THREADS, 0, call.stream, &cluster, 1};
    cudaLaunchKernelEx(&config, add, call.data, call.count, call.number);
}

HOST_CODE(default_stream) {
    queue_add(call, 0);
}

HOST_CODE(synchronises) {
    queue_add(call, call.stream);
    cudaStreamSynchronize(call.stream);
}

HOST_CODE(synchronises_device) {
    queue_add(call, call.stream);
    cudaDeviceSynchronize();
}

HOST_CODE(allocates) {
    void* memory = nullptr;
    queue_add(call, call.stream);
    if (cudaMalloc(&memory, 4) == cudaSuccess) cudaFree(memory);
}

HOST_CODE(allocates_on_stream) {
    void* memory = nullptr;
    cudaMallocAsync(&memory, 4, call.stream);
    queue_add(call, call.stream);
    cudaFreeAsync(memory, call.stream);
}

HOST_CODE(reads_back) {
    unsigned first = 0;
    queue_add(call, call.stream);
    cudaMemcpy(&first, call.data, sizeof first, cudaMemcpyDeviceToHost);
}

HOST_CODE(uploads) {
    cudaMemcpyAsync(call.other, pinned, sizeof *pinned, cudaMemcpyHostToDevice, call.stream);
    queue_scale(call, call.other);
}

HOST_CODE(copies_from_cuda) {
    cudaMemcpyAsync(call.other, on_device, sizeof *on_device, cudaMemcpyDefault, call.stream);
    queue_scale(call, call.other);
}

HOST_CODE(copies_from_array) {
    cudaMemcpy2DFromArrayAsync(call.other, 4, array, 0, 0, 4, 1, cudaMemcpyDeviceToDevice, call.stream);
    queue_scale(call, call.other);
}

HOST_CODE(sets_cuda_memory) {
    cudaMemsetAsync((char*)on_device + 1, 0, 3, call.stream);
    queue_add(call, call.stream);
}

static void CUDART_CB do_nothing(void*) {}

HOST_CODE(host_function) {
    cudaLaunchHostFunc(call.stream, do_nothing, nullptr);
    queue_add(call, call.stream);
}

HOST_CODE(open_fork) {
    queue_add(call, call.stream);
    cudaEventRecord(forked, call.stream);
    cudaStreamWaitEvent(side, forked);
    add<<<1, 1, 0, side>>>(nullptr, 0, 0);
}
