//! Tells PTX, cubins and fatbins apart. The driver is given no length, so their sizes are checked here.

use super::fatbin;
use crate::error::{Result, ensure, error};

/// The largest module, and the largest source file.
pub(super) const MAX_CODE_BYTES: usize = 256 << 20;

pub(super) struct Code {
    /// A cubin or fatbin, aligned as the driver needs it.
    pub binary: Option<Vec<u64>>,
    /// Text that holds no NUL.
    pub ptx: Option<String>,
}

/// A little-endian integer of `size` bytes.
pub(super) fn field(bytes: &[u8], offset: usize, size: usize) -> Option<usize> {
    let value = bytes.get(offset..)?.get(..size)?.iter().rev().fold(0u64, |value, &byte| value << 8 | u64::from(byte));
    value.try_into().ok()
}

/// Whether the tables of a 64-bit ELF file, and the sections that they list, lie within it.
fn elf_is_whole(elf: &[u8]) -> Option<()> {
    const NO_BITS: usize = 8;
    let table =
        |start, entry, count| elf.get(field(elf, start, 8)?..)?.get(..field(elf, entry, 2)? * field(elf, count, 2)?);
    table(0x20, 0x36, 0x38)?;
    for section in table(0x28, 0x3a, 0x3c)?.chunks(64) {
        // Types of NVIDIA's own can, like `NO_BITS`, have a size and no bytes in the file.
        let kind = field(section, 4, 4)?;
        if kind != NO_BITS && kind < 0x7000_0000 {
            elf.get(field(section, 0x18, 8)?..)?.get(..field(section, 0x20, 8)?)?;
        }
    }
    Some(())
}

/// PTX without a byte order mark or the padding that tools append.
pub(super) fn text(bytes: &[u8]) -> Option<String> {
    let text = super::includes::decode(bytes);
    let text = text.trim_end_matches('\0');
    let is_ptx = text.contains(".version") && text.contains(".target") && !text.contains('\0');
    is_ptx.then(|| text.into())
}

impl Code {
    pub fn parse(bytes: &[u8], name: &str, architecture: u32) -> Result<Self> {
        ensure!(bytes.len() <= MAX_CODE_BYTES, InvalidModule, "{name} has {} bytes", bytes.len();
            "split it into modules of at most {} MiB", MAX_CODE_BYTES >> 20);
        let cut_short =
            |kind| error!(InvalidModule, "{name} is a {kind} that is cut short or damaged"; "build or copy it again");
        let aligned = || Some(bytemuck::pod_collect_to_vec(bytes));
        if bytes.starts_with(b"\x7fELF") {
            elf_is_whole(bytes).ok_or_else(|| cut_short("cubin"))?;
            Ok(Self { binary: aligned(), ptx: None })
        } else if bytes.starts_with(&fatbin::MAGIC) {
            let entries = fatbin::entries(bytes).ok_or_else(|| cut_short("fatbin"))?;
            Ok(Self { binary: aligned(), ptx: fatbin::ptx(&entries, architecture).and_then(|ptx| text(&ptx)) })
        } else {
            let ptx = text(bytes).ok_or_else(|| {
                error!(InvalidModule, "{name} is not PTX, a cubin or a fatbin";
                    "pass the file's contents, not its path; CUDA C++ goes through `Source` and `compile`")
            })?;
            Ok(Self { binary: None, ptx: Some(ptx) })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    const CUBIN: &[u8] = include_bytes!("../../tests/binaries/count.cubin");
    const FATBINS: [&[u8]; 3] = [
        include_bytes!("../../tests/binaries/count-plain.fatbin"),
        include_bytes!("../../tests/binaries/count-lz4.fatbin"),
        include_bytes!("../../tests/binaries/count-zstd.fatbin"),
    ];

    #[test]
    fn a_fatbin_gives_its_ptx_however_it_is_compressed() {
        for fatbin in FATBINS {
            let ptx = Code::parse(fatbin, "m", 90).unwrap().ptx.unwrap();
            assert!(ptx.contains(".entry count(") && ptx.trim_end().ends_with('}'), "{ptx}");
            assert!(Code::parse(fatbin, "m", 52).unwrap().ptx.is_none());
        }
    }

    #[test]
    fn every_truncated_binary_is_refused() {
        for whole in FATBINS.into_iter().chain([CUBIN]) {
            assert!(Code::parse(whole, "m", 90).unwrap().binary.is_some());
            for len in 0..whole.len() {
                assert_eq!(Code::parse(&whole[..len], "m", 90).err().map(|e| e.kind()), Some(ErrorKind::InvalidModule));
            }
        }
    }

    #[test]
    fn damaged_binaries_cause_no_panic() {
        let mut rng = fastrand::Rng::with_seed(2);
        for whole in FATBINS.into_iter().chain([CUBIN]).cycle().take(4000) {
            let mut bytes = whole.to_vec();
            for _ in 0..3 {
                bytes[rng.usize(..whole.len().min(400))] = rng.u8(..);
            }
            assert!(Code::parse(&bytes, "m", 90).err().is_none_or(|e| e.kind() == ErrorKind::InvalidModule));
        }
    }

    #[test]
    fn ptx_loses_its_byte_order_mark_and_terminator() {
        let code = Code::parse("\u{feff}.version 8.4\r\n.target sm_60\r\n\0".as_bytes(), "m", 90).unwrap();
        assert_eq!(code.ptx.unwrap(), ".version 8.4\n.target sm_60\n");
    }
}
