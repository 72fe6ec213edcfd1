//! A description of a chip that lighting, small shifts and mirroring hardly change.
//!
//! Takes a chip of any size and colour, and gives a unit vector of [`LENGTH`] values. Gamma evens out
//! shadows; Gabor magnitudes keep edges and drop their sign; dividing by the local energy drops contrast;
//! pooling forgives shifts; and adding the mirror image makes a turn to the left equal one to the right.

use std::array::from_fn;
use std::sync::LazyLock;

use faer::Mat;
use rayon::prelude::*;

use super::algebra::{block, from_columns, gram, normalize};
use super::gabor::{FILTERS, HEIGHT, PAIRS, Padded, Plane, Responses, WIDTH, add_scaled, reflect};
use crate::kernels::vectorized;
use crate::vision::{Color, Picture, Size};

const ROWS: usize = 18;
const COLUMNS: usize = 10;
/// Features are filters x rows x columns.
pub(super) const CELLS: usize = ROWS * COLUMNS;
pub(super) const LENGTH: usize = FILTERS * CELLS;

/// Nearly a logarithm, which turns a change of light into an added constant.
const GAMMA: f32 = 0.05;
/// The share of the mean energy that is added to the local one, so that flat skin is not blown up to noise.
const DAMPING: f32 = 0.2;
/// The standard deviation of a cell's window, in cells.
const WINDOW: f32 = 0.35;
/// Coarse scales vary most with the light.
const SCALE_WEIGHTS: [f32; 3] = [1.4, 1.0, 0.71];

const ACROSS: usize = WIDTH / 2;
const DOWN: usize = HEIGHT / 2;

/// A small error of alignment, in pixels of the 64x72 picture that is filtered.
#[derive(Clone, Copy)]
pub(super) struct Nudge {
    pub right: f32,
    pub down: f32,
    pub zoom: f32,
}

pub(super) fn features(chip: &Picture) -> Vec<f32> {
    describe(&plane(chip))
}

/// The features of a chip that was aligned a little differently.
pub(super) fn nudged_features(chip: &Picture, nudge: Nudge) -> Vec<f32> {
    // The two pixels around the place that `at` comes from, and the second one's weight.
    let source = |at: usize, shift: f32, length: usize| {
        let centre = (length - 1) as f32 / 2.0;
        let place = (at as f32 - shift - centre) / nudge.zoom + centre;
        let first = place.floor();
        (reflect(first as isize, length), reflect(first as isize + 1, length), place - first)
    };
    let plane = plane(chip);
    let columns: [_; WIDTH] = from_fn(|x| source(x, nudge.right, WIDTH));
    describe(&from_fn(|y| {
        let (top, bottom, weight) = source(y, nudge.down, HEIGHT);
        let row: [f32; WIDTH] = from_fn(|x| plane[top][x] + weight * (plane[bottom][x] - plane[top][x]));
        columns.map(|(left, right, weight)| row[left] + weight * (row[right] - row[left]))
    }))
}

fn plane(chip: &Picture) -> Plane {
    static TONES: LazyLock<[f32; 256]> =
        LazyLock::new(|| from_fn(|grey| ((grey + 1) as f32 / 256.0).powf(GAMMA)));
    let small = chip.to_color(Color::Grey).resize(Size::new(WIDTH as u32, HEIGHT as u32));
    let (tones, mut plane) = (&*TONES, [[0.0; WIDTH]; HEIGHT]);
    plane
        .as_flattened_mut()
        .iter_mut()
        .zip(small.pixels())
        .for_each(|(tone, &grey)| *tone = tones[grey as usize]);
    plane
}

fn describe(plane: &Plane) -> Vec<f32> {
    let mut features = vectorized(
        #[inline(always)]
        || {
            let padded = Padded::new(plane);
            let mut rows: Vec<Responses> = vec![[[[0.0; ACROSS]; 2]; FILTERS]; DOWN];
            for (row, responses) in rows.iter_mut().enumerate() {
                padded.filter(row, responses);
            }
            pool(&even_out(&rows))
        },
    );
    normalize(&mut features);
    features
}

