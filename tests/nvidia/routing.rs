//! Which route a module takes, and why.

use cuglass::vulkan::Bridge;
use cuglass::{ErrorKind, LaunchConfig, ModuleOptions, Reason, Route, Source};
use support::device::Validation;
use support::{refused, same, threads};

use crate::rig::{self, BASIC, GRID, TALK, kernel, launch};

const FATBINS: [&[u8]; 3] = [
    include_bytes!("../binaries/count-plain.fatbin"),
    include_bytes!("../binaries/count-lz4.fatbin"),
    include_bytes!("../binaries/count-zstd.fatbin"),
];

fn count(gpu: &mut Bridge, code: &[u8]) -> (Route, Reason) {
    let count = gpu.module(code).unwrap().kernel("count").unwrap();
    let mut out = gpu.buffer::<u32>(4).unwrap();
    let report = launch!(gpu, count, threads(4), (&mut out, 7u32)).unwrap();
    assert_eq!(gpu.read_buffer(&out).unwrap(), [7, 8, 9, 10]);
    (report.route, report.reason)
}

on!([lent]: fatbins_and_cuda_cpp_run);

fn fatbins_and_cuda_cpp_run(gpu: &mut Bridge) {
    let route = gpu.report().unwrap().route;
    let source = Source::new(
        "count.cu",
        "__global__ void count(unsigned* out, unsigned first) { out[threadIdx.x] = first + threadIdx.x; }",
    );
    let ptx = source.to_ptx(gpu.cuda_device().unwrap().architecture).unwrap();
    for code in FATBINS.into_iter().chain([ptx.as_bytes()]) {
        assert_eq!(count(gpu, code).0, route);
    }
    assert_eq!(gpu.compile(&source).unwrap().report().route, route);
}

