//! Reading a request, deciding what it may have, and the page.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use subtle::ConstantTimeEq;

/// Browsers send every cookie of `localhost`, whatever its port, so this is generous.
const MOST_REQUEST_BYTES: usize = 64 << 10;
const MOST_HEADERS: usize = 100;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// What a request gets.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reply {
    Page,
    /// A WebSocket, with this value of `Sec-WebSocket-Accept`.
    Socket(String),
    /// A status, and the text that explains it.
    Refusal(&'static str, &'static str),
}

const BAD_REQUEST: Reply = Reply::Refusal("400 Bad Request", "This is not a request that cuglass takes.");
const WRONG_TOKEN: Reply =
    Reply::Refusal("403 Forbidden", "The token is missing or wrong. Open the whole link that the program has printed.");
const WRONG_ORIGIN: Reply = Reply::Refusal("403 Forbidden", "Only the viewer's own page may connect to it.");

/// `None` until the request is complete.
fn reply_to(bytes: &[u8], token: &str) -> Option<Reply> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    match request.parse(bytes) {
        Ok(httparse::Status::Partial) => return None,
        Ok(_) if request.method == Some("GET") => {}
        _ => return Some(BAD_REQUEST),
    }
    let header = |name: &str| {
        request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name)).map(|header| header.value)
    };
    let query = request.path?.split_once('?').map_or("", |(_, query)| query);
    let given = query.split('&').find_map(|pair| pair.strip_prefix("token=")).unwrap_or_default();
    if !bool::from(given.as_bytes().ct_eq(token.as_bytes())) {
        return Some(WRONG_TOKEN);
    }
    let Some(key) = header("Sec-WebSocket-Key") else { return Some(Reply::Page) };
    // A browser always names the origin. A script need not.
    let is_own = |origin: &[u8]| {
        let authority = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
        authority.zip(header("Host")).is_some_and(|(authority, host)| authority.eq_ignore_ascii_case(host))
    };
    Some(match header("Origin").is_none_or(is_own) {
        true => Reply::Socket(tungstenite::handshake::derive_accept_key(key)),
        false => WRONG_ORIGIN,
    })
}

/// Reads a request, within its limits of size and time.
pub(super) fn read_request(mut stream: &TcpStream, token: &str) -> io::Result<Reply> {
    let deadline = Instant::now() + REQUEST_TIMEOUT;
    let mut bytes = Vec::new();
    let mut piece = [0; 4096];
    while bytes.len() < MOST_REQUEST_BYTES {
        // A timeout of zero is an error, as it should be here.
        stream.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
        let count = stream.read(&mut piece)?;
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        bytes.extend(&piece[..count]);
        // A request ends with a line, so a client that trickles one is not parsed again for each byte.
        if let Some(reply) = piece[..count].contains(&b'\n').then(|| reply_to(&bytes, token)).flatten() {
            return Ok(reply);
        }
    }
    Ok(BAD_REQUEST)
}

/// Writes a response that may load nothing, and may run only a script with this nonce.
fn respond(mut stream: &TcpStream, status: &str, kind: &str, nonce: &str, body: &str) -> io::Result<()> {
    let policy = format!("default-src 'none'; script-src 'nonce-{nonce}'; connect-src 'self'; img-src data:");
    let length = body.len();
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}; charset=utf-8\r\nContent-Length: {length}\r\n\
         Content-Security-Policy: {policy}\r\nReferrer-Policy: no-referrer\r\nX-Content-Type-Options: nosniff\r\n\
         Cache-Control: no-store\r\nConnection: close\r\n\r\n{body}"
    );
    stream.write_all(response.as_bytes())
}

pub(super) fn refuse(stream: &TcpStream, status: &str, why: &str) -> io::Result<()> {
    respond(stream, status, "text/plain", "none", why)
}

/// The page is the same for every viewer. The title reaches it as text, in a message.
pub(super) fn send_page(stream: &TcpStream, nonce: &str) -> io::Result<()> {
    let page = include_str!("page.html").replace("{nonce}", nonce).replace("{script}", super::PAGE_SCRIPT);
    respond(stream, "200 OK", "text/html", nonce, &page)
}

pub(super) fn accept_socket(mut stream: &TcpStream, accept: &str) -> io::Result<()> {
    let response = format!(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Accept: {accept}\r\n\r\n"
    );
    stream.write_all(response.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

    fn reply(target: &str, headers: &str) -> Reply {
        reply_to(format!("GET {target} HTTP/1.1\r\nHost: localhost:8750\r\n{headers}\r\n").as_bytes(), "abc").unwrap()
    }

    #[test]
    fn only_the_whole_token_opens_anything() {
        assert_eq!(reply("/proxy/8750/?x=1&token=abc", ""), Reply::Page);
        for target in ["/", "/?token=", "/?token=ab", "/?token=abcd", "/?mytoken=abc", "/token=abc", "/favicon.ico"] {
            assert_eq!([reply(target, ""), reply(target, KEY)], [WRONG_TOKEN; 2], "{target}");
        }
    }

    #[test]
    fn a_socket_is_for_its_own_origin_or_for_none() {
        let socket = || Reply::Socket("s3pPLMBiTxaQ9kYGzzhZRbK+xOo=".into());
        let from = |origin: &str| reply("/?token=abc", &format!("{KEY}origin: {origin}\r\n"));
        assert_eq!([reply("/?token=abc", KEY), from("http://LOCALHOST:8750")], [socket(), socket()]);
        for origin in
            ["null", "", "http://localhost:8751", "http://localhost", "http://localhost:8750.example", "localhost:8750"]
        {
            assert_eq!(from(origin), WRONG_ORIGIN, "{origin}");
        }
    }

    #[test]
    fn a_damaged_request_never_gets_in_without_the_token() {
        let whole = format!("GET /?token=abd HTTP/1.1\r\nHost: h\r\n{KEY}\r\n");
        let mut rng = fastrand::Rng::with_seed(15);
        for _ in 0..4000 {
            let mut bytes = whole.as_bytes().to_vec();
            bytes[rng.usize(..whole.len())] = rng.u8(..);
            bytes.truncate(rng.usize(whole.len() - 3..=whole.len()));
            assert!(matches!(reply_to(&bytes, "secret"), None | Some(Reply::Refusal(..))));
        }
    }
}
