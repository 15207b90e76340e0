// cuglass: CUDA code that writes straight into Vulkan and OpenGL images and buffers.
//
// This file is generated from c/src by c/header.rs. It needs C99 or C++11, a 64-bit target, and no other header.
//
// - A function that returns a `CuglassStatus` writes its results only if it succeeds. `cuglass_last_error` has the
//   message of a failure.
// - A handle that is null, destroyed or of another kind is an error. Destroying a null handle does nothing. Handles may
//   be destroyed in any order, and the GPU's work on them is still completed.
// - Objects may last until the process exits, as globals do. A viewer of the exiting thread then completes its files.
// - Any other pointer must be valid, and is not kept after the call. It may be null only where its comment says so.
// - A bridge takes one call at a time, from any thread. A viewer and an OpenGL bridge stay on the thread that made them.
// - A callback returns 0, or anything else to fail the call that it was given to. A C++ exception does so too.


#ifndef CUGLASS_H
#define CUGLASS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Vulkan's and CUDA's own types. `VkImage` is `struct VkImage_T*`, `cudaStream_t` is `struct CUstream_st*`, and so on.
struct CUstream_st;
struct VkBuffer_T;
struct VkBufferCreateInfo;
struct VkCommandBuffer_T;
struct VkDevice_T;
struct VkDeviceCreateInfo;
struct VkDeviceMemory_T;
struct VkImage_T;
struct VkImageCreateInfo;
struct VkImageView_T;
struct VkInstance_T;
struct VkPhysicalDevice_T;
struct VkQueue_T;
struct cudaArray;

// The formats of images. Each has the value of its `VkFormat`.
enum CuglassFormat {
    CUGLASS_FORMAT_R8_UNORM = 9,
    CUGLASS_FORMAT_R8_SNORM = 10,
    CUGLASS_FORMAT_R8_UINT = 13,
    CUGLASS_FORMAT_R8_SINT = 14,
    CUGLASS_FORMAT_RG8_UNORM = 16,
    CUGLASS_FORMAT_RG8_SNORM = 17,
    CUGLASS_FORMAT_RG8_UINT = 20,
    CUGLASS_FORMAT_RG8_SINT = 21,
    CUGLASS_FORMAT_RGBA8_UNORM = 37,
    CUGLASS_FORMAT_RGBA8_SNORM = 38,
    CUGLASS_FORMAT_RGBA8_UINT = 41,
    CUGLASS_FORMAT_RGBA8_SINT = 42,
    CUGLASS_FORMAT_R16_UNORM = 70,
    CUGLASS_FORMAT_R16_SNORM = 71,
    CUGLASS_FORMAT_R16_UINT = 74,
    CUGLASS_FORMAT_R16_SINT = 75,
    CUGLASS_FORMAT_R16_FLOAT = 76,
    CUGLASS_FORMAT_RG16_UNORM = 77,
    CUGLASS_FORMAT_RG16_SNORM = 78,
    CUGLASS_FORMAT_RG16_UINT = 81,
    CUGLASS_FORMAT_RG16_SINT = 82,
    CUGLASS_FORMAT_RG16_FLOAT = 83,
    CUGLASS_FORMAT_RGBA16_UNORM = 91,
    CUGLASS_FORMAT_RGBA16_SNORM = 92,
    CUGLASS_FORMAT_RGBA16_UINT = 95,
    CUGLASS_FORMAT_RGBA16_SINT = 96,
    CUGLASS_FORMAT_RGBA16_FLOAT = 97,
    CUGLASS_FORMAT_R32_UINT = 98,
    CUGLASS_FORMAT_R32_SINT = 99,
    CUGLASS_FORMAT_R32_FLOAT = 100,
    CUGLASS_FORMAT_RG32_UINT = 101,
    CUGLASS_FORMAT_RG32_SINT = 102,
    CUGLASS_FORMAT_RG32_FLOAT = 103,
    CUGLASS_FORMAT_RGBA32_UINT = 107,
    CUGLASS_FORMAT_RGBA32_SINT = 108,
    CUGLASS_FORMAT_RGBA32_FLOAT = 109,
    CUGLASS_FORMAT_RGBA8_SRGB = 43,
    CUGLASS_FORMAT_BGRA8_UNORM = 44,
    CUGLASS_FORMAT_BGRA8_SRGB = 50,
    CUGLASS_FORMAT_RGB10A2_UNORM = 64,
    CUGLASS_FORMAT_RG11B10_FLOAT = 122,
    CUGLASS_FORMAT_DEPTH16_UNORM = 124,
    CUGLASS_FORMAT_DEPTH32_FLOAT = 126,
    CUGLASS_FORMAT_DEPTH24_UNORM = 125,
    CUGLASS_FORMAT_DEPTH24_STENCIL8 = 129,
    CUGLASS_FORMAT_DEPTH32_STENCIL8 = 130,
    CUGLASS_FORMAT_BC1_UNORM = 133,
    CUGLASS_FORMAT_BC1_SRGB = 134,
    CUGLASS_FORMAT_BC2_UNORM = 135,
    CUGLASS_FORMAT_BC2_SRGB = 136,
    CUGLASS_FORMAT_BC3_UNORM = 137,
    CUGLASS_FORMAT_BC3_SRGB = 138,
    CUGLASS_FORMAT_BC4_UNORM = 139,
    CUGLASS_FORMAT_BC4_SNORM = 140,
    CUGLASS_FORMAT_BC5_UNORM = 141,
    CUGLASS_FORMAT_BC5_SNORM = 142,
    CUGLASS_FORMAT_BC6H_UFLOAT = 143,
    CUGLASS_FORMAT_BC6H_SFLOAT = 144,
    CUGLASS_FORMAT_BC7_UNORM = 145,
    CUGLASS_FORMAT_BC7_SRGB = 146,
};

