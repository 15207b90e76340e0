// A pass that the tests of both graphics APIs run, with every kind of argument.
#ifndef KERNELS_H
#define KERNELS_H

#include "expect.h"

enum { SIDE = 4, WORDS = SIDE * SIDE };

static const char* const SOURCE =
    "__constant__ unsigned number;\n"
    "__global__ void add(unsigned* words, unsigned count) {\n"
    "    if (threadIdx.x < count) words[threadIdx.x] += number;\n"
    "}\n"
    "__global__ void copy(cudaSurfaceObject_t to, cudaTextureObject_t from, const unsigned* words) {\n"
    "    unsigned texel = tex2D<unsigned>(from, threadIdx.x + 0.5f, threadIdx.y + 0.5f);\n"
    "    surf2Dwrite(texel + words[threadIdx.y * 4 + threadIdx.x], to, threadIdx.x * 4, threadIdx.y);\n"
    "}\n";

// The images have SIDE by SIDE texels of 32 bits, and the buffer has WORDS words.
typedef struct {
    CuglassImage* from;
    CuglassImage* to;
    CuglassBuffer* words;
    CuglassModule* module;
} Job;

static void fill(uint32_t* words, uint32_t step) {
    for (uint32_t index = 0; index < WORDS; index++) words[index] = index * step;
}

// Gives the resources their first contents, and checks that they read back.
static void prepare(CuglassBridge* gpu, const Job* job) {
    uint32_t given[WORDS];
    uint32_t found[WORDS];
    fill(given, 100);
    OK(cuglass_image_write(gpu, job->from, NULL, given, sizeof given));
    OK(cuglass_image_read(gpu, job->from, &(CuglassRegion){0, {1, 2, 0}, {2, 1, 1}}, found, 8));
    EXPECT(found[0] == 900 && found[1] == 1000);
    fill(given, 1);
    OK(cuglass_buffer_write(gpu, job->words, 0, given, sizeof given));
    OK(cuglass_buffer_read(gpu, job->words, 12, found, 8));
    EXPECT(found[0] == 3 && found[1] == 4);
}

// Adds 7 to all the words but the first two, and then writes their sums with `from` to `to`.
static int build_pass(CuglassPass* pass, void* user) {
    const Job* job = user;
    const uint32_t number = 7;
    const uint32_t count = WORDS - 2;
    const CuglassSampling sampling = {.in_texels = true};
    const CuglassArg for_add[] = {{.buffer = job->words, .offset = 8}, {.value = &count, .size = sizeof count}};
    const CuglassArg for_copy[] = {{.image = job->to, .access = CUGLASS_ACCESS_OVERWRITE},
                                   {.image = job->from, .sampling = &sampling},
                                   {.buffer = job->words, .access = CUGLASS_ACCESS_READ_ONLY}};
    const CuglassLaunch line = {.grid = {1, 1, 1}, .block = {WORDS, 1, 1}};
    const CuglassLaunch square = {.grid = {1, 1, 1}, .block = {SIDE, SIDE, 1}};
    CuglassKernel* add = NULL;
    CuglassKernel* copy = NULL;
    OK(cuglass_module_kernel(job->module, "add", &add));
    OK(cuglass_module_kernel(job->module, "copy", &copy));
    REFUSED(cuglass_module_kernel(job->module, "subtract", &add), NO_SUCH_KERNEL, "add");
    REFUSED(cuglass_pass_run(pass, add, &line, for_add, 1), ARGUMENT_COUNT, "takes 2 arguments");
    REFUSED(cuglass_pass_run(pass, add, &line, &(CuglassArg){0}, 1), INVALID_VALUE, "argument 1");
    OK(cuglass_pass_set(pass, job->module, "number", 0, &number, sizeof number));
    OK(cuglass_pass_run(pass, add, &line, for_add, 2));
    OK(cuglass_pass_run(pass, copy, &square, for_copy, 3));
    OK(cuglass_kernel_destroy(add));
    return cuglass_kernel_destroy(copy);
}

static void check_result(CuglassBridge* gpu, const Job* job) {
    uint32_t found[WORDS];
    OK(cuglass_image_read(gpu, job->to, NULL, found, sizeof found));
    for (uint32_t index = 0; index < WORDS; index++) EXPECT(found[index] == index * 101 + (index < 2 ? 0 : 7));
}

static void destroy(const Job* job) {
    OK(cuglass_module_destroy(job->module));
    OK(cuglass_buffer_destroy(job->words));
    OK(cuglass_image_destroy(job->to));
    OK(cuglass_image_destroy(job->from));
}

#endif
