//! A face that was found, in the upright picture's pixels.

use std::fmt;

use super::Size;

/// A box of whole pixels inside a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

impl Bounds {
    /// All of a picture.
    pub fn of(size: Size) -> Self {
        Self { x: 0, y: 0, width: size.width, height: size.height }
    }

    /// The part of a box that is inside a picture; at least one pixel.
    pub(super) fn clipped([left, top]: [f32; 2], [right, bottom]: [f32; 2], picture: Size) -> Self {
        let span = |from: f32, to: f32, side: u32| {
            let from = (from.round() as u32).min(side - 1);
            (from, (to.round() as u32).clamp(from + 1, side) - from)
        };
        let ((x, width), (y, height)) = (span(left, right, picture.width), span(top, bottom, picture.height));
        Self { x, y, width, height }
    }

    pub fn size(&self) -> Size {
        Size::new(self.width, self.height)
    }

    pub fn centre(&self) -> [f32; 2] {
        [self.x as f32 + self.width as f32 / 2.0, self.y as f32 + self.height as f32 / 2.0]
    }

    /// Intersection over union: 0 for boxes apart, 1 for the same box.
    pub fn overlap(&self, other: &Bounds) -> f32 {
        let shared = self.shared_area(other);
        shared / (self.size().area() as f32 + other.size().area() as f32 - shared).max(1.0)
    }

    pub(super) fn shared_area(&self, other: &Bounds) -> f32 {
        let span = |a: u32, a_length: u32, b: u32, b_length: u32| {
            a.saturating_add(a_length).min(b.saturating_add(b_length)).saturating_sub(a.max(b)) as f32
        };
        span(self.x, self.width, other.x, other.width) * span(self.y, self.height, other.y, other.height)
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at ({}, {})", self.size(), self.x, self.y)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Face {
    pub bounds: Bounds,
    /// The eyes, the tip of the nose and the corners of the mouth, each pair from the picture's left,
    /// as `[x, y]` with the first pixel's centre at `[0, 0]`.
    pub landmarks: [[f32; 2]; 5],
    /// The detector's confidence, from 0 to 1.
    pub score: f32,
}