// The outcome of a call.
typedef enum CuglassStatus {
    // Success.
    CUGLASS_STATUS_OK = 0,
    // A handle is null, has been destroyed, or is of another kind.
    CUGLASS_STATUS_INVALID_HANDLE = 1,
    // A pointer that must be given is null.
    CUGLASS_STATUS_NULL_POINTER = 2,
    // The call came from another thread than the one that its object stays on.
    CUGLASS_STATUS_WRONG_THREAD = 3,
    // A callback returned something other than 0.
    CUGLASS_STATUS_CALLBACK = 4,
    // A callback threw a C++ exception.
    CUGLASS_STATUS_EXCEPTION = 5,
    // A bug in cuglass. The object that was used may now be only fit to destroy.
    CUGLASS_STATUS_INTERNAL = 6,
    // The CUDA driver or the Vulkan loader is missing or too old.
    CUGLASS_STATUS_NO_DRIVER = 7,
    // NVRTC is not installed.
    CUGLASS_STATUS_NO_COMPILER = 8,
    // There is no GPU that both APIs can use.
    CUGLASS_STATUS_NO_DEVICE = 9,
    // The Vulkan device or OpenGL context lacks a version, extension or feature that the call needs.
    CUGLASS_STATUS_MISSING_REQUIREMENT = 10,
    // No OpenGL context is current, or not the bridge's.
    CUGLASS_STATUS_NO_CONTEXT = 11,
    // An OpenGL object does not exist, or no longer has the storage that the bridge was given.
    CUGLASS_STATUS_INVALID_NAME = 12,
    // A size is zero, past a limit, or unlike the size it must match.
    CUGLASS_STATUS_INVALID_SIZE = 13,
    // A setting, a range of values or an environment variable holds a value that it cannot have.
    CUGLASS_STATUS_INVALID_VALUE = 14,
    // An address, offset, pitch or region is not on the boundary that it must be on.
    CUGLASS_STATUS_MISALIGNED = 15,
    // A level, region or range lies outside its resource.
    CUGLASS_STATUS_OUT_OF_BOUNDS = 16,
    // A resource was made or adopted without a usage, flag or memory that the call needs.
    CUGLASS_STATUS_MISSING_USAGE = 17,
    // A format cannot be shared, or not in this shape or for this use.
    CUGLASS_STATUS_UNSUPPORTED_FORMAT = 18,
    // A sampling is out of range or does not suit the image.
    CUGLASS_STATUS_INVALID_SAMPLING = 19,
    // CUDA C++ or PTX did not compile. The message holds the compiler's log.
    CUGLASS_STATUS_COMPILE = 20,
    // The PTX was made by a toolkit newer than the driver.
    CUGLASS_STATUS_PTX_TOO_NEW = 21,
    // The bytes are not PTX, a cubin or a fatbin for this GPU.
    CUGLASS_STATUS_INVALID_MODULE = 22,
    // The name picks none of the module's kernels, or several.
    CUGLASS_STATUS_NO_SUCH_KERNEL = 23,
    // The name picks none of the module's variables, or several.
    CUGLASS_STATUS_NO_SUCH_VARIABLE = 24,
    // A kernel was given too many or too few arguments.
    CUGLASS_STATUS_ARGUMENT_COUNT = 25,
    // An argument's size differs from its parameter's.
    CUGLASS_STATUS_ARGUMENT_SIZE = 26,
    // An argument has another type than its parameter.
    CUGLASS_STATUS_WRONG_TYPE = 27,
    // A grid or block is empty or past a limit.
    CUGLASS_STATUS_LAUNCH_SHAPE = 28,
    // A launch asks for more shared memory than the GPU has.
    CUGLASS_STATUS_SHARED_MEMORY = 29,
    // A file in the module cache was damaged.
    CUGLASS_STATUS_DAMAGED_CACHE = 30,
    // A resource or kernel belongs to another bridge or device.
    CUGLASS_STATUS_FOREIGN_RESOURCE = 31,
    // The route in use, or the one that is pinned, cannot do what was asked.
    CUGLASS_STATUS_ROUTE_UNAVAILABLE = 32,
    // The call came at the wrong moment: its resource is lent, a loan is still open, or its bridge is in a callback.
    CUGLASS_STATUS_OUT_OF_TURN = 33,
    // The stream is capturing a CUDA graph.
    CUGLASS_STATUS_CAPTURING = 34,
    // The process is a fork of one that had opened the GPU.
    CUGLASS_STATUS_FORKED = 35,
    // GPU or host memory is exhausted.
    CUGLASS_STATUS_OUT_OF_MEMORY = 36,
    // The GPU did not finish within the time limit.
    CUGLASS_STATUS_TIMEOUT = 37,
    // The GPU faulted or was removed.
    CUGLASS_STATUS_DEVICE_LOST = 38,
    // A driver call failed for another reason.
    CUGLASS_STATUS_DRIVER = 39,
    // A window cannot be opened or presented to.
    CUGLASS_STATUS_WINDOW = 40,
    // A picture or video cannot be written.
    CUGLASS_STATUS_OUTPUT = 41,
    // A failure of no other kind.
    CUGLASS_STATUS_OTHER = 42,
} CuglassStatus;

// How kernels reach graphics memory.
typedef enum CuglassRoute {
    // In options: the fastest that can be taken.
    CUGLASS_ROUTE_ANY = 0,
    // In a Vulkan command buffer, with no switch between contexts.
    CUGLASS_ROUTE_RECORDED = 1,
    // On a CUDA stream, in shared memory.
    CUGLASS_ROUTE_LENT = 2,
    // On a CUDA stream, in a copy that travels through host memory.
    CUGLASS_ROUTE_STAGED = 3,
} CuglassRoute;

// What CUDA does with a resource.
typedef enum CuglassAccess {
    CUGLASS_ACCESS_READ_WRITE = 0,
    CUGLASS_ACCESS_READ_ONLY = 1,
    // It writes all of it, and reads none before that. What is not written becomes undefined.
    CUGLASS_ACCESS_OVERWRITE = 2,
} CuglassAccess;

// What a coordinate outside a texture reads.
typedef enum CuglassAddress {
    CUGLASS_ADDRESS_CLAMP = 0,
    CUGLASS_ADDRESS_WRAP = 1,
    CUGLASS_ADDRESS_MIRROR = 2,
    CUGLASS_ADDRESS_BORDER = 3,
} CuglassAddress;

typedef enum CuglassButton {
    CUGLASS_BUTTON_LEFT = 0,
    CUGLASS_BUTTON_RIGHT = 1,
    CUGLASS_BUTTON_MIDDLE = 2,
    CUGLASS_BUTTON_OTHER = 3,
} CuglassButton;

// Where a chroma sample lies among its four of luma.
typedef enum CuglassChromaLocation {
    CUGLASS_CHROMA_LOCATION_LEFT = 0,
    CUGLASS_CHROMA_LOCATION_CENTRE = 1,
    CUGLASS_CHROMA_LOCATION_TOP_LEFT = 2,
} CuglassChromaLocation;

