//! The format table: each texel format in Vulkan, CUDA and OpenGL.

use ash::vk;

use crate::error::{Result, error};

/// How a channel's bits become a number. The kernel header knows these by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    /// An unsigned integer that stands for 0 to 1.
    Unorm = 0,
    /// A signed integer that stands for −1 to 1.
    Snorm = 1,
    /// An unsigned integer.
    Uint = 2,
    /// A signed integer.
    Sint = 3,
    /// A half or single-precision float.
    Float = 4,
    /// Like `Unorm`, with the sRGB curve on the colour channels.
    Srgb = 5,
}

/// How the channels of a texel lie in memory. The kernel header knows these by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    /// Equal channels, red first.
    Rgba = 0,
    /// Equal channels, blue first.
    Bgra = 1,
    /// From the low end of a `u32`: ten bits each of red, green and blue and two of alpha or, as floats with no sign,
    /// eleven each of red and green and ten of blue.
    Packed = 2,
    /// One channel of depth. Any stencil beside it is out of reach of kernels and copies.
    Depth = 3,
    /// Compressed blocks of 4 × 4 texels.
    Block = 4,
}

// `CUarray_format` values. cudarc's enum has the later ones only when built for a recent toolkit.
const U8: u32 = 0x01;
const U16: u32 = 0x02;
const U32: u32 = 0x03;
const S8: u32 = 0x08;
const S16: u32 = 0x09;
const S32: u32 = 0x0a;
const F16: u32 = 0x10;
const F32: u32 = 0x20;
const NOT_IN_CUDA: u32 = 0;
const UNORM_101010_2: u32 = 0x50;

struct Row {
    vulkan: vk::Format,
    cuda: u32,
    channels: u32,
    bytes: u32,
    numeric: Numeric,
    packing: Packing,
    #[cfg(feature = "gl")]
    gl: u32,
}

macro_rules! formats {
    ($($name:ident $vulkan:ident $cuda:tt $channels:literal $bytes:literal $numeric:ident $packing:ident $gl:ident;)+) => {
        /// The format of an image's texels.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Format {
            $(#[doc = concat!("`VK_FORMAT_", stringify!($vulkan), "`.")] $name,)+
        }

        impl Format {
            /// Every format.
            pub const ALL: &[Format] = &[$(Format::$name),+];
        }

        const ROWS: &[Row] = &[$(Row {
            vulkan: vk::Format::$vulkan,
            cuda: $cuda,
            channels: $channels,
            bytes: $bytes,
            numeric: Numeric::$numeric,
            packing: Packing::$packing,
            #[cfg(feature = "gl")]
            gl: glow::$gl,
        }),+];
    };
}

