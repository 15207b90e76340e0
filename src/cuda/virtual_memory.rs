//! Memory that CUDA allocates for another API to import, and maps at an address of our choice.

use std::mem::MaybeUninit;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdeviceptr, CUmemGenericAllocationHandle};

use super::driver::{cu, cu_get};
use super::{Context, OsHandle, Owned};
use crate::error::{Result, error};

/// CUDA takes a wish for an address only at a multiple of this.
pub(crate) const RESERVATION_STEP: u64 = 32 << 20;

const HANDLE_TYPE: sys::CUmemAllocationHandleType = match cfg!(windows) {
    true => sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_WIN32,
    false => sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
};

/// A range of addresses, by its start and size.
type Span = (CUdeviceptr, usize);

/// Addresses that nothing else in the process will get.
pub(crate) struct Reservation(Owned<Span>);

impl Reservation {
    /// Reserves exactly these addresses, or gives `None` if some are taken.
    pub fn at(context: &Arc<Context>, address: CUdeviceptr, size: u64) -> Result<Option<Self>> {
        let _current = context.enter_relaxed()?;
        let size = size as usize;
        // SAFETY: the context is current. The range is new, and a mapping in it is dropped before it.
        let reserved = unsafe {
            let start = cu_get!(cuMemAddressReserve(size, 0, address, 0))?;
            Owned::new(context, (start, size), |(start, size)| sys::cuMemAddressFree(start, size))
        };
        Ok((reserved.raw.0 == address).then_some(Self(reserved)))
    }
}

/// Device memory at the start of a reservation. Drop it only once the GPU is done with it.
pub(crate) struct Mapping {
    _mapped: Owned<Span>,
    _reservation: Reservation,
}

impl Mapping {
    /// Allocates and maps memory with undefined contents, and gives a handle for importing it too. The size is a
    /// multiple of 2 MiB, and fits in the reservation.
    pub fn allocate(reservation: Reservation, size: u64) -> Result<(Self, OsHandle)> {
        let context = &reservation.0.context;
        let (address, _) = reservation.0.raw;
        let size = size as usize;
        let _current = context.enter_relaxed()?;
        // SAFETY: the context is current, and zero is valid for every field of the two structs. Each object is new.
        // The mapping keeps the memory alive once its handle is released.
        unsafe {
            let mut access: sys::CUmemAccessDesc = std::mem::zeroed();
            access.flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
            access.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            // The device's number follows the type. Recent toolkits declare it inside a union.
            (&raw mut access.location).cast::<i32>().add(1).write(context.device.ordinal as i32);
            let mut properties: sys::CUmemAllocationProp = std::mem::zeroed();
            properties.type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.requestedHandleTypes = HANDLE_TYPE;
            properties.location = access.location;

            let memory = Owned::new(context, cu_get!(cuMemCreate(size, &properties, 0))?, sys::cuMemRelease);
            cu!(cuMemMap(address, size, 0, memory.raw, 0))?;
            let mapped = Owned::new(context, (address, size), |(start, size)| sys::cuMemUnmap(start, size));
            cu!(cuMemSetAccess(address, size, &access, 1))?;
            let handle = export_handle(memory.raw)?;
            Ok((Self { _mapped: mapped, _reservation: reservation }, handle))
        }
    }
}

/// # Safety
/// The allocation is alive, and a context is current.
unsafe fn export_handle(allocation: CUmemGenericAllocationHandle) -> Result<OsHandle> {
    let mut exported = MaybeUninit::<OsHandle>::uninit();
    // SAFETY: the driver writes one handle of this kind, and an `OsHandle` has the layout of the system's handle.
    // Once the call has succeeded, the handle is valid, new and ours.
    unsafe {
        cu!(cuMemExportToShareableHandle(exported.as_mut_ptr().cast(), allocation, HANDLE_TYPE, 0))?;
        Ok(exported.assume_init())
    }
}

/// A handle for importing an allocation of the user's.
///
/// # Safety
/// The allocation is alive.
pub(crate) unsafe fn export(context: &Context, allocation: CUmemGenericAllocationHandle) -> Result<OsHandle> {
    let _current = context.enter()?;
    // SAFETY: the caller vouches for the allocation, and the context is current.
    unsafe { export_handle(allocation) }.map_err(|cause| {
        error!(MissingUsage, "the CUDA allocation cannot be exported: {}", cause.problem();
            "pass {HANDLE_TYPE:?} to cuMemCreate in requestedHandleTypes")
    })
}
