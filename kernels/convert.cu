// Turns an array of numbers into an image. src/convert/job.rs checks the bounds and chooses the kernel.
//
// A block of 16 x 16 threads takes a tile of 128 x 16 pixels. A warp is then two rows deep, like a sector
// of an image's memory, and each thread has eight pixels' loads in flight at once.
#include <cuglass.cuh>

enum Element { U8, U16, F16, Bf16, F32, F64, Bool, I8, I16, I32, U32, I64, U64, Complex64, Complex128, Any };

struct Params {
    long long offset, row_stride, pixel_stride, channel_stride;
    double exact_low, exact_high;
    int width, height, channels;
    Element element;
    float low, high, alpha_scale;
    unsigned char finds_low, finds_high;
    unsigned short is_centred;
    unsigned palette, nan, encode, raw;
};

constexpr int SPAN = 8;

template <Element E> CUGLASS_INLINE float number(const void* data, long long i, Element element) {
    switch (E == Any ? element : E) {
    case U8: return __ldg((const unsigned char*)data + i);
    case U16: return __ldg((const unsigned short*)data + i);
    case F16: return cuglass::detail::from_half(__ldg((const unsigned short*)data + i));
    case Bf16: return __uint_as_float((unsigned)__ldg((const unsigned short*)data + i) << 16);
    default: return __ldg((const float*)data + i);
    }
}

// For the types that `number` does not read.
CUGLASS_INLINE double double_number(const void* data, long long i, Element element) {
    switch (element) {
    case F64: return __ldg((const double*)data + i);
    case I8: return __ldg((const signed char*)data + i);
    case I16: return __ldg((const short*)data + i);
    case I32: return __ldg((const int*)data + i);
    case U32: return __ldg((const unsigned*)data + i);
    case I64: return __ldg((const long long*)data + i);
    case U64: return __ldg((const unsigned long long*)data + i);
    case Complex64: return hypot((double)__ldg((const float*)data + 2 * i), (double)__ldg((const float*)data + 2 * i + 1));
    default: return hypot(__ldg((const double*)data + 2 * i), __ldg((const double*)data + 2 * i + 1));
    }
}

CUGLASS_INLINE int2 position(int k) { return make_int2((blockIdx.x * SPAN + k) * 16 + threadIdx.x, blockIdx.y * 16 + threadIdx.y); }

// How many of this thread's pixels are in the array.
CUGLASS_INLINE int count(const Params& p) { return position(0).y < p.height ? (p.width - position(0).x + 15) >> 4 : 0; }

// The index of channel c of this thread's pixel k.
CUGLASS_INLINE long long index_of(const Params& p, int k, int c) {
    return p.offset + position(k).y * p.row_stride + position(k).x * p.pixel_stride + c * p.channel_stride;
}

// This thread's pixel k, or NaN past the edge. Channels that it lacks are 0.
// CHANNELS is their number, or 0 to look that up.
template <Element E, int CHANNELS> CUGLASS_INLINE float4 pixel(const void* data, const Params& p, int k) {
    long long first = p.offset + position(0).y * p.row_stride + position(0).x * p.pixel_stride;
    float v[4] = {__int_as_float(~0), 0, 0, 0};
#pragma unroll
    for (int c = 0; c < 4; c++) {
        if (k < count(p) && (c == 0 || c < (CHANNELS ? CHANNELS : p.channels))) v[c] = number<E>(data, first + k * (16 * p.pixel_stride) + c * p.channel_stride, p.element);
    }
    return make_float4(v[0], v[1], v[2], v[3]);
}

// Keys that are ordered as their floats are, with 0 below them all.
CUGLASS_INLINE unsigned to_key(float v) { return __float_as_uint(v) ^ (__float_as_int(v) >> 31 | 0x80000000); }
CUGLASS_INLINE float from_key(unsigned key) { return __uint_as_float(key >> 31 ? key ^ 0x80000000 : ~key); }

CUGLASS_INLINE unsigned long long to_key(double v) { return __double_as_longlong(v) ^ (__double_as_longlong(v) >> 63 | 1ull << 63); }
CUGLASS_INLINE double from_key(unsigned long long key) { return __longlong_as_double(key >> 63 ? key ^ 1ull << 63 : ~key); }

// The ends of the range, from those that are given and the keys of those that were found.
template <class T> struct Ends {
    T low, high;

    template <class Key> CUGLASS_INLINE Ends(const Params& p, T given_low, T given_high, const Key* keys) : low(given_low), high(given_high) {
        if (p.finds_low) low = -from_key(keys[0]);
        if (p.finds_high) high = from_key(keys[1]);
        if (p.is_centred) {
            // With nothing but zeros, these still lie in the middle.
            high = low == 0 && high == 0 ? 1 : fmax(-low, high);
            low = -high;
        } else if (p.finds_low) {
            low = fmin(low, high);
        } else if (p.finds_high) {
            high = fmax(low, high);
        }
    }
};

