//! The CUDA half: devices, what a `lend` closure receives, and external memory and semaphores.

mod array;
mod context;
pub(crate) mod driver;
pub(crate) mod external;
mod lent;
mod linear;
mod objects;
mod semaphore;
mod texture;

pub(crate) use array::{Array, Direction, Flat};
pub(crate) use context::{Borrowed, Context, swap_capture_mode};
pub use driver::{DeviceInfo, devices, driver_version};
pub use external::{ExternalMemory, MappedBuffer, MappedImage, OsHandle};
pub use lent::{LentBuffer, LentBufferMut, LentImage, LentImageMut, Surface, Texture};
pub(crate) use linear::Linear;
pub(crate) use objects::{Marker, Owned};
pub use semaphore::{ExternalSemaphore, SemaphoreKind};
