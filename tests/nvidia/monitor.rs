//! A monitor of arrays in CUDA memory.

use std::sync::Arc;

use cuglass::cudarc::driver::{DevicePtr, result};
use cuglass::viewer::{Layout, Monitor, MonitorOptions, Place, RawArray, Style, View};
use cuglass::{Element, ErrorKind};
use support::{device, refused};

const PIXELS: View = View::Picture(Some(Layout::Hwc));

fn open() -> Monitor {
    Monitor::new(MonitorOptions { window: false, ..Default::default() }).unwrap()
}

gpu_tests! {
    fn an_array_is_shown_from_any_stream_and_kept_until_it_has_been_read() {
        let mut monitor = open();
        let owner = Arc::new(());
        for level in 1..=3u8 {
            let stream = device::stream();
            let pixels = stream.clone_htod(&[level, 2, 3, 4, 5, 6]).unwrap();
            let place = Place::Cuda { device: 0, stream: stream.cu_stream() };
            let address = pixels.device_ptr(&stream).0 as usize;
            let array = RawArray { place, address, element: Element::U8, shape: &[1, 2, 3], strides: &[6, 3, 1] };
            // SAFETY: the array describes the pixels, which its owner keeps alive with their stream.
            unsafe { monitor.show(&array, PIXELS, &Style::default(), Some(Box::new((pixels, owner.clone())))) }
                .unwrap();
        }
        assert_eq!(monitor.snapshot(None).unwrap().texels(), [[3, 2, 3, 255], [4, 5, 6, 255]]);
        assert_eq!(Arc::strong_count(&owner), 1);
    }

    fn a_shared_array_is_lent_written_and_shown() {
        let mut monitor = open();
        let array = monitor.shared_array(Element::U8, &[1, 2, 3], None).unwrap();
        let stream = device::stream();
        let streams = [stream.cu_stream()];
        // SAFETY: the stream is alive, and writes the array's six bytes only while it is lent.
        unsafe {
            refused(array.address_on(None), ErrorKind::OutOfTurn, "not lent");
            array.lend(&streams).unwrap();
            refused(array.lend(&streams), ErrorKind::OutOfTurn, "already lent");
            refused(monitor.show_shared(&array, PIXELS, &Style::default()), ErrorKind::OutOfTurn, "is lent");
            stream.context().bind_to_thread().unwrap();
            result::memset_d8_async(array.address_on(None).unwrap() as u64, 77, 6, streams[0]).unwrap();
            array.give_back(&streams).unwrap();
        }
        monitor.show_shared(&array, PIXELS, &Style::default()).unwrap();
        assert_eq!(monitor.snapshot(None).unwrap().texels(), [[77, 77, 77, 255]; 2]);
    }
}
