//! Reads from PTX what the driver does not report, and rewrites it so that recorded kernels' variables can be set.

mod declaration;
mod outline;
mod placement;
mod rewrite;
#[cfg(test)]
mod tests;
mod tokens;

pub(super) use self::outline::Outline;
pub(crate) use self::placement::Side;
pub(super) use self::placement::{KernelPlacement, Placement};
pub(super) use self::rewrite::ACCESSOR;
