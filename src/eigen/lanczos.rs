//! The largest eigenpairs of a large symmetric matrix `M`, by block Lanczos with thick restarts.
//!
//! An orthonormal basis `V` of `X, MX, M²X, …` grows by a block at a time, and the eigenpairs of
//! the small matrix `VᵀMV` converge on the extreme ones of `M`. Working on blocks makes each pass
//! over `M` a matrix product, so it is bound by arithmetic and not by memory.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef};

use super::dense::{self, Dense};
use super::{Cancelled, EigenError, check, check_finite};
use crate::kernels::{SYMMETRIC_BLOCK as BLOCK, parallelism, symmetric_times_block};

/// A pair has converged once `|Mv - λv|` is this share of `λ`: the precision of the `f32` it ends in.
const TOLERANCE: f64 = 1e-7;
/// Anything below this share of the matrix's norm is rounding.
const ROUNDING: f64 = 1e-13;
const MAX_ROUNDS: usize = 300;

/// The size of basis at which a spectrum like that of faces has usually converged.
fn first_look(count: usize) -> usize {
    (2 * count + 176).next_multiple_of(BLOCK)
}

/// The size at which the basis restarts.
fn capacity(count: usize) -> usize {
    3 * count + 256
}

pub(super) fn pays(size: usize, count: usize) -> bool {
    count < size && 2 * first_look(count) <= size
}

pub(super) fn memory(size: usize, count: usize) -> usize {
    let capacity = capacity(count);
    // The basis and the vectors made from it; or a block, at its widest, and each thread's product.
    let columns = capacity + 3 * count + BLOCK * (4 + rayon::current_num_threads());
    8 * (size * columns + capacity * capacity) + dense::memory(capacity)
}

pub(super) fn solve(
    matrix: MatRef<'_, f64>,
    count: usize,
    cancelled: Cancelled,
) -> Result<(Vec<f64>, Mat<f64>), EigenError> {
    if matrix.row_stride() != 1 {
        return solve(matrix.to_owned().as_ref(), count, cancelled);
    }
    let mut block = BLOCK;
    loop {
        let (values, vectors) = Krylov::new(matrix, block, capacity(count)).converge(count, cancelled)?;
        // A value that fills a block may have more copies, which only a wider block can show.
        let (last, rounding) = (values[count - 1], ROUNDING * values[0].abs());
        let close = |a: f64, b: f64| a - b <= TOLERANCE * a.abs() + rounding;
        if !values.windows(block).any(|run| close(run[0], run[block - 1]) && !close(run[0], last)) {
            return Ok((values, vectors));
        }
        block = count.min(2 * block);
    }
}

struct Krylov<'a> {
    matrix: MatRef<'a, f64>,
    /// `V`, in its first `used` columns.
    basis: Mat<f64>,
    used: usize,
    /// The lower triangle of `VᵀMV`.
    projected: Mat<f64>,
    /// The part of `M` times the newest block that is outside `V`. It becomes the next block.
    remainder: Mat<f64>,
    /// The lengths of its columns before they were last cleared of `V`.
    lengths: Vec<f64>,
    /// The largest product seen, which stands for the norm of `M`.
    norm: f64,
    rng: fastrand::Rng,
}

