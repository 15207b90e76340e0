//! Checked launches, conversions and frames on streams that the bridge does not own.

use cuglass::bridge::{Api, Bridge, Buffer, Image};
use cuglass::convert::{CudaArray, Gatherer, StreamConverter};
use cuglass::cuda::{LentBufferMut, LentImageMut};
use cuglass::cudarc::driver::{CudaSlice, DevicePtr, DeviceSlice};
use cuglass::frames::{Frame, LendContext, Parts, latest};
use cuglass::{ArrayDesc, Element, ErrorKind, ImageDesc, Mapping, ModuleOptions, Result, Route, ValueRange};
use support::display::eventually;
use support::{device, refused, threads};

use crate::rig::{self, FRAME, LATE, kernel, launch};

on!(every_api: a_frame_of_your_own_is_published_from_streams_in_turn);
on!([lent, gl_memory]: arrays_are_converted_inside_a_loan);

/// A picture with its number.
struct Numbered<A: Api> {
    picture: Image<A>,
    number: Buffer<u32, A>,
}

// SAFETY: both methods name the same two parts, which the frame owns.
unsafe impl<A: Api> Frame<A> for Numbered<A> {
    type Lent<'a> = (LentImageMut<'a>, LentBufferMut<'a, u32>);

    fn list(&self, parts: &mut Parts<A>) {
        self.picture.list(parts);
        self.number.list(parts);
    }

    fn lent<'a>(&'a self, context: &'a LendContext<A>) -> Result<Self::Lent<'a>> {
        Ok((self.picture.lent(context)?, self.number.lent(context)?))
    }
}

fn a_frame_of_your_own_is_published_from_streams_in_turn<A: Api>(gpu: &mut Bridge<A>) {
    const FRAMES: u32 = 60;
    let route = gpu.report().unwrap().route.max(Route::Lent);
    let options = ModuleOptions { route: Some(route), ..Default::default() };
    let fill = gpu.module_with(FRAME, &options).unwrap().kernel("fill").unwrap();
    let late_add = gpu.module_with(LATE, &options).unwrap().kernel("late_add").unwrap();
    let streams = [(); 2].map(|()| device::stream());
    let counter = streams[0].alloc_zeros::<u32>(1).unwrap();
    let count = counter.device_ptr(&streams[0]).0;
    streams[0].synchronize().unwrap();
    let make = |gpu: &mut Bridge<A>| {
        Ok(Numbered { picture: Image::new(gpu, ImageDesc::rgba8(8, 8))?, number: Buffer::new(gpu, 1)? })
    };
    let (mut producer, mut consumer) = latest(gpu, device::stream(), make).unwrap();

    let simulation = std::thread::spawn(move || {
        for frame in 1..=FRAMES {
            let stream = streams[frame as usize % 2].cu_stream();
            // SAFETY: the stream is alive, these are the kernels' arguments, and the frame is lent to that stream.
            // The count is right only if each frame follows the last one, which was on the other stream.
            let published = unsafe {
                producer.publish_on(stream, |(picture, number)| {
                    late_add.launch_on(stream, threads(1), (count, count, 1u32, 500_000i64))?;
                    late_add.launch_on(stream, threads(1), (&number, count, 0u32, 0i64))?;
                    fill.launch_on(stream, picture.desc().grid(0), (&picture, 8, 8, frame))
                })
            };
            published.unwrap();
        }
        producer.event().unwrap().wait().unwrap();
    });
    eventually("the producer ends", || {
        if consumer.latest(gpu).unwrap().is_some() {
            let frame = consumer.shown().unwrap();
            assert_eq!(gpu.read_image::<u32>(&frame.picture).unwrap(), [consumer.number() as u32; 64]);
            assert_eq!(gpu.read_buffer(&frame.number).unwrap(), [consumer.number() as u32]);
        }
        consumer.is_finished()
    });
    simulation.join().unwrap();
    assert_eq!(consumer.number(), u64::from(FRAMES));
}

