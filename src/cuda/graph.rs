//! Capturing a stream's work in a graph, and reading the graph's nodes.

use std::ffi::{c_uint, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;

use cudarc::driver::LaunchConfig;
use cudarc::driver::sys::{self, CUresult};

use super::Context;
use super::driver::{self, check, cu};
use super::node_order::NodeOrder;
use crate::error::{ErrorKind, Result};

// `CUgraphNodeType`, `CUlaunchAttributeID` and the keys of a launch's `extra`. cudarc has some only for later toolkits.
const KERNEL_NODE: u32 = 0;
const MEMCPY_NODE: u32 = 1;
const MEMSET_NODE: u32 = 2;
const HOST_NODE: u32 = 3;
const EMPTY_NODE: u32 = 5;
const EVENT_WAIT_NODE: u32 = 6;
const EVENT_RECORD_NODE: u32 = 7;
const ALLOCATION_NODE: u32 = 10;
const FREE_NODE: u32 = 11;
const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
const EXTRA_END: usize = 0;
const EXTRA_BUFFER_POINTER: usize = 1;

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
pub(crate) struct KernelNodeParams {
    function: sys::CUfunction,
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    params: *const *const u8,
    extra: *const *const u8,
    kernel: *mut c_void,
    context: sys::CUcontext,
}

/// `CUlaunchAttributeValue`, a union of 64 bytes.
#[derive(Default)]
#[repr(C, align(8))]
pub(crate) struct AttributeValue([u32; 16]);

/// Work that was captured, and that nothing has run.
pub(crate) struct Graph(sys::CUgraph);

/// Why CUDA gave no graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CaptureFailure {
    /// The code made a call that cannot be captured.
    ForbiddenCall,
    /// A stream that forked from the captured one did not join it again.
    OpenFork,
}

/// One piece of captured work.
pub(crate) enum Node<'a> {
    Kernel(KernelNode<'a>),
    Memset(sys::CUDA_MEMSET_NODE_PARAMS),
    Memcpy(sys::CUDA_MEMCPY3D),
    /// It only orders others.
    Empty,
    /// The text says what it is.
    Other(&'static str),
}

/// A captured launch.
pub(crate) struct KernelNode<'a> {
    pub function: sys::CUfunction,
    pub config: LaunchConfig,
    raw: sys::CUgraphNode,
    arguments: Arguments,
    _graph: PhantomData<&'a Graph>,
}

/// The two ways in which a launch gives its arguments.
enum Arguments {
    /// A pointer to each.
    Table(*const *const u8),
    /// All of them, each at its parameter's offset.
    Packed(*const u8),
}

impl<'a> KernelNode<'a> {
    /// What it was launched with that only CUDA provides.
    pub fn needs_cuda(&self) -> Result<Option<&'static str>> {
        let driver = driver::load()?;
        let attribute = |which| {
            let mut value = AttributeValue::default();
            // SAFETY: the node is a kernel's and is alive, and the value has the union's size.
            let result = unsafe { (driver.kernel_node_attribute)(self.raw, which, &mut value) };
            check("cuGraphKernelNodeGetAttribute", result).map(|()| value.0)
        };
        if attribute(COOPERATIVE)?[0] != 0 {
            return Ok(Some("a cooperative launch"));
        }
        // A GPU that has no clusters may not know the attribute.
        let is_cluster = attribute(CLUSTER_DIMENSION).is_ok_and(|size| size[..3].iter().any(|&blocks| blocks > 1));
        Ok(is_cluster.then_some("thread block clusters"))
    }

    /// The bytes of an argument.
    ///
    /// # Safety
    /// The function has a parameter at this index, with this offset and size.
    pub unsafe fn argument(&self, index: usize, offset: usize, size: usize) -> &'a [u8] {
        // SAFETY: the graph holds a copy of each argument, and the caller vouches for this one's place and size.
        unsafe {
            let start = match self.arguments {
                Arguments::Table(table) => *table.add(index),
                Arguments::Packed(all) => all.add(offset),
            };
            std::slice::from_raw_parts(start, size)
        }
    }
}

impl Graph {
    /// Runs `work` with the context's stream capturing. The context must be current. The capture ends after an error or
    /// a panic too, and an error that the capture itself caused is not passed on.
    pub fn capture(context: &Context, work: impl FnOnce() -> Result<()>) -> Result<Result<Self, CaptureFailure>> {
        let stream = context.stream().cu_stream();
        context.check_not_capturing()?;
        // In this mode, an allocation or another call that would take effect at once fails on this thread alone. Use of
        // the legacy default stream, and a wait for the whole context, fail on any thread.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the context keeps its stream alive.
        unsafe { cu!(cuStreamBeginCapture_v2(stream, mode)) }?;
        let outcome = catch_unwind(AssertUnwindSafe(work));

        // The work may have made another context current.
        let _current = crate::error::retry(|| context.enter());
        let mut raw = null_mut();
        // SAFETY: the stream is alive, and this thread began its capture.
        let ended = unsafe { sys::cuStreamEndCapture(stream, &mut raw) };
        let graph = (!raw.is_null()).then(|| Self(raw));
        let worked = outcome.unwrap_or_else(|panic| resume_unwind(panic));
        let failure = match (ended, worked, graph) {
            (CUresult::CUDA_SUCCESS, Ok(()), Some(graph)) => return Ok(Ok(graph)),
            (CUresult::CUDA_SUCCESS, Err(error), _) if error.kind() != ErrorKind::Capturing => return Err(error),
            (CUresult::CUDA_ERROR_STREAM_CAPTURE_UNJOINED, ..) => CaptureFailure::OpenFork,
            _ => CaptureFailure::ForbiddenCall,
        };
        Ok(Err(failure))
    }

