// Blurs and fades what is far away.
#include <cuglass.cuh>

extern "C" __global__ void haze(cuglass::Surface to, cuglass::Texture colour, cuglass::Texture depth) {
    int2 p = cuglass::pixel();
    // Bevy's depth is the near plane's distance, 0.1, over the point's. The background has 0.
    float distance = 0.1f / fmaxf(depth.load(p).x, 1e-3f);
    float far = __saturatef((distance - 6) / 12);
    float2 centre = to.uv(p);
    float3 sum = make_float3(0, 0, 0);
    const int TAPS = 32;
    for (int tap = 0; tap < TAPS; tap++) {
        // The golden angle spreads the taps evenly over a disc.
        float radius = 12 * far * sqrtf((tap + 0.5f) / TAPS), angle = 2.39996f * tap;
        float4 c = colour.sample(make_float2(centre.x + radius * __cosf(angle) / to.width, centre.y + radius * __sinf(angle) / to.height));
        sum = make_float3(sum.x + c.x, sum.y + c.y, sum.z + c.z);
    }
    float clear = (1 - 0.7f * far) / TAPS, mist = 0.7f * far;
    to.store(p, make_float4(sum.x * clear + 0.5f * mist, sum.y * clear + 0.6f * mist, sum.z * clear + 0.8f * mist, 1));
}
