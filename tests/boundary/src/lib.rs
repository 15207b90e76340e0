//! Stands between the test program and both drivers, to count their objects and to fail their calls.
//!
//! Both are loaded with `dlsym`, so a program that uses this crate has one of its own that gives out thunks. A thunk
//! passes on twelve integers, which on x86-64 serves every function that is wrapped. Nothing here faults the GPU.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

type Call =
    unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize) -> usize;

/// Vulkan functions that can fail, by the starts of their names.
const FALLIBLE: &str = "vkCreate vkAllocate vkBind vkMapMemory vkBeginCommandBuffer vkEndCommandBuffer vkResetCommand \
    vkQueueBindSparse vkQueueSubmit vkWait vkImport vkSignalSemaphore vkGetMemoryFdKHR vkGetSemaphoreFdKHR \
    vkGetSemaphoreCounterValue vkAcquireNextImageKHR vkQueuePresentKHR vkGetSwapchainImagesKHR \
    vkGetPhysicalDeviceSurface vkEnumerateDeviceExtensionProperties vkGetPhysicalDeviceImageFormatProperties2";

/// OpenGL functions that do nothing in a simulated reset. Deletions, signals and waits go on, so that the real context
/// leaks and strands nothing.
const RESET: &str = "glBindBuffer glClearNamedBufferData glClearTexImage glClientWaitSync glCopyNamedBufferSubData \
    glCreateBuffers glCreateTextures glFenceSync glGetIntegerv glGetInternalformativ glGetNamedBuffer glGetTexture glIsBuffer \
    glIsTexture glNamedBufferStorage glPixelStorei glTextureParameteri glTextureStorage glTextureSubImage";

/// Each function that frees, with those that make what it frees.
const OBJECTS: &[(&str, &[&str])] = &[
    ("cuDestroyExternalMemory", &["cuImportExternalMemory"]),
    ("cuDestroyExternalSemaphore", &["cuImportExternalSemaphore"]),
    ("cuEventDestroy_v2", &["cuEventCreate"]),
    ("cuGraphDestroy", &["cuStreamEndCapture"]),
    ("cuGraphicsUnregisterResource", &["cuGraphicsGLRegisterBuffer", "cuGraphicsGLRegisterImage"]),
    ("cuMemAddressFree", &["cuMemAddressReserve"]),
    ("cuMemFree_v2", &["cuMemAlloc_v2", "cuExternalMemoryGetMappedBuffer"]),
    ("cuMemHostUnregister", &["cuMemHostRegister_v2"]),
    ("cuMemRelease", &["cuMemCreate"]),
    ("cuMemUnmap", &["cuMemMap"]),
    ("cuMipmappedArrayDestroy", &["cuMipmappedArrayCreate", "cuExternalMemoryGetMappedMipmappedArray"]),
    ("cuModuleUnload", &["cuModuleLoadData", "cuModuleLoadDataEx"]),
    ("cuSurfObjectDestroy", &["cuSurfObjectCreate"]),
    ("cuTexObjectDestroy", &["cuTexObjectCreate"]),
    ("vkDestroyBuffer", &["vkCreateBuffer"]),
    ("vkDestroyCommandPool", &["vkCreateCommandPool"]),
    ("vkDestroyCuFunctionNVX", &["vkCreateCuFunctionNVX"]),
    ("vkDestroyCuModuleNVX", &["vkCreateCuModuleNVX"]),
    ("vkDestroyImage", &["vkCreateImage"]),
    ("vkDestroyImageView", &["vkCreateImageView"]),
    ("vkDestroySampler", &["vkCreateSampler"]),
    ("vkDestroySemaphore", &["vkCreateSemaphore"]),
    ("vkFreeMemory", &["vkAllocateMemory"]),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// One call fails.
    Once,
    /// Every Vulkan call from there on reports a lost device.
    VulkanLost,
    /// The OpenGL context is reset.
    GlLost,
    /// Every CUDA call from there on reports a kernel's fault.
    CudaLost,
    /// As `CudaLost`, but from the next signal on, which is accepted and never given.
    CudaLostBeforeSignal,
}

