use cuglass::ash::vk;
use cuglass::{ErrorKind, Format, ImageDesc, Region, Rows};
use support::plain::{self, PlainImage};
use support::{random_bytes, refused};

use crate::bridge;

#[test]
fn an_adopted_image_is_found_and_left_in_its_layout() {
    let (_validation, mut gpu) = bridge();
    let info = plain::rgba8(7, 5);
    let layout = vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL;
    let host = gpu.host().clone();
    let bytes = random_bytes(1, 7 * 5 * 4);
    let own = PlainImage::new(&host, info, false, layout);
    // SAFETY: the arguments are the image's own, and it outlives every use.
    let mut image = unsafe { gpu.adopt_image(own.raw, &info, layout, None) }.unwrap();
    gpu.write_image(&mut image, &bytes).unwrap();
    assert_eq!((image.desc(), gpu.read_image::<u8>(&image).unwrap()), (&ImageDesc::rgba8(7, 5), bytes));
    drop((image, gpu));
    // The validation layer objects if the image is gone or in another layout.
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    let barrier = [plain::transition(own.raw, layout, vk::ImageLayout::GENERAL)];
    // SAFETY: the command buffer is recording.
    plain::run_now(&host, |commands| unsafe {
        host.device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], &barrier)
    });
}

#[test]
fn images_that_cuda_cannot_take_are_refused_by_name() {
    let (_validation, mut gpu) = bridge();
    let info = plain::rgba8(64, 64);
    let general = vk::ImageLayout::GENERAL;
    let own = PlainImage::new(gpu.host(), info, false, general);
    // SAFETY: every adoption but the last is refused, and that one understates the usage.
    unsafe {
        let memory = gpu.adopt_memory(own.memory, own.size, true);
        let adopt = |info, layout, memory| gpu.adopt_image(own.raw, &info, layout, memory);
        refused(
            adopt(info.samples(vk::SampleCountFlags::TYPE_4), general, None),
            ErrorKind::UnsupportedFormat,
            "resolve it",
        );
        refused(
            adopt(info.format(vk::Format::R8G8B8_UNORM), general, None),
            ErrorKind::UnsupportedFormat,
            "Rgba8Unorm",
        );
        refused(adopt(info, vk::ImageLayout::UNDEFINED, None), ErrorKind::InvalidValue, "UNDEFINED");
        refused(
            adopt(info.tiling(vk::ImageTiling::LINEAR), general, Some((&memory, 0))),
            ErrorKind::UnsupportedFormat,
            "tiling",
        );
        refused(adopt(info, general, Some((&memory, 256))), ErrorKind::OutOfBounds, "reach past an allocation");
        let sampled = adopt(info.usage(vk::ImageUsageFlags::SAMPLED), general, None).unwrap();
        refused(gpu.read_image::<u8>(&sampled), ErrorKind::MissingUsage, "TRANSFER_SRC");
    }
}

#[test]
fn a_copy_from_a_buffer_is_checked_before_it_is_recorded() {
    let (_validation, mut gpu) = bridge();
    let mut image = gpu.image(ImageDesc::rgba8(2, 2)).unwrap();
    let buffer = gpu.buffer_from(&[0u32, 1, 2, 0, 3, 4]).unwrap();
    let whole = image.desc().region(0);
    refused(
        gpu.copy_to_image(&buffer, Rows::pitched(4), &mut image, whole),
        ErrorKind::InvalidSize,
        "at least the 8 bytes",
    );
    refused(gpu.copy_to_image(&buffer, Rows::pitched(20), &mut image, whole), ErrorKind::OutOfBounds, "end at byte 28");
    refused(gpu.copy_to_image(&buffer, Rows::pitched(10), &mut image, whole), ErrorKind::Misaligned, "multiples of 4");
    refused(
        gpu.copy_to_image(&buffer, Rows::PACKED, &mut image, Region { origin: [1, 0, 0], ..whole }),
        ErrorKind::OutOfBounds,
        "outside",
    );
    let mut blocks = gpu.image(ImageDesc::new(Format::Bc1Unorm, 8, 8)).unwrap();
    refused(
        gpu.copy_to_image(&buffer, Rows::PACKED, &mut blocks, whole),
        ErrorKind::Misaligned,
        "cuts through the blocks",
    );
    gpu.copy_to_image(&buffer, Rows { offset: 4, pitch: Some(12) }, &mut image, whole).unwrap();
    assert_eq!(gpu.read_image::<u32>(&image).unwrap(), [1, 2, 3, 4]);
}
