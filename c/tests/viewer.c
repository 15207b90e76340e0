// A viewer that draws to files in the working folder: its input, and each thing that it shows.
#include <math.h>

#include "expect.h"

enum { SIDE = 64 };

static long size_of_file(const char* name) {
    FILE* file = fopen(name, "rb");
    EXPECT(file != NULL && fseek(file, 0, SEEK_END) == 0);
    long size = ftell(file);
    fclose(file);
    return size;
}

static void check_input(CuglassViewer* viewer, CuglassImage* image) {
    const CuglassEvent events[] = {
        {.kind = CUGLASS_EVENT_KIND_CURSOR, .x = 32, .y = 96},
        {.kind = CUGLASS_EVENT_KIND_BUTTON, .button = CUGLASS_BUTTON_LEFT, .is_down = true},
        {.kind = CUGLASS_EVENT_KIND_KEY, .key = "Space", .is_down = true},
        {.kind = CUGLASS_EVENT_KIND_KEY, .key = "\xc3\xa9"},
    };
    const CuglassCamera camera = {.distance = 3, .field_of_view = 1};
    CuglassTick tick;
    OK(cuglass_viewer_next_frame(viewer, &tick));
    EXPECT(tick.is_open && tick.index == 0 && tick.advance && !tick.has_pointer && tick.event_count == 0);
    OK(cuglass_viewer_show(viewer, image));
    for (size_t index = 0; index < 4; index++) OK(cuglass_viewer_handle(viewer, &events[index]));
    REFUSED(cuglass_viewer_handle(viewer, &(CuglassEvent){.kind = 99}), INVALID_VALUE, "99 is not a CuglassEventKind");
    OK(cuglass_viewer_set_camera(viewer, camera));

    OK(cuglass_viewer_next_frame(viewer, &tick));
    EXPECT(tick.index == 1 && !tick.advance && tick.pressed && tick.event_count == 4);
    EXPECT(tick.has_pointer && tick.pointer[0] == 0.25F && tick.pointer[1] == 0.75F);
    for (size_t index = 0; index < 4; index++) {
        const CuglassEvent* found = &tick.events[index];
        EXPECT(found->kind == events[index].kind && found->x == events[index].x);
        EXPECT(found->is_down == events[index].is_down && strcmp(found->key, events[index].key) == 0);
    }
    CuglassLens lens = cuglass_camera_lens(tick.camera, SIDE, SIDE);
    EXPECT(lens.eye[2] == 3 && lens.forward[2] == -1);
}

int main(int argc, char** argv) {
    const CuglassOptions bridge = {.without_cuda = !wants_cuda(argc, argv)};
    const CuglassViewerOptions options = {.width = 128, .height = 128, .out = "last.png", .bridge = &bridge};
    const CuglassStyle style = {.colormap = CUGLASS_COLORMAP_TURBO, .low = -1, .high = 1, .hide_color_bar = true};
    const CuglassImageDesc flat = {.format = CUGLASS_FORMAT_R32_FLOAT, .width = SIDE, .height = SIDE};
    const CuglassImageDesc deep = {CUGLASS_FORMAT_R32_FLOAT, 16, 16, 16, 1, CUGLASS_SHAPE_VOLUME};
    static float values[SIDE * SIDE];
    for (int index = 0; index < SIDE * SIDE; index++) values[index] = (float)(index * index % 199) / 100 - 1;

    CuglassViewer* viewer = NULL;
    CuglassBridge* gpu = NULL;
    CuglassImage* field = NULL;
    CuglassImage* volume = NULL;
    CuglassBuffer* numbers = NULL;
    OK(cuglass_viewer_open(&options, &viewer));
    OK(cuglass_viewer_bridge(viewer, &gpu));
    OK(cuglass_image_create(gpu, &flat, &field));
    OK(cuglass_image_create(gpu, &deep, &volume));
    OK(cuglass_buffer_create(gpu, sizeof values, &numbers));
    check_input(viewer, field);

    // Whatever shows these values makes a far larger file than a plain picture does.
    OK(cuglass_viewer_show_rendering(viewer, field));
    OK(cuglass_viewer_save(viewer, "plain.png"));
    const long detailed = 2 * size_of_file("plain.png");
    OK(cuglass_image_write(gpu, field, NULL, values, sizeof values));
    OK(cuglass_image_write(gpu, volume, NULL, values, sizeof values));
    OK(cuglass_buffer_write(gpu, numbers, 0, values, sizeof values));
    OK(cuglass_viewer_show_volume(viewer, volume, &style));
    OK(cuglass_viewer_save(viewer, "volume.png"));
    OK(cuglass_viewer_show_points(viewer, numbers, 5 * sizeof(float), &style));
    OK(cuglass_viewer_save(viewer, "points.png"));
    EXPECT(size_of_file("volume.png") > detailed && size_of_file("points.png") > detailed);
    REFUSED(cuglass_viewer_show_points(viewer, numbers, 0, NULL), UNSUPPORTED_FORMAT, "0 bytes");
    REFUSED(cuglass_viewer_show_points(viewer, numbers, 1 << 20, NULL), INVALID_SIZE, "holds no point");
    REFUSED(cuglass_viewer_show_field(viewer, field, &(CuglassStyle){.low = INFINITY}), INVALID_VALUE, "inf");
    REFUSED(cuglass_viewer_show(viewer, volume), UNSUPPORTED_FORMAT, "D3");

    OK(cuglass_viewer_show_field(viewer, field, &style));
    if (!bridge.without_cuda) {
        OK(cuglass_viewer_save(viewer, "field.png"));
        OK(cuglass_viewer_show_array(viewer, numbers, &(CuglassArrayDesc){.width = SIDE, .height = SIDE}, &style));
        OK(cuglass_viewer_save(viewer, "array.png"));
        EXPECT(size_of_file("array.png") == size_of_file("field.png"));
    }
    OK(cuglass_viewer_set_message(viewer, "a message"));
    OK(cuglass_viewer_set_message(viewer, NULL));
    OK(cuglass_viewer_set_caption(viewer, "a caption"));
    double gain = 0;
    bool is_checked = false;
    OK(cuglass_viewer_slider(viewer, "gain", 1, 4, 2, &gain));
    OK(cuglass_viewer_check_box(viewer, "grid", true, &is_checked));
    EXPECT(gain == 2 && is_checked);
    REFUSED(cuglass_viewer_open(&(CuglassViewerOptions){.bridge = &bridge, .serve = "nowhere"}, &viewer), INVALID_VALUE,
            "nowhere");

    REFUSED(cuglass_bridge_destroy(gpu), INVALID_VALUE, "destroy the viewer");
    OK(cuglass_viewer_destroy(viewer));
    EXPECT(size_of_file("last.png") > detailed);
    REFUSED(cuglass_wait(gpu), INVALID_HANDLE, "destroyed");
    OK(cuglass_buffer_destroy(numbers));
    OK(cuglass_image_destroy(volume));
    OK(cuglass_image_destroy(field));
    return EXIT_SUCCESS;
}
