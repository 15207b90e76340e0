//! A list of checked steps with their packed arguments. Every route runs from one.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::module::MAX_RECORDED_PARAM_BYTES;
use super::{PendingValues, Variable};
use crate::error::Result;
use crate::param::{Param, View};

/// A launch or a loan with up to this many images and buffers allocates nothing.
pub(crate) const INLINE_RESOURCES: usize = 16;
/// A kernel with up to this many arguments is launched without allocating.
const INLINE_ARGS: usize = 64;
/// Each argument starts on a word.
const INLINE_WORDS: usize = MAX_RECORDED_PARAM_BYTES / 8 + INLINE_ARGS;

/// What CUDA does with a resource, which decides what has to be copied or mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    ReadWrite,
    /// All of it is written, and nothing is read before that.
    Overwrite,
}

/// How a kernel sees a resource, and where its handle or address is among the arguments.
pub struct Binding {
    pub(crate) view: View,
    /// A range of the plan's bytes.
    bytes: Range<usize>,
}

impl Binding {
    /// Whether the kernel has the handle alone, and not the kernel header's struct.
    pub(crate) fn is_bare(&self) -> bool {
        self.bytes.len() == Param::BARE_SIZE
    }
}

/// Something to do, such as a launch, with its arguments.
pub struct Step<A> {
    pub action: A,
    args: Range<usize>,
    uses: Range<usize>,
}

/// Steps with actions of type `A`, on resources of type `R`. One recordable launch fits inline, so a plan for it on
/// the stack never allocates.
pub struct Plan<A, R> {
    steps: SmallVec<[Step<A>; 2]>,
    /// Which of the bytes of `words` each argument has.
    args: SmallVec<[Range<usize>; INLINE_ARGS]>,
    words: SmallVec<[u64; INLINE_WORDS]>,
    uses: SmallVec<[(R, Access); INLINE_RESOURCES]>,
    /// One for each use.
    bindings: SmallVec<[Binding; INLINE_RESOURCES]>,
    pub(crate) values: PendingValues,
    /// Whether a step writes to memory that is kept from pass to pass, and that the user has no handle to.
    pub(crate) has_hidden_memory: bool,
}

impl<A, R> Plan<A, R> {
    pub fn new() -> Self {
        Self {
            steps: SmallVec::new(),
            args: SmallVec::new(),
            words: SmallVec::new(),
            uses: SmallVec::new(),
            bindings: SmallVec::new(),
            values: PendingValues::default(),
            has_hidden_memory: false,
        }
    }

    /// Empties the plan and keeps its memory.
    pub fn clear(&mut self) {
        self.truncate(0);
        self.values.clear();
        self.has_hidden_memory = false;
    }

    /// Keeps this many steps, and nothing that was added after them.
    fn truncate(&mut self, steps: usize) {
        self.steps.truncate(steps);
        let (args, uses) = self.next_step();
        self.args.truncate(args);
        self.words.truncate(self.args.last().map_or(0, |last| last.end.div_ceil(8)));
        self.uses.truncate(uses);
        self.bindings.truncate(uses);
    }

    /// Where the next step's arguments and uses start.
    fn next_step(&self) -> (usize, usize) {
        self.steps.last().map_or((0, 0), |last| (last.args.end, last.uses.end))
    }

    /// Has `add` add steps. If it fails, none of them is kept.
    pub(crate) fn all_or_none(&mut self, add: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let steps = self.steps.len();
        add(self).inspect_err(|_| self.truncate(steps))
    }

    /// Adds an argument of this many zero bytes to the next step.
    pub(crate) fn add_arg(&mut self, size: usize) {
        let start = self.words.len() * 8;
        self.words.resize(self.words.len() + size.div_ceil(8), 0);
        self.args.push(start..start + size);
    }

    /// Adds an argument with these bytes to the next step.
    pub(crate) fn add_bytes(&mut self, bytes: &[u8]) {
        self.add_arg(bytes.len());
        self.write_to_arg(0, bytes);
    }

    /// Adds the value of a constant, as the steps so far have left it, as an argument.
    pub(crate) fn add_constant(&mut self, constant: &Arc<Variable>) {
        self.add_arg(constant.size);
        let bytes = self.in_last_arg(0, constant.size);
        self.values.read(constant, &mut bytemuck::cast_slice_mut(&mut self.words)[bytes]);
    }

    fn in_last_arg(&self, offset: usize, size: usize) -> Range<usize> {
        let last = self.args.last().expect("an argument is added before it is filled");
        assert!(offset + size <= last.len(), "members are checked against their structs");
        last.start + offset..last.start + offset + size
    }

    /// Writes part of the last argument.
    pub(crate) fn write_to_arg(&mut self, offset: usize, bytes: &[u8]) {
        let place = self.in_last_arg(offset, bytes.len());
        bytemuck::cast_slice_mut(&mut self.words)[place].copy_from_slice(bytes);
    }

    /// Writes a resource's parameter to part of the last argument, and notes the use.
    pub(crate) fn bind(&mut self, offset: usize, param: &[u8], used: (R, Access), view: View) {
        self.write_to_arg(offset, param);
        self.uses.push(used);
        self.bindings.push(Binding { view, bytes: self.in_last_arg(offset, param.len()) });
    }

    /// Notes the use of a resource that is not among the next step's arguments.
    pub(crate) fn reach(&mut self, used: (R, Access), view: View) {
        self.uses.push(used);
        self.bindings.push(Binding { view, bytes: 0..0 });
    }

