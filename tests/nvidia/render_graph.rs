//! Kernels among a renderer's own barriers, layouts, queues and formats.

use cuglass::ash::vk::{self, ImageLayout as Layout};
use cuglass::vulkan::{Barriers, Bridge, Host, ImageLayouts, Options, RecordOptions};
use cuglass::{ErrorKind, Format, ImageDesc, Route, Sampling};
use support::device::{self, Driver, Validation};
use support::host_code::HostCode;
use support::plain::{self, PlainImage};
use support::{refused, same};

use crate::adoption::scrambled;
use crate::capture;
use crate::rig::{self, BASIC, FORMATS, kernel, launch};

on!([recorded, lent, staged]: small_floats_are_stored_loaded_and_where_recorded_sampled);
on!([recorded, lent]: depth_beside_a_stencil_is_read_only_by_recorded_kernels);

fn small_floats_are_stored_loaded_and_where_recorded_sampled(gpu: &mut Bridge) {
    let [paint, load_all] = ["paint", "load_all"].map(|name| kernel(gpu, FORMATS, name));
    let fetch = kernel(gpu, BASIC, "fetch");
    let mut image = gpu.image(ImageDesc::new(Format::Rg11b10Float, 3, 1)).unwrap();
    let [mut texels, mut values] = [(); 2].map(|()| gpu.buffer::<[f32; 4]>(3).unwrap());
    // Each channel has five bits of exponent, with a bias of 15, above six or five of mantissa.
    for (colour, bits, stored) in [
        ([1f32, 0.375, 300.0, 0.5], 15 << 6 | (13 << 6 | 32) << 11 | (23 << 5 | 6) << 22, [1.0, 0.375, 304.0, 1.0]),
        ([65500.0, 1e9, 1e9, 0.0], 0x7bf | 0x7bf << 11 | 0x3df << 22, [65024.0, 65024.0, 64512.0, 1.0]),
        ([-2.0, 1.01, 0.0, 0.0], (15 << 6 | 1) << 11, [0.0, 1.015625, 0.0, 1.0f32]),
    ] {
        launch!(gpu, paint, image.grid(), (&mut image, colour)).unwrap();
        assert_eq!(gpu.read_image::<u32>(&image).unwrap(), [bits; 3]);
        launch!(gpu, load_all, image.grid(), (&mut texels, &mut values, image.surface(0), 0u32)).unwrap();
        assert_eq!(gpu.read_buffer(&values).unwrap(), [stored; 3]);
        let sampled =
            launch!(gpu, fetch, image.grid(), (&mut texels, image.texture(Sampling::NEAREST.in_texels()), 3, 1));
        if gpu.report().unwrap().route == Route::Recorded {
            sampled.unwrap();
            assert_eq!(gpu.read_buffer(&texels).unwrap(), [stored; 3]);
        } else {
            refused(sampled, ErrorKind::UnsupportedFormat, "CUDA cannot sample");
        }
    }
}

fn depth_beside_a_stencil_is_read_only_by_recorded_kernels(gpu: &mut Bridge) {
    let fetch = kernel(gpu, BASIC, "fetch");
    let mut seen = gpu.buffer::<[f32; 4]>(2).unwrap();
    for (format, texels) in [
        (Format::Depth24Unorm, [0xff_ffff / 5, 0xff_ffff]),
        (Format::Depth24Stencil8, [0xff_ffff / 5, 0xff_ffff]),
        (Format::Depth32Stencil8, [0.2, 1.0].map(f32::to_bits)),
    ] {
        let mut image = gpu.image(ImageDesc::new(format, 2, 1)).unwrap();
        gpu.write_image(&mut image, &texels).unwrap();
        let read = launch!(gpu, fetch, image.grid(), (&mut seen, image.texture(Sampling::NEAREST.in_texels()), 2, 1));
        if gpu.report().unwrap().route != Route::Recorded {
            refused(read, ErrorKind::UnsupportedFormat, "recorded kernel");
            continue;
        }
        read.unwrap();
        let depths = gpu.read_buffer(&seen).unwrap();
        assert!((depths[0][0] - 0.2).abs() < 1e-6 && depths[1][0] == 1.0, "{depths:?} in {format:?}");
    }
}

