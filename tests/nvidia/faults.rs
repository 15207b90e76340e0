//! Each driver call fails in turn. All of it is simulated.

use std::sync::Arc;
use std::time::Duration;

use boundary::{Watch, fail_each_call};
use cuglass::bridge::{self, Api, Buffer, Image, Module};
use cuglass::cudarc::driver::CudaStream;
use cuglass::frames::{Ring, latest};
use cuglass::vulkan::{Bridge, Host, Options};
use cuglass::{ImageDesc, Result, Route, Sampling, gl};
use support::device::{self, Validation};
use support::gl::Context;

use crate::rig::{self, BASIC, FRAME, launch};

/// Makes, launches, lends and drops one of everything, and checks what it can read. `draw` draws a ring's slot.
fn use_everything<A: Api>(
    gpu: &mut bridge::Bridge<A>,
    module: &Module<A>,
    side: &Arc<CudaStream>,
    draw: impl FnOnce(&mut Ring<Buffer<u32, A>, A>, &mut bridge::Bridge<A>) -> Result<()>,
) -> Result<()> {
    let mut image = Image::new(gpu, ImageDesc::rgba8(3, 2))?;
    let mut words = gpu.buffer_from(&[5u32; 6])?;
    let mut texels = Buffer::<[f32; 4], A>::new(gpu, 6)?;
    let grid = image.grid();
    launch!(gpu, module.kernel("scramble")?, grid, (&mut image, 7u32))?;
    launch!(gpu, module.kernel("fetch")?, grid, (&mut texels, image.texture(Sampling::NEAREST.in_texels()), 3, 2))?;
    let region = image.desc().region(0);
    gpu.lend((image.read_only(), &mut words), |_, (image, mut words)| {
        image.copy_to(region, &mut words, cuglass::Rows::PACKED)
    })?;
    assert_eq!(gpu.read_buffer(&words)?, [7, 8, 9, 1007, 1008, 1009]);

    let mut ring = Ring::new(gpu, 1, |gpu| Buffer::<u32, A>::new(gpu, 4))?;
    ring.fill(gpu, |stream, mut words| Ok(stream.memset_zeros(&mut words)?))?;
    draw(&mut ring, gpu)?;
    let (mut producer, mut consumer) = latest(gpu, side.clone(), |gpu| Buffer::<u32, A>::new(gpu, 4))?;
    producer.publish(|stream, mut words| Ok(stream.memset_zeros(&mut words)?))?;
    drop(producer);
    consumer.latest(gpu).map(drop)
}

pub fn use_everything_on_gl(gpu: &mut gl::Bridge, module: &gl::Module, side: &Arc<CudaStream>) -> Result<()> {
    use_everything(gpu, module, side, |ring, gpu| ring.draw(gpu, |_, _| Ok(())))
}

/// Loads a kernel, and checks that it draws.
fn draw_once<A: Api>(mut gpu: bridge::Bridge<A>) -> Result<()> {
    let fill = gpu.module(FRAME)?.kernel("fill")?;
    let mut image = Image::new(&mut gpu, ImageDesc::rgba8(3, 2))?;
    launch!(gpu, fill, image.grid(), (&mut image, 3, 2, 9))?;
    assert_eq!(gpu.read_image::<u32>(&image)?, [9; 6]);
    Ok(())
}

/// A device and two streams, which outlive every bridge of a test.
pub struct Bench {
    pub host: Host,
    pub stream: Arc<CudaStream>,
    side: Arc<CudaStream>,
    route: Route,
    pub watch: Watch,
    pub validation: Validation,
}

impl Bench {
    pub fn new(route: Route) -> Self {
        let validation = Validation::default();
        let stream = device::stream();
        let host = rig::host(&validation, route == Route::Recorded);
        let side = stream.context().new_stream().unwrap();
        Self { host, stream, side, route, watch: Watch::start(), validation }
    }

    pub fn attach(&self, stream: &Arc<CudaStream>) -> Result<Bridge> {
        let options = Options { timeout: Duration::from_secs(10), ..rig::options(Some(self.route)) };
        // SAFETY: the host owns its objects, and one thread at a time has the queue.
        unsafe { Bridge::attach_with(self.host.clone(), stream.clone(), options) }
    }

