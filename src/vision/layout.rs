//! How a collection turns pictures into chips.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::warp::{Purpose, Similarity, warp};
use super::{Color, Face, Picture, Size};

/// The longest side of a picture that is taken for a ready-made crop.
pub const MAX_CROP_SIDE: u32 = 224;

/// Where the landmarks of a face lie in a chip of the size of [`Layout::DETECT`].
pub(super) const LANDMARKS: [[f32; 2]; 5] =
    [[22.3, 31.7], [57.5, 31.5], [40.0, 51.7], [25.5, 72.4], [54.7, 72.2]];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Framing {
    /// The picture is the face.
    Whole,
    /// Faces are found and aligned.
    Detect,
}

impl fmt::Display for Framing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Whole => "whole",
            Self::Detect => "detect",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub framing: Framing,
    pub size: Size,
    pub color: Color,
}

impl Layout {
    /// The default for photos.
    pub const DETECT: Layout =
        Layout { framing: Framing::Detect, size: Size::new(80, 90), color: Color::Grey };

    /// The bytes in a chip.
    #[allow(clippy::len_without_is_empty, reason = "no chip is empty")]
    pub fn len(&self) -> usize {
        self.size.area() * self.color.channels()
    }

    /// The layout of a collection made by its first enrolment, from each picture's size and whether it is
    /// grey: `whole` for ready-made crops (all grey, small and of one size), and otherwise [`Self::DETECT`].
    pub fn choose(pictures: impl IntoIterator<Item = (Size, bool)>) -> Layout {
        let mut pictures = pictures.into_iter();
        match pictures.next() {
            Some((size, true))
                if size.width.max(size.height) <= MAX_CROP_SIDE
                    && pictures.all(|other| other == (size, true)) =>
            {
                Layout { framing: Framing::Whole, size, color: Color::Grey }
            }
            _ => Self::DETECT,
        }
    }

    /// The chip of a picture that is all face.
    pub fn whole(&self, picture: &Picture) -> Picture {
        picture.resize(self.size).into_color(self.color)
    }

    /// The chip of a face: turned, scaled and shifted so that its landmarks lie nearest to their places.
    /// A chip of other proportions than the default shows more around the face, and never stretches it.
    pub fn align(&self, picture: &Picture, face: &Face) -> Picture {
        let usual = Self::DETECT.size;
        let zoom =
            (self.size.width as f32 / usual.width as f32).min(self.size.height as f32 / usual.height as f32);
        let to_picture = Similarity::fit(&face.landmarks, &places(self.size, zoom)).inverse();
        warp(picture, to_picture, self.size, self.color, Purpose::Chip)
    }
}

/// The landmarks' places in a picture that has the default chip at its centre, enlarged by `zoom`.
pub(super) fn places(size: Size, zoom: f32) -> [[f32; 2]; 5] {
    let usual = Layout::DETECT.size;
    let place = |at: f32, from: u32, to: u32| (at - (from - 1) as f32 / 2.0) * zoom + (to as f32 - 1.0) / 2.0;
    LANDMARKS.map(|[x, y]| [place(x, usual.width, size.width), place(y, usual.height, size.height)])
}
