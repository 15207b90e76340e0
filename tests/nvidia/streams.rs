//! Streams other than the bridge's: lending to one, and going on while one is busy.

use std::sync::Arc;
use std::time::Duration;

use cuglass::bridge::{Api, Bridge, Buffer, Image};
use cuglass::cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DevicePtr, PushKernelArg, sys};
use cuglass::frames::{Ring, latest};
use cuglass::vulkan::Options;
use cuglass::{ErrorKind, ImageDesc};
use support::device::{self, Validation};
use support::{refused, threads};

use crate::rig::{self, BASIC, FRAME, LATE, launch};

pub fn late_add(stream: &CudaStream) -> CudaFunction {
    stream.context().load_module(LATE.into()).unwrap().load_function("late_add").unwrap()
}

/// Has a slow kernel of the bridge's and a slow one on another stream take turns at counting.
fn lend_to_orders_any_stream_both_ways<A: Api>(gpu: &mut Bridge<A>) {
    const CYCLES: i64 = 10_000_000;
    let own = gpu.stream().unwrap().clone();
    let in_pass = gpu.module(LATE).unwrap().kernel("late_add").unwrap();
    let on_stream = late_add(&own);
    for other in [own.context().default_stream(), own.context().new_stream().unwrap(), device::stream(), own.clone()] {
        let [mut odd, mut even] = [(); 2].map(|()| gpu.buffer_from(&[0u32]).unwrap());
        for _ in 0..10 {
            launch!(gpu, in_pass, threads(1), (&mut odd, &even, 1u32, CYCLES)).unwrap();
            let lent = gpu.lend_to(&other, (&mut even, odd.read_only()), |stream, (even, odd)| {
                assert_eq!(stream.cu_stream(), other.cu_stream());
                // Bare addresses, as other people's code takes them, leave all ordering to the bridge.
                let to = even.raw();
                let from = odd.raw();
                // SAFETY: these are the kernel's arguments.
                unsafe {
                    stream.launch_builder(&on_stream).arg(&to).arg(&from).arg(&1u32).arg(&CYCLES).launch(threads(1))
                }?;
                Ok(())
            });
            lent.unwrap();
        }
        assert_eq!(gpu.read_buffer(&even).unwrap(), [20]);
    }
}

/// A stream that has nothing to do with the bridge, and a kernel that keeps it busy until this is dropped, or for about
/// two seconds.
struct Unrelated {
    stream: Arc<CudaStream>,
    hold: CudaFunction,
    /// It belongs to a second stream, which sets it.
    release: CudaSlice<u32>,
}

impl Unrelated {
    fn new() -> Self {
        let stream = device::stream();
        let hold = stream.context().load_module(LATE.into()).unwrap().load_function("hold").unwrap();
        let release = device::stream().alloc_zeros(1).unwrap();
        release.stream().synchronize().unwrap();
        Self { stream, hold, release }
    }

    fn start(&self) {
        let release = self.release.device_ptr(self.release.stream()).0;
        let mut launch = self.stream.launch_builder(&self.hold);
        // SAFETY: these are the kernel's arguments.
        unsafe { launch.arg(&release).arg(&4_000_000_000i64).launch(threads(1)) }.unwrap();
    }

    fn is_busy(&self) -> bool {
        // SAFETY: the stream is alive.
        unsafe { sys::cuStreamQuery(self.stream.cu_stream()) == sys::CUresult::CUDA_ERROR_NOT_READY }
    }
}

impl Drop for Unrelated {
    fn drop(&mut self) {
        self.release.stream().clone().memcpy_htod(&[1], &mut self.release).unwrap();
        self.stream.synchronize().unwrap();
    }
}

