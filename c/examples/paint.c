// A kernel that NVRTC compiles, from C. With the argument --without-cuda, the host paints instead.
#include <cuglass.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 640, HEIGHT = 360 };

static const char* const SOURCE =
    "#include <cuglass.cuh>\n"
    "__global__ void paint(cuglass::Surface image, float time) {\n"
    "    float2 uv = image.uv(cuglass::pixel());\n"
    "    image.store(cuglass::pixel(), make_float4(uv.x, uv.y, 0.5f + 0.5f * sinf(time), 1));\n"
    "}\n";

typedef struct {
    CuglassKernel* paint;
    CuglassImage* image;
    CuglassTick tick;
} Frame;

static void check(CuglassStatus status) {
    if (status != CUGLASS_STATUS_OK) {
        fprintf(stderr, "%s\n", cuglass_last_error());
        exit(EXIT_FAILURE);
    }
}

static int build_pass(CuglassPass* pass, void* user) {
    const Frame* frame = user;
    const CuglassLaunch launch = {.grid = {WIDTH / 32, HEIGHT / 8, 1}, .block = {32, 8, 1}};
    const CuglassArg args[] = {{.image = frame->image}, {.value = &frame->tick.time, .size = sizeof(float)}};
    return cuglass_pass_run(pass, frame->paint, &launch, args, 2);
}

static void paint_on_host(CuglassBridge* gpu, CuglassImage* image) {
    static uint32_t texels[HEIGHT][WIDTH];
    for (uint32_t y = 0; y < HEIGHT; y++) {
        for (uint32_t x = 0; x < WIDTH; x++) texels[y][x] = 0xff800000 | (y * 256 / HEIGHT) << 8 | x * 256 / WIDTH;
    }
    check(cuglass_image_write(gpu, image, NULL, texels, sizeof texels));
}

int main(int argc, char** argv) {
    const CuglassOptions options = {.without_cuda = argc > 1 && strcmp(argv[1], "--without-cuda") == 0};
    const CuglassImageDesc desc = {.format = CUGLASS_FORMAT_RGBA8_UNORM, .width = WIDTH, .height = HEIGHT};
    CuglassViewer* viewer = NULL;
    CuglassBridge* gpu = NULL;
    CuglassModule* module = NULL;
    Frame frame = {0};
    check(cuglass_viewer_open(&(CuglassViewerOptions){.title = "paint", .bridge = &options}, &viewer));
    check(cuglass_viewer_bridge(viewer, &gpu));
    check(cuglass_image_create(gpu, &desc, &frame.image));
    if (options.without_cuda) {
        paint_on_host(gpu, frame.image);
    } else {
        check(cuglass_module_compile(gpu, "paint.cu", SOURCE, &module));
        check(cuglass_module_kernel(module, "paint", &frame.paint));
    }

    check(cuglass_viewer_next_frame(viewer, &frame.tick));
    while (frame.tick.is_open) {
        if (frame.paint) check(cuglass_launch(gpu, build_pass, &frame, NULL));
        check(cuglass_viewer_show(viewer, frame.image));
        check(cuglass_viewer_next_frame(viewer, &frame.tick));
    }

    check(cuglass_kernel_destroy(frame.paint));
    check(cuglass_module_destroy(module));
    check(cuglass_image_destroy(frame.image));
    check(cuglass_viewer_destroy(viewer));
    return EXIT_SUCCESS;
}
