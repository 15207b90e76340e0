//! Reads from PTX what the driver does not report, and rewrites it so that recorded kernels' variables can be set.

mod dataflow;
mod declaration;
mod extract;
mod outline;
mod placement;
mod rewrite;
#[cfg(test)]
mod tests;
mod tokens;

pub(crate) use self::dataflow::{HandleKind, Place, ReadAs, Word};
pub(crate) use self::extract::Extract;
pub(super) use self::extract::kernel_symbols;
pub(super) use self::outline::Outline;
pub(crate) use self::placement::Side;
pub(super) use self::placement::{KernelPlacement, Placement};
pub(super) use self::rewrite::ACCESSOR;
