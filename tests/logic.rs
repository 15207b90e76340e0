//! The first lane: what needs neither CUDA nor Vulkan. Unit and compile-fail tests sit beside the code.

use cuglass::ash::vk;
use cuglass::vulkan::{self, Requirements};
use cuglass::{ErrorKind, Format, ImageDesc, Source, cuda};
use support::{program, refused};

fn in_cuda(ordinal: usize, id: u8) -> cuda::DeviceInfo {
    cuda::DeviceInfo { ordinal, name: format!("GeForce {id}"), uuid: [id; 16], architecture: 89 }
}

fn in_vulkan(name: &str, id: u8, kind: vk::PhysicalDeviceType) -> vulkan::DeviceInfo {
    let api_version = vk::API_VERSION_1_3;
    let extensions = Requirements::SHARING.to_vec();
    vulkan::DeviceInfo { name: name.into(), driver: "a driver".into(), kind, uuid: [id; 16], api_version, extensions }
}

#[test]
fn devices_pair_by_uuid_in_any_order() {
    let cuda = [in_cuda(0, 1), in_cuda(1, 2)];
    let [first, second] = [1, 2].map(|id| in_vulkan("GeForce", id, vk::PhysicalDeviceType::DISCRETE_GPU));
    let integrated = in_vulkan("Iris", 9, vk::PhysicalDeviceType::INTEGRATED_GPU);
    assert_eq!(vulkan::pair(&cuda, &[first.clone(), second.clone()]).unwrap(), (0, 0));
    assert_eq!(vulkan::pair(&cuda, &[second.clone(), first.clone()]).unwrap(), (0, 1));
    assert_eq!(vulkan::pair(&cuda, &[integrated.clone(), second.clone(), first.clone()]).unwrap(), (0, 2));
    assert_eq!(vulkan::pair(&cuda, &[integrated, second]).unwrap(), (1, 1));
    let cannot_export = vulkan::DeviceInfo { extensions: Vec::new(), ..first.clone() };
    assert_eq!(vulkan::pair(&cuda, &[cannot_export, first]).unwrap(), (0, 1));
}

#[test]
fn a_failed_pairing_names_both_devices() {
    let unpaired = vulkan::pair(&[in_cuda(0, 1)], &[in_vulkan("Iris", 9, vk::PhysicalDeviceType::INTEGRATED_GPU)]);
    refused(unpaired, ErrorKind::NoDevice, "CUDA has GeForce 1 (device 0), and Vulkan has Iris");
    refused(vulkan::pair(&[], &[]), ErrorKind::NoDevice, "no device");
}

#[test]
fn formats_map_to_vulkan_and_back() {
    for &format in Format::ALL {
        assert_eq!(Format::from_vulkan(format.to_vulkan()).unwrap(), format);
    }
}

#[test]
fn the_manual_lists_what_each_format_supports() {
    let manual = include_str!("../docs/formats.md").replace('\r', "");
    let table = support::table::markdown();
    assert!(manual.contains(&table), "docs/formats.md should hold:\n{table}");
}

#[test]
fn an_unsupported_format_names_the_nearest() {
    for (format, words) in [
        (vk::Format::R8G8B8_SRGB, "never 3\nhelp: use R8G8B8A8_SRGB"),
        (vk::Format::B8G8R8_UNORM, "Format::Bgra8Unorm"),
        (vk::Format::R32G32B32_SINT, "Format::Rgba32Sint"),
        (vk::Format::S8_UINT, "Format::Depth32Float"),
        (vk::Format::E5B9G9R9_UFLOAT_PACK32, "Format::Rgba16Float"),
        (vk::Format::BC1_RGB_SRGB_BLOCK, "Format::Bc1Srgb"),
        (vk::Format::from_raw(-7), "Format::Rgba8Unorm"),
    ] {
        refused(Format::from_vulkan(format), ErrorKind::UnsupportedFormat, words);
    }
}

