//! Arguments and loans that are listed at run time.

use cuglass::bridge::{Api, Bridge, Buffer, Image};
use cuglass::{ArgList, ErrorKind, ImageDesc, LoanList, Rows, Sampling};
use support::{refused, threads};

use crate::intercept::HEAP_ALLOCATIONS;
use crate::rig::{self, BASIC, MANY, kernel, launch};

on!(every_api: a_list_takes_any_number_and_kind_of_arguments, a_loan_takes_a_list);

/// Fills a list with the arguments of `weigh`, which then adds 1,112 and `step` to the sum.
fn list_weights<A: Api>(args: &mut ArgList<A>, sum: &mut Buffer<f64, A>, ten: &Buffer<u32, A>, step: i32) {
    args.clear();
    args.push(sum).push(ten).push(ten).push(200u8).push(-3i16).push(step).push(378i64).push(0.25f32);
    args.push_bytes(&0.75f64.to_ne_bytes());
    for value in 1..=11i32 {
        args.push(value);
    }
}

fn a_list_takes_any_number_and_kind_of_arguments<A: Api>(gpu: &mut Bridge<A>) {
    let weigh = kernel(gpu, MANY, "weigh");
    let mut sum = Buffer::new(gpu, 1).unwrap();
    let ten = gpu.buffer_from(&[10u32]).unwrap();
    let mut args = ArgList::new();
    list_weights(&mut args, &mut sum, &ten, 1);
    drop(ten);
    for _ in 0..2 {
        launch!(gpu, weigh, threads(1), &args).unwrap();
    }
    assert_eq!(gpu.read_buffer(&sum).unwrap(), [2.0 * 1113.0]);
    args.push(0i32);
    refused(launch!(gpu, weigh, threads(1), &args), ErrorKind::ArgumentCount, "21");

    let [scramble, fetch] = ["scramble", "fetch"].map(|name| kernel(gpu, BASIC, name));
    let mut image = Image::new(gpu, ImageDesc::rgba8(1, 1)).unwrap();
    let mut texel = Buffer::<[f32; 4], A>::new(gpu, 1).unwrap();
    args.clear();
    args.push(&mut image).push(255u32);
    launch!(gpu, scramble, threads(1), &args).unwrap();
    args.clear();
    args.push(&mut texel).push(image.texture(Sampling::NEAREST.in_texels())).push(1i32).push(1i32);
    launch!(gpu, fetch, threads(1), &args).unwrap();
    assert_eq!(gpu.read_buffer(&texel).unwrap(), [[1.0, 0.0, 0.0, 0.0]]);
}

fn a_loan_takes_a_list<A: Api>(gpu: &mut Bridge<A>) {
    let mut image = Image::new(gpu, ImageDesc::rgba8(1, 1)).unwrap();
    let region = image.desc().region(0);
    let mut words = Vec::from_iter((0..20u32).map(|number| gpu.buffer_from(&[number]).unwrap()));
    let mut list = LoanList::new();
    list.push(&mut image).push(words[0].read_only()).push(Vec::from_iter(&mut words[1..]));
    let lent = gpu.lend(list, |stream, list| {
        list.image_mut(0)?.copy_from(&list.buffer::<u8>(20)?, Rows::PACKED, region)?;
        for index in (2..=20).rev() {
            stream.memcpy_dtod(&list.buffer::<u32>(index - 1)?, &mut list.buffer_mut::<u32>(index)?)?;
        }
        refused(list.buffer::<u32>(21), ErrorKind::OutOfBounds, "it has 21");
        refused(list.buffer::<u32>(0), ErrorKind::InvalidValue, "is an image");
        refused(list.image(1), ErrorKind::InvalidValue, "is a buffer");
        refused(list.buffer_mut::<u32>(1), ErrorKind::InvalidValue, "reading only");
        refused(list.buffer::<u64>(2), ErrorKind::InvalidSize, "elements of 8");
        Ok(())
    });
    lent.unwrap();
    assert_eq!(gpu.read_image::<u32>(&image).unwrap(), [19]);
    for (number, word) in (0u32..).zip(&words) {
        assert_eq!(gpu.read_buffer(word).unwrap(), [number.saturating_sub(1)]);
    }
}

gpu_tests! {
    fn a_steady_frame_of_lists_allocates_nothing() {
        let (_validation, mut gpu) = rig::unpinned();
        let weigh = kernel(&gpu, MANY, "weigh");
        let stream = gpu.stream().unwrap().fork().unwrap();
        let mut sum = gpu.buffer(1).unwrap();
        let mut ten = gpu.buffer_from(&[10u32]).unwrap();
        let mut args = ArgList::new();
        let mut frame = |step| {
            list_weights(&mut args, &mut sum, &ten, step);
            launch!(gpu, weigh, threads(1), &args).unwrap();
            let mut list = LoanList::new();
            list.push(&mut sum).push(ten.read_only());
            let loan = gpu.begin_loan(&stream, list).unwrap();
            gpu.end_loan(loan).unwrap();
        };
        (0..100).for_each(&mut frame);
        let warm = HEAP_ALLOCATIONS.get();
        (100..200).for_each(&mut frame);
        assert_eq!(HEAP_ALLOCATIONS.get(), warm);
        assert_eq!(gpu.read_buffer(&sum).unwrap(), [200.0 * 1112.0 + 19_900.0]);
    }
}
