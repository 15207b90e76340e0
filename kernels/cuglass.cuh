// The kernel header of cuglass: images and buffers that know their own size and format.
//
// Colours are float4 in red, green, blue, alpha order. An sRGB image is decoded on load and encoded on
// store, so kernels always see linear light. Channels that a format lacks read as 0, and alpha as 1.
// It needs no other header, under NVRTC or nvcc.
#ifndef CUGLASS_CUH
#define CUGLASS_CUH

#define CUGLASS_INLINE __device__ __forceinline__

namespace cuglass {

enum Numeric { Unorm, Snorm, Uint, Sint, Float, Srgb };
enum Packing { Rgba, Bgra, Packed, Depth, Block };
enum Shape { D1, D2, D3, Layered1D, Layered2D, Cube, LayeredCube };
enum Address { Clamp, Wrap, Mirror, Border };

// This thread's element, texel or voxel in a launch over `buffer.grid()` or `image.grid()`.
CUGLASS_INLINE unsigned long long index() { return (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x; }
CUGLASS_INLINE int2 pixel() { return make_int2(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y); }
CUGLASS_INLINE int3 voxel() { return make_int3(pixel().x, pixel().y, blockIdx.z * blockDim.z + threadIdx.z); }

CUGLASS_INLINE float srgb_to_linear(float v) { return v <= 0.04045f ? v / 12.92f : __powf((v + 0.055f) / 1.055f, 2.4f); }
CUGLASS_INLINE float linear_to_srgb(float v) { return v <= 0.0031308f ? v * 12.92f : 1.055f * __powf(v, 1 / 2.4f) - 0.055f; }

// A buffer and its number of elements.
template <class T> struct Span {
    T* data;
    unsigned long long size;
    CUGLASS_INLINE T& operator[](unsigned long long i) const { return data[i]; }
};

// A format and a shape, packed into one word by the host.
struct Layout {
    unsigned bits;
    CUGLASS_INLINE int channels() const { return bits & 15; }
    CUGLASS_INLINE int bytes() const { return bits >> 4 & 255; }
    CUGLASS_INLINE Numeric numeric() const { return Numeric(bits >> 12 & 15); }
    CUGLASS_INLINE Packing packing() const { return Packing(bits >> 16 & 15); }
    CUGLASS_INLINE Shape shape() const { return Shape(bits >> 20); }
};

namespace detail {

template <class V> CUGLASS_INLINE V swap_red_blue(V v, Layout layout) {
    return layout.packing() == Bgra ? V{v.z, v.y, v.x, v.w} : v;
}

template <class V> CUGLASS_INLINE V fill_missing(V v, Layout layout) {
    int n = layout.channels();
    return V{v.x, n > 1 ? v.y : 0, n > 2 ? v.z : 0, n > 3 ? v.w : 1};
}

CUGLASS_INLINE int channel_bits(Layout layout) { return layout.bytes() * 8 >> (layout.channels() >> 1); }

// A float of 11 or 10 bits is the top of a positive half-precision one. This rounds off the rest. What is finite stays so,
// and so do infinity and NaN.
CUGLASS_INLINE unsigned to_small_float(unsigned half, int dropped) {
    unsigned most = half < 0x7c00 ? 0x7bff : 0x7fff;
    return half >> 15 ? 0 : min(half + (1 << (dropped - 1)), most) >> dropped;
}

// From a texel's bytes to one integer for each channel, and back.
CUGLASS_INLINE uint4 unpack(uint4 t, Layout layout) {
    int bits = channel_bits(layout);
    if (layout.channels() == 3) return make_uint4(t.x << 4 & 0x7ff0, t.x >> 7 & 0x7ff0, t.x >> 17 & 0x7fe0, 0);
    if (layout.packing() == Packed) return make_uint4(t.x & 1023, t.x >> 10 & 1023, t.x >> 20 & 1023, t.x >> 30);
    if (bits == 8) return swap_red_blue(make_uint4(t.x & 255, t.x >> 8 & 255, t.x >> 16 & 255, t.x >> 24), layout);
    return bits == 16 ? make_uint4(t.x & 65535, t.x >> 16, t.y & 65535, t.y >> 16) : t;
}

CUGLASS_INLINE uint4 pack(uint4 c, Layout layout) {
    int bits = channel_bits(layout);
    c = swap_red_blue(c, layout);
    if (layout.channels() == 3) return make_uint4(to_small_float(c.x, 4) | to_small_float(c.y, 4) << 11 | to_small_float(c.z, 5) << 22, 0, 0, 0);
    if (layout.packing() == Packed) return make_uint4(c.x | c.y << 10 | c.z << 20 | c.w << 30, 0, 0, 0);
    if (bits == 8) return make_uint4(__byte_perm(__byte_perm(c.x, c.y, 0x40), __byte_perm(c.z, c.w, 0x40), 0x5410), 0, 0, 0);
    return bits == 16 ? make_uint4(__byte_perm(c.x, c.y, 0x5410), __byte_perm(c.z, c.w, 0x5410), 0, 0) : c;
}

CUGLASS_INLINE int extend_sign(unsigned v, int bits) { return (int)(v << (32 - bits)) >> (32 - bits); }

CUGLASS_INLINE float from_half(unsigned v) {
    float f;
    asm("cvt.f32.f16 %0, %1;" : "=f"(f) : "h"((unsigned short)v));
    return f;
}

CUGLASS_INLINE unsigned to_half(float f) {
    unsigned short h;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(f));
    return h;
}

// Applies an expression in `v` to the colour channels, and another to alpha.
#define CUGLASS_EACH(Out, in, colour, alpha)                 \
    [&] {                                                    \
        auto f = [&](decltype(in.x) v) { return colour; };   \
        auto a = [&](decltype(in.x) v) { return alpha; };    \
        return Out{f(in.x), f(in.y), f(in.z), a(in.w)};      \
    }()
#define CUGLASS_ALL(Out, in, any) CUGLASS_EACH(Out, in, any, any)

CUGLASS_INLINE float4 decode(uint4 c, Layout layout) {
    int bits = channel_bits(layout);
    float top = bits == 8 ? 255.0f : 65535.0f, signed_top = bits == 8 ? 127.0f : 32767.0f;
    switch (layout.numeric()) {
    case Unorm: return layout.packing() == Packed ? CUGLASS_EACH(float4, c, v / 1023.0f, v / 3.0f) : CUGLASS_ALL(float4, c, v / top);
    case Srgb: return CUGLASS_EACH(float4, c, srgb_to_linear(v / 255.0f), v / 255.0f);
    case Snorm: return CUGLASS_ALL(float4, c, fmaxf(extend_sign(v, bits) / signed_top, -1.0f));
    case Uint: return CUGLASS_ALL(float4, c, (float)v);
    case Sint: return CUGLASS_ALL(float4, c, (float)extend_sign(v, bits));
    default: return bits == 16 ? CUGLASS_ALL(float4, c, from_half(v)) : CUGLASS_ALL(float4, c, __uint_as_float(v));
    }
}

CUGLASS_INLINE unsigned to_unorm(float v, float top) { return __float2uint_rn(__saturatef(v) * top); }
CUGLASS_INLINE unsigned to_signed(float v, int least, int most) { return max(least, min(most, __float2int_rn(v))); }
CUGLASS_INLINE float at_most(float v, float most) { return v > most && isfinite(v) ? most : v; }

// Values outside a format's range are clamped, except that halves overflow to infinity. NaN becomes 0 in all but the
// float formats.
CUGLASS_INLINE uint4 encode(float4 c, Layout layout) {
    int bits = channel_bits(layout);
    unsigned top = 0xffffffffu >> (32 - bits);
    int signed_top = top >> 1;
    switch (layout.numeric()) {
    case Unorm: return layout.packing() == Packed ? CUGLASS_EACH(uint4, c, to_unorm(v, 1023), to_unorm(v, 3)) : CUGLASS_ALL(uint4, c, to_unorm(v, top));
    case Srgb: return CUGLASS_EACH(uint4, c, to_unorm(linear_to_srgb(v), 255), to_unorm(v, 255));
    case Snorm: return CUGLASS_ALL(uint4, c, to_signed(v * signed_top, -signed_top, signed_top));
    case Uint: return CUGLASS_ALL(uint4, c, min(__float2uint_rn(v), top));
    case Sint: return CUGLASS_ALL(uint4, c, to_signed(v, -signed_top - 1, signed_top));
    default:
        if (layout.channels() == 3) c = CUGLASS_ALL(float4, c, at_most(v, 65504));
        return bits == 16 ? CUGLASS_ALL(uint4, c, to_half(v)) : CUGLASS_ALL(uint4, c, __float_as_uint(v));
    }
}

// A position in an image. The 2D form, which is the usual one, does not have to look at the shape.
struct At {
    int x, y, z;
    int form;
    CUGLASS_INLINE At(int x) : x(x), y(0), z(0), form(-1) {}
    CUGLASS_INLINE At(int2 p) : x(p.x), y(p.y), z(0), form(D2) {}
    CUGLASS_INLINE At(int3 p) : x(p.x), y(p.y), z(p.z), form(-1) {}
    CUGLASS_INLINE Shape shape(Layout layout) const { return form < 0 ? layout.shape() : Shape(form); }
};

// The texel that position i stands for along an axis. Under Border, one outside stays outside.
CUGLASS_INLINE int address(int i, int size, unsigned mode) {
    if (mode == Clamp) return max(0, min(i, size - 1));
    if (mode == Border) return i;
    int period = mode == Wrap ? size : 2 * size;
    int within = i % period + (i % period < 0 ? period : 0);
    return within < size ? within : period - 1 - within;
}

// A texel of level 0 by its integer position, which involves neither rounding nor the filter.
template <class V> CUGLASS_INLINE V fetch(unsigned long long texture, int2 p) {
    unsigned x, y, z, w;
    asm("tex.2d.v4.u32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];" : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"(texture), "r"(p.x), "r"(p.y));
    using Channel = decltype(V::x);
    return V{Channel(x), Channel(y), Channel(z), Channel(w)};
}
template <> CUGLASS_INLINE float4 fetch<float4>(unsigned long long texture, int2 p) {
    float4 c;
    asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];" : "=f"(c.x), "=f"(c.y), "=f"(c.z), "=f"(c.w) : "l"(texture), "r"(p.x), "r"(p.y));
    return c;
}

}  // namespace detail

// What surfaces and textures have in common.
//
// A position is an int in a 1D image, an int2 in a 2D image, and an int3 in an image of any shape, with
// the slice, layer or face in z.
struct Image {
    unsigned long long handle;
    int width, height, depth;
    Layout layout;

