//! The robust matcher's face space: shrink the directions in which one person's faces vary, then PCA.
//!
//! With the faces as the columns of `X`, and the ways in which they vary as those of `V`, shrinking is the
//! metric `M = (I + V Vᵀ / λ)⁻¹ = I - V (VᵀV + λ I)⁻¹ Vᵀ`. The second form needs only dot products between
//! columns, so these are computed once, and a fit that leaves people out works on blocks of them.
//! A template is a face's weights on the principal components under `M`, scaled to unit length.

use faer::Mat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::MatchError;
use super::algebra::{Cholesky, block, from_columns, gram, normalize, product};
use super::features::{Faces, LENGTH, Nudge, nudged_features};
use super::sample::{groups, headcount};
use crate::eigen::top_eigen;
use crate::kernels::{matrix_times_batch, matrix_times_vector};
use crate::vision::Picture;

const MAX_WIDTH: usize = 256;
/// Nudged copies show how a face varies even if its person has no other.
const NUDGES: [Nudge; 3] = [
    Nudge { right: 0.0, down: 2.0, zoom: 1.0 },
    Nudge { right: 4.0, down: 0.0, zoom: 1.0 },
    Nudge { right: 0.0, down: 0.0, zoom: 1.06 },
];
/// What a copy's difference counts for beside a real one. A person's faces share it between them.
const NUDGE_WEIGHT: f32 = 0.6;
/// Copies are added up to this many columns of `V`.
const MAX_VARIATIONS: usize = 2000;
/// λ, as a share of the faces' total variance, for every 600 columns of `V` or fewer.
const RIDGE: f32 = 0.03;
/// Components are whitened in part: each is divided by the root of its variance plus this many mean ones.
const SOFTENING: f64 = 1.3;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Space {
    /// Components x features, row-major.
    basis: Vec<f32>,
    /// Taken off features before they are projected.
    origin: Vec<f32>,
    /// The weights of the mean face.
    centre: Vec<f32>,
}

impl Space {
    pub fn width(&self) -> usize {
        self.centre.len()
    }

    /// A template for each of some feature vectors, which lie end to end.
    pub fn templates(&self, mut features: Vec<f32>) -> Vec<Vec<f32>> {
        for features in features.chunks_mut(LENGTH) {
            features.iter_mut().zip(&self.origin).for_each(|(value, origin)| *value -= origin);
        }
        let weights = match features.len() {
            LENGTH => matrix_times_vector(&self.basis, &features),
            _ => matrix_times_batch(&self.basis, &features, LENGTH),
        };
        weights.chunks(self.width()).map(|weights| template(weights, &self.centre)).collect()
    }
}

fn template(weights: &[f32], centre: &[f32]) -> Vec<f32> {
    let mut template: Vec<f32> = weights.iter().zip(centre).map(|(weight, centre)| weight - centre).collect();
    normalize(&mut template);
    template
}

/// Everything that a fit on any of the people needs.
pub(super) struct Scatter<'a> {
    faces: &'a Faces,
    people: &'a [usize],
    /// `V`: features x variations.
    variations: Mat<f32>,
    /// The person whom each variation comes from.
    owners: Vec<usize>,
    /// `VᵀV` and `VᵀX`.
    within: Mat<f32>,
    across: Mat<f32>,
    ridge: f32,
}

/// The result of a fit, as weights on the columns of `X` and `V`.
struct Fit {
    cholesky: Cholesky,
    /// `L⁻¹ Vᵀ X`, for the fitted faces.
    shrunk: Mat<f32>,
    /// Fitted faces x components.
    mixtures: Mat<f32>,
    /// Components x all the faces.
    weights: Mat<f32>,
    centre: Vec<f32>,
}

impl<'a> Scatter<'a> {
    pub fn new(chips: &[&Picture], faces: &'a Faces, people: &'a [usize]) -> Self {
        let groups = groups(people);
        let (mut owners, mut variations) = real_variations(faces, &groups);
        let copies = (0..chips.len()).flat_map(|chip| NUDGES.map(|nudge| (chip, nudge)));
        let copies: Vec<_> = copies.take(MAX_VARIATIONS.saturating_sub(owners.len())).collect();
        owners.extend(copies.iter().map(|&(chip, _)| people[chip]));
        variations.par_extend(copies.par_iter().map(|&(chip, nudge)| {
            let pairs = nudged_features(chips[chip], nudge).into_iter().zip(faces.features(chip));
            let weight = NUDGE_WEIGHT / (groups[people[chip]].len() as f32).sqrt();
            pairs.map(|(nudged, own)| weight * (nudged - own)).collect()
        }));
        let variations = from_columns(LENGTH, &variations);

        let variance =
            (0..chips.len()).map(|chip| faces.gram[(chip, chip)]).sum::<f32>() / chips.len() as f32;
        let ridge = (RIDGE * variance * (owners.len() as f32 / 600.0).max(1.0)).max(1e-4);
        let (within, across) =
            (gram(variations.as_ref()), product(variations.transpose(), faces.columns.as_ref()));
        Self { faces, people, variations, owners, within, across, ridge }
    }

