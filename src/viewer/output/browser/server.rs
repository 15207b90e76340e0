//! Listening for browsers.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::http::{self, Reply};
use super::hub::Hub;
use super::session::{SOCKET_PATIENCE, Session};
use super::socket;
use crate::error::{Error, Result, error};

/// Where no port is named, the first of these that is free. A tunnel that is open then serves the next run too.
const USUAL_PORTS: std::ops::Range<u16> = 8750..8800;
/// The most connections with no session. A further one takes the place of the oldest.
const MOST_STRANGERS: usize = 32;

struct Shared {
    hub: Arc<Hub>,
    token: String,
    strangers: Mutex<VecDeque<Arc<TcpStream>>>,
    is_stopped: AtomicBool,
}

/// Dropping it tells the clients that the program has ended, and frees the port.
pub(crate) struct Server {
    shared: Arc<Shared>,
    /// Where this machine reaches it.
    address: SocketAddr,
    link: String,
    listening: Option<JoinHandle<()>>,
}

/// 128 random bits, in hexadecimal.
fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// The addresses to try for a value of [`ViewerOptions::serve`](crate::viewer::ViewerOptions::serve), in order.
fn addresses_for(place: &str) -> Result<Vec<SocketAddr>> {
    let on_loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let place = place.trim();
    if ["auto", "1", "true"].iter().any(|word| word.eq_ignore_ascii_case(place)) {
        return Ok(USUAL_PORTS.chain([0]).map(on_loopback).collect());
    }
    let named =
        place.parse().map(|port| vec![on_loopback(port)]).or_else(|_| place.to_socket_addrs().map(Vec::from_iter));
    named.map_err(|cause| {
        error!(InvalidValue, "a viewer cannot be served at {place:?}: {cause}";
            "give `auto`, a port, or an address with a port such as 0.0.0.0:8750")
    })
}

fn listen(place: &str) -> Result<TcpListener> {
    // Only the usual ports are alternatives. A name's other addresses would hide that its port is taken.
    let addresses = addresses_for(place)?;
    let tried = if addresses.len() > USUAL_PORTS.len() { &addresses[..] } else { &addresses[..addresses.len().min(1)] };
    TcpListener::bind(tried).map_err(|cause| match cause.kind() {
        io::ErrorKind::AddrInUse => {
            error!(Output, "the port of {place} is in use"; "name another, or `auto` for the first that is free")
        }
        _ => {
            error!(Output, "cannot listen at {place}: {cause}"; "name a port above 1023, on an address of this machine")
        }
    })
}

impl Shared {
    fn forget_stranger(&self, stream: &Arc<TcpStream>) {
        self.strangers.lock().retain(|other| !Arc::ptr_eq(other, stream));
    }

    fn answer(&self, stream: &Arc<TcpStream>) -> io::Result<()> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(SOCKET_PATIENCE))?;
        match http::read_request(stream, &self.token)? {
            Reply::Refusal(status, why) => http::refuse(stream, status, why),
            Reply::Page => http::send_page(stream, &secret()?),
            Reply::Socket(accept) => match Session::open(&self.hub, false) {
                Err(error) => http::refuse(stream, "503 Service Unavailable", error.problem()),
                Ok(session) => {
                    self.forget_stranger(stream);
                    http::accept_socket(stream, &accept).and_then(|()| socket::run(stream, &session))
                }
            },
        }
    }

    fn accept_all(self: &Arc<Self>, listener: &TcpListener) {
        for stream in listener.incoming().take_while(|_| !self.is_stopped.load(Ordering::Acquire)) {
            let Ok(stream) = stream.map(Arc::new) else {
                // The process may be out of descriptors.
                std::thread::sleep(Duration::from_millis(50));
                continue;
            };
            let mut strangers = self.strangers.lock();
            strangers.push_back(stream.clone());
            if strangers.len() > MOST_STRANGERS {
                let _ = strangers.pop_front().map(|oldest| oldest.shutdown(Shutdown::Both));
            }
            drop(strangers);
            let shared = self.clone();
            let _ = std::thread::Builder::new().name("cuglass client".into()).spawn(move || {
                let _ = shared.answer(&stream);
                // A forked child may hold the descriptor too, so dropping it would not end the connection.
                let _ = stream.shutdown(Shutdown::Both);
                shared.forget_stranger(&stream);
            });
        }
    }
}

/// The lines that tell the user how to reach a server.
fn announcement(title: &str, link: &str, address: SocketAddr) -> String {
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    let user = ["USER", "USERNAME"].iter().find_map(|name| std::env::var(name).ok()).map(|user| user + "@");
    let port = address.port();
    let login = user.unwrap_or_default() + &host;
    format!("cuglass: watch {title:?} at {link}\n  from another machine, first run: ssh -L {port}:{address} {login}")
}

impl Server {
    /// Starts to serve a new hub, and prints the link.
    pub fn start(place: &str, title: &str) -> Result<Self> {
        let listener = listen(place)?;
        let mut address = listener.local_addr().map_err(Error::other)?;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let token = secret().map_err(Error::other)?;
        let link = format!("http://{address}/?token={token}");
        let shared =
            Arc::new(Shared { hub: Hub::new(title), token, strangers: Mutex::default(), is_stopped: false.into() });
        let theirs = shared.clone();
        let listening =
            std::thread::Builder::new().name("cuglass server".into()).spawn(move || theirs.accept_all(&listener));
        let server = Self { shared, address, link, listening: Some(listening.map_err(Error::other)?) };
        let _ = io::Write::write_all(&mut io::stderr(), (announcement(title, &server.link, address) + "\n").as_bytes());
        Ok(server)
    }

    pub fn hub(&self) -> &Arc<Hub> {
        &self.shared.hub
    }

    pub fn link(&self) -> &str {
        &self.link
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.hub.end();
        self.shared.is_stopped.store(true, Ordering::Release);
        // A connection wakes the thread, which then closes the port.
        if TcpStream::connect_timeout(&self.address, Duration::from_secs(1)).is_ok() {
            let _ = self.listening.take().map(JoinHandle::join);
        }
    }
}

#[test]
fn a_place_is_on_loopback_unless_it_names_another_address() {
    let first = |place| addresses_for(place).map(|all| all[0].to_string()).map_err(|error| error.kind());
    assert_eq!(
        [first("1"), first("AUTO"), first(" 9000")],
        ["127.0.0.1:8750", "127.0.0.1:8750", "127.0.0.1:9000"].map(|at| Ok(at.into()))
    );
    assert_eq!(first("[::]:9000"), Ok("[::]:9000".into()));
    assert_eq!([first("70000"), first("0.0.0.0"), first("")], [const { Err(crate::ErrorKind::InvalidValue) }; 3]);
}
