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
    let text = expand(path, &mut Vec::new());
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
    let words = decorate(&words, !path.starts_with("shaders/demos"));
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    std::fs::write(out.join(path.with_extension("spv").file_name().expect("a file has a name")), bytes)
        .expect("OUT_DIR is writable");
}

/// A shader's text, with each line `#include NAME` replaced by `shaders/common/NAME.wgsl`, unless that is `included`.
#[cfg(feature = "viewer")]
fn expand(path: &std::path::Path, included: &mut Vec<String>) -> String {
    let text = std::fs::read_to_string(path).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
    let line = |line: &str| match line.strip_prefix("#include ") {
        Some(name) if included.iter().any(|known| known == name) => String::new(),
        Some(name) => {
            included.push(name.into());
            expand(format!("shaders/common/{name}.wgsl").as_ref(), included)
        }
        None => format!("{line}\n"),
    };
    text.lines().map(line).collect()
}

/// Adds what naga cannot write. Each literal `0x5bec00NN` becomes the specialization constant NN. With `is_exact`, no
/// driver may fuse or reorder float arithmetic, on whose order `shaders/common/doubles.wgsl` relies.
#[cfg(feature = "viewer")]
fn decorate(module: &[u32], is_exact: bool) -> Vec<u32> {
    const MARK: u32 = 0x5bec_0000;
    const HEADER_WORDS: usize = 5;
    // An instruction's first word has its length above its opcode.
    const CONSTANT: u32 = 4 << 16 | 43;
    const SPEC_CONSTANT: u32 = 4 << 16 | 50;
    const DECORATE: u32 = 71;
    const SPEC_ID: u32 = 1;
    const NO_CONTRACTION: u32 = 42;
    // OpFAdd, OpFSub, OpFMul, OpVectorTimesScalar and OpDot.
    const ARITHMETIC: [u32; 5] = [129, 131, 133, 142, 148];

    let mut words = module.to_vec();
    let mut decorations = Vec::new();
    let mut first_decoration = None;
    let mut at = HEADER_WORDS;
    while at < words.len() {
        match words[at..] {
            [CONSTANT, _, id, literal, ..] if literal & !0xff == MARK => {
                decorations.extend([4 << 16 | DECORATE, id, SPEC_ID, literal - MARK]);
                words[at] = SPEC_CONSTANT;
            }
            [first, _, id, ..] if is_exact && ARITHMETIC.contains(&(first & 0xffff)) => {
                decorations.extend([3 << 16 | DECORATE, id, NO_CONTRACTION]);
            }
            [first, ..] if first & 0xffff == DECORATE => _ = first_decoration.get_or_insert(at),
            _ => {}
        }
        at += (words[at] >> 16) as usize;
    }
    let at = first_decoration.expect("a shader's inputs and outputs are decorated");
    words.splice(at..at, decorations);
    words
}
