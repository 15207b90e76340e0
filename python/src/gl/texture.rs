//! A texture of the user's context.

use cuglass::convert::{CudaArray, StreamConverter, Strided};
use cuglass::gl::OpenGl;
use cuglass::{ArrayDesc, Element, Format, ImageDesc, Mapping, Numeric, Rows, Shape, ValueRange};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::{OnDevice, OnThread, as_slice};
use crate::options::name_of;
use crate::report::released;

/// A texture of the current OpenGL context, by its name, such as a moderngl texture's `glo`.
///
/// Row 0 of an array is the bottom of a framebuffer. Close it before the texture is resized or deleted.
#[pyclass(frozen, module = "cuglass")]
pub struct GlTexture {
    /// The converter is loaded by the first write that needs it.
    adopted: OnThread<Option<StreamConverter<OpenGl>>>,
    desc: ImageDesc,
    device: usize,
}

/// The type of the channels of a format that CUDA registers.
fn element_of(format: Format) -> Element {
    let is_signed = matches!(format.numeric(), Numeric::Sint | Numeric::Snorm);
    match (format.numeric() == Numeric::Float, is_signed, format.block_bytes() / format.channels()) {
        (true, _, 2) => Element::F16,
        (true, ..) => Element::F32,
        (_, false, 1) => Element::U8,
        (_, true, 1) => Element::I8,
        (_, false, 2) => Element::U16,
        (_, true, 2) => Element::I16,
        (_, false, _) => Element::U32,
        (_, true, _) => Element::I32,
    }
}

/// An array whose first axes are its height, width and channels.
fn as_picture(array: Strided) -> ArrayDesc {
    let Strided { element, offset, shape: [height, width, channels, _], strides: [row, pixel, channel, _] } = array;
    ArrayDesc::hwc(element, height, width, channels).with_strides(offset, [row, pixel, channel])
}

impl GlTexture {
    fn sizes(&self) -> Vec<usize> {
        let ImageDesc { format, shape, width, height, depth, .. } = self.desc;
        let slices = (shape != Shape::D2).then_some(depth);
        slices.into_iter().chain([height, width, format.channels()]).map(|size| size as usize).collect()
    }

    /// Whether an array of this shape is a picture that can be converted to this texture.
    fn takes_picture(&self, shape: &[usize]) -> bool {
        let ImageDesc { format, width, height, .. } = self.desc;
        let (size, channels) = match *shape {
            [rows, columns] => ([rows, columns], 1),
            [rows, columns, channels] => ([rows, columns], channels),
            _ => return false,
        };
        let fits = size == [height as usize, width as usize] && (1..=format.channels() as usize).contains(&channels);
        fits && self.desc.shape == Shape::D2 && !format.is_integer()
    }
}

#[pymethods]
impl GlTexture {
    #[new]
    fn new(py: Python<'_>, name: u32) -> PyResult<Self> {
        released(py, || {
            let mut found = None;
            let adopted = OnThread::new(|gpu, object| {
                // SAFETY: the manual asks for one object for a name, which is closed before that is deleted.
                let mut image = unsafe { gpu.adopt_texture(name) }?;
                found = Some((*image.desc(), gpu.cuda_device()?.ordinal));
                object.push(&mut image);
                Ok(None)
            })?;
            let (desc, device) = found.expect("the texture has been adopted");
            Ok(Self { adopted, desc, device })
        })
    }

    /// Its height, width and channels, after its slices, layers or faces if it has any.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.sizes())
    }

    /// The name of its channels' type.
    #[getter]
    fn dtype(&self) -> &'static str {
        name_of(element_of(self.desc.format))
    }

    /// Copies level 0 to `out`, or to a new array of PyTorch's or else CuPy's, and gives that.
    #[pyo3(signature = (out=None))]
    fn read<'py>(&self, py: Python<'py>, out: Option<Bound<'py, PyAny>>) -> PyResult<Bound<'py, PyAny>> {
        let (out, mut array) = OnDevice::to_fill(py, out, (element_of(self.desc.format), &self.sizes()), self.device)?;
        let (memory, _) = array.locate();
        let array = &mut array;
        released(py, || {
            self.adopted.with(|adopted| {
                // SAFETY: the array is on this device, and `lend_for` keeps it until the stream has passed the copy.
                adopted.lend_for(array, |stream, lent, _| unsafe {
                    as_slice(stream, memory, |to| lent.image(0)?.copy_to(self.desc.region(0), to, Rows::PACKED))
                })
            })
        })?;
        Ok(out)
    }

    /// Copies an array to level 0. A 2D texture that does not hold integers takes any type and strides, and fewer
    /// channels; floats from 0 to 1 then fill a normalised one.
    fn write(&self, array: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = array.py();
        let mut array = OnDevice::new(array, self.device)?;
        let element = element_of(self.desc.format);
        let sizes = self.sizes();
        let has_shape = array.imported.shape == sizes || [&array.imported.shape[..], &[1]].concat() == sizes;
        let is_copied = array.imported.element == element && has_shape && array.is_packed();
        if !is_copied && !self.takes_picture(&array.imported.shape) {
            return Err(array.mismatch(element, &sizes, ", with no gaps"));
        }
        let (memory, strided) = array.locate();
        let picture = (!is_copied).then(|| CudaArray { memory: memory.clone(), desc: as_picture(strided) });
        let are_floats = element.is_float() && array.imported.element.is_float();
        let mapping =
            Mapping { range: if are_floats { ValueRange::Raw } else { ValueRange::Natural }, ..Default::default() };
        let array = &mut array;
        released(py, || {
            self.adopted.with(|adopted| {
                if picture.is_some() && adopted.extra.is_none() {
                    adopted.extra = Some(StreamConverter::new(&mut adopted.gpu)?);
                }
                // SAFETY: the array is on this device, and `lend_for` keeps it until the stream has passed the work.
                // The texture is lent to that stream, and the mapping finds no range.
                adopted.lend_for(array, |stream, lent, converter| unsafe {
                    let mut image = lent.image_mut(0)?;
                    match picture.as_ref().zip(converter.as_ref()) {
                        Some((picture, converter)) => converter.convert(stream.cu_stream(), picture, &image, &mapping),
                        None => {
                            as_slice(stream, memory, |from| image.copy_from(from, Rows::PACKED, self.desc.region(0)))
                        }
                    }
                })
            })
        })
    }

    /// Gives the texture up. Its context must be current.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        released(py, || self.adopted.close())
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: Bound<'_, PyTuple>) -> PyResult<()> {
        self.close(py)
    }
}
