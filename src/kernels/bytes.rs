//! Exact dot products of byte vectors: the one kernel under the Gram matrix and the search.
//!
//! Vectors are packed in *panels* of 16. A panel is a run of [`Line`]s, and line `t` holds bytes
//! `4t..4t + 4` of each of its vectors, which is the shape that one VNNI instruction multiplies.

use bytemuck::{Pod, Zeroable};

use super::Level;

/// The vectors in a panel.
pub const LANES: usize = 16;

/// The most lines in a panel for which a product cannot overflow.
pub const MAX_DEPTH: usize = 16_384;

/// Four bytes of each vector of a panel.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [[u8; 4]; LANES]);

impl Line {
    /// Writes `vector` into one lane of `panel`, and pads its last line with zeros.
    #[inline]
    pub fn pack(panel: &mut [Line], lane: usize, vector: &[u8]) {
        let (quads, rest) = vector.as_chunks::<4>();
        for (line, quad) in panel.iter_mut().zip(quads) {
            line.0[lane] = *quad;
        }
        if !rest.is_empty() {
            panel[quads.len()].0[lane] = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
        }
    }
}

/// Multiplies the first `rows` vectors of the panel `left` by every vector of the panels `right`:
/// `out[row * panels + panel][lane]` becomes the sum of `left * (right - 128)`.
pub fn byte_products(left: &[Line], rows: usize, right: &[Line], out: &mut [[i32; LANES]]) {
    Job { left, rows, right, out }.run(Level::current());
}

struct Job<'a> {
    left: &'a [Line],
    rows: usize,
    right: &'a [Line],
    out: &'a mut [[i32; LANES]],
}

impl Job<'_> {
    fn run(self, level: Level) {
        assert!((1..=MAX_DEPTH).contains(&self.left.len()) && self.rows <= LANES);
        match level {
            Level::Portable => self.tiles::<4, 1, 1>(portable),
            // SAFETY: a `Level` exists only if the processor has its instructions.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => unsafe { x86::avx2(self) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => unsafe { x86::avx512(self) },
        }
    }

    /// Covers the output with tiles of `ROWS` x `PANELS`, which should fill the registers.
    /// Rows that are left over go one at a time, across `WIDE` panels.
    #[inline(always)]
    fn tiles<const ROWS: usize, const PANELS: usize, const WIDE: usize>(mut self, step: impl Step) {
        let tiled = self.rows - self.rows % ROWS;
        for row in (0..tiled).step_by(ROWS) {
            self.strip::<ROWS, PANELS>(row, step);
        }
        for row in tiled..self.rows {
            self.strip::<1, WIDE>(row, step);
        }
    }

    #[inline(always)]
    fn strip<const ROWS: usize, const PANELS: usize>(&mut self, row: usize, step: impl Step) {
        let panels = self.right.len() / self.left.len();
        let tiled = panels - panels % PANELS;
        for panel in (0..tiled).step_by(PANELS) {
            self.tile::<ROWS, PANELS>(row, panel, panels, step);
        }
        for panel in tiled..panels {
            self.tile::<ROWS, 1>(row, panel, panels, step);
        }
    }

    #[inline(always)]
    fn tile<const ROWS: usize, const PANELS: usize>(
        &mut self,
        row: usize,
        panel: usize,
        panels: usize,
        step: impl Step,
    ) {
        let depth = self.left.len();
        let right: [&[Line]; PANELS] = std::array::from_fn(|at| &self.right[(panel + at) * depth..][..depth]);
        let mut sums = [[[0; LANES]; PANELS]; ROWS];
        for (at, left) in self.left.iter().enumerate() {
            for (sums, quad) in sums.iter_mut().zip(&left.0[row..][..ROWS]) {
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = step(*sum, *quad, right[at]);
                }
            }
        }
        for (at, sums) in sums.iter().enumerate() {
            self.out[(row + at) * panels + panel..][..PANELS].copy_from_slice(sums);
        }
    }
}

