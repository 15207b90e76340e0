// Kernels that work on any format and shape. A channel travels as the bits of a float or of an integer.
#include <cuglass.cuh>

template <class V> __device__ uint4 bits(V v) { return *(uint4*)&v; }

// Stores each texel's bytes and its typed value, from index `first` on.
extern "C" __global__ void load_all(uint4* texels, uint4* values, cuglass::Surface image, unsigned first) {
    int3 p = cuglass::voxel();
    if (!image.contains(p)) return;
    unsigned i = first + (p.z * image.height + p.y) * image.width + p.x;
    texels[i] = image.load_texel(p);
    cuglass::Numeric numeric = image.layout.numeric();
    values[i] = numeric == cuglass::Uint ? image.load_uint(p) : numeric == cuglass::Sint ? bits(image.load_int(p)) : bits(image.load(p));
}

// The reverse, from typed values.
extern "C" __global__ void store_all(cuglass::Surface image, const uint4* values, unsigned first) {
    int3 p = cuglass::voxel();
    if (!image.contains(p)) return;
    uint4 v = values[first + (p.z * image.height + p.y) * image.width + p.x];
    cuglass::Numeric numeric = image.layout.numeric();
    if (numeric == cuglass::Uint || numeric == cuglass::Sint) {
        image.store(p, v);
    } else {
        image.store(p, *(float4*)&v);
    }
}

extern "C" __global__ void paint(cuglass::Surface image, float4 colour) { image.store(cuglass::pixel(), colour); }

struct Probe {
    float x, y, z, lod;
    float2 dx, dy;
    int layer, mode, padding[2];
};

// Mode 0 samples at a level, 1 with gradients, 2 to 5 gather a channel, and 6 indexes a linear texture.
extern "C" __global__ void sample_all(uint4* values, cuglass::Texture image, cuglass::Span<const Probe> probes) {
    auto i = cuglass::index();
    if (i >= probes.size) return;
    Probe p = probes[i];
    float3 at = make_float3(p.x, p.y, p.z);
    if (p.mode == 6) {
        values[i] = bits(image.load(p.layer));
    } else if (p.mode >= 2) {
        values[i] = bits(image.gather(make_float2(p.x, p.y), p.mode - 2));
    } else if (p.mode == 1) {
        values[i] = bits(image.sample(make_float2(p.x, p.y), p.dx, p.dy));
    } else if (image.layout.numeric() == cuglass::Uint) {
        values[i] = image.sample<uint4>(at, p.lod, p.layer);
    } else if (image.layout.numeric() == cuglass::Sint) {
        values[i] = bits(image.sample<int4>(at, p.lod, p.layer));
    } else {
        values[i] = bits(image.sample(at, p.lod, p.layer));
    }
}
