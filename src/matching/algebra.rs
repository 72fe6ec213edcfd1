//! The few matrix operations that training needs, on rayon's current pool where that pays.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, Mat, MatRef};

use super::MatchError;
use crate::kernels::{dot, parallelism};

pub(super) fn product(left: MatRef<'_, f32>, right: MatRef<'_, f32>) -> Mat<f32> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    let par = parallelism(left.nrows() * left.ncols() * right.ncols());
    matmul(&mut product, Accum::Replace, left, right, 1.0, par);
    product
}

/// The dot products between columns.
pub(super) fn gram(columns: MatRef<'_, f32>) -> Mat<f32> {
    let (count, full) = (columns.ncols(), BlockStructure::Rectangular);
    let (mut gram, lower) = (Mat::zeros(count, count), BlockStructure::TriangularLower);
    let par = parallelism(count * count * columns.nrows() / 2);
    triangular::matmul(&mut gram, lower, Accum::Replace, columns.transpose(), full, columns, full, 1.0, par);
    for column in 1..count {
        (0..column).for_each(|row| gram[(row, column)] = gram[(column, row)]);
    }
    gram
}

/// The entries at some rows and some columns.
pub(super) fn block(matrix: &Mat<f32>, rows: &[usize], columns: &[usize]) -> Mat<f32> {
    let mut block = Mat::zeros(rows.len(), columns.len());
    for (at, &column) in columns.iter().enumerate() {
        let column = matrix.col_as_slice(column);
        block.col_as_slice_mut(at).iter_mut().zip(rows).for_each(|(entry, &row)| *entry = column[row]);
    }
    block
}

pub(super) fn from_columns(height: usize, columns: &[impl AsRef<[f32]>]) -> Mat<f32> {
    let mut matrix = Mat::zeros(height, columns.len());
    for (at, column) in columns.iter().enumerate() {
        matrix.col_as_slice_mut(at).copy_from_slice(column.as_ref());
    }
    matrix
}

/// The distances from the columns `from` of `points` (rows of the result) to all the columns.
pub(super) fn distances(points: &Mat<f32>, from: &[usize]) -> Mat<f32> {
    let point = |at| points.col_as_slice(at);
    let chosen = from_columns(points.nrows(), &from.iter().map(|&at| point(at)).collect::<Vec<_>>());
    let squares: Vec<f32> = (0..points.ncols()).map(|at| dot(point(at), point(at))).collect();
    let dots = product(chosen.transpose(), points.as_ref());
    Mat::from_fn(from.len(), points.ncols(), |row, to| {
        (squares[from[row]] + squares[to] - 2.0 * dots[(row, to)]).max(0.0).sqrt()
    })
}

/// Scales a vector to length 1, unless it is zero.
pub(super) fn normalize(vector: &mut [f32]) {
    let scale = dot(vector, vector).sqrt().max(1e-12).recip();
    vector.iter_mut().for_each(|value| *value *= scale);
}

/// The value below which `share` of the values lie.
pub(super) fn quantile(mut values: Vec<f32>, share: f32) -> Option<f32> {
    let rank = (values.len().checked_sub(1)? as f32 * share) as usize;
    Some(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
}

/// The lower triangular `L` with `L Lᵀ = gram + ridge I`.
pub(super) struct Cholesky(Mat<f32>);

impl Cholesky {
    pub fn new(mut gram: Mat<f32>, ridge: f32) -> Result<Self, MatchError> {
        let size = gram.nrows();
        (0..size).for_each(|at| gram[(at, at)] += ridge);
        let par = parallelism(size.pow(3) / 64);
        let mut memory = MemBuffer::new(cholesky_in_place_scratch::<f32>(size, par, Default::default()));
        cholesky_in_place(
            gram.as_mut(),
            Default::default(),
            par,
            MemStack::new(&mut memory),
            Default::default(),
        )
        .map_err(|_| MatchError::Singular)?;
        Ok(Self(gram))
    }

    /// `L⁻¹ right`.
    pub fn forward(&self, mut right: Mat<f32>) -> Mat<f32> {
        let par = parallelism(self.0.nrows().pow(2) * right.ncols() / 8);
        solve_lower_triangular_in_place(self.0.as_ref(), right.as_mut(), par);
        right
    }

    /// `L⁻ᵀ right`.
    pub fn backward(&self, mut right: Mat<f32>) -> Mat<f32> {
        let par = parallelism(self.0.nrows().pow(2) * right.ncols() / 8);
        solve_upper_triangular_in_place(self.0.transpose(), right.as_mut(), par);
        right
    }
}