#[derive(Default)]
struct State {
    live: HashMap<(&'static str, usize), usize>,
    double_frees: Vec<&'static str>,
    /// The fault, and the calls that go before it.
    armed: Option<(Fault, usize)>,
    /// The thread whose calls are counted. Others see only a loss that has already struck.
    counted: Option<ThreadId>,
    /// The calls that are neither counted nor struck.
    spared: &'static [&'static str],
    /// If present, all other calls are spared.
    only: Option<&'static str>,
    last: &'static str,
    struck: Option<&'static str>,
    /// Waits until the real GPU is idle, so that what a simulated loss frees is not in use.
    idle: Option<Box<dyn FnOnce() + Send>>,
    /// Gives the signal that was swallowed, so that a failing test strands no wait.
    rescue: Option<Box<dyn FnOnce() + Send>>,
}

static WATCHING: AtomicBool = AtomicBool::new(false);
thread_local!(static IS_BYPASSING: Cell<bool> = const { Cell::new(false) });
static STATE: Mutex<Option<State>> = Mutex::new(None);
static SLOTS: [OnceLock<(String, usize)>; 1024] = [const { OnceLock::new() }; 1024];

fn state() -> MutexGuard<'static, Option<State>> {
    STATE.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn with<T>(look: impl FnOnce(&mut State) -> T) -> T {
    look(state().get_or_insert_default())
}

/// How many objects are alive, by the function that would free them, and how many descriptors are open.
pub type Census = BTreeMap<&'static str, usize>;

/// Waits, for a few seconds at most, until something holds.
fn patiently(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() && start.elapsed() < Duration::from_secs(3) {
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// cuglass frees CUDA's objects on a thread.
fn wait_for_frees() {
    let is_freeing = |task: std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("comm")).is_ok_and(|name| name.starts_with("cuglass free"))
    };
    patiently(|| !std::fs::read_dir("/proc/self/task").unwrap().flatten().any(is_freeing));
}

/// Counts every thread's objects from now on, so a program has one at a time.
pub struct Watch(());

impl Watch {
    pub fn start() -> Self {
        wait_for_frees();
        *state() = None;
        assert!(!WATCHING.swap(true, Ordering::SeqCst), "run these tests on one thread");
        Self(())
    }

    /// Runs `work` with a fault after so many calls. Also gives the call that it struck, if there were enough.
    pub fn run<T>(
        &self,
        fault: Fault,
        after: usize,
        idle: impl FnOnce() + Send + 'static,
        work: impl FnOnce() -> T,
    ) -> (T, Option<&'static str>) {
        let idle: Box<dyn FnOnce() + Send> = Box::new(idle);
        with(|state| (state.armed, state.struck, state.idle) = (Some((fault, after)), None, Some(idle)));
        with(|state| state.counted = Some(std::thread::current().id()));
        let value = work();
        let (struck, _idle) = with(|state| {
            state.armed = None;
            (state.struck, state.idle.take())
        });
        (value, struck)
    }

    /// Spares the calls whose failure wgpu 30 mishandles by itself: it ignores the last, and panics after the others.
    pub fn for_wgpu() -> Self {
        let watch = Self::start();
        let spared = &["vkAllocateCommandBuffers", "vkBeginCommandBuffer", "vkEndCommandBuffer", "vkResetCommandPool"];
        with(|state| state.spared = spared);
        watch
    }

    /// Runs a step that no fault strikes.
    pub fn unarmed<T>(&self, step: impl FnOnce() -> T) -> T {
        let armed = with(|state| state.armed.take());
        let value = step();
        with(|state| state.armed = armed);
        value
    }

    /// Runs `work`, and fails its first call of this name. Also says whether there was one.
    pub fn fail<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> (T, bool) {
        with(|state| state.only = Some(name));
        let (value, struck) = self.run(Fault::Once, 0, || (), work);
        with(|state| state.only = None);
        (value, struck.is_some())
    }

    pub fn has_struck(&self) -> bool {
        with(|state| state.struck.is_some())
    }

    /// Whether the queue is still waiting for a signal that was swallowed.
    pub fn is_stranded(&self) -> bool {
        with(|state| state.rescue.is_some())
    }

    /// The census, once it is as expected. A thread of cuglass may hold the last reference to something for a moment.
    pub fn census_when(&self, is_expected: impl Fn(&Census) -> bool) -> Census {
        patiently(|| is_expected(&self.census()));
        self.census()
    }

    pub fn census_back_to(&self, before: &Census) -> Census {
        self.census_when(|census| census == before)
    }

    pub fn census(&self) -> Census {
        wait_for_frees();
        let mut census = Census::from([("close", std::fs::read_dir("/proc/self/fd").unwrap().count())]);
        with(|state| {
            assert_eq!(state.double_frees, [""; 0], "something was freed twice");
            state.live.iter().for_each(|((kind, _), count)| *census.entry(kind).or_default() += count);
        });
        census
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        WATCHING.store(false, Ordering::SeqCst);
        let state = state().take();
        state.and_then(|state| state.rescue).into_iter().for_each(|rescue| rescue());
    }
}

