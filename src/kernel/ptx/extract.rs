//! Taking one kernel out of a module, so that only it is compiled.

use super::dataflow::{Body, HandleKind, Place, Word};
use super::declaration::Declaration;
use super::outline::{Outline, Variable};
use super::placement::reached_from;
use super::rewrite::{Edit, apply, removing_all_but};
use super::tokens::{Tokens, span};

/// A kernel with all that it calls, and what a capture must know about it.
#[derive(Debug)]
pub(crate) struct Extract {
    pub ptx: String,
    /// Where its texture and surface objects are among its parameters, unless one may come from elsewhere.
    pub handles: Option<Vec<(Place, HandleKind)>>,
    /// The parts of its parameters that may be pointers.
    pub words: Vec<Word>,
    /// The symbol of a variable that it uses, and that host code may have set.
    pub variable: Option<String>,
    /// Whether it has instructions that depend on how CUDA sets up a cluster of blocks.
    pub needs_clusters: bool,
}

/// The symbols of a module's kernels, sorted. This is far quicker than an outline.
pub(crate) fn kernel_symbols(ptx: &str) -> Vec<&str> {
    let is_in_comment = |at: usize| ptx[..at].rsplit('\n').next().is_some_and(|line| line.contains("//"));
    let entries = memchr::memmem::find_iter(ptx.as_bytes(), ".entry").filter(|&at| !is_in_comment(at));
    let mut symbols = Vec::from_iter(entries.filter_map(|at| Tokens::new(&ptx[at..]).nth(1)));
    symbols.sort_unstable();
    symbols.dedup();
    symbols
}

/// The rest of a mangled name, from its outermost namespace on. nvcc puts one of its own around what is `static`.
fn outermost_namespace(symbol: &str) -> Option<&str> {
    let nested = symbol.strip_prefix("_ZN")?;
    let (length, rest) = nested.split_at(nested.find(|letter: char| !letter.is_ascii_digit())?);
    if rest.starts_with("_INTERNAL_") { rest.get(length.parse().ok()?..) } else { Some(nested) }
}

/// Whether a variable is one of the empty objects that CUDA's C++ libraries declare, such as `thrust::seq`.
fn is_empty_object(variable: &Variable<'_>) -> bool {
    let Declaration { name, scalar, size, .. } = variable.declaration;
    let is_a_library = |namespace: &str| ["3cub", "4cuda", "6thrust"].iter().any(|known| namespace.starts_with(known));
    !variable.is_constant() && (scalar, size) == (".b8", 1) && outermost_namespace(name).is_some_and(is_a_library)
}

/// Takes out the instructions with which a kernel overlaps its neighbours. A recorded one follows a barrier.
fn without_dependent_launch(ptx: &str) -> String {
    let mut tokens = Tokens::new(ptx);
    let mut edits: Vec<Edit> = Vec::new();
    let mut statement_start = 0;
    let mut predicate = None;
    while let Some(token) = tokens.next() {
        let place = span(ptx, token);
        match token {
            "@" => predicate = Some(place.start),
            ";" => statement_start = place.end,
            _ if token.starts_with("griddepcontrol.") => {
                tokens.take_if(";");
                let start = predicate.filter(|&start| start >= statement_start).unwrap_or(place.start);
                statement_start = ptx.len() - tokens.rest().len();
                edits.push((start..statement_start, String::new()));
            }
            _ => {}
        }
    }
    apply(ptx, edits)
}

