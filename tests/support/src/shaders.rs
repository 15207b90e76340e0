//! The tests' own shaders, which are compiled when they are used.

use wgpu::naga::back::spv;
use wgpu::naga::front::wgsl;
use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};

pub const CHECK: &str = include_str!("../../shaders/check.wgsl");
pub const CORNER: &str = include_str!("../../shaders/corner.wgsl");
pub const FILL: &str = include_str!("../../shaders/fill.wgsl");
pub const PAINT: &str = include_str!("../../shaders/paint.wgsl");
pub const SAMPLE: &str = include_str!("../../shaders/sample.wgsl");

/// Compiles WGSL that is written for Vulkan's coordinates, with y down.
pub fn spirv(source: &str) -> Vec<u8> {
    let module = wgsl::parse_str(source).unwrap();
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).unwrap();
    let flags = spv::WriterFlags::empty();
    let options = spv::Options { lang_version: (1, 3), flags, force_loop_bounding: false, ..Default::default() };
    cuglass::bytemuck::pod_collect_to_vec(&spv::write_vec(&module, &info, &options, None).unwrap())
}
