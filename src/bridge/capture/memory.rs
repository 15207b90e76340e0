//! Captured memsets and copies as recorded kernels, which need cheaper barriers than transfer commands do.

use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::{CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUarray, CUmemorytype};

use super::launch::unlisted;
use super::listed::Listed;
use crate::bridge::copy::copy_launch;
use crate::bridge::{Api, Backend, Bridge, ImageRef, Kernel, Plan, Value};
use crate::cuda::Direction;
use crate::error::{Result, ensure, error};
use crate::kernel::Access;
use crate::param::ImageView;
use crate::{LaunchConfig, Region, Route};

const PTX: &str = include_str!("../../../kernels/rows.ptx");
/// `PIECE` in kernels/rows.cu.
const PIECE_BYTES: u64 = 16;
const BLOCK_THREADS: u32 = 256;
/// Past this, each thread takes several pieces.
const MOST_BLOCKS: u64 = 1 << 20;

/// `Rows` in kernels/rows.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rows {
    start: u64,
    row_pitch: u64,
    slice_pitch: u64,
}

/// `Extent` in kernels/rows.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Extent {
    width: u64,
    height: u64,
    depth: u64,
    pieces: u64,
}

impl Extent {
    fn new(width: usize, height: usize, depth: usize) -> Self {
        let width = width as u64;
        Self { width, height: height as u64, depth: depth as u64, pieces: width.div_ceil(PIECE_BYTES) + 1 }
    }

    fn grid(&self) -> LaunchConfig {
        let threads = self.pieces.saturating_mul(self.height).saturating_mul(self.depth);
        let blocks = threads.div_ceil(BLOCK_THREADS.into()).clamp(1, MOST_BLOCKS) as u32;
        LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (BLOCK_THREADS, 1, 1), shared_mem_bytes: 0 }
    }

    /// The bytes from the start of the first row to the end of the last.
    fn span(&self, rows: &Rows) -> u64 {
        let last_slice = rows.slice_pitch.saturating_mul(self.depth.saturating_sub(1));
        let last_row = rows.row_pitch.saturating_mul(self.height.saturating_sub(1));
        last_slice.saturating_add(last_row).saturating_add(self.width)
    }
}

/// One end of a copy, as CUDA describes it.
struct End {
    kind: CUmemorytype,
    address: u64,
    array: CUarray,
    /// In bytes, rows and slices.
    origin: [usize; 3],
    pitch: usize,
    height: usize,
}

/// A memset or a copy that has been checked to lie in the capture's resources.
pub(super) enum Transfer<'a, B: Backend> {
    Fill { to: Rows, extent: Extent, pattern: u32 },
    Copy { to: Rows, extent: Extent, from: Rows },
    Image { direction: Direction, image: &'a ImageRef<B>, region: Region, rows: Rows },
}

/// Checks that rows lie in one of the capture's buffers. `subject` ends in a verb.
fn check_rows<B: Backend>(
    backend: &B,
    listed: &Listed<'_, B>,
    rows: Rows,
    extent: &Extent,
    subject: &str,
) -> Result<Rows> {
    match listed.holds(rows.start, extent.span(&rows)) {
        true => Ok(rows),
        false => Err(unlisted(backend, subject, rows.start)),
    }
}

impl End {
    fn rows<B: Backend>(&self, backend: &B, listed: &Listed<'_, B>, extent: &Extent, subject: &str) -> Result<Rows> {
        ensure!(self.kind != CUmemorytype::CU_MEMORYTYPE_HOST, RouteUnavailable, "{subject} host memory";
            "move it outside the capture, to `write_buffer` or `read_buffer`");
        let [x, y, z] = self.origin.map(|along| along as u64);
        let row_pitch = self.pitch as u64;
        let slice_pitch = row_pitch.saturating_mul(self.height as u64);
        let offset = slice_pitch.saturating_mul(z).saturating_add(row_pitch.saturating_mul(y)).saturating_add(x);
        let rows = Rows { start: self.address.saturating_add(offset), row_pitch, slice_pitch };
        check_rows(backend, listed, rows, extent, subject)
    }
}

impl<'a, B: Backend> Transfer<'a, B> {
    pub fn of_memset(backend: &B, listed: &Listed<'a, B>, memset: &CUDA_MEMSET_NODE_PARAMS) -> Result<Self> {
        let pattern = match memset.elementSize {
            1 => (memset.value & 0xff) * 0x0101_0101,
            2 => (memset.value & 0xffff) * 0x0001_0001,
            _ => memset.value,
        };
        let extent = Extent::new(memset.width.saturating_mul(memset.elementSize as usize), memset.height, 1);
        let rows = Rows { start: memset.dst, row_pitch: memset.pitch as u64, slice_pitch: 0 };
        Ok(Self::Fill { to: check_rows(backend, listed, rows, &extent, "a memset writes to")?, extent, pattern })
    }

