// Copies an array's numbers to a buffer, with no gaps. src/convert/gather.rs checks the bounds and chooses the kernel.
//
// A kernel moves chunks of one size, which is as large as the array's strides and alignment allow.

struct Params {
    // In bytes.
    long long first, strides[4];
    unsigned long long destination;
    // The lengths of the last three axes, and the number of chunks.
    unsigned shape[3], count;
    // The bytes after the last whole chunk, in an array that has no gaps.
    unsigned tail;
    unsigned is_one_row;
};

constexpr unsigned THREADS = 256, CHUNKS_IN_THREAD = 4;

__device__ __forceinline__ long long offset_of(const Params& p, unsigned index) {
    if (p.is_one_row) return index * p.strides[3];
    long long offset = 0;
#pragma unroll
    for (int axis = 3; axis > 0; axis--) {
        offset += index % p.shape[axis - 1] * p.strides[axis];
        index /= p.shape[axis - 1];
    }
    return offset + index * p.strides[0];
}

template <class Chunk> __device__ __forceinline__ void gather(const char* from, const Params& p, char* to) {
    from += p.first;
    to += p.destination;
    unsigned first = blockIdx.x * CHUNKS_IN_THREAD * THREADS + threadIdx.x;
    Chunk chunks[CHUNKS_IN_THREAD];
#pragma unroll
    for (unsigned k = 0; k < CHUNKS_IN_THREAD; k++) {
        if (first + k * THREADS < p.count) chunks[k] = __ldg((const Chunk*)(from + offset_of(p, first + k * THREADS)));
    }
#pragma unroll
    for (unsigned k = 0; k < CHUNKS_IN_THREAD; k++) {
        if (first + k * THREADS < p.count) ((Chunk*)to)[first + k * THREADS] = chunks[k];
    }
    if (first < p.tail) to[p.count * sizeof(Chunk) + first] = from[p.count * sizeof(Chunk) + first];
}

extern "C" __global__ void gather_1(const char* from, Params p, char* to) { gather<unsigned char>(from, p, to); }
extern "C" __global__ void gather_2(const char* from, Params p, char* to) { gather<unsigned short>(from, p, to); }
extern "C" __global__ void gather_4(const char* from, Params p, char* to) { gather<unsigned>(from, p, to); }
extern "C" __global__ void gather_8(const char* from, Params p, char* to) { gather<uint2>(from, p, to); }
extern "C" __global__ void gather_16(const char* from, Params p, char* to) { gather<uint4>(from, p, to); }
