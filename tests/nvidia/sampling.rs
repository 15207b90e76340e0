//! Texture objects against a Vulkan shader, and buffers as textures.

use cuglass::ash::vk;
use cuglass::viewer::pipeline::{Binding, Pipeline};
use cuglass::vulkan::Bridge;
use cuglass::{Address, ErrorKind, Filter, Format, ImageDesc, Sampling, Shape};
use support::shaders::{self, spirv};
use support::{plain, refused, same, table};

use crate::rig::{self, FORMATS, kernel, launch};
use crate::texels::{self, Probe, close, decode, each, numbers};

/// In the order of the shader's bindings.
const SHAPES: [Shape; 5] = [Shape::D2, Shape::D3, Shape::Layered2D, Shape::Cube, Shape::LayeredCube];
const PROBES: u32 = 512;
/// Filter weights have 8 bits, and texels here are at most 1 apart.
const TOLERANCE: f64 = 3.0 / 256.0;

fn samplings() -> Vec<(&'static str, Sampling)> {
    let linear = Sampling::LINEAR;
    vec![
        ("nearest", Sampling::NEAREST),
        ("linear", linear),
        ("wrap", linear.with_address(Address::Wrap)),
        ("mixed", Sampling { address: [Address::Mirror, Address::Border, Address::Wrap], ..linear }),
        ("white", linear.with_border([1.0; 4])),
        ("orange", linear.with_border([0.9, 0.5, 0.1, 0.7])),
        ("nearest level", Sampling { mip_filter: Filter::Nearest, ..linear }),
        ("bias", Sampling { mip_bias: 0.75, ..linear }),
        ("clamp", Sampling { mip_clamp: [0.5, 1.75], ..linear }),
        ("anisotropy", Sampling { anisotropy: 8, ..linear }),
        ("raw", Sampling { decode_srgb: false, ..linear }),
        ("texels", linear.in_texels()),
    ]
}

fn vulkan_sampler(gpu: &Bridge, sampling: &Sampling, format: Format) -> vk::Sampler {
    use vk::SamplerAddressMode as Mode;
    let modes = [Mode::CLAMP_TO_EDGE, Mode::REPEAT, Mode::MIRRORED_REPEAT, Mode::CLAMP_TO_BORDER];
    let [u, v, w] = sampling.address.map(|mode| modes[mode as usize]);
    let filter = vk::Filter::from_raw(sampling.filter as i32);
    let mut border = vk::SamplerCustomBorderColorCreateInfoEXT::default()
        .custom_border_color(vk::ClearColorValue { float32: sampling.border })
        .format(format.to_vulkan());
    let info = vk::SamplerCreateInfo {
        address_mode_u: u,
        address_mode_v: v,
        address_mode_w: w,
        mag_filter: filter,
        min_filter: filter,
        ..Default::default()
    }
    .mipmap_mode(vk::SamplerMipmapMode::from_raw(sampling.mip_filter as i32))
    .mip_lod_bias(sampling.mip_bias)
    .min_lod(sampling.mip_clamp[0])
    .max_lod(sampling.mip_clamp[1])
    .anisotropy_enable(sampling.anisotropy > 1)
    .max_anisotropy(sampling.anisotropy as f32)
    .border_color(vk::BorderColor::FLOAT_CUSTOM_EXT)
    .push_next(&mut border);
    // SAFETY: NVIDIA's devices have the features for all of these.
    unsafe { gpu.host().device.create_sampler(&info, None) }.unwrap()
}

/// Random probes inside and outside the image. In 2D, some have gradients and some gather.
fn probes(shape: Shape, format: Format, sampling: &Sampling) -> Vec<Probe> {
    let mut rng = fastrand::Rng::with_seed(6);
    let probe = |index| Probe {
        at: [(); 3].map(|()| rng.f32() * 2.5 - 1.2),
        lod: if sampling.normalized { rng.f32() * 4.0 } else { 0.0 },
        gradients: [0.06, 0.01, 0.002, 0.02].map(|most| most * rng.f32()),
        layer: rng.u32(..2),
        mode: if shape == Shape::D2 && sampling.normalized { index % (2 + format.channels()) } else { 0 },
        ..Default::default()
    };
    (0..PROBES).map(probe).collect()
}

