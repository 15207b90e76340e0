//! Rewrites PTX to suit a placement. Every line keeps its number.

use std::collections::HashSet;
use std::fmt::Write;
use std::ops::Range;

use super::outline::{Kind, Outline};
use super::placement::{KernelPlacement, Placement, is_constant};
use super::tokens::span;
use crate::kernel::module::MAX_RECORDED_PARAM_BYTES;

/// The kernel that is added to read and write the variables that the graphics API holds.
pub(crate) const ACCESSOR: &str = "cuglass_access_variable";
/// The size of the accessor's parameters before the bytes to write.
const ACCESSOR_HEADER_BYTES: usize = 32;

/// A range of the text, and what takes its place.
pub(super) type Edit = (Range<usize>, String);

impl Placement {
    /// The PTX for CUDA, if it differs from the original. The graphics API runs the same code, so the limits that CUDA
    /// reports hold for both.
    pub fn ptx_for_cuda(&self, outline: &Outline<'_>) -> Option<String> {
        let edits = self.edits(outline);
        let accessor = self.accessor(outline);
        (!edits.is_empty() || accessor.is_some()).then(|| apply(outline.ptx, edits) + &accessor.unwrap_or_default())
    }

    /// The PTX for the graphics API: that for CUDA, less what only CUDA can have.
    pub fn ptx_for_graphics(&self, outline: &Outline<'_>) -> String {
        let mut edits = self.edits(outline);
        let is_any_lent = self.kernels.iter().any(|kernel| kernel.obstacle.is_some());
        if is_any_lent || outline.symbols.iter().any(|symbol| symbol.needs_cuda.is_some()) {
            let recorded = self.kernels.iter().filter(|kernel| kernel.obstacle.is_none());
            edits.extend(removing_all_but(outline, recorded.flat_map(|kernel| &kernel.reached).copied()));
        }
        apply(outline.ptx, edits) + &self.accessor(outline).unwrap_or_default()
    }

    fn edits(&self, outline: &Outline<'_>) -> Vec<Edit> {
        let mut edits = Vec::new();
        let with_params = Vec::from_iter(self.kernels.iter().filter(|kernel| !kernel.hidden_params.is_empty()));
        for kernel in &with_params {
            pass_constants(outline, kernel, &mut edits);
        }
        // No kernel can write to constant memory, so the accessor needs it to be global.
        if self.in_graphics().into_iter().any(|variable| is_constant(outline, variable)) {
            let is_done: HashSet<usize> = with_params.iter().map(|kernel| kernel.symbol).collect();
            for (_, symbol) in outline.symbols.iter().enumerate().filter(|(symbol, _)| !is_done.contains(symbol)) {
                let tokens = match &symbol.kind {
                    Kind::External => &[],
                    Kind::Function(function) => &function.on_constants[..],
                    Kind::Variable(variable) => std::slice::from_ref(&variable.space),
                };
                edits.extend(tokens.iter().map(|token| (span(outline.ptx, token), token.replace(".const", ".global"))));
            }
        }
        edits
    }

