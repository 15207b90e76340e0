//! Watches and alters what a bridge asks of Vulkan and of the heap, on the test's thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};

use cuglass::ash::{self, vk};
use cuglass::vulkan::Host;

#[derive(Clone, Copy, PartialEq)]
pub enum Sabotage {
    None,
    /// Vulkan does not wait for CUDA.
    VulkanWait,
    /// CUDA's semaphore is signalled at once, from the host, so CUDA does not wait for Vulkan.
    CudaWait,
}

thread_local! {
    static REAL: RefCell<Option<ash::Device>> = const { RefCell::new(None) };
    static EXPORTED: RefCell<Vec<vk::Semaphore>> = const { RefCell::new(Vec::new()) };
    pub static SABOTAGE: Cell<Sabotage> = const { Cell::new(Sabotage::None) };
    /// How many of the next allocations fail for lack of memory.
    pub static SHORTAGES: Cell<usize> = const { Cell::new(0) };
    pub static SUBMISSIONS: Cell<usize> = const { Cell::new(0) };
    pub static OBJECTS_MADE: Cell<usize> = const { Cell::new(0) };
    pub static ALLOCATIONS_FREED: Cell<usize> = const { Cell::new(0) };
    pub static HEAP_ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_ALLOCATIONS.set(HEAP_ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the rules of `GlobalAlloc`, which are the system allocator's too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the rules of `GlobalAlloc`, which are the system allocator's too.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static HEAP: Counting = Counting;

fn real<T>(call: impl FnOnce(&ash::Device) -> T) -> T {
    REAL.with_borrow(|device| call(device.as_ref().unwrap()))
}

unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    SUBMISSIONS.set(SUBMISSIONS.get() + 1);
    // SAFETY: the bridge submits one batch, with timeline values chained, and signals CUDA's semaphore first.
    real(|device| unsafe {
        if SABOTAGE.get() == Sabotage::None {
            return (device.fp_v1_0().queue_submit)(queue, count, infos, fence);
        }
        let mut info = *infos;
        let mut values = *(*infos).p_next.cast::<vk::TimelineSemaphoreSubmitInfo<'_>>();
        if SABOTAGE.get() == Sabotage::VulkanWait {
            info.wait_semaphore_count = 0;
            values.wait_semaphore_value_count = 0;
        } else if info.signal_semaphore_count > 0
            && EXPORTED.with_borrow(|all| all.contains(&*info.p_signal_semaphores))
        {
            let now = vk::SemaphoreSignalInfo::default()
                .semaphore(*info.p_signal_semaphores)
                .value(*values.p_signal_semaphore_values);
            device.signal_semaphore(&now).unwrap();
            info.signal_semaphore_count -= 1;
            info.p_signal_semaphores = info.p_signal_semaphores.add(1);
            values.signal_semaphore_value_count = info.signal_semaphore_count;
            values.p_signal_semaphore_values = values.p_signal_semaphore_values.add(1);
        }
        info.p_next = (&raw const values).cast();
        (device.fp_v1_0().queue_submit)(queue, 1, &info, fence)
    })
}

unsafe extern "system" fn free(
    raw: vk::Device,
    memory: vk::DeviceMemory,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    ALLOCATIONS_FREED.set(ALLOCATIONS_FREED.get() + 1);
    // SAFETY: the call is passed on unchanged.
    real(|device| unsafe { (device.fp_v1_0().free_memory)(raw, memory, allocator) })
}

unsafe extern "system" fn create_semaphore(
    raw: vk::Device,
    info: *const vk::SemaphoreCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Semaphore,
) -> vk::Result {
    OBJECTS_MADE.set(OBJECTS_MADE.get() + 1);
    // SAFETY: the call is passed on unchanged. The bridge always chains a struct, and the export last of all.
    real(|device| unsafe {
        let result = (device.fp_v1_0().create_semaphore)(raw, info, allocator, out);
        if *(*info).p_next.cast::<vk::StructureType>() == vk::StructureType::EXPORT_SEMAPHORE_CREATE_INFO {
            EXPORTED.with_borrow_mut(|all| all.push(*out));
        }
        result
    })
}

macro_rules! count_creations {
    ($table:ident: $($function:ident($info:ident, $object:ident),)+) => {$(
        unsafe extern "system" fn $function(
            raw: vk::Device,
            info: *const vk::$info<'_>,
            allocator: *const vk::AllocationCallbacks<'_>,
            out: *mut vk::$object,
        ) -> vk::Result {
            if stringify!($function) == "allocate_memory" && SHORTAGES.replace(SHORTAGES.get().saturating_sub(1)) > 0 {
                return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
            }
            OBJECTS_MADE.set(OBJECTS_MADE.get() + 1);
            // SAFETY: the call is passed on unchanged.
            real(|device| unsafe { (device.fp_v1_0().$function)(raw, info, allocator, out) })
        }
        $table.$function = $function;
    )+};
}

pub fn install(host: &mut Host) {
    let device = &host.device;
    let mut table =
        ash::DeviceFnV1_0 { queue_submit: submit, free_memory: free, create_semaphore, ..device.fp_v1_0().clone() };
    count_creations! { table:
        allocate_memory(MemoryAllocateInfo, DeviceMemory),
        create_buffer(BufferCreateInfo, Buffer),
        create_command_pool(CommandPoolCreateInfo, CommandPool),
        create_fence(FenceCreateInfo, Fence),
        create_image(ImageCreateInfo, Image),
        create_image_view(ImageViewCreateInfo, ImageView),
        create_sampler(SamplerCreateInfo, Sampler),
    }
    let watched = ash::Device::from_parts_1_3(
        device.handle(),
        table,
        device.fp_v1_1().clone(),
        device.fp_v1_2().clone(),
        device.fp_v1_3().clone(),
    );
    REAL.set(Some(std::mem::replace(&mut host.device, watched)));
    SABOTAGE.set(Sabotage::None);
    EXPORTED.take();
}