impl Extract {
    /// `None` if the module has no such kernel.
    pub fn of(ptx: &str, symbol: &str) -> Option<Self> {
        let outline = Outline::read(ptx);
        let kernel = *outline.positions.get(symbol)?;
        outline.function(kernel).filter(|function| function.is_kernel)?;
        let reached = reached_from(&outline, kernel);

        // A function's definition is longer than its prototypes.
        let body_of = |function: usize| {
            let definition = outline.symbols[function].spans.iter().max_by_key(|span| span.len());
            Body::read(definition.map_or("", |span| &ptx[span.clone()]))
        };
        let body = body_of(kernel);
        let mut callees = reached[1..].iter().filter(|&&symbol| outline.function(symbol).is_some());
        let is_any_in_callee = callees.any(|&callee| body_of(callee).uses_handles());

        let mut variables = reached.iter().filter_map(|&symbol| outline.variable(symbol));
        let settable = variables.find(|variable| !variable.is_compilers() && !is_empty_object(variable));

        let alone = without_dependent_launch(&apply(ptx, removing_all_but(&outline, reached.iter().copied())));
        let needs_clusters = Tokens::new(&alone).any(|token| {
            let is_instruction_or_register = token.contains('.') || token.starts_with('%');
            is_instruction_or_register && (token.contains("cluster") || token.contains(".bulk"))
        });
        Some(Self {
            handles: body.handles().filter(|_| !is_any_in_callee),
            words: body.words(),
            variable: settable.map(|variable| variable.declaration.name.into()),
            needs_clusters,
            // The empty lines that stand for other kernels would make equal kernels differ.
            ptx: alone.lines().filter(|line| !line.trim().is_empty()).flat_map(|line| [line, "\n"]).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = ".version 8.4\n.target sm_90\n
        .global .b8 _ZN12_INTERNAL_ab6thrust3seqE[1];
        .global .b8 __cudart_i2opi_f[24];
        .const .f32 gain;
        // .entry commented()
        .func sample(.param .b64 t) { ld.param.u64 %rd1, [t]; txq.width.b32 %r1, [%rd1]; }
        .visible .entry plain() {
            mov.u64 %rd1, _ZN12_INTERNAL_ab6thrust3seqE; mov.u64 %rd2, __cudart_i2opi_f;
            griddepcontrol.wait;
            @%p2 bra $L__BB0_1;
            griddepcontrol.wait;
            $L__BB0_1: @%p1 griddepcontrol.launch_dependents;
            ret;
        }
        .entry scaled() { ld.const.f32 %f1, [gain]; }
        .entry calling(.param .u64 t) { call.uni sample, (param0); }
        .entry bulk() { cp.async.bulk.shared::cluster.global [%r1], [%rd1], 16, [%r2]; }";

    #[test]
    fn a_kernel_comes_with_only_what_it_reaches_and_no_dependent_launch() {
        assert_eq!(kernel_symbols(MODULE), ["bulk", "calling", "plain", "scaled"]);
        let plain = Extract::of(MODULE, "plain").unwrap();
        assert_eq!(kernel_symbols(&plain.ptx), ["plain"]);
        for (part, is_kept) in [
            (".target sm_90", true),
            ("__cudart_i2opi_f[24]", true),
            ("@%p2 bra $L__BB0_1;", true),
            ("$L__BB0_1:", true),
            ("gain", false),
            ("sample", false),
            ("griddepcontrol", false),
            ("@%p1", false),
        ] {
            assert_eq!(plain.ptx.contains(part), is_kept, "{part} in {}", plain.ptx);
        }
        assert!(Extract::of(MODULE, "sample").is_none() && Extract::of(MODULE, "absent").is_none());
    }

    #[test]
    fn a_users_own_byte_is_never_taken_for_an_empty_object() {
        for (declaration, name) in [
            (".global .u8 NAME", "_ZN4cuda6pausedE"),
            (".global .b8 NAME[1]", "_ZN3app4cuda6pausedE"),
            (".global .b8 NAME[1]", "_ZN12_INTERNAL_ab2fx13cubic_filtersE"),
            (".const .b8 NAME[1]", "_ZN4cuda7enabledE"),
        ] {
            let ptx = format!("{declaration}; .entry reads() {{ mov.u64 %rd1, NAME; }}").replace("NAME", name);
            assert_eq!(Extract::of(&ptx, "reads").unwrap().variable.as_deref(), Some(name));
        }
    }

    #[test]
    fn each_doubt_is_found_in_its_kernel_alone() {
        let doubts = |name| {
            let found = Extract::of(MODULE, name).unwrap();
            (found.variable, found.handles.is_none(), found.needs_clusters)
        };
        assert_eq!(doubts("plain"), (None, false, false));
        assert_eq!(doubts("scaled"), (Some("gain".into()), false, false));
        assert_eq!(doubts("calling"), (None, true, false));
        assert_eq!(doubts("bulk"), (None, false, true));
    }

    #[test]
    fn damaged_text_causes_no_panic_and_gives_only_places_in_the_parameters() {
        let whole = include_str!("../../../tests/kernels/frame.ptx");
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let mut bytes = whole.as_bytes().to_vec();
            for _ in 0..8 {
                let at = rng.usize(..bytes.len());
                bytes[at] = *rng.choice(b"{}[];,+@%:. 09\n").unwrap();
            }
            bytes.truncate(rng.usize(bytes.len() / 2..=bytes.len()));
            let damaged = String::from_utf8(bytes).unwrap();
            for found in kernel_symbols(&damaged).into_iter().filter_map(|name| Extract::of(&damaged, name)) {
                assert!(found.handles.iter().flatten().all(|(place, _)| place.offset < 32));
            }
        }
    }
}
