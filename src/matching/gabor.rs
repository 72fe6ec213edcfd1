//! A bank of Gabor filters: how strongly a picture is striped at each place, scale and orientation.
//!
//! A round Gabor filter is the product of one filter down and one across. The four products of their
//! cosine and sine parts give an orientation and its mirror image at once. Responses are taken at
//! every second pixel, and the picture is reflected at its edges.

use std::array::from_fn;
use std::f32::consts::{PI, TAU};
use std::sync::LazyLock;

pub(super) const WIDTH: usize = 64;
pub(super) const HEIGHT: usize = 72;
/// In pixels, finest first.
pub(super) const WAVELENGTHS: [f32; 3] = [4.0, 6.5, 10.5];
/// Orientations come in mirrored pairs, and there are this many at each scale.
pub(super) const PAIRS: usize = 4;
pub(super) const FILTERS: usize = WAVELENGTHS.len() * PAIRS;
/// The envelope's standard deviation, in wavelengths.
const ENVELOPE: f32 = 0.52;
/// Columns added on each side: at least the longest filter's reach.
const MARGIN: usize = 16;
const PADDED: usize = WIDTH + 2 * MARGIN;

pub(super) type Plane = [[f32; WIDTH]; HEIGHT];
/// One row of responses: for each filter, its orientation's and the mirrored one's.
pub(super) type Responses = [[[f32; WIDTH / 2]; 2]; FILTERS];

static BANK: LazyLock<[Filter; FILTERS]> = LazyLock::new(|| {
    from_fn(|at| Filter::new(WAVELENGTHS[at / PAIRS], ((at % PAIRS) as f32 + 0.5) * PI / (2 * PAIRS) as f32))
});

/// The cosine and sine taps along each axis; an even number of them.
struct Filter {
    across: Vec<[f32; 2]>,
    down: Vec<[f32; 2]>,
}

impl Filter {
    fn new(wavelength: f32, angle: f32) -> Self {
        let deviation = ENVELOPE * wavelength;
        let reach = (2.5 * deviation).ceil();
        let places: Vec<f32> = (0..2 * reach as usize).map(|tap| tap as f32 + 0.5 - reach).collect();
        let bell = |place: f32| (-0.5 * (place / deviation).powi(2)).exp();
        let total: f32 = places.iter().map(|&place| bell(place)).sum();
        let taps = |share: f32, other: f32| {
            let wave = |place: f32| (TAU * share * place / wavelength).sin_cos();
            // Taps that sum to zero along the steeper axis make the filter blind to brightness.
            let mean = places.iter().map(|&place| bell(place) * wave(place).1).sum::<f32>() / total;
            let mean = if share > other { mean } else { 0.0 };
            let tap =
                |&place: &f32| [wave(place).1 - mean, wave(place).0].map(|part| part * bell(place) / total);
            places.iter().map(tap).collect()
        };
        let (sin, cos) = angle.sin_cos();
        Self { across: taps(cos, sin), down: taps(sin, cos) }
    }
}

/// The place inside `0..length` that `at` shows when the edges are mirrors.
pub(super) fn reflect(at: isize, length: usize) -> usize {
    let at = if at < 0 { -1 - at } else { at } as usize;
    at.min(2 * length - 1 - at)
}

/// A picture that is ready to filter: each row padded, with its even columns first and then its odd ones,
/// so that a step of two pixels reads neighbours in memory.
pub(super) struct Padded(Vec<[f32; PADDED]>);

impl Padded {
    #[inline(always)]
    pub fn new(plane: &Plane) -> Self {
        let column = |at: usize| 2 * (at % (PADDED / 2)) + at / (PADDED / 2);
        let columns: [usize; PADDED] = from_fn(|at| reflect(column(at) as isize - MARGIN as isize, WIDTH));
        let mut rows = vec![[0.0; PADDED]; HEIGHT + 2 * MARGIN];
        for (row, pixels) in rows[MARGIN..].iter_mut().zip(plane) {
            row.iter_mut().zip(columns).for_each(|(value, column)| *value = pixels[column % WIDTH]);
        }
        for at in (0..MARGIN).chain(MARGIN + HEIGHT..HEIGHT + 2 * MARGIN) {
            rows[at] = rows[MARGIN + reflect(at as isize - MARGIN as isize, HEIGHT)];
        }
        Self(rows)
    }

