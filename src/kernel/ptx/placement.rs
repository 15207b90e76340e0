//! Decides which kernels of a module can be recorded, and where each variable lives.
//!
//! Vulkan gives no address of a module's variable, and a module that both APIs load has two of each. So:
//!
//! - A constant is kept on the host, and becomes a hidden parameter of each kernel that reads it.
//! - Any other variable, and a constant that cannot be a parameter, lives in the memory of one API alone. Kernels that
//!   share such a variable take one route.

use std::collections::{HashMap, HashSet};

use super::declaration::after_adding;
use super::outline::Outline;
use crate::kernel::Reason;
use crate::kernel::module::MAX_RECORDED_PARAM_BYTES;
use crate::kernel::names::readable;
use crate::kernel::route::first_cause;

/// One of the two places where a module is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// In the graphics API, for recording.
    Graphics,
    /// In CUDA, for streams.
    Cuda,
}

/// What is decided for a kernel. Symbols are given by their positions in the outline.
#[derive(Debug)]
pub(in crate::kernel) struct KernelPlacement {
    pub symbol: usize,
    /// Why it cannot be recorded.
    pub obstacle: Option<Reason>,
    pub required_block: Option<[u32; 3]>,
    pub is_cooperative: bool,
    /// The constants that follow its own parameters, in order.
    pub hidden_params: Vec<usize>,
    /// The user's variables that it reaches in memory.
    pub in_memory: Vec<usize>,
    /// Whether it may store the address of one of those, which means nothing on the other side.
    pub may_store_addresses: bool,
    /// All that it reaches, itself included.
    pub(super) reached: Vec<usize>,
}

#[derive(Debug)]
pub(in crate::kernel) struct Placement {
    pub kernels: Vec<KernelPlacement>,
    /// The side that holds each variable that some kernel reaches in memory.
    pub sides: HashMap<usize, Side>,
}

impl Placement {
    /// For a module that is loaded as it is, and of which nothing is recorded.
    pub fn unchanged(outline: &Outline<'_>) -> Self {
        Self::of(outline, false)
    }

    /// For a module that is rewritten, to record all that can be.
    pub fn for_recording(outline: &Outline<'_>) -> Self {
        Self::of(outline, true)
    }

    fn of(outline: &Outline<'_>, to_record: bool) -> Self {
        let is_kernel = |&symbol: &usize| outline.function(symbol).is_some_and(|function| function.is_kernel);
        let place = |symbol| KernelPlacement::of(outline, symbol, to_record);
        let mut kernels = Vec::from_iter((0..outline.symbols.len()).filter(is_kernel).map(place));
        keep_each_constant_in_one_place(outline, &mut kernels);
        if !can_move_constants(outline) {
            for kernel in &mut kernels {
                if kernel.in_memory.iter().any(|&variable| is_constant(outline, variable)) {
                    kernel.obstacle.get_or_insert(Reason::NeedsCuda("constant memory by its address".into()));
                }
            }
        }
        lend_those_that_share(outline, &mut kernels);
        let mut sides = HashMap::new();
        for kernel in &kernels {
            let side = if to_record && kernel.obstacle.is_none() { Side::Graphics } else { Side::Cuda };
            sides.extend(kernel.in_memory.iter().map(|&variable| (variable, side)));
        }
        Self { kernels, sides }
    }

    /// A reason why no kernel can be recorded, if none can.
    pub fn obstacle_to_all(&self) -> Option<&Reason> {
        let is_any_recorded = self.kernels.iter().any(|kernel| kernel.obstacle.is_none());
        first_cause(self.kernels.iter().filter_map(|kernel| kernel.obstacle.as_ref())).filter(|_| !is_any_recorded)
    }

    /// The variables that the graphics API holds, in the order of the numbers by which the accessor knows them.
    pub fn in_graphics(&self) -> Vec<usize> {
        let held = self.sides.iter().filter(|(_, side)| **side == Side::Graphics);
        let mut variables = Vec::from_iter(held.map(|(&variable, _)| variable));
        variables.sort_unstable();
        variables
    }
}

impl KernelPlacement {
    fn of(outline: &Outline<'_>, symbol: usize, to_record: bool) -> Self {
        let function = outline.function(symbol).expect("a kernel is a function");
        let reached = reached_from(outline, symbol);
        let functions = || reached.iter().filter_map(|&reached| outline.function(reached));
        let hidden_params = if to_record { as_parameters(outline, symbol, &reached) } else { Vec::new() };
        let is_in_memory = |reached: &usize| is_users(outline, *reached) && !hidden_params.contains(reached);
        let in_memory = Vec::from_iter(reached.iter().copied().filter(is_in_memory));

        let needs_cuda = reached.iter().find_map(|&reached| outline.symbols[reached].needs_cuda.as_deref());
        let is_oversized = function.param_bytes > MAX_RECORDED_PARAM_BYTES;
        let needs_cuda = needs_cuda
            .or(is_oversized.then_some("more than 4 KiB of kernel parameters"))
            .or_else(|| has_cycle(outline, &reached).then_some("a call stack (for recursion)"));
        Self {
            symbol,
            obstacle: needs_cuda.map(|what| Reason::NeedsCuda(what.into())),
            required_block: function.required_block,
            is_cooperative: functions().any(|function| function.uses_workspace),
            may_store_addresses: functions().any(|function| function.makes_pointers),
            hidden_params,
            in_memory,
            reached,
        }
    }
}

pub(super) fn is_constant(outline: &Outline<'_>, symbol: usize) -> bool {
    outline.variable(symbol).is_some_and(|variable| variable.is_constant())
}

