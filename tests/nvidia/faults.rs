//! Each driver call fails in turn, and each side is lost at many points. All of it is simulated.

use std::sync::Arc;
use std::time::Duration;

use cuglass::cudarc::driver::CudaStream;
use cuglass::frames::{Ring, latest};
use cuglass::vulkan::{Bridge, Host, Options};
use cuglass::{ErrorKind, ImageDesc, Result, Route, Sampling, gl};

use crate::boundary::{Fault, Watch, fail_each_call};
use crate::rig::{self, BASIC, FRAME, launch};
use crate::support::device::{self, Validation};
use crate::support::gl::Context;
use crate::support::refused;

/// Makes, launches, lends and drops one of everything, on either bridge, and checks what it can read.
macro_rules! use_everything {
    ($gpu:ident, $module:expr, $side:expr, $draw:expr) => {{
        let (mut image, mut words) = ($gpu.image(ImageDesc::rgba8(3, 2))?, $gpu.buffer_from(&[5u32; 6])?);
        let (mut texels, grid) = ($gpu.buffer::<[f32; 4]>(6)?, image.grid());
        launch!($gpu, $module.kernel("scramble")?, grid, (&mut image, 7u32))?;
        launch!(
            $gpu,
            $module.kernel("fetch")?,
            grid,
            (&mut texels, image.texture(Sampling::NEAREST.in_texels()), 3, 2)
        )?;
        let region = image.desc().region(0);
        $gpu.lend((image.read_only(), &mut words), |_, (image, mut words)| {
            image.copy_to(region, &mut words, cuglass::Rows::PACKED)
        })?;
        assert_eq!($gpu.read_buffer(&words)?, [7, 8, 9, 1007, 1008, 1009]);

        let mut ring = Ring::new($gpu, 1, |gpu| gpu.buffer::<u32>(4))?;
        ring.fill($gpu, |stream, mut words| Ok(stream.memset_zeros(&mut words)?))?;
        ring.draw($gpu, $draw)?;
        let (mut producer, mut consumer) = latest($gpu, $side.clone(), |gpu| gpu.buffer::<u32>(4))?;
        producer.publish(|stream, mut words| Ok(stream.memset_zeros(&mut words)?))?;
        drop(producer);
        consumer.latest($gpu).map(drop)
    }};
}

/// Loads a kernel, and checks that it draws.
macro_rules! draw_once {
    ($gpu:ident) => {{
        let (fill, mut image) = ($gpu.module(FRAME)?.kernel("fill")?, $gpu.image(ImageDesc::rgba8(3, 2))?);
        launch!($gpu, fill, image.grid(), (&mut image, 3, 2, 9))?;
        assert_eq!($gpu.read_image::<u32>(&image)?, [9; 6]);
        Ok(())
    }};
}

/// A device and two streams, which outlive every bridge of a test.
pub struct Bench {
    pub host: Host,
    pub stream: Arc<CudaStream>,
    side: Arc<CudaStream>,
    route: Route,
    pub watch: Watch,
    validation: Validation,
}

impl Bench {
    pub fn new(route: Route) -> Self {
        let (validation, stream) = (Validation::default(), device::stream());
        let (host, side) = (rig::host(&validation, route == Route::Recorded), stream.context().new_stream().unwrap());
        Self { host, stream, side, route, watch: Watch::start(), validation }
    }

    pub fn attach(&self, stream: &Arc<CudaStream>) -> Result<Bridge> {
        let options = Options { timeout: Duration::from_secs(10), ..rig::options(Some(self.route)) };
        // SAFETY: the host owns its objects, and one thread at a time has the queue.
        unsafe { Bridge::attach_with(self.host.clone(), stream.clone(), options) }
    }

    fn idle(&self) -> impl FnOnce() + Send + 'static {
        let (device, context) = (self.host.device.clone(), self.stream.context().clone());
        move || {
            context.synchronize().unwrap();
            // SAFETY: this runs on the one thread that has the queue.
            unsafe { device.device_wait_idle() }.unwrap();
        }
    }

    fn use_everything(&self, gpu: &mut Bridge, module: &cuglass::vulkan::Module) -> Result<()> {
        if self.route != Route::Staged {
            let words = gpu.buffer::<u32>(1)?;
            let (_exported, ticket) = gpu.export(words)?;
            // SAFETY: the ticket is whole.
            let imported = unsafe { gpu.import::<cuglass::vulkan::Buffer<u32>>(ticket) };
            // The layer takes a descriptor for whatever was last exported under the same number.
            self.validation.forgive("<VkImportMemoryFdInfoKHR>.fd (");
            imported?;
        }
        use_everything!(gpu, module, self.side, |_, _, _| Ok(()))
    }
}

