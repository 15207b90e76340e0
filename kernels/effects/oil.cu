// An oil painting: each pixel takes the mean of the calmest of the four squares that meet at it.
// This is the Kuwahara filter. The brush grows with the picture.
#include <cuglass.cuh>

extern "C" __global__ void oil(cuglass::Surface out, cuglass::Texture in, float time) {
    int2 p = cuglass::pixel();
    if (!out.contains(p)) return;
    int reach = min(max(out.width, out.height) / 160 + 1, 24);
    float4 best = in.load(p);
    float calmest = 3e38f;
    for (int square = 0; square < 4; square++) {
        float3 sum = make_float3(0, 0, 0);
        float energy = 0, weight = 1e-9f;
        for (int j = 0; j <= reach; j++) {
            for (int i = 0; i <= reach; i++) {
                // Alpha weighs each texel, so that the colour of transparent ones does not bleed in.
                float4 c = in.load(make_int2(p.x + (square & 1 ? i : -i), p.y + (square & 2 ? j : -j)));
                sum = make_float3(sum.x + c.x * c.w, sum.y + c.y * c.w, sum.z + c.z * c.w);
                energy += (c.x * c.x + c.y * c.y + c.z * c.z) * c.w;
                weight += c.w;
            }
        }
        float3 mean = make_float3(sum.x / weight, sum.y / weight, sum.z / weight);
        float variance = energy / weight - (mean.x * mean.x + mean.y * mean.y + mean.z * mean.z);
        if (variance < calmest) {
            calmest = variance;
            best = make_float4(mean.x, mean.y, mean.z, best.w);
        }
    }
    out.store(p, best);
}
