// Kernels with simple results, which the tests work out again on the CPU.
#include <cuglass.cuh>

// Replaces each word of each texel with word * 3 + x + 1000 y + key.
extern "C" __global__ void scramble(cuglass::Surface image, unsigned key) {
    int2 p = cuglass::pixel();
    uint4 t = image.load_texel(p);
    unsigned add = p.x + 1000 * p.y + key;
    image.store_texel(p, make_uint4(t.x * 3 + add, t.y * 3 + add, t.z * 3 + add, t.w * 3 + add));
}

// Reads every texel through a bare texture object.
extern "C" __global__ void fetch(float4* out, cudaTextureObject_t image, int width, int height) {
    int2 p = cuglass::pixel();
    if (p.x < width && p.y < height) out[p.y * width + p.x] = tex2D<float4>(image, p.x + 0.5f, p.y + 0.5f);
}

extern "C" __global__ void scale_add(cuglass::Span<unsigned> to, cuglass::Span<const unsigned> from, unsigned factor) {
    auto i = cuglass::index();
    if (i < to.size) to[i] = to[i] * factor + from[i % from.size];
}

struct Mixed {
    double wide;
    float parts[3];
    int last;
};

// Arguments of every alignment.
extern "C" __global__ void echo(unsigned char a, double* out, short b, Mixed mixed, float c, float4 d, long long e) {
    double all[] = {(double)a, (double)b, mixed.wide, mixed.parts[0], mixed.parts[2], (double)mixed.last, c, d.x, d.w, (double)e};
    for (int i = 0; i < 10; i++) out[i] = all[i];
}

// Reverses a buffer through dynamic shared memory, which must hold all of it. One block.
extern "C" __global__ __launch_bounds__(256) void reverse(cuglass::Span<unsigned> words) {
    extern __shared__ unsigned tile[];
    for (unsigned i = threadIdx.x; i < words.size; i += blockDim.x) tile[i] = words[i];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < words.size; i += blockDim.x) words[i] = tile[words.size - 1 - i];
}

__device__ unsigned calls;

// Has a C++ name, and counts in a module global. One thread.
__global__ void tally(unsigned* out) { *out = ++calls; }

// A rectangle over the left half of the target, with all that an indirect draw of it needs. One thread.
extern "C" __global__ void rectangle(float2* corners, unsigned short* indices, unsigned* draw, unsigned* colour) {
    const unsigned short order[] = {0, 1, 2, 2, 1, 3};
    for (int i = 0; i < 4; i++) corners[i] = make_float2(i % 2 - 1, i / 2 * 2 - 1);
    for (int i = 0; i < 6; i++) indices[i] = order[i];
    draw[0] = 6;
    draw[1] = 1;
    *colour = 0xff336699;
}