    pub fn of_memcpy(backend: &B, listed: &Listed<'a, B>, copy: &CUDA_MEMCPY3D) -> Result<Self> {
        let from = End {
            kind: copy.srcMemoryType,
            address: copy.srcDevice,
            array: copy.srcArray,
            origin: [copy.srcXInBytes, copy.srcY, copy.srcZ],
            pitch: copy.srcPitch,
            height: copy.srcHeight,
        };
        let to = End {
            kind: copy.dstMemoryType,
            address: copy.dstDevice,
            array: copy.dstArray,
            origin: [copy.dstXInBytes, copy.dstY, copy.dstZ],
            pitch: copy.dstPitch,
            height: copy.dstHeight,
        };
        let extent = Extent::new(copy.WidthInBytes, copy.Height, copy.Depth);
        let source = || from.rows(backend, listed, &extent, "a copy reads");
        let destination = || to.rows(backend, listed, &extent, "a copy writes to");
        match [&from, &to].map(|end| end.kind == CUmemorytype::CU_MEMORYTYPE_ARRAY) {
            [false, false] => Ok(Self::Copy { from: source()?, to: destination()?, extent }),
            [false, true] => Self::of_image_copy(listed, Direction::In, &to, source()?, &extent),
            [true, false] => Self::of_image_copy(listed, Direction::Out, &from, destination()?, &extent),
            [true, true] => {
                Err(error!(RouteUnavailable, "a copy goes from one array to another"; "copy through a buffer"))
            }
        }
    }

    fn of_image_copy(
        listed: &Listed<'a, B>,
        direction: Direction,
        array: &End,
        rows: Rows,
        extent: &Extent,
    ) -> Result<Self> {
        let (image, level) = listed.level_of(array.array)?.ok_or_else(|| {
            error!(RouteUnavailable, "a copy uses an array that only CUDA has";
                "take it from an image that is among the capture's resources")
        })?;
        let desc = B::image_desc(image);
        let texel = u64::from(desc.format.block_bytes());
        let [x, y, z] = array.origin.map(|along| along as u64);
        let narrow = |along: u64| u32::try_from(along).unwrap_or(u32::MAX);
        let region = Region {
            level,
            origin: [x / texel, y, z].map(narrow),
            extent: [extent.width / texel, extent.height, extent.depth].map(narrow),
        };
        let is_aligned = [x, extent.width, rows.start, rows.row_pitch].iter().all(|bytes| bytes.is_multiple_of(texel));
        let is_packed = extent.depth == 1 || rows.slice_pitch == rows.row_pitch * extent.height;
        let fits = desc.check_surface(level).and(desc.check_region(&region)).is_ok();
        ensure!(is_aligned && is_packed && fits, RouteUnavailable,
            "a copy between a buffer and a {:?} image cannot be done by a kernel", desc.format;
            "use an image that can be a surface, rows of whole and aligned texels, and slices with no gap between them");
        Ok(Self::Image { direction, image, region, rows })
    }

    pub fn add_to<A: Api<Backend = B>>(&self, plan: &mut Plan<B>, gpu: &mut Bridge<A>) -> Result<()> {
        match *self {
            Self::Fill { to, extent, pattern } => {
                with_kernels(gpu, |kernels| kernels.fill.add_recorded(plan, extent.grid(), &(to, extent, pattern)))
            }
            Self::Copy { to, extent, from } => {
                with_kernels(gpu, |kernels| kernels.copy.add_recorded(plan, extent.grid(), &(to, extent, from)))
            }
            Self::Image { direction, image, region, rows } => {
                let (grid, params) = copy_launch(direction, region, 0, rows.row_pitch);
                let surface = Value::<B>::Image(image, ImageView::Surface(region.level), Access::ReadWrite);
                gpu.copy_kernel()?.add_recorded(plan, grid, &(surface, rows.start, params))
            }
        }
    }
}

/// The kernels of kernels/rows.cu, as the bridge caches them.
struct RowKernels<A: Api> {
    fill: Kernel<A>,
    copy: Kernel<A>,
}

fn with_kernels<A: Api>(gpu: &mut Bridge<A>, work: impl FnOnce(&RowKernels<A>) -> Result<()>) -> Result<()> {
    let load = |gpu: &mut Bridge<A>| {
        let module = gpu.own_module(PTX, "the memsets and copies", Some(Route::Recorded))?;
        Ok(RowKernels { fill: module.kernel("fill_rows")?, copy: module.kernel("copy_rows")? })
    };
    gpu.with_cached(load, |_, kernels| work(kernels))
}
