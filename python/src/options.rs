//! Keyword arguments, as the library's types.

use cuglass::viewer::{Layout, PointBlend, Style, View};
use cuglass::{Colormap, Element, ValueRange};
use dlpark::ffi::{DLDataType, DLDataTypeCode as Code};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Each element with its name in NumPy and its kind in DLPack.
pub const ELEMENTS: [(Element, &str, Code); 15] = [
    (Element::Bool, "bool", Code::BOOL),
    (Element::U8, "uint8", Code::UINT),
    (Element::I8, "int8", Code::INT),
    (Element::U16, "uint16", Code::UINT),
    (Element::I16, "int16", Code::INT),
    (Element::U32, "uint32", Code::UINT),
    (Element::I32, "int32", Code::INT),
    (Element::U64, "uint64", Code::UINT),
    (Element::I64, "int64", Code::INT),
    (Element::F16, "float16", Code::FLOAT),
    (Element::Bf16, "bfloat16", Code::BFLOAT),
    (Element::F32, "float32", Code::FLOAT),
    (Element::F64, "float64", Code::FLOAT),
    (Element::Complex64, "complex64", Code::COMPLEX),
    (Element::Complex128, "complex128", Code::COMPLEX),
];

pub fn name_of(element: Element) -> &'static str {
    ELEMENTS.into_iter().find(|(known, ..)| *known == element).map_or("an unknown type", |(_, name, _)| name)
}

pub fn data_type(element: Element, code: Code) -> DLDataType {
    DLDataType::scalar(code, (element.bytes() * 8) as u8)
}

/// Finds a choice by its name, in any case. `what` names the argument in the error.
pub fn choose<T>(what: &str, name: &str, choices: impl Iterator<Item = (T, String)> + Clone) -> PyResult<T> {
    choices.clone().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|(choice, _)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.map(|(_, name)| name.to_lowercase()).collect();
        PyValueError::new_err(format!("{what} cannot be {name:?}\nhelp: choose from {}", names.join(", ")))
    })
}

/// The element for a name, or for a type or dtype of NumPy, PyTorch, CuPy or JAX.
pub fn element(dtype: &Bound<'_, PyAny>) -> PyResult<Element> {
    let name = dtype.getattr_opt("__name__")?.unwrap_or_else(|| dtype.clone()).str()?.to_string();
    let elements = ELEMENTS.into_iter().map(|(element, name, _)| (element, name.into()));
    choose("dtype", name.strip_prefix("torch.").unwrap_or(&name), elements)
}

pub fn picture(layout: Option<&str>) -> PyResult<View> {
    let layouts = [Layout::Hwc, Layout::Chw, Layout::Nhw].into_iter().map(|layout| (layout, format!("{layout:?}")));
    Ok(View::Picture(layout.map(|name| choose("layout", name, layouts)).transpose()?))
}

pub fn point_blend(name: &str) -> PyResult<PointBlend> {
    let blends = [PointBlend::Mean, PointBlend::Additive, PointBlend::Opaque];
    choose("blend", name, blends.into_iter().map(|blend| (blend, format!("{blend:?}"))))
}

/// The values of `range`.
#[derive(FromPyObject)]
pub enum Range {
    #[pyo3(annotation = "str")]
    Named(String),
    #[pyo3(annotation = "tuple[float | None, float | None]")]
    Ends([Option<f64>; 2]),
}

impl Range {
    fn to_rust(&self) -> PyResult<ValueRange> {
        match self {
            Self::Ends([low, high]) => Ok(ValueRange::Open(*low, *high)),
            Self::Named(name) => {
                let named = [(ValueRange::Open(None, None), "auto".into()), (ValueRange::Centred, "centred".into())];
                choose("range", if name == "centered" { "centred" } else { name }, named.into_iter())
            }
        }
    }
}

pub fn style(range: Option<Range>, log: bool, colormap: Option<&str>) -> PyResult<Style> {
    let range = range.as_ref().map_or(Ok(ValueRange::Auto), Range::to_rust)?;
    let colormap = match colormap {
        None if range == ValueRange::Centred => Colormap::RedBlue,
        None => Colormap::Viridis,
        Some("gray") => Colormap::Grey,
        Some(name) => choose("colormap", name, Colormap::ALL.iter().map(|&map| (map, format!("{map:?}"))))?,
    };
    Ok(Style { range, log, colormap, ..Default::default() })
}

/// The values of `serve`.
#[derive(FromPyObject)]
pub enum Serve {
    #[pyo3(annotation = "bool")]
    Switch(bool),
    #[pyo3(annotation = "int")]
    Port(i64),
    #[pyo3(annotation = "str")]
    Place(String),
}

impl Serve {
    pub fn place(self) -> Option<String> {
        match self {
            Self::Switch(is_on) => is_on.then(|| "auto".into()),
            Self::Port(port) => Some(format!("127.0.0.1:{port}")),
            Self::Place(place) => Some(place),
        }
    }
}
