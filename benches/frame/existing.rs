//! Frames of C++ host code as it is usually written: tests/host/frame.cu.

use std::ffi::c_void;

use cuglass::ash::vk::{self, Handle};
use cuglass::cudarc::cufft::{self, CudaFft};
use cuglass::cudarc::driver::sys::CUstream;
use cuglass::cudarc::driver::{CudaSlice, DevicePtr};
use cuglass::vulkan::{Bridge, Buffer};
use cuglass::{Error, Route};
use support::host_code::{self, Arguments, HostCode};

use crate::renderer::Renderer;
use crate::routes::{Setup, then_draw};
use crate::{Case, Draws, baselines};

/// How many values the frame transforms and reduces.
const COUNT: u32 = 1 << 16;
const SCRATCH_BYTES: usize = 1 << 20;
const FFT_POINTS: usize = 1024;

fn address_of<T>(slice: &CudaSlice<T>) -> u64 {
    slice.device_ptr(slice.stream()).0
}

fn arguments(values: u64, scene: u64, (width, height): (u32, u32)) -> Arguments {
    Arguments { data: values, other: scene, count: COUNT, width, height, ..Default::default() }
}

/// The values, with room for their greatest, and the scene, which points to that.
fn buffers(gpu: &mut Bridge) -> (Buffer<u32>, Buffer<u64>) {
    let values = gpu.buffer(COUNT as usize + 1).unwrap();
    let scene = gpu.buffer_from(&[values.address(gpu).unwrap() + 4 * u64::from(COUNT)]).unwrap();
    (values, scene)
}

/// The baseline, on CUDA's own memory.
pub fn raw_semaphores(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let code = HostCode::load("frame", "frame");
    let values = setup.stream.alloc_zeros::<u32>(COUNT as usize + 1).unwrap();
    let scene = setup.stream.clone_htod(&[address_of(&values) + 4 * u64::from(COUNT)]).unwrap();
    let scratch = setup.stream.alloc_zeros::<u8>(SCRATCH_BYTES).unwrap();
    let arguments = arguments(address_of(&values), address_of(&scene), (width, height));
    let temporary = address_of(&scratch);
    let memory = (values, scene, scratch);
    baselines::with_semaphores(setup, width, height, move |stream, surface, number| {
        let _kept = &memory;
        // SAFETY: the context is current, and these are the code's arguments.
        unsafe { code.on_stream(stream, temporary, Arguments { surface, number, ..arguments }) }.unwrap();
    })
}

/// The frame in the renderer's own command buffer or, with `is_launched`, in a submission before it.
fn recorded(setup: &Setup, width: u32, height: u32, is_launched: bool) -> Box<dyn Case> {
    let mut gpu = setup.attach(Some(Route::Recorded));
    let code = HostCode::load("frame", "frame");
    let (mut values, mut scene) = buffers(&mut gpu);
    then_draw(gpu, width, height, move |gpu, image, commands, number| {
        // SAFETY: these are the code's arguments, and the command buffer is recording.
        unsafe {
            let build = |pass: &mut cuglass::vulkan::Pass<'_>| {
                pass.capture((image.overwrite(), &mut values, scene.read_only()), |stream, (image, values, scene)| {
                    let arguments = arguments(values.raw(), scene.raw(), (width, height));
                    code.in_capture(stream, Arguments { surface: image.surface(0)?.raw(), number, ..arguments })
                })
            };
            match is_launched {
                true => drop(gpu.launch(build).unwrap()),
                false => gpu.record(commands, build).unwrap(),
            }
        }
    })
}

pub fn capture(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    recorded(setup, width, height, false)
}

pub fn capture_launch(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    recorded(setup, width, height, true)
}

/// Says so if a case needs cuFFT, and that is missing.
pub fn can_run(case: &str) -> bool {
    // SAFETY: cuFFT has no initialiser with preconditions.
    let can_run =
        !["existing/lend", "existing/capture-lent"].contains(&case) || unsafe { cufft::sys::is_culib_present() };
    if !can_run {
        eprintln!("{case} cannot run without cuFFT");
    }
    can_run
}

/// A small transform, on memory of CUDA's own.
struct Transform {
    plan: CudaFft,
    _points: CudaSlice<f32>,
    address: u64,
}

impl Transform {
    fn new(setup: &Setup) -> Self {
        let kind = cufft::sys::cufftType::CUFFT_C2C;
        let plan = CudaFft::plan_1d(FFT_POINTS as i32, kind, 1, setup.stream.clone()).unwrap();
        let points = setup.stream.alloc_zeros(2 * FFT_POINTS).unwrap();
        Self { plan, address: address_of(&points), _points: points }
    }

