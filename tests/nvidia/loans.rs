//! Loans that begin and end in two calls.

use std::time::Duration;

use cuglass::bridge::{Api, Bridge, Buffer};
use cuglass::cudarc::driver::{CudaFunction, CudaStream, PushKernelArg};
use cuglass::{ErrorKind, ImageDesc, LoanList};
use support::{device, refused, threads};

use crate::rig::{self, LATE, kernel, launch};
use crate::streams::late_add;

on!(every_api: loans_overlap_and_end_in_any_order, what_is_lent_is_refused_until_it_is_back);

/// Long enough that work out of order reads an old value.
const CYCLES: i64 = 2_000_000;

/// Queues a slow increment of the word at a bare address, which leaves all ordering to the bridge.
fn increment(stream: &CudaStream, late_add: &CudaFunction, word: u64) {
    let mut launch = stream.launch_builder(late_add);
    // SAFETY: these are the kernel's arguments, and the caller has the word on loan.
    unsafe { launch.arg(&word).arg(&word).arg(&1u32).arg(&CYCLES).launch(threads(1)) }.unwrap();
}

fn loans_overlap_and_end_in_any_order<A: Api>(gpu: &mut Bridge<A>) {
    let in_pass = kernel(gpu, LATE, "late_add");
    let [first_stream, second_stream, third_stream] = [(); 3].map(|()| device::stream());
    let on_stream = late_add(&first_stream);
    let [mut first, mut second, mut other, one] = [0u32, 0, 0, 1].map(|word| gpu.buffer_from(&[word]).unwrap());
    for round in 0..10 {
        // Each round adds 10 and 1 to the second word, and passes it on to the first with 100 and 2 more.
        launch!(gpu, in_pass, threads(1), (&mut second, &first, 10u32, CYCLES)).unwrap();
        launch!(gpu, in_pass, threads(1), (&mut first, &second, 100u32, CYCLES)).unwrap();
        let first_loan = gpu.begin_loan(&first_stream, &mut first).unwrap();
        let second_loan = gpu.begin_loan(&second_stream, &mut second).unwrap();
        let address = first_loan.lent().unwrap().raw();
        increment(&first_stream, &on_stream, address);
        // SAFETY: the stream is alive and in the bridge's context, and it is joined before the loan ends.
        unsafe {
            first_loan.fork(third_stream.cu_stream()).unwrap();
            increment(&third_stream, &on_stream, address);
            first_loan.join(third_stream.cu_stream()).unwrap();
        }
        increment(&second_stream, &on_stream, second_loan.lent().unwrap().raw());
        launch!(gpu, in_pass, threads(1), (&mut other, &one, round, 0i64)).unwrap();
        if round % 2 == 0u32 {
            gpu.end_loan(first_loan).and(gpu.end_loan(second_loan)).unwrap();
        } else {
            gpu.end_loan(second_loan).and(gpu.end_loan(first_loan)).unwrap();
        }
    }
    assert_eq!([first, second, other].map(|word| gpu.read_buffer(&word).unwrap()[0]), [1120, 1019, 10]);
}

fn what_is_lent_is_refused_until_it_is_back<A: Api>(gpu: &mut Bridge<A>) {
    let in_pass = kernel(gpu, LATE, "late_add");
    let stream = device::stream();
    let on_stream = late_add(&stream);
    let [mut word, mut other] = [(); 2].map(|()| Buffer::<u32, A>::new(gpu, 1).unwrap());
    let mut list = LoanList::new();
    list.push(&mut word);

    let loan = gpu.begin_loan(&stream, list.clone()).unwrap();
    increment(&stream, &on_stream, loan.lent().unwrap().buffer_mut::<u32>(0).unwrap().raw());
    assert!(word.is_lent());
    refused(gpu.read_buffer(&word), ErrorKind::OutOfTurn, "is lent");
    refused(gpu.write_buffer(&mut word, 0, &[1]), ErrorKind::OutOfTurn, "is lent");
    refused(gpu.begin_loan(&stream, list.clone()), ErrorKind::OutOfTurn, "is lent");
    refused(launch!(gpu, in_pass, threads(1), (&mut other, &word, 1u32, 0i64)), ErrorKind::OutOfTurn, "is lent");
    gpu.end_loan(loan).unwrap();
    assert_eq!(gpu.read_buffer(&word).unwrap(), [1]);

    // A loan that is dropped keeps its resources for good, and strands nothing.
    let loan = gpu.begin_loan(&stream, list).unwrap();
    increment(&stream, &on_stream, loan.lent().unwrap().buffer_mut::<u32>(0).unwrap().raw());
    drop(loan);
    refused(gpu.read_buffer(&word), ErrorKind::OutOfTurn, "end_loan");
    drop(word);
    gpu.lend(&mut other, |stream, mut other| Ok(stream.memcpy_htod(&[5], &mut other)?)).unwrap();
    gpu.trim().unwrap();
    assert_eq!(gpu.read_buffer(&other).unwrap(), [5]);
}

gpu_tests! {
    fn a_loan_ends_only_on_its_own_bridge() {
        let (_validation, mut gpu) = rig::lent();
        let (_other_validation, mut other) = rig::lent();
        let mut word = gpu.buffer::<u32>(1).unwrap();
        let loan = gpu.begin_loan(&device::stream(), &mut word).unwrap();
        gpu.check_began(&loan).unwrap();
        refused(other.end_loan(loan), ErrorKind::ForeignResource, "another bridge");
        let per_thread = device::stream().context().per_thread_stream();
        refused(gpu.begin_loan(&per_thread, ()), ErrorKind::InvalidValue, "per-thread");
    }

    fn an_aborted_loan_spares_what_was_to_be_overwritten() {
        let (_validation, mut gpu) = rig::staged();
        let mut word = gpu.buffer_from(&[77u32]).unwrap();
        let loan = gpu.begin_loan(&device::stream(), word.overwrite()).unwrap();
        gpu.abort_loan(loan).unwrap();
        assert_eq!(gpu.read_buffer(&word).unwrap(), [77]);
    }

    fn a_list_keeps_to_the_turns_of_an_export() {
        let (_validation, mut gpu) = rig::lent();
        let mut image = gpu.image(ImageDesc::rgba8(1, 1)).unwrap();
        let mut list = LoanList::new();
        list.push(&mut image);
        let (mut exported, _ticket) = gpu.export(image).unwrap();
        refused(gpu.lend(list.clone(), |_, _| Ok(())), ErrorKind::OutOfTurn, "another process");
        let mut loan = None;
        let turn = exported.turn(&mut gpu, Duration::ZERO, |gpu, _| {
            loan = Some(gpu.begin_loan(&device::stream(), list)?);
            Ok(())
        });
        refused(turn, ErrorKind::OutOfTurn, "is lent");
        gpu.end_loan(loan.unwrap()).unwrap();
        refused(exported.turn(&mut gpu, Duration::ZERO, |_, _| Ok(())), ErrorKind::Timeout, "other process");
    }
}
