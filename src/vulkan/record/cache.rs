//! Compiled modules on disk, for `VK_NV_cuda_kernel_launch`.
//!
//! A file is named by a hash of the driver and the PTX, and holds a checksum and then the driver's bytes.
//! The checksum keeps a torn or damaged file from the driver, so files need no locking.

use std::ffi::CStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use twox_hash::XxHash3_128;

use super::recorder::{LaunchExtension, RecordedModule, Recorder};
use crate::error::{Error, Result, error};
use crate::kernel::Module;

const EXTENSION: &str = "cuglass-module";
/// Past this many files the oldest are deleted.
const MOST_FILES: usize = 256;

/// What the module cache did for a module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CacheUse {
    /// The cache is off, or the module is not recorded through `VK_NV_cuda_kernel_launch`.
    Unused,
    /// The module was compiled, since the cache had nothing that the driver took.
    Missed,
    /// The module came from the cache.
    Hit,
    /// The module's file was damaged, as the error says. It was compiled again and the file replaced.
    Repaired(Error),
}

fn checksum(bytes: &[u8]) -> [u8; 16] {
    XxHash3_128::oneshot(bytes).to_le_bytes()
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let Ok(file) = fs::read(path) else { return Ok(None) };
    match file.split_first_chunk() {
        Some((sum, bytes)) if *sum == checksum(bytes) => Ok(Some(bytes.to_vec())),
        _ => Err(error!(DamagedCache, "{} is damaged, so its module was compiled again", path.display();
            "nothing, unless it happens often: then check the disk")),
    }
}

fn write(folder: &Path, path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(path, [&checksum(bytes), bytes].concat())?;
    let ours = fs::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension() == Some(EXTENSION.as_ref()));
    let mut files: Vec<PathBuf> = ours.collect();
    files.sort_by_cached_key(|path| fs::metadata(path).and_then(|file| file.modified()).ok());
    files[..files.len().saturating_sub(MOST_FILES)].iter().try_for_each(fs::remove_file)
}

/// Gives Vulkan a module that CUDA has loaded from `ptx`.
pub(crate) fn load(
    recorder: &Arc<Recorder>,
    folder: Option<&Path>,
    module: &Module,
    ptx: &CStr,
) -> Result<(RecordedModule, CacheUse)> {
    // SAFETY: the code is that PTX, or a cache of it whose name ties it to this driver and whose checksum holds.
    let make = |code: &[u8]| unsafe { RecordedModule::new(recorder, code, &module.name, &module.functions) };
    let Some(folder) = folder.filter(|_| recorder.extension() == LaunchExtension::Nv) else {
        return Ok((make(ptx.to_bytes_with_nul())?, CacheUse::Unused));
    };
    let driver = &recorder.device.properties;
    let key =
        [bytemuck::bytes_of(&[driver.device_id, driver.driver_version]), &driver.pipeline_cache_uuid, ptx.to_bytes()]
            .concat();
    let path = folder.join(format!("{:032x}.{EXTENSION}", XxHash3_128::oneshot(&key)));
    let outcome = match read(&path).map(|cached| cached.map(|bytes| make(&bytes))) {
        Ok(Some(Ok(recorded))) => return Ok((recorded, CacheUse::Hit)),
        Ok(_) => CacheUse::Missed,
        Err(damage) => {
            log::warn!("{}", damage.problem());
            CacheUse::Repaired(damage)
        }
    };
    let recorded = make(ptx.to_bytes_with_nul())?;
    if let Some(Err(error)) = recorded.compiled().map(|bytes| write(folder, &path, &bytes)) {
        log::info!("the module cache in {} cannot be written: {error}", folder.display());
    }
    Ok((recorded, outcome))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn any_change_to_a_file_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("module");
        assert_eq!(read(&path).unwrap(), None);
        write(folder.path(), &path, b"compiled").unwrap();
        assert_eq!(read(&path).unwrap().unwrap(), b"compiled");
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(read(&path).unwrap_err().kind(), ErrorKind::DamagedCache);
            }
        }
    }

    #[test]
    fn the_cache_is_bounded_and_spares_other_files() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.txt"), "mine").unwrap();
        for n in 0..MOST_FILES + 5 {
            write(folder.path(), &folder.path().join(format!("{n}.{EXTENSION}")), b"compiled").unwrap();
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), MOST_FILES + 1);
        assert!(folder.path().join("notes.txt").exists());
    }
}
