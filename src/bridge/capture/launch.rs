//! A captured launch as a recorded one.

use smallvec::SmallVec;

use super::kernels::Twin;
use super::listed::Listed;
use super::record::unreadable;
use crate::bridge::{Api, Backend, Plan};
use crate::cuda::graph::{self, KernelNode};
use crate::error::{Error, ErrorKind, Result, error};
use crate::kernel::{ForeignFunction, HandleKind, INLINE_RESOURCES, Place, ReadAs};
use crate::param::Param;

/// No memory lies outside these addresses, so most numbers need no question to the driver.
const ADDRESSES: std::ops::Range<u64> = 1 << 16..1 << 57;

/// A launch with its kernel.
pub(super) struct Launch<'a> {
    node: &'a KernelNode<'a>,
    function: &'a ForeignFunction,
}

/// Whether CUDA has memory at an address, or ending there, as that of a reverse iterator does.
fn is_known_to_cuda(address: u64) -> bool {
    ADDRESSES.contains(&address) && (graph::has_memory_at(address) || graph::has_memory_at(address - 1))
}

/// The refusal of a pointer to none of the capture's buffers. `subject` ends in a verb, as "the memset writes to".
pub(super) fn unlisted<B: Backend>(backend: &B, subject: &str, address: u64) -> Error {
    if backend.is_in_heap(address) {
        error!(RouteUnavailable, "{subject} memory of the bridge's that is outside the capture's buffers";
            "list each buffer among the capture's resources, and keep within them")
    } else if is_known_to_cuda(address) {
        error!(RouteUnavailable, "{subject} memory that only CUDA has";
            "keep the data in one of the bridge's buffers, and take temporary memory from the capture's scratch")
    } else {
        error!(RouteUnavailable, "{subject} host memory or an address with no memory"; "keep the data in one of the bridge's buffers")
    }
}

impl<'a> Launch<'a> {
    /// # Safety
    /// The function is the node's.
    pub unsafe fn new(node: &'a KernelNode<'a>, function: &'a ForeignFunction) -> Self {
        Self { node, function }
    }

    fn argument(&self, index: usize) -> &'a [u8] {
        let (offset, size) = self.function.params[index];
        // SAFETY: CUDA gave this offset and size for this parameter of the node's function.
        unsafe { self.node.argument(index, offset, size) }
    }

    fn word(&self, Place { param, offset }: Place) -> u64 {
        bytemuck::pod_read_unaligned(&self.argument(param)[offset..][..8])
    }

    fn describe(&self, param: usize) -> String {
        format!("parameter {} of `{}`", param + 1, self.function.brief_name())
    }

    /// Makes the checks that need no PTX, so that most refusals come before anything is compiled.
    pub fn check<B: Backend>(&self, backend: &B, listed: &Listed<'_, B>) -> Result<()> {
        if let Some(what) = self.node.needs_cuda().map_err(unreadable)? {
            return Err(error!(RouteUnavailable,
                "kernel `{}` uses {what}, which only CUDA provides", self.function.brief_name();
                "do without that, or queue the kernel in a capture of its own"));
        }
        for param in self.function.signature.pointers() {
            let address = self.word(Place { param, offset: 0 });
            if address != 0 && !listed.holds(address, 0) {
                return Err(unlisted(backend, &format!("{} points to", self.describe(param)), address));
            }
        }
        Ok(())
    }

    /// Looks for pointers among the parameters whose types do not tell, such as Thrust's iterators.
    fn check_words<A: Api>(&self, backend: &A::Backend, listed: &Listed<'_, A::Backend>, twin: &Twin<A>) -> Result<()> {
        for word in &twin.words {
            let address = self.word(word.place);
            if address == 0 || listed.holds(address, 0) {
                continue;
            }
            let is_pointer = match word.read_as {
                ReadAs::Pointer => true,
                ReadAs::Bits => is_known_to_cuda(address),
                // The heap's addresses are low enough for two small integers to spell one.
                ReadAs::Numbers => !backend.is_in_heap(address) && is_known_to_cuda(address),
            };
            let param = word.place.param;
            if is_pointer && !self.function.signature.is_only_a_number(param, self.argument(param)) {
                return Err(unlisted(backend, &format!("{} points to", self.describe(param)), address));
            }
        }
        Ok(())
    }

    /// Adds the launch to a plan, with the recorded route's handles in place of CUDA's.
    pub fn add_to<A: Api>(
        &self,
        plan: &mut Plan<A::Backend>,
        backend: &A::Backend,
        listed: &Listed<'_, A::Backend>,
        twin: &Twin<A>,
    ) -> Result<()> {
        self.check_words(backend, listed, twin)?;
        let mut members = SmallVec::<[_; INLINE_RESOURCES]>::new();
        for &(place, kind) in &twin.handles {
            // Code passes 0 for an object that the kernel will not use.
            let handle = self.word(place);
            if handle == 0 {
                continue;
            }
            let (value, given) = listed.view_of(handle, kind)?.ok_or_else(|| {
                let kind = if kind == HandleKind::Surface { "surface" } else { "texture" };
                error!(RouteUnavailable, "{} is a {kind} object that only CUDA has", self.describe(place.param);
                    "take it from an image or a buffer that is among the capture's resources")
            })?;
            // The kernel header's structs have more to replace than the handle.
            let full_size = value.kind().full_size();
            let is_full = self.argument(place.param)[place.offset..].starts_with(given.bytes(full_size));
            let size = if is_full { full_size } else { Param::BARE_SIZE };
            members.push((place.param, place.offset..place.offset + size, value));
        }
        let arguments = (0..self.function.params.len()).map(|index| self.argument(index));
        let added = twin.kernel.add_captured(plan, self.node.config, arguments, &members);
        // CUDA has taken the launch, so whatever the twin cannot do is a reason to lend.
        added.map_err(|error| match error.kind() {
            ErrorKind::LaunchShape | ErrorKind::SharedMemory => {
                Error::new(ErrorKind::RouteUnavailable, error.problem(), error.remedy())
            }
            _ => error,
        })
    }
}