/// The status that a call gives in place of its own, if any.
fn verdict(name: &'static str) -> Option<usize> {
    let is_cuda = name.starts_with("cu");
    let is_gl = name.starts_with("gl");
    let (fault, is_new, idle) = with(|state| {
        // OpenGL's calls have no result that could report another kind of failure.
        let (fault, after) = state.armed.as_mut().filter(|(fault, _)| !is_gl || *fault == Fault::GlLost)?;
        // This only swaps a setting of the thread's, and cannot fail. It surrounds each query of a stream.
        if name == "cuThreadExchangeStreamCaptureMode" {
            return None;
        }
        if state.spared.contains(&name) || state.only.is_some_and(|only| only != name) {
            return None;
        }
        if state.counted != Some(std::thread::current().id()) {
            return state.struck.filter(|_| state.idle.is_none()).map(|_| (*fault, false, None));
        }
        let is_polling =
            std::mem::replace(&mut state.last, name) == name && (name.ends_with("Query") || name.ends_with("Value"));
        let is_due = *fault != Fault::CudaLostBeforeSignal || name == "cuSignalExternalSemaphoresAsync";
        let is_new = state.struck.is_none() && *after == 0 && is_due;
        *after = after.saturating_sub((!is_polling).into());
        state.struck = state.struck.or(is_new.then_some(name));
        state.struck.map(|_| (*fault, is_new, state.idle.take_if(|_| *fault != Fault::Once)))
    })?;
    if let Some(idle) = idle {
        IS_BYPASSING.set(true);
        idle();
        IS_BYPASSING.set(false);
    }
    // A fault leaves the thread's own settings working.
    let uses_gpu = is_cuda && !name.contains("Current");
    let unknown = 999;
    let illegal_address = 700;
    let no_host_memory = -1i32 as usize;
    let device_lost = -4i32 as usize;
    match fault {
        Fault::Once => is_new.then_some(if is_cuda { unknown } else { no_host_memory }),
        Fault::VulkanLost => (!is_cuda).then_some(device_lost),
        Fault::GlLost => is_gl.then_some(0),
        Fault::CudaLostBeforeSignal if is_new => Some(0),
        Fault::CudaLost | Fault::CudaLostBeforeSignal => uses_gpu.then_some(illegal_address),
    }
}

/// # Safety
/// The arguments are those of the slot's function.
unsafe fn through(slot: usize, args: [usize; 12]) -> usize {
    let (name, real) = SLOTS[slot].get().unwrap();
    // SAFETY: the caller passes the function's own arguments, and the rest of the twelve are ignored.
    let call = move |[a, b, c, d, e, f, g, h, i, j, k, l]: [usize; 12]| unsafe {
        std::mem::transmute::<usize, Call>(*real)(a, b, c, d, e, f, g, h, i, j, k, l)
    };
    if name.ends_with("ProcAddr") {
        // SAFETY: the second argument is a name.
        return wrap(unsafe { CStr::from_ptr(args[1] as _) }, call(args));
    } else if !WATCHING.load(Ordering::SeqCst) || IS_BYPASSING.get() {
        return call(args);
    }
    let is_cuda = name.starts_with("cu");
    if let Some(&(kind, _)) = OBJECTS.iter().find(|(frees, _)| frees == name) {
        // A driver that fails to free leaves nothing to be done, so this frees and then reports the failure.
        let status = is_cuda.then(|| verdict(name)).flatten();
        let key = (kind, args[usize::from(!is_cuda)]);
        with(|state| match state.live.remove(&key) {
            None => state.double_frees.push(kind),
            Some(count) => state.live.extend((count > 1).then_some((key, count - 1))),
        });
        let own = call(args);
        return status.unwrap_or(own);
    }
    let verdict = verdict(name);
    match verdict {
        // CUDA ends a capture even when it reports a failure.
        Some(_) if name == "cuStreamEndCapture" => {}
        Some(0) if is_cuda => {
            // SAFETY: this is the call that signals one semaphore, and these are its handle and its parameters.
            let (semaphore, params) = unsafe { (*(args[0] as *const usize), *(args[1] as *const [u64; 18])) };
            let again = move || {
                _ = call([&raw const semaphore as _, &raw const params as _, 1, args[3], 0, 0, 0, 0, 0, 0, 0, 0])
            };
            with(|state| state.rescue = Some(Box::new(again)));
            return 0;
        }
        Some(status) => return status,
        None => {}
    }
    let status = call(args);
    if status as u32 == 0 {
        with(|state| drop(state.rescue.take_if(|_| name == "vkSignalSemaphore")));
        for &(kind, _) in OBJECTS.iter().filter(|(_, makes)| makes.contains(&&**name)) {
            // SAFETY: these functions have just written a handle through that argument.
            let written = |index: usize| unsafe { *(args[index] as *const usize) };
            let handle = match kind {
                "cuMemHostUnregister" | "cuMemUnmap" => args[0],
                "cuGraphDestroy" => written(1),
                _ => written(if is_cuda { 0 } else { 3 }),
            };
            with(|state| *state.live.entry((kind, handle)).or_default() += 1);
        }
    }
    verdict.unwrap_or(status)
}