    /// Ends a step, which has the arguments and uses that have been added since the last.
    pub(crate) fn add_step(&mut self, action: A) {
        let (first_arg, first_use) = self.next_step();
        self.steps.push(Step { action, args: first_arg..self.args.len(), uses: first_use..self.uses.len() });
    }

    /// Looks every resource's parameter up again, for a bridge that knows them only during a hand-off.
    pub fn resolve(&mut self, look_up: impl Fn(&R, &View) -> Result<Param>) -> Result<()> {
        for ((resource, _), Binding { view, bytes }) in self.uses.iter().zip(&self.bindings) {
            let param = look_up(resource, view)?;
            bytemuck::cast_slice_mut(&mut self.words)[bytes.clone()].copy_from_slice(param.bytes(bytes.len()));
        }
        Ok(())
    }

    pub fn steps(&self) -> &[Step<A>] {
        &self.steps
    }

    /// The bytes of one of a step's arguments.
    pub fn arg(&self, step: &Step<A>, index: usize) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[self.args[step.args.clone()][index].clone()]
    }

    /// The table of pointers to a step's arguments, as both CUDA and Vulkan take it.
    pub fn params(&self, step: &Step<A>) -> SmallVec<[*const c_void; INLINE_ARGS]> {
        self.args[step.args.clone()].iter().map(|bytes| self.words[bytes.start / 8..].as_ptr().cast()).collect()
    }

    /// The resources of consecutive steps, with repeats.
    pub fn uses(&self, steps: &[Step<A>]) -> &[(R, Access)] {
        match (steps.first(), steps.last()) {
            (Some(first), Some(last)) => &self.uses[first.uses.start..last.uses.end],
            _ => &[],
        }
    }

    /// Each resource of a step, and how it is seen.
    pub fn bindings(&self, step: &Step<A>) -> impl Iterator<Item = (&R, &Binding)> {
        step.uses.clone().map(|index| (&self.uses[index].0, &self.bindings[index]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::error;
    use crate::param::BufferView;

    fn bind(plan: &mut Plan<(), char>, offset: usize, name: char, address: u64) {
        plan.bind(offset, &address.to_ne_bytes(), (name, Access::Read), View::Buffer(BufferView::START));
    }

    fn add_buffer(plan: &mut Plan<(), char>, name: char, address: u64) {
        plan.add_arg(8);
        bind(plan, 0, name, address);
    }

    /// The first word of each of a step's arguments.
    fn first_words(plan: &Plan<(), char>, step: usize) -> Vec<u64> {
        let params = plan.params(&plan.steps()[step]);
        // SAFETY: each pointer is to a word of the plan.
        params.iter().map(|&param| unsafe { *param.cast::<u64>() }).collect()
    }

    fn names(plan: &Plan<(), char>, steps: Range<usize>) -> String {
        plan.uses(&plan.steps()[steps]).iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn arguments_of_any_size_and_number_keep_their_bytes() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut plan = Plan::<(), char>::new();
        let mut launches = Vec::new();
        for count in [0, 1, 16, 17, 200] {
            let values = Vec::from_iter((0..count).map(|_| Vec::from_iter((0..rng.usize(1..70)).map(|_| rng.u8(..)))));
            values.iter().for_each(|value| plan.add_bytes(value));
            plan.add_step(());
            launches.push(values);
        }
        for (step, values) in plan.steps().iter().zip(launches) {
            let params = plan.params(step);
            assert_eq!(params.len(), values.len());
            for (param, value) in params.into_iter().zip(values) {
                assert!(param.cast::<u64>().is_aligned());
                // SAFETY: the plan holds this many bytes for the argument.
                assert_eq!(unsafe { std::slice::from_raw_parts(param.cast::<u8>(), value.len()) }, value);
            }
        }
    }

    #[test]
    fn refused_steps_leave_no_trace() {
        let mut plan = Plan::new();
        add_buffer(&mut plan, 'a', 10);
        plan.add_step(());
        let refused = plan.all_or_none(|plan| {
            add_buffer(plan, 'b', u64::MAX);
            plan.add_step(());
            add_buffer(plan, 'b', 20);
            Err(error!(ForeignResource, "refused"; ""))
        });
        refused.unwrap_err();
        plan.add_bytes(&[7]);
        add_buffer(&mut plan, 'c', 30);
        plan.add_step(());
        assert_eq!([names(&plan, 0..2), names(&plan, 1..2), names(&plan, 0..0)], ["ac", "c", ""]);
        assert_eq!([first_words(&plan, 0), first_words(&plan, 1)], [vec![10], vec![7, 30]]);
    }

    #[test]
    fn resolving_replaces_the_resources_parameters_and_no_other_bytes() {
        let mut plan = Plan::new();
        add_buffer(&mut plan, 'a', 0);
        plan.add_bytes(bytemuck::bytes_of(&[1u64, 2, 3]));
        bind(&mut plan, 8, 'b', 0);
        plan.add_step(());
        plan.resolve(|&name, _| Ok(Param::span(name.into(), 9))).unwrap();
        assert_eq!(first_words(&plan, 0), [97, 1]);
        assert_eq!(plan.arg(&plan.steps()[0], 1), bytemuck::bytes_of(&[1u64, 98, 3]));
    }
}
