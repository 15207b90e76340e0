//! Setting and reading a module's variables, on whichever side holds them.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{NoUninit, Pod};
use cudarc::driver::LaunchConfig;

use super::module::Loaded;
use super::pack::Target;
use super::{
    Action, Api, Args, Backend, Bridge, Buffer, BufferRef, DeletionQueue, Kernel, Module, Pass, Plan, Value, Work,
    get_or_make,
};
use crate::error::{Result, ensure};
use crate::kernel::{self, Access, Number, Side};
use crate::param::BufferView;
use crate::{Reason, cuda};

/// A `__constant__` or `__device__` variable, as an array of `T`. It keeps its module alive.
///
/// ```
/// # use cuglass::{Result, vulkan::*};
/// # fn frame(gpu: &mut Bridge, module: Module, mut image: Image) -> Result<()> {
/// let weights = module.variable::<f32>("weights")?; // __constant__ float weights[3];
/// let blur = module.kernel("blur")?;
/// gpu.launch(|pass| unsafe {
///     pass.set(&weights, &[0.25, 0.5, 0.25])?;
///     pass.run(&blur, image.grid(), (&mut image,))
/// })?;
/// assert_eq!(gpu.read_variable(&weights)?, [0.25, 0.5, 0.25]);
/// # Ok(()) }
/// ```
pub struct Variable<T, A: Api> {
    module: Module<A>,
    inner: Arc<kernel::Variable>,
    _element: PhantomData<fn(T) -> T>,
}

impl<T, A: Api> Variable<T, A> {
    /// The number of elements, which is 1 unless the variable is an array of `T`.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.inner.size / size_of::<T>()
    }
}

impl<T, A: Api> Clone for Variable<T, A> {
    fn clone(&self) -> Self {
        Self { module: self.module.clone(), inner: self.inner.clone(), _element: PhantomData }
    }
}

impl<T, A: Api> std::fmt::Debug for Variable<T, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Variable({}: [{}; {}])", self.inner.readable(), std::any::type_name::<T>(), self.len())
    }
}

impl<B: Backend> Loaded<B> {
    /// The side that holds a variable in memory, unless the host keeps it.
    pub(super) fn side_of(&self, variable: &kernel::Variable) -> Option<Side> {
        variable.side.map(|side| if self.recorded.is_some() { side } else { Side::Cuda })
    }
}

/// What the accessor does. It knows these by value.
#[derive(Clone, Copy)]
enum Mode {
    FromArgument = 0,
    FromBuffer = 1,
    ToBuffer = 2,
}

/// A launch of the accessor on part of a variable.
struct Transfer<'a, B: Backend> {
    variable: &'a kernel::Variable,
    offset: usize,
    count: usize,
    mode: Mode,
    buffer: Value<'a, B>,
    bytes: &'a [u8],
}

impl<'a, B: Backend> Transfer<'a, B> {
    /// Between all of a variable and the bytes of a buffer from `start` on.
    fn with_buffer(variable: &'a kernel::Variable, mode: Mode, buffer: &'a BufferRef<B>, start: usize) -> Self {
        let view = BufferView::Span { start, end: start + variable.size, element_size: 1 };
        let buffer = Value::Buffer(buffer, view, Access::ReadWrite);
        Self { variable, offset: 0, count: variable.size, mode, buffer, bytes: &[] }
    }
}

impl<A: Api> Module<A> {
    /// The `__constant__` or `__device__` variable with this symbol or C++ name, as an array of `T`.
    pub fn variable<T: NoUninit>(&self, name: &str) -> Result<Variable<T, A>> {
        let inner = self.inner.cuda.find_variable(name)?;
        let rust_type = std::any::type_name::<T>();
        ensure!(inner.size.checked_rem(size_of::<T>()) == Some(0), InvalidSize,
            "`{name}` has {} bytes, which is no whole number of `{rust_type}`", inner.size;
            "match its type in the kernel, with a struct's padding");
        if let Some((declared, given)) = inner.number.zip(Number::of::<T>()) {
            ensure!(declared == given, WrongType, "`{name}` is {}, and not `{rust_type}`", declared.describe();
                "match its type in the kernel");
        }
        Ok(Variable { module: self.clone(), inner, _element: PhantomData })
    }

