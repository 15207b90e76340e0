//! The demos' physics and arithmetic.

use std::f32::consts::TAU;

use cuglass::demos::Demo;
use cuglass::demos::fluid::Fluid;
use cuglass::demos::nbody::{DT, Galaxies, SOFTENING};
use cuglass::demos::ocean::{Ocean, PATCH};
use cuglass::demos::postprocess::Effects;
use cuglass::demos::volume::Cloud;
use cuglass::viewer::{Camera, Tick};
use cuglass::vulkan::{Bridge, Image};
use cuglass::{Format, ImageDesc};
use half::f16;

use crate::texels::{close, decode};

on!([recorded, lent]: the_fluid_is_incompressible, gravity_is_right_and_keeps_momentum, one_wave_travels_at_its_speed);
on!([recorded, lent]: effects_keep_light_and_blur_by_depth, the_cloud_has_true_levels_and_follows_beers_law);

fn tick(time: f32) -> Tick {
    let mut tick = Tick::default();
    tick.advance = true;
    tick.time = time;
    tick
}

fn texels(gpu: &mut Bridge, image: &Image, level: u32) -> Vec<[f64; 4]> {
    let format = image.desc().format;
    gpu.read_region::<u8>(image, image.desc().region(level))
        .unwrap()
        .chunks(format.block_bytes() as usize)
        .map(|texel| decode(format, texel))
        .collect()
}

fn film(v: f64) -> f64 {
    (v * (2.51 * v + 0.03) / (v * (2.43 * v + 0.59) + 0.14)).min(1.0)
}

fn the_fluid_is_incompressible(gpu: &mut Bridge) {
    for (width, height) in [(256, 144), (301, 167)] {
        let mut fluid = Fluid::new(gpu, (width as u32, height as u32)).unwrap();
        (0..60).for_each(|_| fluid.step(gpu, &tick(0.0)).unwrap());
        let mut measure = |image: &Image| {
            let flow: Vec<[f32; 2]> = gpu.read_image(image).unwrap();
            let through =
                |x: usize, y: usize, axis: usize| if x < width && y < height { flow[y * width + x][axis] } else { 0.0 };
            let divergence = |i: usize| {
                through(i % width + 1, i / width, 0) + through(i % width, i / width + 1, 1) - flow[i][0] - flow[i][1]
            };
            let fastest = flow.as_flattened().iter().fold(0f32, |most, v| most.max(v.abs()));
            ((0..flow.len()).map(|i| divergence(i).powi(2)).sum::<f32>().sqrt(), fastest)
        };
        let (before, _) = measure(&fluid.stirred);
        let (after, fastest) = measure(&fluid.flow);
        assert!(
            after < 0.02 * before && (0.3..10.0).contains(&fastest),
            "divergence {before} became {after}, at a speed of {fastest}"
        );
    }
}

fn gravity_is_right_and_keeps_momentum(gpu: &mut Bridge) {
    let mut galaxies = Galaxies::new(gpu, 1001).unwrap();
    let read = |gpu: &mut Bridge, buffer| {
        gpu.read_buffer::<[f32; 4]>(buffer).unwrap().iter().map(|v| v.map(f64::from)).collect::<Vec<_>>()
    };
    let bodies = read(gpu, &galaxies.bodies);
    let before = read(gpu, &galaxies.velocities);
    galaxies.step(gpu, &tick(0.0)).unwrap();
    let kicked = bodies.iter().zip(&before).map(|(body, velocity)| {
        bodies.iter().fold([velocity[0], velocity[1], velocity[2], 1.0], |[u, v, w, one], other| {
            let [x, y, z] = [0, 1, 2].map(|axis| other[axis] - body[axis]);
            let pull = f64::from(DT) * other[3] / (x * x + y * y + z * z + f64::from(SOFTENING).powi(2)).powf(1.5);
            [u + x * pull, v + y * pull, w + z * pull, one]
        })
    });
    let velocities = |gpu: &mut Bridge, galaxies: &Galaxies| {
        Vec::from_iter(gpu.read_buffer(&galaxies.velocities).unwrap().iter().map(|v| v.map(f64::from)))
    };
    close(&velocities(gpu, &galaxies), &Vec::from_iter(kicked), 2e-6, "one kick");

    (0..300).for_each(|_| galaxies.step(gpu, &tick(0.0)).unwrap());
    let momentum = |velocities: &[[f64; 4]]| {
        [0, 1, 2, 2].map(|axis| bodies.iter().zip(velocities).map(|(body, v)| body[3] * v[axis]).sum::<f64>())
    };
    close(&[momentum(&velocities(gpu, &galaxies))], &[momentum(&before)], 1e-5, "momentum");
}

