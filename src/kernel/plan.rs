//! A list of checked launches with their packed arguments. Every route runs from one.

use std::ffi::c_void;
use std::ops::Range;

use cudarc::driver::LaunchConfig;
use smallvec::SmallVec;

use super::module::MAX_RECORDED_PARAM_BYTES;
use crate::error::Result;
use crate::param::{Param, View};

/// A launch or a loan with up to this many images and buffers allocates nothing.
pub(crate) const INLINE_RESOURCES: usize = 16;
/// A kernel with up to this many arguments is launched without allocating.
const INLINE_ARGS: usize = 64;
const INLINE_WORDS: usize = (MAX_RECORDED_PARAM_BYTES + INLINE_RESOURCES * size_of::<Param>()) / 8;

/// What CUDA does with a resource, which decides what has to be copied or mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    ReadWrite,
    /// All of it is written, and nothing is read before that.
    Overwrite,
}

/// An argument that is ready to be packed. `R` refers to an image or a buffer.
pub(crate) enum Argument<'a, R> {
    Bytes(&'a [u8]),
    Resource { resource: R, access: Access, view: View, param: Param },
}

/// One launch of kernel `K`.
pub struct Launch<K> {
    pub kernel: K,
    pub config: LaunchConfig,
    args: Range<usize>,
    uses: Range<usize>,
}

/// One recordable launch fits inline, so a plan for it on the stack never allocates.
pub struct Plan<K, R> {
    launches: SmallVec<[Launch<K>; 1]>,
    /// Where in `words` each argument starts.
    starts: SmallVec<[usize; INLINE_ARGS]>,
    words: SmallVec<[u64; INLINE_WORDS]>,
    uses: SmallVec<[(R, Access); INLINE_RESOURCES]>,
    /// For each use, how the kernel sees the resource, and where in `words` its parameter starts.
    views: SmallVec<[(View, usize); INLINE_RESOURCES]>,
}

impl<K, R> Plan<K, R> {
    pub fn new() -> Self {
        Self {
            launches: SmallVec::new(),
            starts: SmallVec::new(),
            words: SmallVec::new(),
            uses: SmallVec::new(),
            views: SmallVec::new(),
        }
    }

    /// Empties the plan and keeps its memory.
    pub fn clear(&mut self) {
        self.launches.clear();
        self.starts.clear();
        self.words.clear();
        self.uses.clear();
        self.views.clear();
    }

