//! What one process gives another so that they share a resource.

use bytemuck::{Pod, Zeroable};

use crate::cuda::OsHandle;
use crate::error::{Result, ensure, error};
use crate::{Format, ImageDesc, Shape};

/// Changes with the layout below, and with the way that images and buffers are made.
const MAGIC: [u8; 8] = *b"cuglass1";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Description {
    magic: [u8; 8],
    /// The UUIDs of the device and the driver.
    pub(crate) gpu: [[u8; 16]; 2],
    pub(crate) allocation_bytes: u64,
    /// 0 for an image.
    pub(crate) buffer_bytes: u64,
    /// The Vulkan format, shape, width, height, depth and levels.
    image: [u32; 6],
}

impl Description {
    pub(crate) fn buffer(bytes: u64) -> Self {
        Self { magic: MAGIC, buffer_bytes: bytes, ..Self::zeroed() }
    }

    pub(crate) fn image(desc: &ImageDesc) -> Self {
        let ImageDesc { format, shape, width, height, depth, levels } = *desc;
        Self {
            image: [format.to_vulkan().as_raw() as u32, shape as u32, width, height, depth, levels],
            ..Self::buffer(0)
        }
    }

    pub(crate) fn read(bytes: &[u8]) -> Result<Self> {
        bytemuck::try_pod_read_unaligned::<Self>(bytes).ok().filter(|read| read.magic == MAGIC).ok_or_else(|| {
            error!(InvalidTicket, "the ticket was not made by this version of cuglass";
                "use one version in both processes")
        })
    }

    pub(crate) fn image_desc(&self) -> Result<ImageDesc> {
        let [format, shape, width, height, depth, levels] = self.image;
        let shape = Shape::ALL.get(shape as usize).filter(|_| self.buffer_bytes == 0);
        let shape =
            *shape.ok_or_else(|| error!(InvalidTicket, "the ticket is not for an image"; "import it as a Buffer"))?;
        Ok(ImageDesc {
            format: Format::from_vulkan(ash::vk::Format::from_raw(format as i32))?,
            shape,
            width,
            height,
            depth,
            levels,
        })
    }

    pub(crate) fn check_buffer<T>(&self) -> Result<()> {
        ensure!(self.buffer_bytes > 0, InvalidTicket, "the ticket is not for a buffer"; "import it as an Image");
        ensure!(self.buffer_bytes.checked_rem(size_of::<T>() as u64) == Some(0), InvalidSize,
            "a buffer of {} bytes does not hold elements of {}", self.buffer_bytes, size_of::<T>();
            "import it with the exporter's element type");
        Ok(())
    }
}

/// What another process needs to import an image or a buffer. It is good for one import.
///
/// On Unix, [`Ticket::send`] passes it over a socket. On Windows, send the description by any means and
/// give the handles to the other process with `DuplicateHandle`.
#[derive(Debug)]
pub struct Ticket {
    /// The resource and its GPU, in a private format.
    pub description: Vec<u8>,
    /// The memory, the exporter's timeline and the importer's timeline.
    pub handles: [OsHandle; 3],
}

#[cfg(unix)]
mod socket {
    use std::io::{Error, ErrorKind, IoSlice, IoSliceMut, Read, Result, Write};
    use std::mem::MaybeUninit;
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;

    use rustix::io::retry_on_intr;
    use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};

    use super::{Description, Ticket};

    impl Ticket {
        /// Sends the ticket, handles and all.
        pub fn send(self, mut socket: &UnixStream) -> Result<()> {
            let handles = self.handles.each_ref().map(AsFd::as_fd);
            let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
            let mut control = SendAncillaryBuffer::new(&mut room);
            control.push(SendAncillaryMessage::ScmRights(&handles));
            let sent = retry_on_intr(|| {
                net::sendmsg(socket, &[IoSlice::new(&self.description)], &mut control, net::SendFlags::NOSIGNAL)
            })?;
            socket.write_all(&self.description[sent..])
        }

        /// Receives a ticket. It waits as long as the socket's read timeout allows.
        pub fn receive(mut socket: &UnixStream) -> Result<Self> {
            let mut description = vec![0; size_of::<Description>()];
            let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
            let mut control = RecvAncillaryBuffer::new(&mut room);
            let flags = net::RecvFlags::CMSG_CLOEXEC;
            let received =
                retry_on_intr(|| net::recvmsg(socket, &mut [IoSliceMut::new(&mut description)], &mut control, flags))?;
            let rights = control.drain().filter_map(|message| match message {
                RecvAncillaryMessage::ScmRights(handles) => Some(handles),
                _ => None,
            });
            let handles = rights.flatten().collect::<Vec<_>>().try_into();
            let handles = handles.map_err(|_| {
                Error::new(ErrorKind::InvalidData, "the socket closed, or sent something other than a ticket")
            })?;
            socket.read_exact(&mut description[received.bytes..])?;
            Ok(Self { description, handles })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_description_is_refused_or_gives_an_image_that_can_be_measured() {
        let mut rng = fastrand::Rng::with_seed(4);
        let whole = Description::image(&ImageDesc::rgba8(9, 7));
        for _ in 0..20_000 {
            let mut bytes = bytemuck::bytes_of(&whole).to_vec();
            (0..3).for_each(|_| bytes[rng.usize(..size_of::<Description>())] = rng.u8(..));
            let read = Description::read(&bytes).and_then(|read| read.image_desc());
            assert!(read.and_then(|desc| desc.check().map(|()| desc.bytes())).ok() != Some(0));
        }
    }
}