    fn accessor(&self) -> Kernel<A> {
        let index = self.inner.cuda.accessor().expect("a module with variables on the graphics side has an accessor");
        Kernel { module: self.clone(), index }
    }

    fn add_transfer(
        &self,
        plan: &mut Plan<A::Backend>,
        transfer: Transfer<'_, A::Backend>,
        target: Target,
    ) -> Result<()> {
        const THREADS: usize = 256;
        let Transfer { variable, offset, count, mode, buffer, bytes } = transfer;
        let grid_dim = (count.div_ceil(THREADS) as u32, 1, 1);
        let config = LaunchConfig { grid_dim, block_dim: (THREADS as u32, 1, 1), shared_mem_bytes: 0 };
        let [offset, count] = [offset, count].map(|number| (number as u64).to_ne_bytes());
        let [number, mode] = [variable.accessor_number, mode as u32].map(u32::to_ne_bytes);
        let [offset, count, number, mode, bytes] = [&offset[..], &count, &number, &mode, bytes].map(Value::Bytes);
        self.accessor().add_to(plan, config, &&[buffer, offset, count, number, mode, bytes][..], target, None)
    }

    /// Adds steps that write part of a variable on the graphics side, a parameter's worth at a time.
    fn add_write(
        &self,
        plan: &mut Plan<A::Backend>,
        variable: &kernel::Variable,
        offset: usize,
        bytes: &[u8],
    ) -> Result<()> {
        let most = self.accessor().function().signature.sizes.last().copied().unwrap_or(1);
        bytes.chunks(most).zip((offset..).step_by(most)).try_for_each(|(bytes, offset)| {
            let buffer = Value::Bytes(&[]);
            let transfer = Transfer { variable, offset, count: bytes.len(), mode: Mode::FromArgument, buffer, bytes };
            self.add_transfer(plan, transfer, Target::Recording)
        })
    }
}

