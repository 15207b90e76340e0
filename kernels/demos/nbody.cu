// Gravity between every pair of bodies. A body is its position and its mass, and G is 1.
#include "common.cuh"

constexpr int WARPS = 8, EACH = 4, BODIES = 32 * EACH;

// A block of 32 x 8 threads takes 128 bodies. Each warp sums the pull of an eighth of all the others, which
// keeps the GPU full when there are few, and each thread holds four, which saves reads of shared memory.
extern "C" __global__ __launch_bounds__(32 * WARPS) void kick(float4* velocities, cuglass::Span<const float4> bodies, float softening, float dt) {
    __shared__ float4 others[WARPS][32];
    __shared__ float3 sums[WARPS][BODIES];
    int lane = threadIdx.x, warp = threadIdx.y, count = bodies.size, first = blockIdx.x * BODIES;
    float3 own[EACH], pull[EACH] = {};
    for (int k = 0; k < EACH; k++) own[k] = xyz(bodies[min(first + 32 * k + lane, count - 1)]);
    for (int tile = 32 * warp; tile < count; tile += 32 * WARPS) {
        others[warp][lane] = tile + lane < count ? bodies[tile + lane] : make_float4(0, 0, 0, 0);
        __syncwarp();
#pragma unroll 8
        for (int j = 0; j < 32; j++) {
            float4 other = others[warp][j];
#pragma unroll
            for (int k = 0; k < EACH; k++) {
                float3 d = make_float3(other.x - own[k].x, other.y - own[k].y, other.z - own[k].z);
                float inverse;
                asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(fmaf(d.x, d.x, fmaf(d.y, d.y, fmaf(d.z, d.z, softening * softening)))));
                pull[k] = pull[k] + d * (other.w * inverse * inverse * inverse);
            }
        }
        __syncwarp();
    }
    for (int k = 0; k < EACH; k++) sums[warp][32 * k + lane] = pull[k];
    __syncthreads();
    int body = 32 * warp + lane;
    if (body >= BODIES || first + body >= count) return;
    float3 total = make_float3(0, 0, 0);
    for (int w = 0; w < WARPS; w++) total = total + sums[w][body];
    velocities[first + body] = opaque(xyz(velocities[first + body]) + total * dt);
}

extern "C" __global__ void drift(cuglass::Span<float4> bodies, const float4* velocities, float dt) {
    auto i = cuglass::index();
    if (i >= bodies.size) return;
    float3 moved = xyz(bodies[i]) + xyz(velocities[i]) * dt;
    bodies[i] = make_float4(moved.x, moved.y, moved.z, bodies[i].w);
}
