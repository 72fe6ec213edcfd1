//! Samples of any depth, with or without alpha, to 8-bit grey or RGB.

use image::{DynamicImage, ImageFormat};

/// Scales to 8 bits and lays the picture over white, as a viewer shows it.
pub(super) fn flatten(image: DynamicImage, format: ImageFormat) -> Vec<u8> {
    let channels = usize::from(image.color().channel_count());
    match image {
        DynamicImage::ImageLuma8(_) | DynamicImage::ImageRgb8(_) => image.into_bytes(),
        DynamicImage::ImageLumaA8(_) | DynamicImage::ImageRgba8(_) => {
            let mut samples = image.into_bytes();
            // Many programs write 32-bit BMP files with the fourth byte unused, and zero.
            if format == ImageFormat::Bmp
                && samples.chunks_exact(channels).all(|pixel| pixel[channels - 1] == 0)
            {
                samples.chunks_exact_mut(channels).for_each(|pixel| pixel[channels - 1] = u8::MAX);
            }
            composite(&samples, channels, 255.0, 255.0)
        }
        DynamicImage::ImageRgb32F(samples) => composite(&samples, channels, 1.0, 1.0),
        DynamicImage::ImageRgba32F(samples) => composite(&samples, channels, 1.0, 1.0),
        _ => {
            let samples: &[u16] = bytemuck::cast_slice(image.as_bytes());
            composite(samples, channels, white_level(samples, channels).into(), u16::MAX.into())
        }
    }
}

/// The channels that are not alpha.
fn colors(channels: usize) -> usize {
    if channels < 3 { 1 } else { 3 }
}

/// The value of white in 16-bit samples. Cameras of 8 to 14 bits often store their counts unscaled.
fn white_level(samples: &[u16], channels: usize) -> u16 {
    let values = || samples.chunks_exact(channels).flat_map(|pixel| &pixel[..colors(channels)]).copied();
    // A picture that was widened from 8 bits is at full scale, however dark it is.
    if values().all(|value| value % 257 == 0) || values().all(|value| value % 256 == 0) {
        return u16::MAX;
    }
    let brightest = values().max().unwrap_or(0);
    [8, 10, 12, 14]
        .map(|bits| (1 << bits) - 1)
        .into_iter()
        .find(|&white| brightest <= white)
        .unwrap_or(u16::MAX)
}

fn composite<T: Copy + Into<f32>>(samples: &[T], channels: usize, white: f32, opaque: f32) -> Vec<u8> {
    let colors = colors(channels);
    let mut pixels = vec![0; samples.len() / channels * colors];
    let gain = 255.0 / white;
    for (pixel, samples) in pixels.chunks_exact_mut(colors).zip(samples.chunks_exact(channels)) {
        let alpha = samples.get(colors).map_or(1.0, |&alpha| alpha.into() / opaque);
        for (value, &sample) in pixel.iter_mut().zip(samples) {
            *value = (255.5 + alpha * (sample.into() * gain - 255.0)) as u8;
        }
    }
    pixels
}
