use std::io::Cursor;

use image::codecs::png::PngEncoder;
use image::{DynamicImage, ExtendedColorType, ImageBuffer, ImageEncoder, Luma, RgbImage, RgbaImage};

use super::*;
use crate::vision::tests::noise;

fn photo() -> DynamicImage {
    RgbImage::from_raw(70, 19, noise(70, 19, Color::Rgb).into_pixels()).unwrap().into()
}

fn saved(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn reason(bytes: &[u8]) -> &'static str {
    decode(bytes).unwrap_err().reason()
}

/// A big-endian TIFF header and directory of `(tag, value)`, with `data` between them at offset 8.
fn tiff(entries: &[(u16, u16)], data: &[u8]) -> Vec<u8> {
    let mut file = [b"MM\0*", &(8 + data.len() as u32).to_be_bytes(), data].concat();
    file.extend((entries.len() as u16).to_be_bytes());
    for &(tag, value) in entries {
        let entry = if tag == 320 { [tag, 3, 0, 768, 0, value] } else { [tag, 3, 0, 1, value, 0] };
        file.extend(entry.into_iter().flat_map(u16::to_be_bytes));
    }
    [file, vec![0; 4]].concat()
}

/// 16x16 pixels that count up through a palette from red to blue.
fn palette_tiff() -> Vec<u8> {
    let map = (0..=255).rev().chain([7; 256]).chain(0..=255).flat_map(|value| [value; 2]);
    let entries = [(256, 16), (257, 16), (258, 8), (262, 3), (273, 8), (278, 16), (279, 256), (320, 264)];
    tiff(&entries, &(0..=255).chain(map).collect::<Vec<u8>>())
}

fn with_segment(jpeg: &[u8], marker: u8, content: &[u8]) -> Vec<u8> {
    [&jpeg[..2], &[0xFF, marker], &(content.len() as u16 + 2).to_be_bytes(), content, &jpeg[2..]].concat()
}

#[test]
fn lossless_formats_give_back_the_pixels() {
    for format in [ImageFormat::Png, ImageFormat::Pnm, ImageFormat::Bmp, ImageFormat::Tiff, ImageFormat::WebP]
    {
        assert_eq!(decode(&saved(photo(), format)).unwrap().pixels(), photo().as_bytes(), "{format:?}");
    }
    let grey = noise(16, 17, Color::Grey);
    assert_eq!(decode(&grey.to_png()), Ok(grey));
}

#[test]
fn a_tiff_palette_is_applied() {
    let expected: Vec<u8> = (0..=255).flat_map(|index| [255 - index, 7, index]).collect();
    assert_eq!(decode(&palette_tiff()).unwrap().pixels(), expected);
}

#[test]
fn a_file_cut_anywhere_is_refused_unless_every_pixel_is_there() {
    for (format, name) in FORMATS {
        let file = saved(photo(), format);
        let whole = decode(&file).unwrap();
        for length in 12..file.len() {
            match decode(&file[..length]) {
                Ok(picture) => assert_eq!(picture, whole, "{name} at {length}"),
                Err(error) => assert_eq!(error, ImageError::CutOff(name), "at {length} of {}", file.len()),
            }
        }
    }
}

#[test]
fn a_jpeg_ends_at_its_own_end_marker() {
    let plain = saved(photo(), ImageFormat::Jpeg);
    let with_thumbnail = with_segment(&plain, 0xE2, &plain);
    let with_video = [&with_thumbnail, &plain[..500]].concat();
    assert_eq!(decode(&with_video).unwrap(), decode(&plain).unwrap());

    let half = &with_thumbnail[..with_thumbnail.len() - plain.len() / 2];
    for ending in [&[][..], &[0; 4000], &[0xFF, 0xD9]] {
        assert_eq!(reason(&[half, ending].concat()), "IMAGE_CUT_OFF");
    }
}

#[test]
fn stray_bytes_between_jpeg_segments_are_forgiven() {
    let plain = saved(photo(), ImageFormat::Jpeg);
    let mut stray = with_segment(&plain, 0xFE, b"note");
    stray.splice(10..10, [1, 2, 3, 4, 5]);
    assert_eq!(decode(&stray).unwrap(), decode(&plain).unwrap());
}

#[test]
fn every_exif_orientation_is_turned_upright() {
    let jpeg = saved(photo(), ImageFormat::Jpeg);
    let jpeg_pixels = RgbImage::from_raw(70, 19, decode(&jpeg).unwrap().into_pixels()).unwrap();
    for code in 1..=8 {
        let exif = tiff(&[(274, code.into())], &[]);
        let mut png = Vec::new();
        let mut encoder = PngEncoder::new(&mut png);
        encoder.set_exif_metadata(exif.clone()).unwrap();
        encoder.write_image(photo().as_bytes(), 70, 19, ExtendedColorType::Rgb8).unwrap();
        let jpeg = with_segment(&jpeg, 0xE1, &[b"Exif\0\0", &exif[..]].concat());

        for (file, mut expected) in [(png, photo()), (jpeg, jpeg_pixels.clone().into())] {
            expected.apply_orientation(Orientation::from_exif(code).unwrap());
            assert_eq!(inspect(&file).unwrap().size, Size::new(expected.width(), expected.height()));
            assert_eq!(decode(&file).unwrap().pixels(), expected.as_bytes(), "orientation {code}");
        }
    }
}

