//! Other people's scheduling: libraries, graphs and threads.

use cuglass::cudarc::cublas::sys::cublasOperation_t;
use cuglass::cudarc::cublas::{CudaBlas, Gemv, GemvConfig};
use cuglass::cudarc::driver::{PushKernelArg, result, sys};
use cuglass::vulkan::Bridge;
use cuglass::{ArrayDesc, Element, ImageDesc, Mapping};
use support::same;

use crate::adoption::scrambled;
use crate::lending::function;
use crate::rig::{BASIC, kernel, launch};

on!([lent, staged]:
    cublas_takes_lent_buffers,
    a_graph_is_captured_once_and_replayed,
    a_worker_thread_keeps_its_context
);

fn cublas_takes_lent_buffers(gpu: &mut Bridge) {
    let blas = CudaBlas::new(gpu.stream().unwrap().clone()).unwrap();
    let mut matrix = gpu.buffer_from(&[1f32, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
    let mut vector = gpu.buffer_from(&[1f32, 10.0, 100.0]).unwrap();
    let mut product = gpu.buffer::<f32>(2).unwrap();
    let config = GemvConfig {
        trans: cublasOperation_t::CUBLAS_OP_N,
        m: 2,
        n: 3,
        alpha: 1.0,
        lda: 2,
        incx: 1,
        beta: 0.0,
        incy: 1,
    };
    gpu.lend((matrix.read_only(), vector.read_only(), &mut product), |_, (matrix, vector, mut product)| {
        // SAFETY: the sizes are those of the buffers.
        unsafe { blas.gemv(config, &matrix, &vector, &mut product) }.map_err(cuglass::Error::other)
    })
    .unwrap();
    assert_eq!(gpu.read_buffer(&product).unwrap(), [531.0, 642.0]);
}

fn a_graph_is_captured_once_and_replayed(gpu: &mut Bridge) {
    let scramble = function(gpu, BASIC, "scramble");
    let mut image = gpu.image(ImageDesc::rgba8(333, 7)).unwrap();
    let grid = image.grid();
    let graph = gpu.lend(&mut image, |stream, image| {
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        // SAFETY: these are the kernel's arguments, and the graph runs only while the image is lent.
        unsafe { stream.launch_builder(&scramble).arg(&image).arg(&5u32).launch(grid) }?;
        Ok(stream.end_capture(sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?)
    });
    let graph = graph.unwrap().unwrap();
    let mut model = vec![0; 333 * 7];
    for round in 0..3 {
        gpu.lend(&mut image, |_, _| Ok(graph.launch()?)).unwrap();
        model = scrambled(&model, 5);
        same(&gpu.read_image(&image).unwrap(), &model, round);
    }
}

fn a_worker_thread_keeps_its_context(gpu: &mut Bridge) {
    let slice = gpu.stream().unwrap().clone_htod(&[1f32; 333]).unwrap();
    let work = |gpu: &mut Bridge| {
        let before = result::ctx::get_current().unwrap();
        let scramble = kernel(gpu, BASIC, "scramble");
        let mut image = gpu.image(ImageDesc::rgba8(333, 1)).unwrap();
        gpu.convert(&slice, &ArrayDesc::hw(Element::F32, 1, 333), &mut image, &Mapping::default()).unwrap();
        launch!(gpu, scramble, image.grid(), (&mut image, 5u32)).unwrap();
        gpu.lend(&mut image, |stream, _| Ok(stream.synchronize()?)).unwrap();
        same(&gpu.read_image(&image).unwrap(), &scrambled(&[u32::MAX; 333], 5), before);
        drop((scramble, image));
        gpu.wait().unwrap();
        assert_eq!(result::ctx::get_current().unwrap(), before);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(result::ctx::get_current().unwrap(), None);
            work(gpu);
            let mut other = std::ptr::null_mut();
            // SAFETY: this is the function's type in cuda.h. cudarc declares it only for some toolkits.
            unsafe {
                let create = sys::culib()
                    .get::<unsafe extern "C" fn(*mut sys::CUcontext, u32, i32) -> sys::CUresult>("cuCtxCreate_v2");
                create.unwrap()(&mut other, 0, 0).result().unwrap();
                work(gpu);
                sys::cuCtxDestroy_v2(other).result().unwrap();
            }
        });
    });
}