#[rustfmt::skip]
unsafe extern "C" fn thunk<const ROW: usize, const COLUMN: usize>(
    a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize, i: usize, j: usize, k: usize, l: usize,
) -> usize {
    // SAFETY: a thunk is called only as the function that it stands for.
    unsafe { through(ROW * 32 + COLUMN, [a, b, c, d, e, f, g, h, i, j, k, l]) }
}

macro_rules! thunks {
    ($all:tt) => { thunks!(@ $all $all) };
    (@ [$($row:literal)+] $columns:tt) => { [$(thunks!(@@ $row $columns)),+] };
    (@@ $row:literal [$($column:literal)+]) => { [$(thunk::<$row, $column>),+] };
}

static THUNKS: [[Call; 32]; 32] =
    thunks!([0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31]);

fn wrap(name: &CStr, real: usize) -> usize {
    let name = name.to_str().unwrap_or_default();
    let is_cuda = name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let is_vulkan = matches!(name, "vkGetInstanceProcAddr" | "vkGetDeviceProcAddr")
        || FALLIBLE.split_whitespace().any(|start| name.starts_with(start))
        || OBJECTS.iter().any(|(frees, _)| *frees == name);
    if real == 0 || !(is_cuda || is_vulkan || RESET.split_whitespace().any(|start| name.starts_with(start))) {
        return real;
    }
    let is_ours = |slot: &OnceLock<(String, usize)>| {
        let (known, function) = slot.get_or_init(|| (name.into(), real));
        known == name && *function == real
    };
    THUNKS.as_flattened()[SLOTS.iter().position(is_ours).expect("there are enough thunks")] as usize
}

/// Puts an OpenGL loader's functions behind the boundary.
pub fn around(loader: impl Fn(&CStr) -> *const c_void) -> impl Fn(&CStr) -> *const c_void {
    move |name| wrap(name, loader(name) as usize) as _
}

unsafe extern "C" {
    fn dlvsym(library: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void;
}

// Libraries keep the real one.
std::arch::global_asm!(".hidden dlsym");

#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> usize {
    type Real = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;
    // SAFETY: this is the C library's `dlsym`, and the arguments are passed on unchanged.
    unsafe {
        let real = dlvsym(std::ptr::null_mut(), c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr());
        wrap(CStr::from_ptr(name), std::mem::transmute::<*mut c_void, Real>(real)(library, name))
    }
}

/// Fails each call of `work` in turn. Each run must succeed or give an error, and leave what it found once
/// `settle` has run. Returns the number of calls.
pub fn fail_each_call<S>(
    watch: &Watch,
    subject: &mut S,
    work: impl Fn(&mut S) -> cuglass::Result<()>,
    settle: impl Fn(&mut S),
) -> usize {
    // What is made on first use stays.
    (0..2).for_each(|_| work(subject).unwrap());
    settle(subject);
    let before = watch.census();
    let mut errors = 0;
    for after in 0.. {
        let (outcome, struck) = watch.run(Fault::Once, after, || (), || work(subject));
        settle(subject);
        assert_eq!(watch.census_back_to(&before), before, "after failing call {after}, {struck:?}, with {outcome:?}");
        let Some(struck) = struck else {
            outcome.unwrap();
            assert!(errors > after / 8, "only {errors} of {after} failures were reported");
            println!("{after} calls were failed in turn, and {errors} gave an error");
            return after;
        };
        errors += usize::from(outcome.is_err());
        assert!(
            outcome.as_ref().err().is_none_or(|error| error.kind() != cuglass::ErrorKind::Timeout),
            "{struck}: {outcome:?}"
        );
    }
    unreachable!()
}
