//! Every eigenvalue of a symmetric matrix, by way of its tridiagonal form `QᵀMQ`.
//!
//! These are the steps of faer's own solver, taken apart so that only the eigenvectors that are
//! wanted are found and multiplied by `Q`.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::{evd, householder};
use faer::{ColRef, Conj, Mat, MatRef, Par, Scale};
use rayon::prelude::*;

use super::EigenError;
use super::tridiagonal::Tridiagonal;
use crate::kernels::parallelism;

/// The reflections that are applied together.
const BLOCK: usize = 32;
/// Vectors that are found singly are orthogonal to 1e-9 if their values differ by this share of the largest.
const GAP: f64 = 2e-7;

pub(super) struct Dense {
    /// Largest first.
    pub values: Vec<f64>,
    /// Of the matrix over `scale`.
    tridiagonal: Tridiagonal,
    scale: f64,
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
        let mut scratch =
            MemBuffer::new(evd::tridiag::tridiag_in_place_scratch::<f64>(size, par, Default::default()));
        let stack = MemStack::new(&mut scratch);
        evd::tridiag::tridiag_in_place(
            reflections.as_mut(),
            factors.as_mut(),
            par,
            stack,
            Default::default(),
        );

        let tridiagonal = Tridiagonal {
            diagonal: (0..size).map(|i| reflections[(i, i)]).collect(),
            below: (0..size).map(|i| if i + 1 < size { reflections[(i + 1, i)] } else { 0.0 }).collect(),
        };
        let values = tridiagonal.values().into_iter().map(|value| value * scale).collect();
        Ok(Dense { values, tridiagonal, scale, reflections, factors })
    }

    /// The eigenvectors of the `count` largest values, as columns.
    pub fn vectors(&self, count: usize) -> Result<Mat<f64>, EigenError> {
        let rest = self.values.len() - 1;
        let gap = GAP * self.values[0].abs().max(self.values[rest].abs());
        let apart = self.values.windows(2).take(count).all(|pair| pair[0] - pair[1] > gap);
        let mut vectors = if apart { self.one_by_one(count) } else { self.all_together(count)? };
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
        Ok(vectors)
    }

    fn one_by_one(&self, count: usize) -> Mat<f64> {
        let size = self.values.len();
        let mut columns = vec![0.0; size * count];
        let pairs = columns.par_chunks_mut(size).zip(&self.values);
        pairs.for_each(|(column, value)| self.tridiagonal.vector(value / self.scale, column));
        MatRef::from_column_major_slice(&columns, size, count).to_owned()
    }

    /// Slower, but it keeps the vectors of equal values orthogonal.
    fn all_together(&self, count: usize) -> Result<Mat<f64>, EigenError> {
        let size = self.values.len();
        let (mut values, mut vectors) = (Diag::zeros(size), Mat::zeros(size, size));
        let par = parallelism(size.pow(3));
        let scratch = evd::self_adjoint_evd_scratch::<f64>(
            size,
            evd::ComputeEigenvectors::Yes,
            par,
            Default::default(),
        );
        evd::tridiagonal_self_adjoint_evd(
            ColRef::from_slice(&self.tridiagonal.diagonal).as_diagonal(),
            ColRef::from_slice(&self.tridiagonal.below).as_diagonal(),
            values.as_mut(),
            Some(vectors.as_mut()),
            par,
            MemStack::new(&mut MemBuffer::new(scratch)),
            Default::default(),
        )
        .map_err(|_| EigenError::NoConvergence)?;
        Ok(vectors.reverse_cols().subcols(0, count).to_owned())
    }
}