typedef enum CuglassColormap {
    CUGLASS_COLORMAP_VIRIDIS = 0,
    CUGLASS_COLORMAP_GREY = 1,
    CUGLASS_COLORMAP_MAGMA = 2,
    CUGLASS_COLORMAP_INFERNO = 3,
    CUGLASS_COLORMAP_TURBO = 4,
    CUGLASS_COLORMAP_RED_BLUE = 5,
    CUGLASS_COLORMAP_LABELS = 6,
    CUGLASS_COLORMAP_FLOW = 7,
} CuglassColormap;

// The type of an array's numbers.
typedef enum CuglassElement {
    CUGLASS_ELEMENT_F32 = 0,
    CUGLASS_ELEMENT_F64 = 1,
    CUGLASS_ELEMENT_F16 = 2,
    CUGLASS_ELEMENT_BF16 = 3,
    CUGLASS_ELEMENT_U8 = 4,
    CUGLASS_ELEMENT_U16 = 5,
    CUGLASS_ELEMENT_BOOL = 6,
    CUGLASS_ELEMENT_I32 = 7,
    CUGLASS_ELEMENT_U32 = 8,
    CUGLASS_ELEMENT_COMPLEX64 = 9,
} CuglassElement;

// What an event is, and which of its fields apply. Sizes and positions are in pixels.
typedef enum CuglassEventKind {
    // The window has the width `x` and the height `y`.
    CUGLASS_EVENT_KIND_RESIZED = 0,
    // The window has `x` pixels in a logical point.
    CUGLASS_EVENT_KIND_SCALE = 1,
    CUGLASS_EVENT_KIND_HIDDEN = 2,
    CUGLASS_EVENT_KIND_SHOWN = 3,
    // The cursor is at `x, y`.
    CUGLASS_EVENT_KIND_CURSOR = 4,
    CUGLASS_EVENT_KIND_CURSOR_LEFT = 5,
    // `button` went down or up.
    CUGLASS_EVENT_KIND_BUTTON = 6,
    // The wheel turned by `y` notches, away from the user.
    CUGLASS_EVENT_KIND_WHEEL = 7,
    // `key` went down or up.
    CUGLASS_EVENT_KIND_KEY = 8,
    CUGLASS_EVENT_KIND_CLOSE = 9,
} CuglassEventKind;

// What a pixel shows where points overlap: the mean of their colours, the sum of their light, or the nearest.
typedef enum CuglassPointBlend {
    CUGLASS_POINT_BLEND_MEAN = 0,
    CUGLASS_POINT_BLEND_ADDITIVE = 1,
    CUGLASS_POINT_BLEND_OPAQUE = 2,
} CuglassPointBlend;

// How an image's texels are arranged.
typedef enum CuglassShape {
    CUGLASS_SHAPE_FLAT = 0,
    CUGLASS_SHAPE_LINE = 1,
    CUGLASS_SHAPE_VOLUME = 2,
    CUGLASS_SHAPE_LAYERED_FLAT = 3,
    CUGLASS_SHAPE_LAYERED_LINE = 4,
    CUGLASS_SHAPE_CUBE = 5,
    CUGLASS_SHAPE_LAYERED_CUBE = 6,
} CuglassShape;

// The samples of a frame: a plane of luma, and one of blue and red chroma in turns, with half as many rows and columns.
typedef enum CuglassVideoFormat {
    // A byte for each sample.
    CUGLASS_VIDEO_FORMAT_NV12 = 0,
    // Two bytes for each sample, with ten bits at their top.
    CUGLASS_VIDEO_FORMAT_P010 = 1,
} CuglassVideoFormat;

// The standard whose matrix makes luma and chroma from red, green and blue.
typedef enum CuglassVideoMatrix {
    CUGLASS_VIDEO_MATRIX_BT709 = 0,
    CUGLASS_VIDEO_MATRIX_BT601 = 1,
    CUGLASS_VIDEO_MATRIX_BT2020 = 2,
} CuglassVideoMatrix;

// Joins a Vulkan queue or an OpenGL context to the primary context of a CUDA device, which the CUDA runtime uses too.
typedef struct CuglassBridge CuglassBridge;

// Bytes that kernels and the graphics API both use: as vertices, indices, indirect commands, uniforms or storage.
typedef struct CuglassBuffer CuglassBuffer;

// An image that kernels and the graphics API both use. In Vulkan it rests in `GENERAL` layout, unless it was adopted.
typedef struct CuglassImage CuglassImage;

// A `__global__` function. It keeps its module alive.
typedef struct CuglassKernel CuglassKernel;

// Resources that CUDA holds. It gives their handles and pointers, which last until it ends.
typedef struct CuglassLoan CuglassLoan;

// One of your allocations, which CUDA imports once for all the resources in it.
typedef struct CuglassMemory CuglassMemory;

// Compiled kernels, and their variables.
typedef struct CuglassModule CuglassModule;

// A sequence of kernels, each of which sees all that the earlier ones wrote.
typedef struct CuglassPass CuglassPass;

// The memory that `cuglass_vulkan_require` has a `VkDeviceCreateInfo` point to.
typedef struct CuglassRequirements CuglassRequirements;

// Shows images, fields, points and volumes: in a window, in a browser, or in files.
typedef struct CuglassViewer CuglassViewer;

// Settings for a bridge. Zero is the default of each, and a null pointer stands for all the defaults.
typedef struct CuglassOptions {
    // A `CuglassRoute` to pin. With none, the variable `CUGLASS_ROUTE` may pin one.
    uint32_t route;
    // Allows the staged route where the two APIs cannot share memory.
    bool allow_staged;
    // Leaves CUDA alone. Images, buffers, copies and the viewer work, and whatever needs CUDA is an error.
    // `cuglass_open` then uses no other option.
    bool without_cuda;
    // Whether `cuglass_open` takes `device`, in place of the first GPU that both APIs can use.
    bool has_device;
    // The number of a CUDA device, as `cudaSetDevice` takes it.
    uint32_t device;
    // The longest that the host waits for the GPU. By default, a minute.
    double timeout_seconds;
} CuglassOptions;

// The slowest route that a launch took, and why.
typedef struct CuglassReport {
    enum CuglassRoute route;
    // It lasts until this thread is given another report.
    const char *reason;
} CuglassReport;

// An image's format, size and shape. For a 2D image with one level, the first three fields are enough.
typedef struct CuglassImageDesc {
    // A `CuglassFormat`, or the same as a `VkFormat`.
    uint32_t format;
    uint32_t width;
    // This is 1 for a line.
    uint32_t height;
    // Its slices or layers, with six for each cube. 0 stands for 1.
    uint32_t depth;
    // Its mip levels. 0 stands for 1.
    uint32_t levels;
    // A `CuglassShape`.
    uint32_t shape;
} CuglassImageDesc;

