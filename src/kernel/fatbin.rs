//! Takes the PTX out of a fatbin.
//!
//! NVIDIA publishes no layout; this is the one that `fatbinary` writes in CUDA 12 and 13. A 16-byte
//! header gives the size of the entries that follow, each a header and a payload.

use std::io::Read;

use super::code::{MAX_CODE_BYTES, field};

pub(super) const MAGIC: [u8; 4] = 0xBA55_ED50u32.to_le_bytes();
const KIND_PTX: usize = 1;
const FLAG_LZ4: usize = 0x2000;
const FLAG_ZSTD: usize = 0x8000;

pub(super) struct Entry<'a> {
    header: &'a [u8],
    payload: &'a [u8],
}

/// The entries, or `None` if any reaches past the end.
pub(super) fn entries(fatbin: &[u8]) -> Option<Vec<Entry<'_>>> {
    let mut rest = fatbin.get(field(fatbin, 6, 2)?..)?.get(..field(fatbin, 8, 8)?)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (header, after) = rest.split_at_checked(field(rest, 4, 4).filter(|&size| size >= 64)?)?;
        let (payload, after) = after.split_at_checked(field(header, 8, 8)?)?;
        entries.push(Entry { header, payload });
        rest = after;
    }
    Some(entries)
}

/// The entries of the fatbins that a linker has put one after another, up to any that is damaged.
pub(super) fn entries_in_section(mut section: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let next_fatbin = move || {
        let fatbin = &section[section.iter().position(|&padding| padding != 0)?..];
        let found = entries(fatbin).filter(|_| fatbin.starts_with(&MAGIC))?;
        section = &fatbin[(field(fatbin, 6, 2)? + field(fatbin, 8, 8)?).max(MAGIC.len())..];
        Some(found)
    };
    std::iter::from_fn(next_fatbin).flatten()
}

impl Entry<'_> {
    /// The architecture that it is for, if it is PTX.
    pub fn ptx_target(&self) -> Option<u32> {
        field(self.header, 28, 4).filter(|_| field(self.header, 0, 2) == Some(KIND_PTX))?.try_into().ok()
    }

    pub fn address(&self) -> usize {
        self.header.as_ptr().addr()
    }

    /// Its payload, decompressed.
    pub fn unpack(&self) -> Option<Vec<u8>> {
        let Self { header, payload } = self;
        let flags = field(header, 40, 4)?;
        if flags & (FLAG_LZ4 | FLAG_ZSTD) == 0 {
            return Some(payload.to_vec());
        }
        let packed = payload.get(..field(header, 16, 4)?)?;
        let size = field(header, 56, 8).filter(|&size| size <= MAX_CODE_BYTES)?;
        if flags & FLAG_LZ4 != 0 {
            return lz4_flex::block::decompress(packed, size).ok();
        }
        let mut text = Vec::new();
        ruzstd::decoding::StreamingDecoder::new(packed).ok()?.take(size as u64).read_to_end(&mut text).ok()?;
        Some(text)
    }
}

/// The PTX for the newest architecture that a GPU can run.
pub(super) fn ptx(entries: &[Entry<'_>], architecture: u32) -> Option<Vec<u8>> {
    let usable = entries.iter().filter(|entry| entry.ptx_target().is_some_and(|target| target <= architecture));
    usable.max_by_key(|entry| entry.ptx_target())?.unpack()
}