    /// The squared magnitudes of the responses between the pixel rows `2 row` and `2 row + 1`.
    #[inline(always)]
    pub fn filter(&self, row: usize, responses: &mut Responses) {
        for (filter, [upright, mirrored]) in BANK.iter().zip(responses) {
            let first = MARGIN + 1 - filter.down.len() / 2;
            let mut lines = [[0.0; PADDED]; 2];
            for (part, line) in lines.iter_mut().enumerate() {
                let mut sum = [0.0; PADDED];
                for (pixels, tap) in self.0[first + 2 * row..].iter().zip(&filter.down) {
                    add_scaled(&mut sum, tap[part], pixels);
                }
                *line = sum;
            }
            let ([cc, cs], [sc, ss]) = (across(&lines[0], first, filter), across(&lines[1], first, filter));
            for x in 0..WIDTH / 2 {
                upright[x] = (cc[x] - ss[x]).powi(2) + (cs[x] + sc[x]).powi(2);
                mirrored[x] = (cc[x] + ss[x]).powi(2) + (cs[x] - sc[x]).powi(2);
            }
        }
    }
}

/// A padded line filtered by the cosine and the sine taps, which start at column `first`.
#[inline(always)]
fn across(line: &[f32; PADDED], first: usize, filter: &Filter) -> [[f32; WIDTH / 2]; 2] {
    let (mut cosine, mut sine) = ([0.0; WIDTH / 2], [0.0; WIDTH / 2]);
    for (column, tap) in (first..).zip(&filter.across) {
        let pixels =
            line[column % 2 * PADDED / 2 + column / 2..].first_chunk().expect("the margin covers the taps");
        add_scaled(&mut cosine, tap[0], pixels);
        add_scaled(&mut sine, tap[1], pixels);
    }
    [cosine, sine]
}

#[inline(always)]
pub(super) fn add_scaled<const N: usize>(sum: &mut [f32; N], weight: f32, values: &[f32; N]) {
    for at in 0..N {
        sum[at] += weight * values[at];
    }
}

#[cfg(test)]
mod tests {
    use faer::c32;

    use super::*;

    fn responses(plane: &Plane, row: usize) -> Responses {
        let mut responses = [[[0.0; WIDTH / 2]; 2]; FILTERS];
        Padded::new(plane).filter(row, &mut responses);
        responses
    }

    #[test]
    fn responses_equal_a_plain_convolution() {
        let mut rng = fastrand::Rng::with_seed(1);
        let plane: Plane = from_fn(|_| from_fn(|_| rng.f32()));
        for (row, column) in [(0, 0), (3, 31), (17, 12), (35, 30)] {
            for (filter, pair) in BANK.iter().zip(responses(&plane, row)) {
                let place = |centre: usize, tap: usize, length| {
                    reflect((2 * centre + 1 + tap) as isize - filter.down.len() as isize / 2, length)
                };
                for (turn, response) in [1.0, -1.0].into_iter().zip(pair) {
                    let mut sum = c32::ZERO;
                    for (y, down) in filter.down.iter().enumerate() {
                        for (x, across) in filter.across.iter().enumerate() {
                            let tap = c32::new(down[0], down[1]) * c32::new(across[0], turn * across[1]);
                            sum += tap * plane[place(row, y, HEIGHT)][place(column, x, WIDTH)];
                        }
                    }
                    assert!((sum.norm() - response[column].sqrt()).abs() < 1e-5);
                }
            }
        }
    }

    #[test]
    fn stripes_excite_the_filter_of_their_wavelength_and_angle() {
        let (sin, cos) = (1.5 * PI / 8.0).sin_cos();
        let plane =
            from_fn(|y| from_fn(|x| (TAU * (x as f32 * cos + y as f32 * sin) / WAVELENGTHS[1]).cos()));
        let powers = responses(&plane, 18).into_iter().flatten().map(|row| row[16]);
        let (strongest, _) = powers.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        assert_eq!(strongest, 2 * (PAIRS + 1));
    }

    #[test]
    fn brightness_alone_excites_nothing() {
        assert!(
            responses(&[[1.0; WIDTH]; HEIGHT], 5)
                .as_flattened()
                .as_flattened()
                .iter()
                .all(|&power| power < 1e-12)
        );
    }
}
