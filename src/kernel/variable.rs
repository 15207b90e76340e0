//! A module's `__constant__` and `__device__` variables.

use std::ffi::CString;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::ptx::{Outline, Placement, Side};
use super::{Number, names};

/// The most constant memory that a module can have.
const MAX_CONSTANT_BYTES: usize = 64 << 10;

/// What is in the symbols of the many variables that CUDA's C++ libraries declare and do not use.
const LIBRARIES: [&str; 5] = ["_INTERNAL_", "_ZN18cooperative_groups", "_ZN3cub", "_ZN4cuda", "_ZN6thrust"];

pub struct Variable {
    pub(crate) symbol: CString,
    pub(crate) size: usize,
    /// The kind of number that it holds, if its module tells.
    pub(crate) number: Option<Number>,
    pub(crate) is_constant: bool,
    /// Whether it is for the user to see, and not one that the compiler or a library made.
    pub(crate) is_listed: bool,
    /// Its value, if the host keeps it.
    pub(crate) on_host: Option<Mutex<Vec<u8>>>,
    /// The side that holds it in memory if the module is recorded, unless the host keeps it.
    pub(crate) side: Option<Side>,
    /// The number by which the accessor knows it, if it is on the graphics side.
    pub(crate) accessor_number: u32,
}

impl Variable {
    /// All the variables of a module, by their positions in its outline.
    pub(super) fn all_in(outline: &Outline<'_>, placement: &Placement) -> Vec<Option<Arc<Self>>> {
        let mut is_passed = vec![false; outline.symbols.len()];
        for &constant in placement.kernels.iter().flat_map(|kernel| &kernel.hidden_params) {
            is_passed[constant] = true;
        }
        let mut is_named = vec![false; outline.symbols.len()];
        for &named in outline.symbols.iter().flat_map(|symbol| &symbol.mentions) {
            is_named[named] = true;
        }
        let in_graphics = placement.in_graphics();
        let describe = |symbol: usize| {
            let variable = outline.variable(symbol)?;
            let declaration = &variable.declaration;
            let side = placement.sides.get(&symbol).copied();
            let is_unused = !is_named[symbol];
            // The compiler may drop a variable that no kernel uses, and a program may still set it.
            let is_on_host = is_passed[symbol] || (is_unused && declaration.size <= MAX_CONSTANT_BYTES);
            let on_host = is_on_host.then(|| declaration.initial_bytes()).flatten();
            let is_librarys = is_unused && LIBRARIES.iter().any(|library| declaration.name.contains(library));
            Some(Arc::new(Self {
                symbol: CString::new(declaration.name).ok()?,
                size: declaration.size,
                number: declaration.number(),
                is_constant: variable.is_constant(),
                is_listed: declaration.size > 0 && !variable.is_compilers() && !is_librarys,
                side: side.or(on_host.is_none().then_some(Side::Cuda)),
                on_host: on_host.map(Mutex::new),
                accessor_number: in_graphics.partition_point(|&earlier| earlier < symbol) as u32,
            }))
        };
        (0..outline.symbols.len()).map(describe).collect()
    }

    /// A variable of a module that has only machine code, which tells no more than its size.
    pub(super) fn in_machine_code(symbol: CString, size: usize) -> Self {
        let side = Some(Side::Cuda);
        Self {
            symbol,
            size,
            number: None,
            is_constant: false,
            is_listed: true,
            on_host: None,
            side,
            accessor_number: 0,
        }
    }

    pub(crate) fn symbol(&self) -> &str {
        self.symbol.to_str().unwrap_or_default()
    }

    /// Its name as its source spells it.
    pub(crate) fn readable(&self) -> String {
        names::readable(self.symbol())
    }
}

/// The values that a pass has given to variables on the host. They take effect only if the pass runs.
#[derive(Default)]
pub(crate) struct PendingValues {
    /// Each variable, and where in `bytes` its whole value is.
    variables: Vec<(Arc<Variable>, Range<usize>)>,
    bytes: Vec<u8>,
}

impl PendingValues {
    fn find(&self, variable: &Arc<Variable>) -> Option<Range<usize>> {
        self.variables.iter().find(|(known, _)| Arc::ptr_eq(known, variable)).map(|(_, place)| place.clone())
    }

    /// Changes part of a variable's value, if the host keeps that.
    pub fn write(&mut self, variable: &Arc<Variable>, offset: usize, bytes: &[u8]) {
        let Some(value) = &variable.on_host else { return };
        let place = self.find(variable).unwrap_or_else(|| {
            let place = self.bytes.len()..self.bytes.len() + variable.size;
            self.bytes.extend_from_slice(&value.lock());
            self.variables.push((variable.clone(), place.clone()));
            place
        });
        self.bytes[place][offset..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Copies out the value of a variable that the host keeps, as the pass so far has left it.
    pub fn read(&self, variable: &Arc<Variable>, to: &mut [u8]) {
        match (self.find(variable), &variable.on_host) {
            (Some(place), _) => to.copy_from_slice(&self.bytes[place]),
            (None, Some(value)) => to.copy_from_slice(&value.lock()),
            (None, None) => unreachable!("only a variable that the host keeps is passed as a parameter"),
        }
    }

    pub fn commit(&self) {
        for (variable, place) in &self.variables {
            if let Some(value) = &variable.on_host {
                value.lock().copy_from_slice(&self.bytes[place.clone()]);
            }
        }
    }

    pub fn clear(&mut self) {
        self.variables.clear();
        self.bytes.clear();
    }
}

#[test]
fn values_take_effect_in_order_and_only_once_committed() {
    let outline = Outline::read(".const .b8 weights[4] = {1, 2}; .entry k() { ld.const.u8 %r, [weights]; }");
    let weights = Variable::all_in(&outline, &Placement::for_recording(&outline)).remove(0).unwrap();
    let seen = |pending: &PendingValues| {
        let mut value = [0; 4];
        pending.read(&weights, &mut value);
        value
    };
    let mut pending = PendingValues::default();
    pending.write(&weights, 1, &[7, 8]);
    pending.write(&weights, 2, &[9]);
    assert_eq!([seen(&pending), seen(&PendingValues::default())], [[1, 7, 9, 0], [1, 2, 0, 0]]);
    pending.commit();
    pending.clear();
    assert_eq!(seen(&pending), [1, 7, 9, 0]);
}