// A box of texels in one mip level.
typedef struct CuglassRegion {
    uint32_t level;
    uint32_t origin[3];
    uint32_t extent[3];
} CuglassRegion;

// The settings of a texture object. With zeros, it has no filter, and coordinates from 0 to 1 that clamp at the edges.
typedef struct CuglassSampling {
    // Whether neighbouring texels are blended.
    bool linear;
    // Whether neighbouring mip levels are blended.
    bool linear_between_levels;
    // Whether coordinates count texels of level 0.
    bool in_texels;
    // Whether a normalised format gives its integers as they are, as under `cudaReadModeElementType`.
    bool read_elements;
    // Whether an sRGB format is left as it is stored, and not decoded to linear light.
    bool keep_srgb;
    // A `CuglassAddress` along each of x, y and z.
    uint32_t address[3];
    // The red, green, blue and alpha of the border.
    float border[4];
    // Added to the level of detail.
    float mip_bias;
    // The greatest ratio of anisotropic filtering, up to 16. 0 is off.
    uint32_t anisotropy;
} CuglassSampling;

// One resource of a loan or a capture: an image or a buffer, with the other null.
typedef struct CuglassUse {
    struct CuglassImage *image;
    struct CuglassBuffer *buffer;
    // A `CuglassAccess`.
    uint32_t access;
} CuglassUse;

// Queues CUDA work on `stream`. `loan` gives the resources, on this thread and until it returns.
typedef int (*CuglassWork)(struct CUstream_st *stream, struct CuglassLoan *loan, void *user);

// Adds steps to `pass`, which lasts until it returns.
typedef int (*CuglassBuild)(struct CuglassPass *pass, void *user);

// What stands between `<<<` and `>>>`. Each dimension is at least 1.
typedef struct CuglassLaunch {
    uint32_t grid[3];
    uint32_t block[3];
    // The bytes of dynamic shared memory.
    uint32_t shared_bytes;
} CuglassLaunch;

// One argument of a kernel. Set exactly one of `value`, `image` and `buffer`, and leave what does not apply at zero.
typedef struct CuglassArg {
    // `size` bytes, to pass by value.
    const void *value;
    size_t size;
    // An image: as a texture if `sampling` is given, and otherwise as a surface on `level`.
    struct CuglassImage *image;
    const struct CuglassSampling *sampling;
    uint32_t level;
    // A buffer, as a pointer `offset` bytes into it.
    struct CuglassBuffer *buffer;
    size_t offset;
    // A `CuglassAccess`, for a buffer or a surface.
    uint32_t access;
} CuglassArg;

// A frame of 4:2:0 video, whose luma starts its memory. For NV12 in BT.709's limited range with no gaps, the size is
// enough.
typedef struct CuglassVideoDesc {
    // The size that is shown, without the rows and columns that a codec adds.
    uint32_t width;
    uint32_t height;
    // A `CuglassVideoFormat`.
    uint32_t format;
    // A `CuglassVideoMatrix`.
    uint32_t matrix;
    // The bytes from one row of luma to the next. 0 stands for no gaps.
    size_t pitch;
    // The same for chroma. 0 stands for `pitch`.
    size_t chroma_pitch;
    // The bytes from the first sample of luma to the first of chroma. 0 stands for `height` rows.
    size_t chroma_offset;
    // A `CuglassChromaLocation`.
    uint32_t chroma_location;
    // Whether samples use every level, and not 16 to 235 of a byte's.
    bool full_range;
    // Whether chroma is repeated on the way to an image, and not filtered linearly.
    bool nearest_chroma;
} CuglassVideoDesc;

// Gives one of the current OpenGL context's functions, or null, as `SDL_GL_GetProcAddress` does. Cast
// `glfwGetProcAddress` or `eglGetProcAddress` to this type.
typedef void *(*CuglassGlLoader)(const char *name);

// The `VkImageLayout` that a pass finds an image in, and the one that it leaves it in.
typedef struct CuglassImageLayouts {
    struct VkImage_T *image;
    // `VK_IMAGE_LAYOUT_UNDEFINED` discards its contents.
    int32_t before;
    int32_t after;
} CuglassImageLayouts;

// What a render graph tells `cuglass_record`. With zeros, the bridge orders the pass with all around it.
typedef struct CuglassRecordOptions {
    // An image that is not listed is found and left in the layout that it rests in.
    const struct CuglassImageLayouts *layouts;
    size_t layout_count;
    // Leaves the barriers before and after the pass to you. Its images are then in `GENERAL` layout, and its kernels
    // read and write in the compute shader stage.
    bool caller_barriers;
    // Whether the command buffer is for a queue of `queue_family`, which is among the bridge's `other_families`. That
    // queue must wait for the bridge's work so far, and the bridge's for it before their next use of the resources.
    // Passes for one family must run in order with each other.
    bool has_queue_family;
    uint32_t queue_family;
} CuglassRecordOptions;

// Takes or releases a lock. It is called on any thread that uses the bridge, and must not throw.
typedef void (*CuglassLock)(void *user);

// How a bridge fits in with your other threads and queues.
typedef struct CuglassQueueSharing {
    // Both or neither: the lock that your threads take to use the bridge's queue. The bridge keeps them and `user` until
    // it and all that it made are destroyed. It takes the lock for each submission, so do not hold that across a call.
    CuglassLock lock;
    CuglassLock unlock;
    void *user;
    // The families of your other queues that passes are recorded for. Resources are made for concurrent use by them.
    const uint32_t *other_families;
    size_t other_family_count;
} CuglassQueueSharing;

// The Vulkan objects that a bridge works in.
typedef struct CuglassVulkanDevice {
    struct VkInstance_T *instance;
    struct VkPhysicalDevice_T *physical_device;
    struct VkDevice_T *device;
    // The queue that you draw on, with graphics and compute. The bridge submits to it too.
    struct VkQueue_T *queue;
    uint32_t queue_family;
    // For `cuglass_vulkan_attach`, if other threads use that queue or passes go to other queues. It may be null.
    const struct CuglassQueueSharing *sharing;
} CuglassVulkanDevice;

// A camera as four vectors. The ray through `u, v`, each from -1 to 1 and with `v` upward, starts at `eye` and runs
// along `forward + u * right + v * up`.
typedef struct CuglassLens {
    float eye[4];
    float right[4];
    float up[4];
    float forward[4];
} CuglassLens;

