// A bridge on the test's own Vulkan device, which is made with each form of feature chain. With --cuda, kernels run
// too.
#include <vulkan/vulkan.h>

#include "kernels.h"

enum { NVIDIA = 0x10de, MOST_DEVICES = 16 };

static VkPhysicalDevice choose_device(VkInstance instance, bool with_cuda) {
    VkPhysicalDevice devices[MOST_DEVICES];
    uint32_t count = MOST_DEVICES;
    vkEnumeratePhysicalDevices(instance, &count, devices);
    for (uint32_t index = 0; index < count; index++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(devices[index], &properties);
        if (!with_cuda || properties.vendorID == NVIDIA) return devices[index];
    }
    return NULL;
}

// Stands for a renderer's lock on its queue.
typedef struct {
    bool is_held;
    int times_taken;
} Lock;

static void take(void* user) {
    Lock* lock = user;
    EXPECT(!lock->is_held);
    lock->is_held = true;
    lock->times_taken++;
}

static void release(void* user) {
    Lock* lock = user;
    EXPECT(lock->is_held);
    lock->is_held = false;
}

static int build_nothing(CuglassPass* pass, void* user) {
    (void)pass;
    (void)user;
    return 0;
}

static void refuse_bad_options(CuglassBridge* gpu, VkCommandBuffer commands, CuglassImageLayouts layouts) {
    const CuglassRecordOptions unused = {.layouts = &layouts, .layout_count = 1};
    const CuglassRecordOptions both = {.layouts = &layouts, .layout_count = 1, .caller_barriers = true};
    const CuglassRecordOptions no_list = {.layout_count = 1};
    const CuglassRecordOptions unlisted = {.has_queue_family = true, .queue_family = 1};
    REFUSED(cuglass_record(gpu, commands, &unused, build_nothing, NULL), INVALID_VALUE, "does not use");
    REFUSED(cuglass_record(gpu, commands, &both, build_nothing, NULL), INVALID_VALUE, "not both");
    REFUSED(cuglass_record(gpu, commands, &no_list, build_nothing, NULL), NULL_POINTER, "`layouts`");
    REFUSED(cuglass_record(gpu, commands, &unlisted, build_nothing, NULL), INVALID_VALUE, "queue family 1");
}

// Has a bridge record in a command buffer of the test's, and runs that. It leaves `image` in its resting layout.
static void submit(const CuglassVulkanDevice* own, VkImage image, CuglassBridge* gpu, Job* job) {
    const VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandBufferCount = 1};
    const CuglassImageLayouts layouts = {image, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
                                         VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
    const CuglassRecordOptions options = {.layouts = &layouts, .layout_count = 1};
    const VkImageMemoryBarrier first_layout = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                               .newLayout = job->module ? layouts.before : layouts.after,
                                               .image = image,
                                               .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkCommandBuffer commands = NULL;
    EXPECT(vkCreateCommandPool(own->device, &pool_info, NULL, &info.commandPool) == VK_SUCCESS);
    EXPECT(vkAllocateCommandBuffers(own->device, &info, &commands) == VK_SUCCESS);
    EXPECT(vkBeginCommandBuffer(commands, &begin) == VK_SUCCESS);
    vkCmdPipelineBarrier(commands, all, all, 0, 0, NULL, 0, NULL, 1, &first_layout);
    refuse_bad_options(gpu, commands, layouts);
    if (job->module) OK(cuglass_record(gpu, commands, &options, build_pass, job));
    EXPECT(vkEndCommandBuffer(commands) == VK_SUCCESS);
    const VkSubmitInfo batch = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    EXPECT(vkQueueSubmit(own->queue, 1, &batch, NULL) == VK_SUCCESS);
    OK(cuglass_wait(gpu));
    vkDestroyCommandPool(own->device, info.commandPool, NULL);
}