/// The root of each magnitude's ratio to the local energy, plus the same of the mirror image.
/// Gives rows x filters x columns.
#[inline(always)]
fn even_out(rows: &[Responses]) -> Vec<[[f32; ACROSS]; FILTERS]> {
    let mut energies = [[0.0; ACROSS]; DOWN];
    let mut totals = [0.0; ACROSS];
    for (energy, responses) in energies.iter_mut().zip(rows) {
        for powers in responses.as_flattened() {
            add_scaled(energy, 1.0, powers);
        }
        energy.iter_mut().for_each(|energy| *energy = energy.sqrt());
        add_scaled(&mut totals, 1.0, energy);
    }
    let floor = DAMPING * totals.iter().sum::<f32>() / (ACROSS * DOWN) as f32 + 1e-6;

    let mut evened = vec![[[0.0; ACROSS]; FILTERS]; DOWN];
    for ((evened, responses), gains) in evened.iter_mut().zip(rows).zip(&mut energies) {
        gains.iter_mut().for_each(|gain| *gain = (*gain + floor).sqrt().recip());
        for (evened, [upright, mirrored]) in evened.iter_mut().zip(responses) {
            for (x, value) in evened.iter_mut().enumerate() {
                let opposite = ACROSS - 1 - x;
                *value =
                    upright[x].sqrt().sqrt() * gains[x] + mirrored[opposite].sqrt().sqrt() * gains[opposite];
            }
        }
    }
    evened
}

#[inline(always)]
fn pool(rows: &[[[f32; ACROSS]; FILTERS]]) -> Vec<f32> {
    static ROW_WINDOWS: LazyLock<[[f32; DOWN]; ROWS]> = LazyLock::new(windows);
    // Transposed and spread over 16 lanes, so that a row of cells is one vector.
    static COLUMN_WINDOWS: LazyLock<[[f32; 16]; ACROSS]> = LazyLock::new(|| {
        let windows = windows::<ACROSS, COLUMNS>();
        from_fn(|x| from_fn(|cell| windows.get(cell).map_or(0.0, |window| window[x])))
    });
    let (down, across) = (&*ROW_WINDOWS, &*COLUMN_WINDOWS);
    let mut features = vec![0.0; LENGTH];
    for (row, window) in down.iter().enumerate() {
        let mut lines = [[0.0; ACROSS]; FILTERS];
        for (values, &weight) in rows.iter().zip(window).filter(|&(_, &weight)| weight > 1e-3) {
            for (line, values) in lines.iter_mut().zip(values) {
                add_scaled(line, weight, values);
            }
        }
        for (filter, line) in lines.iter().enumerate() {
            let mut cells = [0.0; 16];
            for (&value, weights) in line.iter().zip(across) {
                add_scaled(&mut cells, value * SCALE_WEIGHTS[filter / PAIRS], weights);
            }
            features[filter * CELLS + row * COLUMNS..][..COLUMNS].copy_from_slice(&cells[..COLUMNS]);
        }
    }
    features
}

/// For each of `COUNT` cells along a side, the weights of the side's `PLACES`, which sum to 1.
fn windows<const PLACES: usize, const COUNT: usize>() -> [[f32; PLACES]; COUNT] {
    from_fn(|cell| {
        let offset = |place: usize| (place as f32 + 0.5) * COUNT as f32 / PLACES as f32 - (cell as f32 + 0.5);
        // Cutting the bell off keeps subnormal numbers, which are slow, out of the sums.
        let bell = |offset: f32| if offset.abs() < 5.0 { (-0.5 * offset * offset).exp() } else { 0.0 };
        let window: [f32; PLACES] = from_fn(|place| bell(offset(place) / WINDOW));
        let total: f32 = window.iter().sum();
        window.map(|weight| weight / total)
    })
}

/// The features of many chips, about their mean.
pub(super) struct Faces {
    pub origin: Vec<f32>,
    /// Features x chips, less `origin`.
    pub columns: Mat<f32>,
    /// The dot products between the columns.
    pub gram: Mat<f32>,
}

impl Faces {
    pub fn new(chips: &[&Picture]) -> Self {
        let mut columns: Vec<Vec<f32>> = chips.par_iter().map(|chip| features(chip)).collect();
        let mut origin = vec![0.0; LENGTH];
        for column in &columns {
            origin.iter_mut().zip(column).for_each(|(mean, value)| *mean += value / chips.len() as f32);
        }
        for column in &mut columns {
            column.iter_mut().zip(&origin).for_each(|(value, mean)| *value -= mean);
        }
        let columns = from_columns(LENGTH, &columns);
        Self { origin, gram: gram(columns.as_ref()), columns }
    }

    /// Some of the chips, about the same origin.
    pub fn select(self, chips: &[usize]) -> Self {
        let columns: Vec<&[f32]> = chips.iter().map(|&chip| self.columns.col_as_slice(chip)).collect();
        Self {
            columns: from_columns(LENGTH, &columns),
            gram: block(&self.gram, chips, chips),
            origin: self.origin,
        }
    }

    /// A chip's own features.
    pub fn features(&self, chip: usize) -> Vec<f32> {
        self.columns.col_as_slice(chip).iter().zip(&self.origin).map(|(value, mean)| value + mean).collect()
    }
}
