//! Compiles the WGSL shaders to SPIR-V, so that building needs no Vulkan SDK.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "viewer")]
    for folder in ["shaders"].into_iter().chain(cfg!(feature = "cli").then_some("shaders/demos")) {
        println!("cargo::rerun-if-changed={folder}");
        for entry in std::fs::read_dir(folder).expect("the shader folders are part of the package") {
            compile(&entry.expect("the shader folder is readable").path());
        }
    }
}

#[cfg(feature = "viewer")]
fn compile(path: &std::path::Path) {
    use naga::back::spv;
    use naga::valid::{Capabilities, ValidationFlags, Validator};

    if path.extension().is_none_or(|extension| extension != "wgsl") {
        return;
    }
    let text = expand(path);
    let name = path.to_string_lossy();
    let module =
        naga::front::wgsl::parse_str(&text).unwrap_or_else(|e| panic!("{}", e.emit_to_string_with_path(&text, &name)));
    let info = Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(&module)
        .unwrap_or_else(|e| panic!("{}", e.emit_to_string_with_path(&text, &name)));
    // The shaders are written for Vulkan's coordinates, with y down.
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::empty(),
        force_loop_bounding: false,
        ..Default::default()
    };
    let words = spv::write_vec(&module, &info, &options, None).expect("a valid shader translates");
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    std::fs::write(out.join(path.with_extension("spv").file_name().expect("a file has a name")), bytes)
        .expect("OUT_DIR is writable");
}

/// A shader's text, with each line `#include NAME` replaced by `shaders/common/NAME.wgsl`.
#[cfg(feature = "viewer")]
fn expand(path: &std::path::Path) -> String {
    let read =
        |path: &std::path::Path| std::fs::read_to_string(path).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
    let line = |line: &str| match line.strip_prefix("#include ") {
        Some(name) => read(format!("shaders/common/{name}.wgsl").as_ref()),
        None => format!("{line}\n"),
    };
    read(path).lines().map(line).collect()
}
