//! Keyword arguments, as the library's types.

use cuglass::viewer::{Layout, PointBlend, Style, View};
use cuglass::{Colormap, Element, ValueRange};
use dlpark::ffi::{DLDataType, DLDataTypeCode as Code};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Each element with its name in NumPy and its kind in DLPack.
pub const ELEMENTS: [(Element, &str, Code); 7] = [
    (Element::Bool, "bool", Code::BOOL),
    (Element::U8, "uint8", Code::UINT),
    (Element::U16, "uint16", Code::UINT),
    (Element::F16, "float16", Code::FLOAT),
    (Element::Bf16, "bfloat16", Code::BFLOAT),
    (Element::F32, "float32", Code::FLOAT),
    (Element::F64, "float64", Code::FLOAT),
];

pub fn data_type(element: Element, code: Code) -> DLDataType {
    DLDataType::scalar(code, element.bytes() as u8 * 8)
}

/// Finds a choice by its name, in any case. `what` names the argument in the error.
pub fn choose<T>(what: &str, name: &str, choices: impl Iterator<Item = (T, String)> + Clone) -> PyResult<T> {
    choices.clone().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|(choice, _)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.map(|(_, name)| name.to_lowercase()).collect();
        PyValueError::new_err(format!("{what} cannot be {name:?}\nhelp: choose from {}", names.join(", ")))
    })
}

pub fn picture(layout: Option<&str>) -> PyResult<View> {
    let layouts = [Layout::Hwc, Layout::Chw].into_iter().map(|layout| (layout, format!("{layout:?}")));
    Ok(View::Picture(layout.map(|name| choose("layout", name, layouts)).transpose()?))
}

pub fn point_blend(name: &str) -> PyResult<PointBlend> {
    let blends = [PointBlend::Mean, PointBlend::Additive, PointBlend::Opaque];
    choose("blend", name, blends.into_iter().map(|blend| (blend, format!("{blend:?}"))))
}

pub fn style(range: Option<[f64; 2]>, colormap: &str) -> PyResult<Style> {
    let colormaps = Colormap::ALL.iter().map(|&map| (map, format!("{map:?}")));
    Ok(Style {
        range: range.map_or(ValueRange::Auto, |[low, high]| ValueRange::Fixed(low, high)),
        colormap: choose("colormap", if colormap == "gray" { "grey" } else { colormap }, colormaps)?,
        ..Default::default()
    })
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