#[test]
fn mip_chains_and_grids_cover_odd_sizes() {
    let volume = ImageDesc::volume(Format::R8Unorm, 33, 5, 70).mipmapped();
    assert_eq!((volume.levels, volume.extent(1), volume.extent(6)), (7, [16, 2, 35], [1, 1, 1]));
    let layers = ImageDesc::rgba8(1921, 1081).with_layers(3).mipmapped();
    assert_eq!((layers.levels, layers.extent(1), layers.grid(0).grid_dim), (11, [960, 540, 3], (61, 136, 3)));
    assert_eq!(ImageDesc::new(Format::Bc1Unorm, 5, 9).region(0).bytes(Format::Bc1Unorm), 2 * 3 * 8);
}

#[test]
fn impossible_images_are_refused() {
    refused(ImageDesc::rgba8(0, 4).check(), ErrorKind::InvalidSize, "no texels");
    refused(ImageDesc::rgba8(4, 4).with_layers(0).check(), ErrorKind::InvalidSize, "no texels");
    refused(ImageDesc::rgba8(4, 4).with_levels(4).check(), ErrorKind::InvalidSize, "1 to 3");
    refused(ImageDesc::volume(Format::Depth32Float, 4, 4, 4).check(), ErrorKind::UnsupportedFormat, "D3");
}

#[test]
#[ignore = "needs NVRTC, which scripts/test fetches"]
fn a_compile_error_has_the_file_and_line() {
    for line_end in ["\n", "\r\n", "\r"] {
        let source = Source::new(
            "blur.cu",
            ["#include <cuglass.cuh>", "__global__ void blur() { // x", "  missing();", "}"].join(line_end),
        );
        refused(source.to_ptx(75), ErrorKind::Compile, "blur.cu(3): error: identifier \"missing\" is undefined");
    }
}

#[test]
#[ignore = "needs NVRTC, which scripts/test fetches"]
fn sources_compile_with_options_for_a_gpu_newer_than_the_compiler() {
    let source = Source::new("k.cu", "\u{feff}extern \"C\" __global__ void NAME() {}\r\n").option("-DNAME=chosen");
    assert!(source.to_ptx(990).unwrap().contains(".entry chosen"));
    refused(source.option("--no-such-option").to_ptx(75), ErrorKind::Compile, "no-such-option");
    for effect in [
        include_str!("../kernels/effects/ink.cu"),
        include_str!("../kernels/effects/oil.cu"),
        include_str!("../kernels/effects/ripple.cu"),
    ] {
        assert!(Source::new("effect.cu", effect).to_ptx(75).unwrap().contains(".entry"));
    }
}

#[test]
#[ignore = "needs NVRTC, which scripts/test fetches"]
fn headers_compile_in_every_encoding_that_a_main_file_may_have() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("inner")).unwrap();
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{text}").into_bytes(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        |text| text.replace('\n', "\r").into_bytes(),
    ];
    for encode in encodings {
        let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), encode(text)).unwrap();
        write("outer.h", "#pragma once\n// caf\u{e9}\n#include \"inner/name.h\"\n");
        write("inner/name.h", "#include \"../outer.h\"\n#define NAME chosen\n");
        let main = encode("#include \"outer.h\"\nextern \"C\" __global__ void NAME() {}\n");
        let source = Source::from_bytes("k.cu", &main).option(format!("-I{}", folder.path().display()));
        assert!(source.to_ptx(75).unwrap().contains(".entry chosen"));
        write("inner/name.h", "\n\nbroken\n");
        refused(source.to_ptx(75), ErrorKind::Compile, "name.h(3)");
    }
}

#[test]
#[ignore = "needs NVRTC, which scripts/test fetches"]
fn the_c_librarys_headers_compile_in_both_forms_and_give_way_to_the_users_own() {
    let body = r#"
        struct Pair { uint8_t a; int64_t b; };
        static_assert(offsetof(Pair, b) == 8 && sizeof(uintptr_t) == 8 && UINT16_MAX == 65535 && INT64_MIN < 0, "");
        static_assert(1 + FLT_EPSILON > 1 && 1 + FLT_EPSILON / 2 == 1 && DBL_MAX > FLT_MAX && INT_MIN < -INT_MAX, "");
        constexpr float FAR = INFINITY;
        __global__ void k(float* out, std::size_t count) {
            assert(out != NULL);
            if (std::isnan(*out)) printf("%u", std::uint32_t(count));
            out[0] = std::sqrt(out[1]) + std::abs(out[2]) + M_PI;
            out[1] = count > 1 ? FAR : NAN;
        }"#;
    let names = ["assert", "float", "limits", "math", "stddef", "stdint", "stdio", "stdlib", "string"];
    for form in [|name| format!("#include <{name}.h>\n"), |name| format!("#include <c{name}>\n")] {
        let ptx = Source::new("k.cu", String::from_iter(names.map(form)) + body).to_ptx(75).unwrap();
        assert!(ptx.contains("0f7F800000"), "{ptx}");
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("math.h"), "#define NAME mine").unwrap();
    let source = Source::new("k.cu", "#include <math.h>\nextern \"C\" __global__ void NAME() {}");
    assert!(source.option(format!("-I{}", folder.path().display())).to_ptx(75).unwrap().contains(".entry mine"));
}

