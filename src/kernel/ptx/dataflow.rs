//! What a kernel does with its parameters: which bytes it reads, and which are its texture and surface objects.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::declaration::Declaration;
use super::tokens::{Tokens, constant, is_name};

/// The most moves and additions through which an address is followed back to a parameter.
const LONGEST_CHAIN: usize = 16;
/// CUDA takes no kernel with larger parameters.
const MOST_PARAM_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HandleKind {
    Surface,
    Texture,
}

/// A place among a kernel's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub param: usize,
    /// In bytes, from the start of the parameter.
    pub offset: usize,
}

/// Eight bytes of a parameter that the kernel reads, and that may hold a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Word {
    pub place: Place,
    pub read_as: ReadAs,
}

/// How much a kernel's use of a word says that it is a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ReadAs {
    /// Only smaller numbers or a float, as two `int`s in a struct are.
    Numbers,
    /// 64 bits, or in a way that cannot be followed.
    Bits,
    /// An address in global memory.
    Pointer,
}

/// An instruction, without any label or predicate.
struct Statement<'a> {
    opcode: &'a str,
    operands: Vec<&'a str>,
}

/// What an instruction puts in a register.
#[derive(Clone, Copy)]
enum Value<'a> {
    /// That of another register, or the address of a parameter, plus a number.
    Sum(&'a str, usize),
    /// The 64 bits at such an address in the parameters.
    Loaded(&'a str, usize),
    Zero,
    Unknown,
}

/// A function's parameters and instructions.
pub(super) struct Body<'a> {
    params: Vec<Declaration<'a>>,
    statements: Vec<Statement<'a>>,
    /// All that is ever put in each register.
    values: HashMap<&'a str, Vec<Value<'a>>>,
}

fn is_register_or_name(token: &str) -> bool {
    token.starts_with('%') || is_name(token)
}

fn number(token: &str) -> Option<usize> {
    constant(token, false)?.try_into().ok()
}

impl<'a> Statement<'a> {
    /// The registers of the first operand, unless that is an address.
    fn results(&self) -> impl Iterator<Item = &'a str> {
        let count = match self.operands.first() {
            None | Some(&"[") => 0,
            Some(&"{") => self.operands.iter().position(|&token| token == "}").unwrap_or(0),
            Some(_) => 1,
        };
        self.operands[..count].iter().copied().filter(|token| is_register_or_name(token))
    }

    /// The tokens after the first square bracket.
    fn in_brackets(&self) -> &[&'a str] {
        self.operands.iter().position(|&token| token == "[").map_or(&[], |bracket| &self.operands[bracket + 1..])
    }

    /// For a load of parameters: its base, its offset, and the size of each of its elements.
    fn param_load(&self) -> Option<(&'a str, usize, usize)> {
        let bits = self.opcode.strip_prefix("ld.param.")?.rsplit(['b', 'u', 's', 'f']).next()?;
        let size = bits.parse::<usize>().ok()? / 8;
        match *self.in_brackets() {
            [base, "]"] => Some((base, 0, size)),
            [base, "+", offset, "]"] => Some((base, number(offset)?, size)),
            _ => None,
        }
    }

    fn handle_kind(&self) -> Option<HandleKind> {
        match self.opcode.split('.').next()? {
            "tex" | "tld4" | "txq" => Some(HandleKind::Texture),
            "suld" | "sust" | "sured" | "suq" => Some(HandleKind::Surface),
            _ => None,
        }
    }

    /// What may be put in the result at this position.
    fn values(&self, position: usize) -> Vec<Value<'a>> {
        let operand = |token: &'a str| match number(token) {
            Some(0) => Value::Zero,
            _ if is_register_or_name(token) => Value::Sum(token, 0),
            _ => Value::Unknown,
        };
        if let Some((base, offset, 8)) = self.param_load() {
            return vec![Value::Loaded(base, offset.saturating_add(8 * position))];
        }
        match (self.opcode, &self.operands[..]) {
            ("mov.b64" | "mov.u64", &[_, ",", source]) => vec![operand(source)],
            ("selp.b64" | "selp.u64", &[_, ",", one, ",", other, ",", _]) => vec![operand(one), operand(other)],
            ("add.s64" | "add.u64", &[_, ",", base, ",", offset]) => {
                vec![number(offset).map_or(Value::Unknown, |offset| Value::Sum(base, offset))]
            }
            _ => vec![Value::Unknown],
        }
    }
}

