//! The fatbins that nvcc has put in the program and in the shared libraries that it has loaded.

use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use findshlibs::{Segment, SharedLibrary, TargetSharedLibrary};
use object::{Object, ObjectSection, ReadCache};

/// The section of fatbins, as ELF and PE name it.
const FATBINS: [&str; 2] = [".nv_fatbin", ".nv_fatb"];
/// The section of string constants.
const STRINGS: [&str; 2] = [".rodata", ".rdata"];

/// The program or a shared library, as it lies in memory.
pub(super) struct Library<'a> {
    pub path: &'a Path,
    pub fatbins: &'a [u8],
    /// These hold the name of each kernel that it registers with the CUDA runtime.
    pub strings: &'a [u8],
}

impl Library<'_> {
    /// Whether it may register a kernel with this symbol. A linker lets one string be the end of another.
    pub fn names(&self, symbol: &str) -> bool {
        memchr::memmem::find(self.strings, format!("{symbol}\0").as_bytes()).is_some()
    }
}

/// Where a file's fatbins and strings are loaded, relative to its base.
fn sections_in(path: &Path) -> Option<[Range<usize>; 2]> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let file = object::File::parse(&cache).ok()?;
    let find = |names: [&str; 2]| {
        let section = names.iter().find_map(|name| file.section_by_name(name))?;
        let start = usize::try_from(section.address().checked_sub(file.relative_address_base())?).ok()?;
        Some(start..start.checked_add(section.size().try_into().ok()?)?)
    };
    Some([find(FATBINS)?, find(STRINGS)?])
}

/// A section's bytes. The file may have been replaced since it was loaded, so the range is checked against the
/// loader's own list.
fn loaded<'a>(library: &'a TargetSharedLibrary<'_>, section: Range<usize>) -> Option<&'a [u8]> {
    let mut segments = library.segments().filter(|segment| segment.is_load());
    let (segment, offset) = segments.find_map(|segment| {
        let offset = section.start.checked_sub(segment.stated_virtual_memory_address().0)?;
        (offset.checked_add(section.len())? <= segment.len()).then_some((segment, offset))
    })?;
    let start = std::ptr::with_exposed_provenance(segment.actual_virtual_memory_address(library).0 + offset);
    // SAFETY: the range lies in a loaded segment, which stays mapped while the loader lists the library. Both sections
    // hold constants.
    Some(unsafe { std::slice::from_raw_parts(start, section.len()) })
}

/// Calls `visit` for each library that has fatbins. It must load no library itself.
pub(super) fn for_each(mut visit: impl FnMut(Library<'_>)) {
    let mut is_program = true;
    TargetSharedLibrary::each(|library| {
        let path = Path::new(library.name());
        // This link leads to the running program even after a rebuild has replaced its file.
        let file = match std::mem::take(&mut is_program) && cfg!(target_os = "linux") {
            true => OsStr::new("/proc/self/exe").as_ref(),
            false => path,
        };
        if let Some([fatbins, strings]) = sections_in(file)
            && let Some((fatbins, strings)) = loaded(library, fatbins).zip(loaded(library, strings))
        {
            visit(Library { path, fatbins, strings });
        }
    });
}

/// A number that changes whenever a library is unloaded.
#[cfg(target_os = "linux")]
pub(crate) fn unload_count() -> u64 {
    unsafe extern "C" fn read(info: *mut libc::dl_phdr_info, _: usize, count: *mut libc::c_void) -> libc::c_int {
        // SAFETY: the loader passes a valid record, and the pointer below.
        unsafe { *count.cast::<u64>() = (*info).dlpi_subs };
        1
    }
    let mut count = 0u64;
    // SAFETY: the callback writes one integer, and ends the walk at the first library.
    unsafe { libc::dl_iterate_phdr(Some(read), (&raw mut count).cast()) };
    count
}

/// A number that changes whenever a library is unloaded. This loader keeps no count, so its list stands for one.
#[cfg(not(target_os = "linux"))]
pub(crate) fn unload_count() -> u64 {
    use std::hash::{DefaultHasher, Hash, Hasher};

    let mut hasher = DefaultHasher::new();
    TargetSharedLibrary::each(|library| {
        (library.name(), library.actual_load_addr().0, library.len()).hash(&mut hasher)
    });
    hasher.finish()
}
