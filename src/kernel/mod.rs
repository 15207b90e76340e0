//! Modules, the packing and checking of arguments, and the choice of route.

mod code;
mod compile;
mod driver;
mod fatbin;
mod foreign;
mod function;
mod headers;
mod includes;
mod module;
mod names;
mod nvrtc;
mod plan;
mod ptx;
mod route;
mod signature;
mod toolkit;
mod types;
mod variable;

pub use self::compile::{Source, compiler_version};
pub(crate) use self::foreign::{ForeignFunction, Identity, PtxSearch, unload_count};
pub(crate) use self::function::Function;
pub use self::headers::HEADER;
pub(crate) use self::module::Module;
pub use self::module::ModuleOptions;
pub(crate) use self::names::{brief, distinct_names};
pub(crate) use self::plan::{Access, Binding, INLINE_RESOURCES, Plan, Step};
pub(crate) use self::ptx::{Extract, HandleKind, Place, ReadAs, Side, Word};
pub(crate) use self::route::{LEND_INSTEAD, choice_from_env, choose_route, first_cause, staging_reason};
pub use self::route::{Reason, Report, Route};
pub(crate) use self::types::{ArgKind, Number};
pub(crate) use self::variable::{PendingValues, Variable};
