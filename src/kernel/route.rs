//! The ways to run a kernel, and why one was taken.

use std::fmt;
use std::sync::Arc;

use crate::error::{Result, ensure, error};

/// The remedy for what only the recorded route cannot do.
pub(crate) const LEND_INSTEAD: &str = "run the kernel with `launch` and no pinned route, and it will be lent";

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

/// Decides whether a bridge stages, and gives the reason if it does. `sharing` says whether the two APIs can share
/// memory.
pub(crate) fn staging_reason(pinned: Option<Route>, allow_staged: bool, sharing: Result<()>) -> Result<Option<Reason>> {
    match (pinned, sharing) {
        (Some(Route::Staged), _) => Ok(Some(Reason::Pinned)),
        (_, Ok(())) => Ok(None),
        (None, Err(error)) if allow_staged => Ok(Some(Reason::Device(error.problem().into()))),
        (_, Err(error)) => Err(error),
    }
}

/// Decides a module's route. `on_stream` is the route of the bridge's stream. `record` gives the module to the
/// graphics API, or says why that cannot be done; it is called only if the pin allows recording.
pub(crate) fn choose_route<R>(
    module: &str,
    pinned: Option<Route>,
    on_stream: Route,
    record: impl FnOnce() -> Result<R, Reason>,
) -> Result<(Option<R>, Report)> {
    if let Some(route @ (Route::Lent | Route::Staged)) = pinned {
        ensure!(route == on_stream, RouteUnavailable, "{module} cannot take the {route} route";
            "this bridge's stream takes the {on_stream} route; its options decide that");
        return Ok((None, Report { route, reason: Reason::Pinned }));
    }
    match record() {
        Ok(recorded) => {
            let reason = if pinned.is_some() { Reason::Pinned } else { Reason::Recordable };
            Ok((Some(recorded), Report { route: Route::Recorded, reason }))
        }
        Err(reason) if pinned.is_some() => Err(error!(RouteUnavailable, "{module} cannot be recorded: {reason}";
            "leave its route unpinned, and it will be {on_stream}")),
        Err(reason) => Ok((None, Report { route: on_stream, reason })),
    }
}

/// Of several kernels' reasons, the first that does not merely point to another kernel.
pub(crate) fn first_cause<'a>(reasons: impl IntoIterator<Item = &'a Reason>) -> Option<&'a Reason> {
    reasons.into_iter().find(|reason| !matches!(reason, Reason::SharedVariable { .. }))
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
        error!(InvalidValue, "{variable} cannot be {value:?}"; "unset it, or choose from {}", names.join(", "))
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

/// Why a kernel is on its route.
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
    /// The kernel uses what only CUDA provides, such as `printf`. The text names it.
    NeedsCuda(Arc<str>),
    /// The kernel shares a variable with one that cannot be recorded.
    SharedVariable {
        /// The variable's name.
        variable: Arc<str>,
        /// The other kernel's name.
        kernel: Arc<str>,
    },
    /// The kernel can be recorded, but not with the arguments or the shared memory of this launch. The text says why.
    Launch(Arc<str>),
    /// Something in a capture is in doubt. The text names it, and gives the remedy.
    Capture(Arc<str>),
    /// The module was loaded for more than 48 KiB of shared memory.
    SharedMemory,
    /// The driver refused the module as it was given for recording. The text is its error.
    Refused(Arc<str>),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Recordable => f.write_str("the device and the module both allow recording"),
            Self::Pinned => f.write_str("the route is pinned"),
            Self::Device(why) | Self::Launch(why) | Self::Capture(why) => f.write_str(why),
            Self::NoPtx => f.write_str("the module has no PTX for this driver, and only PTX can be recorded"),
            Self::NeedsCuda(what) => write!(f, "the kernel uses {what}, which only CUDA provides"),
            Self::SharedVariable { variable, kernel } => {
                write!(f, "the kernel shares `{variable}` with `{kernel}`, which cannot be recorded")
            }
            Self::SharedMemory => f.write_str("the module asks for more than 48 KiB of shared memory"),
            Self::Refused(error) => write!(f, "the driver refused to record the module: {error}"),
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

#[cfg(test)]
mod tests {
    use super::Route::*;
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_bridge_stages_only_when_pinned_or_allowed_and_forced() {
        let apart = || Err(error!(NoDevice, "two GPUs"; ""));
        let decide = |pinned, allowed, sharing| staging_reason(pinned, allowed, sharing).map_err(|error| error.kind());
        assert_eq!(decide(None, true, Ok(())), Ok(None));
        assert_eq!(decide(Some(Staged), false, Ok(())), Ok(Some(Reason::Pinned)));
        assert_eq!(decide(Some(Staged), false, apart()), Ok(Some(Reason::Pinned)));
        assert_eq!(decide(None, true, apart()), Ok(Some(Reason::Device("two GPUs".into()))));
        assert_eq!(decide(None, false, apart()), Err(ErrorKind::NoDevice));
        assert_eq!(decide(Some(Lent), true, apart()), Err(ErrorKind::NoDevice));
        assert_eq!(decide(Some(Recorded), true, apart()), Err(ErrorKind::NoDevice));
    }

    #[test]
    fn a_module_takes_the_fastest_route_that_it_can_or_exactly_its_pin() {
        let decide = |pinned, on_stream, recording: Result<(), Reason>| {
            let (recorded, Report { route, reason }) = choose_route("m", pinned, on_stream, || recording).ok()?;
            assert_eq!(recorded.is_some(), route == Recorded);
            Some((route, reason))
        };
        assert_eq!(decide(None, Lent, Ok(())), Some((Recorded, Reason::Recordable)));
        assert_eq!(decide(None, Lent, Err(Reason::NoPtx)), Some((Lent, Reason::NoPtx)));
        assert_eq!(decide(None, Staged, Err(Reason::NoPtx)), Some((Staged, Reason::NoPtx)));
        assert_eq!(decide(Some(Recorded), Lent, Ok(())), Some((Recorded, Reason::Pinned)));
        assert_eq!(decide(Some(Recorded), Lent, Err(Reason::NoPtx)), None);
        assert_eq!(decide(Some(Lent), Lent, Ok(())), Some((Lent, Reason::Pinned)));
        assert_eq!(decide(Some(Lent), Staged, Ok(())), None);
        assert_eq!(decide(Some(Staged), Lent, Ok(())), None);
    }
}