static void use_bridge(CuglassBridge* gpu, const CuglassVulkanDevice* own, bool with_cuda) {
    const VkExternalMemoryImageCreateInfo external = {.sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
                                                      .handleTypes = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    const VkExportMemoryAllocateInfo exported = {.sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                                 .handleTypes = external.handleTypes};
    const VkImageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                    .pNext = with_cuda ? &external : NULL,
                                    .imageType = VK_IMAGE_TYPE_2D,
                                    .format = VK_FORMAT_R32_UINT,
                                    .extent = {SIDE, SIDE, 1},
                                    .mipLevels = 1,
                                    .arrayLayers = 1,
                                    .samples = VK_SAMPLE_COUNT_1_BIT,
                                    .usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT |
                                             VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VkImage image = NULL;
    VkDeviceMemory memory = NULL;
    VkMemoryRequirements needs;
    EXPECT(vkCreateImage(own->device, &info, NULL, &image) == VK_SUCCESS);
    vkGetImageMemoryRequirements(own->device, image, &needs);
    const VkMemoryAllocateInfo allocation = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                             .pNext = with_cuda ? &exported : NULL,
                                             .allocationSize = needs.size,
                                             .memoryTypeIndex = 31 - __builtin_clz(needs.memoryTypeBits & 3)};
    EXPECT(vkAllocateMemory(own->device, &allocation, NULL, &memory) == VK_SUCCESS);
    EXPECT(vkBindImageMemory(own->device, image, memory, 0) == VK_SUCCESS);

    Job job = {0};
    CuglassMemory* adopted = NULL;
    CuglassImageDesc desc;
    if (with_cuda) OK(cuglass_vulkan_adopt_memory(gpu, memory, needs.size, false, &adopted));
    REFUSED(cuglass_vulkan_adopt_image(gpu, image, &info, VK_IMAGE_LAYOUT_UNDEFINED, NULL, 0, &job.to), INVALID_VALUE,
            "layout");
    OK(cuglass_vulkan_adopt_image(gpu, image, &info, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, adopted, 0, &job.to));
    OK(cuglass_memory_destroy(adopted));
    OK(cuglass_image_desc(job.to, &desc));
    EXPECT(desc.format == VK_FORMAT_R32_UINT && desc.width == SIDE && desc.shape == CUGLASS_SHAPE_FLAT);
    OK(cuglass_image_create(gpu, &desc, &job.from));
    OK(cuglass_buffer_create(gpu, WORDS * sizeof(uint32_t), &job.words));
    prepare(gpu, &job);

    VkImage same_image = NULL;
    VkImageView view = NULL;
    VkBuffer buffer = NULL;
    OK(cuglass_vulkan_image(job.to, &same_image));
    OK(cuglass_vulkan_image_view(job.from, &view));
    OK(cuglass_vulkan_buffer(job.words, &buffer));
    EXPECT(same_image == image && view != NULL && buffer != NULL);

    if (with_cuda) OK(cuglass_module_compile(gpu, "kernels.cu", SOURCE, &job.module));
    submit(own, image, gpu, &job);
    if (with_cuda) {
        CuglassLoan* loan = NULL;
        struct cudaArray* array = NULL;
        OK(cuglass_loan_begin(gpu, NULL, &(CuglassUse){.image = job.to}, 1, &loan));
        OK(cuglass_loan_array(loan, job.to, 0, &array));
        EXPECT(array != NULL);
        OK(cuglass_loan_end(loan));
        check_result(gpu, &job);
    }
    destroy(&job);
    OK(cuglass_trim(gpu));
    vkDestroyImage(own->device, image, NULL);
    vkFreeMemory(own->device, memory, NULL);
}

// `info` has the features that the renderer wants for itself.
static void with_device(CuglassVulkanDevice own, VkDeviceCreateInfo info, bool with_cuda) {
    const CuglassOptions options = {.without_cuda = !with_cuda};
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
    const char* const extension = VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME;
    const VkDeviceCreateInfo bare = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
    CuglassRequirements* requirements = NULL;
    CuglassBridge* gpu = NULL;
    CuglassVulkanDevice reported;
    Lock lock = {0};
    CuglassQueueSharing sharing = {.lock = take, .user = &lock};
    info.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO;
    info.queueCreateInfoCount = 1;
    info.pQueueCreateInfos = &queue;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &extension;
    OK(cuglass_vulkan_require(own.instance, own.physical_device, &info, &requirements));
    for (uint32_t index = 0; index < info.enabledExtensionCount; index++) {
        EXPECT((strcmp(info.ppEnabledExtensionNames[index], extension) == 0) == (index == 0));
    }
    EXPECT(info.pEnabledFeatures == NULL || info.pEnabledFeatures->independentBlend);

    REFUSED(cuglass_vulkan_attach(&own, &info, &options, &gpu), NULL_POINTER, "is null");
    EXPECT(vkCreateDevice(own.physical_device, &info, NULL, &own.device) == VK_SUCCESS);
    vkGetDeviceQueue(own.device, 0, 0, &own.queue);
    REFUSED(cuglass_vulkan_attach(&own, &bare, &options, &gpu), MISSING_REQUIREMENT, "cuglass_vulkan_require");
    own.sharing = &sharing;
    REFUSED(cuglass_vulkan_attach(&own, &info, &options, &gpu), NULL_POINTER, "`unlock`");
    sharing.unlock = release;
    OK(cuglass_vulkan_attach(&own, &info, &options, &gpu));
    OK(cuglass_requirements_destroy(requirements));
    OK(cuglass_vulkan_device(gpu, &reported));
    EXPECT(reported.device == own.device && reported.queue == own.queue);

    use_bridge(gpu, &own, with_cuda);
    OK(cuglass_bridge_destroy(gpu));
    EXPECT(lock.times_taken > 0 && !lock.is_held);
    vkDestroyDevice(own.device, NULL);
}

int main(int argc, char** argv) {
    const bool with_cuda = wants_cuda(argc, argv);
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};
    // The instance is kept, so that the driver stays loaded and what it holds is not taken for a leak.
    static CuglassVulkanDevice own;
    EXPECT(vkCreateInstance(&info, NULL, &own.instance) == VK_SUCCESS);
    own.physical_device = choose_device(own.instance, with_cuda);

    const VkPhysicalDeviceFeatures features = {.independentBlend = VK_TRUE};
    with_device(own, (VkDeviceCreateInfo){.pEnabledFeatures = &features}, with_cuda);

    VkPhysicalDeviceVulkan12Features vulkan12 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    VkPhysicalDeviceFeatures2 chained = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &vulkan12, features};
    with_device(own, (VkDeviceCreateInfo){.pNext = &chained}, with_cuda);
    EXPECT(vulkan12.timelineSemaphore && chained.features.independentBlend);

    VkPhysicalDeviceTimelineSemaphoreFeatures timeline = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES};
    with_device(own, (VkDeviceCreateInfo){.pNext = &timeline, .pEnabledFeatures = &features}, with_cuda);
    EXPECT(timeline.timelineSemaphore);
    return EXIT_SUCCESS;
}