    /// Appends a launch. If one of its arguments is an error, the plan runs as it would have before.
    pub(crate) fn push<'a>(
        &mut self,
        kernel: K,
        config: LaunchConfig,
        arguments: impl Iterator<Item = Result<Argument<'a, R>>>,
    ) -> Result<()> {
        let first_arg = self.starts.len();
        let first_use = self.uses.len();
        for argument in arguments {
            match argument {
                Ok(Argument::Bytes(bytes)) => self.pack(bytes),
                Ok(Argument::Resource { resource, access, view, param }) => {
                    self.uses.push((resource, access));
                    self.views.push((view, self.words.len()));
                    self.pack(bytemuck::bytes_of(&param));
                }
                Err(error) => {
                    self.uses.truncate(first_use);
                    self.views.truncate(first_use);
                    return Err(error);
                }
            }
        }
        let args = first_arg..self.starts.len();
        let uses = first_use..self.uses.len();
        self.launches.push(Launch { kernel, config, args, uses });
        Ok(())
    }

    /// Looks every resource's parameter up again, for a bridge that knows them only during a hand-off.
    pub fn resolve(&mut self, look_up: impl Fn(&R, &View) -> Result<Param>) -> Result<()> {
        for ((resource, _), (view, start)) in self.uses.iter().zip(&self.views) {
            let param = [look_up(resource, view)?];
            let words: &[u64] = bytemuck::cast_slice(&param);
            self.words[*start..][..words.len()].copy_from_slice(words);
        }
        Ok(())
    }

    fn pack(&mut self, bytes: &[u8]) {
        let start = self.words.len();
        self.starts.push(start);
        self.words.resize(start + bytes.len().div_ceil(8), 0);
        bytemuck::cast_slice_mut(&mut self.words[start..])[..bytes.len()].copy_from_slice(bytes);
    }

    pub fn launches(&self) -> &[Launch<K>] {
        &self.launches
    }

    /// The table of pointers to a launch's arguments, as both CUDA and Vulkan take it.
    pub fn params(&self, launch: &Launch<K>) -> SmallVec<[*const c_void; INLINE_ARGS]> {
        self.starts[launch.args.clone()].iter().map(|&start| self.words[start..].as_ptr().cast()).collect()
    }

    /// The resources of consecutive launches, with repeats.
    pub fn uses(&self, launches: &[Launch<K>]) -> &[(R, Access)] {
        match (launches.first(), launches.last()) {
            (Some(first), Some(last)) => &self.uses[first.uses.start..last.uses.end],
            _ => &[],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::error;
    use crate::param::BufferView;

    const CONFIG: LaunchConfig = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };

    fn buffer(name: char, address: u64) -> Result<Argument<'static, char>> {
        let view = View::Buffer(BufferView::Span(3));
        Ok(Argument::Resource { resource: name, access: Access::Read, view, param: Param::span(address, 3) })
    }

    /// The first word of each of a launch's arguments.
    fn first_words(plan: &Plan<(), char>, launch: usize) -> Vec<u64> {
        let params = plan.params(&plan.launches()[launch]);
        // SAFETY: each pointer is to a word of the plan.
        params.iter().map(|&param| unsafe { *param.cast::<u64>() }).collect()
    }

    fn names(plan: &Plan<(), char>, launches: Range<usize>) -> String {
        plan.uses(&plan.launches()[launches]).iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn arguments_of_any_size_and_number_keep_their_bytes() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut plan = Plan::<(), char>::new();
        let mut launches = Vec::new();
        for count in [0, 1, 16, 17, 200] {
            let values = Vec::from_iter((0..count).map(|_| Vec::from_iter((0..rng.usize(1..70)).map(|_| rng.u8(..)))));
            plan.push((), CONFIG, values.iter().map(|value| Ok(Argument::Bytes(value)))).unwrap();
            launches.push(values);
        }
        for (launch, values) in plan.launches().iter().zip(launches) {
            let params = plan.params(launch);
            assert_eq!(params.len(), values.len());
            for (param, value) in params.into_iter().zip(values) {
                assert!(param.cast::<u64>().is_aligned());
                // SAFETY: the plan holds this many bytes for the argument.
                assert_eq!(unsafe { std::slice::from_raw_parts(param.cast::<u8>(), value.len()) }, value);
            }
        }
    }

    #[test]
    fn a_refused_launch_leaves_no_trace() {
        let mut plan = Plan::new();
        plan.push((), CONFIG, [buffer('a', 10)].into_iter()).unwrap();
        let refused = [buffer('b', 20), Err(error!(ForeignResource, "refused"; ""))];
        plan.push((), CONFIG, refused.into_iter()).unwrap_err();
        plan.push((), CONFIG, [Ok(Argument::Bytes(&[7])), buffer('c', 30)].into_iter()).unwrap();
        assert_eq!([names(&plan, 0..2), names(&plan, 1..2), names(&plan, 0..0)], ["ac", "c", ""]);
        assert_eq!([first_words(&plan, 0), first_words(&plan, 1)], [vec![10], vec![7, 30]]);
    }

    #[test]
    fn resolving_replaces_the_resources_parameters_and_no_others() {
        let mut plan = Plan::new();
        plan.push((), CONFIG, [buffer('a', 0), Ok(Argument::Bytes(&[7])), buffer('b', 0)].into_iter()).unwrap();
        plan.resolve(|&name, _| Ok(Param::span(name.into(), 3))).unwrap();
        assert_eq!(first_words(&plan, 0), [97, 7, 98]);
    }
}
