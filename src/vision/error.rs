//! Why a picture cannot be used.

use super::{MAX_IMAGE_BYTES, MAX_MEMORY, MAX_PIXELS, MIN_SIDE, Size};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImageError {
    #[error("the image is empty (0 bytes)")]
    Empty,
    #[error("not an image in a known format; send JPEG, PNG, PGM/PPM, BMP, TIFF, GIF or WebP")]
    Format,
    #[error("{0} is not supported; save the picture as an ordinary 8-bit JPEG or PNG")]
    Unsupported(String),
    #[error("{0} images must be converted first, for example with libheif: heif-convert FILE photo.jpg")]
    NeedsConversion(&'static str),
    #[error("the {0} file is cut off (truncated); copy or download it again")]
    CutOff(&'static str),
    #[error("the {format} file is damaged: {detail}")]
    Damaged { format: &'static str, detail: String },
    #[error("raw pixels of {size} need {expected} bytes, but {actual} were given")]
    Length { size: Size, expected: u128, actual: usize },
    #[error("the picture is blank: all its pixels are equal")]
    Blank,
    #[error("the picture is too small: {0} pixels, and each side must be at least {MIN_SIDE}")]
    Tiny(Size),
    #[error("the image file is too large: {0} bytes, and the limit is {MAX_IMAGE_BYTES}")]
    TooManyBytes(usize),
    #[error("the picture is too large: {0} pixels, and the limit is {MAX_PIXELS} in all; scale it down")]
    TooManyPixels(Size),
    #[error(
        "the picture is too large to decode within {} MiB; scale it down, or save it as a baseline JPEG",
        MAX_MEMORY >> 20
    )]
    TooMuchMemory,
}

impl ImageError {
    /// A stable name for the cause.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Empty => "IMAGE_EMPTY",
            Self::Format | Self::Unsupported(_) => "IMAGE_FORMAT",
            Self::NeedsConversion(_) => "IMAGE_NEEDS_CONVERSION",
            Self::CutOff(_) => "IMAGE_CUT_OFF",
            Self::Damaged { .. } | Self::Length { .. } => "IMAGE_DAMAGED",
            Self::Blank => "IMAGE_BLANK",
            Self::Tiny(_) => "IMAGE_TINY",
            Self::TooManyBytes(_) | Self::TooManyPixels(_) | Self::TooMuchMemory => "IMAGE_TOO_LARGE",
        }
    }
}
