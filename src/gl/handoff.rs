//! Handing resources to the CUDA stream and back.

use std::any::Any;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use smallvec::SmallVec;

use super::external::registered::Registration;
use super::external::{registered, semaphore};
use super::resource::CudaSide;
use super::{Bridge, Pass};
use crate::Shape;
use crate::bridge::api::check_at_rest;
use crate::bridge::module::Plan;
use crate::bridge::{DeletionQueue, Graphics, module, subresource};
use crate::cuda::{Array, Context, Direction, Linear};
use crate::error::{Error, Result, ensure, retry};
use crate::kernel::args::{Access, INLINE_RESOURCES, Resource, Use, Uses, distinct};
use crate::kernel::{Lend, Report};
use crate::param::View;

fn registrations(uses: &[Use<Bridge>]) -> SmallVec<[(&Registration, Access); INLINE_RESOURCES]> {
    let all = distinct(uses).into_iter();
    all.filter_map(|(resource, access)| match resource {
        Resource::Image(image) => image.side.registration().zip(Some(access)),
        Resource::Buffer(buffer) => buffer.side.registration().zip(Some(access)),
    })
    .collect()
}

/// Copies the registered cube maps, which must be mapped, except those that have the `needless` access.
fn copy_cubes(uses: &[Use<Bridge>], direction: Direction, needless: Access) -> Result<()> {
    for (resource, _) in distinct(uses).into_iter().filter(|(_, access)| *access != needless) {
        if let Resource::Image(image) = resource
            && let (CudaSide::Registered(copy, registration), Shape::Cube) = (&image.side, image.desc.shape)
        {
            registration.copy_cube(direction, copy.get()?)?;
        }
    }
    Ok(())
}

impl Bridge {
    /// Lends resources to CUDA for the work that `work` queues on the bridge's stream.
    ///
    /// That work starts after the context's commands so far, and its later ones start after the work. The GPU
    /// keeps this order; the CPU waits only when staging. The resources come back after an error or a panic too.
    /// See [`Lend`] for what can be lent. A registered resource's address may differ from one call to the next.
    ///
    /// `work` must leave the context current. For work on any other stream, use [`Bridge::lend_to`].
    pub fn lend<R: Lend<Self>, T>(
        &mut self,
        resources: R,
        work: impl for<'a> FnOnce(&'a Arc<CudaStream>, R::Lent<'a>) -> Result<T>,
    ) -> Result<T> {
        let mut uses = Uses::new();
        let (held, lend_context) = (resources.hold(&mut uses), self.lend_context()?);
        self.handoff(&uses, || work(lend_context.context.stream(), R::view(&held, &lend_context)?))
    }

