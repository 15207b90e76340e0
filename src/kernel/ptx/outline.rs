//! The functions and variables of a module, and which of them name which.

use std::collections::HashMap;
use std::ops::Range;

use super::declaration::{Declaration, after_adding};
use super::tokens::{Tokens, is_name, span};

const FUNCTION_POINTERS: &str = "a call stack (for function pointers)";

/// A function or a variable.
pub(in crate::kernel) struct Symbol<'a> {
    pub name: &'a str,
    /// Where it is declared and defined.
    pub(super) spans: Vec<Range<usize>>,
    /// The symbols that it names, by their positions in the outline, each once.
    pub mentions: Vec<usize>,
    /// The first thing in it that works only under CUDA.
    pub(super) needs_cuda: Option<String>,
    pub(super) kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    /// A function that is declared here and defined elsewhere.
    External,
    Function(Function<'a>),
    Variable(Variable<'a>),
}

#[derive(Default)]
pub(super) struct Function<'a> {
    pub is_kernel: bool,
    /// The size of its parameters, with their padding.
    pub param_bytes: usize,
    /// The bracket that ends its parameters, if it has a list of them.
    pub params_end: Option<&'a str>,
    /// Its `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// Whether it uses the grid's workspace, which only a cooperative launch has.
    pub uses_workspace: bool,
    /// Each token in its body that may be a symbol's name, outside its calls and inside them.
    pub names: Vec<&'a str>,
    called: Vec<&'a str>,
    calls_through_pointers: bool,
    /// Whether it turns the address of a variable into a pointer of the kind that can be stored.
    pub makes_pointers: bool,
    /// Each instruction in its body that works on constant memory, such as `ld.const.f32`.
    pub on_constants: Vec<&'a str>,
    /// The names whose addresses it holds in 32 bits, which is too few for global memory.
    pub narrow_addresses: Vec<&'a str>,
}

pub(in crate::kernel) struct Variable<'a> {
    /// The `.const` or `.global` of its declaration.
    pub(super) space: &'a str,
    pub declaration: Declaration<'a>,
}

impl Variable<'_> {
    pub fn is_constant(&self) -> bool {
        self.space == ".const"
    }

    /// Whether the compiler made it, for a string, a table of `sinf` or the like. Nothing writes to those.
    pub fn is_compilers(&self) -> bool {
        let name = self.declaration.name;
        name.starts_with(['$', '.']) || ["__cudart", "__unnamed", "__const_"].iter().any(|own| name.starts_with(own))
    }
}

/// What a module declares. Any text has an outline: it is the driver that finds mistakes.
pub(in crate::kernel) struct Outline<'a> {
    pub ptx: &'a str,
    pub symbols: Vec<Symbol<'a>>,
    pub(super) positions: HashMap<&'a str, usize>,
}

impl<'a> Outline<'a> {
    pub fn read(ptx: &'a str) -> Self {
        let mut outline = Self { ptx, symbols: Vec::new(), positions: HashMap::new() };
        let mut tokens = Tokens::new(ptx);
        let mut linkage = None;
        while let Some(token) = tokens.next() {
            let start = span(ptx, linkage.take().unwrap_or(token)).start;
            let symbols = match token {
                ".visible" | ".extern" | ".weak" | ".common" => {
                    linkage = Some(token);
                    continue;
                }
                ".entry" | ".func" => vec![read_function(&mut tokens, token == ".entry")],
                ".global" | ".const" => read_variables(&mut tokens, token),
                _ => continue,
            };
            let end = ptx.len() - tokens.rest().len();
            for symbol in symbols {
                outline.add(symbol, start..end);
            }
        }
        outline.resolve_mentions();
        outline
    }

    /// Adds a declaration. A definition takes the place of its function's prototype.
    fn add(&mut self, mut symbol: Symbol<'a>, span: Range<usize>) {
        let position = *self.positions.entry(symbol.name).or_insert(self.symbols.len());
        match self.symbols.get_mut(position) {
            None => self.symbols.push(symbol),
            Some(_) if matches!(symbol.kind, Kind::External) => {}
            Some(known) => {
                symbol.spans = std::mem::take(&mut known.spans);
                *known = symbol;
            }
        }
        self.symbols[position].spans.push(span);
    }

    fn resolve_mentions(&mut self) {
        let is_function = Vec::from_iter(self.symbols.iter().map(|symbol| !matches!(symbol.kind, Kind::Variable(_))));
        let position = |name: &str| self.positions.get(name).copied();
        let mut pointed_to = Vec::new();
        for symbol in &mut self.symbols {
            symbol.mentions = match &symbol.kind {
                Kind::External => Vec::new(),
                Kind::Function(function) => function.names.iter().copied().filter_map(position).collect(),
                Kind::Variable(variable) => variable.declaration.addresses().filter_map(position).collect(),
            };
            // A function has another address on each side, and only CUDA can call through one.
            for &function in symbol.mentions.iter().filter(|&&mentioned| is_function[mentioned]) {
                symbol.needs_cuda.get_or_insert_with(|| FUNCTION_POINTERS.into());
                pointed_to.push(function);
            }
        }
        for symbol in &mut self.symbols {
            if let Kind::Function(function) = &symbol.kind {
                symbol.mentions.extend(function.called.iter().copied().filter_map(position));
                if function.calls_through_pointers {
                    symbol.mentions.extend(&pointed_to);
                }
            }
            symbol.mentions.sort_unstable();
            symbol.mentions.dedup();
        }
    }