impl<A: Api> Pass<'_, A> {
    /// Sets all of a variable, for the launches that follow in this pass and in later ones.
    pub fn set<T: NoUninit>(&mut self, variable: &Variable<T, A>, elements: &[T]) -> Result<()> {
        ensure!(elements.len() == variable.len(), InvalidSize,
            "{} elements were given for `{}`, which has {}", elements.len(), variable.inner.readable(), variable.len();
            "give them all, or set some with `set_range`");
        self.set_range(variable, 0, elements)
    }

    /// [`Pass::set`] for the elements from index `first` on.
    pub fn set_range<T: NoUninit>(&mut self, variable: &Variable<T, A>, first: usize, elements: &[T]) -> Result<()> {
        let Variable { module, inner, .. } = variable;
        module.inner.check_owner(self.gpu.backend.queue(), "variable")?;
        let end = first.saturating_add(elements.len());
        ensure!(end <= variable.len(), OutOfBounds,
            "the range {first}..{end} is not within `{}`, which has {} elements", inner.readable(), variable.len();
            "count elements, not bytes");
        let offset = first * size_of::<T>();
        let bytes: &[u8] = bytemuck::cast_slice(elements);
        match module.inner.side_of(inner).filter(|_| !bytes.is_empty()) {
            Some(Side::Graphics) => self.plan.all_or_none(|plan| module.add_write(plan, inner, offset, bytes))?,
            Some(Side::Cuda) => {
                ensure!(!self.recorded_only, RouteUnavailable,
                    "`{}` is used by a kernel that is lent, so a command buffer cannot set it", inner.readable();
                    "set it with `write_variable`, or in `launch`");
                let work = Work::Write(module.inner.cuda.address_of(inner)? + offset as u64);
                self.plan.add_bytes(bytes);
                self.plan.add_step(Action { module: module.inner.clone(), side: Side::Cuda, work });
            }
            None => {}
        }
        self.plan.values.write(inner, offset, bytes);
        Ok(())
    }

    /// Adds a launch on the stream of a kernel that is usually recorded. Its variables go to CUDA for that, and come
    /// back, through the module's transit buffer.
    pub(super) fn lend_with_variables(
        &mut self,
        kernel: &Kernel<A>,
        config: LaunchConfig,
        args: &impl Args<A>,
        reason: Reason,
    ) -> Result<()> {
        let module = kernel.module();
        let variables = &kernel.function().variables;
        if variables.is_empty() {
            return kernel.add_to(self.plan, config, args, Target::Handoff, Some(reason));
        }
        let recorded = || module.inner.cuda.kernels().iter().filter(|function| function.obstacle.is_none());
        ensure!(!recorded().any(|function| function.may_store_addresses), RouteUnavailable,
            "its variables cannot be lent for one launch, since the module may have stored their addresses";
            "load the module with ModuleOptions::route set to Route::Lent");
        let size =
            recorded().map(|function| function.variables.iter().map(|variable| variable.size as u64).sum()).max();
        let transit = get_or_make(&module.transit, || self.gpu.backend.create_buffer(size.unwrap_or(0).max(1)))?;
        let copy_all = |plan: &mut Plan<A::Backend>, mode, target, with_constants: bool| {
            let mut start = 0;
            for variable in variables {
                if variable.size > 0 && (with_constants || !variable.is_constant) {
                    module.add_transfer(plan, Transfer::with_buffer(variable, mode, transit, start), target)?;
                }
                start += variable.size;
            }
            Result::Ok(())
        };
        self.plan.all_or_none(|plan| {
            copy_all(plan, Mode::ToBuffer, Target::Recording, true)?;
            copy_all(plan, Mode::FromBuffer, Target::Handoff, true)?;
            kernel.add_to(plan, config, args, Target::Handoff, Some(reason))?;
            copy_all(plan, Mode::ToBuffer, Target::Handoff, false)?;
            copy_all(plan, Mode::FromBuffer, Target::Recording, false)
        })
    }
}

impl<A: Api> Bridge<A> {
    /// Sets all of a variable, in order with the launches before and after. Inside a pass, use [`Pass::set`].
    pub fn write_variable<T: NoUninit>(&mut self, variable: &Variable<T, A>, elements: &[T]) -> Result<()> {
        self.launch(|pass| pass.set(variable, elements)).map(drop)
    }

    /// Waits for the launches so far, and reads a variable.
    pub fn read_variable<T: Pod>(&mut self, variable: &Variable<T, A>) -> Result<Vec<T>> {
        let Variable { module, inner, .. } = variable;
        module.inner.check_owner(self.backend.queue(), "variable")?;
        if let Some(value) = &inner.on_host {
            return Ok(bytemuck::pod_collect_to_vec(&value.lock()));
        }
        if module.inner.side_of(inner) == Some(Side::Cuda) {
            let context = &self.backend.link()?.context;
            // SAFETY: the variable has this many bytes there, and its module is borrowed.
            let bytes = unsafe { cuda::read(context, module.inner.cuda.address_of(inner)?, inner.size) };
            return self.backend.queue().check_loss_on_error(bytes.map(|bytes| bytemuck::pod_collect_to_vec(&bytes)));
        }
        let copy = Buffer::<T, A>::new(self, variable.len())?;
        let transfer = Transfer::with_buffer(inner, Mode::ToBuffer, &copy.inner, 0);
        self.launch(|pass| module.add_transfer(pass.plan, transfer, Target::Recording))?;
        self.read_buffer(&copy)
    }
}
