//! The methods that every bridge has with the same body.

/// Adds them to `Bridge`, beside which `Image`, `Buffer` and `Module` must be named.
macro_rules! verbs {
    () => {
        const _: () = {
            use bytemuck::Pod;
            use $crate::bridge::Graphics;
            use $crate::bridge::subresource::Subresource;
            use $crate::{ModuleOptions, Region, Result, Source, cuda};

            impl Bridge {
                /// The device, as CUDA sees it.
                pub fn cuda_device(&self) -> Result<&cuda::DeviceInfo> {
                    Ok(&self.link()?.context.device)
                }

                /// The stream that resources are lent to.
                pub fn stream(&self) -> Result<&std::sync::Arc<cudarc::driver::CudaStream>> {
                    Ok(self.link()?.context.stream())
                }

                /// [`Bridge::lend`] for work on any stream of the bridge's context, the default stream too.
                ///
                /// That stream starts the work after the graphics work so far, and later graphics work starts
                /// after it. The GPU keeps both orders.
                pub fn lend_to<R: $crate::Lend<Self>, T>(
                    &mut self,
                    stream: &std::sync::Arc<cudarc::driver::CudaStream>,
                    resources: R,
                    work: impl for<'a> FnOnce(&'a std::sync::Arc<cudarc::driver::CudaStream>, R::Lent<'a>) -> Result<T>,
                ) -> Result<T> {
                    let own = self.lend_context()?;
                    let theirs = own.with_stream(stream.clone())?;
                    let mut uses = $crate::kernel::args::Uses::new();
                    let held = resources.hold(&mut uses);
                    own.check(&uses)?;
                    let work = || work(theirs.context.stream(), R::view(&held, &theirs)?);
                    self.handoff(&uses, || own.context.fork_to(&theirs.context, work))
                }

                /// Waits for the graphics work and for every stream in the CUDA context, and frees all that has been
                /// dropped. Otherwise up to 256 MiB of what was lent stays allocated, since CUDA frees only
                /// between kernels.
                pub fn trim(&mut self) -> Result<()> {
                    self.wait()?;
                    self.link().map_or(Ok(()), |link| link.context.free_dropped())
                }

                /// Loads a module from the contents of a PTX, cubin or fatbin file.
                pub fn module(&self, code: impl AsRef<[u8]>) -> Result<Module> {
                    self.module_with(code, &ModuleOptions::default())
                }

                /// Compiles CUDA C++ for this GPU with NVRTC, and loads it.
                pub fn compile(&self, source: &Source) -> Result<Module> {
                    let options = ModuleOptions { name: source.name().into(), ..Default::default() };
                    source.load(self.cuda_device()?.architecture, |ptx| self.module_with(ptx, &options))
                }

                /// Fills level 0 of an image from tightly packed texels, in order with the graphics work.
                pub fn write_image<T: Pod>(&mut self, image: &mut Image, texels: &[T]) -> Result<()> {
                    self.write_region(image, image.desc().region(0), texels)
                }

                /// Fills a region of an image from tightly packed texels, in order with the graphics work.
                pub fn write_region<T: Pod>(&mut self, image: &mut Image, region: Region, texels: &[T]) -> Result<()> {
                    Subresource::of(self, image, region)?.write(self, texels)
                }

                /// Waits for the graphics work, and reads level 0 of an image as tightly packed texels.
                pub fn read_image<T: Pod>(&mut self, image: &Image) -> Result<Vec<T>> {
                    self.read_region(image, image.desc().region(0))
                }

                /// Waits for the graphics work, and reads a region of an image as tightly packed texels.
                pub fn read_region<T: Pod>(&mut self, image: &Image, region: Region) -> Result<Vec<T>> {
                    Subresource::of(self, image, region)?.read(self)
                }

                /// Makes a buffer that holds a copy of `elements`.
                pub fn buffer_from<T: Pod>(&mut self, elements: &[T]) -> Result<Buffer<T>> {
                    let mut buffer = self.buffer(elements.len())?;
                    self.write_buffer(&mut buffer, 0, elements)?;
                    Ok(buffer)
                }

                /// Writes elements from index `first` on, in order with the graphics work.
                pub fn write_buffer<T: Pod>(
                    &mut self,
                    buffer: &mut Buffer<T>,
                    first: usize,
                    elements: &[T],
                ) -> Result<()> {
                    buffer.part(self, first..first.saturating_add(elements.len()))?.write(self, elements)
                }

                /// Waits for the graphics work, and reads a buffer.
                pub fn read_buffer<T: Pod>(&mut self, buffer: &Buffer<T>) -> Result<Vec<T>> {
                    self.read_range(buffer, 0..buffer.len())
                }

                /// Waits for the graphics work, and reads some of a buffer's elements.
                pub fn read_range<T: Pod>(
                    &mut self,
                    buffer: &Buffer<T>,
                    range: std::ops::Range<usize>,
                ) -> Result<Vec<T>> {
                    buffer.part(self, range)?.read(self)
                }
            }
        };
    };
}

pub(crate) use verbs;
