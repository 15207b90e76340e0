//! Reads from PTX what the driver does not report: whether it can be recorded, and how its kernels are launched.

use std::collections::{HashMap, HashSet};

#[derive(Debug, Default)]
pub(super) struct Survey<'a> {
    /// The first thing found that works only under CUDA.
    pub needs_cuda: Option<String>,
    /// The `.reqntid` of each kernel that has one.
    pub required_blocks: HashMap<&'a str, [u32; 3]>,
    /// The functions that use the grid's workspace, themselves or through a call. Only a cooperative launch has one.
    pub cooperative: HashSet<&'a str>,
}

/// Splits PTX into words and single punctuation marks, leaving out comments and strings.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || "_$%.".contains(c);
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start();
            let skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")].iter().find_map(|(open, close)| {
                Some(rest.strip_prefix(open)?.split_once(close).map_or("", |(_, after)| after))
            });
            if let Some(after) = skipped {
                rest = after;
                continue;
            }
            let first = rest.chars().next()?;
            let len = if in_word(first) { rest.find(|c| !in_word(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
            let (token, after) = rest.split_at(len);
            rest = after;
            return Some(token);
        }
    })
}

/// The name that follows `.func`, `.entry` or `call`, past any attributes and return values in brackets.
fn name<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> &'a str {
    let mut depth = 0i32;
    let found = tokens.find(|&token| {
        depth += i32::from(token == "(") - i32::from(token == ")");
        depth == 0 && !token.starts_with([')', ',', '.'])
    });
    found.unwrap_or_default()
}

pub(super) fn survey(ptx: &str) -> Survey<'_> {
    let mut survey = Survey::default();
    let mut calls: HashMap<&str, HashSet<&str>> = HashMap::new();
    let mut function = "";
    let mut previous = "";
    let mut tokens = tokens(ptx);
    while let Some(token) = tokens.next() {
        let mut found = None;
        match token {
            ".func" if previous == ".extern" => {
                found = Some(match name(&mut tokens) {
                    "vprintf" => "printf",
                    "__assertfail" => "assert",
                    other => other,
                });
            }
            ".func" | ".entry" => function = name(&mut tokens),
            "call" | "call.uni" => _ = calls.entry(function).or_default().insert(name(&mut tokens)),
            ".reqntid" => {
                let mut block = [1; 3];
                let sizes = tokens_after(ptx, token).filter(|&t| t != ",").map_while(|t| t.parse().ok());
                block.iter_mut().zip(sizes).for_each(|(axis, size)| *axis = size);
                survey.required_blocks.insert(function, block);
            }
            ".managed" => found = Some("managed memory"),
            ".explicitcluster" | ".reqnctapercluster" => found = Some("thread block clusters"),
            ".callprototype" | ".calltargets" => found = Some("a call stack (for function pointers)"),
            _ if token.starts_with("alloca.") => found = Some("a call stack (for alloca)"),
            _ if token.starts_with("%envreg") => {
                found = Some("grid-wide cooperative groups");
                // These two hold the address of the workspace.
                if matches!(token, "%envreg1" | "%envreg2") {
                    survey.cooperative.insert(function);
                }
            }
            _ if token.starts_with("%reserved_smem") => found = Some("reserved shared memory"),
            _ => {}
        }
        survey.needs_cuda = survey.needs_cuda.or_else(|| found.map(String::from));
        previous = token;
    }
    survey.needs_cuda = survey.needs_cuda.or_else(|| has_cycle(&calls).then(|| "a call stack (for recursion)".into()));
    add_callers(&mut survey.cooperative, &calls);
    survey
}

/// Adds every function that calls one of the set, directly or through others.
fn add_callers<'a>(functions: &mut HashSet<&'a str>, calls: &HashMap<&'a str, HashSet<&'a str>>) {
    let mut callers: HashMap<&str, Vec<&str>> = HashMap::new();
    for (&caller, callees) in calls {
        for &callee in callees {
            callers.entry(callee).or_default().push(caller);
        }
    }
    let mut unvisited = Vec::from_iter(functions.iter().copied());
    while let Some(function) = unvisited.pop() {
        let found = callers.remove(function).unwrap_or_default();
        unvisited.extend(found.into_iter().filter(|&caller| functions.insert(caller)));
    }
}

