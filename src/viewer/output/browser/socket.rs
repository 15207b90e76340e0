//! A session over a WebSocket: one thread sends, and another receives.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};

use parking_lot::Mutex;
use tungstenite::WebSocket;
use tungstenite::protocol::{Role, WebSocketConfig};

use super::protocol::MOST_MESSAGE_BYTES;
use super::session::{Message, SOCKET_PATIENCE, Session};

/// One thread's handle to a connection. Each write is whole, so that an answer to a ping cannot land inside a picture.
#[derive(Clone, Copy)]
struct Shared<'a> {
    stream: &'a TcpStream,
    writing: &'a Mutex<()>,
}

impl Read for Shared<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer)
    }
}

impl Write for Shared<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _alone = self.writing.lock();
        self.stream.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Passes on the page's messages, until it leaves or sends anything else.
fn receive(mut socket: WebSocket<Shared<'_>>, session: &Session) {
    loop {
        match socket.read() {
            Ok(tungstenite::Message::Text(text)) if session.receive(&text).is_ok() => {}
            Ok(tungstenite::Message::Ping(_) | tungstenite::Message::Pong(_)) => {}
            _ => return,
        }
    }
}

fn send(mut socket: WebSocket<Shared<'_>>, session: &Session) -> tungstenite::Result<()> {
    while let Some(message) = session.next_message() {
        socket.send(match message {
            Message::Text(text) => text.into(),
            Message::Binary(bytes) => bytes.into(),
        })?;
    }
    socket.close(None)
}

/// Runs a session on a connection that has been upgraded, until either side ends it.
pub(super) fn run(stream: &TcpStream, session: &Session) -> io::Result<()> {
    // A session probes its page far more often than this.
    stream.set_read_timeout(Some(2 * SOCKET_PATIENCE))?;
    let shared = Shared { stream, writing: &Mutex::new(()) };
    let limit = Some(MOST_MESSAGE_BYTES);
    let config = WebSocketConfig::default().read_buffer_size(4096).max_message_size(limit).max_frame_size(limit);
    let socket = || WebSocket::from_raw_socket(shared, Role::Server, Some(config));
    std::thread::scope(|scope| {
        std::thread::Builder::new().name("cuglass input".into()).spawn_scoped(scope, || {
            receive(socket(), session);
            session.close();
            let _ = stream.shutdown(Shutdown::Both);
        })?;
        // After a farewell, the page closes the connection. Closing it here could discard what is still on its way.
        let how = if send(socket(), session).is_ok() { Shutdown::Write } else { Shutdown::Both };
        stream.shutdown(how)
    })
}