    /// A kernel with a thread for each byte. `mode` is 0 to write `data` to a variable, 1 to write `buffer` to it, and
    /// 2 to read it into `buffer`.
    fn accessor(&self, outline: &Outline<'_>) -> Option<String> {
        let variables = Vec::from_iter(self.in_graphics().into_iter().filter_map(|symbol| outline.variable(symbol)));
        let largest = variables.iter().map(|variable| variable.declaration.size).max()?;
        let data_bytes = largest.clamp(1, MAX_RECORDED_PARAM_BYTES - ACCESSOR_HEADER_BYTES);
        let mut choose = String::new();
        for (number, variable) in variables.iter().enumerate() {
            let name = variable.declaration.name;
            let _ = writeln!(choose, "setp.eq.u32 %is, %number, {number};\n@%is mov.u64 %variable, {name};");
        }
        Some(format!(
            "
.visible .entry {ACCESSOR}(.param .u64 $buffer, .param .u64 $offset, .param .u64 $count, .param .u32 $number,
    .param .u32 $mode, .param .align 8 .b8 $data[{data_bytes}])
{{
.reg .pred %is;
.reg .b16 %byte;
.reg .b32 %block, %threads, %thread, %number, %mode;
.reg .b64 %index, %count, %offset, %variable, %buffer, %data;
mov.u32 %block, %ctaid.x;
mov.u32 %threads, %ntid.x;
mov.u32 %thread, %tid.x;
cvt.u64.u32 %index, %thread;
mad.wide.u32 %index, %block, %threads, %index;
ld.param.u64 %count, [$count];
setp.ge.u64 %is, %index, %count;
@%is ret;
ld.param.u32 %number, [$number];
mov.u64 %variable, 0;
{choose}ld.param.u64 %offset, [$offset];
add.u64 %variable, %variable, %offset;
add.u64 %variable, %variable, %index;
ld.param.u64 %buffer, [$buffer];
add.u64 %buffer, %buffer, %index;
mov.u64 %data, $data;
add.u64 %data, %data, %index;
ld.param.u32 %mode, [$mode];
setp.eq.u32 %is, %mode, 0;
@%is ld.param.u8 %byte, [%data];
setp.eq.u32 %is, %mode, 1;
@%is ld.global.u8 %byte, [%buffer];
setp.eq.u32 %is, %mode, 2;
@%is ld.global.u8 %byte, [%variable];
@%is st.global.u8 [%buffer], %byte;
@!%is st.global.u8 [%variable], %byte;
ret;
}}
"
        ))
    }
}

/// Appends a parameter to a kernel for each of its constants, and has it read those in their place.
fn pass_constants(outline: &Outline<'_>, kernel: &KernelPlacement, edits: &mut Vec<Edit>) {
    let ptx = outline.ptx;
    let function = outline.function(kernel.symbol).expect("a kernel is a function");
    let constants = kernel.hidden_params.iter().filter_map(|&constant| outline.variable(constant));
    let constants = Vec::from_iter(constants.map(|constant| &constant.declaration));
    let params =
        constants.iter().map(|own| format!(".param .align {} .b8 {}$param[{}]", own.align, own.name, own.size));
    let params = Vec::from_iter(params).join(", ");
    edits.push(match function.params_end {
        Some(bracket) if function.param_bytes > 0 => (span(ptx, bracket), format!(", {params})")),
        Some(bracket) => (span(ptx, bracket), format!("{params})")),
        None => {
            let name = outline.symbols[kernel.symbol].name;
            (span(ptx, name), format!("{name}({params})"))
        }
    });
    let names: HashSet<&str> = constants.iter().map(|constant| constant.name).collect();
    let mentions = function.names.iter().filter(|name| names.contains(*name));
    edits.extend(mentions.map(|name| (span(ptx, name), format!("{name}$param"))));
    edits.extend(function.on_constants.iter().map(|load| (span(ptx, load), load.replace(".const", ".param"))));
}

/// The edits that leave only these symbols in a module.
pub(super) fn removing_all_but(outline: &Outline<'_>, kept: impl Iterator<Item = usize>) -> Vec<Edit> {
    // One statement can declare several variables.
    let needed: HashSet<_> = kept.flat_map(|symbol| &outline.symbols[symbol].spans).collect();
    let unneeded = outline.symbols.iter().flat_map(|symbol| &symbol.spans).filter(|span| !needed.contains(span));
    unneeded.map(|span| (span.clone(), outline.ptx[span.clone()].matches('\n').collect())).collect()
}

/// Makes edits. One that lies inside another is left out.
pub(super) fn apply(ptx: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
    let mut rewritten = String::with_capacity(ptx.len());
    let mut done = 0;
    for (span, text) in edits {
        if span.start >= done {
            rewritten += &ptx[done..span.start];
            rewritten += &text;
            done = span.end;
        }
    }
    rewritten + &ptx[done..]
}