#[test]
#[ignore = "needs NVRTC, which scripts/test fetches"]
fn a_template_is_compiled_for_the_instances_that_are_asked_for() {
    let source = Source::new("k.cu", "namespace fx { template <class T> __global__ void blur(T*) {} }");
    let ptx = source.clone().instantiate("fx::blur<\nfloat>").to_ptx(75).unwrap();
    assert!(
        ptx.contains(".entry _ZN2fx4blurIfEEvPT_") && ptx.ends_with("_ZN2fx4blurIfEEvPT_ fx::blur< float>\n"),
        "{ptx}"
    );
    refused(source.instantiate("fx::blurr<float>").to_ptx(75), ErrorKind::Compile, "blurr");
}

/// Hides any GPU that the machine has.
const NO_GPU: [(&str, &str); 3] =
    [("CUDA_VISIBLE_DEVICES", ""), ("CUGLASS_NVRTC", "absent.so"), ("VK_INSTANCE_LAYERS", "")];

#[test]
fn the_program_explains_itself() {
    let folder = tempfile::tempdir().unwrap();
    program::run(folder.path(), "--help", &NO_GPU).expect(0, &["run", "doctor", "Exit codes"]);
    program::run(folder.path(), "run --help", &NO_GPU).expect(0, &["cuglass::Surface out"]);
}

#[test]
fn the_program_refuses_bad_input_before_it_asks_for_a_gpu() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.cu"), "").unwrap();
    std::fs::write(folder.path().join("text.jpg"), "not a picture").unwrap();
    for (args, words) in [
        ("--size 0x5", "WIDTHxHEIGHT"),
        ("demo smoke", "nbody"),
        ("demo nbody --scale 1e9", "0.001 to 32"),
        ("--frames 0", "--frames"),
        ("--out out.txt", "must end in .png"),
        ("--out absent/out.png", "cannot write absent/out.png"),
        ("run absent.cu", "cannot read absent.cu"),
        ("run k.cu --input absent.png", "cannot read absent.png"),
        ("run k.cu --input text.jpg", "cannot read text.jpg"),
    ] {
        program::run(folder.path(), args, &NO_GPU).expect(2, &[words]);
    }
}

#[test]
fn a_missing_ffmpeg_is_found_before_the_gpu_is_opened() {
    let folder = tempfile::tempdir().unwrap();
    let no_programs = [&NO_GPU[..], &[("PATH", "")]].concat();
    program::run(folder.path(), "--out a.mp4", &no_programs).expect(2, &["ffmpeg"]);
}

#[test]
#[cfg(unix)]
fn a_picture_that_the_host_has_no_room_for_ends_the_program_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.cu"), "").unwrap();
    std::fs::write(folder.path().join("large.ppm"), "P6 30000 30000 255\n").unwrap();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "ulimit -v 1500000; exec \"$0\" run k.cu --input large.ppm"]);
    let output = shell.arg(program::command().get_program()).current_dir(&folder).envs(NO_GPU).output().unwrap();
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && text.contains("no memory for"), "{}: {text}", output.status);
}

#[test]
fn without_a_gpu_the_program_says_what_to_do_and_keeps_the_old_output() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("cuglass.png");
    std::fs::write(&out, "precious").unwrap();
    program::run(folder.path(), "", &NO_GPU).expect(3, &["CUDA", "help: "]);
    assert_eq!(std::fs::read(&out).unwrap(), b"precious");
    program::run(folder.path(), "doctor", &NO_GPU)
        .expect(3, &["CUDA      FAILED", "NVRTC (a library file at absent.so) was not found", "Vulkan"]);
}
