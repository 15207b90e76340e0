//! An attempt to record: capturing the code, and turning each node into a step of the plan.

use super::launch::Launch;
use super::listed::Listed;
use super::memory::Transfer;
use super::{CaptureStream, Captures, Code};
use crate::Route;
use crate::bridge::{Api, Backend, Pass, Resource, Uses};
use crate::cuda::graph::{CaptureFailure, Graph, Node};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::kernel::Access;
use crate::param::{BufferView, ImageView, View};

fn check_addresses<B: Backend>(uses: &Uses<B>) -> Result<()> {
    for (resource, _) in uses {
        let Resource::Buffer(buffer) = resource else { continue };
        ensure!(B::has_one_address(buffer), RouteUnavailable,
            "one of the capture's buffers has another address when it is recorded";
            "make the device from Requirements::of, and have the bridge make the buffer");
    }
    Ok(())
}

/// Work that CUDA fails to describe can still be lent.
pub(super) fn unreadable(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Driver => {
            error!(RouteUnavailable, "CUDA does not describe the captured work: {}", error.problem(); "update the driver")
        }
        _ => error,
    }
}

impl From<CaptureFailure> for Error {
    fn from(failure: CaptureFailure) -> Self {
        match failure {
            CaptureFailure::ForbiddenCall => error!(RouteUnavailable,
                "the code allocates, synchronises or uses the legacy default stream";
                "queue all its work on the stream that it is given, with `thrust::cuda::par_nosync` for Thrust, and take \
                 temporary memory from the capture's scratch; an algorithm that returns a result, as `thrust::reduce` \
                 does, always waits, so use CUB's, which leaves it in a buffer"),
            CaptureFailure::OpenFork => error!(RouteUnavailable, "the code forks a stream that does not join again";
                "have the stream that it is given wait for an event at the end of the other"),
        }
    }
}

impl<A: Api> Captures<A> {
    /// Calls the code with nothing running, and adds its work to a pass. If this fails, the pass is as it was.
    ///
    /// # Safety
    /// The code is as [`Pass::capture`](crate::bridge::Pass::capture) requires.
    pub(super) unsafe fn record(
        &mut self,
        pass: &mut Pass<'_, A>,
        uses: &Uses<A::Backend>,
        code: Code<'_, A>,
    ) -> Result<()> {
        let Pass { gpu, plan, recorded_only, other_queue_family, .. } = pass;
        check_addresses(uses)?;
        let context = gpu.lend_context(Some(self.untracked.stream()))?.for_recording();
        let link = &context.link;
        let _current = link.context.enter()?;

        let make_block = |size| {
            let _relaxed = link.context.enter_relaxed()?;
            let buffer = gpu.backend.create_buffer(size)?;
            A::Backend::address(&buffer, link).map(|address| (buffer, address))
        };
        let pool = self.recorded_scratch.entry(*other_queue_family).or_default();
        pool.begin();
        let mut scratch = (&mut *pool, make_block);
        let stream = CaptureStream::new(self.untracked.stream(), Route::Recorded, &mut scratch);
        let captured = Graph::capture(context.cuda(), || code(&stream, &context))?;
        // cudarc keeps the error of a call that it cannot report, and would give it to the next. The code may have had
        // either `CudaContext`.
        if captured.is_err() {
            let _ = self.stream.context().check_err();
            let _ = self.untracked.stream().context().check_err();
        }
        let graph = captured?;

        let mut uses = uses.clone();
        uses.extend(pool.used().map(|block| (Resource::Buffer(block.clone()), Access::ReadWrite)));
        check_addresses(&uses)?;
        let listed = Listed::new(&uses, link, &mut self.ranges)?;
        let nodes = graph.nodes(&mut self.order).map_err(unreadable)?.map(|node| node.map_err(unreadable));
        let kernels = &mut self.kernels;
        kernels.check_libraries();

        let mut has_work = false;
        for node in nodes.clone() {
            let node = node?;
            has_work |= !matches!(node, Node::Empty);
            match node {
                Node::Kernel(node) => {
                    // SAFETY: the code keeps its kernels loaded, and this is the node's own.
                    let launch = unsafe { Launch::new(&node, kernels.original(node.function).map_err(unreadable)?) };
                    launch.check(&gpu.backend, &listed)?;
                }
                Node::Memset(memset) => _ = Transfer::of_memset(&gpu.backend, &listed, &memset)?,
                Node::Memcpy(copy) => _ = Transfer::of_memcpy(&gpu.backend, &listed, &copy)?,
                Node::Empty => {}
                Node::Other(what) => {
                    return Err(error!(RouteUnavailable, "the code queues work that is {what}";
                        "move that outside the capture, and take temporary memory from the capture's scratch"));
                }
            }
        }
        if !has_work {
            return Ok(());
        }
        plan.all_or_none(|plan| {
            // A pointer to a buffer can be anywhere, so the first step stands for the use of all.
            for used in &uses {
                let view = match used.0 {
                    Resource::Image(_) => View::Image(ImageView::Surface(0)),
                    Resource::Buffer(_) => View::Buffer(BufferView::START),
                };
                plan.reach(used.clone(), view);
            }
            for node in nodes {
                match node? {
                    Node::Kernel(node) => {
                        // SAFETY: the loop above has inspected the kernel, which is the node's own and is still loaded.
                        let (launch, twin) = unsafe {
                            let (original, twin) = kernels.with_twin(gpu, node.function)?;
                            (Launch::new(&node, original), twin)
                        };
                        launch.add_to(plan, &gpu.backend, &listed, twin)?;
                    }
                    Node::Memset(memset) => Transfer::of_memset(&gpu.backend, &listed, &memset)?.add_to(plan, gpu)?,
                    Node::Memcpy(copy) => Transfer::of_memcpy(&gpu.backend, &listed, &copy)?.add_to(plan, gpu)?,
                    Node::Empty | Node::Other(_) => {}
                }
            }
            Ok(())
        })?;
        plan.has_hidden_memory |= pool.used().next().is_some();
        if *recorded_only {
            pool.pin_used();
        }
        Ok(())
    }
}
