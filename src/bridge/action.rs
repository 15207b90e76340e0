//! What the steps of a plan do.

use cudarc::driver::LaunchConfig;
use cudarc::driver::sys::CUdeviceptr;

use super::{Backend, ModuleRef, Resource};
use crate::kernel::{self, Side};
use crate::{Reason, Report};

pub(crate) type Plan<B> = kernel::Plan<Action<B>, Resource<B>>;
pub(crate) type Step<B> = kernel::Step<Action<B>>;

pub struct Action<B: Backend> {
    pub(crate) module: ModuleRef<B>,
    /// Whether it is recorded, or runs on the stream.
    pub(crate) side: Side,
    pub(crate) work: Work,
}

pub(crate) enum Work {
    /// Runs one of the module's functions. One that is usually recorded has a reason if it is on the stream.
    Launch { function: usize, config: LaunchConfig, lent_for: Option<Reason> },
    /// Writes the second argument to the buffer that is the first.
    Store,
    /// Writes the only argument to a variable that CUDA holds, at this address.
    Write(CUdeviceptr),
}

impl<B: Backend> Action<B> {
    /// The route of a launch, and why it takes that.
    pub(crate) fn report(&self) -> Option<Report> {
        match &self.work {
            Work::Launch { lent_for: Some(reason), .. } => {
                Some(Report { route: self.module.link.route(), reason: reason.clone() })
            }
            Work::Launch { function, .. } => Some(self.module.reports[*function].clone()),
            Work::Store | Work::Write(_) => None,
        }
    }
}
