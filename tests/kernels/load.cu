#include <cuglass.cuh>

// Stores the first channel that `load` gives at each position, counting from `margin` above and left of the image.
extern "C" __global__ void load_all(cuglass::Surface out, cuglass::Texture in, int margin) {
    int2 p = cuglass::pixel();
    out.store(p, in.load(make_int2(p.x - margin, p.y - margin)));
}
