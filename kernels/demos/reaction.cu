// Gray-Scott reaction-diffusion on a grid that wraps at its edges. A cell holds the two concentrations.
#include <cuglass.cuh>

// Plenty of the first chemical, and a drop of the second in one of every few squares.
extern "C" __global__ void seed(float2* cells, int width, int height) {
    int2 p = cuglass::pixel();
    if (p.x >= width || p.y >= height) return;
    unsigned hash = (p.x / 8) * 0x9e3779b1u ^ (p.y / 8) * 0x85ebca77u;
    hash = (hash ^ hash >> 15) * 0xc2b2ae3du;
    cells[p.y * width + p.x] = hash >> 26 == 0 ? make_float2(0.5f, 0.25f) : make_float2(1, 0);
}

// One explicit Euler step. The rates drift from left to right, from holes through mazes to spots.
extern "C" __global__ void react(float2* next, const float2* __restrict__ cells, int width, int height) {
    int2 p = cuglass::pixel();
    if (p.x >= width || p.y >= height) return;
    int columns[3] = {(p.x ? p.x : width) - 1, p.x, p.x + 1 < width ? p.x + 1 : 0};
    int rows[3] = {(p.y ? p.y : height) - 1, p.y, p.y + 1 < height ? p.y + 1 : 0};
    float2 spread = make_float2(0, 0);
    for (int j = 0; j < 3; j++) {
        for (int i = 0; i < 3; i++) {
            float weight = i == 1 && j == 1 ? -1.0f : i == 1 || j == 1 ? 0.2f : 0.05f;
            float2 cell = cells[rows[j] * width + columns[i]];
            spread.x += weight * cell.x;
            spread.y += weight * cell.y;
        }
    }
    float2 c = cells[p.y * width + p.x];
    float feed = 0.037f, kill = 0.0575f + 0.0075f * p.x / width, reaction = c.x * c.y * c.y;
    next[p.y * width + p.x] = make_float2(c.x + spread.x - reaction + feed * (1 - c.x), c.y + 0.5f * spread.y + reaction - (feed + kill) * c.y);
}

// The second chemical, as an R32F image.
extern "C" __global__ void show(cuglass::Surface image, const float2* cells) {
    int2 p = cuglass::pixel();
    if (image.contains(p)) image.write(p, cells[p.y * image.width + p.x].y);
}
