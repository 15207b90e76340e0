//! Where CUDA toolkits are, and how each installer lays one out.

use std::env;
use std::path::{Path, PathBuf};

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    found.sort();
    found
}

/// The packages that pip has installed from NVIDIA in an environment. Each has its own `lib` and `include`.
fn pip_packages(environment: &Path) -> impl Iterator<Item = PathBuf> {
    let is_python =
        |folder: &PathBuf| folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python3"));
    let libraries = subfolders(&environment.join("lib")).into_iter().filter(is_python).chain([environment.join("Lib")]);
    libraries.flat_map(|folder| subfolders(&folder.join("site-packages/nvidia")))
}

/// The folders that may hold a toolkit or a part of one, in the order in which they are tried.
pub(super) fn roots() -> impl Iterator<Item = PathBuf> {
    let named = |variable| env::var_os(variable).map(PathBuf::from);
    let search_path = env::var_os("PATH").unwrap_or_default();
    let has_nvcc = |folder: &PathBuf| folder.join("nvcc").with_extension(env::consts::EXE_EXTENSION).is_file();
    let of_nvcc = env::split_paths(&search_path).find(has_nvcc).and_then(|bin| Some(bin.parent()?.to_owned()));
    let conda_on_windows = named("CONDA_PREFIX").map(|prefix| prefix.join("Library"));
    let whole = [named("CUDA_HOME"), named("CUDA_PATH"), named("CONDA_PREFIX"), conda_on_windows];
    let usual = [Some("/usr/local/cuda".into()), Some("/opt/cuda".into()), of_nvcc];
    let environments = [named("VIRTUAL_ENV"), named("CONDA_PREFIX"), env::home_dir().map(|home| home.join(".local"))];
    let from_pip =
        environments.into_iter().flatten().flat_map(|environment| Vec::from_iter(pip_packages(&environment)));
    whole.into_iter().chain(usual).flatten().chain(from_pip).filter(|root| root.is_absolute())
}

/// The folders in a root that may hold NVRTC.
pub(super) fn library_folders(root: &Path) -> [PathBuf; 3] {
    let names = if cfg!(windows) { ["bin/x64", "bin/x86_64", "bin"] } else { ["lib64", "lib", "lib/x86_64-linux-gnu"] };
    names.map(|name| root.join(name))
}

/// The header folders of the toolkit that has this root, or of which it is a package. There are none if it lacks CUDA's
/// own headers.
fn headers_in(root: &Path) -> Vec<PathBuf> {
    let parts = match root.parent() {
        // pip's packages for CUDA 12 lie side by side, and those for a later version share one folder.
        Some(packages) if packages.ends_with("nvidia") && !root.join("include/cuda_fp16.h").is_file() => {
            ["cuda_runtime", "cuda_cccl", "cuda_nvcc", "curand"].map(|package| packages.join(package)).into()
        }
        _ => [subfolders(&root.join("targets")), vec![root.to_owned()]].concat(),
    };
    // From CUDA 13 on, CUB and the C++ library are in a folder of their own.
    let folders = parts.iter().flat_map(|part| [part.join("include"), part.join("include/cccl")]);
    let is_cudas =
        |folder: &PathBuf| ["cuda_fp16.h", "cuda/std", "crt", "curand.h"].iter().any(|own| folder.join(own).exists());
    let folders = Vec::from_iter(folders.filter(is_cudas));
    if folders.iter().any(|folder| folder.join("cuda_fp16.h").is_file()) { folders } else { Vec::new() }
}

/// The header folders of the toolkit that an NVRTC library belongs to or, if that has none, of the first that has some.
pub(super) fn header_folders(nvrtc: &Path) -> Vec<PathBuf> {
    let own = nvrtc.ancestors().skip(2).take(2).filter(|root| root.is_absolute()).map(Path::to_owned);
    own.chain(roots()).map(|root| headers_in(&root)).find(|folders| !folders.is_empty()).unwrap_or_default()
}

#[test]
fn each_installers_headers_are_found_from_its_compiler() {
    for (library, files, expected) in [
        ("lib64/nvrtc", &["include/cuda_fp16.h", "include/cccl/cuda/std"][..], &["include", "include/cccl"][..]),
        ("bin/x64/nvrtc", &["include/cuda_fp16.h"], &["include"]),
        ("lib/nvrtc", &["targets/x/include/cuda_fp16.h", "include/zlib.h"], &["targets/x/include"]),
        (
            "nvidia/cu13/lib/nvrtc",
            &["nvidia/cu13/include/cuda_fp16.h", "nvidia/curand/include/curand.h"],
            &["nvidia/cu13/include"],
        ),
        (
            "nvidia/cuda_nvrtc/lib/nvrtc",
            &["nvidia/cuda_runtime/include/cuda_fp16.h", "nvidia/curand/include/curand.h"],
            &["nvidia/cuda_runtime/include", "nvidia/curand/include"],
        ),
    ] {
        let root = tempfile::tempdir().unwrap();
        for file in files.iter().map(|file| root.path().join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let expected = Vec::from_iter(expected.iter().map(|folder| root.path().join(folder)));
        assert_eq!(header_folders(&root.path().join(library)), expected);
    }
}