impl<'a> Krylov<'a> {
    fn new(matrix: MatRef<'a, f64>, block: usize, capacity: usize) -> Krylov<'a> {
        let (size, mut rng) = (matrix.nrows(), fastrand::Rng::with_seed(0));
        Krylov {
            matrix,
            basis: Mat::zeros(size, capacity),
            used: 0,
            projected: Mat::zeros(capacity, capacity),
            remainder: Mat::from_fn(size, block, |_, _| rng.f64() - 0.5),
            lengths: vec![0.0; block],
            norm: 0.0,
            rng,
        }
    }

    fn converge(mut self, count: usize, cancelled: Cancelled) -> Result<(Vec<f64>, Mat<f64>), EigenError> {
        let (block, capacity) = (self.remainder.ncols(), self.basis.ncols());
        let mut target = first_look(count);
        for _ in 0..MAX_ROUNDS {
            while self.used + block <= target {
                check(cancelled)?;
                self.grow()?;
            }
            let small = Dense::new(self.projected.submatrix(0, 0, self.used, self.used))?;
            let keep = (count + count / 4 + BLOCK).min(self.used);
            let rotation = small.vectors(keep)?;
            // Only the newest block leads out of `V`, so it alone makes the residuals `Mv - λv`.
            let residuals =
                product(self.remainder.as_ref(), rotation.submatrix(self.used - block, 0, block, count));
            let limits = small.values.iter().map(|value| TOLERANCE * value.abs() + ROUNDING * self.norm);
            let waiting = residuals
                .col_iter()
                .zip(limits)
                .filter(|(residual, limit)| residual.norm_l2() > *limit)
                .count();
            let basis = self.basis.subcols(0, self.used);
            if waiting == 0 {
                return Ok((small.values[..count].to_vec(), product(basis, rotation.subcols(0, count))));
            }
            // Start again from the best vectors so far, and the block that was to come next.
            let best = product(basis, rotation.as_ref());
            self.basis.subcols_mut(0, keep).copy_from(best);
            self.projected.fill(0.0);
            (0..keep).for_each(|at| self.projected[(at, at)] = small.values[at]);
            self.used = keep;
            target = capacity.min(keep + 3 * block + 3 * waiting);
        }
        Err(EigenError::NoConvergence)
    }

    /// Adds the remainder to the basis, and finds the next one.
    fn grow(&mut self) -> Result<(), EigenError> {
        let (start, block) = (self.used, self.remainder.ncols());
        self.append_remainder();
        self.remainder = symmetric_times_block(self.matrix, self.basis.subcols(start, block));
        let norm = self.remainder.norm_l2();
        check_finite("the matrix", &[norm])?;
        self.norm = self.norm.max(norm);
        // In theory only the last two blocks overlap the product. The second pass removes what
        // rounding, or a restart, has put along the others.
        let recent = start.saturating_sub(block);
        let near = remove(self.basis.subcols(recent, self.used - recent), self.remainder.as_mut());
        self.lengths = self.remainder.col_iter().map(|column| column.norm_l2()).collect();
        let all = remove(self.basis.subcols(0, self.used), self.remainder.as_mut());
        self.projected.submatrix_mut(start, 0, block, self.used).copy_from(all);
        let mut latest = self.projected.submatrix_mut(start, recent, block, self.used - recent);
        latest += near;
        Ok(())
    }

    /// Gram-Schmidt. When most of a column cancels, rounding is a large part of what is left, so it
    /// is cleared of the whole basis again.
    fn append_remainder(&mut self) {
        let start = self.used;
        for (mut column, &length) in self.remainder.col_iter_mut().zip(&self.lengths) {
            let (mut from, mut before) = (start, length);
            loop {
                remove(self.basis.subcols(from, self.used - from), column.as_mut().as_mat_mut());
                let after = column.norm_l2();
                if after <= f64::EPSILON * self.norm {
                    // `V` holds all that `M` makes of it, so any new direction will do.
                    column.as_mut().iter_mut().for_each(|x| *x = (self.rng.f64() - 0.5) * self.norm.max(1.0));
                } else if after > before / 4.0 {
                    self.basis.col_mut(self.used).copy_from(column.as_ref() / after);
                    break;
                }
                (from, before) = (0, column.norm_l2());
            }
            self.used += 1;
        }
    }
}

fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Mat<f64> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    let par = parallelism(8 * left.nrows() * left.ncols() * right.ncols());
    matmul(&mut product, Accum::Replace, left, right, 1.0, par);
    product
}

/// Takes from `vectors` their parts along the orthonormal `basis`, and gives `vectorsᵀ basis`.
fn remove(basis: MatRef<'_, f64>, vectors: MatMut<'_, f64>) -> Mat<f64> {
    let overlaps = product(vectors.as_ref().transpose(), basis);
    let par = parallelism(8 * basis.nrows() * basis.ncols() * vectors.ncols());
    matmul(vectors, Accum::Add, basis, overlaps.transpose(), -1.0, par);
    overlaps
}