// Name, Vulkan, CUDA, channels, bytes in a texel or block, numeric type, packing, OpenGL.
formats! {
    R8Unorm       R8_UNORM                  U8              1  1 Unorm  Rgba   R8;
    R8Snorm       R8_SNORM                  S8              1  1 Snorm  Rgba   R8_SNORM;
    R8Uint        R8_UINT                   U8              1  1 Uint   Rgba   R8UI;
    R8Sint        R8_SINT                   S8              1  1 Sint   Rgba   R8I;
    Rg8Unorm      R8G8_UNORM                U8              2  2 Unorm  Rgba   RG8;
    Rg8Snorm      R8G8_SNORM                S8              2  2 Snorm  Rgba   RG8_SNORM;
    Rg8Uint       R8G8_UINT                 U8              2  2 Uint   Rgba   RG8UI;
    Rg8Sint       R8G8_SINT                 S8              2  2 Sint   Rgba   RG8I;
    Rgba8Unorm    R8G8B8A8_UNORM            U8              4  4 Unorm  Rgba   RGBA8;
    Rgba8Snorm    R8G8B8A8_SNORM            S8              4  4 Snorm  Rgba   RGBA8_SNORM;
    Rgba8Uint     R8G8B8A8_UINT             U8              4  4 Uint   Rgba   RGBA8UI;
    Rgba8Sint     R8G8B8A8_SINT             S8              4  4 Sint   Rgba   RGBA8I;
    R16Unorm      R16_UNORM                 U16             1  2 Unorm  Rgba   R16;
    R16Snorm      R16_SNORM                 S16             1  2 Snorm  Rgba   R16_SNORM;
    R16Uint       R16_UINT                  U16             1  2 Uint   Rgba   R16UI;
    R16Sint       R16_SINT                  S16             1  2 Sint   Rgba   R16I;
    R16Float      R16_SFLOAT                F16             1  2 Float  Rgba   R16F;
    Rg16Unorm     R16G16_UNORM              U16             2  4 Unorm  Rgba   RG16;
    Rg16Snorm     R16G16_SNORM              S16             2  4 Snorm  Rgba   RG16_SNORM;
    Rg16Uint      R16G16_UINT               U16             2  4 Uint   Rgba   RG16UI;
    Rg16Sint      R16G16_SINT               S16             2  4 Sint   Rgba   RG16I;
    Rg16Float     R16G16_SFLOAT             F16             2  4 Float  Rgba   RG16F;
    Rgba16Unorm   R16G16B16A16_UNORM        U16             4  8 Unorm  Rgba   RGBA16;
    Rgba16Snorm   R16G16B16A16_SNORM        S16             4  8 Snorm  Rgba   RGBA16_SNORM;
    Rgba16Uint    R16G16B16A16_UINT         U16             4  8 Uint   Rgba   RGBA16UI;
    Rgba16Sint    R16G16B16A16_SINT         S16             4  8 Sint   Rgba   RGBA16I;
    Rgba16Float   R16G16B16A16_SFLOAT       F16             4  8 Float  Rgba   RGBA16F;
    R32Uint       R32_UINT                  U32             1  4 Uint   Rgba   R32UI;
    R32Sint       R32_SINT                  S32             1  4 Sint   Rgba   R32I;
    R32Float      R32_SFLOAT                F32             1  4 Float  Rgba   R32F;
    Rg32Uint      R32G32_UINT               U32             2  8 Uint   Rgba   RG32UI;
    Rg32Sint      R32G32_SINT               S32             2  8 Sint   Rgba   RG32I;
    Rg32Float     R32G32_SFLOAT             F32             2  8 Float  Rgba   RG32F;
    Rgba32Uint    R32G32B32A32_UINT         U32             4 16 Uint   Rgba   RGBA32UI;
    Rgba32Sint    R32G32B32A32_SINT         S32             4 16 Sint   Rgba   RGBA32I;
    Rgba32Float   R32G32B32A32_SFLOAT       F32             4 16 Float  Rgba   RGBA32F;
    Rgba8Srgb     R8G8B8A8_SRGB             U8              4  4 Srgb   Rgba   SRGB8_ALPHA8;
    Bgra8Unorm    B8G8R8A8_UNORM            U8              4  4 Unorm  Bgra   NONE;
    Bgra8Srgb     B8G8R8A8_SRGB             U8              4  4 Srgb   Bgra   NONE;
    Rgb10a2Unorm  A2B10G10R10_UNORM_PACK32  UNORM_101010_2  4  4 Unorm  Packed RGB10_A2;
    Rg11b10Float  B10G11R11_UFLOAT_PACK32   U32             3  4 Float  Packed R11F_G11F_B10F;
    Depth16Unorm  D16_UNORM                 U16             1  2 Unorm  Depth  DEPTH_COMPONENT16;
    Depth32Float  D32_SFLOAT                F32             1  4 Float  Depth  DEPTH_COMPONENT32F;
    Depth24Unorm  X8_D24_UNORM_PACK32       NOT_IN_CUDA     1  4 Unorm  Depth  NONE;
    Depth24Stencil8 D24_UNORM_S8_UINT       NOT_IN_CUDA     1  4 Unorm  Depth  NONE;
    Depth32Stencil8 D32_SFLOAT_S8_UINT      NOT_IN_CUDA     1  4 Float  Depth  NONE;
    Bc1Unorm      BC1_RGBA_UNORM_BLOCK      145             4  8 Unorm  Block  COMPRESSED_RGBA_S3TC_DXT1_EXT;
    Bc1Srgb       BC1_RGBA_SRGB_BLOCK       146             4  8 Srgb   Block  COMPRESSED_SRGB_ALPHA_S3TC_DXT1_EXT;
    Bc2Unorm      BC2_UNORM_BLOCK           147             4 16 Unorm  Block  COMPRESSED_RGBA_S3TC_DXT3_EXT;
    Bc2Srgb       BC2_SRGB_BLOCK            148             4 16 Srgb   Block  COMPRESSED_SRGB_ALPHA_S3TC_DXT3_EXT;
    Bc3Unorm      BC3_UNORM_BLOCK           149             4 16 Unorm  Block  COMPRESSED_RGBA_S3TC_DXT5_EXT;
    Bc3Srgb       BC3_SRGB_BLOCK            150             4 16 Srgb   Block  COMPRESSED_SRGB_ALPHA_S3TC_DXT5_EXT;
    Bc4Unorm      BC4_UNORM_BLOCK           151             1  8 Unorm  Block  COMPRESSED_RED_RGTC1;
    Bc4Snorm      BC4_SNORM_BLOCK           152             1  8 Snorm  Block  COMPRESSED_SIGNED_RED_RGTC1;
    Bc5Unorm      BC5_UNORM_BLOCK           153             2 16 Unorm  Block  COMPRESSED_RG_RGTC2;
    Bc5Snorm      BC5_SNORM_BLOCK           154             2 16 Snorm  Block  COMPRESSED_SIGNED_RG_RGTC2;
    Bc6hUfloat    BC6H_UFLOAT_BLOCK         155             3 16 Float  Block  COMPRESSED_RGB_BPTC_UNSIGNED_FLOAT;
    Bc6hSfloat    BC6H_SFLOAT_BLOCK         156             3 16 Float  Block  COMPRESSED_RGB_BPTC_SIGNED_FLOAT;
    Bc7Unorm      BC7_UNORM_BLOCK           157             4 16 Unorm  Block  COMPRESSED_RGBA_BPTC_UNORM;
    Bc7Srgb       BC7_SRGB_BLOCK            158             4 16 Srgb   Block  COMPRESSED_SRGB_ALPHA_BPTC_UNORM;
}