gpu_tests! {
    fn a_pass_takes_the_layouts_that_it_is_given_or_leaves_barriers_to_the_caller() {
        let (_validation, mut gpu) = rig::recorded();
        let scramble = kernel(&gpu, BASIC, "scramble");
        let host = gpu.host().clone();
        let info = plain::rgba8(333, 77);
        let resting = Layout::SHADER_READ_ONLY_OPTIMAL;
        let own = PlainImage::new(&host, info, false, resting);
        // SAFETY: the arguments are the image's own, and it outlives every use.
        let mut image = unsafe { gpu.adopt_image(own.raw, &info, resting, None) }.unwrap();
        gpu.write_image(&mut image, &[0u32; 333 * 77]).unwrap();
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let [before, after] = [Layout::COLOR_ATTACHMENT_OPTIMAL, Layout::TRANSFER_SRC_OPTIMAL];
        // SAFETY: the command buffer is recording, the layouts are true, and these are the kernel's arguments.
        plain::run_now(&host, |commands| unsafe {
            let transition = |from, to| {
                let barrier = [plain::transition(own.raw, from, to)];
                host.device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], &barrier);
            };
            let mut record = |barriers: Barriers<'_>| {
                gpu.record_with(commands, &RecordOptions { barriers, ..Default::default() }, |pass| {
                    pass.run(&scramble, image.grid(), (&mut image, 5u32))
                })
            };
            let given = ImageLayouts { image: own.raw, before, after };
            for (layouts, words) in [
                (&[given, given][..], "twice"),
                (&[ImageLayouts { after: Layout::UNDEFINED, ..given }], "cannot be left"),
                (&[ImageLayouts { image: vk::Image::null(), ..given }], "does not use"),
            ] {
                refused(record(Barriers::Bridge(layouts)), ErrorKind::InvalidValue, words);
            }
            transition(resting, before);
            record(Barriers::Bridge(&[given])).unwrap();
            transition(after, Layout::GENERAL);
            record(Barriers::Caller).unwrap();
            transition(Layout::GENERAL, resting);
        });
        same(&gpu.read_image(&image).unwrap(), &scrambled(&scrambled(&[0; 333 * 77], 5), 5), "the image");
    }

    fn a_pass_runs_on_a_compute_queue() {
        let validation = Validation::default();
        let (host, family) = device::open_with_compute_queue(Driver::Nvidia, &validation);
        // SAFETY: the device was made with this queue.
        let on_compute = Host { queue: unsafe { host.device.get_device_queue(family, 0) }, queue_family: family, ..host.clone() };
        let options = Options { other_queue_families: vec![family], ..rig::options(Some(Route::Recorded)) };
        let mut gpu = rig::attach(host, options).unwrap();
        let [scramble, scale_add] = ["scramble", "scale_add"].map(|name| kernel(&gpu, BASIC, name));
        let mut image = gpu.image(ImageDesc::rgba8(333, 77)).unwrap();
        let mut sums = gpu.buffer_from(&[3u32; 1000]).unwrap();
        let ones = gpu.buffer_from(&[1u32]).unwrap();
        gpu.wait().unwrap();
        // SAFETY: the host waits for each queue in turn, and these are the kernels' arguments.
        plain::run_now(&on_compute, |commands| unsafe {
            let on = |family| RecordOptions { queue_family: Some(family), ..Default::default() };
            refused(gpu.record_with(commands, &on(99), |_| Ok(())), ErrorKind::InvalidValue, "other queue families");
            gpu.record_with(commands, &on(family), |pass| pass.run(&scramble, image.grid(), (&mut image, 5u32))).unwrap();
            gpu.record_with(commands, &on(family), |pass| pass.run(&scale_add, sums.grid(), (&mut sums, &ones, 2u32)))
                .unwrap();
        });
        same(&gpu.read_image(&image).unwrap(), &scrambled(&[0; 333 * 77], 5), "the image");
        assert_eq!(gpu.read_buffer(&sums).unwrap(), [7; 1000]);
        gpu.lend((&mut sums, &mut image), |stream, (mut sums, _)| Ok(stream.memset_zeros(&mut sums)?)).unwrap();
        assert_eq!(gpu.read_buffer(&sums).unwrap(), [0; 1000]);
    }

    /// Nothing orders the passes but the bridge's own barrier, and they get the same scratch memory.
    fn passes_with_no_resource_in_common_keep_out_of_each_others_scratch() {
        let (_validation, mut gpu) = rig::recorded();
        let code = HostCode::load("algorithms", "sort_and_scan");
        let sorted = Vec::from_iter(0..300_000u32);
        let reversed = Vec::from_iter(sorted.iter().rev().copied());
        let mut pairs = [(); 4].map(|()| (gpu.buffer_from(&reversed).unwrap(), gpu.buffer(sorted.len()).unwrap()));
        let options = RecordOptions { barriers: Barriers::Caller, ..Default::default() };
        // SAFETY: the command buffer is recording, between barriers.
        plain::run_now(&gpu.host().clone(), |commands| unsafe {
            for (keys, sums) in &mut pairs {
                gpu.record_with(commands, &options, |pass| capture::add(pass, code, (keys, sums), 0).map(drop)).unwrap();
            }
        });
        pairs.iter().for_each(|(keys, _)| same(&gpu.read_buffer(keys).unwrap(), &sorted, "the keys"));
    }

    fn kernels_use_a_texture_and_a_buffer_that_wgpu_made() {
        use wgpu::{BufferUsages, TextureUsages};
        let (_validation, mut gpu) = rig::on_wgpu(None);
        let [scramble, fetch] = ["scramble", "fetch"].map(|name| kernel(&gpu, BASIC, name));
        let usage = TextureUsages::TEXTURE_BINDING | TextureUsages::STORAGE_BINDING | TextureUsages::RENDER_ATTACHMENT;
        let texture = support::wgpu::texture(gpu.device(), (333, 77), usage);
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
        let described = wgpu::BufferDescriptor { label: None, size: 333 * 77 * 16, usage, mapped_at_creation: false };
        let buffer = gpu.device().create_buffer(&described);
        // SAFETY: both are this device's, and are adopted once.
        let (mut image, mut seen) =
            unsafe { (gpu.adopt_texture(&texture).unwrap(), gpu.adopt_storage_buffer::<[f32; 4]>(&buffer).unwrap()) };
        for number in [7, 900] {
            let mut encoder = gpu.device().create_command_encoder(&Default::default());
            drop(support::wgpu::clear(&mut encoder, &texture.create_view(&Default::default()), Some(number)));
            gpu.queue().submit([encoder.finish()]);
            // SAFETY: these are the kernels' arguments.
            let report = gpu.launch(|pass| unsafe {
                pass.run(&scramble, image.grid(), (&mut image, 5u32))?;
                pass.run(&fetch, image.grid(), (&mut seen, image.texture(Sampling::NEAREST.in_texels()), 333, 77))
            });
            assert_eq!(report.unwrap().route, Route::Recorded);
            let channels = scrambled(&[number; 333 * 77], 5).into_iter().flat_map(u32::to_le_bytes);
            let expected = Vec::from_iter(channels.map(|byte| (f32::from(byte) / 255.0).to_bits()));
            same(&support::wgpu::read(gpu.device(), gpu.queue(), &buffer), &expected, "the buffer");
        }
        refused(gpu.lend(&mut image, |_, _| Ok(())), ErrorKind::MissingUsage, "without exportable memory");
    }
}