/// The tokens that follow `token`, which is a slice of `ptx`.
fn tokens_after<'a>(ptx: &'a str, token: &'a str) -> impl Iterator<Item = &'a str> {
    tokens(&ptx[token.as_ptr().addr() - ptx.as_ptr().addr() + token.len()..])
}

/// Peels off functions that nothing left calls. Whatever remains is on or below a cycle.
fn has_cycle(calls: &HashMap<&str, HashSet<&str>>) -> bool {
    let mut callers: HashMap<&str, usize> = HashMap::new();
    calls.values().flatten().for_each(|callee| *callers.entry(callee).or_default() += 1);
    let mut free: Vec<&str> = calls.keys().copied().filter(|name| !callers.contains_key(name)).collect();
    while let Some(name) = free.pop() {
        for &callee in calls.get(name).into_iter().flatten() {
            let count = callers.entry(callee).or_default();
            *count -= 1;
            if *count == 0 {
                free.push(callee);
            }
        }
    }
    callers.values().any(|&count| count > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needs(ptx: &str) -> Option<String> {
        survey(ptx).needs_cuda
    }

    #[test]
    fn finds_what_only_cuda_provides() {
        for (ptx, expected) in [
            (".extern .func (.param .b32 func_retval0) vprintf\n(.param .b64 a);", "printf"),
            (".extern .func __assertfail(.param .b64 a);", "assert"),
            (".extern /* x */ .func  (.param .b64 r) malloc (.param .b64 a);", "malloc"),
            (".global .attribute(.managed) .align 4 .u32 counter;", "managed memory"),
            (".entry k() .explicitcluster {}", "thread block clusters"),
            (".entry k() { mov.u32 %r1, %envreg2; }", "grid-wide cooperative groups"),
            (
                ".func a() { call.uni (r), b, (p); } .func b() { call a; } .entry k() { call a; }",
                "a call stack (for recursion)",
            ),
        ] {
            assert_eq!(needs(ptx).as_deref(), Some(expected), "{ptx}");
        }
    }

    #[test]
    fn comments_strings_shared_arrays_and_plain_calls_are_no_obstacle() {
        let ptx = "// .extern .func vprintf\n/* .managed */ .file 1 \"a .managed é.cu\"\n\
                   .extern .shared .align 16 .b8 tile[];\n\
                   .func (.param .b32 r) b() {} .func a() { call b; } .entry k() { call a; call b; }";
        assert_eq!(needs(ptx), None);
    }

    #[test]
    fn a_soup_of_tokens_causes_no_panic() {
        let tokens = [
            ".entry ",
            ".func ",
            ".extern ",
            ".reqntid ",
            "call ",
            "k ",
            "é",
            "9",
            "99999999999",
            ",",
            ";",
            "(",
            ")",
            "{",
            "}",
            "\"",
            "/*",
            "*/",
            "//",
            "\n",
        ];
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let ptx: String = (0..rng.usize(..30)).map(|_| tokens[rng.usize(..tokens.len())]).collect();
            assert!(
                survey(&ptx).required_blocks.keys().all(|name| ptx.contains(name) && ptx.contains(".reqntid")),
                "{ptx}"
            );
        }
    }

    #[test]
    fn only_kernels_that_reach_the_grid_workspace_are_cooperative() {
        let ptx = ".func grid() { mov.u32 %r1, %envreg1; } .func step() { call grid; } \
                   .entry far() { call step; } .entry near() { mov.u32 %r1, %envreg2; } .entry plain() { }";
        assert_eq!(survey(ptx).cooperative, HashSet::from(["grid", "step", "far", "near"]));
    }

    #[test]
    fn reads_required_blocks() {
        let found = survey(".entry a(.param .u64 p) .reqntid 128 { } .entry b() { } .entry c() .reqntid 4, 2, 3 {}");
        assert_eq!(found.required_blocks, HashMap::from([("a", [128, 1, 1]), ("c", [4, 2, 3])]));
    }
}
