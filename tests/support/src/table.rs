//! What each format supports. The GPU tests hold the library to this, and a logic test holds the manual.

use cuglass::{Format, ImageDesc, Packing, Shape};

pub fn has_surface(format: Format) -> bool {
    format.packing() != Packing::Block && (has_texture_on_every_route(format) || format == Format::Rg11b10Float)
}

/// The others have tests of their own.
pub fn has_texture_on_every_route(format: Format) -> bool {
    !(format.has_stencil() || matches!(format, Format::Rg11b10Float | Format::Depth24Unorm))
}

/// An image of odd size with every mip level.
pub fn odd_image(format: Format, shape: Shape) -> ImageDesc {
    match shape {
        Shape::D1 => ImageDesc::line(format, 333),
        Shape::D2 => ImageDesc::new(format, 133, 71),
        Shape::D3 => ImageDesc::volume(format, 19, 13, 11),
        Shape::Layered1D => ImageDesc::line(format, 45).with_layers(3),
        Shape::Layered2D => ImageDesc::new(format, 37, 21).with_layers(3),
        Shape::Cube => ImageDesc::cube(format, 21),
        _ => ImageDesc::cube(format, 11).with_layers(2),
    }
    .mipmapped()
}

/// One row for each run of formats that support the same things.
pub fn markdown() -> String {
    let support = |format: Format| {
        let shapes: Vec<_> = Shape::ALL
            .iter()
            .filter(|&&shape| odd_image(format, shape).check().is_ok())
            .map(|shape| format!("{shape:?}"))
            .collect();
        let shapes = if shapes.len() == Shape::ALL.len() { "all".into() } else { shapes.join(", ") };
        let surface = if has_surface(format) { "every route" } else { "no" };
        let texture = if has_texture_on_every_route(format) { "every route" } else { "recorded" };
        format!("{shapes} | {texture} | {surface}")
    };
    let mut table = "| formats | shapes | texture | surface |\n|---|---|---|---|\n".to_owned();
    for run in Format::ALL.chunk_by(|&a, &b| support(a) == support(b)) {
        let names: Vec<_> = run.iter().map(|format| format!("`{format:?}`")).collect();
        table += &format!("| {} | {} |\n", names.join(", "), support(run[0]));
    }
    table
}

/// Whether CUDA registers such an OpenGL texture. Its documents leave out sRGB, which driver 580 takes.
pub fn is_registered(format: Format, shape: Shape) -> bool {
    let shaped = matches!(shape, Shape::D2 | Shape::D3 | Shape::Layered2D | Shape::Cube);
    shaped && format.packing() == Packing::Rgba && format.numeric() != cuglass::Numeric::Snorm
}