    /// # Safety
    /// The stream is alive, and its context is current.
    unsafe fn queue(&self, stream: CUstream) -> cuglass::Result<()> {
        let points = self.address as *mut cufft::sys::float2;
        // SAFETY: the caller vouches for the stream, and the plan is for these points.
        unsafe {
            cufft::result::set_stream(self.plan.handle(), stream.cast()).map_err(Error::other)?;
            cufft::result::exec_c2c(self.plan.handle(), points, points, cufft::FftDirection::Forward as i32)
                .map_err(Error::other)
        }
    }
}

/// The frame and a transform, through `lend`.
pub fn lend(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let mut gpu = setup.attach(None);
    let code = HostCode::load("frame", "frame");
    let (mut values, mut scene) = buffers(&mut gpu);
    let transform = Transform::new(setup);
    let scratch = setup.stream.alloc_zeros::<u8>(SCRATCH_BYTES).unwrap();
    let temporary = address_of(&scratch);
    then_draw(gpu, width, height, move |gpu, image, _, number| {
        let _kept = &scratch;
        // SAFETY: the context is current, and these are the code's arguments.
        gpu.lend((image.overwrite(), &mut values, scene.read_only()), |stream, (image, values, scene)| unsafe {
            let arguments = arguments(values.raw(), scene.raw(), (width, height));
            code.on_stream(
                stream.cu_stream(),
                temporary,
                Arguments { surface: image.surface(0)?.raw(), number, ..arguments },
            )?;
            transform.queue(stream.cu_stream())
        })
        .unwrap();
    })
}

/// The same in a capture, which has to lend.
pub fn capture_lent(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let mut gpu = setup.attach(None);
    let code = HostCode::load("frame", "frame");
    let (mut values, mut scene) = buffers(&mut gpu);
    let transform = Transform::new(setup);
    then_draw(gpu, width, height, move |gpu, image, _, number| {
        // SAFETY: these are the code's arguments.
        let report = gpu.launch(|pass| unsafe {
            pass.capture((image.overwrite(), &mut values, scene.read_only()), |stream, (image, values, scene)| {
                let arguments = arguments(values.raw(), scene.raw(), (width, height));
                code.in_capture(stream, Arguments { surface: image.surface(0)?.raw(), number, ..arguments })?;
                transform.queue(stream.cu_stream())
            })
        });
        assert_eq!(report.unwrap().route, Route::Lent);
    })
}

/// A bridge that benches/frame/from_cpp.cu drives through the C++ header.
struct FromCpp {
    renderer: Option<Renderer>,
    state: *mut c_void,
    record: unsafe extern "C" fn(*mut c_void, u64, u32),
    close: unsafe extern "C" fn(*mut c_void),
}

pub fn capture_c(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    type Open =
        unsafe extern "C" fn(*const [u64; 6], *const vk::DeviceCreateInfo<'_>, u32, u32, *mut u64) -> *mut c_void;
    let library = Box::leak(Box::new(host_code::library("from_cpp")));
    let host = &setup.host;
    // This is laid out as `CuglassVulkanDevice`.
    let handles = [
        host.instance.handle().as_raw(),
        host.physical_device.as_raw(),
        host.device.handle().as_raw(),
        host.queue.as_raw(),
        host.queue_family.into(),
        0,
    ];
    let names = Vec::from_iter(host.enabled.extensions.iter().map(|name| name.as_ptr()));
    let mut vulkan12 = host.enabled.vulkan12;
    let info = vk::DeviceCreateInfo::default()
        .enabled_extension_names(&names)
        .enabled_features(&host.enabled.features)
        .push_next(&mut vulkan12);
    let mut view = 0;
    // SAFETY: these are the functions' types, and the view lives until the state is closed.
    unsafe {
        let state = library.get::<Open>("open_frame").unwrap()(&handles, &info, width, height, &mut view);
        Box::new(FromCpp {
            renderer: Some(Renderer::new(host, &[vk::ImageView::from_raw(view)])),
            state,
            record: *library.get("record_frame").unwrap(),
            close: *library.get("close_frame").unwrap(),
        })
    }
}

impl Case for FromCpp {
    fn frame(&mut self, number: u32) {
        let renderer = self.renderer.as_mut().unwrap();
        // SAFETY: the state is open, and the command buffer is recording.
        unsafe { (self.record)(self.state, renderer.begin().as_raw(), number) };
        renderer.draw(number);
        renderer.submit(None);
    }

    fn renderer(&mut self) -> &mut dyn Draws {
        self.renderer.as_mut().unwrap()
    }
}

impl Drop for FromCpp {
    fn drop(&mut self) {
        self.renderer = None;
        // SAFETY: the renderer has finished with the view.
        unsafe { (self.close)(self.state) };
    }
}
