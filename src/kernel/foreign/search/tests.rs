//! Searches of libraries that nvcc has built. They need no GPU.

use parking_lot::Mutex;
use support::host_code::library;

use super::*;
use crate::kernel::{HandleKind, Place};

/// A search sees what the other tests have loaded.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

const TWIN: &str = "_Z4twinPjij";

fn twin(target: u32) -> Identity {
    Identity { symbol: TWIN.into(), target, siblings: vec![TWIN.into()] }
}

fn refusal(search: &mut PtxSearch, kernel: &Identity) -> String {
    search.find(kernel).unwrap_err().problem().into()
}

/// The symbols of each module in the loaded libraries.
fn loaded_modules() -> Vec<Vec<String>> {
    let mut modules = Vec::new();
    libraries::for_each(|library| {
        for entry in fatbin::entries_in_section(library.fatbins).filter(|entry| entry.ptx_target().is_some()) {
            let ptx = code::text(&entry.unpack().unwrap()).unwrap();
            modules.push(kernel_symbols(&ptx).into_iter().map(String::from).collect());
        }
    });
    modules
}

#[test]
#[ignore = "needs scripts/host-code"]
fn a_kernel_is_found_only_in_its_own_module_and_for_its_own_target() {
    let _alone = ONE_AT_A_TIME.lock();
    let mut search = PtxSearch::default();
    let machine_code = library("no_ptx");
    assert!(refusal(&mut search, &twin(75)).contains("`twin` was built without PTX for compute_75"));

    let _first = library("twin_1");
    assert!(refusal(&mut search, &twin(75)).contains("libno_ptx"));
    drop(machine_code);
    search.forget_libraries();
    assert_eq!(kernel_symbols(&search.find(&twin(75)).unwrap().ptx), [TWIN]);
    assert!(refusal(&mut search, &twin(90)).contains("without PTX for compute_90"));
    let in_another_module = Identity { siblings: vec![TWIN.into(), "other".into()], ..twin(75) };
    assert!(refusal(&mut search, &in_another_module).contains("without PTX"));

    let _same_again = library("other_ptx");
    search.find(&twin(75)).unwrap();
    let second = library("twin_2");
    let problem = refusal(&mut search, &twin(75));
    assert!(problem.contains("two different kernels are named `twin`") && problem.contains("twin_2"), "{problem}");

    let unloads = libraries::unload_count();
    drop(second);
    assert_ne!(libraries::unload_count(), unloads);
    search.find(&twin(75)).unwrap();
}

#[test]
#[ignore = "needs scripts/host-code"]
fn no_kernel_of_thrust_or_cub_is_in_doubt() {
    let _alone = ONE_AT_A_TIME.lock();
    for (name, target) in [("frame", 75), ("algorithms", 75), ("algorithms_90", 90)] {
        let _library = library(name);
        let mut search = PtxSearch::default();
        let siblings = loaded_modules().into_iter().max_by_key(Vec::len).unwrap();
        assert!(siblings.len() > 4);
        for symbol in &siblings {
            let found = search.find(&Identity { symbol: symbol.clone(), target, siblings: siblings.clone() }).unwrap();
            let is_paint = symbol.starts_with("_Z5paint");
            let handles = Vec::from_iter(is_paint.then_some((Place { param: 0, offset: 0 }, HandleKind::Surface)));
            assert_eq!((found.variable, found.handles), (None, Some(handles)), "{symbol}");
            assert!(!found.ptx.contains("griddepcontrol") && (target >= 90 || !found.needs_clusters), "{symbol}");
        }
    }
}

#[test]
fn given_code_is_searched_and_replaced_by_name() {
    let _alone = ONE_AT_A_TIME.lock();
    let module = |body: &str| format!(".version 8.4\n.target sm_80\n.entry {TWIN}() {{ {body} }}\n");
    let mut search = PtxSearch::default();
    search.give("a", module("ret;").as_bytes()).unwrap();
    search.give("a", module("exit;").as_bytes()).unwrap();
    assert!(search.find(&twin(80)).unwrap().ptx.contains("exit;"));
    assert!(refusal(&mut search, &twin(86)).contains("without PTX"));
    search.give("b", module("ret;").as_bytes()).unwrap();
    assert!(refusal(&mut search, &twin(80)).contains("in a and in b"));
    let cubin = search.give("c", include_bytes!("../../../../tests/binaries/count.cubin"));
    assert_eq!(cubin.unwrap_err().problem(), "c has no PTX");
}