/// Whether the module's constants can become global variables. They cannot if it holds the address of one in 32 bits,
/// or asks whether a pointer is to one.
fn can_move_constants(outline: &Outline<'_>) -> bool {
    let names_constant = |name| outline.positions.get(name).is_some_and(|&named| is_constant(outline, named));
    (0..outline.symbols.len()).filter_map(|symbol| outline.function(symbol)).all(|function| {
        let asks = function.on_constants.iter().any(|instruction| instruction.starts_with("isspacep."));
        !asks && !function.narrow_addresses.iter().any(names_constant)
    })
}

/// Takes a constant out of every kernel's parameters if any kernel reads it from memory. Their other constants then
/// follow it.
fn keep_each_constant_in_one_place(outline: &Outline<'_>, kernels: &mut [KernelPlacement]) {
    let mut takers: HashMap<usize, Vec<usize>> = HashMap::new();
    for (index, kernel) in kernels.iter().enumerate() {
        for &constant in &kernel.hidden_params {
            takers.entry(constant).or_default().push(index);
        }
    }
    let mut unvisited = Vec::from_iter(kernels.iter().flat_map(|kernel| &kernel.in_memory).copied());
    while let Some(variable) = unvisited.pop() {
        for taker in takers.remove(&variable).unwrap_or_default() {
            let kernel = &mut kernels[taker];
            for constant in std::mem::take(&mut kernel.hidden_params) {
                if is_users(outline, constant) {
                    kernel.in_memory.push(constant);
                    unvisited.push(constant);
                }
            }
        }
    }
}

/// Whether a symbol is a variable that the compiler did not make for itself.
fn is_users(outline: &Outline<'_>, symbol: usize) -> bool {
    outline.variable(symbol).is_some_and(|variable| !variable.is_compilers())
}

/// A symbol, followed by all that it names, directly or through others.
pub(super) fn reached_from(outline: &Outline<'_>, first: usize) -> Vec<usize> {
    let mut reached = vec![first];
    let mut seen = HashSet::from([first]);
    let mut next = 0;
    while let Some(&symbol) = reached.get(next) {
        reached.extend(outline.symbols[symbol].mentions.iter().filter(|&&mentioned| seen.insert(mentioned)));
        next += 1;
    }
    reached
}

/// The constants that a kernel takes as parameters. An instruction does not say which constant it reads, so these
/// are all that it reaches, or none.
fn as_parameters(outline: &Outline<'_>, kernel: usize, reached: &[usize]) -> Vec<usize> {
    let function = outline.function(kernel).expect("a kernel is a function");
    let constants = Vec::from_iter(reached.iter().copied().filter(|&symbol| is_constant(outline, symbol)));
    let variables = || constants.iter().filter_map(|&constant| outline.variable(constant));
    let has_no_constants = |&other: &usize| {
        let names_one = outline.symbols[other].mentions.iter().any(|&mentioned| is_constant(outline, mentioned));
        !names_one && outline.function(other).is_none_or(|callee| callee.on_constants.is_empty())
    };
    let bytes = variables().fold(function.param_bytes, |bytes, variable| after_adding(bytes, &variable.declaration));
    let can_be_passed = variables().any(|variable| !variable.is_compilers())
        && bytes <= MAX_RECORDED_PARAM_BYTES
        // Only the kernel itself can read its parameters, and only by loading from them.
        && reached[1..].iter().all(has_no_constants)
        && function.on_constants.iter().all(|instruction| instruction.starts_with("ld."))
        && variables().all(|variable| variable.declaration.size > 0 && variable.declaration.initial_bytes().is_some());
    if can_be_passed { constants } else { Vec::new() }
}

/// Peels off symbols that nothing left names. Whatever remains is on or below a cycle.
fn has_cycle(outline: &Outline<'_>, symbols: &[usize]) -> bool {
    let mut callers: HashMap<usize, usize> = symbols.iter().map(|&symbol| (symbol, 0)).collect();
    for &callee in symbols.iter().flat_map(|&symbol| &outline.symbols[symbol].mentions) {
        *callers.entry(callee).or_default() += 1;
    }
    let mut free = Vec::from_iter(symbols.iter().copied().filter(|symbol| callers[symbol] == 0));
    while let Some(symbol) = free.pop() {
        for &callee in &outline.symbols[symbol].mentions {
            let count = callers.entry(callee).or_default();
            *count -= 1;
            if *count == 0 {
                free.push(callee);
            }
        }
    }
    callers.values().any(|&count| count > 0)
}

/// Gives an obstacle to each kernel that shares a variable in memory with one that has an obstacle.
fn lend_those_that_share(outline: &Outline<'_>, kernels: &mut [KernelPlacement]) {
    let mut users: HashMap<usize, Vec<usize>> = HashMap::new();
    for (index, kernel) in kernels.iter().enumerate() {
        for &variable in &kernel.in_memory {
            users.entry(variable).or_default().push(index);
        }
    }
    let mut unvisited = Vec::from_iter((0..kernels.len()).filter(|&index| kernels[index].obstacle.is_some()));
    while let Some(lent) = unvisited.pop() {
        let name_of = |symbol: usize| readable(outline.symbols[symbol].name).into();
        for variable in kernels[lent].in_memory.clone() {
            for user in users.remove(&variable).unwrap_or_default() {
                if kernels[user].obstacle.is_none() {
                    let reason =
                        Reason::SharedVariable { variable: name_of(variable), kernel: name_of(kernels[lent].symbol) };
                    kernels[user].obstacle = Some(reason);
                    unvisited.push(user);
                }
            }
        }
    }
}
