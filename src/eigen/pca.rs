//! The textbook method.
//!
//! Let `A` be the samples less their mean, one to a row. The components are the eigenvectors of
//! `AᵀA`, and the variances are its eigenvalues over `n - 1`. With fewer samples than columns the
//! Gram matrix `AAᵀ` is smaller and has the same eigenvalues, and each of its eigenvectors `u`
//! gives the component `Aᵀu / √λ` (Turk and Pentland, 1991).

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::samples::{Samples, working_memory};
use super::solver::{self, Spectrum};
use super::{Cancelled, Components, DEFAULT_COMPONENTS, EigenError, Settings, check};
use crate::kernels::{Between, dot};

/// Up to this many samples, every variance is computed, however few components are kept.
const WHOLE_TABLE: usize = 1000;

pub(super) struct Analysis {
    /// Components x width, row-major.
    pub basis: Vec<f32>,
    /// Of the components, and of those after them as far as they were computed.
    pub variances: Vec<f64>,
    pub total_variance: f64,
}

pub(super) fn smaller_side(samples: &impl Samples) -> Between {
    if samples.count() < samples.width() { Between::Rows } else { Between::Columns }
}

pub(super) fn analyse(
    samples: &impl Samples,
    between: Between,
    components: Components,
    cancelled: Cancelled,
) -> Result<Analysis, EigenError> {
    let (size, _) = between.shape(samples.count(), samples.width());
    let products = samples.products(between, cancelled)?;
    let matrix = MatRef::from_column_major_slice(&products, size, size);
    let total: f64 = matrix.diagonal().column_vector().sum();
    let noise = samples.noise(total);

    // A request by loss does not say how many eigenvalues it needs, so ask for more until it is met.
    let mut wanted = components.count().unwrap_or(DEFAULT_COMPONENTS);
    let (values, vectors) = loop {
        let whole = samples.count() <= WHOLE_TABLE;
        let spectrum = Spectrum::new(matrix, if whole { size } else { wanted }, cancelled)?;
        let values: Vec<f64> = spectrum.values().iter().copied().take_while(|&value| value > noise).collect();
        let reached_rank = values.len() == size || values.len() < spectrum.values().len();
        match components.choose(&values, total).or(reached_rank.then_some(values.len())) {
            Some(kept) => break (values, spectrum.vectors(kept)?),
            None => wanted *= 2,
        }
    };
    drop(products);
    check(cancelled)?;

    let mut basis = match between {
        Between::Rows => from_gram(samples, &values[..vectors.ncols()], vectors.as_ref(), total),
        Between::Columns => vectors.col_iter().flat_map(|vector| vector.iter().map(|&x| x as f32)).collect(),
    };
    fix_signs(&mut basis, samples.width());

    let freedom = (samples.count() - 1).max(1) as f64;
    Ok(Analysis {
        basis,
        variances: values.iter().map(|value| value / freedom).collect(),
        total_variance: if values.is_empty() { 0.0 } else { total / freedom },
    })
}

/// The components `Aᵀu / √λ`, from eigenpairs of the Gram matrix, whose trace is `total`.
fn from_gram(samples: &impl Samples, values: &[f64], vectors: MatRef<'_, f64>, total: f64) -> Vec<f32> {
    let weight = |row, k: usize| vectors[(row, k)] / values[k].sqrt();
    let (count, kept) = vectors.shape();
    // A component that is much weaker than a sample, as between near-duplicates, is what is left
    // when the samples cancel, and `f32` would leave mostly rounding.
    if values.iter().any(|&value| value < 1e-3 * total / count as f64) {
        samples.combine(Mat::from_fn(count, kept, weight).as_ref())
    } else {
        samples.combine(Mat::from_fn(count, kept, |row, k| weight(row, k) as f32).as_ref())
    }
}

/// Turns each component towards one fixed, irregular vector. The usual rule, that the largest entry
/// is positive, leaves the sign to rounding when two entries tie, as they often do in bytes.
fn fix_signs(basis: &mut [f32], width: usize) {
    let towards: Vec<f32> =
        (1..=width as u32).map(|at| (at.wrapping_mul(0x9e37_79b9) as f32).sqrt()).collect();
    basis.par_chunks_mut(width).filter(|component| dot(component, &towards) < 0.0).for_each(|component| {
        component.iter_mut().for_each(|x| *x = -*x);
    });
}

/// An upper estimate of the resident bytes that [`fit`](super::fit) adds to its input, result included.
/// A request by loss or variance is taken to keep every component.
pub fn memory(images: usize, pixels: usize, settings: &Settings) -> usize {
    let size = images.min(pixels);
    let kept = settings.components.count().map_or(size, |count| count.min(size));
    let solving = 8 * size * size + solver::memory(size, if images <= WHOLE_TABLE { size } else { kept });
    let combining = kept * (16 * size + 4 * pixels);
    solving.max(combining) + working_memory(images, pixels, kept)
}
