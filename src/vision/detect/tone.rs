//! Lifts shadows for the network, which misses faces in the dark. Chips keep the picture's own tones.

use crate::vision::{Bounds, Picture};

/// The mean that a darker region is brought towards, as a share of white.
const TARGET: f32 = 0.35;
/// A stronger curve would bring out more noise than face.
const LEAST_GAMMA: f32 = 0.4;

/// Applies the gain and gamma that expose `region` well to the whole picture. Never darkens.
pub(super) fn brighten(picture: &mut Picture, region: Bounds) {
    let (mut sum, mut brightest) = (0, 0);
    for y in region.y..region.y + region.height {
        let row = picture.row(y as usize, region);
        sum += row.iter().map(|&value| u64::from(value)).sum::<u64>();
        brightest = row.iter().copied().fold(brightest, u8::max);
    }
    let mean = sum as f32 / (region.size().area() * picture.color().channels()) as f32;
    if sum == 0 || mean >= TARGET * 255.0 {
        return;
    }
    let white = f32::from(brightest).max(mean / TARGET);
    let gamma = (TARGET.ln() / (mean / white).ln()).max(LEAST_GAMMA);
    let curve: [u8; 256] =
        std::array::from_fn(|value| (255.0 * (value as f32 / white).powf(gamma) + 0.5) as u8);
    picture.pixels_mut().iter_mut().for_each(|value| *value = curve[usize::from(*value)]);
}
