use super::rewrite::ACCESSOR;
use super::*;

fn obstacles(ptx: &str) -> Vec<String> {
    let outline = Outline::read(ptx);
    let describe = |kernel: &KernelPlacement| kernel.obstacle.as_ref().map(ToString::to_string).unwrap_or_default();
    Placement::for_recording(&outline).kernels.iter().map(describe).collect()
}

/// The PTX for CUDA and for graphics, without the accessor, and whether there is one.
fn rewritten(ptx: &str) -> (String, String, bool) {
    let outline = Outline::read(ptx);
    let placement = Placement::for_recording(&outline);
    let for_cuda = placement.ptx_for_cuda(&outline).unwrap_or_else(|| ptx.into());
    let own_part = |text: &str| text.split(&format!("\n.visible .entry {ACCESSOR}")).next().unwrap().to_owned();
    (own_part(&for_cuda), own_part(&placement.ptx_for_graphics(&outline)), for_cuda.contains(ACCESSOR))
}

#[test]
fn finds_what_only_cuda_provides() {
    for (ptx, expected) in [
        (".extern .func (.param .b32 r) vprintf\n(.param .b64 a); .entry k() { call (r), vprintf, (p); }", "printf"),
        (
            ".extern .func __assertfail(.param .b64 a); .func f() { call __assertfail; } .entry k() { call f; }",
            "assert",
        ),
        (".extern /* x */ .func  (.param .b64 r) malloc (.param .b64 a); .entry k() { call malloc; }", "malloc"),
        (".global .attribute(.managed) .align 4 .u32 n; .entry k() { mov.u64 %a, n; }", "managed memory"),
        (".global .u32 n; .global .u64 p = generic(n); .entry k() { mov.u64 %a, p; }", "is an address"),
        (".entry k() .explicitcluster {}", "thread block clusters"),
        (".entry k() { mov.u32 %r1, %envreg2; }", "grid-wide cooperative groups"),
        (".func b(); .func a() { call.uni (r), b, (p); } .func b() { call a; } .entry k() { call a; }", "recursion"),
        (".entry k(.param .u8 a, .param .align 8 .b8 b[4089]) {}", "4 KiB"),
        (".const .b8 c[5000]; .entry k() { mov.u32 %r, c; }", "by its address"),
        (".const .b8 c[5000]; .entry k() { use c; isspacep.const %p, %a; }", "by its address"),
        (".func f() {} .entry k() { mov.u64 %a, f; }", "function pointers"),
        (".entry k() { .global .u32 own; }", "inside a function"),
    ] {
        let found = obstacles(ptx);
        assert!(found.len() == 1 && found[0].contains(expected), "{ptx}: {found:?}");
    }
}

#[test]
fn comments_strings_shared_arrays_plain_calls_and_what_is_not_reached_are_no_obstacle() {
    let ptx = "// .extern .func vprintf\n/* .managed */ .file 1 \"a .managed é.cu\"\n\
               .extern .shared .align 16 .b8 tile[];\n.extern .func unused();\n.func r() { call r; call b; }\n\
               .func (.param .b32 r) b() {} .func a() { call b; }\n\
               .entry k(.param .u64 .ptr .global .align 4096 p, .param .b8 rest[4088]) .pragma \"x\"; { call a; call b; }";
    assert_eq!(obstacles(ptx), [""]);
}

#[test]
fn a_lent_kernel_takes_along_only_those_that_share_memory_with_it() {
    let ptx = ".extern .func vprintf(); .global .u32 a, b, c; .const .u32 k; .global .b8 __cudart_table[4];
        .entry talks() { call vprintf; use a; ld.const.u32 %r, [k]; use __cudart_table; }
        .entry near() { use a; use b; }
        .entry far() { use b; }
        .entry apart() { use c; ld.const.u32 %r, [k]; use __cudart_table; }";
    assert_eq!(
        obstacles(ptx)[1..],
        [
            "the kernel shares `a` with `talks`, which cannot be recorded",
            "the kernel shares `b` with `near`, which cannot be recorded",
            ""
        ]
    );
    let (for_cuda, for_graphics, has_accessor) = rewritten(ptx);
    assert!(has_accessor && for_cuda.contains("talks") && for_graphics.contains("apart"));
    assert!(["talks", "near", "far", "vprintf"].iter().all(|lent| !for_graphics.contains(lent)), "{for_graphics}");
    assert_eq!([&for_cuda, &for_graphics].map(|text| text.lines().count()), [5, 5]);
}

#[test]
fn constants_become_parameters_of_the_kernels_that_read_them() {
    let ptx = ".const .align 16 .b8 w[32]; .const .f32 s = 0f3F800000;
.entry a(.param .u64 p) { mov.u64 %a, w; ld.const.v4.f32 {%x, %y, %z, %w}, [%a+16]; ld.const.f32 %s, [s]; }
.entry b() { ld.const.f32 %s, [s]; }
.entry c { ld.const.f32 %s, [s]; }";
    let expected = ".const .align 16 .b8 w[32]; .const .f32 s = 0f3F800000;
.entry a(.param .u64 p, .param .align 16 .b8 w$param[32], .param .align 4 .b8 s$param[4]) \
{ mov.u64 %a, w$param; ld.param.v4.f32 {%x, %y, %z, %w}, [%a+16]; ld.param.f32 %s, [s$param]; }
.entry b(.param .align 4 .b8 s$param[4]) { ld.param.f32 %s, [s$param]; }
.entry c(.param .align 4 .b8 s$param[4]) { ld.param.f32 %s, [s$param]; }";
    assert_eq!(rewritten(ptx), (expected.into(), expected.into(), false));
}

