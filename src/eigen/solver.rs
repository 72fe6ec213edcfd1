//! The largest eigenvalues of a symmetric matrix, and their eigenvectors.
//!
//! A few of many come from `lanczos`, and otherwise all come from `dense`.

use faer::{Mat, MatRef};

use super::dense::{self, Dense};
use super::{Cancelled, EigenError, lanczos};

/// The `count` largest eigenvalues of a symmetric matrix, largest first, with their eigenvectors as
/// columns. Only the lower triangle is read. A `count` above the matrix's size is cut to it.
pub fn top_eigen(matrix: MatRef<'_, f64>, count: usize) -> Result<(Vec<f64>, Mat<f64>), EigenError> {
    let count = count.min(matrix.nrows());
    if count == 0 {
        return Ok((Vec::new(), Mat::zeros(matrix.nrows(), 0)));
    }
    let spectrum = Spectrum::new(matrix, count, &|| false)?;
    Ok((spectrum.values()[..count].to_vec(), spectrum.vectors(count)?))
}

/// Eigenvalues, from which to choose how many eigenvectors are worth making.
pub(super) enum Spectrum {
    Whole(Dense),
    Top(Vec<f64>, Mat<f64>),
}

impl Spectrum {
    /// Finds at least the `count` largest eigenvalues, or all that there are.
    pub fn new(matrix: MatRef<'_, f64>, count: usize, cancelled: Cancelled) -> Result<Spectrum, EigenError> {
        if lanczos::pays(matrix.nrows(), count) {
            let (values, vectors) = lanczos::solve(matrix, count, cancelled)?;
            Ok(Spectrum::Top(values, vectors))
        } else {
            Dense::new(matrix).map(Spectrum::Whole)
        }
    }

    /// Largest first.
    pub fn values(&self) -> &[f64] {
        match self {
            Spectrum::Whole(dense) => &dense.values,
            Spectrum::Top(values, _) => values,
        }
    }

    /// The eigenvectors of the first `count` values.
    pub fn vectors(self, count: usize) -> Result<Mat<f64>, EigenError> {
        match self {
            Spectrum::Whole(dense) => dense.vectors(count),
            Spectrum::Top(_, mut vectors) => {
                vectors.truncate(vectors.nrows(), count);
                Ok(vectors)
            }
        }
    }
}

/// An upper estimate of the bytes that a [`Spectrum`] and its vectors need, beyond the matrix.
pub(super) fn memory(size: usize, count: usize) -> usize {
    if lanczos::pays(size, count) { lanczos::memory(size, count) } else { dense::memory(size) }
}
