//! A real window, under Xvfb and on lavapipe. It is one test, since a process has one display and one event loop.

#![cfg(unix)]

use std::sync::Arc;

use cuglass::viewer::{Event, Key, Style, Tick, Viewer, ViewerOptions};
use cuglass::vulkan::Image;
use cuglass::{Colormap, ErrorKind, Format, ImageDesc};
use support::device::{Validation, presenting_bridge as bridge};
use support::display::{Display, eventually};
use support::refused;
use support::xlib::XlibWindow;

/// A field of 16 × 12 that holds 5 on its left half and 9 on its right.
fn halves(viewer: &mut Viewer) -> Image {
    let mut field = viewer.gpu().image(ImageDesc::new(Format::R32Float, 16, 12)).unwrap();
    viewer.gpu().write_image(&mut field, &[[[5f32; 8], [9.0; 8]]; 12]).unwrap();
    field
}

fn frame(viewer: &mut Viewer, field: &Image) -> Option<Tick> {
    viewer.next_frame().unwrap().inspect(|_| viewer.show_field(field, &Style::default()).unwrap())
}

#[test]
fn a_window_resizes_takes_input_closes_and_opens_again() {
    let display = Display::start();
    let folder = tempfile::tempdir().unwrap();
    let validation = Validation::default();
    // SAFETY: no other thread has started.
    unsafe {
        std::env::set_var("DISPLAY", &display.name);
        std::env::remove_var("WAYLAND_DISPLAY");
        std::env::set_var("WINIT_X11_SCALE_FACTOR", "2");
    }
    let options = || ViewerOptions {
        title: "halves".into(),
        size: (200, 150),
        out: None,
        frames: None,
        screenshots: folder.path().into(),
        ..Default::default()
    };
    let low = Colormap::Viridis.color(0);
    let high = Colormap::Viridis.color(255);
    let on_window = |action: &str| assert!(display.xdotool(&format!("search --name halves {action}")), "{action}");

    // At twice the scale, 200 × 150 points are 400 × 300 pixels.
    let mut viewer = Viewer::with_bridge(bridge(&validation, true), options()).unwrap();
    let field = halves(&mut viewer);
    let shows = |viewer: &mut Viewer, field: &Image, left: usize, right: usize, y: usize| {
        frame(viewer, field).is_some() && [display.pixel(left, y), display.pixel(right, y)] == [low, high]
    };
    eventually("the field is shown", || shows(&mut viewer, &field, 198, 202, 290));
    assert!((16..150).any(|x| display.pixel(x, 30).iter().all(|&channel| channel > 150)), "the status has white text");

    on_window("windowsize 800 600");
    eventually("the picture follows the size", || shows(&mut viewer, &field, 398, 402, 590));
    on_window("windowfocus mousemove --window %1 525 175");
    eventually("the value under the cursor is read", || {
        frame(&mut viewer, &field).is_some() && viewer.probe() == Some(([10, 3], [9.0, 0.0, 0.0, 1.0]))
    });
    display.xdotool("mousedown 3 mousemove_relative 100 0 mouseup 3");
    eventually("the picture pans", || shows(&mut viewer, &field, 498, 502, 590));

    display.xdotool("key r q space");
    let mut seen = Vec::new();
    eventually("it pauses", || {
        frame(&mut viewer, &field).is_some_and(|tick| (seen.extend(tick.events), !tick.advance).1)
    });
    assert!(seen.contains(&Event::Key(Key::Character("q".into()), true)), "{seen:?}");
    display.xdotool("key Right s");
    let shot = folder.path().join("cuglass-0001.png");
    let mut steps = 0;
    eventually("a screenshot is saved", || {
        frame(&mut viewer, &field).is_some_and(|tick| (steps += u32::from(tick.advance), shot.exists()).1)
    });
    let shot = image::open(shot).unwrap().into_rgb8();
    assert_eq!((steps, shot.dimensions(), shot[(398, 590)].0, shot[(402, 590)].0), (1, (800, 600), low, high));

    // Minimised, a window has no area on some systems and is unmapped on others.
    viewer.handle(Event::Resized(0, 0));
    on_window("windowunmap");
    assert!((0..5).all(|_| frame(&mut viewer, &field).is_some()));
    on_window("windowmap windowsize 640 480");
    eventually("the window comes back", || shows(&mut viewer, &field, 318, 322, 470));
    on_window("windowfocus");
    display.xdotool("key Escape");
    eventually("the loop ends", || frame(&mut viewer, &field).is_none());
    eventually("the window goes", || !display.xdotool("search --name halves"));
    drop((viewer, field));

    // Again, on a device that cannot present, so that frames go through another.
    let mut viewer = Viewer::with_bridge(bridge(&validation, false), options()).unwrap();
    let field = halves(&mut viewer);
    eventually("a second window is shown", || shows(&mut viewer, &field, 198, 202, 290));
    let elsewhere = std::thread::scope(|scope| {
        scope.spawn(|| Viewer::with_bridge(bridge(&validation, true), options()).map(drop)).join()
    });
    refused(elsewhere.unwrap(), ErrorKind::Window, "for_window");
    drop((viewer, field));

    // And in a window that is not winit's.
    let window = Arc::new(XlibWindow::open(320, 240));
    let mut viewer =
        Viewer::for_window(bridge(&validation, true), window, ViewerOptions { size: (320, 240), ..options() }).unwrap();
    let field = halves(&mut viewer);
    eventually("a window of the user's is drawn in", || shows(&mut viewer, &field, 158, 162, 230));
    viewer.handle(Event::Close);
    assert!(frame(&mut viewer, &field).is_none());
}