    /// The space that all the people give.
    pub fn space(&self) -> Result<Space, MatchError> {
        let Fit { cholesky, shrunk, mixtures, centre, .. } = self.fit(&|_| true)?;
        let of_variations = cholesky.backward(product(shrunk.as_ref(), mixtures.as_ref()));
        let basis = product(self.faces.columns.as_ref(), mixtures.as_ref())
            - product(self.variations.as_ref(), of_variations.as_ref());
        let basis = (0..basis.ncols()).flat_map(|component| basis.col_as_slice(component)).copied().collect();
        Ok(Space { basis, origin: self.faces.origin.clone(), centre })
    }

    /// Every face's template, as a column, in the space that only the `fitted` people give.
    pub fn templates(&self, fitted: &dyn Fn(usize) -> bool) -> Result<Mat<f32>, MatchError> {
        let Fit { weights, centre, .. } = self.fit(fitted)?;
        let templates = (0..weights.ncols()).map(|chip| template(weights.col_as_slice(chip), &centre));
        Ok(from_columns(centre.len(), &templates.collect::<Vec<_>>()))
    }

    fn fit(&self, fitted: &dyn Fn(usize) -> bool) -> Result<Fit, MatchError> {
        let among = |people: &[usize]| (0..people.len()).filter(|&at| fitted(people[at])).collect::<Vec<_>>();
        let (chips, variations, all) =
            (among(self.people), among(&self.owners), Vec::from_iter(0..self.people.len()));

        let cholesky = Cholesky::new(block(&self.within, &variations, &variations), self.ridge)?;
        let all_shrunk = cholesky.forward(block(&self.across, &variations, &all));
        let shrunk = block(&all_shrunk, &Vec::from_iter(0..variations.len()), &chips);
        // Xᵀ M X: fitted faces x all the faces.
        let kernel = block(&self.faces.gram, &chips, &all) - product(shrunk.transpose(), all_shrunk.as_ref());

        let people = (0..headcount(self.people)).filter(|&person| fitted(person)).count();
        let mixtures = components(chips.len(), |row, column| kernel[(row, chips[column])], people)?;
        let weights = product(mixtures.transpose(), kernel.as_ref());
        let mean = |component| {
            chips.iter().map(|&chip| weights[(component, chip)]).sum::<f32>() / chips.len() as f32
        };
        Ok(Fit { cholesky, shrunk, centre: (0..weights.nrows()).map(mean).collect(), mixtures, weights })
    }
}

/// How each person's faces differ from one another, with the person's number. These are Helmert's
/// contrasts: they have the scatter of the faces about their mean, and are one fewer.
fn real_variations(faces: &Faces, groups: &[Vec<usize>]) -> (Vec<usize>, Vec<Vec<f32>>) {
    let (mut owners, mut variations) = (Vec::new(), Vec::new());
    for (person, chips) in groups.iter().enumerate() {
        let mut mean = faces.columns.col_as_slice(chips[0]).to_vec();
        for (seen, &chip) in chips.iter().enumerate().skip(1) {
            let step = 1.0 / (seen + 1) as f32;
            let contrast = |(mean, value): (&mut f32, &f32)| {
                let difference = value - *mean;
                *mean += step * difference;
                difference * (1.0 - step).sqrt()
            };
            variations.push(mean.iter_mut().zip(faces.columns.col_as_slice(chip)).map(contrast).collect());
            owners.push(person);
        }
    }
    (owners, variations)
}

/// Kernel PCA on `count` faces of so many `people`. Gives faces x components: each softly whitened
/// component as a mixture of the faces. There is at least one, if only of zeros.
fn components(
    count: usize,
    kernel: impl Fn(usize, usize) -> f32,
    people: usize,
) -> Result<Mat<f32>, MatchError> {
    let kernel = |row, column| f64::from(kernel(row, column));
    let means: Vec<f64> = (0..count)
        .map(|column| (0..count).map(|row| kernel(row, column)).sum::<f64>() / count as f64)
        .collect();
    let mean = means.iter().sum::<f64>() / count as f64;
    let centred =
        Mat::from_fn(count, count, |row, column| kernel(row, column) - means[row] - means[column] + mean);
    let (values, vectors) = top_eigen(centred.as_ref(), MAX_WIDTH.min(count - 1))?;

    // Smaller eigenvalues are the rounding of the f32 products.
    let rank = values.partition_point(|&value| value > 1e-5 * values[0].max(1e-2));
    if rank == 0 {
        return Ok(Mat::zeros(count, 1));
    }
    let leading = &values[..people.min(rank)];
    let softening = SOFTENING * leading.iter().sum::<f64>() / leading.len() as f64;
    let scales: Vec<f64> =
        values[..rank].iter().map(|value| (value * (value + softening)).sqrt().recip()).collect();
    Ok(Mat::from_fn(count, rank, |face, component| (vectors[(face, component)] * scales[component]) as f32))
}
