//! What is passed for a parameter, and whether that suits the type which the kernel's C++ name gives it.

use std::any::TypeId;

/// A kind of number. Integers of one size pass for each other, as they do in C++.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Integer,
    F32,
    F64,
}

impl Number {
    /// The kind of a Rust type, if it is one plain number.
    pub(crate) fn of<T: 'static>() -> Option<Self> {
        let id = TypeId::of::<T>();
        let wide_integers = [
            TypeId::of::<i32>(),
            TypeId::of::<u32>(),
            TypeId::of::<i64>(),
            TypeId::of::<u64>(),
            TypeId::of::<isize>(),
            TypeId::of::<usize>(),
        ];
        if id == TypeId::of::<f32>() {
            Some(Self::F32)
        } else if id == TypeId::of::<f64>() {
            Some(Self::F64)
        } else {
            wide_integers.contains(&id).then_some(Self::Integer)
        }
    }

    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Integer => "an integer",
            Self::F32 => "an f32",
            Self::F64 => "an f64",
        }
    }
}

/// What is passed for a parameter, as far as the checks depend on that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgKind {
    /// A value of this many bytes, which may be known to be a number.
    Bytes(usize, Option<Number>),
    Surface,
    Texture,
    /// An address this many bytes into a buffer.
    Buffer(u64),
}

impl ArgKind {
    /// Its size as a value or, for a resource, as the kernel header's struct.
    pub(crate) fn full_size(self) -> usize {
        match self {
            Self::Bytes(size, _) => size,
            Self::Surface => 24,
            Self::Texture => 32,
            Self::Buffer(_) => 16,
        }
    }

    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Bytes(_, number) => number.map_or("a value", Number::describe),
            Self::Surface => "a surface (cudaSurfaceObject_t or cuglass::Surface)",
            Self::Texture => "a texture (cudaTextureObject_t or cuglass::Texture)",
            Self::Buffer(_) => "a buffer (a pointer or cuglass::Span)",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Number(Number),
    /// An unsigned 64-bit integer, as CUDA's texture objects, surface objects and `CUdeviceptr` are.
    Handle,
    /// One of CUDA's vectors, such as `float2`.
    Vector,
    Pointer,
    Span,
    Surface,
    Texture,
    /// A struct, an enum, or a name that stands for another type.
    Other,
}

/// The C++ type of a parameter.
#[derive(Clone, Debug)]
pub(super) struct ParamType {
    pub name: String,
    class: Class,
    /// The alignment of what it points to, or 1 if that is not known.
    pub pointee_align: u64,
}

/// The size and kind of a built-in number type.
fn scalar(name: &str) -> Option<(u64, Number)> {
    Some(match name.trim_start_matches("unsigned ").trim_start_matches("signed ") {
        "char" | "bool" => (1, Number::Integer),
        "short" => (2, Number::Integer),
        "int" => (4, Number::Integer),
        "long" => (size_of::<std::ffi::c_long>() as u64, Number::Integer),
        "long long" | "longlong" => (8, Number::Integer),
        "float" => (4, Number::F32),
        "double" => (8, Number::F64),
        _ => return None,
    })
}

/// The alignment of one of CUDA's vectors.
fn vector_align(name: &str) -> Option<u64> {
    let (channel, _) = scalar(name.strip_suffix(['1', '2', '3', '4'])?.trim_start_matches('u'))?;
    let lanes = if name.ends_with('4') {
        4
    } else if name.ends_with('2') {
        2
    } else {
        1
    };
    Some((channel * lanes).min(16))
}

fn without_qualifiers(name: &str) -> &str {
    let mut name = name.trim();
    while let Some(bare) = [" const", " volatile", " restrict"].iter().find_map(|word| name.strip_suffix(word)) {
        name = bare;
    }
    name
}

