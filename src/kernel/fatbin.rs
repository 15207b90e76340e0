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

/// The PTX for the newest architecture that a GPU can run.
pub(super) fn ptx(entries: &[Entry<'_>], architecture: u32) -> Option<Vec<u8>> {
    let target = |entry: &Entry<'_>| field(entry.header, 28, 4);
    let usable = |entry: &&Entry<'_>| {
        field(entry.header, 0, 2) == Some(KIND_PTX) && target(entry) <= Some(architecture as usize)
    };
    let Entry { header, payload } = entries.iter().filter(usable).max_by_key(|entry| target(entry))?;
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
