//! JPEG, through zune-jpeg itself: `image` copies the file, and paints what is missing of it grey.

use image::ImageFormat::Jpeg;
use image::metadata::Orientation;
use zune_core::bytestream::ZCursor;
use zune_core::colorspace::ColorSpace;
use zune_core::options::DecoderOptions;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;

use super::{Stored, cut_off, damaged};
use crate::vision::{Color, ImageError, Size};

/// Each scan of a progressive file is a pass over the picture. Encoders write about ten.
const MAX_SCANS: usize = 64;
/// The decoder's rows of blocks, for each column of the picture.
const BYTES_PER_COLUMN: usize = 1024;

fn decoder(bytes: &[u8], options: DecoderOptions) -> JpegDecoder<ZCursor<&[u8]>> {
    let options = options.set_max_width(usize::MAX).set_max_height(usize::MAX).jpeg_set_max_scans(MAX_SCANS);
    JpegDecoder::new_with_options(ZCursor::new(bytes), options)
}

pub(super) fn stored(bytes: &[u8]) -> Result<Stored, ImageError> {
    let metadata = check_markers(bytes)?;
    let mut decoder = decoder(bytes, DecoderOptions::default());
    decoder.decode_headers().map_err(explain)?;
    let info = decoder.info().ok_or_else(|| damaged(Jpeg, "it has no frame"))?;
    let size = Size::new(info.width.into(), info.height.into());
    let color = if info.components == 1 { Color::Grey } else { Color::Rgb };
    let orientation = decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif));

    let mut decoding = size.area() * color.channels() + size.width as usize * BYTES_PER_COLUMN + 3 * metadata;
    if decoder.buffers_all_coefficients() != Some(false) {
        let padded = |width: usize, height: usize| (width + 32) * (height + 32);
        let components = usize::from(info.components);
        let coefficients = match decoder.raw_output().layout() {
            Some(planes) => {
                planes.iter().take(components).map(|plane| padded(plane.width, plane.height)).sum()
            }
            None => components * padded(info.width.into(), info.height.into()),
        };
        decoding += coefficients * size_of::<i16>();
    }
    Ok(Stored { size, color, orientation: orientation.unwrap_or(Orientation::NoTransforms), decoding })
}

pub(super) fn pixels(bytes: &[u8], stored: &Stored) -> Result<Vec<u8>, ImageError> {
    let space = if stored.color == Color::Grey { ColorSpace::Luma } else { ColorSpace::RGB };
    let options = DecoderOptions::default().jpeg_set_out_colorspace(space);
    let mut pixels = vec![0; stored.size.area() * stored.color.channels()];
    let mut decode = |strict| decoder(bytes, options.set_strict_mode(strict)).decode_into(&mut pixels);
    // Cameras bend the format, with stray bytes between segments for one. Only broken pixel data is refused.
    let strictly = decode(true);
    match strictly {
        Err(DecodeErrors::Format(_) | DecodeErrors::FormatStatic(_) | DecodeErrors::SosError(_)) => {
            decode(false)
        }
        other => other,
    }
    .map_err(explain)?;
    Ok(pixels)
}

/// Walks the segments to the picture's own end marker, and gives the bytes of metadata on the way.
/// A thumbnail's end marker is inside a segment, and whatever a phone appends comes after.
fn check_markers(mut rest: &[u8]) -> Result<usize, ImageError> {
    let unsupported = |kind: &str| Err(ImageError::Unsupported(format!("{kind} JPEG")));
    let mut metadata = 0;
    loop {
        rest = &rest[next_marker(rest).ok_or(cut_off(Jpeg))? + 1..];
        match *rest {
            [0xD9, ..] => return Ok(metadata),
            [0xC9..=0xCB | 0xCD..=0xCF, ..] => return unsupported("arithmetic-coded"),
            [0xC3 | 0xC5..=0xC7, ..] => return unsupported("lossless or hierarchical"),
            [0xC0..=0xC2, _, _, 12, ..] => return unsupported("12-bit"),
            [marker @ (0xC0..=0xCF | 0xDA..), high, low, ..] => {
                let length = usize::from(u16::from_be_bytes([high, low]));
                metadata += if marker >= 0xE0 { length } else { 0 };
                rest = rest.get(1 + length..).ok_or(cut_off(Jpeg))?;
            }
            _ => {}
        }
    }
}

/// Where the next 0xFF is that is neither pixel data nor padding.
fn next_marker(bytes: &[u8]) -> Option<usize> {
    const BLOCK: usize = 64;
    let is_marker = |(&first, &second): (&u8, &u8)| (first == 0xFF) & (second != 0) & (second != 0xFF);
    let seconds = bytes.get(1..)?;
    // Without an early exit, a block is searched in a few vector instructions.
    let clear = |(firsts, seconds): &(&[u8; BLOCK], &[u8; BLOCK])| {
        !firsts.iter().zip(*seconds).fold(false, |found, pair| found | is_marker(pair))
    };
    let start = BLOCK * bytes.as_chunks().0.iter().zip(seconds.as_chunks().0).take_while(clear).count();
    Some(start + bytes[start..].iter().zip(&seconds[start..]).position(is_marker)?)
}

fn explain(error: DecodeErrors) -> ImageError {
    if error.is_recoverable_eof() { cut_off(Jpeg) } else { damaged(Jpeg, error) }
}