impl ParamType {
    /// From the type as the demangler spells it.
    pub fn new(name: String) -> Self {
        let bare = without_qualifiers(&name);
        let in_span = bare.strip_prefix("cuglass::Span<").and_then(|rest| rest.strip_suffix('>'));
        let pointee = bare.strip_suffix('*').or(in_span).map(without_qualifiers);
        let class = match bare {
            "cuglass::Surface" => Class::Surface,
            "cuglass::Texture" => Class::Texture,
            "unsigned long" | "unsigned long long" => Class::Handle,
            _ if in_span.is_some() => Class::Span,
            _ if pointee.is_some() => Class::Pointer,
            _ if vector_align(bare).is_some() => Class::Vector,
            _ => scalar(bare).map_or(Class::Other, |(_, number)| Class::Number(number)),
        };
        let align_of = |pointee: &str| match pointee.ends_with('*') {
            true => Some(8),
            false => scalar(pointee).map(|(size, _)| size).or_else(|| vector_align(pointee)),
        };
        Self { pointee_align: pointee.and_then(align_of).unwrap_or(1), class, name }
    }

    pub fn is_pointer(&self) -> bool {
        self.class == Class::Pointer
    }

    /// Whether it is CUB's `InputValue` of a number, as the first value of an exclusive scan is. That has a flag in its
    /// first byte, and then a union: the number if the flag is clear, and a pointer to it if not.
    pub fn is_cub_input_value(&self) -> bool {
        let Some((template, arguments)) = self.name.split_once('<') else { return false };
        let is_of_a_number = arguments.split_once(',').is_some_and(|(value_type, _)| scalar(value_type).is_some());
        template.starts_with("cub::") && template.ends_with("::detail::InputValue") && is_of_a_number
    }

    /// Whether an argument suits this type, which has `size` bytes. The sizes have been checked.
    pub fn takes(&self, kind: ArgKind, size: usize) -> bool {
        match (kind, self.class) {
            (ArgKind::Bytes(_, Some(given)), Class::Number(wanted)) => given == wanted,
            (ArgKind::Bytes(_, Some(given)), Class::Handle | Class::Pointer) => given == Number::Integer,
            (ArgKind::Bytes(..), _) => true,
            (ArgKind::Surface, Class::Surface) | (ArgKind::Texture, Class::Texture) => true,
            (ArgKind::Buffer(_), Class::Pointer | Class::Span) => true,
            // A struct of eight bytes may wrap a pointer or a handle, as `thrust::device_ptr` does.
            (_, class) => size == 8 && matches!(class, Class::Handle | Class::Other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ArgKind::*;
    use super::*;

    #[test]
    fn each_type_takes_what_it_can_hold_and_nothing_else() {
        let kinds =
            [Bytes(8, None), Bytes(8, Number::of::<u64>()), Bytes(8, Number::of::<f64>()), Buffer(0), Surface, Texture];
        for (name, size, expected) in [
            ("long long", 8, "vi----"),
            ("double", 8, "v-f---"),
            ("unsigned long long", 8, "vi-bst"),
            ("float const* restrict", 8, "vi-b--"),
            ("float2", 8, "vif---"),
            ("thrust::device_ptr<int>", 8, "vifbst"),
            ("Picture", 16, "vif---"),
            ("cuglass::Span<float const>", 16, "vifb--"),
            ("cuglass::Surface", 24, "vif-s-"),
            ("cuglass::Texture", 32, "vif--t"),
        ] {
            let found = ParamType::new(name.into());
            let mark = |(kind, letter)| if found.takes(kind, size) { letter } else { '-' };
            assert_eq!(String::from_iter(kinds.into_iter().zip("vifbst".chars()).map(mark)), expected, "{name}");
        }
    }

    #[test]
    fn only_cubs_input_value_of_a_number_is_taken_for_one() {
        for (name, expected) in [
            ("cub::CUB_300001_SM_750::detail::InputValue<unsigned int, unsigned int*>", true),
            ("cub::detail::InputValue<double, double*>", true),
            ("cub::detail::InputValue<int*, int**>", false),
            ("cub::detail::InputValue<Link, Link*>", false),
            ("cub::Pair<cub::detail::InputValue<int, int*>, int*>", false),
            ("fx::detail::InputValue<int, int*>", false),
        ] {
            assert_eq!(ParamType::new(name.into()).is_cub_input_value(), expected, "{name}");
        }
    }

    #[test]
    fn a_pointer_knows_the_alignment_of_built_in_types() {
        let names =
            ["unsigned char*", "uchar4 const*", "float3*", "double4*", "int**", "cuglass::Span<short2>", "Body*"];
        assert_eq!(names.map(|name| ParamType::new(name.into()).pointee_align), [1, 4, 4, 16, 8, 4, 1]);
    }
}
