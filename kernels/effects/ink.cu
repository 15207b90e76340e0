// Draws dark lines along edges, found by the Sobel operator.
#include <cuglass.cuh>

__device__ float lightness(const cuglass::Texture& in, int x, int y) {
    float4 c = in.load(make_int2(x, y));
    return sqrtf(__saturatef(0.2126f * c.x + 0.7152f * c.y + 0.0722f * c.z)) * c.w;
}

extern "C" __global__ void ink(cuglass::Surface out, cuglass::Texture in, float time) {
    int2 p = cuglass::pixel();
    if (!out.contains(p)) return;
    float across = 0, down = 0;
    for (int j = -1; j <= 1; j++) {
        for (int i = -1; i <= 1; i++) {
            float value = lightness(in, p.x + i, p.y + j);
            across += i * (j ? 1 : 2) * value;
            down += j * (i ? 1 : 2) * value;
        }
    }
    float paper = 1 - __saturatef(2.5f * (sqrtf(across * across + down * down) - 0.15f));
    float4 c = in.load(p);
    out.store(p, make_float4(c.x * paper, c.y * paper, c.z * paper, c.w));
}
