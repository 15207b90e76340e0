//! A producer and a consumer in two processes.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use cuglass::vulkan::{Buffer, Image, Ticket};
use cuglass::{ErrorKind, ImageDesc};

use crate::adoption::scrambled;
use crate::rig::{self, BASIC, kernel, launch};
use crate::support::{refused, same};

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
    let (image, count) = (gpu.image(ImageDesc::rgba8(333, 77)).unwrap(), gpu.buffer::<u32>(1).unwrap());
    let ((mut image, image_ticket), (mut count, count_ticket)) =
        (gpu.export(image).unwrap(), gpu.export(count).unwrap());
    let (socket, theirs) = UnixStream::pair().unwrap();
    let mut consumer = Command::new(std::env::current_exe().unwrap());
    consumer
        .args(["--ignored", "--exact", "processes::two_processes_take_turns"])
        .env("CONSUMER", "1")
        .stdin(OwnedFd::from(theirs));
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

gpu_tests! {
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
        let tickets = [ticket(|_| ()), ticket(|_| ()), ticket(|bytes| bytes.truncate(9)), ticket(|bytes| bytes[8] ^= 1)];
        let [first, second, cut_short, other_gpu] = tickets;
        // SAFETY: each import is refused before its handles are used.
        unsafe {
            refused(gpu.import::<Image>(first), ErrorKind::ForeignResource, "not for an image");
            refused(gpu.import::<Buffer<u32>>(second), ErrorKind::InvalidSize, "6 bytes");
            refused(gpu.import::<Buffer<u8>>(cut_short), ErrorKind::ForeignResource, "version");
            refused(gpu.import::<Buffer<u8>>(other_gpu), ErrorKind::ForeignResource, "one GPU");
        }
    }
}
