//! A client of a viewer that is served on loopback.

use std::net::TcpStream;
use std::time::Duration;

use tungstenite::WebSocket;

/// Connects to a viewer's link, and reads the greeting. No read waits longer than `timeout`.
pub fn connect(link: &str, timeout: Duration) -> WebSocket<TcpStream> {
    let stream = TcpStream::connect(link.split('/').nth(2).unwrap()).unwrap();
    stream.set_read_timeout(Some(timeout)).unwrap();
    let (mut client, _) = tungstenite::client(link.replacen("http", "ws", 1), stream).unwrap();
    assert!(client.read().unwrap().to_text().unwrap().contains("hello"));
    client
}
