//! Packing a launch's arguments into a plan, with the handles and addresses of its route.

use std::ops::Range;

use bytemuck::Zeroable;
use cudarc::driver::LaunchConfig;

use super::{Action, Api, Args, Backend, BufferRef, Kernel, Plan, Resource, Value, Work};
use crate::error::{Result, ensure, error};
use crate::kernel::{Access, LEND_INSTEAD, Side};
use crate::param::{BufferView, Param, View};
use crate::{Reason, cuda};

/// Where a launch will run, which decides what stands for an image or a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Recording,
    /// On the bridge's stream, in a hand-off that is still to come.
    Handoff,
    /// On any stream, with what a loan has given.
    Loan,
}

/// A texture or a surface in a captured argument: the argument's index, the bytes that it has there, and what it is.
type Member<'a, B> = (usize, Range<usize>, Value<'a, B>);

impl<A: Api> Kernel<A> {
    /// Adds a checked launch to a plan. If this fails, the plan is as it was.
    pub(super) fn add_to(
        &self,
        plan: &mut Plan<A::Backend>,
        config: LaunchConfig,
        args: &impl Args<A>,
        target: Target,
        lent_for: Option<Reason>,
    ) -> Result<()> {
        let function = self.function();
        let side = if target == Target::Recording { Side::Graphics } else { Side::Cuda };
        let action = |work| Action { module: self.module.inner.clone(), side, work };
        plan.all_or_none(|plan| {
            for value in args.values() {
                let Value::Stored(members, buffer) = value else { continue };
                let room = A::Backend::buffer_size(buffer);
                let size = members.bytes.len();
                // Vulkan writes whole words, and at least one.
                ensure!(size > 0 && size.is_multiple_of(4) && size as u64 <= room, InvalidSize,
                    "a struct of {size} bytes cannot be stored in a buffer of {room}";
                    "give the struct a multiple of 4 bytes, and the buffer at least as many");
                if target == Target::Recording {
                    A::Backend::check_recorded_store(buffer)?;
                }
                self.add_arg(plan, whole(buffer), Param::BARE_SIZE, target)?;
                self.add_arg(plan, Value::Struct(members), size, target)?;
                plan.add_step(action(Work::Store));
            }
            for (value, &size) in args.values().zip(&function.signature.sizes) {
                self.add_arg(plan, value, size, target)?;
            }
            for constant in &function.hidden_params {
                plan.add_constant(constant);
            }
            for value in args.reached() {
                self.reach(plan, value, target)?;
            }
            plan.add_step(action(Work::Launch { function: self.index, config, lent_for }));
            Ok(())
        })
    }

    /// Checks the shape of a captured launch, and adds it on the recorded route. The members are in the order of
    /// their arguments. After a failure, the caller discards the step.
    pub(super) fn add_captured<'a>(
        &self,
        plan: &mut Plan<A::Backend>,
        config: LaunchConfig,
        arguments: impl Iterator<Item = &'a [u8]>,
        members: &[Member<'_, A::Backend>],
    ) -> Result<()> {
        self.function().check_shape(&config)?;
        self.function().check_recorded_shape(&config)?;
        let mut members = members.iter().peekable();
        for (index, bytes) in arguments.enumerate() {
            plan.add_bytes(bytes);
            while let Some((_, place, value)) = members.next_if(|(own, ..)| *own == index) {
                self.fill(plan, *value, place.clone(), Target::Recording)?;
            }
        }
        let work = Work::Launch { function: self.index, config, lent_for: None };
        plan.add_step(Action { module: self.module.inner.clone(), side: Side::Graphics, work });
        Ok(())
    }

    fn add_arg(
        &self,
        plan: &mut Plan<A::Backend>,
        value: Value<'_, A::Backend>,
        size: usize,
        target: Target,
    ) -> Result<()> {
        plan.add_arg(size);
        self.fill(plan, value, 0..size, target)
    }

