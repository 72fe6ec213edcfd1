//! A symmetric `f64` matrix times a few vectors.
//!
//! The matrix is far larger than the caches, so each entry of its lower triangle is read once, and
//! serves for its mirror image too. Two general products take twice as long.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use faer::{Mat, MatRef};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::Level;

/// The vectors that one pass over the matrix serves.
pub const SYMMETRIC_BLOCK: usize = 16;
/// The rows of the vectors and of their products that are kept in the cache together.
const BAND: usize = 1024;

/// One entry of each vector.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
struct Row([f64; SYMMETRIC_BLOCK]);

/// `matrix * vectors`, in parallel. Only the lower triangle is read; its columns must be contiguous.
pub fn symmetric_times_block(matrix: MatRef<'_, f64>, vectors: MatRef<'_, f64>) -> Mat<f64> {
    product(Level::current(), matrix, vectors)
}

fn product(level: Level, matrix: MatRef<'_, f64>, vectors: MatRef<'_, f64>) -> Mat<f64> {
    let (size, count) = vectors.shape();
    let columns = matrix.try_as_col_major().expect("the columns are contiguous");
    let columns = &(0..size).map(|j| columns.col(j).as_slice()).collect::<Vec<_>>();
    let mut product = Mat::zeros(size, count);
    for first in (0..count).step_by(SYMMETRIC_BLOCK) {
        let width = SYMMETRIC_BLOCK.min(count - first);
        let row = |i| Row(std::array::from_fn(|k| if k < width { vectors[(i, first + k)] } else { 0.0 }));
        let rows = &(0..size).map(row).collect::<Vec<_>>();
        let shares = rayon::current_num_threads();
        let sums = (0..shares).into_par_iter().map(|share| level.run(Share { columns, rows, share, shares }));
        for sums in sums.collect::<Vec<_>>() {
            let sums = MatRef::from_row_major_slice(cast_slice::<_, f64>(&sums), size, SYMMETRIC_BLOCK);
            let mut block = product.subcols_mut(first, width);
            block += sums.subcols(0, width);
        }
    }
    product
}

/// The part of the product that comes from one in every `shares` groups of columns.
struct Share<'a> {
    columns: &'a [&'a [f64]],
    rows: &'a [Row],
    share: usize,
    shares: usize,
}

impl WithSimd for Share<'_> {
    type Output = Vec<Row>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<Row> {
        if S::F64_LANES >= 8 { self.sum::<S, 6>(simd) } else { self.sum::<S, 2>(simd) }
    }
}

impl Share<'_> {
    /// A group is as many columns as the registers have room for.
    #[inline(always)]
    fn sum<S: Simd, const GROUP: usize>(&self, simd: S) -> Vec<Row> {
        let size = self.rows.len();
        let mut sums = vec![Row::default(); size];
        let groups = (self.share * GROUP..size).step_by(self.shares * GROUP);
        for first in groups.clone() {
            let end = size.min(first + GROUP);
            for j in first..end {
                add(simd, &mut sums[j], self.columns[j][j], &self.rows[j]);
                self.tile::<S, 1>(simd, &mut sums, j + 1..end, j);
            }
        }
        for top in (0..size).step_by(BAND) {
            let bottom = size.min(top + BAND);
            for first in groups.clone().take_while(|first| first + GROUP < bottom) {
                self.tile::<S, GROUP>(simd, &mut sums, top.max(first + GROUP)..bottom, first);
            }
        }
        sums
    }

    /// Adds what `span` of the columns from `first` gives, on both sides of the diagonal.
    #[inline(always)]
    fn tile<S: Simd, const GROUP: usize>(&self, simd: S, sums: &mut [Row], span: Range<usize>, first: usize) {
        let columns: [&[f64]; GROUP] = std::array::from_fn(|k| &self.columns[first + k][span.clone()]);
        let mirrored_rows: [Row; GROUP] = std::array::from_fn(|k| self.rows[first + k]);
        let mut mirrored_sums: [Row; GROUP] = std::array::from_fn(|k| sums[first + k]);
        for (i, (total, &row)) in sums[span.clone()].iter_mut().zip(&self.rows[span]).enumerate() {
            let mut sum = *total;
            for k in 0..GROUP {
                add(simd, &mut sum, columns[k][i], &mirrored_rows[k]);
                add(simd, &mut mirrored_sums[k], columns[k][i], &row);
            }
            *total = sum;
        }
        sums[first..][..GROUP].copy_from_slice(&mirrored_sums);
    }
}

/// `sum += factor * row`.
#[inline(always)]
fn add<S: Simd>(simd: S, sum: &mut Row, factor: f64, row: &Row) {
    let factor = simd.splat_f64s(factor);
    for (sum, &row) in cast_slice_mut(&mut sum.0).iter_mut().zip(cast_slice(&row.0)) {
        *sum = simd.mul_add_e_f64s(factor, row, *sum);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_agrees_with_the_plain_loop() {
        let mut rng = fastrand::Rng::with_seed(3);
        for (size, count) in [(1, 1), (6, 16), (7, 3), (50, 37), (BAND + 9, 16)] {
            let lower = Mat::from_fn(size, size, |i, j| if i >= j { rng.f64() - 0.5 } else { f64::NAN });
            let vectors = Mat::from_fn(size, count, |_, _| rng.f64() - 0.5);
            let entry =
                |i: usize, k| (0..size).map(|j| lower[(i.max(j), i.min(j))] * vectors[(j, k)]).sum::<f64>();
            let plain = Mat::from_fn(size, count, entry);
            for level in Level::available() {
                let error = (product(level, lower.as_ref(), vectors.as_ref()) - &plain).norm_l2();
                assert!(error <= 1e-13 * plain.norm_l2(), "{level:?}, {size} x {count}: {error}");
            }
        }
    }
}
