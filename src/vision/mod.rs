//! From a file's bytes to chips: decode, find faces, choose one, frame it.
//!
//! Takes pictures as users save them, and gives upright 8-bit [`Picture`]s, the [`Face`]s in them, and
//! chips in a collection's [`Layout`]. A picture that cannot be used gets an error that names the cause,
//! and [`inspect`] bounds the memory that one needs before any is spent.

mod decode;
mod detect;
mod error;
mod face;
mod layout;
mod pick;
mod picture;
mod resize;
mod warp;

pub use decode::{Header, decode, from_raw, inspect};
pub use detect::{Detector, DetectorError};
pub use error::ImageError;
pub use face::{Bounds, Face};
pub use layout::{Framing, Layout, MAX_CROP_SIDE};
pub use pick::{MIN_ENROLLED_WIDTH, Pick, PickError, pick};
pub use picture::{Color, ParseSizeError, Picture, Size};

#[cfg(test)]
mod tests;

/// The largest image file.
pub const MAX_IMAGE_BYTES: usize = 64 << 20;
/// The most pixels in a picture: room for the photos of a 64-megapixel phone camera.
pub const MAX_PIXELS: u64 = 65_000_000;
/// The most memory that one picture may need, from its file to its chips.
pub const MAX_MEMORY: usize = 512 << 20;
/// The shortest side of a picture.
pub const MIN_SIDE: u32 = 16;
