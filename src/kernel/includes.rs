//! Source text as editors save it, for a compiler that takes only plain UTF-8 or ASCII.
//!
//! NVRTC reads included files from the disk itself, and fails on a byte order mark. It takes a header from memory
//! only under the very name that an `#include` spells. So where some header needs decoding, all that the source
//! reaches are given in memory under their full paths, and each `#include` is rewritten to spell that path.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::code::MAX_CODE_BYTES;

/// Decodes a file by its byte order mark, or else as UTF-8, and ends each line with a line feed. NVRTC does not end
/// a line at a carriage return alone, so the first comment would swallow such a file.
pub(super) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if !text.contains('\r') {
        return text;
    }
    text.replace("\r\n", "\n").replace('\r', "\n").into()
}

fn needs_decoding(bytes: &[u8]) -> bool {
    let has_lone_return = bytes.windows(2).any(|pair| pair[0] == b'\r' && pair[1] != b'\n');
    encoding_rs::Encoding::for_bom(bytes).is_some() || has_lone_return
}

/// A line that includes a file.
struct Directive<'a> {
    name: &'a str,
    /// Whether the name is in quotes, and so is looked for beside the including file first.
    is_quoted: bool,
    /// What follows the name.
    rest: &'a str,
}

impl<'a> Directive<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let operand = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?.trim_start();
        let is_quoted = operand.starts_with('"');
        let (name, rest) = operand.strip_prefix(['"', '<'])?.split_once(if is_quoted { '"' } else { '>' })?;
        Some(Self { name, is_quoted, rest })
    }
}

/// The headers that a source reaches, in the folders that its options name.
struct Walk {
    folders: Vec<PathBuf>,
    /// The name that each header is given in memory, by its canonical path.
    names: HashMap<PathBuf, String>,
    unread: Vec<String>,
}

impl Walk {
    fn resolve(&mut self, directive: &Directive<'_>, beside: &Path) -> Option<String> {
        let folders =
            directive.is_quoted.then_some(beside).into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        let is_source =
            |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_CODE_BYTES as u64);
        let path = folders.map(|folder| folder.join(directive.name)).find(is_source)?;
        let name = std::path::absolute(&path).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
        if name.contains(['"', '\n']) {
            return None;
        }
        let known = self.names.entry(path.canonicalize().ok()?).or_insert_with(|| {
            self.unread.push(name.clone());
            name
        });
        Some(known.clone())
    }

    /// The text of the file of this name, with each `#include` that can be resolved spelling a full path.
    fn rewrite(&mut self, name: &str, text: &str) -> String {
        let beside = Path::new(name).parent().unwrap_or(Path::new(""));
        let rewrite_line = |line: &str| {
            let rewritten = Directive::parse(line).and_then(|directive| {
                Some(format!("#include \"{}\"{}", self.resolve(&directive, beside)?, directive.rest))
            });
            rewritten.unwrap_or_else(|| line.into())
        };
        text.split_inclusive('\n').map(rewrite_line).collect()
    }
}

/// The folders that compiler options name for headers.
fn folders(options: &[String]) -> Vec<PathBuf> {
    let folder = |option: &String| {
        let folder = option.strip_prefix("-I").or_else(|| option.strip_prefix("--include-path"))?;
        Some(PathBuf::from(folder.trim_start_matches(['=', ' '])))
    };
    options.iter().filter_map(folder).collect()
}

/// The text to compile for a decoded source, and the name and text of each header to give in memory.
pub(super) fn gather(name: &str, text: String, options: &[String]) -> (String, Vec<(String, String)>) {
    let mut walk = Walk { folders: folders(options), names: HashMap::new(), unread: Vec::new() };
    let rewritten = walk.rewrite(name, &text);
    let mut headers = Vec::new();
    let mut is_needed = false;
    while let Some(name) = walk.unread.pop() {
        // NVRTC reports a header that cannot be read, if the source really includes it.
        let Ok(bytes) = std::fs::read(&name) else { continue };
        is_needed |= needs_decoding(&bytes);
        let text = walk.rewrite(&name, &decode(&bytes));
        headers.push((name, text));
    }
    if is_needed { (rewritten, headers) } else { (text, Vec::new()) }
}
