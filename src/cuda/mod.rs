//! The CUDA half: devices, what a loan gives, and external memory and semaphores.

mod array;
mod capture;
mod context;
mod deletion;
pub(crate) mod driver;
mod event;
pub(crate) mod exit;
pub(crate) mod external;
pub(crate) mod graph;
mod lent;
mod linear;
mod node_order;
mod objects;
mod semaphore;
mod texture;
pub(crate) mod virtual_memory;

pub(crate) use self::array::{Array, Direction, Flat};
pub use self::capture::{check_not_capturing, relax_capture_mode};
pub use self::context::Restore;
pub(crate) use self::context::{Borrowed, Context, DEFAULT_TIMEOUT};
pub use self::driver::{DeviceInfo, device_of, devices, driver_version};
pub use self::event::Event;
pub use self::external::{ExternalMemory, MappedBuffer, MappedImage, OsHandle};
pub use self::lent::{LentBuffer, LentBufferMut, LentImage, LentImageMut, Surface, Texture};
pub(crate) use self::linear::{Linear, check_view, read, write};
pub(crate) use self::node_order::NodeOrder;
pub(crate) use self::objects::Owned;
pub use self::semaphore::{ExternalSemaphore, SemaphoreKind};
