//! Resizing without aliasing. The cost is that of reading the part of the picture that is used.

use super::{Bounds, Color, Picture, Size};

/// `region` of a picture at another size: by areas along a side that shrinks, and linear along one that grows.
pub(super) fn resize(picture: &Picture, region: Bounds, size: Size) -> Picture {
    let mut resized = Picture::black(size, picture.color());
    let channels = picture.color().channels();
    let rows = resized.pixels_mut().chunks_exact_mut(size.width as usize * channels);
    if size == region.size() {
        rows.enumerate().for_each(|(y, row)| row.copy_from_slice(picture.row(region.y as usize + y, region)));
        return resized;
    }
    let (across, down) = (Filter::new(region.width, size.width), Filter::new(region.height, size.height));
    // One spare value lets an RGB pixel be read as four.
    let mut line = vec![0.0; region.width as usize * channels + 1];
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for (row, (top, weights)) in rows.zip(down.taps(down.span)) {
                line.fill(0.0);
                for (y, &weight) in weights.iter().enumerate().filter(|&(_, &weight)| weight > 0.0) {
                    for (sum, &value) in line.iter_mut().zip(picture.row(region.y as usize + top + y, region))
                    {
                        *sum += weight * f32::from(value);
                    }
                }
                // The usual spans are spelled out so that their loops are unrolled.
                match (picture.color(), across.span) {
                    (Color::Grey, 2) => across.apply::<1, 1>(2, &line, row),
                    (Color::Grey, 3) => across.apply::<1, 1>(3, &line, row),
                    (Color::Grey, span) => across.apply::<1, 1>(span, &line, row),
                    (Color::Rgb, 2) => across.apply::<3, 4>(2, &line, row),
                    (Color::Rgb, 3) => across.apply::<3, 4>(3, &line, row),
                    (Color::Rgb, span) => across.apply::<3, 4>(span, &line, row),
                }
            }
        },
    );
    resized
}

/// For each pixel along one side of the result, the first source pixel that it reads and `span` weights.
struct Filter {
    starts: Vec<usize>,
    weights: Vec<f32>,
    span: usize,
}

impl Filter {
    fn new(from: u32, to: u32) -> Self {
        let step = f64::from(from) / f64::from(to);
        // Linear interpolation is the mean over a window of one pixel.
        let window = step.max(1.0);
        let left = |index: u32| {
            ((f64::from(index) + 0.5) * step - window / 2.0).min(f64::from(from) - window).max(0.0)
        };
        // A sliver of a pixel that rounding brings into a window does not count.
        let (first, end) =
            (|left: f64| (left + 1e-6) as usize, |left: f64| (left + window - 1e-6).ceil() as usize);
        let span = (0..to).map(left).map(|left| end(left) - first(left)).fold(1, usize::max);
        let (mut starts, mut weights) = (Vec::new(), Vec::new());
        for left in (0..to).map(left) {
            let start = first(left).min(from as usize - span);
            let covered = |pixel: f64| ((pixel + 1.0).min(left + window) - pixel.max(left)).max(0.0);
            starts.push(start);
            weights.extend((start..start + span).map(|pixel| (covered(pixel as f64) / window) as f32));
        }
        Self { starts, weights, span }
    }

    #[inline(always)]
    fn taps(&self, span: usize) -> impl Iterator<Item = (usize, &[f32])> {
        self.starts.iter().copied().zip(self.weights.chunks_exact(span))
    }

    /// Filters a line of pixels, summing `LANES` values at a time so that a pixel fills a vector.
    #[inline(always)]
    fn apply<const CHANNELS: usize, const LANES: usize>(&self, span: usize, line: &[f32], row: &mut [u8]) {
        // Adding 2^23 leaves the rounded value in the low bits, far faster than a saturating cast.
        const ROUND: f32 = (1 << 23) as f32;
        for (pixel, (left, weights)) in row.as_chunks_mut::<CHANNELS>().0.iter_mut().zip(self.taps(span)) {
            let line = &line[left * CHANNELS..][..(span - 1) * CHANNELS + LANES];
            let mut sums = [0.0; LANES];
            for (x, weight) in weights.iter().enumerate() {
                let values = &line[x * CHANNELS..][..LANES];
                sums = std::array::from_fn(|lane| sums[lane] + weight * values[lane]);
            }
            *pixel = std::array::from_fn(|channel| (sums[channel] + ROUND).to_bits() as u8);
        }
    }
}
