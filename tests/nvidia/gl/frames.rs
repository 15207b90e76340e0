//! Numbered frames with each side slowed in turn: one at a time, in a ring, and through the exchange.

use cuglass::cudarc::driver::CudaFunction;
use cuglass::frames::{Ring, latest};
use cuglass::gl::Bridge;
use cuglass::glow::{self, HasContext};
use cuglass::{Error, ErrorKind, ImageDesc};
use support::display::eventually;
use support::gl::{Checker, Context, SIDE};
use support::refused;

use crate::frames::number;
use crate::rig::{FRAME, launch};

on_gl!(
    numbered_frames_are_whole,
    a_ring_draws_every_frame_whole,
    the_display_sees_whole_frames_in_order_and_the_last,
    exchanges_and_loans_may_take_turns
);

/// Neither side is slow, then CUDA is, then OpenGL is: GPU cycles for the one, and turns for the other.
fn delays(gpu: &Bridge, frame: u32) -> (u32, u32) {
    [(0, 0), (400_000, 0), (0, if gpu.renderer().contains("llvmpipe") { 20 } else { 2000 })][(frame / 50 % 3) as usize]
}

fn exchange(gpu: &Bridge) -> CudaFunction {
    gpu.stream().unwrap().context().load_module(FRAME.into()).unwrap().load_function("exchange").unwrap()
}

fn numbered_frames_are_whole(context: &Context, gpu: &mut Bridge) {
    let gl = &context.gl;
    let checker = Checker::new(context);
    let exchange = gpu.module(FRAME).unwrap().kernel("exchange").unwrap();
    let [mut to_gl, mut to_cuda] = [(); 2].map(|()| gpu.image(ImageDesc::rgba8(256, 256)).unwrap());
    let mut wrong_in_cuda = gpu.buffer::<u32>(1).unwrap();
    // SAFETY: the context is current.
    let (screen, source) =
        unsafe { (gl.get_parameter_framebuffer(glow::DRAW_FRAMEBUFFER_BINDING), gl.create_framebuffer().ok()) };
    for frame in 0..crate::race::frame_count(gpu.report().unwrap().route) {
        let (cycles, turns) = delays(gpu, frame);
        launch!(gpu, exchange, to_gl.grid(), (to_gl.overwrite(), &mut to_cuda, &mut wrong_in_cuda, frame, cycles))
            .unwrap();
        checker.draw(to_gl.raw(), frame, turns);
        // SAFETY: the context is current.
        unsafe {
            gl.bind_framebuffer(glow::DRAW_FRAMEBUFFER, source);
            gl.framebuffer_texture(glow::DRAW_FRAMEBUFFER, glow::COLOR_ATTACHMENT0, Some(to_cuda.raw()), 0);
            gl.clear_buffer_f32_slice(glow::COLOR, 0, &(frame + 1).to_le_bytes().map(|byte| f32::from(byte) / 255.0));
            gl.bind_framebuffer(glow::DRAW_FRAMEBUFFER, screen);
        }
    }
    assert_eq!((gpu.read_buffer(&wrong_in_cuda).unwrap()[0], checker.wrong()), (0, 0));
    checker.draw(to_gl.raw(), 0, 0);
    assert_eq!(checker.wrong(), SIDE * SIDE);
}

fn a_ring_draws_every_frame_whole(context: &Context, gpu: &mut Bridge) {
    let checker = Checker::new(context);
    let exchange = exchange(gpu);
    let mut ring = Ring::new(gpu, 3, |gpu| gpu.image(ImageDesc::rgba8(256, 256))).unwrap();
    let mut rng = fastrand::Rng::with_seed(10);
    let mut filled = 0;
    let mine = || Err::<(), _>(Error::other("mine"));
    for drawn in 1..=1000 {
        let (cycles, turns) = delays(gpu, drawn);
        while ring.pending() == 0 || (ring.pending() < 3 && rng.bool()) {
            filled += 1;
            if filled % 100 == 1 {
                refused(ring.fill(gpu, |_, _| mine()), ErrorKind::Other, "mine");
            }
            ring.fill(gpu, |stream, image| number(&exchange, stream, &image, filled, cycles)).unwrap();
        }
        if drawn % 70 == 1 {
            refused(ring.draw(gpu, |_, _| mine()), ErrorKind::Other, "mine");
        }
        let draw = |_, image: &cuglass::gl::Image| {
            checker.draw(image.raw(), drawn, turns);
            Ok(())
        };
        ring.draw(gpu, draw).unwrap();
    }
    gpu.wait().unwrap();
    assert_eq!(checker.wrong(), 0);
}

fn the_display_sees_whole_frames_in_order_and_the_last(context: &Context, gpu: &mut Bridge) {
    let checker = Checker::new(context);
    let exchange = exchange(gpu);
    let stream = gpu.stream().unwrap().fork().unwrap();
    let (mut producer, mut consumer) = latest(gpu, stream, |gpu| gpu.image(ImageDesc::rgba8(256, 64))).unwrap();
    let simulation = std::thread::spawn(move || {
        for count in 1..=2000 {
            producer.publish(|stream, image| number(&exchange, stream, &image, count, count % 7 * 100_000)).unwrap();
        }
    });
    let mut seen = vec![0];
    eventually("the producer ends", || {
        if let Some(texture) = consumer.latest(gpu).unwrap().map(|image| image.raw()) {
            checker.draw(texture, consumer.number() as u32, 0);
            seen.push(consumer.number());
        }
        consumer.is_finished()
    });
    simulation.join().unwrap();
    seen.dedup();
    assert!(seen.is_sorted() && seen.len() > 3 && seen.last() == Some(&2000), "{seen:?}");
    assert_eq!(checker.wrong(), 0);
}

/// Each hand-off here begins while the last one's wait may still be queued.
fn exchanges_and_loans_may_take_turns(context: &Context, gpu: &mut Bridge) {
    let checker = Checker::new(context);
    let exchange = exchange(gpu);
    let desc = ImageDesc::rgba8(64, 64);
    let stream = gpu.stream().unwrap().fork().unwrap();
    let mut own = gpu.image(desc).unwrap();
    let mut pairs = [(); 2].map(|()| latest(gpu, stream.clone(), |gpu| gpu.image(desc)).unwrap());
    for count in 1..=100 {
        for (producer, _) in &mut pairs {
            producer.publish(|stream, image| number(&exchange, stream, &image, count, 0)).unwrap();
        }
        stream.synchronize().unwrap();
        for (_, consumer) in &mut pairs {
            let texture = consumer.latest(gpu).unwrap().unwrap().raw();
            checker.draw(texture, consumer.number() as u32, 0);
        }
        gpu.lend(&mut own, |stream, image| number(&exchange, stream, &image, count, 0)).unwrap();
        checker.draw(own.raw(), count, 0);
        gpu.wait().unwrap();
    }
    assert_eq!((checker.wrong(), pairs.map(|(_, consumer)| consumer.number())), (0, [100; 2]));
}