    pub(super) fn function(&self, position: usize) -> Option<&Function<'a>> {
        match &self.symbols[position].kind {
            Kind::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn variable(&self, position: usize) -> Option<&Variable<'a>> {
        match &self.symbols[position].kind {
            Kind::Variable(variable) => Some(variable),
            _ => None,
        }
    }
}

impl<'a> Symbol<'a> {
    fn new(name: &'a str, needs_cuda: Option<&str>, kind: Kind<'a>) -> Self {
        Self { name, spans: Vec::new(), mentions: Vec::new(), needs_cuda: needs_cuda.map(String::from), kind }
    }
}

/// Reads the list of variables that follows a state space.
fn read_variables<'a>(tokens: &mut Tokens<'a>, space: &'a str) -> Vec<Symbol<'a>> {
    let mut declarations = vec![Declaration::read(tokens, None)];
    while tokens.next() == Some(",") {
        declarations.push(Declaration::read(tokens, declarations.first()));
    }
    let symbol = |declaration: Declaration<'a>| {
        let needs_cuda = if declaration.is_managed {
            Some("managed memory")
        } else {
            declaration.addresses().next().map(|_| "a variable whose initial value is an address")
        };
        Symbol::new(declaration.name, needs_cuda, Kind::Variable(Variable { space, declaration }))
    };
    declarations.into_iter().map(symbol).collect()
}

/// Reads what follows `.entry` or `.func`, to the end of the function or of its prototype.
fn read_function<'a>(tokens: &mut Tokens<'a>, is_kernel: bool) -> Symbol<'a> {
    let mut function = Function { is_kernel, ..Default::default() };
    let mut needs_cuda = None;
    let name = read_name(tokens);
    while let Some(token) = tokens.next() {
        match token {
            ".param" => function.param_bytes = after_adding(function.param_bytes, &Declaration::read(tokens, None)),
            ")" => function.params_end = Some(token),
            ".reqntid" => function.required_block = Some(read_block(tokens)),
            ".explicitcluster" | ".reqnctapercluster" => needs_cuda = Some("thread block clusters"),
            // A pragma has a semicolon of its own.
            ".pragma" => _ = tokens.find(|&token| token == ";"),
            "{" => {
                let in_body = read_body(tokens, &mut function);
                return Symbol::new(name, needs_cuda.or(in_body), Kind::Function(function));
            }
            ";" => break,
            _ => {}
        }
    }
    let in_cuda = match name {
        "vprintf" => "printf",
        "__assertfail" => "assert",
        other => other,
    };
    Symbol::new(name, Some(in_cuda), Kind::External)
}

/// A function's name, past any attributes and return values in brackets.
fn read_name<'a>(tokens: &mut Tokens<'a>) -> &'a str {
    let mut depth = 0i64;
    let found = tokens.find(|&token| {
        depth += i64::from(token == "(") - i64::from(token == ")");
        depth == 0 && is_name(token)
    });
    found.unwrap_or(tokens.rest())
}

/// Up to three sizes, with commas between them.
fn read_block(tokens: &mut Tokens<'_>) -> [u32; 3] {
    let mut block = [1; 3];
    for axis in &mut block {
        *axis = tokens.next().and_then(|size| size.parse().ok()).unwrap_or(1);
        if !tokens.take_if(",") {
            break;
        }
    }
    block
}

/// Reads to the brace that ends a function, and returns the first thing found that works only under CUDA.
fn read_body<'a>(tokens: &mut Tokens<'a>, function: &mut Function<'a>) -> Option<&'static str> {
    let mut needs_cuda = None;
    let mut depth = 1u64;
    let mut instruction = "";
    for token in tokens {
        let mut found = None;
        match token.as_bytes() {
            b"{" => depth += 1,
            b"}" if depth == 1 => break,
            b"}" => depth -= 1,
            b".callprototype" | b".calltargets" => {
                function.calls_through_pointers = true;
                found = Some(FUNCTION_POINTERS);
            }
            b"call" | b"call.uni" => instruction = "call",
            b".const" | b".global" => found = Some("a variable that is declared inside a function"),
            // These two hold the address of the workspace.
            b"%envreg1" | b"%envreg2" => {
                function.uses_workspace = true;
                found = Some("grid-wide cooperative groups");
            }
            [b'%', ..] if token.starts_with("%envreg") => found = Some("grid-wide cooperative groups"),
            [b'%', ..] if token.starts_with("%reserved_smem") => found = Some("reserved shared memory"),
            // These are the compiler's labels, which are many.
            [b'$', b'L', b'_', b'_', ..] => {}
            _ if is_name(token) && instruction == "call" => function.called.push(token),
            _ if is_name(token) => {
                function.names.push(token);
                if matches!(instruction, "mov.u32" | "mov.b32") {
                    function.narrow_addresses.push(token);
                }
            }
            [b'a'..=b'z', ..] => {
                instruction = token;
                function.makes_pointers |= token.starts_with("cvta.global") || token.starts_with("cvta.const");
                if token.starts_with("alloca.") {
                    found = Some("a call stack (for alloca)");
                } else if token.as_bytes().split(|&byte| byte == b'.').any(|part| part == b"const") {
                    function.on_constants.push(token);
                }
            }
            b";" => instruction = "",
            _ => {}
        }
        needs_cuda = needs_cuda.or(found);
    }
    needs_cuda
}
