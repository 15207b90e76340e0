//! The types of an array's numbers.

/// The type of an array's numbers. The kernels and the viewer's shaders know these by value.
///
/// A type's natural range runs from 0 to [`Element::natural_top`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Element {
    /// `u8`.
    U8 = 0,
    /// `u16`.
    U16 = 1,
    /// IEEE half precision.
    F16 = 2,
    /// The upper half of an `f32`.
    Bf16 = 3,
    /// `f32`.
    F32 = 4,
    /// `f64`, which keeps its detail at any offset and scale.
    F64 = 5,
    /// A byte that is 0 or 1.
    Bool = 6,
    /// `i8`.
    I8 = 7,
    /// `i16`.
    I16 = 8,
    /// `i32`.
    I32 = 9,
    /// `u32`.
    U32 = 10,
    /// `i64`, which is read with the precision of an `f64`.
    I64 = 11,
    /// `u64`, which is read with the precision of an `f64`.
    U64 = 12,
    /// A real and an imaginary `f32`. Its value is its magnitude.
    Complex64 = 13,
    /// A real and an imaginary `f64`. Its value is its magnitude.
    Complex128 = 14,
}

impl Element {
    /// Its size in bytes.
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 | Self::Bool => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 | Self::Complex64 => 8,
            Self::Complex128 => 16,
        }
    }

    /// The type of the two parts of a complex number, or else this type.
    pub fn real(self) -> Self {
        match self {
            Self::Complex64 => Self::F32,
            Self::Complex128 => Self::F64,
            real => real,
        }
    }

    /// Whether it is a pair of a real and an imaginary part.
    pub fn is_complex(self) -> bool {
        self.real() != self
    }

    /// Whether it is made of floats, and so has NaN.
    pub fn is_float(self) -> bool {
        matches!(self.real(), Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// The value that stands for full brightness: 1 for floats and `Bool`, 65,535 for `U16`, 127 for `I8`, and 255 for
    /// the other integers.
    pub fn natural_top(self) -> f32 {
        match self {
            Self::U16 => 65535.0,
            Self::I8 => 127.0,
            _ if self.is_float() || self == Self::Bool => 1.0,
            _ => 255.0,
        }
    }

    /// The type as the kernels read it.
    pub(super) fn in_kernels(self) -> Self {
        if self == Self::Bool { Self::U8 } else { self }
    }

    /// Whether the kernels read it as an `f64`. The types that pictures usually have are read as `f32`, which is faster.
    pub(super) fn is_read_as_double(self) -> bool {
        !matches!(self.in_kernels(), Self::U8 | Self::U16 | Self::F16 | Self::Bf16 | Self::F32)
    }
}
