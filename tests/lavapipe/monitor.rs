//! A monitor of arrays on the host, which needs no CUDA.

use cuglass::viewer::{Layout, Monitor, MonitorOptions, Place, RawArray, Style, View};
use cuglass::{Colormap, Element, ErrorKind, Result, ValueRange};
use support::refused;

fn open(options: MonitorOptions) -> Monitor {
    Monitor::new(MonitorOptions { window: false, ..options }).unwrap()
}

/// Shows a row of two RGB pixels.
fn show_pixels(monitor: &mut Monitor, pixels: [[u8; 3]; 2]) -> Result<()> {
    let address = pixels.as_ptr().expose_provenance();
    let array = RawArray { place: Place::Host, address, element: Element::U8, shape: &[1, 2, 3], strides: &[6, 3, 1] };
    // SAFETY: the array describes the pixels, which outlive the call.
    unsafe { monitor.show(&array, View::Picture(Some(Layout::Hwc)), &Style::default(), None) }
}

#[test]
#[ignore = "needs lavapipe and the validation layer, which scripts/test installs"]
fn a_snapshot_is_of_the_newest_array_whatever_its_kind_and_strides() {
    let mut monitor = open(MonitorOptions::default());
    refused(monitor.snapshot(None), ErrorKind::OutOfTurn, "no frame");
    show_pixels(&mut monitor, [[9; 3]; 2]).unwrap();
    show_pixels(&mut monitor, [[1, 2, 3], [4, 5, 6]]).unwrap();
    assert_eq!(monitor.snapshot(None).unwrap().texels(), [[1, 2, 3, 255], [4, 5, 6, 255]]);

    let field = [0.0f32, 51.0, 255.0];
    let address = (&raw const field[2]).expose_provenance();
    let backward = RawArray { place: Place::Host, address, element: Element::F32, shape: &[3, 1], strides: &[-1, 0] };
    let style = Style { colormap: Colormap::Grey, range: ValueRange::Auto, ..Default::default() };
    // SAFETY: the array describes the field, which outlives the call.
    unsafe { monitor.show(&backward, View::Picture(None), &style, None) }.unwrap();
    let picture = monitor.snapshot(None).unwrap();
    assert_eq!(picture.size(), (1, 3));
    assert_eq!(Vec::from_iter(picture.texels().iter().map(|texel| texel[0])), [255, 51, 0]);
}

#[test]
#[ignore = "needs lavapipe and the validation layer, which scripts/test installs"]
fn files_get_each_frame_up_to_the_limit_or_only_the_last() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["%d.png", "last.png"] {
        let out = Some(folder.path().join(name));
        let mut monitor = open(MonitorOptions { out, frames: Some(2), ..Default::default() });
        for frame in 0..3 {
            assert_eq!(monitor.is_open(), frame < 2);
            show_pixels(&mut monitor, [[10 + frame; 3]; 2]).unwrap();
        }
        monitor.close().unwrap();
        refused(show_pixels(&mut monitor, [[0; 3]; 2]), ErrorKind::OutOfTurn, "closed");
    }
    let level = |name: &str| image::open(folder.path().join(name)).ok().map(|picture| picture.as_bytes()[0]);
    assert_eq!(["0.png", "1.png", "2.png", "last.png"].map(level), [Some(10), Some(11), None, Some(12)]);
}
