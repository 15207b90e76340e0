//! Modules, the packing and checking of arguments, and the choice of route.

mod code;
mod compile;
mod fatbin;
mod function;
mod includes;
mod module;
mod nvrtc;
mod plan;
mod ptx;
mod route;

pub use self::compile::{HEADER, Source, compiler_version};
pub(crate) use self::function::{ArgKind, Function};
pub(crate) use self::module::Module;
pub use self::module::ModuleOptions;
pub(crate) use self::plan::{Access, Argument, INLINE_RESOURCES, Launch, Plan};
pub use self::route::{Reason, Report, Route};
pub(crate) use self::route::{choice_from_env, choose_route, staging_reason};