#[test]
fn sixteen_bit_files_keep_their_tones_whatever_range_they_use() {
    let decoded = |widen: &dyn Fn(u32) -> u32| {
        let image = ImageBuffer::from_fn(16, 16, |x, y| Luma([widen(y * 16 + x) as u16]));
        decode(&saved(image, ImageFormat::Png)).unwrap().into_pixels()
    };
    for bits in [8, 10, 12, 14, 16] {
        assert_eq!(decoded(&|value| value * ((1 << bits) - 1) / 255), Vec::from_iter(0..=255), "{bits} bits");
    }
    let dark = decoded(&|value| value / 20 * 257);
    assert_eq!(dark, Vec::from_iter((0..=255).map(|value| value / 20)));
}

#[test]
fn transparent_pixels_are_laid_over_white() {
    let veil = RgbaImage::from_fn(16, 16, |x, _| [0, 100, 255, [0, 51, 255][x as usize % 3]].into());
    let picture = decode(&saved(veil, ImageFormat::Png)).unwrap();
    assert_eq!(picture.pixels()[..9], [255, 255, 255, 204, 224, 255, 0, 100, 255]);

    let mut unused = photo().into_rgba8();
    unused.pixels_mut().for_each(|pixel| pixel[3] = 0);
    assert_eq!(decode(&saved(unused, ImageFormat::Bmp)).unwrap().pixels(), photo().as_bytes());
}

#[test]
fn refusals_name_the_cause() {
    assert_eq!(reason(b""), "IMAGE_EMPTY");
    assert_eq!(reason(b"<html>Not found</html>"), "IMAGE_FORMAT");
    assert_eq!(reason(b"\0\0\0\x14ftypisom\0\0\0\0mp41heic"), "IMAGE_FORMAT");
    assert_eq!(decode(b"\0\0\0\x14ftypheic\0\0\0\0mif1"), Err(ImageError::NeedsConversion("HEIC")));
    assert_eq!(decode(b"\0\0\0\x14ftypmif1\0\0\0\0avif"), Err(ImageError::NeedsConversion("AVIF")));
    assert_eq!(reason(&noise(15, 400, Color::Grey).to_png()), "IMAGE_TINY");
    assert_eq!(
        reason(&saved(RgbImage::from_pixel(20, 20, [9, 80, 200].into()), ImageFormat::Png)),
        "IMAGE_BLANK"
    );
    assert_eq!(reason(b"P5 9000 9000 255 "), "IMAGE_TOO_LARGE");
    assert_eq!(inspect(b"P6 8000 8000 65535 "), Err(ImageError::TooMuchMemory));
    assert_eq!(reason(&vec![0; MAX_IMAGE_BYTES + 1]), "IMAGE_TOO_LARGE");

    let mut flipped = saved(photo(), ImageFormat::Png);
    flipped[20] ^= 1;
    assert_eq!(reason(&flipped), "IMAGE_DAMAGED");
    assert_eq!(
        contain(ImageFormat::Gif, || -> Result<(), _> { panic!() }).unwrap_err().reason(),
        "IMAGE_DAMAGED"
    );
}

#[test]
fn raw_frames_get_the_same_checks() {
    let reason = |width, height, length| {
        from_raw(Size::new(width, height), Color::Rgb, vec![0; length]).unwrap_err().reason()
    };
    assert_eq!(reason(16, 16, 768), "IMAGE_BLANK");
    assert_eq!(reason(16, 16, 256), "IMAGE_DAMAGED");
    assert_eq!(reason(0, 16, 0), "IMAGE_TINY");
    assert_eq!(reason(u32::MAX, u32::MAX, 0), "IMAGE_TOO_LARGE");
}

#[test]
fn a_turned_64_megapixel_photo_is_within_the_limits() {
    let photo = Stored {
        size: Size::new(9248, 6936),
        color: Color::Rgb,
        orientation: Orientation::Rotate90,
        decoding: 0,
    };
    assert_eq!(photo.header().unwrap().size, Size::new(6936, 9248));
}

#[test]
fn corrupted_files_give_an_error_or_the_picture_that_their_header_promised() {
    let mut random = fastrand::Rng::with_seed(2);
    for file in FORMATS.map(|(format, _)| saved(photo(), format)).into_iter().chain([palette_tiff()]) {
        for _ in 0..300 {
            let mut file = file.clone();
            // Headers and directories are at the ends.
            let offset = random.usize(..300);
            let at = if random.bool() { offset } else { file.len() - 1 - offset };
            file[at] = random.u8(..);
            if let Ok(picture) = decode(&file) {
                assert_eq!(picture.size(), inspect(&file).unwrap().size);
            }
        }
    }
}