// A camera that circles a point, with y up. Angles are in radians.
typedef struct CuglassCamera {
    float target[3];
    float distance;
    // Its angle about the y axis. At 0 it looks along -z.
    float yaw;
    // Its angle above the horizon.
    float pitch;
    // The angle from the top of the picture to the bottom.
    float field_of_view;
} CuglassCamera;

// Settings for a viewer. Zero or null is the default of each.
typedef struct CuglassViewerOptions {
    const char *title;
    // The window's size in logical points, or the files' in pixels. By default, 1280 by 720.
    uint32_t width;
    uint32_t height;
    // Draws to files and opens no window: a `.png`, one with `%04d` in its name for each frame, or a video. By default,
    // what `CUGLASS_OUT` names; or with no display, `cuglass.png`.
    const char *out;
    // Stops after this many frames. By default, `CUGLASS_FRAMES`; or in files, 300.
    uint64_t frames;
    // Settings for its bridge. With none, the staged route is allowed.
    const struct CuglassOptions *bridge;
    // Serves the frames to browsers too, and prints the link: "auto", a port, or an address with a port. By default,
    // what `CUGLASS_SERVE` says.
    const char *serve;
    // Opens the window beside the files of `out`.
    bool window_with_files;
    // The frames in a second of a video. By default, 60.
    double fps;
} CuglassViewerOptions;

// Something that happened to the window.
typedef struct CuglassEvent {
    // A `CuglassEventKind`.
    uint32_t kind;
    float x;
    float y;
    // A `CuglassButton`.
    uint32_t button;
    bool is_down;
    // The key's text in UTF-8, as "w", or its name, as "Space", "Enter" or "ArrowLeft".
    char key[32];
} CuglassEvent;

// The time and the input for one frame.
typedef struct CuglassTick {
    // False once the window is closed or the files are complete. The other fields then mean nothing.
    bool is_open;
    // Frames before this one.
    uint64_t index;
    // Whether a simulation should move on: not while it is paused, except for a step.
    bool advance;
    // Seconds for which it has run. In files, each frame is a sixtieth.
    float time;
    // What this frame adds to `time`.
    float dt;
    // Whether the cursor is over the picture last shown.
    bool has_pointer;
    // Where, from 0, 0 at the picture's top left to 1, 1.
    float pointer[2];
    // Whether the left button is down.
    bool pressed;
    struct CuglassCamera camera;
    // All that has happened since the last frame. The viewer owns the list until its next frame.
    const struct CuglassEvent *events;
    size_t event_count;
} CuglassTick;

// How values become colours. Zero is the default of each field, and a null pointer stands for all the defaults.
typedef struct CuglassStyle {
    // A `CuglassColormap`.
    uint32_t colormap;
    // The values at the ends of the colour map. If both are 0, they are found in each frame, as is one that is NaN.
    double low;
    double high;
    // Whether the scale is logarithmic.
    bool log;
    bool hide_color_bar;
    // The brightness of a point, or the density of a volume at the top of its range. By default, 4.
    float strength;
    // The width of a point, in logical points. By default, 3.
    float point_size;
    // A `CuglassPointBlend`.
    uint32_t point_blend;
} CuglassStyle;

// Pixels at the start of a buffer, row after row.
typedef struct CuglassArrayDesc {
    // A `CuglassElement`.
    uint32_t element;
    uint32_t width;
    uint32_t height;
    // The numbers in a pixel: 1 for a field, or 2 to 4 for colours. 0 stands for 1.
    uint32_t channels;
    // The numbers from one row to the next. 0 stands for rows with no gap.
    uint32_t row_stride;
} CuglassArrayDesc;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// What failed in this thread's last call that did, why, and what to do about it. The text is UTF-8, and lasts until
// another call on the thread fails.
const char *cuglass_last_error(void);

// Opens a GPU with a Vulkan device of the library's own. `options` may be null.
enum CuglassStatus cuglass_open(const struct CuglassOptions *options, struct CuglassBridge **result);

// Waits for the graphics work, and closes a bridge. What it made may outlive it. One with an open loan is refused.
enum CuglassStatus cuglass_bridge_destroy(struct CuglassBridge *bridge);

// The route of kernels that need nothing that only CUDA provides, and why.
enum CuglassStatus cuglass_bridge_report(struct CuglassBridge *bridge, struct CuglassReport *result);

// The number of the bridge's CUDA device, for `cudaSetDevice`.
enum CuglassStatus cuglass_bridge_device(struct CuglassBridge *bridge, int32_t *result);

// The bridge's own stream, which is the quickest to lend to. The bridge owns it.
enum CuglassStatus cuglass_bridge_stream(struct CuglassBridge *bridge, struct CUstream_st **result);

// Waits for the graphics work, and for the work of loans that have ended.
enum CuglassStatus cuglass_wait(struct CuglassBridge *bridge);

// Waits for the graphics work and for every CUDA stream, and frees all that has been destroyed or is kept in reserve.
enum CuglassStatus cuglass_trim(struct CuglassBridge *bridge);

// Makes a buffer of `size` zero bytes.
enum CuglassStatus cuglass_buffer_create(struct CuglassBridge *bridge, size_t size, struct CuglassBuffer **result);

// Destroys a buffer, once the commands that have been submitted have finished with it. An adopted one stays yours.
enum CuglassStatus cuglass_buffer_destroy(struct CuglassBuffer *buffer);

// Its size in bytes.
enum CuglassStatus cuglass_buffer_size(struct CuglassBuffer *buffer, size_t *result);

// Its device pointer, which stays the same for all its life. CUDA may use that only in a loan or a capture of the
// buffer. A buffer that CUDA registers with OpenGL has none: ask each loan.
enum CuglassStatus cuglass_buffer_pointer(struct CuglassBridge *bridge, struct CuglassBuffer *buffer, void **result);

// Writes `size` bytes from the host at an offset, in order with the graphics work.
enum CuglassStatus cuglass_buffer_write(struct CuglassBridge *bridge,
                                        struct CuglassBuffer *buffer,
                                        size_t offset,
                                        const void *bytes,
                                        size_t size);

// Waits for the graphics work, and reads `size` bytes at an offset to the host.
enum CuglassStatus cuglass_buffer_read(struct CuglassBridge *bridge,
                                       struct CuglassBuffer *buffer,
                                       size_t offset,
                                       void *bytes,
                                       size_t size);

// Makes an image, filled with zero bytes.
enum CuglassStatus cuglass_image_create(struct CuglassBridge *bridge,
                                        const struct CuglassImageDesc *desc,
                                        struct CuglassImage **result);

// Destroys an image, once the commands that have been submitted have finished with it. An adopted one stays yours.
enum CuglassStatus cuglass_image_destroy(struct CuglassImage *image);

