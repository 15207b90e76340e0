// The frame of tests/host/frame.cu, recorded through the C++ header. existing.rs draws it.
#include <cuglass.hpp>

#include "../../tests/host/call.cuh"

extern "C" int frame(const Call* call);

constexpr int COUNT = 1 << 16;

// nvcc would not export a function that names a type from an anonymous namespace.
struct State {
    State(CuglassBridge* bridge, int width, int height)
        : gpu(bridge),
          image(gpu, width, height),
          values(gpu, COUNT + 1),
          scene(gpu, {static_cast<unsigned*>(cuglass::get<void*>(cuglass_buffer_pointer, gpu, values)) + COUNT}),
          width(width),
          height(height) {}

    cuglass::Bridge gpu;
    cuglass::Image image;
    cuglass::Buffer<unsigned> values;
    cuglass::Buffer<unsigned*> scene;
    int width;
    int height;
};

namespace {

char* take(void* allocator, size_t bytes) {
    return static_cast<cuglass::Allocator*>(allocator)->allocate(bytes);
}

void give_back(void* allocator, char* memory) {
    static_cast<cuglass::Allocator*>(allocator)->deallocate(memory, 0);
}

}  // namespace

static_assert(sizeof(CuglassVulkanDevice) == 6 * sizeof(uint64_t), "existing.rs fills in this many words");

extern "C" State* open_frame(const CuglassVulkanDevice* device, const VkDeviceCreateInfo* info, int width, int height,
                             VkImageView_T** view) {
    auto* state = new State(cuglass::get<CuglassBridge*>(cuglass_vulkan_attach, device, info, nullptr), width, height);
    cuglass::check(cuglass_vulkan_image_view(state->image, view));
    return state;
}

extern "C" void record_frame(State* state, VkCommandBuffer_T* commands, unsigned number) {
    auto work = [&](cudaStream_t stream, cuglass::Loan& loan) {
        auto* scene = reinterpret_cast<unsigned*>(loan.data(state->scene));
        Call call = {stream,
                     loan.data(state->values),
                     scene,
                     loan.surface(state->image),
                     0,
                     COUNT,
                     state->width,
                     state->height,
                     number,
                     &loan.allocator(),
                     take,
                     give_back};
        if (frame(&call) != 0) throw std::runtime_error("the frame failed");
    };
    state->gpu.record(commands, [&](cuglass::Pass& pass) {
        pass.capture(
            {{state->image, CUGLASS_ACCESS_OVERWRITE}, state->values, {state->scene, CUGLASS_ACCESS_READ_ONLY}}, work);
    });
}

extern "C" void close_frame(State* state) {
    delete state;
}