/// Drops one of everything that CUDA has seen, and draws frames.
fn a_drop_stalls_no_frame<A: Api>(gpu: &mut Bridge<A>) {
    let unrelated = Unrelated::new();
    let fill = gpu.module(FRAME).unwrap().kernel("fill").unwrap();
    let module = gpu.module(BASIC).unwrap();
    let [mut kept, mut image] = [(); 2].map(|()| Image::new(gpu, ImageDesc::rgba8(8, 8)).unwrap());
    let mut buffer = Buffer::<u8, A>::new(gpu, 1024).unwrap();
    let ring = Ring::new(gpu, 2, |gpu| Buffer::<u32, A>::new(gpu, 9)).unwrap();
    gpu.lend((&mut kept, &mut image, &mut buffer), |_, _| Ok(())).unwrap();
    launch!(gpu, fill, kept.grid(), (&mut kept, 8, 8, 0)).unwrap();
    gpu.read_image::<u32>(&kept).unwrap();

    unrelated.start();
    drop((module, image, buffer, ring));
    for number in 1..4 {
        launch!(gpu, fill, kept.grid(), (&mut kept, 8, 8, number)).unwrap();
        assert_eq!(gpu.read_image::<u32>(&kept).unwrap(), [number; 64]);
    }
    assert!(unrelated.is_busy(), "a drop or a frame waited for another stream");
    drop(unrelated);
}

on!(every_api: lend_to_orders_any_stream_both_ways, a_drop_stalls_no_frame);

gpu_tests! {
    fn making_and_dropping_a_large_buffer_waits_for_no_other_stream() {
        let (_validation, mut gpu) = rig::unpinned();
        let unrelated = Unrelated::new();
        gpu.buffer_from(&[0u8]).and_then(|small| gpu.read_buffer(&small)).unwrap();
        unrelated.start();
        let buffer = gpu.buffer::<u8>(50 << 20).unwrap();
        assert!(unrelated.is_busy(), "making it waited");
        assert_eq!(gpu.read_range(&buffer, 7..8).unwrap(), [0]);
        drop(buffer);
        gpu.wait().unwrap();
        assert!(unrelated.is_busy(), "freeing it waited");
    }

    fn wait_covers_a_producer_that_has_been_dropped() {
        let (_validation, mut gpu) = rig::lent();
        let (_context, mut on_gl) = crate::gl::registered();
        let unrelated = Unrelated::new();
        let start = || {
            unrelated.start();
            Ok(())
        };
        let (mut producer, consumer) = latest(&mut gpu, unrelated.stream.clone(), |gpu| gpu.buffer::<u32>(1)).unwrap();
        producer.publish(|_, _| start()).unwrap();
        drop((producer, consumer));
        assert!(unrelated.is_busy());
        gpu.wait().unwrap();
        assert!(!unrelated.is_busy());

        let (mut producer, consumer) =
            latest(&mut on_gl, unrelated.stream.clone(), |gpu| gpu.buffer::<u32>(1)).unwrap();
        producer.publish(|_, _| start()).unwrap();
        drop((producer, consumer));
        on_gl.wait().unwrap();
        assert!(!unrelated.is_busy());
    }

    fn trim_frees_what_was_dropped_and_keeps_to_the_timeout_on_an_idle_gpu() {
        let validation = Validation::default();
        let options = Options { timeout: Duration::from_millis(300), ..rig::options(None) };
        let mut gpu = rig::attach(rig::host(&validation, false), options).unwrap();
        let unrelated = Unrelated::new();
        let free_memory = || {
            unrelated.stream.context().bind_to_thread().unwrap();
            cuglass::cudarc::driver::result::mem_get_info().unwrap().0
        };
        let mut buffer = gpu.buffer::<u8>(128 << 20).unwrap();
        gpu.lend(&mut buffer, |_, _| Ok(())).unwrap();
        gpu.trim().unwrap();
        let before = free_memory();

        unrelated.start();
        drop(buffer);
        refused(gpu.trim(), ErrorKind::Timeout, "between kernels");
        assert!(unrelated.is_busy(), "the wait outlasted its timeout");
        unrelated.stream.synchronize().unwrap();
        gpu.trim().unwrap();
        assert!(free_memory() >= before + (120 << 20));
    }
}