// Its format, size and shape.
enum CuglassStatus cuglass_image_desc(struct CuglassImage *image, struct CuglassImageDesc *result);

// Fills a region from `size` bytes of tightly packed texels, in order with the graphics work. A null `region` is all of
// level 0.
enum CuglassStatus cuglass_image_write(struct CuglassBridge *bridge,
                                       struct CuglassImage *image,
                                       const struct CuglassRegion *region,
                                       const void *texels,
                                       size_t size);

// Waits for the graphics work, and reads a region as `size` bytes of tightly packed texels. A null `region` is all of
// level 0.
enum CuglassStatus cuglass_image_read(struct CuglassBridge *bridge,
                                      struct CuglassImage *image,
                                      const struct CuglassRegion *region,
                                      void *texels,
                                      size_t size);

// Loads a module from `size` bytes of PTX, a cubin or a fatbin.
enum CuglassStatus cuglass_module_load(struct CuglassBridge *bridge,
                                       const void *code,
                                       size_t size,
                                       struct CuglassModule **result);

// Compiles CUDA C++ with NVRTC, and loads it. `name` is its file's, for errors. It may include `<cuglass.cuh>`.
enum CuglassStatus cuglass_module_compile(struct CuglassBridge *bridge,
                                          const char *name,
                                          const char *source,
                                          struct CuglassModule **result);

// Destroys a module. Its kernels go on working.
enum CuglassStatus cuglass_module_destroy(struct CuglassModule *module);

// The kernel with this symbol or C++ name, such as `blur` or `fx::blur<float>`. Destroy it when you are done with it.
enum CuglassStatus cuglass_module_kernel(struct CuglassModule *module, const char *name, struct CuglassKernel **result);

// Destroys a kernel, once the commands that have been submitted have finished with it.
enum CuglassStatus cuglass_kernel_destroy(struct CuglassKernel *kernel);

// Gives captures `size` bytes of the PTX or fatbin of kernels that the program loads at run time, in place of any code
// of this name. Kernels that nvcc has built into the program or its libraries need no such call.
enum CuglassStatus cuglass_add_capture_code(struct CuglassBridge *bridge,
                                            const char *name,
                                            const void *code,
                                            size_t size);

// A buffer's device pointer.
enum CuglassStatus cuglass_loan_pointer(struct CuglassLoan *loan, struct CuglassBuffer *buffer, void **result);

// A mip level of an image as a `cudaSurfaceObject_t`, which the image owns.
enum CuglassStatus cuglass_loan_surface(struct CuglassLoan *loan,
                                        struct CuglassImage *image,
                                        uint32_t level,
                                        unsigned long long *result);

// An image as a `cudaTextureObject_t`, which the image owns.
enum CuglassStatus cuglass_loan_texture(struct CuglassLoan *loan,
                                        struct CuglassImage *image,
                                        const struct CuglassSampling *sampling,
                                        unsigned long long *result);

// A mip level of an image as a `cudaArray_t`, which the image owns.
enum CuglassStatus cuglass_loan_array(struct CuglassLoan *loan,
                                      struct CuglassImage *image,
                                      uint32_t level,
                                      struct cudaArray **result);

// A buffer as a `cudaTextureObject_t` for `tex1Dfetch`, with texels of a `CuglassFormat`. The buffer owns it.
enum CuglassStatus cuglass_loan_linear_texture(struct CuglassLoan *loan,
                                               struct CuglassBuffer *buffer,
                                               uint32_t format,
                                               unsigned long long *result);

// A buffer as a 2D `cudaTextureObject_t`, with rows `pitch` bytes apart. The buffer owns it.
enum CuglassStatus cuglass_loan_pitched_texture(struct CuglassLoan *loan,
                                                struct CuglassBuffer *buffer,
                                                const struct CuglassImageDesc *desc,
                                                size_t pitch,
                                                const struct CuglassSampling *sampling,
                                                unsigned long long *result);

// In a capture: `size` bytes of temporary device memory, as Thrust and CUB ask for, that do not keep the work from being
// recorded. They are aligned to 256 bytes, start undefined, and serve the work that this call of the callback queues.
enum CuglassStatus cuglass_loan_scratch(struct CuglassLoan *loan,
                                        size_t size,
                                        void **result);

// Lets later work on the capture's stream have memory from `cuglass_loan_scratch`. The callback's end frees all of it.
enum CuglassStatus cuglass_loan_free_scratch(struct CuglassLoan *loan, void *memory);

// Lends `count` resources to CUDA for the work that `work` queues on `stream`, which may be the default one.
//
// That work starts after the graphics work so far, and later graphics work starts after it, with no wait on the host.
// The resources come back even if `work` fails.
enum CuglassStatus cuglass_lend(struct CuglassBridge *bridge,
                                struct CUstream_st *stream,
                                const struct CuglassUse *uses,
                                size_t count,
                                CuglassWork work,
                                void *user);

// The first half of `cuglass_lend`. Keep the stream alive until `cuglass_loan_end`. Until then, the bridge refuses
// these resources, and goes on working with its others.
enum CuglassStatus cuglass_loan_begin(struct CuglassBridge *bridge,
                                      struct CUstream_st *stream,
                                      const struct CuglassUse *uses,
                                      size_t count,
                                      struct CuglassLoan **result);

// Gives the resources of `cuglass_loan_begin` back. Later graphics work starts after the work so far on the stream.
enum CuglassStatus cuglass_loan_end(struct CuglassLoan *loan);

// Runs the pass that `build` makes, after the graphics work so far and before later graphics work. Each step is
// recorded if it can be, and lent if not. `report` may be null.
//
// Nothing runs until `build` has returned, and nothing at all if it fails, unless a capture in it has been lent.
enum CuglassStatus cuglass_launch(struct CuglassBridge *bridge,
                                  CuglassBuild build,
                                  void *user,
                                  struct CuglassReport *report);

// Checks a launch with `count` arguments, and adds it to a pass. The kernel must end, stay within its buffers, and reach
// no memory or texture that is not among its arguments.
enum CuglassStatus cuglass_pass_run(struct CuglassPass *pass,
                                    struct CuglassKernel *kernel,
                                    const struct CuglassLaunch *launch,
                                    const struct CuglassArg *args,
                                    size_t count);

// Writes `size` bytes at an offset in a module's `__constant__` or `__device__` variable, for the later steps.
enum CuglassStatus cuglass_pass_set(struct CuglassPass *pass,
                                    struct CuglassModule *module,
                                    const char *name,
                                    size_t offset,
                                    const void *bytes,
                                    size_t size);

