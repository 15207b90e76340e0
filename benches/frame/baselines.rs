//! The frames that one would write by hand, on ash and the CUDA driver alone.

use std::ffi::c_void;
use std::mem::zeroed;
use std::ptr::null_mut;

use cuglass::ash::{khr, vk};
use cuglass::cudarc::driver::{CudaStream, sys};
use cuglass::viewer::pipeline::{Binding, Pipeline};
use cuglass::vulkan::Host;
use support::plain::{self, PlainImage};
use support::shaders::{self, spirv};

use crate::renderer::Renderer;
use crate::routes::Setup;
use crate::{Case, Draws};

struct Shader {
    renderer: Renderer,
    fill: Pipeline,
    _image: PlainImage,
    size: [u32; 2],
}

pub fn shader(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let image = PlainImage::new(&setup.host, plain::rgba8(width, height), false, vk::ImageLayout::GENERAL);
    // SAFETY: the image suits both shaders, and is dropped after them.
    unsafe {
        let fill =
            Pipeline::compute(&setup.host.device, &spirv(shaders::FILL), &[Binding::Storage(image.view)]).unwrap();
        Box::new(Shader {
            renderer: Renderer::new(&setup.host, &[image.view]),
            fill,
            _image: image,
            size: [width, height],
        })
    }
}

impl Case for Shader {
    fn frame(&mut self, number: u32) {
        let commands = self.renderer.begin();
        let device = self.renderer.device();
        let [width, height] = self.size;
        let draw = vk::PipelineStageFlags::FRAGMENT_SHADER;
        let compute = vk::PipelineStageFlags::COMPUTE_SHADER;
        let written = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::SHADER_READ);
        // SAFETY: the command buffer is recording.
        unsafe {
            device.cmd_pipeline_barrier(commands, draw, compute, Default::default(), &[], &[], &[]);
            self.fill.run(commands, &[number, width, height], |device| {
                device.cmd_dispatch(commands, width.div_ceil(32), height.div_ceil(8), 1)
            });
            device.cmd_pipeline_barrier(commands, compute, draw, Default::default(), &[written], &[], &[]);
        }
        self.renderer.draw(number);
        self.renderer.submit(None);
    }

    fn renderer(&mut self) -> &mut dyn Draws {
        &mut self.renderer
    }
}

struct RawSemaphores<Work> {
    renderer: Renderer,
    imported: Imported,
    image: PlainImage,
    stream: std::sync::Arc<CudaStream>,
    work: Work,
    filled: (vk::Semaphore, sys::CUexternalSemaphore),
    drawn: (vk::Semaphore, sys::CUexternalSemaphore),
}

/// # Safety
/// The CUDA context is current.
unsafe fn timeline(host: &Host) -> (vk::Semaphore, sys::CUexternalSemaphore) {
    let handle_type = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
    let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(handle_type);
    // SAFETY: the device has the extension, and CUDA takes over the descriptor.
    unsafe {
        let semaphore = host
            .device
            .create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind).push_next(&mut export), None)
            .unwrap();
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(semaphore).handle_type(handle_type);
        let fd = khr::external_semaphore_fd::Device::new(&host.instance, &host.device).get_semaphore_fd(&info).unwrap();
        let type_ = sys::CUexternalSemaphoreHandleType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD;
        let mut desc =
            sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC { type_, handle: zeroed(), flags: 0, reserved: [0; 16] };
        desc.handle.fd = fd;
        let mut imported = null_mut();
        sys::cuImportExternalSemaphore(&mut imported, &desc).result().unwrap();
        (semaphore, imported)
    }
}

/// An image in CUDA. It must be idle when it is dropped, with the context current.
pub struct Imported {
    memory: sys::CUexternalMemory,
    array: sys::CUmipmappedArray,
    surface: sys::CUsurfObject,
}

impl Drop for Imported {
    fn drop(&mut self) {
        // SAFETY: the image is idle.
        unsafe {
            sys::cuSurfObjectDestroy(self.surface);
            sys::cuMipmappedArrayDestroy(self.array);
            sys::cuDestroyExternalMemory(self.memory);
        }
    }
}

