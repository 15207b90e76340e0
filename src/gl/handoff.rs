//! Handing resources to the CUDA stream and back.

use std::sync::Arc;

use smallvec::SmallVec;

use super::backend::GlBackend;
use super::external::registered::{self, Registration};
use super::external::semaphore::Names;
use super::resource::{CudaSide, RawBuffer, RawImage};
use crate::Shape;
use crate::bridge::{Backend, CudaLink, DeletionQueue, Resource, Use, distinct};
use crate::cuda::{Array, Context, Direction, Linear};
use crate::error::{Result, ensure, retry};
use crate::kernel::{Access, INLINE_RESOURCES};

fn registrations(uses: &[Use<GlBackend>]) -> SmallVec<[(&Registration, Access); INLINE_RESOURCES]> {
    let all = distinct(uses).into_iter();
    all.filter_map(|(resource, access)| match resource {
        Resource::Image(image) => image.side.registration().zip(Some(access)),
        Resource::Buffer(buffer) => buffer.side.registration().zip(Some(access)),
    })
    .collect()
}

/// Copies the registered cube maps, which must be mapped, except those that have the `needless` access.
fn copy_cubes(uses: &[Use<GlBackend>], direction: Direction, needless: Access) -> Result<()> {
    for (resource, _) in distinct(uses).into_iter().filter(|(_, access)| *access != needless) {
        if let Resource::Image(image) = resource
            && let (CudaSide::Registered(copy, registration), Shape::Cube) = (&image.side, image.desc.shape)
        {
            registration.copy_cube(direction, copy.get()?)?;
        }
    }
    Ok(())
}

impl GlBackend {
    /// Maps the registered resources, and signals for those in memory objects. Both contexts must be current.
    pub(super) fn release_to_cuda(&self, uses: &[Use<Self>]) -> Result<()> {
        let context = &self.link()?.context;
        self.order_shader_stores();
        let release = || {
            registered::set_mapped(context, &registrations(uses), true)?;
            for (resource, _) in distinct(uses) {
                match resource {
                    Resource::Image(image) => self.update_mapped_image(image)?,
                    Resource::Buffer(buffer) => self.update_mapped_buffer(buffer)?,
                }
            }
            copy_cubes(uses, Direction::In, Access::Overwrite)?;
            let names = Names::in_memory_objects(uses);
            if !names.is_empty() {
                let semaphores = &self.memory_objects()?.semaphores;
                semaphores.release(&names)?;
                semaphores.wait_on_stream()?;
            }
            Ok(())
        };
        release().inspect_err(|_| self.unmap_later(context, uses))
    }

    /// Unmaps the registered resources, and waits for those in memory objects. The CUDA context must be current.
    pub(super) fn acquire_from_cuda(&self, link: &CudaLink, uses: &[Use<Self>]) -> Result<()> {
        let context = &link.context;
        let acquire = || {
            self.queue.api.check_current()?;
            context.check_not_capturing()?;
            let copied = retry(|| copy_cubes(uses, Direction::Out, Access::Read));
            let unmapped = registered::set_mapped(context, &registrations(uses), false);
            if !Names::in_memory_objects(uses).is_empty() {
                let semaphores = &self.memory_objects()?.semaphores;
                semaphores.signal_on_stream()?;
                semaphores.acquire(uses)?;
            }
            copied.and(unmapped)
        };
        acquire().inspect_err(|_| {
            // If the GPU cannot keep the order, the host waits in its place.
            let _ = context.wait();
            self.unmap_later(context, uses);
        })
    }

    /// After a failure, unmaps what is still mapped as soon as the OpenGL context is current.
    fn unmap_later(&self, context: &Arc<Context>, uses: &[Use<Self>]) {
        let context = context.clone();
        let uses = uses.to_vec();
        let unmap = move || {
            let _current = context.enter()?;
            registered::set_mapped(&context, &registrations(&uses), false)
        };
        self.queue.defer(move || _ = retry(&unmap));
        let _ = self.queue.begin_call();
    }

    /// OpenGL orders what shaders have stored only at a barrier. The context must be current.
    pub(crate) fn order_shader_stores(&self) {
        // SAFETY: the call needs only a current context.
        unsafe { (self.queue.api.MemoryBarrier)(glow::ALL_BARRIER_BITS) }
    }

    /// Brings CUDA's view of an image that has just been mapped up to date.
    fn update_mapped_image(&self, image: &RawImage) -> Result<()> {
        let CudaSide::Registered(view, registration) = &image.side else { return Ok(()) };
        if image.desc.shape == Shape::Cube {
            if view.get().is_err() {
                let copy = Array::allocate(registration.context(), &image.desc)?;
                // SAFETY: nothing has a reference to a view that does not exist yet.
                unsafe { view.update([0; 2], || copy) };
            }
            return Ok(());
        }
        let (array, first_level) = registration.array()?;
        let handles = [array.addr() as u64, first_level.addr() as u64];
        // SAFETY: graphics held the image until now, and references to its view exist only while CUDA does.
        // The array is what has just been mapped, and the view is made again whenever that changes.
        let old = unsafe { view.update(handles, || Array::adopt(registration.context(), array, &image.desc)) };
        if let Some(old) = old {
            self.queue.defer_drop(Box::new(old));
        }
        Ok(())
    }

    /// Brings CUDA's view of a buffer that has just been mapped up to date.
    fn update_mapped_buffer(&self, buffer: &RawBuffer) -> Result<()> {
        let CudaSide::Registered(view, registration) = &buffer.side else { return Ok(()) };
        let (address, size) = registration.pointer()?;
        ensure!(size as u64 >= buffer.size, InvalidName,
            "CUDA maps only {size} bytes of buffer {}", buffer.name.raw; "adopt it again");
        // SAFETY: graphics held the buffer until now, and references to its view exist only while CUDA does.
        // The range is what has just been mapped, and the view is made again whenever that changes.
        let old = unsafe { view.update([address, 0], || Linear::adopt(registration.context(), address, buffer.size)) };
        if let Some(old) = old {
            self.queue.defer_drop(Box::new(old));
        }
        Ok(())
    }
}
