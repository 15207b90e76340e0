//! Frames of video against FFmpeg.

use std::io::Write;
use std::process::{Command, Stdio};

use cuglass::bridge::{Api, Bridge, Buffer, Image};
use cuglass::convert::{ChromaLocation, VideoConverter, VideoDesc, VideoFormat, VideoMatrix, VideoRange};
use cuglass::cudarc::driver::{result, sys};
use cuglass::{ErrorKind, Filter, Format, ImageDesc};
use support::{device, random_bytes, refused};

use crate::rig;
use crate::texels::decode;

on!([recorded, lent, wgpu_recorded, gl_memory]: frames_agree_with_ffmpeg);
on!(every_api: a_frame_of_any_size_and_pitch_comes_back_from_any_image);

const WIDTH: u32 = 134;
const HEIGHT: u32 = 150;
const ACCURATE: &str = "accurate_rnd+full_chroma_int+full_chroma_inp+bitexact";

fn ffmpeg(from: &str, to: &str, filter: &str, input: &[u8]) -> Vec<u8> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    let mut command = Command::new("ffmpeg");
    command.args(["-v", "error", "-f", "rawvideo", "-pix_fmt", from, "-s", &format!("{WIDTH}x{HEIGHT}"), "-i"]);
    command.arg(file.path()).args(["-vf", filter, "-f", "rawvideo", "-pix_fmt", to, "-"]);
    let output = command.stdin(Stdio::null()).output().expect("this test needs ffmpeg");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The frame's pixel format in FFmpeg, and its filters from RGBA and to it.
fn in_ffmpeg(frame: &VideoDesc) -> (&'static str, String, String) {
    let matrix = format!("{:?}", frame.matrix).to_lowercase();
    let range = if frame.range == VideoRange::Full { "pc" } else { "tv" };
    let (x, y) = match frame.chroma_location {
        ChromaLocation::Left => (0, 128),
        ChromaLocation::Centre => (128, 128),
        _ => (0, 0),
    };
    let filter = if frame.chroma_filter == Filter::Linear { "bilinear" } else { "neighbor" };
    let encoding = format!(
        "scale=out_color_matrix={matrix}:out_range={range}:out_h_chr_pos={x}:out_v_chr_pos={y}:flags=area+{ACCURATE}\
         :sws_dither=none"
    );
    // In one step, FFmpeg would round the weights of two rows of chroma to halves.
    let decoding = format!(
        "scale=in_range={range}:out_range={range}:in_h_chr_pos={x}:in_v_chr_pos={y}:flags={filter}+{ACCURATE},\
         format=yuv444p16le,scale=in_color_matrix={matrix}:in_range={range}:flags={ACCURATE}:sws_dither=none"
    );
    (if frame.format == VideoFormat::Nv12 { "nv12" } else { "p010le" }, encoding, decoding)
}

fn levels(format: VideoFormat, bytes: &[u8]) -> Vec<u16> {
    match format {
        VideoFormat::Nv12 => bytes.iter().map(|&byte| byte.into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&sample| u16::from_le_bytes(sample) >> 6).collect(),
    }
}

fn frames_agree_with_ffmpeg<A: Api>(gpu: &mut Bridge<A>) {
    use {ChromaLocation::*, VideoFormat::*, VideoMatrix::*, VideoRange::*};
    let rgba = random_bytes(3, (WIDTH * HEIGHT * 4) as usize);
    let mut image = Image::new(gpu, ImageDesc::rgba8(WIDTH, HEIGHT)).unwrap();
    for (format, matrix, range, chroma_location, chroma_filter) in [
        (Nv12, Bt709, Limited, Left, Filter::Linear),
        (Nv12, Bt601, Full, Centre, Filter::Linear),
        (Nv12, Bt601, Limited, Centre, Filter::Nearest),
        (Nv12, Bt2020, Full, TopLeft, Filter::Linear),
        (P010, Bt2020, Limited, TopLeft, Filter::Linear),
        (P010, Bt709, Full, Left, Filter::Linear),
    ] {
        let frame =
            VideoDesc { matrix, range, chroma_location, chroma_filter, ..VideoDesc::new(format, WIDTH, HEIGHT) };
        let (name, encoding, decoding) = in_ffmpeg(&frame);
        let mut buffer = Buffer::<u8, A>::new(gpu, frame.bytes()).unwrap();
        gpu.write_image(&mut image, &rgba).unwrap();
        gpu.convert_to_video(&image, &frame, &mut buffer).unwrap();
        let encoded = gpu.read_buffer(&buffer).unwrap();
        let theirs = levels(format, &ffmpeg("rgba", name, &encoding, &rgba));
        for ((index, own), theirs) in (0..).zip(levels(format, &encoded)).zip(theirs) {
            let is_luma = index < WIDTH * HEIGHT;
            // FFmpeg's filter does not repeat the edge for the first chroma, and it takes 1,020 for a full range's white.
            let is_edge = !is_luma && chroma_location != Centre && (index % WIDTH < 2 || index / WIDTH == HEIGHT);
            let tolerance = if is_luma && (format, range) == (P010, Full) { 3 } else { 1 };
            assert!(is_edge || own.abs_diff(theirs) <= tolerance, "sample {index} of {frame:?}: {own}, not {theirs}");
        }
        gpu.convert_video(&buffer, &frame, &mut image).unwrap();
        let theirs = ffmpeg(name, "rgba", &decoding, &encoded);
        let own = gpu.read_image::<u8>(&image).unwrap();
        assert_eq!(own.iter().zip(theirs).position(|(own, theirs)| own.abs_diff(theirs) > 1), None, "{frame:?}");
    }
}

