//! Cutting a turned and scaled view out of a picture. Pixel centres lie at whole coordinates.

use faer::c32;

use super::resize::resize;
use super::{Bounds, Color, Picture, Size};

/// A turn, a scaling and a shift. With points as x + iy, it is `turn * point + shift`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Similarity {
    turn: c32,
    shift: c32,
}

impl Similarity {
    /// The transform that takes `from` nearest to `to`, by least squares.
    pub fn fit(from: &[[f32; 2]; 5], to: &[[f32; 2]; 5]) -> Self {
        let centred = |points: &[[f32; 2]; 5]| {
            let points = points.map(|[x, y]| c32::new(x, y));
            let mean = points.iter().sum::<c32>() / 5.0;
            (mean, points.map(|point| point - mean))
        };
        let ((from_mean, from), (to_mean, to)) = (centred(from), centred(to));
        let spread: f32 = from.iter().map(c32::norm_sqr).sum();
        let turn = from.iter().zip(to).map(|(from, to)| from.conj() * to).sum::<c32>() / spread;
        // Points that coincide say nothing of turn or scale.
        let turn = if turn.norm_sqr().is_normal() { turn } else { c32::ONE };
        Self { turn, shift: to_mean - turn * from_mean }
    }

    pub fn inverse(self) -> Self {
        Self { turn: self.turn.inv(), shift: -self.shift / self.turn }
    }

    pub fn scale(self) -> f32 {
        self.turn.norm()
    }

    #[inline(always)]
    pub fn apply(self, [x, y]: [f32; 2]) -> [f32; 2] {
        let point = self.turn * c32::new(x, y) + self.shift;
        [point.re, point.im]
    }
}

/// What a warped picture is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// As sharp as it can be without aliasing, and with the picture's border repeated beyond it.
    Chip,
    /// A little softer and much quicker, and black beyond the picture, as the network was trained.
    Detection,
}

/// A picture of `size`, each pixel of which shows the place in `picture` that `to_picture` gives.
pub(super) fn warp(
    picture: &Picture,
    to_picture: Similarity,
    size: Size,
    color: Color,
    purpose: Purpose,
) -> Picture {
    let (right, bottom) = (size.width as f32, size.height as f32);
    let corners =
        [[-1.0, -1.0], [right, -1.0], [-1.0, bottom], [right, bottom]].map(|at| to_picture.apply(at));
    let extreme = |of: fn(f32, f32) -> f32, margin: f32| {
        [0, 1].map(|axis| corners.iter().map(|corner| corner[axis]).fold(corners[0][axis], of) + margin)
    };
    let region = Bounds::clipped(extreme(f32::min, -1.0), extreme(f32::max, 2.0), picture.size());

    // Shrink until the samples of one step cover the source pixels that it spans: four do for 2x2.
    let scale = to_picture.scale();
    let step = scale.min(if purpose == Purpose::Chip { 2.0 } else { 1.25 });
    let source = resize(picture, region, region.size().scaled(step / scale)).into_color(color);
    let reach = fixed((step - 1.0) / 2.0);
    let offsets: &[[i64; 2]] = match purpose {
        Purpose::Chip if reach > 0 => &[[-reach, -reach], [reach, -reach], [-reach, reach], [reach, reach]],
        _ => &[[0; 2]],
    };

    let zoom = [
        source.size().width as f32 / region.width as f32,
        source.size().height as f32 / region.height as f32,
    ];
    let corner = [region.x as f32, region.y as f32];
    let place = |x: f32, y: usize| {
        let at = to_picture.apply([x, y as f32]);
        [0, 1].map(|axis| fixed((at[axis] - corner[axis] + 0.5) * zoom[axis] - 0.5))
    };
    let mut warped = Picture::black(size, color);
    for (y, row) in warped.pixels_mut().chunks_exact_mut(size.width as usize * color.channels()).enumerate() {
        let (start, end) = (place(0.0, y), place(right, y));
        let step = [0, 1].map(|axis| (end[axis] - start[axis]) / i64::from(size.width));
        match color {
            Color::Grey => sample::<1>(&source, start, step, offsets, purpose, row),
            Color::Rgb => sample::<3>(&source, start, step, offsets, purpose, row),
        }
    }
    warped
}

/// A coordinate with 16 bits of fraction.
fn fixed(at: f32) -> i64 {
    (at.clamp(-1e9, 1e9) * 65536.0) as i64
}

/// Fills `row` from a line through `source`, with the mean of bilinear samples at `offsets` from each step.
fn sample<const CHANNELS: usize>(
    source: &Picture,
    start: [i64; 2],
    step: [i64; 2],
    offsets: &[[i64; 2]],
    purpose: Purpose,
    row: &mut [u8],
) {
    /// The channels of a pixel are summed side by side in one integer, this many bits apart.
    const LANE: usize = 21;
    /// Bits in a weight along one axis. Two of those, a byte and four samples fit a lane.
    const WEIGHT: u32 = 5;
    let pixels = source.pixels().as_chunks::<CHANNELS>().0;
    let (width, height) = (source.size().width as usize, source.size().height as usize);
    let spread =
        |index: usize| pixels[index].iter().rev().fold(0, |lanes, &value| lanes << LANE | u64::from(value));
    // The two pixels around a coordinate, and their weights.
    let around = |at: i64, side: usize| {
        let at = (((at + (1 << (15 - WEIGHT))) >> (16 - WEIGHT)).max(0) as usize).min((side - 1) << WEIGHT);
        let (first, weight) = (at >> WEIGHT, at as u64 % (1 << WEIGHT));
        [(first, (1 << WEIGHT) - weight), ((first + 1).min(side - 1), weight)]
    };
    let inside = |at: i64, side: usize| (0..(side as i64) << 16).contains(&(at + (1 << 15)));
    let bits = 2 * WEIGHT + offsets.len().ilog2();
    for (index, pixel) in (0..).zip(row.as_chunks_mut::<CHANNELS>().0) {
        let (x, y) = (start[0] + index * step[0], start[1] + index * step[1]);
        if purpose == Purpose::Detection && !(inside(x, width) && inside(y, height)) {
            continue;
        }
        let mut sum = (1 << (bits - 1)) * (1 | 1 << LANE | 1 << (2 * LANE));
        for [dx, dy] in offsets {
            let [(left, left_weight), (right, right_weight)] = around(x + dx, width);
            for (y, weight) in around(y + dy, height) {
                sum += weight
                    * (left_weight * spread(y * width + left) + right_weight * spread(y * width + right));
            }
        }
        *pixel = std::array::from_fn(|channel| (sum >> (channel * LANE) >> bits) as u8);
    }
}
