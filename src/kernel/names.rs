//! C++ names: making symbols readable, and finding the symbol that a user means.

use cpp_demangle::{DemangleOptions, Symbol};
use smallvec::SmallVec;

/// Starts a comment in PTX that gives a symbol, and then the name by which the compiler was asked for it.
pub(super) const INSTANCE_COMMENT: &str = "// instance ";

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    let parsed = Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?;
    let text = parsed.demangle_with_options(&options.no_return_type()).ok()?;
    let text = text.replace("(anonymous namespace)::", "");
    // Numba keeps its settings in tags.
    let text = without_brackets(&text, "[abi:", ']', |_| true);
    // The demangler gives a number among template arguments with a cast to its type.
    Some(without_brackets(&text, "(", ')', |after| {
        after.starts_with(|next: char| next.is_ascii_digit() || next == '-')
    }))
}

/// A text without those of its innermost brackets, and their contents, for which the text after them passes a test.
fn without_brackets(text: &str, open: &str, close: char, is_dropped: impl Fn(&str) -> bool) -> String {
    let mut pieces = text.split(open);
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once(close) {
            Some((_, after)) if is_dropped(after) => kept += after,
            _ => kept.extend([open, piece]),
        }
    }
    kept
}

/// A symbol as its source spells it, without parameters: `fx::blur<float>`.
pub(super) fn readable(symbol: &str) -> String {
    let name = demangle(symbol, DemangleOptions::new().no_params()).unwrap_or_else(|| symbol.into());
    // nvcc puts what is private to a file in a namespace that it names after that file.
    match name.split_once("::") {
        Some((file, rest)) if file.starts_with("_INTERNAL_") => rest.into(),
        _ => name,
    }
}

/// A readable name that fits in a message: a long one, as Thrust's are, loses its template arguments.
pub(crate) fn brief(symbol: &str) -> String {
    const LONGEST: usize = 80;
    let name = readable(symbol);
    match name.split_once('<') {
        Some((template, _)) if name.len() > LONGEST => format!("{template}<…>"),
        _ => name,
    }
}

/// The types of a function's parameters, if its symbol gives them.
pub(super) fn parameters(symbol: &str) -> Option<Vec<String>> {
    // The demangler applies a pattern such as `const T*...` to only the last type of a pack. `Dp` starts a pack.
    let signature = demangle(symbol, DemangleOptions::new()).filter(|_| !symbol.contains("Dp"))?;
    let inside = signature.strip_suffix(')')?;
    let mut parameters = Vec::new();
    let mut end = inside.len();
    let mut depth = 0;
    for (at, mark) in inside.char_indices().rev() {
        match mark {
            '(' | ',' if depth == 0 => {
                parameters.push(inside[at + 1..end].trim().to_owned());
                end = at;
                if mark == '(' {
                    parameters.retain(|parameter| !parameter.is_empty());
                    parameters.reverse();
                    return Some(parameters);
                }
            }
            ')' | '>' | ']' | '}' => depth += 1,
            '(' | '<' | '[' | '{' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// A symbol with its parameters, which tells overloads apart.
fn signature(symbol: &str) -> String {
    match parameters(symbol) {
        Some(parameters) => format!("{}({})", readable(symbol), parameters.join(", ")),
        None => readable(symbol),
    }
}

/// The words and marks of a name, with what a user and the demangler would spell differently made the same.
fn spelling(name: &str) -> Vec<&str> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '$';
    let mut tokens: Vec<&str> = Vec::new();
    let mut rest = name.trim().trim_start_matches("::");
    while let Some(first) = rest.chars().next() {
        let len = rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len()).max(first.len_utf8());
        let (token, after) = rest.split_at(len);
        rest = after.trim_start();
        match (token, &tokens[..]) {
            // The demangler puts `const` after a type, and users put it before.
            ("const", _) | ("int", [.., "unsigned" | "long" | "short"]) => {}
            _ if first.is_ascii_digit() => tokens.push(token.trim_end_matches(['u', 'U', 'l', 'L'])),
            _ => tokens.push(token),
        }
    }
    tokens
}

/// Tells apart names that have one spelling.
fn const_count(name: &str) -> usize {
    name.matches("const").count()
}

/// A spelling without its template arguments, if it ends in some.
fn without_arguments<'a, 'b>(name: &'a [&'b str]) -> &'a [&'b str] {
    let mut depth = 0;
    for (at, &token) in name.iter().enumerate().rev() {
        depth += i32::from(token == ">") - i32::from(token == "<");
        if depth == 0 {
            return if token == "<" { &name[..at] } else { name };
        }
    }
    name
}

/// Whether `wanted` is a name with some of its namespaces left out.
fn is_unqualified(name: &[&str], wanted: &[&str]) -> bool {
    name.strip_suffix(wanted).is_some_and(|namespaces| namespaces.ends_with(&[":", ":"]))
}

