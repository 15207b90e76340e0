// Turns a frame of 4:2:0 video into an image, and back. src/convert/video.rs checks the bounds and chooses the kernel.
//
// A frame has a plane of luma, and one of blue and red chroma in turns, with half as many rows and columns.
#include <cuglass.cuh>

struct Params {
    // In bytes.
    unsigned long long luma_offset, luma_pitch, chroma_offset, chroma_pitch;
    int width, height;
    // From three channels and a 1 to the other three: from samples to colours of 0 to 1, or from those to levels.
    float matrix[3][4];
    // Along x and y: whether chroma lies on the even luma samples, and not halfway to the next.
    unsigned is_cosited[2];
    unsigned is_filtered;
    // Whether the texture gives linear light.
    unsigned encodes;
};

CUGLASS_INLINE float transformed(const Params& p, int row, float3 v) {
    return p.matrix[row][0] * v.x + p.matrix[row][1] * v.y + p.matrix[row][2] * v.z + p.matrix[row][3];
}

CUGLASS_INLINE int within(int index, int size) { return max(0, min(index, size - 1)); }

// The chroma sample at or before a luma sample along one axis, and the weight of the one after it.
struct Between {
    int first;
    float share;

    CUGLASS_INLINE Between(const Params& p, int axis, int luma) {
        // In quarters of a chroma sample.
        int quarters = !p.is_filtered ? luma / 2 * 4 : p.is_cosited[axis] ? 2 * luma : 2 * luma - 1;
        first = quarters >> 2;
        share = (quarters & 3) * 0.25f;
    }
};

// A block of 16 x 16 threads takes 16 columns of 128 rows. A thread takes every other row of 16, so that each row of
// chroma serves it twice, and a warp is two rows deep, like a sector of an image's memory.
constexpr int ROWS_IN_THREAD = 8;

template <class Sample, bool HAS_FOUR_BYTES>
CUGLASS_INLINE void to_image(const unsigned char* frame, const Params& p, cuglass::Surface image) {
    int x = blockIdx.x * 16 + threadIdx.x;
    int top = (blockIdx.y * 8 + threadIdx.y / 2) * 2 * ROWS_IN_THREAD + threadIdx.y % 2;
    if (x >= p.width || top >= p.height) return;
    Between across(p, 0, x), down(p, 1, top);
    int left = 2 * within(across.first, (p.width + 1) / 2), right = 2 * within(across.first + 1, (p.width + 1) / 2);
    float2 chroma[ROWS_IN_THREAD + 1];
    float luma[ROWS_IN_THREAD];
#pragma unroll
    for (int k = 0; k <= ROWS_IN_THREAD; k++) {
        auto row = (const Sample*)(frame + p.chroma_offset + within(down.first + k, (p.height + 1) / 2) * p.chroma_pitch);
        auto blend = [&](int c) { return __ldg(row + left + c) * (1 - across.share) + __ldg(row + right + c) * across.share; };
        chroma[k] = make_float2(blend(0), blend(1));
    }
#pragma unroll
    for (int k = 0; k < ROWS_IN_THREAD; k++) {
        luma[k] = __ldg((const Sample*)(frame + p.luma_offset + within(top + 2 * k, p.height) * p.luma_pitch) + x);
    }
    // Video is ready for display, so it goes into an sRGB image as into a plain one.
    if (image.layout.numeric() == cuglass::Srgb) image.layout.bits ^= (cuglass::Srgb ^ cuglass::Unorm) << 12;
    unsigned order = image.layout.packing() == cuglass::Bgra ? 0x3012 : 0x3210;
    // The code that stores any format is too long to repeat.
#pragma unroll(HAS_FOUR_BYTES ? ROWS_IN_THREAD : 1)
    for (int k = 0; k < ROWS_IN_THREAD; k++) {
        int2 at = make_int2(x, top + 2 * k);
        float3 samples = make_float3(luma[k], chroma[k].x + (chroma[k + 1].x - chroma[k].x) * down.share,
                                     chroma[k].y + (chroma[k + 1].y - chroma[k].y) * down.share);
        auto colour = [&](int c) { return __saturatef(transformed(p, c, samples)); };
        // Adding 2^23 rounds into the low byte, at four times the rate of a conversion.
        auto byte = [&](int c) { return __float_as_uint(fmaf(colour(c), 255, 8388608)); };
        if (!HAS_FOUR_BYTES) {
            image.store(at, make_float4(colour(0), colour(1), colour(2), 1));
        } else if (at.y < p.height) {
            unsigned rgba = __byte_perm(__byte_perm(byte(0), byte(1), 0x40), __byte_perm(byte(2), 255, 0x40), 0x5410);
            image.write(at, __byte_perm(rgba, 0, order));
        }
    }
}

// The weight of a texel in a chroma sample along one axis. `step` runs from -1 to 1, and 0 is the even texel.
CUGLASS_INLINE float weight(const Params& p, int axis, int step) {
    if (p.is_cosited[axis]) return step == 0 ? 0.5f : 0.25f;
    return step < 0 ? 0 : 0.5f;
}

// A thread takes one chroma sample and its four of luma. A level has BITS bits, at the top of its sample.
template <class Sample, int BITS> CUGLASS_INLINE void from_image(cuglass::Texture image, const Params& p, unsigned char* frame) {
    int x = 2 * cuglass::pixel().x, y = 2 * cuglass::pixel().y;
    if (x >= p.width || y >= p.height) return;
    auto sample = [&](int row, float3 colour) {
        return Sample(within(__float2int_rn(transformed(p, row, colour)), 1 << BITS) << (8 * sizeof(Sample) - BITS));
    };
    auto stored = [&](float channel) { return p.encodes ? cuglass::linear_to_srgb(channel) : __saturatef(channel); };
    float3 mean = make_float3(0, 0, 0);
#pragma unroll
    for (int down = -1; down <= 1; down++) {
#pragma unroll
        for (int across = -1; across <= 1; across++) {
            float share = weight(p, 0, across) * weight(p, 1, down);
            // The texture counts texels, and clamps at its edges.
            float4 texel = image.sample(make_float2(x + across + 0.5f, y + down + 0.5f));
            float3 colour = make_float3(stored(texel.x), stored(texel.y), stored(texel.z));
            mean = make_float3(mean.x + share * colour.x, mean.y + share * colour.y, mean.z + share * colour.z);
            bool has_luma = across >= 0 && down >= 0 && x + across < p.width && y + down < p.height;
            if (has_luma) ((Sample*)(frame + p.luma_offset + (y + down) * p.luma_pitch))[x + across] = sample(0, colour);
        }
    }
    auto chroma = (Sample*)(frame + p.chroma_offset + y / 2 * p.chroma_pitch) + x;
    chroma[0] = sample(1, mean);
    chroma[1] = sample(2, mean);
}

#define KERNELS(name, Sample, BITS)                                                                                  \
    extern "C" __global__ void name##_to_bytes(const unsigned char* frame, Params p, cuglass::Surface image) {       \
        to_image<Sample, true>(frame, p, image);                                                                     \
    }                                                                                                                \
    extern "C" __global__ void name##_to_any_format(const unsigned char* frame, Params p, cuglass::Surface image) {  \
        to_image<Sample, false>(frame, p, image);                                                                    \
    }                                                                                                                \
    extern "C" __global__ void name##_from_image(cuglass::Texture image, Params p, unsigned char* frame) {           \
        from_image<Sample, BITS>(image, p, frame);                                                                   \
    }

KERNELS(nv12, unsigned char, 8)
KERNELS(p010, unsigned short, 10)
