//! Modules, the packing and checking of arguments, and the choice of route.

pub(crate) mod args;
mod code;
mod compile;
mod fatbin;
mod function;
mod includes;
pub(crate) mod lend;
mod module;
mod nvrtc;
mod plan;
mod ptx;
mod route;

pub use args::{Arg, Args};
pub use compile::{HEADER, Source, compiler_version};
pub(crate) use function::Function;
pub use lend::{Lend, Overwrite, ReadOnly};
pub(crate) use module::Module;
pub use module::ModuleOptions;
pub(crate) use plan::{Argument, Launch, Plan};
pub use route::{Reason, Report, Route};
pub(crate) use route::{choice_from_env, choose_route, staging_reason};
