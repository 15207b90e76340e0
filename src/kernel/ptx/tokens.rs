//! PTX as words and punctuation.

use std::ops::Range;

/// The words and single punctuation marks of PTX, without its comments and strings. Each is a slice of the text.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(ptx: &'a str) -> Self {
        Self { rest: ptx }
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.clone().next()
    }

    /// Takes the next token only if it is this one.
    pub fn take_if(&mut self, expected: &str) -> bool {
        let is_next = self.peek() == Some(expected);
        if is_next {
            self.next();
        }
        is_next
    }

    /// The text that has not been read.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    fn skip_past(&mut self, opening: usize, close: &str) {
        self.rest = self.rest[opening..].split_once(close).map_or(&self.rest[self.rest.len()..], |(_, after)| after);
    }
}

/// Whether each byte can be part of a word.
const IS_IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.');
        byte += 1;
    }
    table
};

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        loop {
            self.rest = self.rest.trim_ascii_start();
            let bytes = self.rest.as_bytes();
            match bytes {
                [] => return None,
                [b'/', b'/', ..] => self.skip_past(2, "\n"),
                [b'/', b'*', ..] => self.skip_past(2, "*/"),
                [b'"', ..] => self.skip_past(1, "\""),
                _ => {
                    let word = bytes.iter().take_while(|&&byte| IS_IN_WORD[usize::from(byte)]).count();
                    let (token, after) = self.rest.split_at(self.rest.ceil_char_boundary(word.max(1)));
                    self.rest = after;
                    return Some(token);
                }
            }
        }
    }
}

/// Where `part`, which is a slice of `ptx`, lies in it.
pub(super) fn span(ptx: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - ptx.as_ptr().addr();
    start..start + part.len()
}

/// Whether a token can be the name of a function or a variable. Compilers start only registers with `%`.
pub(super) fn is_name(token: &str) -> bool {
    let bytes = token.as_bytes();
    matches!(bytes, [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$', ..]) && bytes.iter().all(|&byte| byte != b'.')
}

/// The bits of a constant. A negative integer is in two's complement, and a float must be in hexadecimal.
pub(super) fn constant(token: &str, is_negative: bool) -> Option<u64> {
    let digits = token.strip_suffix('U').unwrap_or(token);
    let value = match digits.split_at_checked(2) {
        Some(("0f" | "0F" | "0d" | "0D", bits)) => return u64::from_str_radix(bits, 16).ok().filter(|_| !is_negative),
        Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2),
        _ if digits.starts_with('0') => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    value.ok().map(|value| if is_negative { value.wrapping_neg() } else { value })
}