    /// Its nodes, each after all that it depends on. `order` lends its memory.
    pub fn nodes<'a>(&'a self, order: &'a mut NodeOrder) -> Result<impl Iterator<Item = Result<Node<'a>>> + Clone> {
        let list_edges = driver::load()?.graph_edges;
        let mut node_count = 0;
        let mut edge_count = 0;
        // SAFETY: the graph is alive. Each list has room for its count, and its elements have the size of the driver's.
        unsafe {
            cu!(cuGraphGetNodes(self.0, null_mut(), &mut node_count))?;
            check("cuGraphGetEdges", list_edges(self.0, null_mut(), null_mut(), null_mut(), &mut edge_count))?;
            order.resize(node_count, edge_count);
            if node_count > 0 {
                cu!(cuGraphGetNodes(self.0, order.nodes.as_mut_ptr().cast(), &mut node_count))?;
            }
            if edge_count > 0 {
                let from = order.from.as_mut_ptr();
                let to = order.to.as_mut_ptr();
                check("cuGraphGetEdges", list_edges(self.0, from, to, order.edge_data.as_mut_ptr(), &mut edge_count))?;
            }
        }
        // SAFETY: each is a node of this graph.
        Ok(order.sort().iter().map(|&node| unsafe { self.read(std::ptr::with_exposed_provenance_mut(node)) }))
    }

    /// # Safety
    /// The node is this graph's.
    unsafe fn read(&self, node: sys::CUgraphNode) -> Result<Node<'_>> {
        let mut kind = u32::MAX;
        // SAFETY: the node is alive, and is asked only for the parameters of its own kind, which the driver fills.
        unsafe {
            cu!(cuGraphNodeGetType(node, (&raw mut kind).cast()))?;
            Ok(match kind {
                KERNEL_NODE => Node::Kernel(read_kernel(node)?),
                MEMSET_NODE => {
                    let mut params = MaybeUninit::zeroed();
                    cu!(cuGraphMemsetNodeGetParams(node, params.as_mut_ptr()))?;
                    Node::Memset(params.assume_init())
                }
                MEMCPY_NODE => {
                    let mut params = MaybeUninit::zeroed();
                    cu!(cuGraphMemcpyNodeGetParams(node, params.as_mut_ptr()))?;
                    Node::Memcpy(params.assume_init())
                }
                EMPTY_NODE => Node::Empty,
                HOST_NODE => Node::Other("a host function"),
                EVENT_WAIT_NODE | EVENT_RECORD_NODE => Node::Other("an external event"),
                ALLOCATION_NODE | FREE_NODE => Node::Other("a stream-ordered allocation"),
                _ => Node::Other("neither a kernel, a memset nor a copy"),
            })
        }
    }
}

/// # Safety
/// The node is a kernel's, and lives for `'a`.
unsafe fn read_kernel<'a>(node: sys::CUgraphNode) -> Result<KernelNode<'a>> {
    let driver = driver::load()?;
    // SAFETY: zeros are valid for each field. `extra` is a list of keys and values that ends in `EXTRA_END`.
    unsafe {
        let mut params: KernelNodeParams = std::mem::zeroed();
        check("cuGraphKernelNodeGetParams", (driver.kernel_node_params)(node, &mut params))?;
        if params.function.is_null() {
            check("cuKernelGetFunction", (driver.kernel_function)(&mut params.function, params.kernel))?;
        }
        let mut arguments = Arguments::Table(params.params);
        let mut key = params.extra;
        while !key.is_null() && (*key).addr() != EXTRA_END {
            if (*key).addr() == EXTRA_BUFFER_POINTER {
                arguments = Arguments::Packed(*key.add(1));
            }
            key = key.add(2);
        }
        let config = LaunchConfig {
            grid_dim: params.grid.into(),
            block_dim: params.block.into(),
            shared_mem_bytes: params.shared_bytes,
        };
        Ok(KernelNode { function: params.function, config, raw: node, arguments, _graph: PhantomData })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is this value's own, and was never instantiated.
        unsafe { sys::cuGraphDestroy(self.0) };
    }
}

/// Whether CUDA has memory at an address: on a device, managed, or pinned on the host. Only CUDA's word that it knows
/// no such address counts as no, since a launch that is recorded with one faults. A context must be current.
pub(crate) fn has_memory_at(address: sys::CUdeviceptr) -> bool {
    let attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    let mut kind: c_uint = 0;
    // SAFETY: the call takes any address, and writes one integer for this attribute.
    let result = unsafe { sys::cuPointerGetAttribute((&raw mut kind).cast(), attribute, address) };
    result != CUresult::CUDA_ERROR_INVALID_VALUE
}