fn agree_with_a_shader(bridges: &mut [&mut Bridge]) {
    let kernels: Vec<_> = bridges.iter().map(|gpu| kernel(gpu, FORMATS, "sample_all")).collect();
    let formats = [Format::Rgba8Unorm, Format::Bgra8Srgb, Format::Rgba16Float, Format::R32Float];
    each(
        formats.into_iter().flat_map(|format| samplings().into_iter().map(move |(name, _)| (format, name))),
        |&(format, name)| {
            let sampling = samplings().into_iter().find(|(known, _)| *known == name).unwrap().1;
            let shader_format =
                if format == Format::Bgra8Srgb && !sampling.decode_srgb { Format::Bgra8Unorm } else { format };
            let gpu = &mut *bridges[0];
            let host = gpu.host().clone();
            let sampler = vulkan_sampler(gpu, &sampling, shader_format);
            let images = SHAPES.map(|shape| texels::random_image(gpu, table::odd_image(shader_format, shape), 2).0);
            let mut asked = gpu.buffer::<Probe>(PROBES as usize).unwrap();
            let answers = gpu.buffer::<[u32; 4]>(PROBES as usize).unwrap();
            let mut bindings = Vec::from_iter(images.iter().map(|image| Binding::Sampled(image.view().unwrap())));
            bindings.extend([Binding::Sampler(sampler), Binding::Buffer(asked.raw()), Binding::Buffer(answers.raw())]);
            // SAFETY: these are the shader's bindings, and the sampler is destroyed after the pipeline's last use.
            let expected = unsafe {
                let shader = Pipeline::compute(&host.device, &spirv(shaders::SAMPLE), &bindings).unwrap();
                let expected = [0, 1, 2, 3, 4].map(|binding: u32| {
                    gpu.write_buffer(&mut asked, 0, &probes(SHAPES[binding as usize], format, &sampling)).unwrap();
                    plain::run_now(&host, |commands| {
                        shader.run(commands, &[binding], |device| device.cmd_dispatch(commands, PROBES / 64, 1, 1))
                    });
                    numbers(format, &gpu.read_buffer(&answers).unwrap())
                });
                drop(shader);
                host.device.destroy_sampler(sampler, None);
                expected
            };

            each(0..if sampling.normalized { SHAPES.len() } else { 1 }, |&index| {
                let desc = table::odd_image(format, SHAPES[index]);
                let mut probes = probes(desc.shape, format, &sampling);
                if !sampling.normalized {
                    probes.iter_mut().for_each(|probe| {
                        probe.at = [probe.at[0] * desc.width as f32, probe.at[1] * desc.height as f32, 0.0]
                    });
                }
                let results = bridges.iter_mut().zip(&kernels).map(|(gpu, sample_all)| {
                    let image = texels::random_image(gpu, desc, 2).0;
                    let probes = gpu.buffer_from(&probes).unwrap();
                    let mut values = gpu.buffer::<[u32; 4]>(probes.len()).unwrap();
                    let route =
                        launch!(gpu, sample_all, probes.grid(), (&mut values, image.texture(sampling), &probes))
                            .unwrap()
                            .route;
                    let values = gpu.read_buffer(&values).unwrap();
                    close(&numbers(format, &values), &expected[index], TOLERANCE, (format, name, desc.shape, route));
                    values
                });
                results
                    .collect::<Vec<_>>()
                    .windows(2)
                    .for_each(|pair| same(&pair[0], &pair[1], (format, name, desc.shape, "between routes")));
            });
        },
    );
}

fn textures_agree_with_a_shader(gpu: &mut Bridge) {
    agree_with_a_shader(&mut [gpu]);
}

fn buffers_are_textures(gpu: &mut Bridge) {
    let sample_all = kernel(gpu, FORMATS, "sample_all");
    let desc = ImageDesc::new(Format::Bgra8Unorm, 13, 5);
    let pitch = 64;
    let bytes = texels::random_texels(desc.format, pitch * 5, &mut fastrand::Rng::with_seed(7));
    let buffer = gpu.buffer_from(&bytes).unwrap();
    let expected: Vec<_> =
        bytes.chunks(pitch).flat_map(|row| row[..13 * 4].chunks(4)).map(|texel| decode(desc.format, texel)).collect();
    let indexed = Vec::from_iter((0..65).map(|index| Probe {
        mode: 6,
        layer: index / 13 * 16 + index % 13,
        ..Default::default()
    }));
    let mut values = gpu.buffer::<[u32; 4]>(65).unwrap();
    let pitched = |pitch| buffer.pitched_texture(desc, pitch, Sampling::NEAREST);
    for (texture, probes) in
        [(buffer.texture(desc.format), indexed), (pitched(pitch), texels::centres(&desc, 0).collect())]
    {
        let probes = gpu.buffer_from(&probes).unwrap();
        launch!(gpu, sample_all, probes.grid(), (&mut values, texture, &probes)).unwrap();
        close(&numbers(desc.format, &gpu.read_buffer(&values).unwrap()), &expected, 1e-6, "a buffer");
        refused(
            launch!(gpu, sample_all, probes.grid(), (&mut values, pitched(60), &probes)),
            ErrorKind::Misaligned,
            "such as 64",
        );
        refused(
            launch!(gpu, sample_all, probes.grid(), (&mut values, pitched(96), &probes)),
            ErrorKind::OutOfBounds,
            "has 320",
        );
    }
}

on!([lent]: textures_agree_with_a_shader);
on!([recorded, lent, staged]: buffers_are_textures);

gpu_tests! {
    fn textures_are_the_same_recorded_and_staged() {
        let (_validation, mut recorded) = rig::recorded();
        let (_other_validation, mut staged) = rig::staged();
        agree_with_a_shader(&mut [&mut recorded, &mut staged]);
    }

    fn samplings_that_cannot_work_are_refused() {
        let (_validation, mut gpu) = rig::recorded();
        let sample_all = kernel(&gpu, FORMATS, "sample_all");
        let mut values = gpu.buffer::<[u32; 4]>(1).unwrap();
        let probes = gpu.buffer::<Probe>(1).unwrap();
        for (desc, sampling, kind, words) in [
            (ImageDesc::new(Format::R8Uint, 4, 4), Sampling::LINEAR, ErrorKind::InvalidSampling, "cannot be filtered"),
            (
                ImageDesc::rgba8(4, 4),
                Sampling { anisotropy: 17, ..Sampling::LINEAR },
                ErrorKind::InvalidSampling,
                "1 to 16",
            ),
            (
                ImageDesc::rgba8(4, 4),
                Sampling { mip_bias: f32::NAN, ..Sampling::LINEAR },
                ErrorKind::InvalidSampling,
                "bias",
            ),
            (
                ImageDesc::volume(Format::R8Unorm, 4, 4, 4),
                Sampling::LINEAR.in_texels(),
                ErrorKind::RouteUnavailable,
                "no pinned route",
            ),
        ] {
            let image = gpu.image(desc).unwrap();
            refused(
                launch!(gpu, sample_all, probes.grid(), (&mut values, image.texture(sampling), &probes)),
                kind,
                words,
            );
        }
    }
}
