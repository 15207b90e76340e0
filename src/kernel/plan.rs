//! A list of checked launches with their packed arguments. Every route runs from one.

use std::ffi::c_void;
use std::ops::Range;

use cudarc::driver::LaunchConfig;
use smallvec::SmallVec;

use super::Function;
use super::args::{Backend, MAX_ARGS, Resource, Use, Uses, Value};
use super::module::MAX_RECORDED_PARAM_BYTES;
use crate::error::Result;
use crate::param::{BufferView, ImageView, Param};

pub(crate) struct Step<K> {
    pub kernel: K,
    pub config: LaunchConfig,
    args: Range<usize>,
    uses: Range<usize>,
}

/// One recordable launch fits inline, so a plan for it on the stack never allocates.
pub(crate) struct Plan<K, B: Backend> {
    steps: SmallVec<[Step<K>; 1]>,
    /// Where in `words` each argument starts.
    starts: SmallVec<[usize; MAX_ARGS]>,
    words: SmallVec<[u64; MAX_RECORDED_PARAM_BYTES / 8 + MAX_ARGS * size_of::<Param>() / 8]>,
    uses: Uses<B>,
    /// For each use, how the kernel sees it and where in `words` its parameter starts.
    views: SmallVec<[(View, usize); MAX_ARGS]>,
}

#[derive(Clone, Copy)]
enum View {
    Image(ImageView),
    Buffer(BufferView),
}

impl<K, B: Backend> Plan<K, B> {
    pub fn new() -> Self {
        Self {
            steps: SmallVec::new(),
            starts: SmallVec::new(),
            words: SmallVec::new(),
            uses: SmallVec::new(),
            views: SmallVec::new(),
        }
    }

    /// Empties the plan and keeps its memory.
    pub fn clear(&mut self) {
        self.steps.clear();
        self.starts.clear();
        self.words.clear();
        self.uses.clear();
        self.views.clear();
    }

    /// Checks the arguments of a launch whose shape is good, and appends it.
    /// After an error the plan runs as it would have before.
    /// `image_param` is also told whether the kernel takes the bare handle.
    pub fn push(
        &mut self,
        kernel: K,
        function: &Function,
        config: LaunchConfig,
        values: &[Value<'_, B>],
        image_param: impl Fn(&B::Image, &ImageView, bool) -> Result<Param>,
        buffer_param: impl Fn(&B::Buffer, &BufferView) -> Result<Param>,
    ) -> Result<()> {
        function.check_args(values)?;
        let (first_arg, first_use) = (self.starts.len(), self.uses.len());
        for (value, &size) in values.iter().zip(&function.param_sizes) {
            let (param, used, view) = match *value {
                Value::Bytes(bytes) => {
                    self.pack(bytes);
                    continue;
                }
                Value::Image(image, view, access) => {
                    let param = image_param(image, &view, size == size_of::<u64>());
                    (param, (Resource::Image(image.clone()), access), View::Image(view))
                }
                Value::Buffer(buffer, view, access) => {
                    (buffer_param(buffer, &view), (Resource::Buffer(buffer.clone()), access), View::Buffer(view))
                }
            };
            let param = param.inspect_err(|_| {
                self.uses.truncate(first_use);
                self.views.truncate(first_use);
            })?;
            self.views.push((view, self.words.len()));
            self.pack(bytemuck::bytes_of(&param));
            self.uses.push(used);
        }
        self.steps.push(Step { kernel, config, args: first_arg..self.starts.len(), uses: first_use..self.uses.len() });
        Ok(())
    }

    /// Finds every resource's parameter again, for a bridge that knows them only during a hand-off.
    pub fn resolve(
        &mut self,
        image_param: impl Fn(&B::Image, &ImageView) -> Result<Param>,
        buffer_param: impl Fn(&B::Buffer, &BufferView) -> Result<Param>,
    ) -> Result<()> {
        for ((resource, _), (view, start)) in self.uses.iter().zip(&self.views) {
            let param = match (resource, view) {
                (Resource::Image(image), View::Image(view)) => image_param(image, view)?,
                (Resource::Buffer(buffer), View::Buffer(view)) => buffer_param(buffer, view)?,
                _ => unreachable!("`push` pairs each resource with a view of its kind"),
            };
            self.words[*start..][..size_of::<Param>() / 8].copy_from_slice(bytemuck::cast_slice(&[param]));
        }
        Ok(())
    }

    fn pack(&mut self, bytes: &[u8]) {
        let start = self.words.len();
        self.starts.push(start);
        self.words.resize(start + bytes.len().div_ceil(8), 0);
        bytemuck::cast_slice_mut(&mut self.words[start..])[..bytes.len()].copy_from_slice(bytes);
    }

    pub fn steps(&self) -> &[Step<K>] {
        &self.steps
    }

    /// The table of pointers to a step's arguments, as both CUDA and Vulkan take it.
    pub fn params(&self, step: &Step<K>) -> SmallVec<[*const c_void; MAX_ARGS]> {
        self.starts[step.args.clone()].iter().map(|&start| self.words[start..].as_ptr().cast()).collect()
    }

    /// The resources of consecutive steps, with repeats.
    pub fn uses(&self, steps: &[Step<K>]) -> &[Use<B>] {
        match (steps.first(), steps.last()) {
            (Some(first), Some(last)) => &self.uses[first.uses.start..last.uses.end],
            _ => &[],
        }
    }
}
