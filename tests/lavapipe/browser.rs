//! A viewer's own loop, served to a scripted client.

use std::time::Duration;

use cuglass::ImageDesc;
use cuglass::viewer::{Viewer, ViewerOptions};
use tungstenite::Message;

use crate::bridge;

const DARK: u8 = 40;
const BRIGHT: u8 = 200;

/// Holds the button down in a view of 64 × 48 until that turns bright, then presses Escape. Gives the last message.
fn press_until_bright(link: &str) -> String {
    let mut socket = support::browser::connect(link, Duration::from_secs(60));
    for message in [
        r#"{"type":"size","width":64,"height":48,"scale":1}"#,
        r#"{"type":"key","key":"h","down":true}"#,
        r#"{"type":"cursor","x":32,"y":24}"#,
        r#"{"type":"button","button":0,"down":true}"#,
    ] {
        socket.send(message.into()).unwrap();
    }
    loop {
        let bytes = match socket.read().unwrap() {
            Message::Text(text) => return text.to_string(),
            Message::Binary(bytes) => bytes,
            _ => continue,
        };
        let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        let _ = socket.send(format!(r#"{{"type":"shown","number":{}}}"#, word(0)).into());
        if bytes.len() > 4 && (word(1), word(2)) == (64, 48) {
            let strip = image::load_from_memory(&bytes[24..][..word(5) as usize]).unwrap().into_luma8();
            if strip[(strip.width() / 2, strip.height() / 2)][0].abs_diff(BRIGHT) <= 2 {
                let _ = socket.send(r#"{"type":"key","key":"Escape","down":true}"#.into());
            }
        }
    }
}

#[test]
fn a_client_steers_the_loop_and_ends_it_while_a_file_keeps_its_own_size() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("last.png");
    let (_validation, gpu) = bridge();
    let serve = Some("127.0.0.1:0".into());
    let options =
        ViewerOptions { size: (40, 30), out: Some(out.clone()), serve, frames: Some(3600), ..Default::default() };
    let mut viewer = Viewer::with_bridge(gpu, options).unwrap();
    let link = viewer.link().unwrap().to_owned();
    let client = std::thread::spawn(move || press_until_bright(&link));

    let mut image = viewer.gpu().image(ImageDesc::rgba8(4, 3)).unwrap();
    let mut frames = 0;
    while let Some(tick) = viewer.next_frame().unwrap() {
        let level = if tick.pressed { BRIGHT } else { DARK };
        viewer.gpu().write_image(&mut image, &[[level, level, level, 255]; 12]).unwrap();
        viewer.show(&image).unwrap();
        frames += 1;
    }
    drop(viewer);
    assert!(frames < 3600);
    assert_eq!(client.join().unwrap(), r#"{"type":"ended"}"#);
    let saved = image::open(out).unwrap().into_luma8();
    assert_eq!((saved.dimensions(), saved[(20, 15)][0]), ((40, 30), BRIGHT));
}
