// Rings on water, spreading from the centre. Try it with --time.
#include <cuglass.cuh>

extern "C" __global__ void ripple(cuglass::Surface out, cuglass::Texture in, float time) {
    int2 p = cuglass::pixel();
    if (!out.contains(p)) return;
    float2 uv = out.uv(p);
    float aspect = (float)out.width / out.height;
    float dx = (uv.x - 0.5f) * aspect, dy = uv.y - 0.5f;
    float radius = sqrtf(dx * dx + dy * dy) + 1e-6f;
    float wave = sinf(60 * radius - 6 * time) * expf(-3 * radius);
    float push = 0.015f * wave / radius;
    float4 c = in.sample(make_float2(uv.x + push * dx / aspect, uv.y + push * dy));
    float light = 1 + 0.3f * wave;
    out.store(p, make_float4(c.x * light, c.y * light, c.z * light, c.w));
}