impl<'a> Body<'a> {
    /// Reads the text of a function's definition.
    pub fn read(text: &'a str) -> Self {
        let mut tokens = Tokens::new(text);
        let mut params = Vec::new();
        while let Some(token) = tokens.next().filter(|&token| token != "{") {
            if token == ".param" {
                params.push(Declaration::read(&mut tokens, None));
            }
        }
        // Every instruction that moves data has a type in its opcode.
        let is_opcode =
            |token: &&str| token.starts_with(|first: char| first.is_ascii_lowercase()) && token.contains('.');
        let mut statements = Vec::new();
        while let Some(opcode) = tokens.find(is_opcode) {
            let mut operands = Vec::from_iter(tokens.by_ref().take_while(|&token| token != ";"));
            // The rest of an opcode such as `ld.shared::cta.u64` is no operand.
            let qualifiers = operands.chunks(3).take_while(|qualifier| qualifier.starts_with(&[":", ":"])).count();
            operands.drain(..operands.len().min(3 * qualifiers));
            statements.push(Statement { opcode, operands });
        }
        let mut values: HashMap<_, Vec<_>> = HashMap::new();
        for statement in &statements {
            for (position, register) in statement.results().enumerate() {
                values.entry(register).or_default().extend(statement.values(position));
            }
        }
        Self { params, statements, values }
    }

    pub fn uses_handles(&self) -> bool {
        self.statements.iter().any(|statement| statement.handle_kind().is_some())
    }

    /// The place in the parameters that a name or a register points to, if that is always the same.
    fn place(&self, mut base: &'a str, mut offset: usize) -> Option<Place> {
        for _ in 0..LONGEST_CHAIN {
            if let Some(param) = self.params.iter().position(|param| param.name == base) {
                return Some(Place { param, offset });
            }
            let &[Value::Sum(earlier, added)] = &self.values.get(base)?[..] else { return None };
            base = earlier;
            offset = offset.checked_add(added)?;
        }
        None
    }

