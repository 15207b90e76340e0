//! The declaration of a variable or a parameter: its type, size and initial value.

use super::tokens::{Tokens, constant, is_name};
use crate::kernel::Number;

#[derive(Clone, Debug, Default)]
pub(in crate::kernel) struct Declaration<'a> {
    pub name: &'a str,
    /// Its type, such as `.f32`. Arrays and structs are usually declared as `.b8`.
    pub scalar: &'a str,
    /// This is 0 if the type is opaque or the length is left open.
    pub size: usize,
    pub align: usize,
    pub is_managed: bool,
    /// What follows the equals sign.
    initialiser: &'a str,
}

/// The size of a scalar type in bytes.
fn scalar_size(token: &str) -> Option<usize> {
    let bits = token.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?;
    bits.parse::<usize>().ok().map(|bits| bits / 8).filter(|bytes| bytes.is_power_of_two())
}

fn count(token: Option<&str>) -> usize {
    token.and_then(|token| constant(token, false)?.try_into().ok()).unwrap_or(0)
}

impl<'a> Declaration<'a> {
    /// Reads what follows a state space, up to the comma, bracket or semicolon that ends it. In a list of variables,
    /// the later ones take their type from the `first`.
    pub(super) fn read(tokens: &mut Tokens<'a>, first: Option<&Self>) -> Self {
        let mut found = Self { name: "", initialiser: "", ..first.cloned().unwrap_or_default() };
        let mut lanes = 1;
        let mut is_pointer = false;
        while let Some(token) = tokens.next() {
            match token {
                // After `.ptr`, an alignment is that of what the parameter points to.
                ".align" if !is_pointer => found.align = count(tokens.next()),
                ".ptr" => is_pointer = true,
                ".managed" => found.is_managed = true,
                ".v2" => lanes = 2,
                ".v4" => lanes = 4,
                _ if scalar_size(token).is_some() => found.scalar = token,
                _ if is_name(token) => {
                    found.name = token;
                    break;
                }
                _ => {}
            }
        }
        found.size = lanes * scalar_size(found.scalar).unwrap_or(0);
        found.align = found.align.max(found.size).max(1);
        while tokens.take_if("[") {
            found.size = found.size.saturating_mul(count(tokens.peek()));
            tokens.find(|&token| token == "]");
        }
        if tokens.take_if("=") {
            found.initialiser = skip_initialiser(tokens);
        }
        found
    }

    /// The kind of number that it holds, if its type tells.
    pub fn number(&self) -> Option<Number> {
        match self.scalar {
            ".f32" => Some(Number::F32),
            ".f64" => Some(Number::F64),
            ".u32" | ".s32" | ".u64" | ".s64" => Some(Number::Integer),
            _ => None,
        }
    }

    /// The functions and variables whose addresses it starts out with.
    pub(super) fn addresses(&self) -> impl Iterator<Item = &'a str> {
        Tokens::new(self.initialiser).filter(|&token| is_name(token))
    }

    /// Its first contents, if they are a flat list of integers, or of floats in hexadecimal. Compilers write those.
    pub fn initial_bytes(&self) -> Option<Vec<u8>> {
        let width = scalar_size(self.scalar).filter(|&width| width <= 8)?;
        let float_prefix = match self.scalar {
            ".f32" => Some("0f"),
            ".f64" => Some("0d"),
            ".f16" => return None,
            _ => None,
        };
        let list = self.initialiser.trim().trim_end_matches('}');
        let mut tokens = Tokens::new(list.strip_prefix('{').unwrap_or(list));
        let mut bytes = Vec::with_capacity(self.size);
        while tokens.peek().is_some() {
            let is_negative = tokens.take_if("-");
            let token = tokens.next()?;
            let prefix = ["0f", "0d"].into_iter().find(|prefix| token.to_ascii_lowercase().starts_with(prefix));
            let bits = constant(token, is_negative).filter(|_| prefix == float_prefix)?;
            bytes.extend(&bits.to_le_bytes()[..width]);
            if tokens.next().is_some_and(|separator| separator != ",") {
                return None;
            }
        }
        if bytes.len() > self.size {
            return None;
        }
        bytes.resize(self.size, 0);
        Some(bytes)
    }
}

/// Reads up to the comma or semicolon that ends an initialiser, and returns its text.
fn skip_initialiser<'a>(tokens: &mut Tokens<'a>) -> &'a str {
    let start = tokens.rest();
    let mut depth = 0i64;
    let mut ahead = tokens.clone();
    while let Some(token) = ahead.next() {
        match token {
            ";" => break,
            "," if depth == 0 => break,
            "{" | "(" => depth += 1,
            "}" | ")" => depth -= 1,
            _ => {}
        }
        *tokens = ahead.clone();
    }
    &start[..start.len() - tokens.rest().len()]
}

/// The size of a parameter list once this one is added to it.
pub(super) fn after_adding(bytes: usize, parameter: &Declaration<'_>) -> usize {
    bytes.checked_next_multiple_of(parameter.align).unwrap_or(usize::MAX).saturating_add(parameter.size)
}
