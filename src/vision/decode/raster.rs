//! Every format but JPEG, through the `image` crate. Of several frames or pages, the first is read.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};

use super::tiff_palette::Palette;
use super::{Stored, check_size, cut_off, damaged, samples};
use crate::vision::{Color, ImageError, Size};

pub(super) fn stored(bytes: &[u8], format: ImageFormat) -> Result<Stored, ImageError> {
    if let Some(palette) = Palette::find(bytes) {
        let grey = stored(&palette.as_grey(bytes), format)?;
        return Ok(Stored {
            color: Color::Rgb,
            decoding: grey.decoding + bytes.len() + 2 * grey.size.area(),
            ..grey
        });
    }
    let (size, samples, orientation) = read(bytes, format, |mut decoder| {
        let (width, height) = decoder.dimensions();
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        Ok((Size::new(width, height), decoder.color_type(), orientation))
    })?;
    check_size(size)?;
    let color = if samples.has_color() { Color::Rgb } else { Color::Grey };
    let sample = usize::from(samples.bytes_per_pixel() / samples.channel_count());
    let output = usize::from(samples.bytes_per_pixel());
    // What each decoder holds beside its output, in bytes a pixel.
    let working = match format {
        ImageFormat::Tiff if samples.has_color() => 4 * sample,
        ImageFormat::WebP if is_animated_webp(bytes) => 14,
        ImageFormat::WebP if samples.has_alpha() => 7,
        ImageFormat::WebP | ImageFormat::Gif => 5,
        ImageFormat::Tiff => output,
        _ => 0,
    };
    let converted = if output == color.channels() { 0 } else { color.channels() };
    let rows = 8 * output * size.width as usize;
    let decoding = size.area() * (output + converted.max(working)) + rows + 2 * allowance(bytes);
    Ok(Stored { size, color, orientation, decoding })
}

pub(super) fn pixels(bytes: &[u8], format: ImageFormat, stored: &Stored) -> Result<Vec<u8>, ImageError> {
    if let Some(palette) = Palette::find(bytes) {
        return Ok(palette.rgb(&pixels(&palette.as_grey(bytes), format, stored)?));
    }
    let image = read(bytes, format, |mut decoder| {
        // The decoders count only what they hold beside the output.
        decoder.set_limits(limits(stored.decoding - decoder.total_bytes() as usize))?;
        DynamicImage::from_decoder(decoder)
    })?;
    Ok(samples::flatten(image, format))
}

/// The memory that a decoder may spend on metadata, which may be compressed.
fn allowance(bytes: &[u8]) -> usize {
    (2 << 20) + bytes.len()
}

fn limits(bytes: usize) -> Limits {
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(bytes as u64);
    limits
}

fn is_animated_webp(bytes: &[u8]) -> bool {
    matches!(bytes.get(12..21), Some([b'V', b'P', b'8', b'X', .., flags]) if flags & 2 != 0)
}

/// Runs `work` on the file's decoder, and names the cause if it fails.
fn read<T>(
    bytes: &[u8],
    format: ImageFormat,
    work: impl FnOnce(Box<dyn ImageDecoder + '_>) -> ImageResult<T>,
) -> Result<T, ImageError> {
    // The WebP decoder reads zeros past the end, so go by the length that the file declares.
    if let (ImageFormat::WebP, [_, length, ..]) = (format, bytes.as_chunks().0)
        && bytes.len() - 8 < u32::from_le_bytes(*length) as usize
    {
        return Err(cut_off(format));
    }
    let mut cursor = Cursor::new(bytes);
    let mut reader = ImageReader::with_format(&mut cursor, format);
    reader.limits(limits(allowance(bytes)));
    let result = reader.into_decoder().and_then(|decoder| work(Box::new(decoder)));
    // The GIF decoder reads ahead, so there the missing trailer is the sign.
    let ran_out =
        cursor.position() >= bytes.len() as u64 && !(format == ImageFormat::Gif && bytes.ends_with(b"\0;"));
    result.map_err(|error| match error {
        image::ImageError::Limits(_) => ImageError::TooMuchMemory,
        image::ImageError::Unsupported(_) => {
            ImageError::Unsupported(format!("this kind of {}", super::name(format)))
        }
        _ if ran_out => cut_off(format),
        error => damaged(format, error),
    })
}