pub fn import(setup: &Setup, image: &PlainImage, width: u32, height: u32) -> Imported {
    let host = &setup.host;
    setup.stream.context().bind_to_thread().unwrap();
    let mut memory = null_mut();
    let mut array = null_mut();
    let mut surface = 0;
    // SAFETY: the context is current, and the descriptions are those of the image.
    unsafe {
        let info = vk::MemoryGetFdInfoKHR::default()
            .memory(image.memory)
            .handle_type(vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD);
        let type_ = sys::CUexternalMemoryHandleType::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD;
        let flags = sys::CUDA_EXTERNAL_MEMORY_DEDICATED;
        let mut desc = sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
            type_,
            handle: zeroed(),
            size: image.size,
            flags,
            reserved: [0; 16],
        };
        desc.handle.fd =
            khr::external_memory_fd::Device::new(&host.instance, &host.device).get_memory_fd(&info).unwrap();
        sys::cuImportExternalMemory(&mut memory, &desc).result().unwrap();
        let shape = sys::CUDA_ARRAY3D_DESCRIPTOR {
            Width: width as usize,
            Height: height as usize,
            Depth: 0,
            Format: sys::CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8,
            NumChannels: 4,
            Flags: sys::CUDA_ARRAY3D_SURFACE_LDST | sys::CUDA_ARRAY3D_COLOR_ATTACHMENT,
        };
        let mapping = sys::CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC {
            offset: 0,
            arrayDesc: shape,
            numLevels: 1,
            reserved: [0; 16],
        };
        sys::cuExternalMemoryGetMappedMipmappedArray(&mut array, memory, &mapping).result().unwrap();
        let mut resource: sys::CUDA_RESOURCE_DESC = zeroed();
        sys::cuMipmappedArrayGetLevel(&mut resource.res.array.hArray, array, 0).result().unwrap();
        sys::cuSurfObjectCreate(&mut surface, &resource).result().unwrap();
    }
    Imported { memory, array, surface }
}

pub fn raw_semaphores(setup: &Setup, width: u32, height: u32) -> Box<dyn Case> {
    let fill = setup.fill();
    with_semaphores(setup, width, height, move |stream, mut surface, mut number| {
        let mut size = [width, height];
        let mut params: [*mut c_void; 4] =
            [(&raw mut surface).cast(), (&raw mut size[0]).cast(), (&raw mut size[1]).cast(), (&raw mut number).cast()];
        let x = width.div_ceil(32);
        let y = height.div_ceil(8);
        // SAFETY: the context is current, and these are the kernel's arguments.
        unsafe {
            sys::cuLaunchKernel(fill.cu_function(), x, y, 1, 32, 8, 1, 0, stream, params.as_mut_ptr(), null_mut())
        }
        .result()
        .unwrap();
    })
}

/// A frame in which `work` fills a surface with a number, between a wait and a signal. The context is current for it.
pub fn with_semaphores(
    setup: &Setup,
    width: u32,
    height: u32,
    work: impl FnMut(sys::CUstream, sys::CUsurfObject, u32) + 'static,
) -> Box<dyn Case> {
    let host = &setup.host;
    let stream = setup.stream.clone();
    let image = PlainImage::new(host, plain::rgba8(width, height), true, vk::ImageLayout::GENERAL);
    let imported = import(setup, &image, width, height);
    // SAFETY: the context is current, and the image is dropped after the renderer.
    let (renderer, filled, drawn) = unsafe { (Renderer::new(host, &[image.view]), timeline(host), timeline(host)) };
    Box::new(RawSemaphores { renderer, imported, image, stream, work, filled, drawn })
}

impl<Work: FnMut(sys::CUstream, sys::CUsurfObject, u32)> Case for RawSemaphores<Work> {
    fn frame(&mut self, number: u32) {
        let commands = self.renderer.begin();
        let stream = self.stream.cu_stream();
        let value = u64::from(number);
        let draw = vk::PipelineStageFlags::FRAGMENT_SHADER;
        let read = vk::AccessFlags::SHADER_READ;
        let transfer = |from, to| {
            let barrier = plain::transition(self.image.raw, vk::ImageLayout::GENERAL, vk::ImageLayout::GENERAL);
            [barrier
                .src_access_mask(Default::default())
                .dst_access_mask(read)
                .src_queue_family_index(from)
                .dst_queue_family_index(to)]
        };
        // SAFETY: the context is current, and frames are numbered from 1.
        unsafe {
            let (mut wait, mut signal): (
                sys::CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS,
                sys::CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
            ) = zeroed();
            wait.params.fence.value = value - 1;
            signal.params.fence.value = value;
            sys::cuWaitExternalSemaphoresAsync(&self.drawn.1, &wait, 1, stream).result().unwrap();
            (self.work)(stream, self.imported.surface, number);
            sys::cuSignalExternalSemaphoresAsync(&self.filled.1, &signal, 1, stream).result().unwrap();

            let device = self.renderer.device();
            device.cmd_pipeline_barrier(
                commands,
                draw,
                draw,
                Default::default(),
                &[],
                &[],
                &transfer(vk::QUEUE_FAMILY_EXTERNAL, 0),
            );
            self.renderer.draw(number);
            device.cmd_pipeline_barrier(
                commands,
                draw,
                draw,
                Default::default(),
                &[],
                &[],
                &transfer(0, vk::QUEUE_FAMILY_EXTERNAL),
            );
        }
        self.renderer.submit(Some([(self.filled.0, value), (self.drawn.0, value)]));
    }

    fn renderer(&mut self) -> &mut dyn Draws {
        &mut self.renderer
    }
}

impl<Work> Drop for RawSemaphores<Work> {
    fn drop(&mut self) {
        self.renderer.finish();
        // SAFETY: the last draw, which followed the last kernel, has completed.
        unsafe {
            for (in_vulkan, in_cuda) in [self.filled, self.drawn] {
                sys::cuDestroyExternalSemaphore(in_cuda);
                self.renderer.device().destroy_semaphore(in_vulkan, None);
            }
        }
    }
}
