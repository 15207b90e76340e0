//! The headers that every source can include: cuglass's own, and stand-ins for those that NVRTC lacks or refuses.

use tempfile::TempDir;

/// The text of `cuglass.cuh`, for builds with nvcc. A [`Source`](super::Source) can always include it.
pub const HEADER: &str = include_str!("../../kernels/cuglass.cuh");

/// Each part of the C library, with the names under which it is included.
const C_LIBRARY: [(&str, &[&str]); 6] = [
    (include_str!("../../kernels/stand_ins/float.h"), &["float.h", "cfloat"]),
    (include_str!("../../kernels/stand_ins/limits.h"), &["limits.h", "climits"]),
    (include_str!("../../kernels/stand_ins/math.h"), &["math.h", "cmath"]),
    (include_str!("../../kernels/stand_ins/stddef.h"), &["stddef.h", "cstddef"]),
    (include_str!("../../kernels/stand_ins/stdint.h"), &["stdint.h", "cstdint"]),
    (include_str!("../../kernels/stand_ins/builtin.h"), &BUILT_IN),
];

const BUILT_IN: [&str; 12] = [
    "assert.h",
    "cassert",
    "cstdio",
    "cstdlib",
    "cstring",
    "cuda.h",
    "cuda_runtime.h",
    "device_launch_parameters.h",
    "stdbool.h",
    "stdio.h",
    "stdlib.h",
    "string.h",
];

/// The name and text of each header that is given in memory, where it comes before any file of its name.
pub(super) const IN_MEMORY: [(&str, &str); 2] =
    [("cuglass.cuh", HEADER), ("cub/cub.cuh", include_str!("../../kernels/stand_ins/cub.cuh"))];

/// Writes the C library to a folder, to be searched last. In memory it would hide the files of the same names that
/// CUDA's C++ library has, or a user.
pub(super) fn write_c_library() -> std::io::Result<TempDir> {
    let folder = TempDir::with_prefix("cuglass-")?;
    for (text, names) in C_LIBRARY {
        names.iter().try_for_each(|name| std::fs::write(folder.path().join(name), text))?;
    }
    Ok(folder)
}
