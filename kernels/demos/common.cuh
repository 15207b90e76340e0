// What several demos use.
#pragma once
#include <cuglass.cuh>

CUGLASS_INLINE float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
CUGLASS_INLINE float3 operator*(float3 a, float3 b) { return make_float3(a.x * b.x, a.y * b.y, a.z * b.z); }
CUGLASS_INLINE float3 operator*(float3 a, float b) { return make_float3(a.x * b, a.y * b, a.z * b); }
CUGLASS_INLINE float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
CUGLASS_INLINE float3 normalize(float3 a) { return a * rsqrtf(dot(a, a)); }
CUGLASS_INLINE float3 mix(float3 a, float3 b, float t) { return a * (1 - t) + b * t; }
CUGLASS_INLINE float3 xyz(float4 a) { return make_float3(a.x, a.y, a.z); }
CUGLASS_INLINE float4 opaque(float3 a) { return make_float4(a.x, a.y, a.z, 1); }

// Narkowicz's fit to the ACES film curve.
CUGLASS_INLINE float film(float v) { return __saturatef(v * (2.51f * v + 0.03f) / (v * (2.43f * v + 0.59f) + 0.14f)); }
CUGLASS_INLINE float3 film(float3 c) { return make_float3(film(c.x), film(c.y), film(c.z)); }

// Makes a mip level from the one above it, in an image of any shape.
CUGLASS_INLINE void halve(const cuglass::Surface& to, const cuglass::Surface& from) {
    int3 p = cuglass::voxel();
    if (!to.contains(p)) return;
    int slices = to.layout.shape() == cuglass::D3 ? 2 : 1;
    float4 sum = make_float4(0, 0, 0, 0);
#pragma unroll 1
    for (int i = 0; i < 4 * slices; i++) {
        float4 c = from.load(make_int3(2 * p.x + i % 2, 2 * p.y + i / 2 % 2, slices * p.z + i / 4));
        sum = make_float4(sum.x + c.x, sum.y + c.y, sum.z + c.z, sum.w + c.w);
    }
    float share = 0.25f / slices;
    to.store(p, make_float4(sum.x * share, sum.y * share, sum.z * share, sum.w * share));
}
