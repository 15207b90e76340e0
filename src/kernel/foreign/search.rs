//! Finding the PTX from which a kernel was built.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use super::libraries::{self, Library};
use crate::error::{Result, ensure, error};
use crate::kernel::code::{self, Code};
use crate::kernel::ptx::{Extract, kernel_symbols};
use crate::kernel::{fatbin, names};

/// A library with no PTX for a kernel can only cast doubt on another's. One with more strings than this is not read for that.
const MOST_STRINGS_WITHOUT_PTX: usize = 8 << 20;

/// What tells a kernel's module from others that have a kernel of the same name.
pub(crate) struct Identity {
    pub symbol: String,
    /// The architecture that its source was compiled for, as 75 for `compute_75`. Code can differ between them, and the
    /// host code of Thrust and CUB relies on the one that CUDA reports.
    pub target: u32,
    /// The symbols of all the kernels in its module, sorted.
    pub siblings: Vec<String>,
}

/// The places where PTX is looked for.
#[derive(Default)]
pub(crate) struct PtxSearch {
    /// The code that the user has given, by its name.
    given: BTreeMap<String, Vec<u8>>,
    /// A hash of the kernels' symbols in each PTX that has been unpacked from a library, by its address.
    contents: HashMap<usize, u64>,
    hasher: RandomState,
}

/// The architecture in a module's `.target`.
fn target_of(ptx: &str) -> Option<u32> {
    let line = ptx.lines().find_map(|line| line.trim_start().strip_prefix(".target"))?;
    let number = line.split_once("sm_")?.1;
    number.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

impl PtxSearch {
    /// Adds PTX or a fatbin, in place of any code that had this name.
    pub fn give(&mut self, name: &str, code: &[u8]) -> Result<()> {
        ensure!(Code::parse(code, name, u32::MAX)?.ptx.is_some(), InvalidModule, "{name} has no PTX";
            "give the PTX that it was built from, or a fatbin that holds that");
        self.given.insert(name.into(), code.into());
        Ok(())
    }

    /// Forgets what it knows about addresses, after a library has been unloaded.
    pub fn forget_libraries(&mut self) {
        self.contents.clear();
    }

    /// The kernel's PTX, if there is exactly one that it can have been built from.
    pub fn find(&mut self, kernel: &Identity) -> Result<Extract> {
        let mut found = self.find_in_given(kernel);
        let is_given = !found.is_empty();
        let mut without_ptx = None;
        libraries::for_each(|library| {
            let mut entries = Vec::from_iter(fatbin::entries_in_section(library.fatbins));
            entries.retain(|entry| entry.ptx_target() == Some(kernel.target));
            // Libraries such as PyTorch's hold gigabytes of code, and are passed over here with nothing unpacked.
            if entries.is_empty() && library.strings.len() > MOST_STRINGS_WITHOUT_PTX || !library.names(&kernel.symbol)
            {
                return;
            }
            match entries.is_empty() {
                true => without_ptx = Some(library.path.display().to_string()),
                false => found.extend(self.find_in_library(&library, entries, kernel)),
            }
        });
        let name = names::brief(&kernel.symbol);
        let target = kernel.target;
        let (first_place, first) = found.pop().ok_or_else(|| {
            error!(RouteUnavailable, "kernel `{name}` was built without PTX for compute_{target}, or loaded at run time";
                "build it with `-gencode arch=compute_{target},code=compute_{target}` too, and without `-rdc`; give \
                 code that is loaded at run time to `add_capture_code`")
        })?;
        // A program that loads a kernel at run time names it too.
        let namesake = without_ptx.filter(|_| !is_given);
        match found.into_iter().find(|(_, other)| other.ptx != first.ptx).map(|(place, _)| place).or(namesake) {
            Some(other_place) => Err(error!(RouteUnavailable,
                "two different kernels are named `{name}`, in {other_place} and in {first_place}";
                "rename one, or put it in a namespace")),
            None => Ok(first),
        }
    }

    fn find_in_given(&self, kernel: &Identity) -> Vec<(String, Extract)> {
        let extract = |(name, code): (&String, &Vec<u8>)| {
            let ptx = Code::parse(code, name, kernel.target).ok()?.ptx?;
            let is_its_module = target_of(&ptx) == Some(kernel.target) && kernel_symbols(&ptx) == kernel.siblings;
            Some((name.clone(), Extract::of(is_its_module.then_some(&ptx)?, &kernel.symbol)?))
        };
        self.given.iter().filter_map(extract).collect()
    }

    fn find_in_library(
        &mut self,
        library: &Library<'_>,
        entries: Vec<fatbin::Entry<'_>>,
        kernel: &Identity,
    ) -> Vec<(String, Extract)> {
        let wanted = self.hasher.hash_one(&kernel.siblings);
        let extract = |entry: fatbin::Entry<'_>| {
            if self.contents.get(&entry.address()).is_some_and(|&known| known != wanted) {
                return None;
            }
            let ptx = code::text(&entry.unpack()?)?;
            let symbols = kernel_symbols(&ptx);
            self.contents.insert(entry.address(), self.hasher.hash_one(&symbols));
            let extract = Extract::of((symbols == kernel.siblings).then_some(&ptx)?, &kernel.symbol)?;
            Some((library.path.display().to_string(), extract))
        };
        entries.into_iter().filter_map(extract).collect()
    }
}

#[cfg(test)]
mod tests;
