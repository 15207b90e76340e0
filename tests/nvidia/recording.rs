//! `record`, and what is particular to each of its two extensions.

use cuglass::vulkan::{Bridge, CacheUse, LaunchExtension, Options};
use cuglass::{ErrorKind, ImageDesc, ModuleOptions, Route, Sampling};
use support::device::Validation;
use support::threads;

use crate::intercept::{self, HEAP_ALLOCATIONS, OBJECTS_MADE};
use crate::nv_table;
use crate::rig::{self, BASIC, kernel, launch};

on!([recorded, recorded_nv]: kernels_run_between_the_users_commands);

fn kernels_run_between_the_users_commands(gpu: &mut Bridge) {
    let scale_add = kernel(gpu, BASIC, "scale_add");
    let mut sums = gpu.buffer::<u32>(100_000).unwrap();
    let added = gpu.buffer::<u32>(1).unwrap();
    let host = gpu.host().clone();
    // SAFETY: this is a renderer's own command buffer, used in order and destroyed when idle.
    unsafe {
        use cuglass::ash::vk;
        let device = &host.device;
        let pool = device.create_command_pool(&Default::default(), None).unwrap();
        let commands = device
            .allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1),
            )
            .unwrap();
        device.begin_command_buffer(commands[0], &Default::default()).unwrap();
        device.cmd_fill_buffer(commands[0], added.raw(), 0, 4, 7);
        scale_add.record(commands[0], sums.grid(), (&mut sums, &added, 1u32)).unwrap();
        device.cmd_fill_buffer(commands[0], added.raw(), 0, 4, 3);
        gpu.record(commands[0], |pass| {
            (0..2).try_for_each(|_| pass.run(&scale_add, sums.grid(), (&mut sums, &added, 10u32)))
        })
        .unwrap();
        device.end_command_buffer(commands[0]).unwrap();
        // Recorded once, it can be submitted again.
        for expected in [733, 74_033] {
            device
                .queue_submit(host.queue, &[vk::SubmitInfo::default().command_buffers(&commands)], vk::Fence::null())
                .unwrap();
            assert!(gpu.read_buffer(&sums).unwrap() == vec![expected; 100_000]);
        }
        device.destroy_command_pool(pool, None);
    }
}

/// Loads a module on a new NV bridge with a cache, runs it, and returns what the cache did.
fn load_cached(folder: &std::path::Path, refuse_caches: bool) -> (CacheUse, usize) {
    let _audit = nv_table::Audit;
    let validation = Validation::default();
    let mut host = rig::host(&validation, true);
    nv_table::install(&mut host);
    nv_table::with(|state| state.refuse_caches = refuse_caches);
    let mut gpu = rig::attach(host, Options { cache_dir: Some(folder.into()), ..rig::options(None) }).unwrap();
    let tally = kernel(&gpu, BASIC, "tally");
    let mut out = gpu.buffer::<u32>(1).unwrap();
    assert_eq!(launch!(gpu, tally, threads(1), (&mut out,)).unwrap().route, Route::Recorded);
    assert_eq!(gpu.read_buffer(&out).unwrap(), [1]);
    (tally.module().cache_use().clone(), nv_table::with(|state| state.compiled))
}

gpu_tests! {
    fn a_steady_frame_makes_no_object_and_no_allocation() {
        let (_validation, mut gpu) = rig::open(None, intercept::install);
        let scramble = kernel(&gpu, BASIC, "scramble");
        let fetch = kernel(&gpu, BASIC, "fetch");
        let mut image = gpu.image(ImageDesc::rgba8(8, 8)).unwrap();
        let mut seen = gpu.buffer::<[f32; 4]>(64).unwrap();
        let grid = image.grid();
        let sampling = Sampling::NEAREST.in_texels();
        // SAFETY: the command buffer is recording, and these are the kernels' arguments.
        let mut frame = || unsafe {
            gpu.submit(|commands| {
                scramble.record(commands, grid, (&mut image, 1u32))?;
                fetch.record(commands, grid, (&mut seen, image.texture(sampling), 8, 8))
            })?;
            gpu.launch(|pass| (0..50).try_for_each(|_| pass.run(&scramble, grid, (&mut image, 1u32))))
        };
        let counts = || (OBJECTS_MADE.get(), HEAP_ALLOCATIONS.get());
        let cold = counts();
        frame().unwrap();
        let warm = counts();
        (0..100).for_each(|_| _ = frame().unwrap());
        assert!(warm.0 > cold.0 && warm.1 > cold.1, "the counters work");
        assert_eq!(counts(), warm);
    }

    fn nv_objects_get_debug_names() {
        let (_validation, gpu) = rig::recorded_nv();
        gpu.module_with(BASIC, &ModuleOptions { name: "basics".into(), ..Default::default() }).unwrap();
        let names = nv_table::with(|state| state.names.clone());
        assert!(names.contains(&"basics".into()) && names.contains(&"scramble".into()), "{names:?}");
    }

    fn nvx_comes_first_unless_nv_is_asked_for_and_either_gives_way_when_it_fails() {
        use LaunchExtension::{Nv, Nvx};
        for (asked, broken, expected) in [("", None, Nvx), ("", Some(Nvx), Nv), ("nv", None, Nv), ("nv", Some(Nv), Nvx)]
        {
            let _audit = nv_table::Audit;
            let install = |host: &mut _| {
                nv_table::install_beside_nvx(host);
                nv_table::with(|state| state.drop_launches = broken == Some(Nv));
                nv_table::with(|state| state.drop_nvx_launches = broken == Some(Nvx));
            };
            let (_validation, gpu) = rig::with_variable("CUGLASS_EXTENSION", asked, || rig::open(None, install));
            assert_eq!(gpu.launch_extension(), Some(expected), "{asked} {broken:?}");
        }
    }

    fn the_nv_cache_is_used_repaired_and_done_without() {
        let folder = tempfile::tempdir().unwrap();
        assert!(matches!(load_cached(folder.path(), false), (CacheUse::Missed, 2)));
        assert!(matches!(load_cached(folder.path(), false), (CacheUse::Hit, 0)));
        assert!(matches!(load_cached(folder.path(), true), (CacheUse::Missed, 2)));
        for file in std::fs::read_dir(folder.path()).unwrap() {
            std::fs::File::options().write(true).open(file.unwrap().path()).unwrap().set_len(500).unwrap();
        }
        assert!(
            matches!(load_cached(folder.path(), false), (CacheUse::Repaired(error), 2) if error.kind() == ErrorKind::DamagedCache)
        );
        assert!(matches!(load_cached(folder.path(), false), (CacheUse::Hit, 0)));
        let not_a_folder = tempfile::NamedTempFile::new().unwrap();
        assert!(matches!(load_cached(not_a_folder.path(), false), (CacheUse::Missed, 2)));
    }
}