gpu_tests! {
    fn ptx_is_recorded_and_machine_code_is_lent() {
        let (_validation, mut gpu) = rig::unpinned();
        assert_eq!(gpu.report().unwrap().route, Route::Recorded);
        fatbins_and_cuda_cpp_run(&mut gpu);
        assert_eq!(count(&mut gpu, include_bytes!("../binaries/count-no-ptx.fatbin")), (Route::Lent, Reason::NoPtx));
        let cubin = include_bytes!("../binaries/count.cubin");
        match gpu.cuda_device().unwrap().architecture {
            90 => assert_eq!(count(&mut gpu, cubin), (Route::Lent, Reason::NoPtx)),
            _ => refused(gpu.module(cubin), ErrorKind::InvalidModule, "no code that"),
        }
    }

    fn a_pass_mixes_routes_in_order_and_reports_the_slowest() {
        let (_validation, mut gpu) = rig::unpinned();
        let scale_add = kernel(&gpu, BASIC, "scale_add");
        let add = kernel(&gpu, TALK, "add");
        let mut sums = gpu.buffer_from(&[1u32; 5000]).unwrap();
        let zero = gpu.buffer::<u32>(1).unwrap();
        // SAFETY: these are the kernels' arguments.
        let report = gpu.launch(|pass| unsafe {
            for digit in 2..6u32 {
                pass.run(&scale_add, sums.grid(), (&mut sums, &zero, 10u32))?;
                pass.run(&add, sums.grid(), (&mut sums, digit))?;
            }
            Ok(())
        });
        assert_eq!(report.unwrap().to_string(), "lent (the kernel uses printf, which only CUDA provides)");
        same(&gpu.read_buffer(&sums).unwrap(), &[12345; 5000], "digits");
        // SAFETY: the launch is refused.
        refused(
            gpu.submit(|commands| unsafe { add.record(commands, sums.grid(), (&mut sums, 1u32)) }),
            ErrorKind::RouteUnavailable,
            "printf",
        );
    }

    fn assert_malloc_and_recursion_are_lent() {
        let (_validation, gpu) = rig::unpinned();
        for (body, what) in
            [("assert(*p);", "assert"), ("*(void**)p = malloc(4);", "malloc"), ("*p = fib(*p);", "recursion")]
        {
            let text = format!(
                "__device__ int fib(int n) {{ return n < 2 ? n : fib(n - 1) + fib(n - 2); }}\n__global__ void k(int* p) {{ {body} }}"
            );
            let report = gpu.compile(&Source::new("k.cu", text)).unwrap().report().clone();
            assert!(report.route == Route::Lent && report.reason.to_string().contains(what), "{report}");
        }
    }

    fn more_than_48_kib_of_shared_memory_is_lent() {
        let (_validation, mut gpu) = rig::unpinned();
        let reverse = gpu
            .module_with(BASIC, &ModuleOptions { max_shared_memory: 64 << 10, ..Default::default() })
            .unwrap()
            .kernel("reverse")
            .unwrap();
        assert_eq!(
            (reverse.module().report().route, &reverse.module().report().reason),
            (Route::Lent, &Reason::SharedMemory)
        );
        let mut buffer = gpu.buffer_from(&Vec::from_iter(0..16384u32)).unwrap();
        launch!(gpu, reverse, LaunchConfig { shared_mem_bytes: 64 << 10, ..threads(256) }, (&mut buffer,)).unwrap();
        same(&gpu.read_buffer(&buffer).unwrap(), &Vec::from_iter((0..16384).rev()), "reversed");
    }

    fn lavapipe_is_staged_only_on_request() {
        let (_validation, gpu) = rig::lavapipe();
        let report = gpu.report().unwrap().to_string();
        assert!(
            report.starts_with("staged")
                && report.contains("llvmpipe")
                && report.contains(&gpu.cuda_device().unwrap().name),
            "{report}"
        );
        refused(rig::attach(gpu.host().clone(), rig::options(None)), ErrorKind::NoDevice, "allow_staged");
    }

    /// More than the thirty or so times that NVIDIA's Vulkan driver can be loaded.
    fn headless_bridges_come_and_go_on_several_threads() {
        let (done, results) = std::sync::mpsc::channel();
        for done in [(); 4].map(|()| done.clone()) {
            let bridge = || Bridge::headless_with(rig::options(None)).unwrap();
            std::thread::spawn(move || {
                (0..10).map(|_| count(&mut bridge(), FATBINS[0]).0).try_for_each(|route| done.send(route))
            });
        }
        for _ in 0..40 {
            assert_eq!(results.recv_timeout(std::time::Duration::from_secs(10)), Ok(Route::Recorded));
        }
    }

    fn a_pinned_route_is_taken_or_refused() {
        let (_validation, gpu) = rig::unpinned();
        let pinned = |ptx, route| gpu.module_with(ptx, &ModuleOptions { route: Some(route), ..Default::default() });
        assert_eq!(pinned(BASIC, Route::Lent).unwrap().report().to_string(), "lent (the route is pinned)");
        refused(pinned(TALK, Route::Recorded), ErrorKind::RouteUnavailable, "printf");
        refused(pinned(BASIC, Route::Staged), ErrorKind::RouteUnavailable, "takes the lent route");
    }

    fn the_environment_pins_a_route_unless_the_program_has() {
        let route = |pinned| Bridge::headless_with(rig::options(pinned)).map(|gpu| gpu.report().unwrap().route);
        for (name, expected) in [("lent", Route::Lent), ("staged", Route::Staged), ("recorded", Route::Recorded)] {
            assert_eq!(rig::with_variable("CUGLASS_ROUTE", name, || route(None)).unwrap(), expected);
        }
        assert_eq!(rig::with_variable("CUGLASS_ROUTE", "staged", || route(Some(Route::Lent))).unwrap(), Route::Lent);
        refused(rig::with_variable("CUGLASS_ROUTE", "fast", || route(None)), ErrorKind::InvalidValue, "CUGLASS_ROUTE");
        let lent = rig::with_variable("CUGLASS_ROUTE", "lent", Bridge::headless).unwrap();
        assert!(!lent.host().enabled.has(cuglass::vulkan::LaunchExtension::Nvx.name()));
    }

    fn a_kernel_that_uses_the_grid_group_is_launched_cooperatively() {
        let (_validation, mut gpu) = rig::unpinned();
        let module = gpu.module(GRID).unwrap();
        let [cooperative, plain] = ["count_valid_grids", "count_blocks"].map(|name| module.kernel(name).unwrap());
        let [mut valid, mut blocks] = [(); 2].map(|()| gpu.buffer::<u32>(1).unwrap());
        let grid = |blocks| LaunchConfig { grid_dim: (blocks, 1, 1), ..threads(256) };
        assert_eq!(launch!(gpu, cooperative, grid(8), (&mut valid,)).unwrap().route, Route::Lent);
        refused(launch!(gpu, cooperative, grid(100_000), (&mut valid,)), ErrorKind::LaunchShape, "launch at most");
        launch!(gpu, plain, grid(100_000), (&mut blocks,)).unwrap();
        assert_eq!([&valid, &blocks].map(|count| gpu.read_buffer(count).unwrap()[0]), [8, 100_000]);
    }

    fn code_that_needs_linking_is_told_how() {
        let (_validation, gpu) = rig::unpinned();
        let nested = "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }";
        refused(gpu.compile(&Source::new("k.cu", nested)), ErrorKind::Compile, "-lcudadevrt");
        let calls = |name: &str| {
            format!(
                ".version 7.0\n.target sm_60\n.address_size 64\n.extern .func {name}();\n.visible .entry k() {{ call {name}; ret; }}"
            )
        };
        refused(gpu.module(calls("cudaLaunchDeviceV2")), ErrorKind::Compile, "-lcudadevrt");
        refused(gpu.module(calls("elsewhere")), ErrorKind::Compile, "link the files");
    }

    fn a_device_made_without_an_extension_loses_that_route() {
        let validation = Validation::default();
        let mut host = rig::host(&validation, false);
        let report = rig::attach(host.clone(), rig::options(None)).unwrap().module(BASIC).unwrap().report().clone();
        assert!(report.route == Route::Lent && report.reason.to_string().contains("VK_NVX_binary_import"), "{report}");
        refused(
            rig::attach(host.clone(), rig::options(Some(Route::Recorded))),
            ErrorKind::RouteUnavailable,
            "VK_NVX_binary_import",
        );
        host.enabled.extensions.clear();
        refused(rig::attach(host, rig::options(None)), ErrorKind::MissingRequirement, "VK_KHR_external_memory");
    }
}