impl Format {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// The same format in Vulkan.
    pub fn to_vulkan(self) -> vk::Format {
        self.row().vulkan
    }

    /// The same format as a Vulkan one. For one that cannot be shared, the error names the nearest that can.
    pub fn from_vulkan(format: vk::Format) -> Result<Self> {
        if let Some(&found) = Self::ALL.iter().find(|f| f.to_vulkan() == format) {
            return Ok(found);
        }
        let name = format!("{format:?}");
        let (why, nearest) = nearest(&name);
        Err(error!(UnsupportedFormat, "format {name} cannot be shared with CUDA: {why}";
            "use {:?} (Format::{nearest:?})", nearest.to_vulkan()))
    }

    /// The same internal format in OpenGL, if its bridge has one. It lacks BGRA, stencil and 24-bit depth.
    #[cfg(feature = "gl")]
    pub fn to_gl(self) -> Option<u32> {
        Some(self.row().gl).filter(|&internal| internal != glow::NONE)
    }

    /// The number of channels.
    pub fn channels(self) -> u32 {
        self.row().channels
    }

    /// The size in bytes of a texel or, in a compressed format, of a block.
    pub fn block_bytes(self) -> u32 {
        self.row().bytes
    }

    /// The width and height in texels of a block: 4 in a compressed format, otherwise 1.
    pub fn block_side(self) -> u32 {
        if self.packing() == Packing::Block { 4 } else { 1 }
    }

