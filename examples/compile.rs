//! Compiles CUDA C++ to PTX ahead of time, so that a program's users need no toolkit.
//!
//! `cargo run --example compile -- kernel.cu > kernel.ptx`

use std::path::PathBuf;

use cuglass::Source;

/// Pascal. PTX for one architecture runs on all later ones.
const OLDEST_GPU: u32 = 60;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: compile KERNEL.cu")?);
    let source = Source::from_bytes(path.to_string_lossy(), &std::fs::read(&path)?);
    print!("{}", source.to_ptx(OLDEST_GPU)?);
    Ok(())
}
