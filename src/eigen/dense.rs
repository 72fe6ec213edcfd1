//! Every eigenvalue of a symmetric matrix, by way of its tridiagonal form `QᵀMQ`.
//!
//! These are the steps of faer's own solver, taken apart so that only the eigenvectors that are
//! wanted are multiplied by `Q`.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::{evd, householder};
use faer::{Conj, Mat, MatRef, Par, Scale};

use super::EigenError;
use crate::kernels::parallelism;

/// The reflections that are applied together.
const BLOCK: usize = 32;

pub(super) struct Dense {
    /// Largest first.
    pub values: Vec<f64>,
    /// Of the tridiagonal form, smallest first.
    vectors: Mat<f64>,
    /// `Q`, as Householder reflections and their block factors.
    reflections: Mat<f64>,
    factors: Mat<f64>,
}

pub(super) fn memory(size: usize) -> usize {
    8 * size * (5 * size + 4 * BLOCK)
}

impl Dense {
    pub fn new(matrix: MatRef<'_, f64>) -> Result<Dense, EigenError> {
        let size = matrix.nrows();
        let mut reflections = Mat::zeros(size, size);
        reflections.copy_from_triangular_lower(matrix);
        if !reflections.is_all_finite() {
            return Err(EigenError::NotFinite("the matrix"));
        }
        // faer's tolerances suit entries of about 1.
        let scale = reflections.norm_max().max(f64::MIN_POSITIVE);
        reflections *= Scale(1.0 / scale);

        // Each step is short, so threads only pay on a large matrix.
        let par = if size < 600 { Par::Seq } else { parallelism(usize::MAX) };
        let mut factors = Mat::zeros(BLOCK, size - 1);
        let mut scratch = MemBuffer::new(evd::self_adjoint_evd_scratch::<f64>(
            size,
            evd::ComputeEigenvectors::Yes,
            par,
            Default::default(),
        ));
        let stack = MemStack::new(&mut scratch);
        evd::tridiag::tridiag_in_place(
            reflections.as_mut(),
            factors.as_mut(),
            par,
            stack,
            Default::default(),
        );

        let below = faer::Col::from_fn(size, |i| if i + 1 < size { reflections[(i + 1, i)] } else { 0.0 });
        let (mut values, mut vectors) = (Diag::zeros(size), Mat::zeros(size, size));
        evd::tridiagonal_self_adjoint_evd(
            reflections.diagonal(),
            below.as_diagonal(),
            values.as_mut(),
            Some(vectors.as_mut()),
            parallelism(size.pow(3)),
            stack,
            Default::default(),
        )
        .map_err(|_| EigenError::NoConvergence)?;
        let values = values.column_vector().iter().rev().map(|value| value * scale).collect();
        Ok(Dense { values, vectors, reflections, factors })
    }

    /// The eigenvectors of the `count` largest values, as columns.
    pub fn vectors(&self, count: usize) -> Mat<f64> {
        let rest = self.values.len() - 1;
        let mut vectors = self.vectors.reverse_cols().subcols(0, count).to_owned();
        let scratch = householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<f64>(
            rest, BLOCK, count,
        );
        householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
            self.reflections.submatrix(1, 0, rest, rest),
            self.factors.as_ref(),
            Conj::No,
            vectors.subrows_mut(1, rest),
            parallelism(rest * rest * count),
            MemStack::new(&mut MemBuffer::new(scratch)),
        );
        vectors
    }
}