    CUGLASS_INLINE bool contains(detail::At p) const {
        return (unsigned)p.x < (unsigned)width && (unsigned)p.y < (unsigned)height && (unsigned)p.z < (unsigned)depth;
    }
    // The centre of a texel, in coordinates from 0 to 1.
    CUGLASS_INLINE float2 uv(int2 p) const { return make_float2((p.x + 0.5f) / width, (p.y + 0.5f) / height); }
};

// One mip level of an image, to read and write. Outside it, stores do nothing and loads read zero bytes.
struct Surface : Image {
    CUGLASS_INLINE float4 load(detail::At p) const {
        return detail::fill_missing(detail::decode(detail::unpack(load_texel(p), layout), layout), layout);
    }
    CUGLASS_INLINE void store(detail::At p, float4 colour) const {
        store_texel(p, detail::pack(detail::encode(colour, layout), layout));
    }

    // The channels of a Uint or Sint image, exactly. A store keeps the low bits of each.
    CUGLASS_INLINE uint4 load_uint(detail::At p) const { return detail::fill_missing(detail::unpack(load_texel(p), layout), layout); }
    CUGLASS_INLINE int4 load_int(detail::At p) const {
        uint4 c = load_uint(p);
        return CUGLASS_ALL(int4, c, detail::extend_sign(v, detail::channel_bits(layout)));
    }
    CUGLASS_INLINE void store(detail::At p, uint4 c) const { store_texel(p, detail::pack(c, layout)); }
    CUGLASS_INLINE void store(detail::At p, int4 c) const { store(p, make_uint4(c.x, c.y, c.z, c.w)); }

