//! Passes in the user's own command buffers, among their barriers, layouts and queues.

use std::ffi::c_void;
use std::sync::Arc;

use cuglass::ash::vk;
use cuglass::vulkan::{Barriers, ImageLayouts, Options, QueueLock, RecordOptions};
use cuglass::{Error, ErrorKind, Result};

use crate::arguments::slice;
use crate::bridge::CuglassBridge;
use crate::callback::{CuglassBuild, check_given};
use crate::pass::{AnyPass, call_with_pass};
use crate::status::{CuglassStatus, status_of};
use crate::vulkan::with_vulkan;
use crate::vulkan_handles::{VkCommandBuffer_T, VkImage_T, from_c};

/// Takes or releases a lock. It is called on any thread that uses the bridge, and must not throw.
pub type CuglassLock = Option<unsafe extern "C" fn(user: *mut c_void)>;

/// How a bridge fits in with your other threads and queues.
#[repr(C)]
pub struct CuglassQueueSharing {
    /// Both or neither: the lock that your threads take to use the bridge's queue. The bridge keeps them and `user` until
    /// it and all that it made are destroyed. It takes the lock for each submission, so do not hold that across a call.
    pub lock: CuglassLock,
    pub unlock: CuglassLock,
    pub user: *mut c_void,
    /// The families of your other queues that passes are recorded for. Resources are made for concurrent use by them.
    pub other_families: *const u32,
    pub other_family_count: usize,
}

/// The `VkImageLayout` that a pass finds an image in, and the one that it leaves it in.
#[repr(C)]
pub struct CuglassImageLayouts {
    pub image: *mut VkImage_T,
    /// `VK_IMAGE_LAYOUT_UNDEFINED` discards its contents.
    pub before: i32,
    pub after: i32,
}

/// What a render graph tells `cuglass_record`. With zeros, the bridge orders the pass with all around it.
#[derive(Default)]
#[repr(C)]
pub struct CuglassRecordOptions {
    /// An image that is not listed is found and left in the layout that it rests in.
    pub layouts: *const CuglassImageLayouts,
    pub layout_count: usize,
    /// Leaves the barriers before and after the pass to you. Its images are then in `GENERAL` layout, and its kernels
    /// read and write in the compute shader stage.
    pub caller_barriers: bool,
    /// Whether the command buffer is for a queue of `queue_family`, which is among the bridge's `other_families`. That
    /// queue must wait for the bridge's work so far, and the bridge's for it before their next use of the resources.
    /// Passes for one family must run in order with each other.
    pub has_queue_family: bool,
    pub queue_family: u32,
}

struct UserLock {
    lock: unsafe extern "C" fn(*mut c_void),
    unlock: unsafe extern "C" fn(*mut c_void),
    user: *mut c_void,
}

// SAFETY: the user has given the functions for use on any thread, and the pointer is only passed to them.
unsafe impl Send for UserLock {}
// SAFETY: the user has given the functions for use on any thread, and the pointer is only passed to them.
unsafe impl Sync for UserLock {}

impl QueueLock for UserLock {
    fn while_locked(&self, use_queue: &mut dyn FnMut()) {
        struct Held<'a>(&'a UserLock);

        impl Drop for Held<'_> {
            fn drop(&mut self) {
                // SAFETY: the user keeps the lock alive, and this thread has taken it.
                unsafe { (self.0.unlock)(self.0.user) };
            }
        }

        // SAFETY: the user keeps the lock alive for as long as the bridge's objects.
        unsafe { (self.lock)(self.user) };
        let _held = Held(self);
        use_queue();
    }
}

impl CuglassQueueSharing {
    /// # Safety
    /// The list is valid, and the lock is as its comment says.
    pub(crate) unsafe fn add_to(&self, options: &mut Options) -> Result<()> {
        if self.lock.is_some() != self.unlock.is_some() {
            return Err(CuglassStatus::NullPointer.error("only one of `lock` and `unlock` is null"));
        }
        if let Some((lock, unlock)) = self.lock.zip(self.unlock) {
            options.queue_lock = Some(Arc::new(UserLock { lock, unlock, user: self.user }));
        }
        // SAFETY: the caller vouches for the list.
        let families = unsafe { slice(self.other_families, self.other_family_count, "other_families") }?;
        options.other_queue_families = families.to_vec();
        Ok(())
    }
}

impl CuglassImageLayouts {
    fn to_rust(&self) -> Result<ImageLayouts> {
        let [before, after] = [self.before, self.after].map(vk::ImageLayout::from_raw);
        Ok(ImageLayouts { image: from_c(self.image, "image")?, before, after })
    }
}

/// Records the pass that `build` makes in your command buffer, outside a render pass. `options` may be null. A step that
/// cannot be recorded is refused, and after any error nothing has been recorded.
///
/// Submit the commands to the bridge's queue, unless the options name another. Keep the bridge, the kernels and the
/// resources until you last do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuglass_record(
    bridge: *mut CuglassBridge,
    commands: *mut VkCommandBuffer_T,
    options: *const CuglassRecordOptions,
    build: CuglassBuild,
    user: *mut c_void,
) -> CuglassStatus {
    // SAFETY: the caller vouches for its pointers, its command buffer and its callback.
    status_of(|| unsafe {
        check_given(build, "build")?;
        let commands = from_c(commands, "commands")?;
        let usual = CuglassRecordOptions::default();
        let given = options.as_ref().unwrap_or(&usual);
        let layouts = slice(given.layouts, given.layout_count, "layouts")?;
        let layouts = layouts.iter().map(CuglassImageLayouts::to_rust).collect::<Result<Vec<_>>>()?;
        if given.caller_barriers && !layouts.is_empty() {
            let problem = "layouts were given, and the barriers that would change them are left to you";
            return Err(Error::new(ErrorKind::InvalidValue, problem, "set `layouts` or `caller_barriers`, not both"));
        }
        let options = RecordOptions {
            barriers: if given.caller_barriers { Barriers::Caller } else { Barriers::Bridge(&layouts) },
            queue_family: given.has_queue_family.then_some(given.queue_family),
        };
        with_vulkan(bridge, |gpu| {
            gpu.record_with(commands, &options, |pass| call_with_pass(AnyPass::Vulkan(pass), build, user))
        })
    })
}
