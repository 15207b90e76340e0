//! A producer and a consumer in two processes.

use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use cuglass::vulkan::{Buffer, Image, Ticket};
use cuglass::{ErrorKind, ImageDesc};
use support::{refused, same};

use crate::adoption::scrambled;
use crate::rig::{self, BASIC, kernel, launch};

const LIMIT: Duration = Duration::from_secs(15);
const TURNS: u32 = 100;

/// Lends the image to a kernel on each turn, and checks the buffer that Vulkan wrote in the other process.
fn consume() {
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().unwrap());
    let (_validation, mut gpu) = rig::lent();
    let scramble = kernel(&gpu, BASIC, "scramble");
    // SAFETY: the tickets come whole from the producer.
    let (mut image, mut count) = unsafe {
        (
            gpu.import::<Image>(Ticket::receive(&socket).unwrap()).unwrap(),
            gpu.import::<Buffer<u32>>(Ticket::receive(&socket).unwrap()).unwrap(),
        )
    };
    for turn in 0..TURNS {
        let key = count.turn(&mut gpu, LIMIT, |gpu, count| gpu.read_buffer(count)).unwrap()[0];
        assert_eq!(key, turn);
        image.turn(&mut gpu, LIMIT, |gpu, image| launch!(gpu, scramble, image.grid(), (image, key))).unwrap();
    }
}

fn produce() {
    let (_validation, mut gpu) = rig::recorded();
    let scramble = kernel(&gpu, BASIC, "scramble");
    let image = gpu.image(ImageDesc::rgba8(333, 77)).unwrap();
    let count = gpu.buffer::<u32>(1).unwrap();
    let (mut image, image_ticket) = gpu.export(image).unwrap();
    let (mut count, count_ticket) = gpu.export(count).unwrap();
    let (socket, theirs) = UnixStream::pair().unwrap();
    let mut consumer = start("two_processes_take_turns", theirs);
    let consumer = std::thread::spawn(move || consumer.output().unwrap());
    image_ticket.send(&socket).unwrap();
    count_ticket.send(&socket).unwrap();

    let mut model = vec![0; 333 * 77];
    let taken = (0..TURNS).try_for_each(|turn| {
        count.turn(&mut gpu, LIMIT, |gpu, count| gpu.write_buffer(count, 0, &[turn]))?;
        image.turn(&mut gpu, LIMIT, |gpu, image| {
            same(&gpu.read_image(image)?, &model, turn);
            launch!(gpu, scramble, image.grid(), (image, 7u32))
        })?;
        model = scrambled(&scrambled(&model, 7), turn);
        Ok::<_, cuglass::Error>(())
    });
    let output = consumer.join().unwrap();
    assert!(output.status.success() && taken.is_ok(), "{taken:?}\n{}", String::from_utf8_lossy(&output.stdout));
    same(&image.turn(&mut gpu, LIMIT, |gpu, image| gpu.read_image(image)).unwrap(), &model, "at the end");
    refused(image.turn(&mut gpu, Duration::from_millis(50), |_, _| Ok(())), ErrorKind::Timeout, "other process");
}

/// Takes a turn, says so, and stays in it.
fn stall() {
    let mut socket = &UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().unwrap());
    let (_validation, mut gpu) = rig::lent();
    // SAFETY: the ticket comes whole from the survivor.
    let mut words = unsafe { gpu.import::<Buffer<u32>>(Ticket::receive(socket).unwrap()) }.unwrap();
    let stay = |gpu: &mut cuglass::vulkan::Bridge, words: &mut Buffer<u32>| {
        socket.write_all(&[gpu.lend(words, |stream, words| Ok(stream.clone_dtoh(&words)?))?[0] as u8]).unwrap();
        std::thread::sleep(LIMIT);
        Ok(())
    };
    words.turn(&mut gpu, LIMIT, stay).unwrap();
}

fn survive() {
    let (_validation, mut gpu) = rig::lent();
    let words = gpu.buffer_from(&[7u32]).unwrap();
    let (mut socket, theirs) = UnixStream::pair().unwrap();
    let (mut words, ticket) = gpu.export(words).unwrap();
    let mut other = start("the_survivor_of_a_killed_process_gets_an_error", theirs).spawn().unwrap();
    ticket.send(&socket).unwrap();
    words.turn(&mut gpu, LIMIT, |_, _| Ok(())).unwrap();
    let mut seen = [0];
    let limited = socket.set_read_timeout(Some(LIMIT * 2));
    let told = limited.and_then(|()| socket.read_exact(&mut seen));
    other.kill().and(other.wait()).and(told).unwrap();
    assert_eq!(seen, [7]);
    refused(words.turn(&mut gpu, Duration::from_millis(300), |_, _| Ok(())), ErrorKind::Timeout, "other process");
    drop(words);
    let mut own = gpu.buffer_from(&[3u32]).unwrap();
    assert_eq!(gpu.lend(&mut own, |stream, own| Ok(stream.clone_dtoh(&own)?)).unwrap(), [3]);
}

/// This program again, as the other process of a test.
fn start(test: &str, socket: UnixStream) -> Command {
    let mut other = Command::new(std::env::current_exe().unwrap());
    other
        .args(["--ignored", "--exact", &format!("processes::{test}")])
        .env("CONSUMER", "1")
        .stdin(OwnedFd::from(socket));
    other
}

gpu_tests! {
    fn the_survivor_of_a_killed_process_gets_an_error() {
        if std::env::var_os("CONSUMER").is_some() { stall() } else { survive() }
    }

    fn two_processes_take_turns() {
        if std::env::var_os("CONSUMER").is_some() { consume() } else { produce() }
    }

    fn a_ticket_for_something_else_is_refused() {
        let (_validation, mut gpu) = rig::lent();
        let mut ticket = |edit: fn(&mut Vec<u8>)| {
            let buffer = gpu.buffer::<u8>(6).unwrap();
            let mut ticket = gpu.export(buffer).unwrap().1;
            edit(&mut ticket.description);
            ticket
        };
        let tickets =
            [ticket(|_| ()), ticket(|_| ()), ticket(|bytes| bytes.truncate(9)), ticket(|bytes| bytes[8] ^= 1)];
        let [first, second, cut_short, other_gpu] = tickets;
        // SAFETY: each import is refused before its handles are used.
        unsafe {
            refused(gpu.import::<Image>(first), ErrorKind::InvalidTicket, "not for an image");
            refused(gpu.import::<Buffer<u32>>(second), ErrorKind::InvalidSize, "6 bytes");
            refused(gpu.import::<Buffer<u8>>(cut_short), ErrorKind::InvalidTicket, "version");
            refused(gpu.import::<Buffer<u8>>(other_gpu), ErrorKind::ForeignResource, "one GPU");
        }
    }
}
