// A cloud in a 3D texture under a sky in a cube map, with the mip levels of both written through surfaces.
#include "common.cuh"

using cuglass::Surface;
using cuglass::Texture;

CUGLASS_INLINE float3 sun() { return make_float3(-0.8085f, 0.3537f, -0.4704f); }

extern "C" __global__ void shrink(Surface to, Surface from) { halve(to, from); }

extern "C" __global__ void paint_sky(Surface sky) {
    int3 p = cuglass::voxel();
    if (!sky.contains(p)) return;
    float s = (2 * p.x + 1.0f) / sky.width - 1, t = (2 * p.y + 1.0f) / sky.width - 1, sign = p.z & 1 ? -1 : 1;
    float3 d = normalize(p.z < 2 ? make_float3(sign, -t, -sign * s) : p.z < 4 ? make_float3(s, sign, sign * t) : make_float3(sign * s, -t, sign));
    float toward = fmaxf(dot(d, sun()), 0);
    float3 c = mix(make_float3(0.015f, 0.05f, 0.19f), make_float3(0.42f, 0.26f, 0.24f), __expf(-5 * fabsf(d.y + 0.12f)));
    c = mix(c, make_float3(0.02f, 0.025f, 0.06f), __saturatef(-2.5f * (d.y + 0.12f)));
    sky.store(p, opaque(c + make_float3(1, 0.5f, 0.2f) * (0.5f * __powf(toward, 8) + 12 * __powf(toward, 900))));
}

// Smooth random values from 0 to 1, out of a small texture that repeats.
CUGLASS_INLINE float noise(const Texture& lattice, float3 p) {
    auto ease = [](float v) { float cell = floorf(v), t = v - cell; return (cell + 0.5f + t * t * (3 - 2 * t)) / 32; };
    return tex3D<float>(lattice.handle, ease(p.x), ease(p.y), ease(p.z));
}

// A ring of smoke that billows as it turns.
extern "C" __global__ void form_cloud(Surface cloud, Texture lattice, float time) {
    int3 p = cuglass::voxel();
    if (!cloud.contains(p)) return;
    float3 at = make_float3(p.x + 0.5f, p.y + 0.5f, p.z + 0.5f) * (2.0f / cloud.width) + make_float3(-1, -1, -1);
    float tilted = 0.88f * at.y + 0.475f * at.x, along = 0.88f * at.x - 0.475f * at.y, across = sqrtf(along * along + at.z * at.z) - 0.56f;
    float inside = 0.33f - sqrtf(across * across + tilted * tilted), billow = 0;
    if (inside > -0.05f) {
        float3 q = at * 4.5f + make_float3(0.2f * time, -0.35f * time, 0);
        for (float size = 0.2f; size > 0.015f; size *= 0.5f) {
            billow += size * fabsf(2 * noise(lattice, q) - 1);
            q = make_float3(q.z + 7.3f, q.x + 1.7f, q.y + 0.2f * time) * 2.1f;
        }
    }
    cloud.write(p, (unsigned short)cuglass::detail::to_half(__saturatef((inside + billow - 0.19f) * 30) * __saturatef((inside + 0.05f) * 40)));
}

struct Lens { float4 eye, right, up, forward; };

// The cloud fills the cube from -1 to 1. Coarser levels stand in for wider cones toward the sun.
extern "C" __global__ void march(Surface out, Texture cloud, Texture sky, Lens lens, float thickness, float sunlight) {
    int2 p = cuglass::pixel();
    if (!out.contains(p)) return;
    float2 uv = out.uv(p);
    float3 eye = xyz(lens.eye), d = normalize(xyz(lens.forward) + xyz(lens.right) * (2 * uv.x - 1) + xyz(lens.up) * (1 - 2 * uv.y));
    float enter = 0, leave = 1e9f;
    auto clip = [&](float from, float along) {
        enter = fmaxf(enter, fminf((-1 - from) / along, (1 - from) / along));
        leave = fminf(leave, fmaxf((-1 - from) / along, (1 - from) / along));
    };
    clip(eye.x, d.x), clip(eye.y, d.y), clip(eye.z, d.z);
    auto density = [&](float3 at, float lod) { return tex3DLod<float>(cloud.handle, 0.5f * at.x + 0.5f, 0.5f * at.y + 0.5f, 0.5f * at.z + 0.5f, lod); };

    float3 light = make_float3(0, 0, 0), ambient = xyz(sky.sample(make_float3(0, 1, 0), sky.levels - 1)) * (1.6f * sunlight);
    float through = 1, toward = dot(d, sun()), scattered = sunlight * (1.5f + 1.6f * toward * __saturatef(toward));
    float step = 2.0f / cloud.width, voxels = cloud.width / 2.0f;
    // From far away a step is lost in rounding, so the steps are counted too.
    float t = enter;
    for (int steps = 2 * cloud.width; steps > 0 && t < leave && through > 0.005f; steps--) {
        // Where a coarse level is empty, so is everything near.
        if (density(eye + d * t, 3) == 0) {
            t += 3 * step;
            continue;
        }
        float length = fminf(step, leave - t);
        float3 at = eye + d * (t + 0.5f * length);
        float absorbed = 1 - __expf(-thickness * length * density(at, 0));
        t += step;
        if (absorbed == 0) continue;
        float shade = 0;
#pragma unroll
        for (float reach = 0.012f; reach < 1; reach *= 2) shade += density(at + sun() * (1.5f * reach), __log2f(0.4f * reach * voxels)) * reach;
        float sunny = __expf(-0.5f * thickness * shade) + 0.12f * __expf(-0.08f * thickness * shade);
        float open = 1 - 0.85f * density(at + make_float3(0, 0.04f, 0), __log2f(0.07f * voxels));
        light = light + (make_float3(1, 0.62f, 0.36f) * (scattered * sunny) + ambient * open) * (through * absorbed);
        through *= 1 - absorbed;
    }
    out.store(p, opaque(film(light + xyz(sky.sample(d)) * through)));
}
