// Incompressible flow in a closed box, on a staggered grid: texel (i, j) holds the flow through the cell's
// left face and through its top face, in cells a step. Pressure is solved by one multigrid V-cycle a step.
#include "common.cuh"

using cuglass::Surface;
using cuglass::Texture;

// Lengths are in heights of the box.
struct Jet {
    float2 at, velocity;
    float3 colour;
    float radius;
};

struct Jets { Jet all[6]; };

CUGLASS_INLINE float pull(const Jet& jet, float x, float y, float height) {
    float dx = x / height - jet.at.x, dy = y / height - jet.at.y;
    return jet.radius > 0 ? __expf(-__fdividef(dx * dx + dy * dy, jet.radius * jet.radius)) : 0;
}

CUGLASS_INLINE float2 flow_at(const Texture& flow, float x, float y) {
    return make_float2(tex2D<float2>(flow.handle, x + 0.5f, y).x, tex2D<float2>(flow.handle, x, y + 0.5f).y);
}

// Where the fluid at a point was a step ago, by the midpoint rule.
CUGLASS_INLINE float2 upstream(const Texture& flow, float x, float y) {
    float2 first = flow_at(flow, x, y), middle = flow_at(flow, x - 0.5f * first.x, y - 0.5f * first.y);
    return make_float2(x - middle.x, y - middle.y);
}

// The flow's curl at each cell's top left corner.
extern "C" __global__ void find_curl(Surface curl, Texture flow) {
    int2 p = cuglass::pixel();
    if (!curl.contains(p)) return;
    float x = p.x + 0.5f, y = p.y + 0.5f;
    float2 here = tex2D<float2>(flow.handle, x, y);
    curl.write(p, here.y - tex2D<float2>(flow.handle, x - 1, y).y - here.x + tex2D<float2>(flow.handle, x, y - 1).x);
}

// Moves the flow along itself, stirs it, and puts back some of the swirl that interpolation smooths away.
extern "C" __global__ void advect(Surface next, Texture flow, Texture curl, Jets jets, float swirl) {
    int2 p = cuglass::pixel();
    if (!next.contains(p)) return;
    float2 left = upstream(flow, p.x, p.y + 0.5f), top = upstream(flow, p.x + 0.5f, p.y);
    float2 v = make_float2(0.999f * flow_at(flow, left.x, left.y).x, 0.999f * flow_at(flow, top.x, top.y).y);
    auto spin = [&](float dx, float dy) { return tex2D<float>(curl.handle, p.x + 1 + dx, p.y + 1 + dy); };
    float gx = fabsf(spin(2, 0)) - fabsf(spin(-2, 0)), gy = fabsf(spin(0, 2)) - fabsf(spin(0, -2));
    float push = swirl * spin(0, 0) * rsqrtf(gx * gx + gy * gy + 1e-6f);
    v = make_float2(v.x + push * gy, v.y - push * gx);
    for (const Jet& jet : jets.all) {
        float w = 0.5f * pull(jet, p.x + 0.5f, p.y + 0.5f, next.height);
        v = make_float2(v.x + w * (jet.velocity.x * next.height - v.x), v.y + w * (jet.velocity.y * next.height - v.y));
    }
    next.write(p, make_float2(p.x ? v.x : 0, p.y ? v.y : 0));
}

// A read past the right or bottom edge gives 0, which is the wall's flow.
extern "C" __global__ void find_divergence(float* divergence, Surface flow) {
    int2 p = cuglass::pixel();
    if (!flow.contains(p)) return;
    float right = p.x + 1 < flow.width ? flow.read<float2>(make_int2(p.x + 1, p.y)).x : 0;
    float below = p.y + 1 < flow.height ? flow.read<float2>(make_int2(p.x, p.y + 1)).y : 0;
    float2 here = flow.read<float2>(p);
    divergence[p.y * flow.width + p.x] = right - here.x + below - here.y;
}

constexpr int TILE = 32, HALO = 4, INSIDE = TILE - 2 * HALO;
enum { FROM_GUESS = 1, FROM_COARSE = 2 };

