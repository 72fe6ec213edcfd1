//! Eigenvalues of a symmetric tridiagonal matrix `T` by bisection, and single eigenvectors from them.
//!
//! Both rest on the pivots of `T - λI = LDLᵀ`. Entries should be of about 1.

use std::array::from_fn;

use rayon::prelude::*;

use crate::kernels::vectorized;

/// Eigenvalues that are bisected together, in vector lanes.
const LANES: usize = 32;
/// Stands in for zero as a pivot or a square, so that nothing is ever 0 / 0.
const TINY: f64 = 1e-100;

pub(super) struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// Entry `i` joins rows `i` and `i + 1`. The last is 0.
    pub below: Vec<f64>,
}

impl Tridiagonal {
    /// Every eigenvalue, largest first, to within the rounding of the matrix's norm.
    pub fn values(&self) -> Vec<f64> {
        let size = self.diagonal.len();
        let largest = |entries: &[f64]| entries.iter().fold(0.0, |most: f64, entry| most.max(entry.abs()));
        let bound = largest(&self.diagonal) + 2.0 * largest(&self.below);
        let mut values = vec![0.0; size];
        values.par_chunks_mut(LANES).enumerate().for_each(|(chunk, values)| {
            let (mut guesses, mut step) = ([0.0; LANES], bound);
            for _ in 0..=f64::MANTISSA_DIGITS {
                step /= 2.0;
                let below = self.count_below(&guesses);
                guesses = from_fn(|lane| {
                    let too_high = below[lane] as usize + chunk * LANES + lane >= size;
                    guesses[lane] + if too_high { -step } else { step }
                });
            }
            values.copy_from_slice(&guesses[..values.len()]);
        });
        values
    }

    /// As many eigenvalues lie below a number as there are negative pivots (Sylvester's law of inertia).
    fn count_below(&self, numbers: &[f64; LANES]) -> [u64; LANES] {
        vectorized(
            #[inline(always)]
            || {
                let (mut counts, mut pivots, mut square) = ([0; LANES], [1.0; LANES], 0.0);
                for (entry, below) in self.diagonal.iter().zip(&self.below) {
                    for lane in 0..LANES {
                        pivots[lane] = entry - numbers[lane] - square / pivots[lane];
                        counts[lane] += u64::from(pivots[lane].is_sign_negative());
                    }
                    square = (below * below).max(TINY);
                }
                counts
            },
        )
    }

    /// Writes the unit eigenvector of `value`, by a twisted factorisation (Parlett and Dhillon, 1997). Its
    /// error is the value's over the gap to the next, so the values must lie apart.
    pub fn vector(&self, value: f64, vector: &mut [f64]) {
        let size = self.diagonal.len();
        let pivot = |at: usize, link: f64, before: f64| {
            let pivot = self.diagonal[at] - value - link * link / before;
            if pivot.abs() < TINY { TINY } else { pivot }
        };
        let (mut down, mut up) = (vec![1.0; size], vec![1.0; size + 1]);
        down[0] = pivot(0, 0.0, 1.0);
        (1..size).for_each(|at| down[at] = pivot(at, self.below[at - 1], down[at - 1]));
        (0..size).rev().for_each(|at| up[at] = pivot(at, self.below[at], up[at + 1]));

        // The two meet where the eigenvector is largest, and it follows from there in both directions.
        let twist = |at: usize| (down[at] + up[at] - (self.diagonal[at] - value)).abs();
        let middle = (0..size).min_by(|&a, &b| twist(a).total_cmp(&twist(b))).unwrap_or(0);
        vector[middle] = 1.0;
        (0..middle).rev().for_each(|at| vector[at] = -self.below[at] / down[at] * vector[at + 1]);
        (middle + 1..size).for_each(|at| vector[at] = -self.below[at - 1] / up[at] * vector[at - 1]);
        let length = vector.iter().map(|x| x * x).sum::<f64>().sqrt();
        vector.iter_mut().for_each(|x| *x /= length);
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;

    /// Some of its pivots are exactly zero, and some of its eigenvectors have zeros.
    #[test]
    fn the_second_difference_matrix_has_its_textbook_eigenpairs() {
        for size in [1, 2, 3, 5, 32, 33, 101] {
            let below = (1..=size).map(|at| if at < size { 1.0 } else { 0.0 }).collect();
            let matrix = Tridiagonal { diagonal: vec![2.0; size], below };
            for (index, value) in matrix.values().into_iter().enumerate() {
                let angle = (index + 1) as f64 * PI / (size + 1) as f64;
                assert!((value - 2.0 - 2.0 * angle.cos()).abs() < 1e-14, "value {index} of {size}");
                let mut vector = vec![0.0; size];
                matrix.vector(value, &mut vector);
                let scale = (2.0 / (size + 1) as f64).sqrt().copysign(vector[0]);
                let mut errors =
                    vector.iter().zip(1..).map(|(x, at)| x - scale * (f64::from(at) * angle).sin());
                assert!(errors.all(|error| error.abs() < 1e-12), "vector {index} of {size}");
            }
        }
    }
}
