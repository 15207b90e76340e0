//! The ways to run a kernel, and why one was taken.

use std::fmt;
use std::sync::Arc;

use crate::error::{Result, error};

/// How a kernel reaches graphics memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Route {
    /// In a Vulkan command buffer, with no switch between contexts.
    Recorded,
    /// On the CUDA stream, in shared memory, ordered by the GPU.
    Lent,
    /// On the CUDA stream, in a copy that travels through host memory.
    Staged,
}

impl Route {
    /// The route that the program pins or, if it pins none, the one that `CUGLASS_ROUTE` names.
    pub(crate) fn pinned(by_program: Option<Self>) -> Result<Option<Self>> {
        match by_program {
            Some(route) => Ok(Some(route)),
            None => choice_from_env(
                "CUGLASS_ROUTE",
                &[Self::Recorded, Self::Lent, Self::Staged].map(|route| (route.to_string(), route)),
            ),
        }
    }

    /// Whether a bridge with this pin may record, and so needs the extensions for that.
    pub(crate) fn may_record(pinned: Option<Self>) -> bool {
        matches!(pinned, None | Some(Self::Recorded))
    }
}

/// The choice that an environment variable names, in any case. An empty variable counts as unset.
pub(crate) fn choice_from_env<T: Copy>(variable: &str, choices: &[(String, T)]) -> Result<Option<T>> {
    let value = std::env::var_os(variable).unwrap_or_default();
    let value = value.to_string_lossy();
    if value.trim().is_empty() {
        return Ok(None);
    }
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value.trim()));
    chosen.map(|&(_, choice)| Some(choice)).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| name.as_str()).collect();
        error!(RouteUnavailable, "{variable} cannot be {value:?}"; "unset it, or choose from {}", names.join(", "))
    })
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Recorded => "recorded",
            Self::Lent => "lent",
            Self::Staged => "staged",
        })
    }
}

/// Why a module is on its route.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// Nothing stands in the way of recording.
    Recordable,
    /// The options named this route.
    Pinned,
    /// The device cannot record kernels. The text says why.
    Device(Arc<str>),
    /// The module is a cubin, or a fatbin with no PTX that this driver takes.
    NoPtx,
    /// The module uses what only CUDA provides, such as `printf`. The text names it.
    NeedsCuda(Arc<str>),
    /// The module was loaded for more than 48 KiB of shared memory.
    SharedMemory,
    /// Vulkan refused a module that CUDA took. The text is its error.
    Refused(Arc<str>),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Recordable => f.write_str("the device and the module both allow recording"),
            Self::Pinned => f.write_str("the route is pinned"),
            Self::Device(why) => f.write_str(why),
            Self::NoPtx => f.write_str("the module has no PTX for this driver, and only PTX can be recorded"),
            Self::NeedsCuda(what) => write!(f, "the module uses {what}, which only CUDA provides"),
            Self::SharedMemory => f.write_str("the module asks for more than 48 KiB of shared memory"),
            Self::Refused(error) => write!(f, "Vulkan refused the module: {error}"),
        }
    }
}

/// The slowest route that a launch took, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The route.
    pub route: Route,
    /// Why it was taken.
    pub reason: Reason,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.route, self.reason)
    }
}
