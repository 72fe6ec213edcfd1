//! Image files to upright 8-bit pictures. The format is recognised by content.
//!
//! Size and memory are checked on the header, before any pixel is decoded.

mod jpeg;
mod orient;
mod raster;
mod samples;
mod tiff_palette;

use std::panic::{UnwindSafe, catch_unwind};

use image::ImageFormat;
use image::metadata::Orientation;

use super::{Color, ImageError, MAX_IMAGE_BYTES, MAX_MEMORY, MAX_PIXELS, MIN_SIDE, Picture, Size, detect};

const FORMATS: [(ImageFormat, &str); 7] = [
    (ImageFormat::Jpeg, "JPEG"),
    (ImageFormat::Png, "PNG"),
    (ImageFormat::Pnm, "PGM/PPM"),
    (ImageFormat::Bmp, "BMP"),
    (ImageFormat::Tiff, "TIFF"),
    (ImageFormat::Gif, "GIF"),
    (ImageFormat::WebP, "WebP"),
];

/// What a file's header says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The size of the upright picture.
    pub size: Size,
    /// An upper bound in bytes on the peak of decoding, detecting and aligning. The file itself is not counted.
    pub memory: usize,
}

impl Header {
    /// The header that a raw frame would have. Its pixels are counted.
    pub fn raw(size: Size, color: Color) -> Result<Self, ImageError> {
        Stored { size, color, orientation: Orientation::NoTransforms, decoding: 0 }.header()
    }
}

/// A picture as its file holds it.
struct Stored {
    size: Size,
    color: Color,
    orientation: Orientation,
    /// The peak memory of the decoder, with its output.
    decoding: usize,
}

impl Stored {
    fn header(&self) -> Result<Header, ImageError> {
        let size = orient::upright_size(self.size, self.orientation);
        check_size(size)?;
        let picture = size.area() * self.color.channels();
        let turning = if self.orientation == Orientation::NoTransforms { 0 } else { picture };
        let memory = self.decoding.max(picture + turning.max(detect::memory(size, self.color)));
        if memory > MAX_MEMORY {
            return Err(ImageError::TooMuchMemory);
        }
        Ok(Header { size, memory })
    }
}

fn check_size(size: Size) -> Result<(), ImageError> {
    if size.area() as u64 > MAX_PIXELS {
        Err(ImageError::TooManyPixels(size))
    } else if size.width.min(size.height) < MIN_SIDE {
        Err(ImageError::Tiny(size))
    } else {
        Ok(())
    }
}

/// Reads the header alone. Refuses a file that is empty, of an unknown format, tiny or too large.
pub fn inspect(bytes: &[u8]) -> Result<Header, ImageError> {
    let format = recognise(bytes)?;
    contain(format, || stored(bytes, format)?.header())
}

/// The upright picture, grey or RGB as the file is. Also refuses a file that is cut off, damaged or blank.
pub fn decode(bytes: &[u8]) -> Result<Picture, ImageError> {
    let format = recognise(bytes)?;
    contain(format, || {
        let stored = stored(bytes, format)?;
        stored.header()?;
        let pixels = match format {
            ImageFormat::Jpeg => jpeg::pixels(bytes, &stored)?,
            _ => raster::pixels(bytes, format, &stored)?,
        };
        Ok(orient::upright(from_raw(stored.size, stored.color, pixels)?, stored.orientation))
    })
}

/// A raw frame, with the checks that a file gets.
pub fn from_raw(size: Size, color: Color, pixels: Vec<u8>) -> Result<Picture, ImageError> {
    Header::raw(size, color)?;
    let picture = Picture::new(size, color, pixels)?;
    if picture.is_blank() { Err(ImageError::Blank) } else { Ok(picture) }
}

fn stored(bytes: &[u8], format: ImageFormat) -> Result<Stored, ImageError> {
    match format {
        ImageFormat::Jpeg => jpeg::stored(bytes),
        _ => raster::stored(bytes, format),
    }
}

fn recognise(bytes: &[u8]) -> Result<ImageFormat, ImageError> {
    if bytes.is_empty() {
        return Err(ImageError::Empty);
    }
    if bytes.len() > MAX_IMAGE_BYTES {
        return Err(ImageError::TooManyBytes(bytes.len()));
    }
    if let Some(name) = heif_kind(bytes) {
        return Err(ImageError::NeedsConversion(name));
    }
    let known = |format: &ImageFormat| FORMATS.iter().any(|(known, _)| known == format);
    image::guess_format(bytes).ok().filter(known).ok_or(ImageError::Format)
}

/// "HEIC" or "AVIF", going by the brands in the file's first box.
fn heif_kind(bytes: &[u8]) -> Option<&'static str> {
    let [length, [b'f', b't', b'y', b'p'], brands @ ..] = bytes.as_chunks().0 else { return None };
    let brands = &brands[..brands.len().min((u32::from_be_bytes(*length) as usize / 4).saturating_sub(2))];
    let has = |names: &[&[u8; 4]]| brands.iter().any(|brand| names.contains(&brand));
    if has(&[b"avif", b"avis"]) {
        Some("AVIF")
    } else {
        has(&[b"heic", b"heix", b"hevc", b"hevx", b"mif1", b"msf1"]).then_some("HEIC")
    }
}

fn name(format: ImageFormat) -> &'static str {
    FORMATS.iter().find(|(known, _)| *known == format).map_or("image", |(_, name)| name)
}

fn cut_off(format: ImageFormat) -> ImageError {
    ImageError::CutOff(name(format))
}

fn damaged(format: ImageFormat, detail: impl ToString) -> ImageError {
    // A decoder may quote the file, at any length and with control characters.
    let detail = detail.to_string().chars().filter(|c| !c.is_control()).take(200).collect();
    ImageError::Damaged { format: name(format), detail }
}

/// Turns a decoder's panic into an error.
fn contain<T>(
    format: ImageFormat,
    work: impl FnOnce() -> Result<T, ImageError> + UnwindSafe,
) -> Result<T, ImageError> {
    catch_unwind(work).unwrap_or_else(|_| Err(damaged(format, "the decoder failed on it")))
}

#[cfg(test)]
mod tests;
