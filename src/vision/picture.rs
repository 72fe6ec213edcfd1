//! Upright 8-bit pictures, grey or RGB, stored as rows of interleaved channels.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use serde::{Deserialize, Serialize};

use super::resize::resize;
use super::{Bounds, ImageError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Color {
    Grey,
    Rgb,
}

impl Color {
    pub const fn channels(self) -> usize {
        match self {
            Self::Grey => 1,
            Self::Rgb => 3,
        }
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Grey => "grey",
            Self::Rgb => "rgb",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    pub const fn area(self) -> usize {
        self.width as usize * self.height as usize
    }

    pub(super) fn short_side(self) -> f32 {
        self.width.min(self.height) as f32
    }

    /// Both sides times `factor`, and at least one pixel.
    pub(super) fn scaled(self, factor: f32) -> Self {
        let side = |side: u32| ((side as f32 * factor).round() as u32).max(1);
        Self::new(side(self.width), side(self.height))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a size; write WIDTHxHEIGHT in pixels, such as 92x112")]
pub struct ParseSizeError(String);

impl FromStr for Size {
    type Err = ParseSizeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let side = |side: &str| side.trim().parse().ok().filter(|&side| side > 0);
        text.split_once(['x', 'X', '×'])
            .and_then(|(width, height)| Some(Self::new(side(width)?, side(height)?)))
            .ok_or_else(|| ParseSizeError(text.to_owned()))
    }
}

/// A photo, a frame or a chip. It has at least one pixel.
#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    size: Size,
    color: Color,
    pixels: Vec<u8>,
}

impl Picture {
    /// Checks only that `pixels` has the length that the size and colour call for, and is not empty.
    pub fn new(size: Size, color: Color, pixels: Vec<u8>) -> Result<Self, ImageError> {
        let expected = size.area() as u128 * color.channels() as u128;
        if pixels.len() as u128 != expected {
            return Err(ImageError::Length { size, expected, actual: pixels.len() });
        }
        if pixels.is_empty() {
            return Err(ImageError::Empty);
        }
        Ok(Self { size, color, pixels })
    }

    pub(super) fn black(size: Size, color: Color) -> Self {
        Self { size, color, pixels: vec![0; size.area() * color.channels()] }
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn color(&self) -> Color {
        self.color
    }

    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    pub(super) fn pixels_mut(&mut self) -> &mut [u8] {
        &mut self.pixels
    }

    pub fn into_pixels(self) -> Vec<u8> {
        self.pixels
    }

    /// The pixels of row `y` that lie in the columns of `region`.
    pub(super) fn row(&self, y: usize, region: Bounds) -> &[u8] {
        let channels = self.color.channels();
        &self.pixels[(y * self.size.width as usize + region.x as usize) * channels..]
            [..region.width as usize * channels]
    }

    /// Grey is BT.601 luma, as in JPEG and OpenCV.
    pub fn to_color(&self, color: Color) -> Cow<'_, Picture> {
        let pixels = match (self.color, color) {
            (Color::Rgb, Color::Grey) => pulp::Arch::new().dispatch(|| {
                let mut grey = vec![0; self.size.area()];
                grey.iter_mut().zip(self.pixels.as_chunks().0).for_each(|(grey, &rgb)| *grey = luma(rgb));
                grey
            }),
            (Color::Grey, Color::Rgb) => self.pixels.iter().flat_map(|&grey| [grey; 3]).collect(),
            _ => return Cow::Borrowed(self),
        };
        Cow::Owned(Self { size: self.size, color, pixels })
    }

    pub(super) fn into_color(self, color: Color) -> Self {
        if self.color == color { self } else { self.to_color(color).into_owned() }
    }

    /// Averages areas when shrinking, and interpolates linearly when enlarging.
    pub fn resize(&self, size: Size) -> Picture {
        resize(self, Bounds::of(self.size), size)
    }

    /// The picture with left and right exchanged.
    pub fn mirrored(&self) -> Picture {
        let mut mirrored = self.clone();
        for row in mirrored.pixels.chunks_exact_mut(self.size.width as usize * self.color.channels()) {
            match self.color {
                Color::Grey => row.reverse(),
                Color::Rgb => row.as_chunks_mut::<3>().0.reverse(),
            }
        }
        mirrored
    }

    /// Whether the content is grey, however it is stored: the channels agree, up to JPEG's noise.
    pub fn is_grey(&self) -> bool {
        const NOISE: u8 = 6;
        let neutral = |&[r, g, b]: &[u8; 3]| r.abs_diff(g) <= NOISE && b.abs_diff(g) <= NOISE;
        self.color == Color::Grey || self.pixels.as_chunks().0.iter().all(neutral)
    }

    pub(super) fn is_blank(&self) -> bool {
        let channels = self.color.channels();
        self.pixels[channels..] == self.pixels[..self.pixels.len() - channels]
    }

    pub fn to_png(&self) -> Vec<u8> {
        let color = match self.color {
            Color::Grey => ExtendedColorType::L8,
            Color::Rgb => ExtendedColorType::Rgb8,
        };
        let mut png = Vec::new();
        PngEncoder::new(&mut png)
            .write_image(&self.pixels, self.size.width, self.size.height, color)
            .expect("a picture has pixels, and a Vec takes every write");
        png
    }
}

/// Leaves the pixels out, so that no log can hold a face.
impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Picture({} {})", self.size, self.color)
    }
}

/// 0.299 R + 0.587 G + 0.114 B, in 15-bit fixed point.
#[inline(always)]
fn luma([r, g, b]: [u8; 3]) -> u8 {
    ((9798 * u32::from(r) + 19235 * u32::from(g) + 3735 * u32::from(b) + (1 << 14)) >> 15) as u8
}