// Raises two keys to the greatest in the warp.
template <class Key> CUGLASS_INLINE void raise_keys(Key* keys, Key low, Key high) {
    for (int step = 16; step; step /= 2) {
        low = max(low, __shfl_xor_sync(~0u, low, step));
        high = max(high, __shfl_xor_sync(~0u, high, step));
    }
    // Few warps improve on what is there, and a stale read only costs an atomic.
    if (threadIdx.x == 0 && threadIdx.y % 2 == 0) {
        if (low > __ldcg(keys)) atomicMax(keys, low);
        if (high > __ldcg(keys + 1)) atomicMax(keys + 1, high);
    }
}

// `found` holds two keys of floats, and then two of doubles. There is a thread for each of its six words.
extern "C" __global__ void forget_range(unsigned* found) { found[threadIdx.x] = 0; }

// Leaves the keys of the negated least and of the greatest finite colour value.
template <Element E> CUGLASS_INLINE void find_range(const void* data, const Params& p, unsigned* found) {
    float least = __int_as_float(0x7f800000), greatest = -least;
    Params channel = p;
#pragma unroll 1
    for (int c = 0; c < min(p.channels, 3); c++, channel.offset += p.channel_stride) {
#pragma unroll
        for (int k = 0; k < SPAN; k++) {
            float value = pixel<E, 1>(data, channel, k).x;
            if (isfinite(value)) least = fminf(least, value), greatest = fmaxf(greatest, value);
        }
    }
    raise_keys(found, least <= greatest ? to_key(-least) : 0, least <= greatest ? to_key(greatest) : 0);
}

// Rounds 0 to 1 into the low byte. Adding 2^23 does that at four times the rate of a conversion.
CUGLASS_INLINE unsigned to_byte(float v) { return __float_as_uint(fmaf(v, 255, 8388608)); }

// Maps values to colours from 0 to 1.
struct Mapper {
    const Params& p;
    const unsigned* palette;
    // Values are first multiplied by a power of two, so that neither the widest range overflows nor the narrowest's reciprocal.
    float factor, scaled_low, scale;

    CUGLASS_INLINE Mapper(const Params& p, const unsigned* palettes, float low, float high) : p(p), palette(palettes + p.palette) {
        factor = low != high && fabsf(high - low) < 1e-30f ? 1.8446744e19f : 0.5f;
        scaled_low = factor * low;
        scale = __frcp_rn(factor * high - scaled_low);
    }
    CUGLASS_INLINE Mapper(const Params& p, const unsigned* palettes, Ends<float> ends) : Mapper(p, palettes, ends.low, ends.high) {}
    CUGLASS_INLINE Mapper(const Params& p, const unsigned* found, const unsigned* palettes)
        : Mapper(p, palettes, Ends<float>(p, p.low, p.high, found)) {}
    CUGLASS_INLINE float unit(float v) const { return __saturatef((factor * v - scaled_low) * scale); }

    CUGLASS_INLINE bool is_nan(float4 v) const { return isnan(v.x) | isnan(v.y) | isnan(v.z) | isnan(v.w); }
    CUGLASS_INLINE unsigned looked_up(float v) const { return __ldg(palette + (to_byte(unit(v)) & 255)); }
    CUGLASS_INLINE float4 colour(float4 v, int channels) const {
        return make_float4(unit(v.x), unit(v.y), channels > 2 ? unit(v.z) : 0, channels > 3 ? __saturatef(v.w * p.alpha_scale) : 1);
    }
};

// For images of four 8-bit channels.
template <Element E, int CHANNELS>
CUGLASS_INLINE void to_bytes(const void* data, const Params& p, const unsigned* found, const unsigned* palettes, cuglass::Surface image) {
    float4 values[SPAN];
#pragma unroll
    for (int k = 0; k < SPAN; k++) values[k] = pixel<E, CHANNELS>(data, p, k);
    Mapper map(p, found, palettes);
    unsigned order = image.layout.packing() == cuglass::Bgra ? 0x3012 : 0x3210, texels[SPAN];
#pragma unroll
    for (int k = 0; k < SPAN; k++) {
        float4 c = map.colour(values[k], CHANNELS);
        unsigned rgba = CHANNELS == 1
            ? map.looked_up(values[k].x)
            : __byte_perm(__byte_perm(to_byte(c.x), to_byte(c.y), 0x40), __byte_perm(to_byte(c.z), to_byte(c.w), 0x40), 0x5410);
        texels[k] = __byte_perm(E >= F16 && map.is_nan(values[k]) ? p.nan : rgba, 0, order);
    }
#pragma unroll
    for (int k = 0; k < SPAN; k++) {
        if (k < count(p)) image.write(position(k), texels[k]);
    }
}

