// A bridge on the test's own OpenGL context. With --cuda, kernels run too.
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glcorearb.h>

#include "kernels.h"

// The first device is NVIDIA's where there is one.
static void make_context(void) {
    PFNEGLQUERYDEVICESEXTPROC query_devices = (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 4, EGL_CONTEXT_MINOR_VERSION, 5, EGL_NONE};
    EGLDeviceEXT device = NULL;
    EGLint count = 0;
    EXPECT(query_devices(1, &device, &count) && count == 1);
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, NULL);
    EXPECT(eglInitialize(display, NULL, NULL) && eglBindAPI(EGL_OPENGL_API));
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    EXPECT(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context));
}

static int build_nothing(CuglassPass* pass, void* user) {
    return pass == user;
}

int main(int argc, char** argv) {
    const CuglassOptions options = {.without_cuda = !wants_cuda(argc, argv)};
    const CuglassImageDesc desc = {.format = CUGLASS_FORMAT_R32_UINT, .width = SIDE, .height = SIDE};
    // The cast goes through this type so that the compiler takes it as meant.
    const CuglassGlLoader loader = (CuglassGlLoader)(void (*)(void))eglGetProcAddress;
    CuglassBridge* gpu = NULL;
    Job job = {0};
    make_context();
    REFUSED(cuglass_gl_attach(NULL, &options, &gpu), NULL_POINTER, "loader");
    REFUSED(cuglass_gl_attach(loader, &(CuglassOptions){.route = CUGLASS_ROUTE_RECORDED}, &gpu), ROUTE_UNAVAILABLE,
            "record");
    OK(cuglass_gl_attach(loader, &options, &gpu));

    GLuint texture = 0;
    GLuint buffer = 0;
    GLuint name = 0;
    glCreateTextures(GL_TEXTURE_2D, 1, &texture);
    glTextureStorage2D(texture, 1, GL_R32UI, SIDE, SIDE);
    glCreateBuffers(1, &buffer);
    glNamedBufferData(buffer, WORDS * sizeof(uint32_t), NULL, GL_DYNAMIC_COPY);
    OK(cuglass_image_create(gpu, &desc, &job.from));
    REFUSED(cuglass_gl_adopt_renderbuffer(gpu, 999, &job.to), INVALID_NAME, "999");
    OK(cuglass_gl_adopt_texture(gpu, texture, &job.to));
    OK(cuglass_gl_adopt_buffer(gpu, buffer, &job.words));
    OK(cuglass_gl_buffer(job.words, &name));
    EXPECT(name == buffer);
    prepare(gpu, &job);

    uint32_t texels[WORDS];
    OK(cuglass_gl_texture(job.from, &name));
    glGetTextureImage(name, 0, GL_RED_INTEGER, GL_UNSIGNED_INT, sizeof texels, texels);
    EXPECT(texels[5] == 500);

    struct VkImage_T* image = NULL;
    REFUSED(cuglass_vulkan_image(job.from, &image), FOREIGN_RESOURCE, "other graphics API");
    REFUSED(cuglass_record(gpu, (struct VkCommandBuffer_T*)&image, NULL, build_nothing, NULL), FOREIGN_RESOURCE,
            "bridge");

    if (!options.without_cuda) {
        CuglassReport report;
        CuglassLoan* loan = NULL;
        void* pointer = NULL;
        OK(cuglass_module_compile(gpu, "kernels.cu", SOURCE, &job.module));
        OK(cuglass_launch(gpu, build_pass, &job, &report));
        EXPECT(report.route == CUGLASS_ROUTE_LENT);
        OK(cuglass_loan_begin(gpu, NULL, &(CuglassUse){.buffer = job.words}, 1, &loan));
        OK(cuglass_loan_pointer(loan, job.words, &pointer));
        EXPECT(pointer != NULL);
        OK(cuglass_loan_end(loan));
        check_result(gpu, &job);
    }
    destroy(&job);
    OK(cuglass_bridge_destroy(gpu));
    EXPECT(glIsTexture(texture) && glGetError() == GL_NO_ERROR);
    return EXIT_SUCCESS;
}