/// Adds to each lane's sum the four products of `left * (right - 128)`.
trait Step: Fn([i32; LANES], [u8; 4], Line) -> [i32; LANES] + Copy {}
impl<F: Fn([i32; LANES], [u8; 4], Line) -> [i32; LANES] + Copy> Step for F {}

#[inline(always)]
fn portable(mut sums: [i32; LANES], left: [u8; 4], right: Line) -> [i32; LANES] {
    // Shifts within 32-bit lanes, which compilers vectorise better than a loop over bytes.
    for (at, left) in left.into_iter().enumerate() {
        for (sum, right) in sums.iter_mut().zip(right.0.map(i32::from_le_bytes)) {
            *sum += i32::from(left) * ((right >> (8 * at) & 0xff) - 128);
        }
    }
    sums
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::Job;

    #[target_feature(enable = "avx512f,avx512vnni")]
    pub fn avx512(job: Job<'_>) {
        job.tiles::<8, 2, 8>(|sums, left, right| {
            let signed = _mm512_xor_si512(cast(right), _mm512_set1_epi8(i8::MIN));
            cast(_mm512_dpbusd_epi32(cast(sums), _mm512_set1_epi32(cast(left)), signed))
        });
    }

    /// AVX2's byte product saturates, so even and odd bytes are widened and multiplied apart.
    #[target_feature(enable = "avx2")]
    pub fn avx2(job: Job<'_>) {
        job.tiles::<4, 1, 4>(|sums, left, right| {
            let left = _mm256_set1_epi32(cast(left));
            let (even, odd) = (_mm256_and_si256(left, _mm256_set1_epi16(0xff)), _mm256_srli_epi16::<8>(left));
            let half = |sums, right| {
                let signed = _mm256_xor_si256(right, _mm256_set1_epi8(i8::MIN));
                let even = _mm256_madd_epi16(even, _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(signed)));
                let odd = _mm256_madd_epi16(odd, _mm256_srai_epi16::<8>(signed));
                _mm256_add_epi32(sums, _mm256_add_epi32(even, odd))
            };
            let (sums, right): ([__m256i; 2], [__m256i; 2]) = (cast(sums), cast(right));
            cast([half(sums[0], right[0]), half(sums[1], right[1])])
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(vectors: &[Vec<u8>]) -> Vec<Line> {
        let depth = vectors[0].len().div_ceil(4);
        let mut lines = vec![Line::default(); vectors.len().div_ceil(LANES) * depth];
        for (at, vector) in vectors.iter().enumerate() {
            Line::pack(&mut lines[at / LANES * depth..][..depth], at % LANES, vector);
        }
        lines
    }

    fn assert_exact(left: &[Vec<u8>], right: &[Vec<u8>]) {
        let product =
            |a: &[u8], b: &[u8]| a.iter().zip(b).map(|(&a, &b)| i64::from(a) * (i64::from(b) - 128)).sum();
        let plain: Vec<i64> = left.iter().flat_map(|a| right.iter().map(|b| product(a, b))).collect();
        for level in Level::available() {
            let mut out = vec![[1; LANES]; plain.len() / LANES];
            Job { left: &packed(left), rows: left.len(), right: &packed(right), out: &mut out }.run(level);
            assert!(
                out.as_flattened().iter().map(|&sum| i64::from(sum)).eq(plain.iter().copied()),
                "{level:?}"
            );
        }
    }

    #[test]
    fn every_instruction_set_agrees_with_the_plain_loop() {
        let mut rng = fastrand::Rng::with_seed(1);
        for rows in 1..=LANES {
            for panels in 1..=9 {
                let length = rng.usize(1..90);
                let mut vectors = |count| -> Vec<Vec<u8>> {
                    (0..count).map(|_| (0..length).map(|_| rng.u8(..)).collect()).collect()
                };
                assert_exact(&vectors(rows), &vectors(panels * LANES));
            }
        }
    }

    #[test]
    fn the_deepest_panel_of_extreme_bytes_does_not_overflow() {
        let extremes: Vec<_> = (0..LANES).map(|lane| vec![[0, 255][lane % 2]; 4 * MAX_DEPTH]).collect();
        assert_exact(&extremes[..9], &extremes);
    }
}