    // A texel's bytes as a T of the same size, with no conversion: the fastest way in a known format.
    template <class T> CUGLASS_INLINE T read(detail::At p) const {
        int x = p.x * (int)sizeof(T);
        switch (p.shape(layout)) {
        case D1: return surf1Dread<T>(handle, x, cudaBoundaryModeZero);
        case D2: return surf2Dread<T>(handle, x, p.y, cudaBoundaryModeZero);
        case D3: return surf3Dread<T>(handle, x, p.y, p.z, cudaBoundaryModeZero);
        case Layered1D: return surf1DLayeredread<T>(handle, x, p.z, cudaBoundaryModeZero);
        default: return surf2DLayeredread<T>(handle, x, p.y, p.z, cudaBoundaryModeZero);
        }
    }
    template <class T> CUGLASS_INLINE void write(detail::At p, T texel) const {
        int x = p.x * (int)sizeof(T);
        switch (p.shape(layout)) {
        case D1: return surf1Dwrite(texel, handle, x, cudaBoundaryModeZero);
        case D2: return surf2Dwrite(texel, handle, x, p.y, cudaBoundaryModeZero);
        case D3: return surf3Dwrite(texel, handle, x, p.y, p.z, cudaBoundaryModeZero);
        case Layered1D: return surf1DLayeredwrite(texel, handle, x, p.z, cudaBoundaryModeZero);
        default: return surf2DLayeredwrite(texel, handle, x, p.y, p.z, cudaBoundaryModeZero);
        }
    }

