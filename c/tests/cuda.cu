// Captures and loans from C++, on a GPU.
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cub/device/device_reduce.cuh>
#include <numeric>

#include "thrown.hpp"

namespace {

constexpr int COUNT = 100'000;
using Numbers = cuglass::Buffer<int>;

__global__ void add_to_all(int* numbers, int amount) {
    numbers[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

void queue_add(cudaStream_t stream, int* numbers, int amount) {
    add_to_all<<<COUNT / 100, 100, 0, stream>>>(numbers, amount);
}

bool all_are(cuglass::Bridge& gpu, const Numbers& numbers, int expected) {
    return gpu.read(numbers) == std::vector<int>(COUNT, expected);
}

void thrust_and_cub(cuglass::Bridge& gpu, CuglassRoute route) {
    std::vector<int> expected(COUNT);
    std::generate(expected.begin(), expected.end(), [] { return rand() % 1000; });
    Numbers keys(gpu, expected);
    Numbers sum(gpu, 1);
    auto report = gpu.capture({keys, sum}, [&](cudaStream_t stream, cuglass::Loan& loan) {
        int* first = loan.data(keys);
        thrust::sort(thrust::cuda::par_nosync(loan.allocator()).on(stream), first, first + COUNT);
        size_t size = 0;
        cub::DeviceReduce::Sum(nullptr, size, first, loan.data(sum), COUNT, stream);
        cub::DeviceReduce::Sum(loan.scratch(size), size, first, loan.data(sum), COUNT, stream);
    });
    std::sort(expected.begin(), expected.end());
    EXPECT(report.route == route && gpu.read(keys) == expected);
    EXPECT(gpu.read(sum).at(0) == std::accumulate(expected.begin(), expected.end(), 0));
}

__global__ void blend(cudaSurfaceObject_t to, cudaTextureObject_t image, cudaTextureObject_t line,
                      cudaTextureObject_t rows) {
    int x = threadIdx.x;
    int y = threadIdx.y;
    int sum = tex2D<int>(image, x + 0.5F, y + 0.5F) + tex1Dfetch<int>(line, x) + tex2D<int>(rows, x + 0.5F, y + 0.5F);
    surf2Dwrite(sum, to, x * 4, y);
}

void textures_and_arrays(cuglass::Bridge& gpu, CuglassRoute route) {
    std::vector<int> counting(64);
    std::iota(counting.begin(), counting.end(), 0);
    Numbers numbers(gpu, counting);
    cuglass::Image from(gpu, 8, 8, CUGLASS_FORMAT_R32_SINT);
    cuglass::Image to(gpu, from.desc());
    CuglassSampling in_texels{};
    in_texels.in_texels = true;
    auto report = gpu.launch([&](cuglass::Pass& pass) {
        pass.capture({from, numbers}, [&](cudaStream_t stream, cuglass::Loan& loan) {
            cudaMemcpy2DToArrayAsync(loan.array(from), 0, 0, loan.data(numbers), 32, 32, 8, cudaMemcpyDefault, stream);
        });
        std::vector<cuglass::Use> uses = {to, {from, CUGLASS_ACCESS_READ_ONLY}, {numbers, CUGLASS_ACCESS_READ_ONLY}};
        pass.capture(uses, [&](cudaStream_t stream, cuglass::Loan& loan) {
            const CuglassImageDesc desc = from.desc();
            auto line = cuglass::get<cudaTextureObject_t>(cuglass_loan_linear_texture, loan, numbers, desc.format);
            auto rows =
                cuglass::get<cudaTextureObject_t>(cuglass_loan_pitched_texture, loan, numbers, &desc, 32, &in_texels);
            REFUSED(thrown_by([&] { loan.surface(from); }), INVALID_VALUE, "reading only");
            REFUSED(cuglass_pass_capture(pass, nullptr, 0, nullptr, nullptr), OUT_OF_TURN, "callback");
            blend<<<1, dim3(8, 8), 0, stream>>>(loan.surface(to), loan.texture(from, in_texels), line, rows);
        });
    });
    int texels[64];
    OK(cuglass_image_read(gpu, to, nullptr, texels, sizeof texels));
    EXPECT(report.route == route);
    for (int index = 0; index < 64; index++) EXPECT(texels[index] == 2 * index + index % 8);
}

// Thrust throws in the attempt, and the launch leaves an error in the runtime. Neither is seen afterwards.
void code_that_must_be_lent(cuglass::Bridge& gpu) {
    Numbers numbers(gpu, COUNT);
    auto sorted = gpu.capture({numbers}, [&](cudaStream_t, cuglass::Loan& loan) {
        thrust::sort(thrust::device, loan.data(numbers), loan.data(numbers) + COUNT);
    });
    auto added =
        gpu.capture({numbers}, [&](cudaStream_t, cuglass::Loan& loan) { queue_add(0, loan.data(numbers), 3); });
    EXPECT(sorted.route == CUGLASS_ROUTE_LENT && added.route == CUGLASS_ROUTE_LENT);
    EXPECT(cudaGetLastError() == cudaSuccess && all_are(gpu, numbers, 3));
}

void exceptions(cuglass::Bridge& gpu, CuglassRoute route) {
    Numbers numbers(gpu, COUNT);
    auto add_and_throw = [&](cudaStream_t stream, cuglass::Loan& loan) {
        queue_add(stream, loan.data(numbers), 1);
        throw std::runtime_error("half way");
    };
    REFUSED(thrown_by([&] { gpu.lend(0, {numbers}, add_and_throw); }), EXCEPTION, "half way");
    EXPECT(all_are(gpu, numbers, 1));
    REFUSED(thrown_by([&] { gpu.capture({numbers}, add_and_throw); }), EXCEPTION, "half way");
    EXPECT(all_are(gpu, numbers, route == CUGLASS_ROUTE_RECORDED ? 1 : 2));

    Numbers unlisted(gpu, 1);
    CuglassLoan* kept = nullptr;
    gpu.lend(cudaStreamPerThread, {numbers}, [&](cudaStream_t, cuglass::Loan& loan) {
        kept = loan;
        REFUSED(thrown_by([&] { loan.data(unlisted); }), INVALID_VALUE, "not in this loan");
        REFUSED(thrown_by([&] { loan.scratch(1); }), OUT_OF_TURN, "only a capture");
        REFUSED(cuglass_loan_end(loan), OUT_OF_TURN, "callback's");
    });
    REFUSED(cuglass_loan_end(kept), INVALID_HANDLE, "destroyed");
}

void unbalanced_loans(cuglass::Bridge& gpu) {
    cudaStream_t stream = nullptr;
    EXPECT(cudaSetDevice(cuglass::get<int32_t>(cuglass_bridge_device, gpu)) == cudaSuccess);
    EXPECT(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    Numbers numbers(gpu, COUNT);
    Numbers others(gpu, COUNT);
    const cuglass::Use use = numbers;
    auto* loan = cuglass::get<CuglassLoan*>(cuglass_loan_begin, gpu, stream, &use, 1);
    queue_add(stream, cuglass::Loan(loan).data(numbers), 5);

    CuglassLoan* second = nullptr;
    REFUSED(cuglass_loan_begin(gpu, stream, &use, 1, &second), OUT_OF_TURN, "cuglass_loan_end");
    REFUSED(thrown_by([&] { gpu.read(numbers); }), OUT_OF_TURN, "lent to CUDA");
    REFUSED(cuglass_bridge_destroy(gpu), OUT_OF_TURN, "open loan");
    gpu.lend(cuglass::get<cudaStream_t>(cuglass_bridge_stream, gpu), {others},
             [&](cudaStream_t own, cuglass::Loan& inner) {
                 REFUSED(cuglass_loan_end(loan), OUT_OF_TURN, "callback");
                 queue_add(own, inner.data(others), 2);
             });
    EXPECT(all_are(gpu, others, 2));

    OK(cuglass_loan_end(loan));
    REFUSED(cuglass_loan_end(loan), INVALID_HANDLE, "destroyed");
    EXPECT(all_are(gpu, numbers, 5) && cudaStreamDestroy(stream) == cudaSuccess);
}

// Pure red has the luma 63 and the chroma 102 and 240, in BT.709's limited range.
void frames_of_video(cuglass::Bridge& gpu) {
    const std::vector<uint8_t> red = {63, 63, 0, 0, 63, 63, 0, 0, 102, 240};
    const uint32_t red_texels[4] = {0xff0000ff, 0xff0000ff, 0xff0000ff, 0xff0000ff};
    CuglassVideoDesc frame{};
    frame.width = 2;
    frame.height = 2;
    frame.pitch = 4;
    cuglass::Image from(gpu, 2, 2);
    OK(cuglass_image_write(gpu, from, nullptr, red_texels, sizeof red_texels));
    auto is_red = [&](const cuglass::Image& image) {
        uint8_t texels[4][4];
        OK(cuglass_image_read(gpu, image, nullptr, texels, sizeof texels));
        return std::all_of(texels, texels + 4, [](auto* texel) { return texel[0] > 253 && texel[1] + texel[2] < 3; });
    };

    cuglass::Buffer<uint8_t> shared(gpu, red.size());
    cuglass::Image through_shared(gpu, 2, 2);
    OK(cuglass_video_from_image(gpu, from, &frame, shared));
    OK(cuglass_video_to_image(gpu, shared, &frame, through_shared));
    EXPECT(gpu.read(shared) == red && is_red(through_shared));

    void* own = nullptr;
    std::vector<uint8_t> found(red.size());
    cuglass::Image through_own(gpu, 2, 2);
    EXPECT(cudaMalloc(&own, red.size()) == cudaSuccess && cudaMemset(own, 0, red.size()) == cudaSuccess);
    OK(cuglass_video_from_image_on(gpu, nullptr, from, &frame, own));
    OK(cuglass_video_to_image_on(gpu, nullptr, own, &frame, through_own));
    EXPECT(cudaMemcpy(found.data(), own, red.size(), cudaMemcpyDeviceToHost) == cudaSuccess);
    EXPECT(found == red && is_red(through_own) && cudaFree(own) == cudaSuccess);
}

// This is destroyed after the CUDA runtime and Vulkan's driver have shut down.
std::optional<cuglass::Bridge> until_exit;

}  // namespace

int main() {
    cuglass::Bridge& gpu = until_exit.emplace();
    const CuglassRoute route = cuglass::get<CuglassReport>(cuglass_bridge_report, gpu).route;
    printf("route %d\n", route);
    thrust_and_cub(gpu, route);
    textures_and_arrays(gpu, route);
    code_that_must_be_lent(gpu);
    exceptions(gpu, route);
    unbalanced_loans(gpu);
    frames_of_video(gpu);
}
