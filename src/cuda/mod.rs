//! The CUDA half: devices, what a `lend` closure receives, and external memory and semaphores.

mod array;
mod context;
pub(crate) mod driver;
pub(crate) mod external;
mod lent;
mod linear;
mod texture;

pub(crate) use array::{Array, Direction, Flat};
pub(crate) use context::{Borrowed, Context, Marker, Owned};
pub use driver::{DeviceInfo, devices, driver_version};
pub use external::{ExternalMemory, ExternalSemaphore, MappedBuffer, MappedImage, OsHandle, SemaphoreKind};
pub use lent::{LentBuffer, LentBufferMut, LentImage, LentImageMut, Surface, Texture};
pub(crate) use linear::Linear;