fn a_frame_of_any_size_and_pitch_comes_back_from_any_image<A: Api>(gpu: &mut Bridge<A>) {
    const GAP: u8 = 77;
    let is_opengl = std::any::TypeId::of::<A>() == std::any::TypeId::of::<cuglass::gl::OpenGl>();
    for (format, width, height, pitch) in
        [(VideoFormat::Nv12, 1, 1, 3), (VideoFormat::Nv12, 33, 131, 37), (VideoFormat::P010, 35, 17, 74)]
    {
        let frame = VideoDesc::new(format, width, height).with_pitch(pitch, height + 3);
        let size = if format == VideoFormat::Nv12 { 1 } else { 2 };
        let mut source = Image::new(gpu, ImageDesc::new(Format::Rgba8Srgb, width, height)).unwrap();
        gpu.write_image(&mut source, &vec![[200u8, 90, 30, 9]; (width * height) as usize]).unwrap();
        let mut memory = gpu.stream().unwrap().clone_htod(&vec![GAP; frame.bytes()]).unwrap();
        gpu.convert_to_video(&source, &frame, &mut memory).unwrap();
        let bytes = gpu.stream().unwrap().clone_dtoh(&memory).unwrap();
        let rows = bytes[..frame.chroma.offset].chunks(pitch).enumerate();
        let mut gaps = rows.flat_map(|(y, row)| &row[if y < height as usize { size * width as usize } else { 0 }..]);
        assert!(gaps.all(|&byte| byte == GAP), "{frame:?}");
        for format in [Format::Rgba8Srgb, Format::Rgba16Float, Format::Rgb10a2Unorm] {
            let mut image = match Image::new(gpu, ImageDesc::new(format, width, height)) {
                // CUDA registers no packed format of OpenGL's.
                Err(error) if is_opengl && error.kind() == ErrorKind::UnsupportedFormat => continue,
                made => made.unwrap(),
            };
            gpu.convert_video(&memory, &frame, &mut image).unwrap();
            let stored = if format == Format::Rgba8Srgb { Format::Rgba8Unorm } else { format };
            for texel in gpu.read_image::<u8>(&image).unwrap().chunks(format.block_bytes() as usize) {
                let found = decode(stored, texel).map(|channel| channel * 255.0);
                let is_close =
                    found.iter().zip([200.0, 90.0, 30.0, 255.0]).all(|(own, wanted)| (own - wanted).abs() < 1.6);
                assert!(is_close, "{found:?} in {format:?} from {frame:?}");
            }
        }
        refused(gpu.convert_video(&memory.slice(2..), &frame, &mut source), ErrorKind::OutOfBounds, "the chroma ends");
    }
}

gpu_tests! {
    fn a_frame_from_a_decoders_own_context_reaches_an_image_in_one_loan() {
        let (_validation, mut gpu) = rig::lent();
        let frame = VideoDesc::new(VideoFormat::Nv12, 64, 48);
        let mut samples = vec![128u8; frame.bytes()];
        samples[..frame.chroma.offset].fill(235);
        let own = device::stream().context().clone();
        let mut decoder = std::ptr::null_mut();
        // SAFETY: this is the function's type in cuda.h, and the new context is current while its objects are made.
        let (address, ready) = unsafe {
            type Create = unsafe extern "C" fn(*mut sys::CUcontext, u32, i32) -> sys::CUresult;
            sys::culib().get::<Create>("cuCtxCreate_v2").unwrap()(&mut decoder, 0, own.cu_device()).result().unwrap();
            let address = result::malloc_sync(samples.len()).unwrap();
            result::memcpy_htod_async(address, &samples, std::ptr::null_mut()).unwrap();
            let ready = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING).unwrap();
            result::event::record(ready, std::ptr::null_mut()).unwrap();
            sys::cuCtxPopCurrent_v2(&mut decoder).result().unwrap();
            (address, ready)
        };

        let video = VideoConverter::new(&mut gpu).unwrap();
        let mut copy = gpu.buffer::<u8>(frame.bytes()).unwrap();
        let mut image = gpu.image(ImageDesc::rgba8(64, 48)).unwrap();
        // SAFETY: both contexts are alive, both ends of the copy have the frame's size, and the loan is the stream's.
        let lent = gpu.lend((copy.overwrite(), image.overwrite()), |stream, (copy, image)| unsafe {
            let stream = stream.cu_stream();
            sys::cuStreamWaitEvent(stream, ready, 0).result()?;
            sys::cuMemcpyPeerAsync(copy.raw(), own.cu_ctx(), address, decoder, frame.bytes(), stream).result()?;
            video.convert_video(stream, copy.raw()..copy.raw() + frame.bytes() as u64, &frame, &image)
        });
        lent.unwrap();
        assert!(gpu.read_image::<u8>(&image).unwrap().iter().all(|&byte| byte == 255));
        // SAFETY: the image has been read, so the copy from this context is complete.
        unsafe { sys::cuCtxDestroy_v2(decoder) }.result().unwrap();
    }
}
