// Each kind of misuse that needs no CUDA gives a status and a message, and leaves everything usable.
#include <algorithm>
#include <array>
#include <thread>

#include "thrown.hpp"

namespace {

CuglassOptions without_cuda() {
    CuglassOptions options{};
    options.without_cuda = true;
    return options;
}

void null_handles_and_pointers(cuglass::Bridge& gpu) {
    cuglass::Buffer<int> buffer(gpu, 4);
    CuglassImage* image = nullptr;
    int value = 0;
    REFUSED(cuglass_wait(nullptr), INVALID_HANDLE, "the bridge is null");
    REFUSED(cuglass_buffer_read(gpu, nullptr, 0, &value, 4), INVALID_HANDLE, "the buffer is null");
    REFUSED(cuglass_loan_end(nullptr), INVALID_HANDLE, "the loan is null");
    REFUSED(cuglass_viewer_show(nullptr, nullptr), INVALID_HANDLE, "the viewer is null");
    REFUSED(cuglass_buffer_read(gpu, buffer, 0, nullptr, 4), NULL_POINTER, "`bytes`");
    REFUSED(cuglass_buffer_create(gpu, 4, nullptr), NULL_POINTER, "`result`");
    REFUSED(cuglass_image_create(gpu, nullptr, &image), NULL_POINTER, "`desc`");
    REFUSED(cuglass_launch(gpu, nullptr, nullptr, nullptr), NULL_POINTER, "`build`");
    REFUSED(cuglass_lend(gpu, nullptr, nullptr, 0, nullptr, nullptr), NULL_POINTER, "`work`");
    EXPECT(image == nullptr);
    OK(cuglass_buffer_write(gpu, buffer, 0, nullptr, 0));
    OK(cuglass_image_destroy(nullptr));
    OK(cuglass_bridge_destroy(nullptr));
    OK(cuglass_viewer_destroy(nullptr));
}

void destroyed_and_foreign_handles(cuglass::Bridge& gpu) {
    auto* stale = cuglass::get<CuglassBuffer*>(cuglass_buffer_create, gpu, 4);
    OK(cuglass_buffer_destroy(stale));
    cuglass::Buffer<int> next(gpu, 1);
    int value = 0;
    REFUSED(cuglass_buffer_read(gpu, stale, 0, &value, 4), INVALID_HANDLE, "destroyed");
    REFUSED(cuglass_buffer_destroy(stale), INVALID_HANDLE, "destroyed");
    REFUSED(cuglass_image_destroy(reinterpret_cast<CuglassImage*>(static_cast<CuglassBuffer*>(next))), INVALID_HANDLE,
            "something else");
    REFUSED(cuglass_wait(reinterpret_cast<CuglassBridge*>(&value)), INVALID_HANDLE, "something else");

    const CuglassOptions options = without_cuda();
    auto* other = cuglass::get<CuglassBridge*>(cuglass_open, &options);
    cuglass::Buffer<int> outliving(other, 1);
    REFUSED(cuglass_buffer_read(other, next, 0, &value, 4), FOREIGN_RESOURCE, "another bridge");
    OK(cuglass_bridge_destroy(other));
    REFUSED(cuglass_bridge_destroy(other), INVALID_HANDLE, "destroyed");
    REFUSED(cuglass_buffer_read(gpu, outliving, 0, &value, 4), FOREIGN_RESOURCE, "another bridge");
    uint32_t name = 0;
    REFUSED(cuglass_gl_buffer(next, &name), FOREIGN_RESOURCE, "other graphics API");
    EXPECT(gpu.read(next) == std::vector{0});
}

void values_out_of_range(cuglass::Bridge& gpu) {
    cuglass::Image image(gpu, 2, 2);
    cuglass::Buffer<int> buffer(gpu, {1, 2, 3});
    CuglassOptions options = without_cuda();
    CuglassBridge* none = nullptr;
    int values[4] = {};
    REFUSED(cuglass_image_read(gpu, image, nullptr, values, 12), INVALID_SIZE, "exactly 16");
    REFUSED(cuglass_buffer_read(gpu, buffer, SIZE_MAX, values, 4), OUT_OF_BOUNDS, "0..12");
    REFUSED(cuglass_buffer_write(gpu, buffer, 0, values, SIZE_MAX), INVALID_SIZE, "`bytes`");
    REFUSED(thrown_by([&] { cuglass::Buffer<double>(gpu, SIZE_MAX / 8 + 2); }), INVALID_SIZE, "bytes");
    REFUSED(thrown_by([&] { cuglass::Image(gpu, 2, 2, 12345); }), UNSUPPORTED_FORMAT, "12345");
    REFUSED(thrown_by([&] {
                cuglass::Image(gpu, {CUGLASS_FORMAT_R8_UINT, 2, 2, 1, 1, 7});
            }),
            INVALID_VALUE, "CuglassShape");
    options.route = 4;
    REFUSED(cuglass_open(&options, &none), INVALID_VALUE, "CuglassRoute");
    options.route = CUGLASS_ROUTE_ANY;
    options.timeout_seconds = -1;
    REFUSED(cuglass_open(&options, &none), INVALID_VALUE, "-1 seconds");
    REFUSED(thrown_by([&] { gpu.capture({image}, [](CUstream_st*, cuglass::Loan&) {}); }), NO_DRIVER, "without_cuda");
}

void frames_of_video(cuglass::Bridge& gpu) {
    CuglassVideoDesc frame{};
    auto size = [&] { return cuglass::get<size_t>(cuglass_video_size, &frame); };
    frame.width = 5;
    frame.height = 3;
    EXPECT(size() == 15 + 12);
    frame.pitch = 16;
    EXPECT(size() == 48 + 16 + 6);
    frame.chroma_offset = 64;
    frame.chroma_pitch = 32;
    frame.format = CUGLASS_VIDEO_FORMAT_P010;
    EXPECT(size() == 64 + 32 + 12);

    cuglass::Image image(gpu, 5, 3);
    cuglass::Buffer<char> small(gpu, size() - 1);
    REFUSED(cuglass_video_to_image(gpu, small, &frame, image), OUT_OF_BOUNDS, "the chroma ends at byte 108");
    REFUSED(cuglass_video_from_image(gpu, image, &frame, small), OUT_OF_BOUNDS, "the chroma ends at byte 108");
    REFUSED(cuglass_video_to_image(gpu, small, nullptr, image), NULL_POINTER, "`frame`");
    REFUSED(cuglass_video_to_image_on(gpu, nullptr, nullptr, &frame, image), NULL_POINTER, "`from`");
    frame.matrix = 3;
    REFUSED(thrown_by(size), INVALID_VALUE, "CuglassVideoMatrix");
}

// A bridge and its resources go in every order, with writes in flight. The sanitizer and the layer find what is left.
void every_order_of_destruction() {
    const CuglassOptions options = without_cuda();
    std::array order = {0, 1, 2, 3};
    do {
        auto gpu = std::make_unique<cuglass::Bridge>(options);
        auto image = std::make_unique<cuglass::Image>(*gpu, 64, 64);
        auto small = std::make_unique<cuglass::Buffer<int>>(*gpu, std::vector{1, 2});
        auto large = std::make_unique<cuglass::Buffer<int>>(*gpu, std::vector<int>(1 << 20, 3));
        for (int part : order) {
            if (part == 0) gpu.reset();
            if (part == 1) image.reset();
            if (part == 2) std::thread([&] { small.reset(); }).join();
            if (part == 3) large.reset();
            if (gpu && small) EXPECT(gpu->read(*small).at(1) == 2);
        }
    } while (std::next_permutation(order.begin(), order.end()));
}

void failing_callbacks(cuglass::Bridge& gpu) {
    auto launch = [&](auto build) { return thrown_by([&] { gpu.launch(build); }); };
    REFUSED(launch([](cuglass::Pass&) { throw std::length_error("too long"); }), EXCEPTION, "too long");
    REFUSED(launch([](cuglass::Pass&) { throw 3; }), EXCEPTION, "no std::exception");
    REFUSED(launch([&](cuglass::Pass&) { gpu.wait(); }), OUT_OF_TURN, "callback");
    REFUSED(launch([&](cuglass::Pass&) { cuglass::check(cuglass_bridge_destroy(gpu)); }), OUT_OF_TURN, "callback");

    auto throws = [](CuglassPass*, void*) -> int { throw std::runtime_error("through the C API"); };
    REFUSED(cuglass_launch(gpu, throws, nullptr, nullptr), EXCEPTION, "through the C API");
    auto keeps_its_pass = [](CuglassPass* pass, void* kept) {
        *static_cast<CuglassPass**>(kept) = pass;
        std::thread([&] { REFUSED(cuglass_pass_set(pass, nullptr, "", 0, nullptr, 0), WRONG_THREAD, "pass"); }).join();
        return 77;
    };
    CuglassPass* kept = nullptr;
    REFUSED(cuglass_launch(gpu, keeps_its_pass, &kept, nullptr), CALLBACK, "returned 77");
    REFUSED(cuglass_pass_set(kept, nullptr, "", 0, nullptr, 0), INVALID_HANDLE, "the pass has been destroyed");
    gpu.wait();
}

void threads(cuglass::Bridge& gpu) {
    auto count_up = [&] {
        for (int number = 0; number < 20; number++)
            EXPECT(gpu.read(cuglass::Buffer<int>(gpu, std::vector{number})).at(0) == number);
    };
    std::thread other(count_up);
    count_up();
    other.join();

    const CuglassOptions options = without_cuda();
    cuglass::Viewer viewer({"", 8, 8, "unused.png", 0, &options, nullptr, false, 0});
    std::thread([&] {
        REFUSED(cuglass_wait(viewer.gpu()), WRONG_THREAD, "another thread");
        REFUSED(cuglass_viewer_destroy(viewer), WRONG_THREAD, "another thread");
    }).join();
    EXPECT(viewer.next_frame().has_value());
}

// scripts/test-c looks for its picture.
void static_viewer() {
    const CuglassOptions options = without_cuda();
    static cuglass::Viewer viewer({"", 8, 8, "at-exit.png", 0, &options, nullptr, false, 0});
    viewer.show(cuglass::Image(viewer.gpu(), 8, 8));
    cuglass::check(cuglass_viewer_save(viewer, "earlier.png"));
}

}  // namespace

int main() try {
    cuglass::Bridge gpu(without_cuda());
    null_handles_and_pointers(gpu);
    destroyed_and_foreign_handles(gpu);
    values_out_of_range(gpu);
    frames_of_video(gpu);
    every_order_of_destruction();
    failing_callbacks(gpu);
    threads(gpu);
    static_viewer();
} catch (...) {
    expect_at(false, "no exception", __LINE__);
}
