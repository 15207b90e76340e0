//! A buffer's one address, and the blocks that buffers share.

use cuglass::bridge::{Api, Bridge, Buffer};
use cuglass::cudarc::driver::result::mem_get_info;
use cuglass::{ArgList, ErrorKind, ImageDesc, LaunchConfig, Reaching, Route, vulkan};
use support::device::{self, Driver, Validation};
use support::{refused, same, threads};

use crate::rig::{self, POINTERS, kernel, launch};

on!([recorded, lent, staged, wgpu_recorded, gl_memory, gl_staged]: a_kernel_follows_pointers_in_device_memory);
on!([recorded, wgpu_recorded]: memory_that_is_used_again_reads_as_zero);

/// A list with a node in each of some buffers, small and large.
fn linked_list<A: Api>(gpu: &mut Bridge<A>) -> Vec<Buffer<[u64; 2], A>> {
    let mut nodes = Vec::new();
    let mut next = 0;
    for (value, len) in [(1, 1), (20, 100_000), (300, 7)] {
        let mut node = Buffer::new(gpu, len).unwrap();
        gpu.write_buffer(&mut node, 0, &[[next, value]]).unwrap();
        next = node.address(gpu).unwrap();
        nodes.push(node);
    }
    nodes
}

/// Walks a new list twice, and returns the route that this took.
fn walk_a_list<A: Api>(gpu: &mut Bridge<A>) -> Route {
    let module = gpu.module(POINTERS).unwrap();
    let walk = module.kernel("walk").unwrap();
    let mut nodes = linked_list(gpu);
    let head = nodes[2].address(gpu).unwrap();
    gpu.write_variable(&module.variable("head").unwrap(), &[head]).unwrap();
    let mut sum = Buffer::<u64, A>::new(gpu, 1).unwrap();
    let mut reached = ArgList::new();
    for node in &mut nodes {
        reached.push(node);
    }
    let routes = [(); 2].map(|()| launch!(gpu, walk, threads(1), Reaching((&mut sum,), &reached)).unwrap().route);
    assert_eq!(gpu.read_buffer(&sum).unwrap(), [642]);
    assert_eq!(gpu.read_buffer(&nodes[0]).unwrap(), [[0, 4]]);
    routes[1]
}

fn a_kernel_follows_pointers_in_device_memory<A: Api>(gpu: &mut Bridge<A>) {
    assert_eq!(walk_a_list(gpu), gpu.report().unwrap().route);
}

/// Makes, fills and drops buffers of many sizes, and checks that each starts as zero and keeps its own bytes.
fn memory_that_is_used_again_reads_as_zero<A: Api>(gpu: &mut Bridge<A>) {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut live = Vec::new();
    for number in 1..=200u8 {
        let len = rng.usize(1..=[600, 300_000, 1 << 20, 3 << 20][usize::from(number) % 4]);
        let mut buffer = Buffer::<u8, A>::new(gpu, len).unwrap();
        assert!(gpu.read_buffer(&buffer).unwrap().iter().all(|&byte| byte == 0), "buffer {number}");
        gpu.write_buffer(&mut buffer, 0, &vec![number; len]).unwrap();
        live.push((number, buffer));
        if live.len() > 12 {
            let (number, buffer) = live.swap_remove(rng.usize(..live.len()));
            assert!(gpu.read_buffer(&buffer).unwrap().iter().all(|&byte| byte == number), "buffer {number}");
        }
    }
}

fn free_memory(gpu: &vulkan::Bridge) -> i64 {
    gpu.stream().unwrap().context().bind_to_thread().unwrap();
    mem_get_info().unwrap().0 as i64
}