// Red-black Gauss-Seidel on a tile in shared memory, with 16 x 32 threads. Each half sweep spoils one ring
// of the halo, so there may be more than four only when one tile holds the whole grid.
extern "C" __global__ void relax(float* out, const float* guess, const float* coarse, const float* source, int2 size, int start, int half_sweeps) {
    __shared__ float pressure[TILE][TILE + 1], wanted[TILE][TILE + 1];
    int left = blockIdx.x * INSIDE - HALO, row = threadIdx.y, y = blockIdx.y * INSIDE - HALO + row;
    auto inside = [&](int x, int y) { return (unsigned)x < (unsigned)size.x && (unsigned)y < (unsigned)size.y; };
    for (int column = threadIdx.x; column < TILE; column += TILE / 2) {
        int x = left + column;
        float value = inside(x, y) && start & FROM_GUESS ? guess[y * size.x + x] : 0;
        if (inside(x, y) && start & FROM_COARSE) {
            int width = (size.x + 1) / 2, height = (size.y + 1) / 2, cx = x / 2, cy = y / 2;
            int ox = max(0, min(width - 1, cx + (x & 1 ? 1 : -1))), oy = max(0, min(height - 1, cy + (y & 1 ? 1 : -1)));
            value += (9 * coarse[cy * width + cx] + 3 * (coarse[cy * width + ox] + coarse[oy * width + cx]) + coarse[oy * width + ox]) / 16;
        }
        pressure[row][column] = value;
        wanted[row][column] = inside(x, y) ? source[y * size.x + x] : 0;
    }
    for (int sweep = 0; sweep < half_sweeps; sweep++) {
        __syncthreads();
        int column = 2 * threadIdx.x + (row + sweep & 1), x = left + column;
        if (inside(x, y) && row > 0 && row < TILE - 1 && column > 0 && column < TILE - 1) {
            float around = pressure[row][column - 1] + pressure[row][column + 1] + pressure[row - 1][column] + pressure[row + 1][column];
            int neighbours = (x > 0) + (x + 1 < size.x) + (y > 0) + (y + 1 < size.y);
            pressure[row][column] = __fdividef(around - wanted[row][column], neighbours);
        }
    }
    __syncthreads();
    for (int column = HALO + threadIdx.x; column < HALO + INSIDE; column += TILE / 2) {
        if (row >= HALO && row < HALO + INSIDE && inside(left + column, y)) out[y * size.x + left + column] = pressure[row][column];
    }
}

// What is left to solve, summed into a grid of half the size.
extern "C" __global__ void coarsen(float* coarse, const float* pressure, const float* source, int2 size) {
    int2 p = cuglass::pixel();
    if (2 * p.x >= size.x || 2 * p.y >= size.y) return;
    float sum = 0;
    for (int y = 2 * p.y; y < min(2 * p.y + 2, size.y); y++) {
        for (int x = 2 * p.x; x < min(2 * p.x + 2, size.x); x++) {
            const float* here = pressure + y * size.x + x;
            float around = here[-(x > 0)] + here[x + 1 < size.x] + here[y > 0 ? -size.x : 0] + here[y + 1 < size.y ? size.x : 0];
            sum += source[y * size.x + x] - (around - 4 * *here);
        }
    }
    coarse[p.y * ((size.x + 1) / 2) + p.x] = sum;
}

extern "C" __global__ void project(Surface flow, Surface stirred, const float* pressure) {
    int2 p = cuglass::pixel();
    if (!flow.contains(p)) return;
    const float* here = pressure + p.y * flow.width + p.x;
    float2 v = stirred.read<float2>(p);
    flow.write(p, make_float2(p.x ? v.x - (*here - here[-1]) : 0, p.y ? v.y - (*here - here[-flow.width]) : 0));
}

// Dye has twice the flow's resolution, and is read with a Catmull-Rom filter so that it stays sharp.
extern "C" __global__ void carry_dye(Surface next, Texture dye, Texture flow, Jets jets) {
    int2 p = cuglass::pixel();
    if (!next.contains(p)) return;
    float2 from = upstream(flow, 0.5f * p.x + 0.25f, 0.5f * p.y + 0.25f);
    float at[2][3], weight[2][3];
    for (int axis = 0; axis < 2; axis++) {
        float position = 2 * (axis ? from.y : from.x), centre = floorf(position - 0.5f) + 0.5f, t = position - centre;
        float near = 1 + t * t * (1.5f * t - 2.5f), far = t * (0.5f + t * (2 - 1.5f * t));
        weight[axis][0] = t * (t * (1 - 0.5f * t) - 0.5f), weight[axis][1] = near + far, weight[axis][2] = t * t * (0.5f * t - 0.5f);
        at[axis][0] = centre - 1, at[axis][1] = centre + __fdividef(far, near + far), at[axis][2] = centre + 2;
    }
    // The four corner taps weigh almost nothing.
    float3 c = make_float3(0, 0, 0);
    float total = 0;
#pragma unroll
    for (int tap = 0; tap < 9; tap++) {
        int i = tap % 3, j = tap / 3;
        if (i != 1 && j != 1) continue;
        c = c + xyz(tex2D<float4>(dye.handle, at[0][i], at[1][j])) * (weight[0][i] * weight[1][j]);
        total += weight[0][i] * weight[1][j];
    }
    c = c * __fdividef(0.994f, total);
    for (const Jet& jet : jets.all) c = mix(c, jet.colour, pull(jet, p.x + 0.5f, p.y + 0.5f, next.height));
    next.store(p, make_float4(__saturatef(c.x), __saturatef(c.y), __saturatef(c.z), 1));
}