    /// Runs kernels after the context's commands so far and before its later ones, all in one hand-off.
    /// Nothing runs until `build` has returned, and nothing at all if it fails.
    pub fn launch(&mut self, build: impl FnOnce(&mut Pass<'_>) -> Result<()>) -> Result<Report> {
        let (mut plan, link) = (Plan::new(), self.link()?.clone());
        build(&mut Pass { plan: &mut plan, queue: &self.queue, recorded_only: false })?;
        let uses = Uses::from_iter(plan.uses(plan.launches()).iter().cloned());
        check_at_rest(&self.queue, &uses)?;
        self.handoff(&uses, || {
            plan.resolve(|resource, view| match (resource, view) {
                (Resource::Image(image), View::Image(view)) => image.cuda(&link)?.param(view),
                (Resource::Buffer(buffer), View::Buffer(view)) => buffer.cuda(&link)?.param(view),
                _ => unreachable!("an argument pairs a resource with a view of its kind"),
            })?;
            // SAFETY: this is the hand-off, and `Pass::run` was promised the rest.
            unsafe { module::launch(&plan, plan.launches()) }
        })?;
        self.report()
    }

    /// Starts a call that hands resources over: checks the context, whose they are, and their storage.
    pub(crate) fn check(&self, uses: &[Use<Self>]) -> Result<()> {
        self.queue.begin_call()?;
        self.lend_context()?.check(uses)?;
        distinct(uses).into_iter().try_for_each(|(resource, _)| match resource {
            Resource::Image(image) => image.check(),
            Resource::Buffer(buffer) => buffer.check(),
        })
    }

    pub(crate) fn with_handoff<T>(&mut self, uses: &[Use<Self>], work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check(uses)?;
        let link = self.link()?.clone();
        let done = match link.shares_memory {
            true => link.context.with_handoff(self, |gpu| gpu.give(uses), work, |gpu, _| gpu.take_back(uses)),
            false => link.context.with_handoff(
                self,
                |gpu| subresource::stage_in(gpu, uses),
                work,
                |gpu, done| subresource::stage_out(gpu, uses, done),
            ),
        };
        self.queue.check_loss_on_error(done)
    }

    /// Makes the stream wait until checked resources are its own. Both contexts must be current.
    pub(crate) fn give(&mut self, uses: &[Use<Self>]) -> Result<()> {
        let (context, names) = (&self.link()?.context, semaphore::names(uses));
        self.order_shader_stores();
        let given = registered::set_mapped(context, &registrations(uses), true).and_then(|()| {
            distinct(uses).into_iter().try_for_each(|(resource, _)| self.refresh(resource))?;
            copy_cubes(uses, Direction::In, Access::Overwrite)?;
            if names.iter().any(|names| !names.is_empty()) {
                let semaphores = &self.objects()?.semaphores;
                semaphores.release(&names).and_then(|()| semaphores.enter())?;
            }
            Ok(())
        });
        given.inspect_err(|_| self.unmap_later(context, uses))
    }

    /// Makes OpenGL wait for the stream before it uses the resources again. The CUDA context must be current.
    pub(crate) fn take_back(&mut self, uses: &[Use<Self>]) -> Result<()> {
        // After a loss, what is mapped must still be unmapped.
        let (context, names) = (&self.link.as_ref().map_err(Error::clone)?.context, semaphore::names(uses));
        let taken = self.queue.api.check_current().and_then(|()| context.check_not_capturing()).and_then(|()| {
            let copied = retry(|| copy_cubes(uses, Direction::Out, Access::Read));
            let unmapped = copied.and(registered::set_mapped(context, &registrations(uses), false));
            if names.iter().any(|names| !names.is_empty()) {
                let semaphores = &self.objects()?.semaphores;
                semaphores.leave().and_then(|()| semaphores.acquire(uses))?;
            }
            unmapped
        });
        // If the GPU cannot keep the order, the host waits in its place.
        taken.inspect_err(|_| {
            let _ = context.wait();
            self.unmap_later(context, uses);
        })
    }

    /// After a failure, unmaps what is still mapped as soon as the context is current.
    fn unmap_later(&self, context: &Arc<Context>, uses: &[Use<Self>]) {
        let (context, uses) = (context.clone(), uses.to_vec());
        self.queue.defer(move || {
            _ = retry(|| {
                context.enter().and_then(|_current| registered::set_mapped(&context, &registrations(&uses), false))
            });
        });
        let _ = self.queue.begin_call();
    }

    /// OpenGL orders what shaders have stored only at a barrier. The context must be current.
    pub(crate) fn order_shader_stores(&self) {
        // SAFETY: the call has no other precondition.
        unsafe { (self.queue.api.MemoryBarrier)(glow::ALL_BARRIER_BITS) }
    }

    /// Brings CUDA's view of a resource that has just been mapped up to date.
    fn refresh(&self, resource: &Resource<Self>) -> Result<()> {
        // SAFETY: views are handed out only while a resource is with CUDA, to whoever has it alone, and it has
        // only now gone there. They describe what is mapped, and are made again if that changes.
        let old: Option<Box<dyn Any + Send>> = unsafe {
            match resource {
                Resource::Image(image) => {
                    let CudaSide::Registered(mapping, registration) = &image.side else { return Ok(()) };
                    if image.desc.shape == Shape::Cube {
                        let copy = mapping.get().is_err().then(|| Array::allocate(registration.context(), &image.desc));
                        copy.transpose()?.into_iter().for_each(|copy| drop(mapping.update([0; 2], || copy)));
                        return Ok(());
                    }
                    let (array, top) = registration.array()?;
                    let make = || Array::adopt(registration.context(), array, &image.desc);
                    mapping.update([array.addr() as u64, top.addr() as u64], make).map(|old| Box::new(old) as _)
                }
                Resource::Buffer(buffer) => {
                    let CudaSide::Registered(mapping, registration) = &buffer.side else { return Ok(()) };
                    let (address, size) = registration.pointer()?;
                    ensure!(size as u64 >= buffer.size, InvalidName, "CUDA maps only {size} bytes of buffer {}", buffer.name.raw; "adopt it again");
                    let make = || Linear::adopt(registration.context(), address, buffer.size);
                    mapping.update([address, 0], make).map(|old| Box::new(old) as _)
                }
            }
        };
        old.into_iter().for_each(|old| self.queue.defer_drop(old));
        Ok(())
    }
}
