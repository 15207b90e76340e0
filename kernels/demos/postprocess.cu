// Bloom, depth of field and tone mapping, for a renderer's HDR colour and depth.
#include "common.cuh"

using cuglass::Surface;
using cuglass::Texture;

// Blurs a level of one image into a level of half its size.
extern "C" __global__ void bloom_down(Surface to, Texture from, float level) {
    int2 p = cuglass::pixel();
    if (!to.contains(p)) return;
    float2 uv = to.uv(p);
    auto tap = [&](float x, float y) { return xyz(from.sample(make_float2(uv.x + x / to.width, uv.y + y / to.height), level)); };
    to.store(p, opaque(tap(0, 0) * 0.5f + (tap(-0.5f, -0.5f) + tap(0.5f, -0.5f) + tap(-0.5f, 0.5f) + tap(0.5f, 0.5f)) * 0.125f));
}

// Blends the next smaller level into this one. The weights sum to 1, so no light is made or lost.
extern "C" __global__ void bloom_up(Surface to, Texture smaller, float level) {
    int2 p = cuglass::pixel();
    if (!to.contains(p)) return;
    float2 uv = to.uv(p);
    auto tap = [&](float x, float y) { return xyz(smaller.sample(make_float2(uv.x + x / to.width, uv.y + y / to.height), level)); };
    to.store(p, opaque(mix(xyz(to.load(p)), (tap(-1, -1) + tap(1, -1) + tap(-1, 1) + tap(1, 1)) * 0.25f, 0.7f)));
}

struct Optics {
    // The depth value that is sharp. Depth is proportional to one over the distance, as blur is.
    float focus;
    // The radius of the greatest blur, in pixels, and the share of light that blooms.
    float blur, bloom;
};

constexpr int TAPS = 48;

extern "C" __global__ void develop(Surface out, Texture colour, Texture depth, Texture bloom, Optics optics) {
    int2 p = cuglass::pixel();
    if (!out.contains(p)) return;
    float x = p.x + 0.5f, y = p.y + 0.5f, per_depth = optics.blur / optics.focus;
    auto confusion = [&](float z) { return fminf(fabsf(z - optics.focus) * per_depth, optics.blur); };
    float own_depth = tex2D<float>(depth.handle, x, y), own_blur = confusion(own_depth);
    float3 sum = xyz(tex2D<float4>(colour.handle, x, y));
    // Taps spiral outward. One counts if its own blur reaches here; if not, the mean so far stands in for it.
#pragma unroll
    for (int i = 1; i <= TAPS; i++) {
        float radius = optics.blur * sqrtf((float)i / TAPS), tx = x + radius * __cosf(2.39996f * i), ty = y + radius * __sinf(2.39996f * i);
        float z = tex2D<float>(depth.handle, tx, ty), reach = z < own_depth ? fminf(confusion(z), 2 * own_blur) : confusion(z);
        sum = sum + mix(sum * (1.0f / i), xyz(tex2D<float4>(colour.handle, tx, ty)), __saturatef(reach - radius + 0.5f));
    }
    out.store(p, opaque(film(mix(sum * (1.0f / (TAPS + 1)), xyz(bloom.sample(out.uv(p))), optics.bloom))));
}
