// Deep-water waves, summed by an inverse FFT. The spectrum is in the FFT's own order.
#include "common.cuh"

CUGLASS_INLINE float2 times(float2 a, float2 b) { return make_float2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

// Writes three spectra, each of which holds two real fields: height and x shift, z shift, and the two slopes.
extern "C" __global__ void evolve(float2* spectra, const float2* waves, int n, float patch, float time) {
    int2 p = cuglass::pixel();
    if (p.x >= n || p.y >= n) return;
    float unit = 6.2831853f / patch, kx = unit * (2 * p.x < n ? p.x : p.x - n), kz = unit * (2 * p.y < n ? p.y : p.y - n);
    float k = sqrtf(kx * kx + kz * kz), sine, cosine;
    sincosf(sqrtf(9.81f * k) * time, &sine, &cosine);
    float2 forward = times(waves[p.y * n + p.x], make_float2(cosine, -sine));
    float2 backward = times(waves[(n - p.y) % n * n + (n - p.x) % n], make_float2(cosine, -sine));
    float2 h = make_float2(forward.x + backward.x, forward.y - backward.y);
    float2* out = spectra + p.y * n + p.x;
    k = fmaxf(k, 1e-9f);
    out[0] = times(h, make_float2(1 - kx / k, 0));
    out[n * n] = times(h, make_float2(0, kz / k));
    out[2 * n * n] = times(h, make_float2(-kz, kx));
}

// The shift of each point of the mesh; and its slopes, with how much the water is squeezed there.
extern "C" __global__ void assemble(cuglass::Surface shift, cuglass::Surface slope, const float2* fields, float patch) {
    int2 p = cuglass::pixel();
    if (!shift.contains(p)) return;
    int n = shift.width;
    auto at = [&](int field, int dx, int dy) { return fields[(field * n + (p.y + dy + n) % n) * n + (p.x + dx + n) % n]; };
    float per_metre = 0.5f * n / patch, squeeze = (at(0, -1, 0).y - at(0, 1, 0).y + at(1, 0, -1).x - at(1, 0, 1).x) * per_metre;
    shift.store(p, make_float4(at(0, 0, 0).y, at(0, 0, 0).x, at(1, 0, 0).x, 0));
    slope.store(p, make_float4(at(2, 0, 0).x, at(2, 0, 0).y, squeeze, 0));
}

extern "C" __global__ void shrink(cuglass::Surface to, cuglass::Surface from) { halve(to, from); }
