//! The largest eigenvalues of a symmetric matrix, and their eigenvectors.

use faer::{Mat, MatRef};

use super::{Cancelled, EigenError};

/// The `count` largest eigenvalues of a symmetric matrix, largest first, with their eigenvectors as
/// columns. Only the lower triangle is read. A `count` above the matrix's size is cut to it.
pub fn top_eigen(matrix: MatRef<'_, f64>, count: usize) -> Result<(Vec<f64>, Mat<f64>), EigenError> {
    let count = count.min(matrix.nrows());
    let spectrum = Spectrum::new(matrix, count, &|| false)?;
    Ok((spectrum.values()[..count].to_vec(), spectrum.vectors(count)))
}

pub(super) struct Spectrum(Vec<f64>, Mat<f64>);

impl Spectrum {
    pub fn new(
        matrix: MatRef<'_, f64>,
        _count: usize,
        _cancelled: Cancelled,
    ) -> Result<Spectrum, EigenError> {
        let eigen = matrix.self_adjoint_eigen(faer::Side::Lower).map_err(|_| EigenError::NoConvergence)?;
        Ok(Spectrum(
            eigen.S().column_vector().iter().rev().copied().collect(),
            eigen.U().reverse_cols().to_owned(),
        ))
    }

    pub fn values(&self) -> &[f64] {
        &self.0
    }

    pub fn vectors(self, count: usize) -> Mat<f64> {
        self.1.subcols(0, count).to_owned()
    }
}

pub(super) fn memory(size: usize, _count: usize) -> usize {
    48 * size * size
}
