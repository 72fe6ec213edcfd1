//! The two convolutions that YuNet is made of, a row at a time, on the widest vectors that the CPU has.
//!
//! A row holds its pixels one after another, each as whole [`Block`]s of channels.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

/// Channels in a block.
pub(super) const BLOCK: usize = 16;
/// Rows are padded to a multiple of this many pixels, which [`Mix`] works on together.
pub(super) const GROUP: usize = 8;

/// Sixteen channels: a whole number of aligned vectors on every CPU.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Block(pub [f32; BLOCK]);

pub(super) fn zeros(blocks: usize) -> Vec<Block> {
    vec![Block::zeroed(); blocks]
}

/// A bias and, for each tap, a weight, for every output channel.
pub(super) struct Weights {
    pub bias: Vec<Block>,
    /// Taps x output channels.
    pub taps: Vec<Block>,
}

impl Weights {
    /// Pads the channels with zeros to whole blocks.
    pub fn new(bias: &[f32], taps: usize, weight: impl Fn(usize, usize) -> f32) -> Self {
        let blocks = bias.len().div_ceil(BLOCK);
        let mut weights = Self { bias: zeros(blocks), taps: zeros(taps * blocks) };
        cast_slice_mut(&mut weights.bias)[..bias.len()].copy_from_slice(bias);
        for (tap, row) in cast_slice_mut(&mut weights.taps).chunks_exact_mut(blocks * BLOCK).enumerate() {
            row[..bias.len()]
                .iter_mut()
                .enumerate()
                .for_each(|(channel, value)| *value = weight(tap, channel));
        }
        weights
    }

    /// The blocks in an output pixel.
    pub fn blocks(&self) -> usize {
        self.bias.len()
    }
}

/// A dense convolution. Output pixel `x` reads `TAPS` values at `x * STEP` in each of `rows`.
pub(super) struct Mix<'a, const TAPS: usize, const STEP: usize> {
    pub weights: &'a Weights,
    pub rows: &'a [&'a [f32]],
    /// The least output: 0 for a ReLU.
    pub floor: f32,
    pub output: &'a mut [Block],
}

impl<const TAPS: usize, const STEP: usize> WithSimd for Mix<'_, TAPS, STEP> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // As many sums at once as stay in registers.
        match (self.weights.blocks() * BLOCK / S::F32_LANES, S::REGISTER_COUNT) {
            (1, _) => self.tiles::<S, 1, 8>(simd),
            (4.., 32..) => self.tiles::<S, 4, 4>(simd),
            _ => self.tiles::<S, 2, 4>(simd),
        }
    }
}

impl<const TAPS: usize, const STEP: usize> Mix<'_, TAPS, STEP> {
    #[inline(always)]
    fn tiles<S: Simd, const VECTORS: usize, const PIXELS: usize>(self, simd: S) {
        let bias = cast_slice::<_, S::f32s>(&self.weights.bias).as_chunks::<VECTORS>().0;
        let taps = cast_slice::<_, S::f32s>(&self.weights.taps).as_chunks::<VECTORS>().0;
        let output = cast_slice_mut::<_, S::f32s>(self.output).as_chunks_mut::<VECTORS>().0;
        let (parts, floor) = (bias.len(), simd.splat_f32s(self.floor));
        for (tile, output) in output.chunks_exact_mut(PIXELS * parts).enumerate() {
            for part in 0..parts {
                let mut sums = [bias[part]; PIXELS];
                for (index, row) in self.rows.iter().enumerate() {
                    let values = &row[tile * PIXELS * STEP..][..(PIXELS - 1) * STEP + TAPS];
                    for tap in 0..TAPS {
                        let weights = taps[(index * TAPS + tap) * parts + part];
                        for (pixel, sums) in sums.iter_mut().enumerate() {
                            let value = simd.splat_f32s(values[pixel * STEP + tap]);
                            for (sum, weight) in sums.iter_mut().zip(weights) {
                                *sum = simd.mul_add_e_f32s(value, weight, *sum);
                            }
                        }
                    }
                }
                for (pixel, sums) in sums.iter().enumerate() {
                    for (output, &sum) in output[pixel * parts + part].iter_mut().zip(sums) {
                        *output = simd.max_f32s(sum, floor);
                    }
                }
            }
        }
    }
}

/// A 3x3 convolution of each channel by itself. The rows have one more pixel at each end than the output.
pub(super) struct Depthwise<'a> {
    pub weights: &'a Weights,
    pub rows: [&'a [Block]; 3],
    /// The least output: 0 for a ReLU.
    pub floor: f32,
    pub output: &'a mut [Block],
}

impl WithSimd for Depthwise<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (bias, taps): (&[S::f32s], &[S::f32s]) =
            (cast_slice(&self.weights.bias), cast_slice(&self.weights.taps));
        let output: &mut [S::f32s] = cast_slice_mut(self.output);
        let (step, floor) = (bias.len(), simd.splat_f32s(self.floor));
        let [above, level, below] =
            self.rows.map(|row| &cast_slice::<_, S::f32s>(row)[..output.len() + 2 * step]);
        for (part, &bias) in bias.iter().enumerate() {
            let weights: [_; 9] = std::array::from_fn(|tap| taps[tap * step + part]);
            // Each column is loaded once, and added to the three outputs that see it.
            let (mut due, mut next) = (bias, bias);
            let mut at = part;
            while at < above.len() {
                let mut sums = [bias, next, due];
                for (y, value) in [above[at], level[at], below[at]].into_iter().enumerate() {
                    for (x, sum) in sums.iter_mut().enumerate() {
                        *sum = simd.mul_add_e_f32s(value, weights[3 * y + x], *sum);
                    }
                }
                (next, due) = (sums[0], sums[1]);
                if let Some(output) = output.get_mut(at.wrapping_sub(2 * step)) {
                    *output = simd.max_f32s(sums[2], floor);
                }
                at += step;
            }
        }
    }
}

/// The largest of each 2x2 pixels of two rows.
pub(super) struct Pool<'a> {
    pub blocks: usize,
    pub rows: [&'a [Block]; 2],
    pub output: &'a mut [Block],
}

impl WithSimd for Pool<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let step = self.blocks * BLOCK / S::F32_LANES;
        let [above, below] = self.rows.map(|row| cast_slice::<_, S::f32s>(row).chunks_exact(2 * step));
        for (output, (above, below)) in
            cast_slice_mut(self.output).chunks_exact_mut(step).zip(above.zip(below))
        {
            for (part, output) in output.iter_mut().enumerate() {
                let left = simd.max_f32s(above[part], below[part]);
                *output = simd.max_f32s(left, simd.max_f32s(above[step + part], below[step + part]));
            }
        }
    }
}
