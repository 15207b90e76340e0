//! Each mistake has its own error, nothing is submitted for it, and the bridge goes on.

use cuglass::ErrorKind::*;
use cuglass::{Address, Format, ImageDesc, LaunchConfig, ModuleOptions, Route, Sampling, Source};
use support::{refused, threads};

use crate::intercept::{self, SHORTAGES, SUBMISSIONS};
use crate::rig::{self, BASIC, kernel, launch};

fn mistakes(route: Route) {
    let (_other_validation, mut other) = rig::lent();
    let foreign_kernel = kernel(&other, BASIC, "scramble");
    let mut foreign_image = other.image(ImageDesc::rgba8(4, 4)).unwrap();
    let (_validation, mut gpu) = rig::open(Some(route), intercept::install);
    let module = gpu.module(BASIC).unwrap();
    let [scramble, reverse, fetch] = ["scramble", "reverse", "fetch"].map(|name| module.kernel(name).unwrap());
    let mut image = gpu.image(ImageDesc::rgba8(4, 1)).unwrap();
    let mut words = gpu.buffer::<u32>(16).unwrap();
    let mut blocks = gpu.image(ImageDesc::new(Format::Bc1Unorm, 4, 4)).unwrap();
    let grid = image.grid();
    let submitted = SUBMISSIONS.get();

    refused(gpu.image(ImageDesc::rgba8(0, 1)), InvalidSize, "no texels");
    refused(gpu.image(ImageDesc::rgba8(1 << 20, 1)), InvalidSize, "too large");
    refused(gpu.buffer::<u8>(1 << 50), InvalidSize, "stay under");

    refused(gpu.module("kernels/paint.ptx"), InvalidModule, "not its path");
    refused(gpu.module(".version 7.0\n.target sm_60\n.address_size 64\n"), InvalidModule, "no kernels");
    refused(gpu.module(".version 7.0\n.target sm_60\n.address_size 64\n.entry k() {\nbogus;\n}"), Compile, "line 5");
    refused(gpu.module(BASIC.replace(".version 8.4", ".version 99.0")), PtxTooNew, "update the driver");
    refused(gpu.compile(&Source::new("k.cu", "\n__global__ void k() { oops }")), Compile, "k.cu(2)");
    refused(
        gpu.module_with(BASIC, &ModuleOptions { max_shared_memory: 1 << 20, ..Default::default() }),
        SharedMemory,
        "at most",
    );
    refused(module.kernel("scrambel"), NoSuchKernel, "reverse, scale_add, scramble");

    refused(launch!(gpu, scramble, grid, (&mut image,)), ArgumentCount, "takes 2 arguments and was given 1");
    refused(
        launch!(gpu, scramble, grid, (&mut image, 1.0)),
        ArgumentSize,
        "argument 2 of kernel `scramble` has 8 bytes",
    );
    refused(launch!(gpu, scramble, grid, (&mut words, 1u32)), ArgumentSize, "is a buffer");
    refused(launch!(gpu, scramble, grid, (image.texture(Sampling::LINEAR), 1u32)), ArgumentSize, "is a texture");
    refused(launch!(gpu, scramble, grid, (image.surface(1), 1u32)), OutOfBounds, "no mip level 1");
    refused(launch!(gpu, scramble, grid, (&mut blocks, 1u32)), UnsupportedFormat, "compressed");
    let wrapping = Sampling::LINEAR.in_texels().with_address(Address::Wrap);
    refused(launch!(gpu, fetch, grid, (&mut words, image.texture(wrapping), 4, 1)), InvalidSampling, "cannot wrap");

    refused(launch!(gpu, reverse, threads(257), (&mut words,)), LaunchShape, "at most 256");
    refused(
        launch!(gpu, scramble, LaunchConfig { grid_dim: (0, 1, 1), ..grid }, (&mut image, 1u32)),
        LaunchShape,
        "grid",
    );
    refused(
        launch!(gpu, scramble, LaunchConfig { grid_dim: (1, 1 << 16, 1), ..grid }, (&mut image, 1u32)),
        LaunchShape,
        "grid",
    );
    let greedy = LaunchConfig { shared_mem_bytes: 1 << 20, ..threads(256) };
    refused(launch!(gpu, reverse, greedy, (&mut words,)), SharedMemory, "at most");
    if route == Route::Recorded {
        let greedy = LaunchConfig { shared_mem_bytes: (48 << 10) + 1, ..greedy };
        refused(launch!(gpu, reverse, greedy, (&mut words,)), RouteUnavailable, "48 KiB");
    }

    refused(launch!(gpu, scramble, grid, (&mut foreign_image, 1u32)), ForeignResource, "image");
    refused(launch!(gpu, foreign_kernel, grid, (&mut foreign_image, 1u32)), ForeignResource, "kernel");
    refused(gpu.lend((&mut image, &mut foreign_image), |_, _| Ok(())), ForeignResource, "image");

    // SAFETY: the first launch is right, and the second is refused.
    let late_mistake = gpu.launch(|pass| unsafe {
        pass.run(&scramble, grid, (&mut image, 1u32))?;
        pass.run(&scramble, grid, ())
    });
    refused(late_mistake, ArgumentCount, "given 0");
    assert_eq!(SUBMISSIONS.get(), submitted);

    launch!(gpu, scramble, grid, (&mut image, 10u32)).unwrap();
    assert_eq!(gpu.read_image::<u32>(&image).unwrap(), [10, 11, 12, 13]);
}

gpu_tests! {
    fn recorded() {
        mistakes(Route::Recorded);
    }

    fn exhausted_memory_on_an_idle_gpu() {
        let (_validation, mut gpu) = rig::open(Some(Route::Lent), intercept::install);
        SHORTAGES.set(4);
        refused(gpu.image(ImageDesc::rgba8(64, 64)), OutOfMemory, "ask for less");
        refused(gpu.buffer::<u8>(1 << 20), OutOfMemory, "1048576 bytes");
        // One shortage is met by freeing what was dropped, and trying again.
        SHORTAGES.set(1);
        let buffer = gpu.buffer::<u8>(3).unwrap();
        assert_eq!(gpu.read_buffer(&buffer).unwrap(), [0; 3]);
    }

    fn lent() {
        mistakes(Route::Lent);
    }
}
