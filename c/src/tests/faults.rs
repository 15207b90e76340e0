//! Each driver call under the C functions fails in turn, and leaves neither a handle nor a driver's object behind.

use boundary::{Watch, fail_each_call};
use cuglass::Result;

use super::calls::{Bridge, Owned, TABLE_LEN, Way};
use crate::bridge::CuglassRoute;
use crate::handles;
use crate::kernel::CuglassModule;

fn use_graphics(gpu: &Bridge) -> Result<()> {
    let buffer = gpu.buffer(4)?;
    gpu.write(buffer.handle, 1, &[5, 6])?;
    assert_eq!(gpu.read(buffer.handle, 0, 4)?, [0, 5, 6, 0]);
    assert_eq!(gpu.through_an_image(&[7, 8, 9])?, [7, 8, 9]);
    Ok(())
}

fn use_cuda(gpu: &Bridge, module: &Owned<CuglassModule>) -> Result<()> {
    let buffer = gpu.buffer(TABLE_LEN)?;
    gpu.look_up(module, buffer.handle, &[3; TABLE_LEN])?;
    gpu.fill(Way::Capture, buffer.handle, 2, 2)?;
    gpu.fill(Way::Lend, buffer.handle, 1, 1)?;
    gpu.begin_loan(buffer.handle)?.end()?;
    assert_eq!(gpu.read(buffer.handle, 0, 3)?, [1, 2, 3]);
    Ok(())
}

#[test]
fn any_call_from_open_to_destroy_may_fail() {
    let watch = Watch::start();
    let round = |(): &mut ()| use_graphics(&Bridge::open(None)?);
    assert!(fail_each_call(&watch, &mut (), round, |()| assert_eq!(handles::count(), 0)) > 20);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn any_call_with_cuda_may_fail() {
    let watch = Watch::start();
    for route in [CuglassRoute::Recorded, CuglassRoute::Lent] {
        let mut gpu = Bridge::open(Some(route)).unwrap();
        let module = gpu.module().unwrap();
        let settle = |gpu: &mut Bridge| {
            use_cuda(gpu, &module).unwrap();
            gpu.trim().unwrap();
            assert_eq!(handles::count(), 2);
        };
        assert!(fail_each_call(&watch, &mut gpu, |gpu| use_cuda(gpu, &module), settle) > 50);
        // This is refused if a failure has left a loan open.
        gpu.end().unwrap();
    }
}