fn each_call_in_use(route: Route) {
    let bench = Bench::new(route);
    let mut gpu = bench.attach(&bench.stream).unwrap();
    let module = gpu.module(BASIC).unwrap();
    fail_each_call(&bench.watch, &mut gpu, |gpu| bench.use_everything(gpu, &module), |gpu| gpu.wait().unwrap());
}

fn each_call_from_attach_to_drop(route: Route) {
    let bench = Bench::new(route);
    fail_each_call(
        &bench.watch,
        &mut (),
        |()| bench.attach(&bench.stream).and_then(|mut gpu| draw_once!(gpu)),
        |()| (),
    );
}

/// Loses a side after so many calls. Says whether there were that many.
fn lose(bench: &Bench, fault: Fault, after: usize) -> bool {
    let mut gpu = bench.attach(&bench.stream).unwrap();
    let (module, mut kept) = (gpu.module(BASIC).unwrap(), gpu.buffer::<u32>(1).unwrap());
    let work = move || {
        let outcome = bench.use_everything(&mut gpu, &module);
        if !bench.watch.has_struck() {
            outcome.unwrap();
            return false;
        }
        let lost = |outcome: Result<()>| refused(outcome, ErrorKind::DeviceLost, "");
        if fault == Fault::CudaLostBeforeSignal {
            lost(outcome.and(gpu.wait()));
        }
        lost(gpu.lend(&mut kept, |_, _| Ok(())).and(gpu.wait()));
        assert!(!bench.watch.is_stranded());
        lost(gpu.wait());
        lost(gpu.image(ImageDesc::rgba8(1, 1)).map(drop));
        lost(gpu.module(BASIC).map(drop));
        lost(gpu.read_buffer(&kept).map(drop));
        lost(gpu.launch(|_| Ok(())).map(drop));
        true
    };
    // The drops go after the check, and a loss may strike them too.
    bench.watch.run(fault, after, bench.idle(), work).0
}

fn either_side_is_lost(route: Route) {
    let bench = Bench::new(route);
    lose(&bench, Fault::Once, usize::MAX);
    let before = bench.watch.census();
    for fault in [Fault::VulkanLost, Fault::CudaLost] {
        let points = (0..).step_by(19).take_while(|&after| lose(&bench, fault, after));
        let count = points.inspect(|after| assert_eq!(bench.watch.census(), before, "{fault:?} at {after}")).count();
        println!("{fault:?} at {count} points");
        assert!(count > 5);
    }
}

fn each_call_in_use_on_gl(open: fn() -> (Context, gl::Bridge)) {
    let (side, watch) = (device::stream(), Watch::start());
    let (_context, mut gpu) = open();
    let module = gpu.module(BASIC).unwrap();
    fail_each_call(
        &watch,
        &mut gpu,
        |gpu| use_everything!(gpu, module, side, |_, _| Ok(())),
        |gpu| gpu.wait().unwrap(),
    );
}

macro_rules! on_routes {
    ($($test:ident),+) => {$(
        mod $test {
            gpu_tests! {
                fn recorded() { super::$test(cuglass::Route::Recorded) }
                fn lent() { super::$test(cuglass::Route::Lent) }
                fn staged() { super::$test(cuglass::Route::Staged) }
            }
        }
    )+};
}

pub(crate) use on_routes;

on_routes!(each_call_in_use, each_call_from_attach_to_drop, either_side_is_lost);

gpu_tests! {
    fn a_fault_in_lent_work_frees_the_queue_that_waits_for_it() {
        let bench = Bench::new(Route::Lent);
        lose(&bench, Fault::Once, usize::MAX);
        let before = bench.watch.census();
        assert!(lose(&bench, Fault::CudaLostBeforeSignal, 0));
        // Debian 12's layer takes the queue's wait for a signal.
        bench.validation.forgive("any pending signal operation (0)");
        assert_eq!(bench.watch.census(), before);
    }

    fn each_call_in_use_on_gl_memory() {
        each_call_in_use_on_gl(crate::gl::memory);
    }

    fn each_call_in_use_on_gl_registered() {
        each_call_in_use_on_gl(crate::gl::registered);
    }

    fn each_call_in_use_on_gl_staged() {
        each_call_in_use_on_gl(crate::gl::staged);
    }

    fn each_call_from_attach_to_drop_on_gl() {
        let (context, stream, watch) = (Context::nvidia(true), device::stream(), Watch::start());
        let options = gl::Options { sharing: Some(gl::Sharing::Registered), ..Default::default() };
        // SAFETY: the loader is the current context's.
        let attach = || unsafe { gl::Bridge::attach_with(context.loader(), stream.clone(), options.clone()) };
        fail_each_call(&watch, &mut (), |()| attach().and_then(|mut gpu| draw_once!(gpu)), |()| ());
    }
}
