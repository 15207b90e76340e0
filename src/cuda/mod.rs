//! The CUDA half: devices, what a `lend` closure receives, and external memory and semaphores.

mod array;
mod context;
mod deletion;
pub(crate) mod driver;
pub(crate) mod exit;
pub(crate) mod external;
mod lent;
mod linear;
mod objects;
mod semaphore;
mod texture;

pub(crate) use array::{Array, Direction, Flat};
pub(crate) use context::{Borrowed, Context, DEFAULT_TIMEOUT, Relaxed, check_not_capturing};
pub use driver::{DeviceInfo, device_of, devices, driver_version};
pub use external::{ExternalMemory, MappedBuffer, MappedImage, OsHandle};
pub use lent::{LentBuffer, LentBufferMut, LentImage, LentImageMut, Surface, Texture};
pub(crate) use linear::Linear;
pub(crate) use objects::{Event, Owned};
pub use semaphore::{ExternalSemaphore, SemaphoreKind};
