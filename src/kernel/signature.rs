//! A kernel's parameters, and the checks of arguments against them.

use super::types::ParamType;
use super::{ArgKind, names};
use crate::error::{Result, ensure};

pub(crate) struct Signature {
    /// The sizes of the parameters that the kernel's source declares.
    pub sizes: Vec<usize>,
    /// The types in its name, if that gives any.
    types: Vec<ParamType>,
}

impl Signature {
    pub fn new(symbol: &str, sizes: Vec<usize>) -> Self {
        Self { sizes, types: names::parameters(symbol).into_iter().flatten().map(ParamType::new).collect() }
    }

    /// Leaves out parameters that were added to the kernel's own.
    pub fn hide_last(&mut self, count: usize) {
        self.sizes.truncate(self.sizes.len().saturating_sub(count));
    }

    /// The types of its parameters, or none. A compiler such as Numba's makes several parameters of one in the name.
    fn known_types(&self) -> &[ParamType] {
        if self.types.len() == self.sizes.len() { &self.types } else { &[] }
    }

    /// The positions of the parameters that its name declares as pointers.
    pub fn pointers(&self) -> impl Iterator<Item = usize> {
        let types = self.known_types();
        (0..types.len()).filter(|&index| types[index].is_pointer() && self.sizes[index] == size_of::<u64>())
    }

    /// Whether an argument holds no pointer, though its kernel has code to follow one there.
    pub fn is_only_a_number(&self, index: usize, argument: &[u8]) -> bool {
        argument.first() == Some(&0) && self.known_types().get(index).is_some_and(ParamType::is_cub_input_value)
    }

    /// Checks the number of arguments, each one's size and, where the kernel's name gives it, each one's type.
    pub fn check(&self, symbol: &str, kinds: impl ExactSizeIterator<Item = ArgKind>) -> Result<()> {
        ensure!(kinds.len() == self.sizes.len(), ArgumentCount,
            "kernel `{}` takes {} arguments and was given {}",
            names::readable(symbol), self.sizes.len(), kinds.len();
            "its parameters have sizes {:?} in bytes", self.sizes);
        let types = self.known_types();
        for (index, (kind, &size)) in kinds.zip(&self.sizes).enumerate() {
            let argument = || format!("argument {} of kernel `{}`", index + 1, names::readable(symbol));
            if let ArgKind::Bytes(bytes, _) = kind {
                ensure!(bytes == size, ArgumentSize, "{} has {bytes} bytes, and its parameter {size}", argument();
                    "match the kernel's type: a bare 1.0 is an f64, a usize has 8 bytes, and a struct needs \
                     its padding");
            } else {
                // A resource fills either a bare handle or the kernel header's struct.
                ensure!(size == 8 || size == kind.full_size(), ArgumentSize,
                    "{} is {}, but its parameter has {size} bytes", argument(), kind.describe();
                    "check the order of the arguments; `&mut image` is a surface, `image.texture(..)` a texture, and \
                     a `Struct` holds them as members");
            }
            let Some(declared) = types.get(index) else { continue };
            ensure!(declared.takes(kind, size), WrongType,
                "{} is {}, but its parameter is `{}`", argument(), kind.describe(), declared.name;
                "check the order and the types of the arguments; a `Struct` holds images and buffers as members");
            if let ArgKind::Buffer(offset) = kind {
                ensure!(offset.is_multiple_of(declared.pointee_align), Misaligned,
                    "{} starts {offset} bytes into its buffer, and its parameter is `{}`", argument(), declared.name;
                    "start the range at a multiple of {} bytes", declared.pointee_align);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::ArgKind::*;
    use super::*;
    use crate::ErrorKind;
    use crate::kernel::Number;

    fn error(symbol: &str, sizes: &[usize], kinds: &[ArgKind]) -> Option<ErrorKind> {
        Signature::new(symbol, sizes.into()).check(symbol, kinds.iter().copied()).err().map(|error| error.kind())
    }

    #[test]
    fn arguments_are_held_to_their_number_and_sizes() {
        let error = |kinds: &[ArgKind]| error("paint", &[24, 4], kinds);
        assert_eq!(error(&[Surface, Bytes(4, None)]), None);
        assert_eq!(error(&[Surface]), Some(ErrorKind::ArgumentCount));
        assert_eq!(error(&[Surface, Bytes(8, None)]), Some(ErrorKind::ArgumentSize));
        assert_eq!(error(&[Texture, Bytes(4, None)]), Some(ErrorKind::ArgumentSize));
        assert_eq!(error(&[Buffer(0), Bytes(4, None)]), Some(ErrorKind::ArgumentSize));
    }

    #[test]
    fn arguments_are_held_to_the_types_in_a_cpp_name() {
        // paint(Picture, float4*, float)
        let error = |kinds: [ArgKind; 3]| error("_Z5paint7PictureP6float4f", &[16, 8, 4], &kinds);
        let float = Bytes(4, Some(Number::F32));
        assert_eq!(error([Bytes(16, None), Buffer(32), float]), None);
        assert_eq!(error([Buffer(0), Buffer(0), float]), Some(ErrorKind::WrongType));
        assert_eq!(error([Bytes(16, None), Surface, float]), Some(ErrorKind::WrongType));
        assert_eq!(error([Bytes(16, None), Buffer(0), Bytes(4, Some(Number::Integer))]), Some(ErrorKind::WrongType));
        assert_eq!(error([Bytes(16, None), Buffer(8), float]), Some(ErrorKind::Misaligned));
    }
}