// Adds ordinary host code to a pass: whatever `work` queues on the stream that it is given, with `count` resources.
//
// `work` is first called under CUDA's stream capture, in which nothing runs, and its kernels, memsets and copies are
// recorded. If any is in doubt, `work` is CALLED AGAIN, in a loan, and the report says why. That loan happens at once,
// after the steps so far. Later calls with the same `work` are lent with no attempt, and try again now and then.
//
// - Queue all the work on the given stream, on streams that fork from it and join it again, or on a default stream.
//   Work on any other would run at once, in no order with the graphics work.
// - A pointer that a kernel finds anywhere but aligned in its arguments must point into one of the resources.
// - In an attempt, a call that allocates or synchronises fails. `work` must not exit then, nor count its set-up as done,
//   and should take the error with `cudaGetLastError` before it returns.
// - During an attempt, another thread's use of the legacy default stream fails, as does its `cudaDeviceSynchronize`.
enum CuglassStatus cuglass_pass_capture(struct CuglassPass *pass,
                                        const struct CuglassUse *uses,
                                        size_t count,
                                        CuglassWork work,
                                        void *user);

// `cuglass_launch` of a pass that has one `cuglass_pass_capture`. `report` may be null.
enum CuglassStatus cuglass_capture(struct CuglassBridge *bridge,
                                   const struct CuglassUse *uses,
                                   size_t count,
                                   CuglassWork work,
                                   void *user,
                                   struct CuglassReport *report);

// The bytes from a frame's first sample to the end of its last.
enum CuglassStatus cuglass_video_size(const struct CuglassVideoDesc *frame, size_t *result);

// Turns a frame in a buffer into level 0 of a 2D image of the same size, in order with the graphics work. This is
// recorded where kernels can be. The colours keep the video's own primaries and transfer curve.
enum CuglassStatus cuglass_video_to_image(struct CuglassBridge *bridge,
                                          struct CuglassBuffer *from,
                                          const struct CuglassVideoDesc *frame,
                                          struct CuglassImage *to);

// The reverse of `cuglass_video_to_image`, for an encoder. Alpha is ignored, and the bytes between rows stay.
enum CuglassStatus cuglass_video_from_image(struct CuglassBridge *bridge,
                                            struct CuglassImage *from,
                                            const struct CuglassVideoDesc *frame,
                                            struct CuglassBuffer *to);

// `cuglass_video_to_image` from a decoder's own memory, in one loan of the image to `stream`. The memory is in the
// bridge's CUDA context, and stays valid until the stream has passed this point.
enum CuglassStatus cuglass_video_to_image_on(struct CuglassBridge *bridge,
                                             struct CUstream_st *stream,
                                             const void *from,
                                             const struct CuglassVideoDesc *frame,
                                             struct CuglassImage *to);

// `cuglass_video_from_image` into an encoder's own memory, as `cuglass_video_to_image_on` describes that.
enum CuglassStatus cuglass_video_from_image_on(struct CuglassBridge *bridge,
                                               struct CUstream_st *stream,
                                               struct CuglassImage *from,
                                               const struct CuglassVideoDesc *frame,
                                               void *to);

// Attaches to the current OpenGL context, and to the CUDA device that it draws on. `options` may be null.
//
// The context must be current for each call on the bridge, and only it may use the bridge's images and buffers.
enum CuglassStatus cuglass_gl_attach(CuglassGlLoader loader,
                                     const struct CuglassOptions *options,
                                     struct CuglassBridge **result);

// Adopts your texture, which stays yours. To resize it, destroy the result, call `cuglass_wait`, and adopt it again.
enum CuglassStatus cuglass_gl_adopt_texture(struct CuglassBridge *bridge, uint32_t name, struct CuglassImage **result);

// Adopts your renderbuffer, which stays yours.
enum CuglassStatus cuglass_gl_adopt_renderbuffer(struct CuglassBridge *bridge,
                                                 uint32_t name,
                                                 struct CuglassImage **result);

// Adopts your buffer, which stays yours.
enum CuglassStatus cuglass_gl_adopt_buffer(struct CuglassBridge *bridge, uint32_t name, struct CuglassBuffer **result);

// The name of an image's texture, for your own commands. Issue none of them while it is lent.
enum CuglassStatus cuglass_gl_texture(struct CuglassImage *image, uint32_t *result);

// The name of a buffer, for your own commands. Issue none of them while it is lent.
enum CuglassStatus cuglass_gl_buffer(struct CuglassBuffer *buffer, uint32_t *result);

// Records the pass that `build` makes in your command buffer, outside a render pass. `options` may be null. A step that
// cannot be recorded is refused, and after any error nothing has been recorded.
//
// Submit the commands to the bridge's queue, unless the options name another. Keep the bridge, the kernels and the
// resources until you last do.
enum CuglassStatus cuglass_record(struct CuglassBridge *bridge,
                                  struct VkCommandBuffer_T *commands,
                                  const struct CuglassRecordOptions *options,
                                  CuglassBuild build,
                                  void *user);

// Adds to `info` the extensions and features that a bridge can use and the device offers, ahead of your
// `vkCreateDevice`. Features are set in any struct that its chain already has, so those must be writable.
//
// `info` then points into the result. Destroy that after `cuglass_vulkan_attach`. The instance needs Vulkan 1.2.
enum CuglassStatus cuglass_vulkan_require(struct VkInstance_T *instance,
                                          struct VkPhysicalDevice_T *physical_device,
                                          struct VkDeviceCreateInfo *info,
                                          struct CuglassRequirements **result);

// Frees what `cuglass_vulkan_require` has added.
enum CuglassStatus cuglass_requirements_destroy(struct CuglassRequirements *requirements);

// Attaches to your Vulkan device, which was made with `info`, and to the CUDA device on the same GPU. `options` may be
// null.
//
// The objects stay yours, and must outlive the bridge and all that it makes. Unless `sharing` says otherwise, use its
// images and buffers on this queue alone, and keep other threads off the queue during its calls.
enum CuglassStatus cuglass_vulkan_attach(const struct CuglassVulkanDevice *device,
                                         const struct VkDeviceCreateInfo *info,
                                         const struct CuglassOptions *options,
                                         struct CuglassBridge **result);

// The Vulkan objects of a bridge. Those of one from `cuglass_open` or a viewer are the bridge's.
enum CuglassStatus cuglass_vulkan_device(struct CuglassBridge *bridge, struct CuglassVulkanDevice *result);

