//! Host code as it is, in a pass: recorded where that is certain to do the same, and otherwise lent.

mod kernels;
mod launch;
mod listed;
mod memory;
mod record;
mod refusals;
mod scratch;
mod stream;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use parking_lot::Mutex;

use self::kernels::Kernels;
use self::refusals::Refusals;
use self::scratch::Pool;
pub use self::stream::CaptureStream;
use super::pass::{depends_on_route, on_neither_route};
use super::{Api, Backend, Bridge, BufferRef, DeferredDrop, Lend, LendContext, Pass, Resource, Uses};
use crate::cuda::{self, NodeOrder};
use crate::error::{Result, error};
use crate::{Reason, Report, Route};

/// The user's closure, with its resources bound.
type Code<'a, A> = &'a mut dyn FnMut(&CaptureStream<'_>, &LendContext<A>) -> Result<()>;

/// What a bridge keeps from one capture to the next.
pub(super) struct Captures<A: Api> {
    /// The per-thread default stream. CUDA reports any use of the legacy default stream while this one is captured, and
    /// orders the two when it is not. Code that was built with `--default-stream per-thread` needs no change at all.
    stream: Arc<CudaStream>,
    /// The same stream, for attempts. A slice's event that cudarc recorded in one could not be waited for afterwards.
    untracked: cuda::Context,
    kernels: Kernels<A>,
    refusals: Refusals,
    /// By [`Pass::other_queue_family`], since work on two queues may run at once.
    recorded_scratch: HashMap<Option<u32>, Pool<BufferRef<A::Backend>>>,
    lent_scratch: Pool<DeferredDrop<cuda::Linear, <A::Backend as Backend>::Queue>>,
    order: NodeOrder,
    ranges: Vec<Range<u64>>,
}

impl<A: Api> Captures<A> {
    /// Frees the scratch memory that no command buffer of the user's can hold.
    pub(super) fn trim(&mut self) {
        self.recorded_scratch.values_mut().for_each(Pool::trim);
        self.lent_scratch.trim();
    }
}

impl<A: Api> Bridge<A> {
    fn captures(&mut self) -> Result<Arc<Mutex<Captures<A>>>> {
        if let Some(captures) = &self.captures {
            return Ok(captures.clone());
        }
        let captures = Captures {
            stream: self.stream()?.context().per_thread_stream(),
            untracked: self.backend.link()?.context.untracked_per_thread_stream()?,
            kernels: Kernels::default(),
            refusals: Refusals::default(),
            recorded_scratch: HashMap::new(),
            lent_scratch: Pool::default(),
            order: NodeOrder::default(),
            ranges: Vec::new(),
        };
        Ok(self.captures.insert(Arc::new(Mutex::new(captures))).clone())
    }

    /// Gives captures the PTX or fatbin of kernels that the program loads at run time, as with `cuModuleLoadData` or
    /// NVRTC. It replaces any code that was given under this name. Kernels that nvcc has built into the program or its
    /// libraries need no such call.
    pub fn add_capture_code(&mut self, name: &str, code: impl AsRef<[u8]>) -> Result<()> {
        let captures = self.captures()?;
        let captures = &mut *captures.lock();
        captures.kernels.add_code(name, code.as_ref())?;
        captures.refusals.clear();
        Ok(())
    }
}

impl<A: Api> Pass<'_, A> {
    /// Adds ordinary CUDA host code to the pass: whatever `work` queues on the stream that it is given, through the
    /// runtime API, the driver API, Thrust or CUB. It gets the resources as a [loan](Bridge::lend) gives them.
    ///
    /// `work` is first called under CUDA's stream capture, in which nothing runs. Its kernels, memsets and copies are
    /// then recorded. If any is in doubt, `work` is **called again**, in a loan, and the launch's report says why. That
    /// loan happens at once, after the steps that the pass has so far. The next calls from the same place are lent with
    /// no attempt: 16 at first, and up to 4,096 while attempts keep failing.
    ///
    /// In an attempt, a CUDA call that allocates or synchronises fails. So does another thread's use of the legacy default
    /// stream, or its wait for the whole context.
    ///
    /// ```
    /// # use cuglass::{Result, cudarc::driver::sys::CUstream, vulkan::*};
    /// # unsafe fn simulate(_: CUstream, _: u64, _: u64) {}
    /// # fn frame(gpu: &mut Bridge, mut image: Image, mut cells: Buffer<f32>) -> Result<()> {
    /// let report = gpu.launch(|pass| unsafe {
    ///     pass.capture((&mut image, &mut cells), |stream, (image, cells)| {
    ///         simulate(stream.cu_stream(), image.surface(0)?.raw(), cells.raw());
    ///         Ok(())
    ///     })
    /// })?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Safety
    /// - The work is sound as CUDA code, and writes to no resource that is listed for reading only.
    /// - All of it goes to the given stream, to streams that fork from that and join it again, or to a default stream.
    /// - A cudarc stream that it makes is not kept for later calls, since one from an attempt tracks no slices.
    /// - A pointer that a kernel finds anywhere but in its arguments points into one of the resources. So does one that
    ///   is not aligned there. No kernel reaches pageable host memory.
    /// - What was given to [`Bridge::add_capture_code`] is the code that the program has loaded.
    #[track_caller]
    pub unsafe fn capture<R: Lend<A>>(
        &mut self,
        resources: R,
        work: impl for<'a> FnMut(&CaptureStream<'_>, R::Lent<'a>) -> Result<()>,
    ) -> Result<()> {
        let mut key = DefaultHasher::new();
        (Location::caller(), std::any::type_name_of_val(&work)).hash(&mut key);
        // SAFETY: this function has the same contract.
        unsafe { self.capture_keyed(key.finish(), resources, work) }
    }

    /// [`Pass::capture`] for a caller that passes on many pieces of code, as a binding to another language does. A
    /// failed attempt is remembered under `key`, and not under the place of the call.
    ///
    /// # Safety
    /// As for [`Pass::capture`].
    pub unsafe fn capture_keyed<R: Lend<A>>(
        &mut self,
        key: u64,
        resources: R,
        mut work: impl for<'a> FnMut(&CaptureStream<'_>, R::Lent<'a>) -> Result<()>,
    ) -> Result<()> {
        let mut uses = Uses::new();
        let held = resources.hold(&mut uses);
        let mut code = |stream: &CaptureStream<'_>, context: &LendContext<A>| work(stream, R::view(&held, context)?);
        // SAFETY: this function has the same contract.
        unsafe { self.capture_code(key, &uses, &mut code) }
    }

    /// # Safety
    /// As for [`Pass::capture`].
    unsafe fn capture_code(&mut self, key: u64, uses: &Uses<A::Backend>, code: Code<'_, A>) -> Result<()> {
        uses.iter().try_for_each(|(resource, _)| resource.check_not_lent(self.gpu.backend.queue()))?;
        let captures = self.gpu.captures()?;
        let captures = &mut *captures.lock();
        let must_record = self.recorded_only || self.gpu.backend.pinned_route() == Some(Route::Recorded);
        if let Err(reason) = self.gpu.backend.can_record() {
            return match must_record {
                true => Err(error!(RouteUnavailable, "the capture cannot be recorded: {reason}";
                    "run it with `launch`, and it will be lent")),
                false => self.lend_code(captures, uses, code, reason),
            };
        }
        if !must_record && let Some(reason) = captures.refusals.skip(key) {
            return self.lend_code(captures, uses, code, reason);
        }
        // SAFETY: the caller vouches for the code.
        match unsafe { captures.record(self, uses, code) } {
            Ok(()) => {
                captures.refusals.note_success(key);
                Ok(())
            }
            Err(refusal) if depends_on_route(&refusal) && !must_record => {
                if let Err(error) = self.gpu.backend.check_handoff(uses) {
                    return Err(on_neither_route(&refusal, error));
                }
                let reason = Reason::Capture(format!("{}; {}", refusal.problem(), refusal.remedy()).into());
                captures.refusals.note_failure(key, reason.clone());
                self.lend_code(captures, uses, code, reason)
            }
            Err(error) => Err(error),
        }
    }

    fn lend_code(
        &mut self,
        captures: &mut Captures<A>,
        uses: &Uses<A::Backend>,
        code: Code<'_, A>,
        reason: Reason,
    ) -> Result<()> {
        let context = self.gpu.lend_context(Some(&captures.stream))?;
        Resource::check_all_at_rest(uses, &context.queue)?;
        let route = context.link.route();
        let make_block = |size| {
            let memory = cuda::Linear::allocate(&context.link.context, size)?;
            let address = memory.address();
            Ok((DeferredDrop::new(&context.queue, memory), address))
        };
        captures.lent_scratch.begin();
        let mut scratch = (&mut captures.lent_scratch, make_block);
        let stream = CaptureStream::new(&captures.stream, route, &mut scratch);
        self.run_now(&context, uses, Report { route, reason }, || code(&stream, &context))
    }
}
