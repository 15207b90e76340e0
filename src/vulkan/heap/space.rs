//! The addresses that both APIs can have: those of one large sparse buffer, which CUDA reserves a piece at a time.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use ash::vk::{self, BufferCreateFlags as Flags, BufferUsageFlags as Usage};
use offset_allocator::ext::min_allocator_size;
use offset_allocator::{Allocation, Allocator};
use parking_lot::Mutex;

use super::block::Block;
use crate::cuda::virtual_memory::{RESERVATION_STEP, Reservation};
use crate::cuda::{self, SemaphoreKind};
use crate::error::Result;
use crate::vulkan::device::{Call, Device, Owned};
use crate::vulkan::external::semaphore;
use crate::vulkan::queue::TimelinePoint;
use crate::vulkan::resource::memory::HANDLE_TYPE;

/// Vulkan's addresses start low, where CUDA has taken much for itself. They are used from here up.
const LOWEST_ADDRESS: u64 = 64 << 30;
/// The most and the least addresses that a bridge asks for above that.
const MOST_BYTES: u64 = 192 << 30;
const LEAST_BYTES: u64 = 16 << 30;

/// How many address spaces the process has.
static LIVE: AtomicU32 = AtomicU32::new(0);

/// Bridges on one wgpu device bind on one queue.
static BINDING: Mutex<()> = Mutex::new(());

/// It must be idle when it is dropped.
pub(super) struct AddressSpace {
    pub sparse: Owned<vk::Buffer>,
    /// The address of the sparse buffer.
    pub base: u64,
    /// The part of it that is divided into slots.
    pub addresses: Range<u64>,
    slots: Mutex<Allocator>,
    context: Arc<cuda::Context>,
    queue: vk::Queue,
    /// Each change to the bindings signals the next value, and `changes` is the last.
    bound: Owned<vk::Semaphore>,
    changes: Mutex<u64>,
}

/// Addresses that both APIs have set aside.
pub(super) struct Slot {
    pub slot: Allocation,
    pub address: u64,
    pub reservation: Reservation,
}

/// Whether a device was made with all that an address space needs.
pub(super) fn is_supported(device: &Device) -> bool {
    let features = &device.host.enabled.features;
    let is_sparse = features.sparse_binding & features.sparse_residency_buffer & features.sparse_residency_aliased;
    // On Windows, CUDA exports memory only with security attributes, which have never been tried.
    cfg!(unix) && is_sparse == vk::TRUE && device.queue_flags.contains(vk::QueueFlags::SPARSE_BINDING)
}

/// Makes a sparse buffer, and gives its address. It must be idle when it is dropped.
fn sparse_buffer(device: &Arc<Device>, size: u64) -> Result<(Owned<vk::Buffer>, u64)> {
    let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HANDLE_TYPE);
    let info = vk::BufferCreateInfo::default()
        .flags(Flags::SPARSE_BINDING | Flags::SPARSE_RESIDENCY | Flags::SPARSE_ALIASED)
        .size(size)
        .sharing_mode(device.sharing_mode())
        .queue_family_indices(&device.shared_families)
        .usage(Usage::TRANSFER_SRC | Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS)
        .push_next(&mut external);
    // SAFETY: the features are enabled, and the caller keeps the rule above. A sparse buffer has an address before any
    // memory is bound to it.
    unsafe {
        let sparse = Owned::new(device, device.raw().create_buffer(&info, None).call("vkCreateBuffer")?);
        let address =
            device.raw().get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(sparse.raw));
        Ok((sparse, address))
    }
}

impl Drop for AddressSpace {
    fn drop(&mut self) {
        LIVE.fetch_sub(1, Ordering::Relaxed);
    }
}