#[test]
fn a_constant_that_cannot_be_a_parameter_moves_to_global_memory() {
    for ptx in [
        ".const .b8 w[4089]; .entry k(.param .u64 p) { ld.const.u8 %r, [w]; }",
        ".const .b8 w[4]; .func f() { ld.const.u8 %r, [w]; } .entry k() { call f; }",
        ".const .b8 w[4]; .func f(.param .u64 p) { ld.const.u8 %r, [%p]; } .entry k() { mov.u64 %p, w; call f; }",
        ".const .b8 w[4]; .entry k() { cvta.const.u64 %p, w; }",
        ".const .f32 w = 1.5; .entry k() { ld.const.f32 %r, [w]; }",
    ] {
        let expected = ptx.replace(".const", ".global");
        assert_eq!(rewritten(ptx), (expected.clone(), expected, true));
    }
}

#[test]
fn a_constant_that_one_kernel_reads_from_memory_is_a_parameter_of_none() {
    let ptx = ".const .b8 large[5000]; .const .u32 a; .const .u32 b; .const .u32 c;
        .entry first() { ld.const.u32 %r, [large]; ld.const.u32 %r, [a]; }
        .entry second() { ld.const.u32 %r, [a]; ld.const.u32 %r, [b]; }
        .entry third() { ld.const.u32 %r, [b]; }
        .entry apart() { ld.const.u32 %r, [c]; }";
    let placement = Placement::for_recording(&Outline::read(ptx));
    assert_eq!(Vec::from_iter(placement.kernels.iter().map(|kernel| kernel.hidden_params.len())), [0, 0, 0, 1]);
    assert_eq!(placement.in_graphics(), [0, 1, 2]);
}

#[test]
fn a_call_through_a_pointer_may_reach_any_function_whose_address_is_taken() {
    let ptx = ".const .f32 gain; .func amplify() { ld.const.f32 %g, [gain]; } .global .u64 chosen = amplify;
        .entry apply() { prototype: .callprototype _ (); call %f, (), prototype; }";
    assert_eq!(Placement::for_recording(&Outline::read(ptx)).sides.get(&0), Some(&Side::Cuda));
}

#[test]
fn what_only_cuda_provides_is_kept_from_graphics_even_if_no_kernel_uses_it() {
    let ptx =
        ".extern .func vprintf();.func debug() { call vprintf; }.global .attribute(.managed) .u32 n;.entry k() {}";
    assert_eq!(rewritten(ptx), (ptx.into(), ".entry k() {}".into(), false));
}

#[test]
fn a_module_with_only_the_compilers_tables_is_left_as_it_is() {
    let ptx = ".const .b8 __cudart_c[4]; .global .b8 $str[2]; .entry k() { ld.const.u8 %r, [__cudart_c]; use $str; }";
    assert_eq!(rewritten(ptx), (ptx.into(), ptx.into(), false));
}

#[test]
fn initial_values_are_read_as_compilers_write_them() {
    for (declaration, expected) in [
        (".align 4 .b8 v[4] = {1, 255, 0x10}", Some(&[1, 255, 16, 0][..])),
        (".s16 v[2] = { -2, 010 }", Some(&[254, 255, 8, 0])),
        (".f32 v = 0f3F800000", Some(&[0, 0, 128, 63])),
        (".f64 v = 0dBFF0000000000000", Some(&[0, 0, 0, 0, 0, 0, 240, 191])),
        (".v2 .u8 v[2]", Some(&[0; 4])),
        (".f32 v = 1", None),
        (".f64 v = 0f3F800000", None),
        (".u32 v = 1 + 2", None),
        (".u8 v[2][2] = {{1}, {2}}", None),
        (".u8 v[1] = {1, 2}", None),
    ] {
        let ptx = format!(".const {declaration};");
        let found = Outline::read(&ptx).variable(0).unwrap().declaration.initial_bytes();
        assert_eq!(found.as_deref(), expected, "{declaration}");
    }
}

#[test]
fn only_kernels_that_reach_the_grid_workspace_are_cooperative() {
    let ptx = ".func grid() { mov.u32 %r1, %envreg1; } .func step() { call grid; } \
               .entry far() { call step; } .entry near() { mov.u32 %r1, %envreg2; } .entry plain() { }";
    let kernels = Placement::unchanged(&Outline::read(ptx)).kernels;
    assert_eq!(Vec::from_iter(kernels.iter().map(|kernel| kernel.is_cooperative)), [true, true, false]);
}

#[test]
fn reads_required_blocks() {
    let ptx = ".entry a(.param .u64 p) .reqntid 128 { } .entry b() { } .entry c() .reqntid 4, 2, 3 {}";
    let kernels = Placement::unchanged(&Outline::read(ptx)).kernels;
    let blocks = Vec::from_iter(kernels.iter().map(|kernel| kernel.required_block));
    assert_eq!(blocks, [Some([128, 1, 1]), None, Some([4, 2, 3])]);
}

#[test]
fn a_soup_of_tokens_causes_no_panic_and_keeps_its_lines() {
    let words = ".entry .func .extern .reqntid .const .global .param .align .b8 .f32 .v4 ld.const.u8 mov.u32 call k c é 9 \
                 99999999999999 , ; = - ( ) [ ] { } \" /* */ //";
    let tokens = Vec::from_iter(words.split(' ').chain(["\n", ".entry k() {", ".const .b8 c[4];"]));
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..30_000 {
        let ptx = Vec::from_iter((0..rng.usize(..30)).map(|_| tokens[rng.usize(..tokens.len())])).join(" ");
        let (for_cuda, for_graphics, _) = rewritten(&ptx);
        let line_ends = [&ptx, &for_cuda, &for_graphics].map(|text| text.matches('\n').count());
        assert_eq!(line_ends, [line_ends[0]; 3], "{ptx}");
    }
}
