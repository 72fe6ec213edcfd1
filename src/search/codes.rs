//! 8-bit codes of templates, and the bound that lets a search skip most faces.
//!
//! A vector `x` is rounded to `x' = step * code`, which is off by `error = |x - x'|`. By the
//! triangle inequality, `|q - x| >= |q' - x'| - error(q) - error(x)`, and `|q' - x'|` needs only
//! an integer dot product of codes.

use crate::kernels::{LANES, Line, MAX_DEPTH, byte_products, dot, prefetch, squared_distance, vectorized};

/// The faces in a block.
pub const BLOCK: usize = 128;
/// Every term of the bound is loosened by this share, which is far more than `f32` rounds it by.
const MARGIN: f32 = 1e-4;

struct Code {
    /// From -127 to 127, plus 128.
    bytes: Vec<u8>,
    step: f32,
    /// At most `|x'|^2`.
    square: f32,
    /// At least `|x - x'|`.
    error: f32,
}

impl Code {
    fn new(vector: &[f32]) -> Code {
        // Leaving values out only shortens a distance, so the bound holds for any width.
        let vector = &vector[..vector.len().min(4 * MAX_DEPTH)];
        // Adding this rounds a small float to a whole number, and leaves that in the lowest bits.
        const ROUND: f32 = 12_582_912.0 + 128.0;
        vectorized(
            #[inline(always)]
            || {
                let largest = f32::from_bits(vector.iter().fold(0, |most, x| most.max(x.abs().to_bits())));
                // The floor keeps squares clear of underflow, where rounding is no longer relative.
                let step = (largest / 127.0).max(1e-15);
                let mut bytes = vec![128; vector.len().max(1).next_multiple_of(4)];
                let mut rounded = vec![0.0; vector.len()];
                for ((byte, rounded), x) in bytes.iter_mut().zip(&mut rounded).zip(vector) {
                    let shifted = x / step + ROUND;
                    (*byte, *rounded) = (shifted.to_bits() as u8, (shifted - ROUND) * step);
                }
                let square = dot(&rounded, &rounded);
                let error = squared_distance(vector, &rounded).sqrt() * (1.0 + MARGIN) + step * MARGIN;
                // A vector that is too large to square, or is not finite, is never skipped.
                let error = if square < 1e36 { error } else { f32::INFINITY };
                Code { bytes, step, square: square * (1.0 - MARGIN), error }
            },
        )
    }
}

/// The codes of one block of templates, laid out for the scan.
#[derive(Clone)]
pub struct Codes {
    panels: Panels,
    steps: [f32; BLOCK],
    squares: [f32; BLOCK],
    errors: [f32; BLOCK],
    /// What the 128 in a query's bytes adds to its product with each code.
    biases: [i32; BLOCK],
}

impl Codes {
    pub fn new() -> Codes {
        let zeros = [0.0; BLOCK];
        Codes { panels: Panels::default(), steps: zeros, squares: zeros, errors: zeros, biases: [0; BLOCK] }
    }

    /// Touches each half page, from where the processor reads ahead by itself.
    pub fn prefetch(&self) {
        self.panels.lines().iter().step_by(32).for_each(prefetch);
    }

    pub fn set(&mut self, row: usize, template: &[f32]) {
        let code = Code::new(template);
        self.panels.set(row, &code);
        (self.steps[row], self.squares[row], self.errors[row]) = (code.step, code.square, code.error);
        self.biases[row] = 128 * code.bytes.iter().map(|&byte| i32::from(byte) - 128).sum::<i32>();
    }

    /// Keeps each row that the bound does not put beyond `reach` of the query.
    #[inline(always)]
    fn sift(&self, query: &Code, products: &[i32], reach: f32, mut keep: impl FnMut(usize)) {
        let reach = reach * (1.0 + MARGIN) + query.error;
        let mut near = [0u8; BLOCK];
        for (row, (near, product)) in near.iter_mut().zip(products).enumerate() {
            let product = (product - self.biases[row]) as f32 * self.steps[row];
            let limit = reach + self.errors[row];
            let beyond = query.square + self.squares[row] - 2.0 * query.step * product > limit * limit;
            *near = u8::from(!beyond);
        }
        if near == [0; BLOCK] {
            return;
        }
        for (at, flags) in near.as_chunks().0.iter().enumerate() {
            let mut flags = u64::from_le_bytes(*flags);
            while flags != 0 {
                keep(8 * at + flags.trailing_zeros() as usize / 8);
                flags &= flags - 1;
            }
        }
    }
}

/// Packed codes. The lines are aligned by hand within plain bytes: glibc cannot put an aligned
/// allocation in the hole left by an equal one, so copying blocks would make the heap grow.
#[derive(Default)]
struct Panels(Vec<u8>);

impl Panels {
    /// `lines`, followed by zeros up to `length` lines.
    fn new(lines: &[Line], length: usize) -> Panels {
        let mut panels = Panels(vec![0; (length + 1) * size_of::<Line>() - 1]);
        panels.lines_mut()[..lines.len()].copy_from_slice(lines);
        panels
    }

    fn lines(&self) -> &[Line] {
        bytemuck::pod_align_to(&self.0).1
    }

    fn lines_mut(&mut self) -> &mut [Line] {
        bytemuck::pod_align_to_mut(&mut self.0).1
    }

    /// Writes a code as vector `row`, growing to hold it.
    fn set(&mut self, row: usize, code: &Code) {
        let depth = code.bytes.len() / 4;
        let start = row / LANES * depth;
        if self.lines().len() == start {
            *self = Panels::new(self.lines(), start + depth);
        }
        Line::pack(&mut self.lines_mut()[start..], row % LANES, &code.bytes);
    }
}

impl Clone for Panels {
    fn clone(&self) -> Panels {
        Panels::new(self.lines(), self.lines().len())
    }
}

/// The codes of a batch of queries.
pub struct Queries {
    codes: Vec<Code>,
    panels: Panels,
    /// Room for the products of one panel with one block.
    products: [[i32; LANES]; BLOCK],
}

impl Queries {
    pub fn new(queries: &[&[f32]]) -> Queries {
        let codes: Vec<Code> = queries.iter().map(|query| Code::new(query)).collect();
        let mut panels = Panels::default();
        for (row, code) in codes.iter().enumerate() {
            panels.set(row, code);
        }
        Queries { codes, panels, products: [[0; LANES]; BLOCK] }
    }

    /// Adds to `near` every (query, row) of the block that may be within `reach(query)`.
    /// Rows past the block's last face may be among them.
    pub fn find(&mut self, block: &Codes, reach: impl Fn(usize) -> f32, near: &mut Vec<(usize, usize)>) {
        let depth = self.codes[0].bytes.len() / 4;
        let panels = block.panels.lines().len() / depth;
        let products = &mut self.products;
        for (group, (panel, codes)) in
            self.panels.lines().chunks(depth).zip(self.codes.chunks(LANES)).enumerate()
        {
            byte_products(panel, codes.len(), block.panels.lines(), products);
            vectorized(
                #[inline(always)]
                || {
                    for ((code, products), query) in
                        codes.iter().zip(products.chunks(panels)).zip(group * LANES..)
                    {
                        block
                            .sift(code, products.as_flattened(), reach(query), |row| near.push((query, row)));
                    }
                },
            );
        }
    }
}