    /// All that may have been put in these registers, other than by a move from another.
    fn origins(&self, registers: impl Iterator<Item = &'a str>) -> Vec<Value<'a>> {
        let mut unvisited = Vec::from_iter(registers);
        let mut seen = HashSet::new();
        let mut origins = Vec::new();
        while let Some(register) = unvisited.pop() {
            if !seen.insert(register) {
                continue;
            }
            for &value in self.values.get(register).map_or(&[Value::Unknown][..], Vec::as_slice) {
                match value {
                    Value::Sum(source, 0) => unvisited.push(source),
                    origin => origins.push(origin),
                }
            }
        }
        origins
    }

    /// Where each texture and surface object comes from, in order. `None` if one may come from anywhere but a fixed
    /// place in the parameters.
    pub fn handles(&self) -> Option<Vec<(Place, HandleKind)>> {
        let mut found = Vec::new();
        for kind in [HandleKind::Surface, HandleKind::Texture] {
            let users = self.statements.iter().filter(|statement| statement.handle_kind() == Some(kind));
            for origin in self.origins(users.map(|user| user.in_brackets().first().copied().unwrap_or_default())) {
                match origin {
                    Value::Loaded(base, offset) => found.push((self.place(base, offset)?, kind)),
                    Value::Zero => {}
                    Value::Sum(..) | Value::Unknown => return None,
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        let fits = |place: &Place| place.offset.saturating_add(8) <= self.params[place.param].size;
        found.iter().all(|(place, _)| fits(place)).then_some(found)
    }

    /// The places in the parameters that it takes for addresses in global memory.
    fn pointers(&self) -> Vec<Place> {
        let conversions = self.statements.iter().filter(|statement| statement.opcode == "cvta.to.global.u64");
        let origins = self.origins(conversions.filter_map(|conversion| conversion.operands.last().copied()));
        let place_of = |origin| if let Value::Loaded(base, offset) = origin { self.place(base, offset) } else { None };
        origins.into_iter().filter_map(place_of).collect()
    }

    /// The aligned words of its parameters that it may read, in order.
    pub fn words(&self) -> Vec<Word> {
        // For each name, the bytes of each load from it.
        let mut loads: HashMap<&str, Vec<(Range<usize>, ReadAs)>> = HashMap::new();
        let mut used_otherwise = HashSet::new();
        for statement in &self.statements {
            match statement.param_load() {
                Some((base, offset, size)) => {
                    let lanes = statement.operands.iter().filter(|&&token| token == ",").count();
                    let is_wide = size >= 8 && !statement.opcode.ends_with(".f64");
                    let read_as = if is_wide { ReadAs::Bits } else { ReadAs::Numbers };
                    loads
                        .entry(base)
                        .or_default()
                        .push((offset..offset.saturating_add(size.saturating_mul(lanes)), read_as));
                }
                None => used_otherwise.extend(statement.operands.iter().copied().filter(|token| is_name(token))),
            }
        }
        let pointers = self.pointers();
        let mut words = Vec::new();
        for (param, declaration) in self.params.iter().enumerate() {
            let own_loads = loads.get(declaration.name).map_or(&[][..], Vec::as_slice);
            let through_address = used_otherwise.contains(declaration.name).then_some(ReadAs::Bits);
            for offset in (0..declaration.size.min(MOST_PARAM_BYTES) / 8).map(|word| 8 * word) {
                let place = Place { param, offset };
                let covering = own_loads.iter().filter(|(bytes, _)| bytes.start < offset + 8 && offset < bytes.end);
                let as_pointer = pointers.contains(&place).then_some(ReadAs::Pointer);
                let read_as = covering.map(|&(_, read_as)| read_as).chain(through_address).chain(as_pointer).max();
                words.extend(read_as.map(|read_as| Word { place, read_as }));
            }
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use super::HandleKind::*;
    use super::*;

    fn kernel(body: &str) -> String {
        format!(".entry k(.param .u64 a, .param .align 8 .b8 b[40], .param .u32 c) .maxntid 64 {{ {body} }}")
    }

    fn handles(body: &str) -> Option<Vec<(usize, usize, HandleKind)>> {
        let found = Body::read(&kernel(body)).handles()?;
        Some(found.into_iter().map(|(Place { param, offset }, kind)| (param, offset, kind)).collect())
    }

    const WRITE: &str = ".loc 1 9 2, function_name $L__info_string0, inlined_at 1 2 3
        $L__BB0_2: @!%p1 sust.b.2d.b32.trap [%rd1, {%r3, %r3}], {%r2};";
    const SAMPLE: &str = "tex.2d.v4.f32.f32 {%f1, %f2, %f3, %f4}, [%rd2, {%f5, %f6}];";

    #[test]
    fn handles_are_followed_back_to_the_parameters() {
        assert_eq!(handles("ld.param.u64 %rd1, [a];"), Some(vec![]));
        assert_eq!(handles(&format!("ld.param.u64 %rd1, [a]; {WRITE}")), Some(vec![(0, 0, Surface)]));
        assert_eq!(
            handles(&format!("ld.param.v2.b64 {{%rd1, %rd2}}, [b+16]; {WRITE} {SAMPLE}")),
            Some(vec![(1, 16, Surface), (1, 24, Texture)])
        );
        let chosen = "mov.b64 %rd7, b; add.s64 %rd8, %rd7, 8; ld.param.u64 %rd3, [%rd8+24]; ld.param.u64 %rd4, [a];
            mov.u64 %rd5, 0; mov.u64 %rd5, %rd3; selp.b64 %rd2, %rd5, %rd4, %p1; mov.u64 %rd5, %rd2;";
        assert_eq!(handles(&format!("{chosen} {SAMPLE}")), Some(vec![(0, 0, Texture), (1, 32, Texture)]));
    }

    #[test]
    fn a_handle_from_anywhere_else_is_not_vouched_for() {
        for source in [
            "",
            "ld.global.u64 %rd1, [%rd9];",
            "ld.param.u64 %rd1, [a]; @%p1 ld.shared::cta.u64 %rd1, [%rd9];",
            "ld.param.u64 %rd1, [retval0];",
            "ld.param.u64 %rd1, [b+40];",
            "mov.u64 %rd1, 7;",
            "ld.param.u64 %rd2, [a]; add.s64 %rd1, %rd2, 1;",
            "mov.b64 %rd7, b; add.s64 %rd8, %rd7, %rd6; ld.param.u64 %rd1, [%rd8];",
            "mov.b64 %rd7, b; add.s64 %rd7, %rd7, 8; ld.param.u64 %rd1, [%rd7];",
        ] {
            assert_eq!(handles(&format!("{source} {WRITE}")), None, "{source}");
        }
    }

    #[test]
    fn only_words_that_are_read_can_be_pointers() {
        use ReadAs::*;
        let words = |body: &str| {
            let found = Body::read(&kernel(body)).words();
            Vec::from_iter(found.iter().map(|word| (word.place.param, word.place.offset, word.read_as)))
        };
        let loads = "ld.param.u64 %rd1, [b]; ld.param.v4.u32 {%r1, %r2, _, %r4}, [b+16]; ld.param.f64 %fd1, [b+32];
            ld.param.u32 %r5, [c]; ld.param.u64 %rd2, [a]; cvta.to.global.u64 %rd3, %rd2; add.s64 %rd4, %rd3, %rd1;";
        assert_eq!(words(loads), [(0, 0, Pointer), (1, 0, Bits), (1, 16, Numbers), (1, 24, Numbers), (1, 32, Numbers)]);
        let through_address = "mov.b64 %rd1, b; ld.param.u64 %rd2, [%rd1+8]; cvta.to.global.u64 %rd3, %rd2;";
        assert_eq!(
            words(through_address),
            [(1, 0, Bits), (1, 8, Pointer), (1, 16, Bits), (1, 24, Bits), (1, 32, Bits)]
        );
        assert_eq!(words("ld.param::entry.u64 %rd1, [a];"), [(0, 0, Bits)]);
    }
}