    pub fn idle(&self) -> impl FnOnce() + Send + 'static {
        let device = self.host.device.clone();
        let context = self.stream.context().clone();
        move || {
            context.synchronize().unwrap();
            // SAFETY: this runs on the one thread that has the queue.
            unsafe { device.device_wait_idle() }.unwrap();
        }
    }

    pub fn use_everything(&self, gpu: &mut Bridge, module: &cuglass::vulkan::Module) -> Result<()> {
        if self.route != Route::Staged {
            let words = gpu.buffer::<u32>(1)?;
            let (_exported, ticket) = gpu.export(words)?;
            // SAFETY: the ticket is whole.
            let imported = unsafe { gpu.import::<cuglass::vulkan::Buffer<u32>>(ticket) };
            // The layer takes a descriptor for whatever was last exported under the same number.
            self.validation.forgive("<VkImportMemoryFdInfoKHR>.fd (");
            imported?;
        }
        use_everything(gpu, module, &self.side, |ring, gpu| ring.draw(gpu, |_, _, _| Ok(())))
    }
}

fn each_call_in_use(route: Route) {
    let bench = Bench::new(route);
    let mut gpu = bench.attach(&bench.stream).unwrap();
    let module = gpu.module(BASIC).unwrap();
    fail_each_call(&bench.watch, &mut gpu, |gpu| bench.use_everything(gpu, &module), |gpu| gpu.trim().unwrap());
}

fn each_call_from_attach_to_drop(route: Route) {
    let bench = Bench::new(route);
    fail_each_call(&bench.watch, &mut (), |()| bench.attach(&bench.stream).and_then(draw_once), |()| ());
}

/// wgpu gives its device up when one of its own calls fails, and a new one is then made.
fn each_call_under_wgpu(route: Route) {
    use boundary::Fault;
    use cuglass::ErrorKind;
    use support::refused;
    use support::wgpu::{Validation, open};

    let validation = Validation;
    let stream = device::stream();
    let watch = Watch::for_wgpu();
    let attach = || {
        let (device, queue) = open(device::Driver::Nvidia, Some(&validation));
        let gpu =
            cuglass::wgpu::Bridge::attach_with(&device, &queue, stream.clone(), rig::options(Some(route))).unwrap();
        (rig::kernel(&gpu, FRAME, "fill"), gpu)
    };
    let work = |(fill, gpu): &mut (_, cuglass::wgpu::Bridge)| -> Result<()> {
        let (mut image, _texture) = gpu.image(ImageDesc::rgba8(3, 2), wgpu::TextureUsages::COPY_SRC)?;
        let (mut words, _buffer) = gpu.buffer::<u32>(4, wgpu::BufferUsages::VERTEX)?;
        launch!(gpu, fill, image.grid(), (&mut image, 3, 2, 9))?;
        gpu.lend(&mut words, |stream, mut words| Ok(stream.memset_zeros(&mut words)?))?;
        gpu.read_image::<u32>(&image).map(|texels| assert_eq!(texels, [9; 6]))
    };
    work(&mut attach()).unwrap();
    let before = watch.census();
    let mut kept = None;
    let mut losses = 0;
    for after in 0.. {
        let mut subject = kept.take().unwrap_or_else(attach);
        let (outcome, struck) = watch.run(Fault::Once, after, || (), || work(&mut subject));
        assert!(
            outcome.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::Timeout),
            "{struck:?}: {outcome:?}"
        );
        let Some(struck) = struck else {
            outcome.unwrap();
            println!("{after} calls were failed in turn, and {losses} lost the device");
            break;
        };
        match subject.1.wait() {
            Ok(()) => kept = Some(subject),
            lost => {
                refused(lost, ErrorKind::DeviceLost, "wgpu");
                drop(subject);
                assert_eq!(watch.census_back_to(&before), before, "after failing call {after}, {struck}");
                losses += 1;
            }
        }
    }
    assert_eq!((watch.census_back_to(&before), losses > 0), (before, true));
}

fn each_call_in_use_on_gl(open: fn() -> (Context, gl::Bridge)) {
    let side = device::stream();
    let watch = Watch::start();
    let (_context, mut gpu) = open();
    let module = gpu.module(BASIC).unwrap();
    fail_each_call(&watch, &mut gpu, |gpu| use_everything_on_gl(gpu, &module, &side), |gpu| gpu.trim().unwrap());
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

on_routes!(each_call_in_use, each_call_from_attach_to_drop);

gpu_tests! {
    fn each_call_under_wgpu_recorded() {
        each_call_under_wgpu(Route::Recorded);
    }

    fn each_call_under_wgpu_lent() {
        each_call_under_wgpu(Route::Lent);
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
        let context = Context::nvidia(true);
        let stream = device::stream();
        let watch = Watch::start();
        let options = gl::Options { sharing: Some(gl::Sharing::Registered), ..Default::default() };
        // SAFETY: the loader is the current context's.
        let attach = || unsafe { gl::Bridge::attach_with(context.loader(), stream.clone(), options.clone()) };
        fail_each_call(&watch, &mut (), |()| attach().and_then(draw_once), |()| ());
    }
}