impl AddressSpace {
    /// `queue` is one of the bridge's family, on which it may bind whenever it may submit.
    pub fn new(device: &Arc<Device>, context: &Arc<cuda::Context>, queue: vk::Queue) -> Result<Self> {
        // A device has about a TiB of sparse addresses, so each further bridge takes half as many as the last.
        let others = LIVE.load(Ordering::Relaxed);
        let most =
            (2 * device.max_allocation).min(MOST_BYTES).min(device.properties.limits.sparse_address_space_size / 4);
        let wanted = most.unbounded_shr(others).max(LEAST_BYTES).next_multiple_of(RESERVATION_STEP);
        // The first sparse buffer of a device starts low.
        let mut size = if others == 0 { LOWEST_ADDRESS + wanted } else { wanted };
        let (mut sparse, mut base) = sparse_buffer(device, size)?;
        if base + size < LOWEST_ADDRESS + wanted {
            drop(sparse);
            size = LOWEST_ADDRESS + wanted;
            (sparse, base) = sparse_buffer(device, size)?;
        }
        device.name(sparse.raw, "cuglass address space");
        let first = base.max(LOWEST_ADDRESS).next_multiple_of(RESERVATION_STEP);
        let slots = ((base + size).saturating_sub(first) / RESERVATION_STEP) as u32;
        let bound = semaphore::create(device, SemaphoreKind::Timeline, false, "cuglass bindings")?;
        LIVE.fetch_add(1, Ordering::Relaxed);
        Ok(Self {
            sparse,
            base,
            addresses: first..base + size,
            slots: Mutex::new(Allocator::with_max_allocs(slots, slots + 2)),
            context: context.clone(),
            queue,
            bound,
            changes: Mutex::new(0),
        })
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.sparse.device
    }

    /// Finds addresses for a block. A bridge on another device has the same ones in Vulkan, and may hold some in CUDA.
    pub fn reserve(&self, size: u64) -> Result<Option<Slot>> {
        let count = min_allocator_size(size.div_ceil(RESERVATION_STEP) as u32);
        let slots = &mut *self.slots.lock();
        let mut passed = Vec::new();
        let found = loop {
            let Some(slot) = slots.allocate(count) else { break Ok(None) };
            let address = self.addresses.start + u64::from(slot.offset) * RESERVATION_STEP;
            match Reservation::at(&self.context, address, u64::from(count) * RESERVATION_STEP) {
                Ok(Some(reservation)) => break Ok(Some(Slot { slot, address, reservation })),
                Ok(None) => passed.push(slot),
                Err(error) => {
                    passed.push(slot);
                    break Err(error);
                }
            }
            // What is taken lies together, so each further try is further on.
            passed.extend(slots.allocate(passed.len() as u32));
        };
        passed.into_iter().for_each(|slot| slots.free(slot));
        found
    }

    pub fn release(&self, slot: Allocation) {
        self.slots.lock().free(slot);
    }

    /// Binds blocks to the sparse buffer or, with `unbind`, takes them away. Later work must wait for the result.
    ///
    /// # Safety
    /// The bridge may submit now. What is bound stays alive until its unbinding has completed, or the space is dropped.
    pub unsafe fn bind(&self, blocks: &[Arc<Block>], unbind: bool) -> Result<TimelinePoint> {
        let describe = |block: &Arc<Block>| {
            let memory = if unbind { vk::DeviceMemory::null() } else { block.memory()?.raw.raw };
            let range =
                vk::SparseMemoryBind::default().resource_offset(block.address - self.base).size(block.whole.size);
            Ok(range.memory(memory))
        };
        let ranges = blocks.iter().map(describe).collect::<Result<Vec<_>>>()?;
        let binds = [vk::SparseBufferMemoryBindInfo::default().buffer(self.sparse.raw).binds(&ranges)];
        let changes = &mut *self.changes.lock();
        let timeline = [self.bound.raw];
        let last = [*changes];
        let next = [*changes + 1];
        let mut values =
            vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&last).signal_semaphore_values(&next);
        let info = vk::BindSparseInfo::default()
            .wait_semaphores(&timeline)
            .buffer_binds(&binds)
            .signal_semaphores(&timeline)
            .push_next(&mut values);
        // SAFETY: the caller has the queue, and each block lies in the buffer on whole pages. The last value has been
        // signalled, or will be by a call that has already succeeded.
        let bind = || unsafe {
            let _alone = BINDING.lock();
            self.device().raw().queue_bind_sparse(self.queue, &[info], vk::Fence::null())
        };
        self.device().while_queue_is_locked(bind).call("vkQueueBindSparse")?;
        *changes += 1;
        Ok((self.bound.raw, *changes))
    }
}
