//! Sums of products of `f32` vectors. Matrices are row-major slices.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use pulp::{Simd, WithSimd};

use super::Level;

/// The dot product of two vectors of one length.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    Level::current().run(Sums::<1, false> { rows: [a], vector: b })[0]
}

/// The squared Euclidean distance between two vectors of one length.
pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    Level::current().run(Sums::<1, true> { rows: [a], vector: b })[0]
}

/// The dot product of each row of `matrix` (rows x `vector.len()`) with `vector`, on one thread.
pub fn matrix_times_vector(matrix: &[f32], vector: &[f32]) -> Vec<f32> {
    let (level, width) = (Level::current(), vector.len().max(1));
    let mut products = Vec::with_capacity(matrix.len() / width);
    let fours = matrix.chunks_exact(4 * width);
    let rest = fours.remainder();
    for four in fours {
        let rows = std::array::from_fn(|row| &four[row * width..][..width]);
        products.extend(level.run(Sums::<4, false> { rows, vector }));
    }
    products.extend(rest.chunks(width).map(|row| dot(row, vector)));
    products
}

/// [`matrix_times_vector`] for each row of `batch` (vectors x `width`), on one thread.
/// Gives vectors x rows of `matrix`. Batches of 64 or more run at full speed.
pub fn matrix_times_batch(matrix: &[f32], batch: &[f32], width: usize) -> Vec<f32> {
    let (rows, vectors) = (matrix.len() / width.max(1), batch.len() / width.max(1));
    let mut products = vec![0.0; vectors * rows];
    matmul(
        MatMut::from_column_major_slice_mut(&mut products, rows, vectors),
        Accum::Replace,
        MatRef::from_row_major_slice(matrix, rows, width),
        MatRef::from_column_major_slice(batch, width, vectors),
        1.0,
        Par::Seq,
    );
    products
}

/// For each row, the sum of `row * vector`, or of `(row - vector)^2` under `DISTANCE`.
struct Sums<'a, const ROWS: usize, const DISTANCE: bool> {
    rows: [&'a [f32]; ROWS],
    vector: &'a [f32],
}

impl<const ROWS: usize, const DISTANCE: bool> Sums<'_, ROWS, DISTANCE> {
    #[inline(always)]
    fn add<S: Simd>(simd: S, sum: S::f32s, a: S::f32s, b: S::f32s) -> S::f32s {
        let difference = simd.sub_f32s(a, b);
        let (a, b) = if DISTANCE { (difference, difference) } else { (a, b) };
        simd.mul_add_e_f32s(a, b, sum)
    }
}

impl<const ROWS: usize, const DISTANCE: bool> WithSimd for Sums<'_, ROWS, DISTANCE> {
    type Output = [f32; ROWS];

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> [f32; ROWS] {
        // Short runs are summed apart and added in f64, so that rounding does not grow with length.
        const RUN: usize = 256;
        assert!(self.rows.iter().all(|row| row.len() == self.vector.len()), "the lengths differ");
        let (vector, tail) = S::as_simd_f32s(self.vector);
        let (pairs, odd) = vector.as_chunks::<2>();
        let zero = simd.splat_f32s(0.0);
        let mut totals = [0.0; ROWS];
        for (run, pairs) in pairs.chunks(RUN).enumerate() {
            let rows =
                self.rows.map(|row| &S::as_simd_f32s(row).0.as_chunks::<2>().0[run * RUN..][..pairs.len()]);
            let mut sums = [[zero; 2]; ROWS];
            for (at, pair) in pairs.iter().enumerate() {
                for (sum, row) in sums.iter_mut().zip(rows) {
                    sum[0] = Self::add(simd, sum[0], row[at][0], pair[0]);
                    sum[1] = Self::add(simd, sum[1], row[at][1], pair[1]);
                }
            }
            for (total, [even, odd]) in totals.iter_mut().zip(sums) {
                *total += f64::from(simd.reduce_sum_f32s(simd.add_f32s(even, odd)));
            }
        }
        for (total, row) in totals.iter_mut().zip(self.rows) {
            let (row, row_tail) = S::as_simd_f32s(row);
            let mut sum =
                Self::add(simd, zero, simd.partial_load_f32s(row_tail), simd.partial_load_f32s(tail));
            if let [last] = odd {
                sum = Self::add(simd, sum, row[row.len() - 1], *last);
            }
            *total += f64::from(simd.reduce_sum_f32s(sum));
        }
        totals.map(|total| total as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(length: usize, seed: u64) -> Vec<f32> {
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..length).map(|_| rng.f32() - 0.3).collect()
    }

    fn assert_sums_to(actual: f32, a: &[f32], b: &[f32], term: fn(f64, f64) -> f64) {
        let terms = a.iter().zip(b).map(|(&a, &b)| term(a.into(), b.into()));
        let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
        assert!((f64::from(actual) - sum).abs() <= 1e-6 * size, "{actual} is not {sum}");
    }

    #[test]
    fn every_instruction_set_agrees_with_the_plain_loop() {
        for level in Level::available() {
            for length in (0..70).chain([8191, 8192, 8209, 307_200]) {
                let (a, b, vector) = (&random(length, 1), &random(length, 2), &random(length, 3));
                let products = level.run(Sums::<4, false> { rows: [a, b, b, a], vector });
                for (product, row) in products.into_iter().zip([a, b, b, a]) {
                    assert_sums_to(product, row, vector, |a, b| a * b);
                }
                let [distance] = level.run(Sums::<1, true> { rows: [a], vector });
                assert_sums_to(distance, a, vector, |a, b| (a - b).powi(2));
            }
        }
    }

    #[test]
    fn matrix_products_agree_with_the_plain_loop() {
        for (rows, width, vectors) in [(0, 5, 2), (1, 1, 1), (7, 33, 3), (12, 100, 9)] {
            let (matrix, batch) = (random(rows * width, 4), random(vectors * width, 5));
            let together = matrix_times_batch(&matrix, &batch, width);
            assert_eq!(together.len(), vectors * rows);
            for (index, vector) in batch.chunks(width).enumerate() {
                let alone = matrix_times_vector(&matrix, vector);
                assert_eq!(alone.len(), rows);
                for (at, row) in matrix.chunks(width).enumerate() {
                    assert_sums_to(alone[at], row, vector, |a, b| a * b);
                    assert_sums_to(together[index * rows + at], row, vector, |a, b| a * b);
                }
            }
        }
    }
}