    /// Notes a buffer that the launch reaches by its address.
    fn reach(&self, plan: &mut Plan<A::Backend>, value: Value<'_, A::Backend>, target: Target) -> Result<()> {
        let name = || self.function().readable();
        let Value::Buffer(buffer, view @ BufferView::Span { .. }, access) = value else {
            return Err(error!(InvalidValue, "kernel `{}` can reach only a buffer by its address", name();
                "pass a texture or a surface as an argument, or in a `Struct` that is `stored_in` a buffer"));
        };
        ensure!(target != Target::Recording || A::Backend::has_one_address(buffer), RouteUnavailable,
            "kernel `{}` reaches a buffer that has another address when it is recorded", name();
            "make the device from Requirements::of and the buffer with the bridge, or {LEND_INSTEAD}");
        let resource = Resource::Buffer(buffer.clone());
        self.param(&resource, &View::Buffer(view), true, target)?;
        plan.reach((resource, access), View::Buffer(view));
        Ok(())
    }

    /// Writes a value to a place in the plan's last argument.
    fn fill(
        &self,
        plan: &mut Plan<A::Backend>,
        value: Value<'_, A::Backend>,
        place: Range<usize>,
        target: Target,
    ) -> Result<()> {
        let (resource, view, access) = match value {
            Value::Image(image, view, access) => (Resource::Image(image.clone()), View::Image(view), access),
            Value::Buffer(buffer, view, access) => (Resource::Buffer(buffer.clone()), View::Buffer(view), access),
            Value::Stored(_, buffer) => return self.fill(plan, whole(buffer), place, target),
            Value::Bytes(bytes) | Value::Number(bytes, _) => {
                plan.write_to_arg(place.start, bytes);
                return Ok(());
            }
            Value::Struct(members) => {
                plan.write_to_arg(place.start, &members.bytes);
                return members.resources().try_for_each(|(place, member)| self.fill(plan, member, place, target));
            }
            Value::Lent(param, _) => {
                ensure!(target == Target::Loan, InvalidValue,
                    "kernel `{}` was given what a loan gave, in a pass", self.function().readable();
                    "pass the image or buffer itself, or run the kernel with `launch_on`");
                plan.write_to_arg(place.start, param.bytes(place.len()));
                return Ok(());
            }
        };
        let param = self.param(&resource, &view, place.len() == Param::BARE_SIZE, target)?;
        plan.bind(place.start, param.bytes(place.len()), (resource, access), view);
        Ok(())
    }

    /// A resource as a parameter. A `bare` one is the handle alone.
    fn param(&self, resource: &Resource<A::Backend>, view: &View, bare: bool, target: Target) -> Result<Param> {
        let module = &self.module.inner;
        ensure!(target != Target::Loan, InvalidValue,
            "kernel `{}` was given an image or a buffer that is not lent", self.function().readable();
            "pass what the loan gives for it, or run the kernel with `launch`");
        resource.check_not_lent(&module.queue)?;
        if let (Resource::Buffer(buffer), View::Buffer(view)) = (resource, view) {
            cuda::check_view(&module.link.context, view, A::Backend::buffer_size(buffer))?;
        }
        if let (Some(recorded), Target::Recording) = (&module.recorded, target) {
            return A::Backend::recorded_param(recorded, resource, view, bare);
        }
        if !A::Backend::MAPS_AT_HANDOFF {
            return resource.cuda_param(&module.link, view);
        }
        // The launch looks the parameter up once the resource is mapped.
        if let (Resource::Image(image), View::Image(view)) = (resource, view) {
            view.check(A::Backend::image_desc(image))?;
        }
        Ok(Param::zeroed())
    }
}

/// A buffer as a span of all its bytes, to read and write.
fn whole<B: Backend>(buffer: &BufferRef<B>) -> Value<'_, B> {
    let view = BufferView::Span { start: 0, end: B::buffer_size(buffer) as usize, element_size: 1 };
    Value::Buffer(buffer, view, Access::ReadWrite)
}