    // A texel's bytes in any format, from the low end of x upward.
    CUGLASS_INLINE uint4 load_texel(detail::At p) const {
        if (!contains(p)) return make_uint4(0, 0, 0, 0);
        switch (layout.bytes()) {
        case 4: return make_uint4(read<unsigned>(p), 0, 0, 0);
        case 8: { uint2 t = read<uint2>(p); return make_uint4(t.x, t.y, 0, 0); }
        case 16: return read<uint4>(p);
        case 2: return make_uint4(read<unsigned short>(p), 0, 0, 0);
        default: return make_uint4(read<unsigned char>(p), 0, 0, 0);
        }
    }
    CUGLASS_INLINE void store_texel(detail::At p, uint4 t) const {
        if (!contains(p)) return;
        switch (layout.bytes()) {
        case 4: return write(p, t.x);
        case 8: return write(p, make_uint2(t.x, t.y));
        case 16: return write(p, t);
        case 2: return write(p, (unsigned short)t.x);
        default: return write(p, (unsigned char)t.x);
        }
    }
};

// An image to sample. V is float4, or uint4 or int4 for a Uint or Sint format.
struct Texture : Image {
    int levels;
    // Whether coordinates run from 0 to 1 and, if they do, the address modes.
    unsigned normalized : 1, address_x : 2, address_y : 2;

    // A 2D image, at a level of detail or with the gradients that anisotropic filtering needs.
    template <class V = float4> CUGLASS_INLINE V sample(float2 p, float lod = 0) const { return finish(tex2DLod<V>(handle, p.x, p.y, lod)); }
    template <class V = float4> CUGLASS_INLINE V sample(float2 p, float2 dx, float2 dy) const { return finish(tex2DGrad<V>(handle, p.x, p.y, dx, dy)); }

    // An image of any shape. In a cube map, p is a direction.
    template <class V = float4> CUGLASS_INLINE V sample(float3 p, float lod = 0, int layer = 0) const {
        switch (layout.shape()) {
        case D1: return finish(tex1DLod<V>(handle, p.x, lod));
        case D2: return sample<V>(make_float2(p.x, p.y), lod);
        case D3: return finish(tex3DLod<V>(handle, p.x, p.y, p.z, lod));
        case Layered1D: return finish(tex1DLayeredLod<V>(handle, p.x, layer, lod));
        case Layered2D: return finish(tex2DLayeredLod<V>(handle, p.x, p.y, layer, lod));
        case Cube: return finish(texCubemapLod<V>(handle, p.x, p.y, p.z, lod));
        default: return finish(texCubemapLayeredLod<V>(handle, p.x, p.y, p.z, layer, lod));
        }
    }

    // A texel in level 0 of a 2D image, exactly. Outside the image, the address mode applies.
    template <class V = float4> CUGLASS_INLINE V load(int2 p) const {
        if (!contains(p)) {
            if (!normalized) return sample<V>(make_float2(p.x + 0.5f, p.y + 0.5f));
            p = make_int2(detail::address(p.x, width, address_x), detail::address(p.y, height, address_y));
            // What is still outside reads the border. No filter reaches the image from a whole image away.
            if (!contains(p)) return sample<V>(make_float2(-1, -1));
        }
        return finish(detail::fetch<V>(handle, p));
    }

    // A texel of a buffer's linear texture.
    template <class V = float4> CUGLASS_INLINE V load(int i) const { return finish(tex1Dfetch<V>(handle, i)); }

    // One channel of the four texels that linear filtering would blend in a 2D image:
    // lower left, lower right, upper right, upper left.
    template <class V = float4> CUGLASS_INLINE V gather(float2 p, int channel = 0) const {
        switch (layout.packing() == Bgra && channel % 2 == 0 ? 2 - channel : channel) {
        case 0: return tex2Dgather<V>(handle, p.x, p.y, 0);
        case 1: return tex2Dgather<V>(handle, p.x, p.y, 1);
        case 2: return tex2Dgather<V>(handle, p.x, p.y, 2);
        default: return tex2Dgather<V>(handle, p.x, p.y, 3);
        }
    }

private:
    template <class V> CUGLASS_INLINE V finish(V v) const { return detail::fill_missing(detail::swap_red_blue(v, layout), layout); }
};

static_assert(sizeof(Span<float>) == 16 && sizeof(Surface) == 24 && sizeof(Texture) == 32, "the host tells these apart by size");

}  // namespace cuglass

#undef CUGLASS_EACH
#undef CUGLASS_ALL

#endif