fn in_memory(slice: &CudaSlice<f32>, desc: ArrayDesc) -> CudaArray {
    let start = slice.device_ptr(slice.stream()).0;
    CudaArray { memory: start..start + DeviceSlice::num_bytes(slice) as u64, desc }
}

fn arrays_are_converted_inside_a_loan<A: Api>(gpu: &mut Bridge<A>) {
    let converter = StreamConverter::new(gpu).unwrap();
    let stream = device::stream();
    let values = stream.clone_htod(&[2f32, 3.0, 7.0, 12.0, 17.0, 4.0]).unwrap();
    let planes = in_memory(&values, ArrayDesc::chw(Element::F32, 3, 1, 2));
    let mut image = Image::new(gpu, ImageDesc::rgba8(2, 1)).unwrap();
    let gatherer = Gatherer::new(gpu).unwrap();
    let mut packed = Buffer::<f32, A>::new(gpu, 10).unwrap();
    let auto = Mapping { range: ValueRange::Auto, ..Default::default() };
    // SAFETY: the stream is alive, and has both the loan and the array.
    let lent = gpu.lend_to(&stream, (&mut image, &mut packed), |stream, (image, packed)| unsafe {
        let stream = stream.cu_stream();
        let too_long = in_memory(&values, ArrayDesc::hwc(Element::F32, 1, 2, 4));
        refused(converter.convert(stream, &too_long, &image, &auto), ErrorKind::OutOfBounds, "has 6");
        let gather =
            |destination| gatherer.gather(stream, planes.memory.clone(), &planes.desc.strided(), &packed, destination);
        refused(gather(32), ErrorKind::OutOfBounds, "24 bytes");
        refused(gather(4), ErrorKind::Misaligned, "byte 4");
        converter.convert(stream, &planes, &image, &auto)?;
        gather(16)
    });
    lent.unwrap();
    assert_eq!(gpu.read_image::<u8>(&image).unwrap(), [0, 85, 255, 255, 17, 170, 34, 255]);
    assert_eq!(gpu.read_buffer(&packed).unwrap(), [0.0, 0.0, 0.0, 0.0, 2.0, 7.0, 17.0, 3.0, 12.0, 4.0]);
}

gpu_tests! {
    fn a_launch_on_a_stream_is_checked() {
        let (_validation, mut gpu) = rig::unpinned();
        let recorded = kernel(&gpu, LATE, "late_add");
        let options = ModuleOptions { route: Some(Route::Lent), ..Default::default() };
        let lent = gpu.module_with(LATE, &options).unwrap().kernel("late_add").unwrap();
        let [mut word, at_rest] = [1u32, 2].map(|word| gpu.buffer_from(&[word]).unwrap());
        let stream = device::stream();
        let loan = gpu.begin_loan(&stream, &mut word).unwrap();
        let to = loan.lent().unwrap();
        let raw = stream.cu_stream();
        // SAFETY: the stream is alive and has the loan. The launches that are not refused are as declared.
        unsafe {
            recorded.launch_on(raw, threads(1), (&to, &to, 10u32, 0i64)).unwrap();
            refused(lent.launch_on(raw, threads(1), (&to, &to, 1u32)), ErrorKind::ArgumentCount, "late_add");
            refused(lent.launch_on(raw, threads(1), (&to, &to, 1u32, 0i32)), ErrorKind::ArgumentSize, "late_add");
            refused(lent.launch_on(raw, threads(0), (&to, &to, 1u32, 0i64)), ErrorKind::LaunchShape, "");
            refused(lent.launch_on(raw, threads(1), (&to, &at_rest, 1u32, 0i64)), ErrorKind::InvalidValue, "not lent");
            lent.launch_on(raw, threads(1), (&to, &to, 5u32, 0i64)).unwrap();
        }
        refused(launch!(gpu, lent, threads(1), (&to, &at_rest, 1u32, 0i64)), ErrorKind::InvalidValue, "in a pass");
        gpu.end_loan(loan).unwrap();
        assert_eq!(gpu.read_buffer(&word).unwrap(), [16]);
    }
}