    /// How a channel's bits become a number.
    pub fn numeric(self) -> Numeric {
        self.row().numeric
    }

    /// How the channels lie in memory.
    pub fn packing(self) -> Packing {
        self.row().packing
    }

    /// Whether texels are read as integers, and so cannot be filtered.
    pub fn is_integer(self) -> bool {
        matches!(self.numeric(), Numeric::Uint | Numeric::Sint)
    }

    /// Whether it has a stencil beside its depth.
    pub fn has_stencil(self) -> bool {
        matches!(self, Self::Depth24Stencil8 | Self::Depth32Stencil8)
    }

    pub(crate) fn to_cuda(self) -> u32 {
        self.row().cuda
    }

    /// The channels of its CUDA array. CUDA has no small floats, so it sees their texel as one word.
    pub(crate) fn channels_in_cuda(self) -> u32 {
        if self == Self::Rg11b10Float { 1 } else { self.channels() }
    }

    /// Whether a CUDA array can hold it. If not, only a recorded kernel can read it, and only as a texture.
    pub(crate) fn is_in_cuda(self) -> bool {
        self.to_cuda() != NOT_IN_CUDA
    }

    /// The integer format with the same bytes as this normalised colour format, with channels in the order of memory.
    pub(crate) fn as_integers(self) -> Option<Self> {
        let numeric = match (self.numeric(), self.packing()) {
            (Numeric::Unorm | Numeric::Srgb, Packing::Rgba | Packing::Bgra) => Numeric::Uint,
            (Numeric::Snorm, Packing::Rgba) => Numeric::Sint,
            _ => return None,
        };
        let layout = |format: Self| (format.channels(), format.block_bytes());
        Self::ALL.iter().copied().find(|&other| other.numeric() == numeric && layout(other) == layout(self))
    }

    /// Whether a texel is four unsigned normalised bytes, in either order and with or without the sRGB curve.
    pub(crate) fn has_four_bytes(self) -> bool {
        matches!(self.without_srgb(), Self::Rgba8Unorm | Self::Bgra8Unorm)
    }

    /// The format with the same bytes and no sRGB curve.
    pub(crate) fn without_srgb(self) -> Self {
        match self {
            Self::Rgba8Srgb => Self::Rgba8Unorm,
            Self::Bgra8Srgb => Self::Bgra8Unorm,
            other => other,
        }
    }
}

/// Why the Vulkan format of this name is not in the table, and the closest one that is.
fn nearest(name: &str) -> (&'static str, Format) {
    let (layout, numeric) = name.split_once('_').unwrap_or((name, ""));
    let widened = match layout {
        "R8G8B8" | "B8G8R8" => format!("{layout}A8_{numeric}"),
        "R16G16B16" => format!("{layout}A16_{numeric}"),
        "R32G32B32" => format!("{layout}A32_{numeric}"),
        _ => String::new(),
    };
    let absent = "CUDA arrays have no such layout";
    let depth = "kernels read no stencil";
    match Format::ALL.iter().find(|f| format!("{:?}", f.to_vulkan()) == widened) {
        Some(&format) => ("CUDA arrays have 1, 2 or 4 channels, never 3", format),
        None if layout == "D16" => (depth, Format::Depth16Unorm),
        None if layout == "S8" => (depth, Format::Depth32Float),
        None if layout == "BC1" && name.contains("SRGB") => (absent, Format::Bc1Srgb),
        None if layout == "BC1" => (absent, Format::Bc1Unorm),
        None if layout.starts_with("A2") => (absent, Format::Rgb10a2Unorm),
        None if layout.starts_with("R64") => (absent, Format::Rgba32Float),
        None if name.contains("FLOAT") => (absent, Format::Rgba16Float),
        None if name.contains("SRGB") => (absent, Format::Rgba8Srgb),
        None => (absent, Format::Rgba8Unorm),
    }
}
