// Raindrops on a pond: an ordinary kernel, on the screen.
#include <cuglass.hpp>

constexpr int N = 512;

__global__ void step(const float* now, float* next, int drop) {
    int i = blockIdx.x * N + threadIdx.x;
    float around = now[(i + 1) % (N * N)] + now[(i + N * N - 1) % (N * N)];
    around += now[(i + N) % (N * N)] + now[(i + N * N - N) % (N * N)];
    float distance = hypotf(i % N - drop % N, i / N - drop / N);
    next[i] = 0.997f * (around / 2 - next[i]) + (drop < 0 ? 0 : expf(-distance * distance / 18));
}

int main() {
    cuglass::Viewer viewer("waves");
    cuglass::Buffer<float> now(viewer.gpu(), N * N), next(viewer.gpu(), N * N);
    while (auto tick = viewer.next_frame()) {
        int drop = tick->index % 40 == 0 ? rand() % (N * N) : -1;
        viewer.gpu().capture({now, next}, [&](cudaStream_t stream, cuglass::Loan& loan) {
            step<<<N, N, 0, stream>>>(loan.data(now), loan.data(next), drop);
        });
        std::swap(now, next);
        viewer.show_array(now, N, N);
    }
}