#define TO_BYTES(name, E, CHANNELS)                                                                              \
    extern "C" __global__ void name##x##CHANNELS(const void* data, Params p, const unsigned* found, const unsigned* palettes, cuglass::Surface image) { \
        to_bytes<E, CHANNELS>(data, p, found, palettes, image);                                                  \
    }
#define KERNELS(name, E)                                                                                         \
    extern "C" __global__ void name##_range(const void* data, Params p, unsigned* found) { find_range<E>(data, p, found); } \
    TO_BYTES(name, E, 1) TO_BYTES(name, E, 2) TO_BYTES(name, E, 3) TO_BYTES(name, E, 4)

KERNELS(u8, U8)
KERNELS(u16, U16)
KERNELS(f16, F16)
KERNELS(bf16, Bf16)
KERNELS(f32, F32)

// Leaves the range of doubles in full, and rounded to floats.
extern "C" __global__ void range_of_doubles(const void* data, Params p, unsigned* found) {
    double least = __longlong_as_double(0x7ffull << 52), greatest = -least;
    for (int c = 0; c < min(p.channels, 3); c++) {
        for (int k = 0; k < min(count(p), SPAN); k++) {
            double value = double_number(data, index_of(p, k, c), p.element);
            if (isfinite(value)) least = fmin(least, value), greatest = fmax(greatest, value);
        }
    }
    bool any = least <= greatest;
    raise_keys(found, any ? to_key(-(float)least) : 0, any ? to_key((float)greatest) : 0);
    raise_keys((unsigned long long*)(found + 2), any ? to_key(-least) : 0, any ? to_key(greatest) : 0);
}

// Stores this thread's pixel k, whose numbers are v, in an image of any format.
CUGLASS_INLINE void store_any(const Mapper& map, float4 v, int k, cuglass::Surface image) {
    const Params& p = map.p;
    float4 c = map.colour(v, p.channels);
    if (p.channels == 1) c.y = c.z = c.x;
    if (map.is_nan(v) || p.palette) {
        unsigned rgba = map.is_nan(v) ? p.nan : map.looked_up(v.x);
        c = make_float4((rgba & 255) / 255.0f, (rgba >> 8 & 255) / 255.0f, (rgba >> 16 & 255) / 255.0f, (rgba >> 24) / 255.0f);
    }
    if (p.raw) c = make_float4(v.x, v.y, v.z, p.channels > 3 ? v.w : 1);
    // Colours that are ready for display go into an sRGB image as into a plain one.
    if (image.layout.numeric() == cuglass::Srgb && (map.is_nan(v) || !p.encode)) image.layout.bits ^= (cuglass::Srgb ^ cuglass::Unorm) << 12;
    image.store(position(k), c);
}

// For images of every other format, and for linear light.
extern "C" __global__ void any_format(const void* data, Params p, const unsigned* found, const unsigned* palettes, cuglass::Surface image) {
    Mapper map(p, found, palettes);
    float4 next = pixel<Any, 0>(data, p, 0);
#pragma unroll 1
    for (int k = 0; k < SPAN; k++) {
        float4 v = next;
        if (k + 1 < SPAN) next = pixel<Any, 0>(data, p, k + 1);
        store_any(map, v, k, image);
    }
}

// Doubles are brought into 0 to 1 before they are rounded to floats, so that they keep their detail.
extern "C" __global__ void from_doubles(const void* data, Params p, const unsigned* found, const unsigned* palettes, cuglass::Surface image) {
    Ends<double> ends(p, p.exact_low, p.exact_high, (const unsigned long long*)(found + 2));
    double low = ends.low, high = ends.high;
    // Halving keeps the widest range from overflowing.
    double factor = isinf(high - low) ? 0.5 : 1, span = factor * high - factor * low;
    Mapper map(p, palettes, 0, 1);
#pragma unroll 1
    for (int k = 0; k < min(count(p), SPAN); k++) {
        float v[4] = {};
#pragma unroll
        for (int c = 0; c < 4; c++) {
            if (c >= p.channels) continue;
            double value = double_number(data, index_of(p, k, c), p.element);
            bool is_mapped = c < 3 && !p.raw && !isnan(value);
            v[c] = is_mapped ? __saturatef((factor * value - factor * low) / span) : (float)value;
        }
        store_any(map, make_float4(v[0], v[1], v[2], v[3]), k, image);
    }
}