/// The positions of the symbols that a name fits best. It may leave out parameters, then template arguments, then
/// namespaces.
pub(super) fn find<'a>(symbols: impl Iterator<Item = &'a str> + Clone, name: &str) -> SmallVec<[usize; 1]> {
    if let Some(exact) = symbols.clone().position(|symbol| symbol == name) {
        return [exact].into();
    }
    let wanted = spelling(name);
    let before_parameters = wanted.split(|&token| token == "(").next().unwrap_or_default();
    let identifier = without_arguments(before_parameters).last().copied().unwrap_or_default();
    let distance = |symbol: &str| {
        // Demangling is slow, and a symbol holds its identifier as it is.
        symbol.contains(identifier).then_some(())?;
        let text = if name.ends_with(')') { signature(symbol) } else { readable(symbol) };
        let whole = spelling(&text);
        let plain = without_arguments(&whole);
        let fits = [whole == wanted, plain == wanted, is_unqualified(&whole, &wanted), is_unqualified(plain, &wanted)];
        let left_out = fits.iter().position(|&fits| fits)?;
        Some((left_out, left_out % 2 == 0 && const_count(&text) != const_count(name)))
    };
    let distances = Vec::from_iter(symbols.map(distance));
    let least = distances.iter().flatten().min().copied();
    (0..distances.len()).filter(|&position| least.is_some() && distances[position] == least).collect()
}

/// The symbol that the compiler gave for this name, when it made this PTX.
pub(super) fn instance<'a>(instances: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let is_same = |known: &str| spelling(known) == spelling(name) && const_count(known) == const_count(name);
    instances.iter().find(|(_, known)| is_same(known)).map(|(symbol, _)| symbol.as_str())
}

/// The symbols and names in the comments that end some PTX.
pub(super) fn instances_in(ptx: &str) -> Vec<(String, String)> {
    let comments = ptx.lines().rev().map_while(|line| line.strip_prefix(INSTANCE_COMMENT)?.split_once(' '));
    comments.map(|(symbol, name)| (symbol.into(), name.into())).collect()
}

/// The readable names of symbols, sorted. Overloads have their parameters too.
pub(crate) fn distinct_names<'a>(symbols: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut named = Vec::from_iter(symbols.map(|symbol| (readable(symbol), symbol)));
    named.sort();
    let mut names = Vec::new();
    for overloads in named.chunk_by(|a, b| a.0 == b.0) {
        match overloads {
            [(name, _)] => names.push(name.clone()),
            _ => names.extend(overloads.iter().map(|(_, symbol)| signature(symbol))),
        }
    }
    names
}

/// Lists symbols for an error.
pub(super) fn list<'a>(symbols: impl Iterator<Item = &'a str>) -> String {
    const MOST: usize = 100;
    let mut names = distinct_names(symbols);
    if names.len() > MOST {
        let rest = format!("and {} more", names.len() - MOST);
        names.splice(MOST.., [rest]);
    }
    names.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYMBOLS: [&str; 13] = [
        "step",
        "_Z4stepPf",
        "_Z4fillPf",
        "_Z4fillPKi",
        "_Z4blurIfEvPT_",
        "_Z4blurIjEvPT_",
        "_ZN2fx4blurEPf",
        "_ZN2fx5inner4glowIdEEvPT_",
        "_Z6reduceIiLj256ELb1EEvPT_j",
        "_ZN12_GLOBAL__N_16hiddenEv",
        "_ZN21_INTERNAL_1a2b_4_k_cu5tableE",
        "_ZN6cudapy4axpyB2v1B4cw51Ef",
        "_Z4fillPKf",
    ];

    #[test]
    fn a_name_finds_what_its_writer_means() {
        for (name, expected) in [
            ("step", &[0][..]),
            ("step(float*)", &[1]),
            ("fill", &[2, 3, 12]),
            ("fill(const float*)", &[12]),
            ("fill(const int *)", &[3]),
            ("_Z4fillPf", &[2]),
            ("blur", &[4, 5]),
            ("blur<float>", &[4]),
            (" blur< unsigned >", &[5]),
            ("fx::blur", &[6]),
            ("::fx::blur", &[6]),
            ("glow", &[7]),
            ("inner::glow<double>", &[7]),
            ("reduce<int, 256, true>", &[8]),
            ("reduce", &[8]),
            ("hidden", &[9]),
            ("table", &[10]),
            ("axpy", &[11]),
            ("blur<double>", &[]),
            ("lur", &[]),
            ("é<", &[]),
            ("", &[]),
        ] {
            assert_eq!(&find(SYMBOLS.into_iter(), name)[..], expected, "{name}");
        }
    }

    #[test]
    fn each_name_in_a_list_finds_its_symbol() {
        assert_eq!(
            list(SYMBOLS[2..7].iter().copied()),
            "blur<float>, blur<unsigned int>, fill(int const*), fill(float*), fx::blur"
        );
        for (position, symbol) in SYMBOLS.into_iter().enumerate() {
            assert_eq!(find(SYMBOLS.into_iter(), &signature(symbol))[..], [position]);
        }
    }

    #[test]
    fn parameters_are_split_outside_brackets() {
        assert_eq!(
            parameters("_Z1k4PairIifEPFviiEy").unwrap(),
            ["Pair<int, float>", "void (*)(int, int)", "unsigned long long"]
        );
        assert_eq!(parameters("_Z1kv").unwrap(), [""; 0]);
        assert_eq!(parameters("plain"), None);
        assert_eq!(parameters("_Z3sumIJifEEvPfDpPKT_"), None);
    }
}