fn one_wave_travels_at_its_speed(gpu: &mut Bridge) {
    let mut ocean = Ocean::new(gpu, 64, (32, 32)).unwrap();
    let mut waves = vec![[0f32; 2]; 64 * 64];
    // Three crests along x, and minus four along z.
    waves[60 * 64 + 3] = [0.25, 0.0];
    gpu.write_buffer(&mut ocean.waves, 0, &waves).unwrap();
    ocean.step(gpu, &tick(1.7)).unwrap();
    let k = 5.0 * TAU / PATCH;
    let phases =
        (0..64 * 64).map(|i| TAU * (3.0 * (i % 64) as f32 - 4.0 * (i / 64) as f32) / 64.0 - (9.81 * k).sqrt() * 1.7);
    let (shifts, slopes): (Vec<_>, Vec<_>) = phases
        .map(|phase| {
            (
                [-0.3 * phase.sin(), 0.5 * phase.cos(), 0.4 * phase.sin(), 0.0].map(f64::from),
                [-0.3 * k * phase.sin(), 0.4 * k * phase.sin(), 0.0, 0.0].map(f64::from),
            )
        })
        .unzip();
    close(&texels(gpu, &ocean.shift, 0), &shifts, 1e-3, "shifts");
    close(
        &Vec::from_iter(texels(gpu, &ocean.slope, 0).iter().map(|s| [s[0], s[1], 0.0, 0.0])),
        &slopes,
        2e-4,
        "slopes",
    );
}

fn effects_keep_light_and_blur_by_depth(gpu: &mut Bridge) {
    let mut effects = Effects::new(gpu, (256, 256)).unwrap();
    let mut develop = |gpu: &mut Bridge, light: &dyn Fn(u32, u32) -> f32, depth: f32, bloom: f32| {
        gpu.write_image(
            &mut effects.colour,
            &Vec::from_iter((0..256 * 256).map(|i| [f16::from_f32(light(i % 256, i / 256)); 4])),
        )
        .unwrap();
        gpu.write_image(&mut effects.depth, &vec![depth; 256 * 256]).unwrap();
        gpu.launch(|pass| effects.add(pass, [0.01, 8.0, bloom])).unwrap();
        (texels(gpu, &effects.developed, 0), texels(gpu, &effects.bloom, 0))
    };
    let grey = film(0.25);
    close(&develop(gpu, &|_, _| 0.25, 0.003, 0.2).0, &vec![[grey, grey, grey, 1.0]; 256 * 256], 5e-3, "a flat field");
    let (_, bloom) = develop(gpu, &|x, y| if (x, y) == (128, 128) { 4000.0 } else { 0.0 }, 0.01, 0.2);
    let total = 4.0 * bloom.iter().map(|texel| texel[0]).sum::<f64>();
    assert!((total / 4000.0 - 1.0).abs() < 0.02 && bloom[64 * 128 + 74][0] > 0.01, "a point of 4000 blooms to {total}");
    for (depth, blurred) in [(0.01, 0..=0), (0.0, 12..=16)] {
        let (edge, _) = develop(gpu, &|x, _| if x < 128 { 0.0 } else { 0.25 }, depth, 0.0);
        let between = edge[128 * 256..][..256].iter().filter(|texel| texel[0] > 0.0 && texel[0] < grey - 5e-3).count();
        assert!(blurred.contains(&between), "at a depth of {depth}, an edge is {between} pixels wide");
    }
}

fn the_cloud_has_true_levels_and_follows_beers_law(gpu: &mut Bridge) {
    let mut cloud = Cloud::new(gpu, 64, (33, 33)).unwrap();
    cloud.step(gpu, &tick(1.0)).unwrap();
    for image in [&cloud.density, &cloud.sky] {
        let means = [0, image.desc().levels - 1].map(|level| {
            let texels = texels(gpu, image, level);
            texels.iter().map(|texel| texel[0]).sum::<f64>() / texels.len() as f64
        });
        assert!(means[0] > 0.01 && (means[1] / means[0] - 1.0).abs() < 2e-3, "{image:?} has means of {means:?}");
    }
    // The sun is in the face for −x, and the sky is bluer above than below.
    let faces = texels(gpu, &cloud.sky, 8);
    assert!(faces.iter().all(|face| face[0] <= faces[1][0]) && faces[2][2] > faces[3][2], "{faces:?}");

    cloud.sky = gpu.image(ImageDesc::cube(Format::Rgba32Float, 1)).unwrap();
    gpu.write_image(&mut cloud.sky, &[[1f32; 4]; 6]).unwrap();
    gpu.write_image(&mut cloud.density, &vec![f16::from_f32(0.5); 64 * 64 * 64]).unwrap();
    gpu.launch(|pass| cloud.render(pass, &Camera { yaw: 0.0, pitch: 0.0, ..Default::default() }, 1.5, 0.0)).unwrap();
    let through = film((-1.5f64 * 0.5 * 2.0).exp());
    close(
        &[texels(gpu, &cloud.picture, 0)[16 * 33 + 16]],
        &[[through, through, through, 1.0]],
        5e-3,
        "light through the cube",
    );
}