// An image's `VkImage`, for your own commands. Submit none of them while it is lent.
enum CuglassStatus cuglass_vulkan_image(struct CuglassImage *image, struct VkImage_T **result);

// A view of all an image's levels and layers, which the image owns.
enum CuglassStatus cuglass_vulkan_image_view(struct CuglassImage *image, struct VkImageView_T **result);

// A buffer's `VkBuffer`, for your own commands. Submit none of them while it is lent.
enum CuglassStatus cuglass_vulkan_buffer(struct CuglassBuffer *buffer, struct VkBuffer_T **result);

// Adopts your allocation of `size` bytes, once, so that what is adopted in it can be lent. It was allocated for export
// as `OPAQUE_FD` or, on Windows, `OPAQUE_WIN32`.
enum CuglassStatus cuglass_vulkan_adopt_memory(struct CuglassBridge *bridge,
                                               struct VkDeviceMemory_T *memory,
                                               uint64_t size,
                                               bool is_dedicated,
                                               struct CuglassMemory **result);

// Destroys the handle. The allocation stays yours, and the resources in it go on working.
enum CuglassStatus cuglass_memory_destroy(struct CuglassMemory *memory);

// Adopts your image, once. It was made with `info`, and the bridge finds it in the `VkImageLayout` `layout` and leaves
// it there. With a null `memory` it can be recorded, and not lent.
//
// It stays yours: destroy it only after the result, and after a `cuglass_wait`.
enum CuglassStatus cuglass_vulkan_adopt_image(struct CuglassBridge *bridge,
                                              struct VkImage_T *image,
                                              const struct VkImageCreateInfo *info,
                                              int32_t layout,
                                              struct CuglassMemory *memory,
                                              uint64_t offset,
                                              struct CuglassImage **result);

// Adopts your buffer, as `cuglass_vulkan_adopt_image` does an image. A capture that lists it is lent.
enum CuglassStatus cuglass_vulkan_adopt_buffer(struct CuglassBridge *bridge,
                                               struct VkBuffer_T *buffer,
                                               const struct VkBufferCreateInfo *info,
                                               struct CuglassMemory *memory,
                                               uint64_t offset,
                                               struct CuglassBuffer **result);

// Makes a buffer of an allocation of `size` bytes from `cuMemCreate`, which was made for export and is mapped at
// `pointer`. It stays yours, and CUDA may use it only while the buffer is lent.
enum CuglassStatus cuglass_vulkan_adopt_cuda_memory(struct CuglassBridge *bridge,
                                                    unsigned long long allocation,
                                                    size_t size,
                                                    void *pointer,
                                                    struct CuglassBuffer **result);

// A camera's vectors, for a picture of this size.
struct CuglassLens cuglass_camera_lens(struct CuglassCamera camera, uint32_t width, uint32_t height);

// Opens a GPU and a window or, with no display, a file. All of a process's viewers are opened on one thread.
enum CuglassStatus cuglass_viewer_open(const struct CuglassViewerOptions *options, struct CuglassViewer **result);

// Closes the window or completes the files, and destroys the viewer with its bridge. If the files cannot be completed,
// that is reported, and the viewer is destroyed all the same.
enum CuglassStatus cuglass_viewer_destroy(struct CuglassViewer *viewer);

// The bridge for your images, buffers and kernels. The viewer owns it.
enum CuglassStatus cuglass_viewer_bridge(struct CuglassViewer *viewer, struct CuglassBridge **result);

// Starts a frame. Run your kernels, and end it with one of the calls that show.
enum CuglassStatus cuglass_viewer_next_frame(struct CuglassViewer *viewer, struct CuglassTick *result);

// Shows an image. sRGB and float formats hold linear light; others are shown as they are stored.
enum CuglassStatus cuglass_viewer_show(struct CuglassViewer *viewer, struct CuglassImage *image);

// Shows an image that you have rendered from the tick's camera. The mouse moves that camera.
enum CuglassStatus cuglass_viewer_show_rendering(struct CuglassViewer *viewer, struct CuglassImage *image);

// Shows the first channel of an image through a colour map. `style` may be null.
enum CuglassStatus cuglass_viewer_show_field(struct CuglassViewer *viewer,
                                             struct CuglassImage *image,
                                             const struct CuglassStyle *style);

// Shows the first channel of a 3D image as a glowing cloud. `style` may be null.
enum CuglassStatus cuglass_viewer_show_volume(struct CuglassViewer *viewer,
                                              struct CuglassImage *volume,
                                              const struct CuglassStyle *style);

// Shows an array in a buffer: as a field if it has one channel, and as colours if it has more. `style` may be null.
enum CuglassStatus cuglass_viewer_show_array(struct CuglassViewer *viewer,
                                             struct CuglassBuffer *buffer,
                                             const struct CuglassArrayDesc *array,
                                             const struct CuglassStyle *style);

// Shows a buffer of points, which lie `stride` bytes apart, as dots of light. A point starts with x, y and z as floats.
// A fourth float, or failing that y, chooses its colour. `style` may be null.
enum CuglassStatus cuglass_viewer_show_points(struct CuglassViewer *viewer,
                                              struct CuglassBuffer *points,
                                              size_t stride,
                                              const struct CuglassStyle *style);

// Places the camera, and makes that where the R key returns it.
enum CuglassStatus cuglass_viewer_set_camera(struct CuglassViewer *viewer, struct CuglassCamera camera);

// Shows a text until it is replaced. A null `message` takes it away.
enum CuglassStatus cuglass_viewer_set_message(struct CuglassViewer *viewer, const char *message);

// Shows a line or a few under the picture, until they are replaced. An empty text shows nothing.
enum CuglassStatus cuglass_viewer_set_caption(struct CuglassViewer *viewer, const char *caption);

// The value of the slider with this label, from `low` to `high`. The first call makes it, at the value `first`.
enum CuglassStatus cuglass_viewer_slider(struct CuglassViewer *viewer,
                                         const char *label,
                                         double low,
                                         double high,
                                         double first,
                                         double *result);

// The state of the check box with this label. The first call makes it, in the state `first`.
enum CuglassStatus cuglass_viewer_check_box(struct CuglassViewer *viewer, const char *label, bool first, bool *result);

// Takes an event, as if from the viewer's own window.
enum CuglassStatus cuglass_viewer_handle(struct CuglassViewer *viewer, const struct CuglassEvent *event);

// Waits for the last frame that was shown, and saves it as a PNG or a JPEG.
enum CuglassStatus cuglass_viewer_save(struct CuglassViewer *viewer, const char *file);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CUGLASS_H */