gpu_tests! {
    fn both_routes_see_a_buffer_at_one_address() {
        let (_validation, mut gpu) = rig::unpinned();
        let point_at = kernel(&gpu, POINTERS, "point_at");
        let links = gpu.buffer::<[u64; 2]>(2).unwrap();
        for len in [3, 1 << 20] {
            let mut target = gpu.buffer::<[u64; 2]>(len).unwrap();
            let must_be_lent = LaunchConfig { shared_mem_bytes: 49 << 10, ..threads(1) };
            for (index, config, route) in [(0, threads(1), Route::Recorded), (1, must_be_lent, Route::Lent)] {
                let report = launch!(gpu, point_at, config, (links.range(index..).writable(), target.range(2..)));
                assert_eq!(report.unwrap().route, route);
            }
            let address = target.address(&gpu).unwrap();
            assert_eq!(gpu.read_buffer(&links).unwrap(), [[address + 32, 0]; 2]);
            assert_eq!(gpu.lend(&mut target, |_, target| Ok(target.raw())).unwrap(), address);
        }
    }

    fn bridges_on_two_devices_each_have_addresses() {
        let (_validation, mut first) = rig::unpinned();
        let _held = [(); 5].map(|()| first.buffer::<u8>(40 << 20).unwrap());
        let validation = Validation::default();
        let mut second = rig::attach(rig::host(&validation, true), rig::options(None)).unwrap();
        assert_eq!([walk_a_list(&mut second), walk_a_list(&mut first)], [Route::Recorded; 2]);
    }

    fn a_dozen_bridges_on_one_device_each_have_addresses() {
        let (_validation, first) = rig::unpinned();
        let mut others = [(); 11].map(|()| rig::attach(first.host().clone(), rig::options(None)).unwrap());
        assert_eq!(walk_a_list(&mut others[10]), Route::Recorded);
        let host = first.host().clone();
        drop(first);
        let mut in_its_place = rig::attach(host, rig::options(None)).unwrap();
        assert_eq!(walk_a_list(&mut in_its_place), Route::Recorded);
    }

    fn without_sparse_buffers_a_kernel_that_follows_pointers_is_lent() {
        let validation = Validation::default();
        let host = device::open(Driver::Nvidia, Some(&validation), |mut all| {
            all.features.sparse_residency_aliased = 0;
            all
        });
        let mut gpu = rig::attach(host, rig::options(None)).unwrap();
        assert_eq!((gpu.report().unwrap().route, walk_a_list(&mut gpu)), (Route::Recorded, Route::Lent));
    }

    fn only_a_buffer_that_stays_put_is_reached_by_its_address() {
        let (_validation, mut gpu) = rig::unpinned();
        let walk = kernel(&gpu, POINTERS, "walk");
        let mut sum = gpu.buffer::<u64>(1).unwrap();
        let mut image = gpu.image(ImageDesc::rgba8(1, 1)).unwrap();
        let launched = launch!(gpu, walk, threads(1), Reaching((&mut sum,), (&mut image,)));
        refused(launched, ErrorKind::InvalidValue, "stored_in");
        let (_context, mut on_gl) = crate::gl::registered();
        let registered = on_gl.buffer::<u64>(1).unwrap();
        refused(registered.address(&on_gl), ErrorKind::RouteUnavailable, "each time");
    }

    fn an_exported_buffer_keeps_its_bytes_and_shares_no_others() {
        let (_validation, mut gpu) = rig::unpinned();
        let words = gpu.buffer_from(&[1u8, 2, 3, 4, 5]).unwrap();
        let before = words.address(&gpu).unwrap();
        let (mut exported, _ticket) = gpu.export(words).unwrap();
        let limit = std::time::Duration::from_secs(1);
        let found = exported.turn(&mut gpu, limit, |gpu, words| Ok((gpu.read_buffer(words)?, words.address(gpu)?)));
        let (bytes, after) = found.unwrap();
        same(&bytes, &[1, 2, 3, 4, 5], "the bytes");
        assert_ne!(before, after);
    }

    fn a_wgpu_buffer_that_outlives_its_bridge_keeps_only_its_own_memory_on_an_idle_gpu() {
        let (_validation, mut gpu) = rig::wgpu_recorded();
        let context = gpu.stream().unwrap().context().clone();
        let device = gpu.device().clone();
        let [_small, large] = [16, 128 << 20].map(|len| gpu.buffer::<u8>(len, wgpu::BufferUsages::VERTEX).unwrap().1);
        drop(gpu);
        context.bind_to_thread().unwrap();
        let before = mem_get_info().unwrap().0;
        drop(large);
        device.poll(wgpu::PollType::Poll).unwrap();
        assert!(mem_get_info().unwrap().0 >= before + (120 << 20));
    }

    fn small_buffers_share_blocks_and_all_is_given_back_on_an_idle_gpu() {
        let (_validation, mut gpu) = rig::unpinned();
        gpu.trim().unwrap();
        let before = free_memory(&gpu);
        let small = Vec::from_iter((0..4000).map(|_| gpu.buffer::<u8>(1024).unwrap()));
        gpu.wait().unwrap();
        let held = before - free_memory(&gpu);
        println!("4,000 buffers of 1 KiB hold {} MiB", held >> 20);
        assert!(held < 16 << 20, "{held}");
        drop(small);
        for round in 0..20_000 {
            let len = if round % 500 == 0 { 64 << 20 } else { 20_000 };
            gpu.buffer::<u8>(len).unwrap();
        }
        gpu.wait().unwrap();
        assert!(before - free_memory(&gpu) <= 40 << 20);
        gpu.trim().unwrap();
        assert!(before - free_memory(&gpu) <= 4 << 20);
    }
}
