// Numbered frames, for the benchmark and the race test.
#include <cuglass.cuh>

extern "C" __global__ void fill(cudaSurfaceObject_t image, int width, int height, unsigned number) {
    int2 p = cuglass::pixel();
    if (p.x < width && p.y < height) surf2Dwrite(number, image, p.x * 4, p.y, cudaBoundaryModeZero);
}

// Counts texels of `from_vulkan` with another number, and numbers `to_vulkan`. The lower half does so late.
extern "C" __global__ void exchange(cuglass::Surface to_vulkan, cuglass::Surface from_vulkan, unsigned* wrong, unsigned number, unsigned delay) {
    int2 p = cuglass::pixel();
    if (!to_vulkan.contains(p)) return;
    for (long long start = clock64(); p.y >= to_vulkan.height / 2 && clock64() - start < delay;) {}
    if (from_vulkan.read<unsigned>(p) != number) atomicAdd(wrong, 1);
    to_vulkan.write(p, number);
}

// Work that keeps the whole GPU busy, in proportion to `turns`.
extern "C" __global__ void churn(float* values, unsigned turns) {
    float v = values[cuglass::index()];
    for (unsigned i = 0; i < turns; i++) v = fmaf(v, 0.999f, 0.5f);
    values[cuglass::index()] = v;
}
