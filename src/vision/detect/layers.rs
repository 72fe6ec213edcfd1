//! Runs a chain of YuNet's units on a stream of rows.
//!
//! Each unit keeps only the three rows that it needs, so the work stays in the cache, any size of picture
//! runs without a plan, and memory grows with the width alone.

use bytemuck::{cast_slice, fill_zeroes};
use pulp::Arch;

use super::kernels::{BLOCK, Block, Depthwise, GROUP, Mix, Pool, Weights, zeros};

/// A 1x1 convolution, then a 3x3 one of each channel, a floor, and perhaps 2x2 max pooling.
pub(super) struct Unit {
    pub pointwise: Weights,
    pub depthwise: Weights,
    /// 0 for a ReLU.
    pub floor: f32,
    pub pooled: bool,
}

/// Features: rows of `width` pixels, each of `blocks` blocks.
pub(super) struct Map {
    pub width: usize,
    pub blocks: usize,
    pub values: Vec<Block>,
}

impl Map {
    pub fn height(&self) -> usize {
        self.values.len() / (self.width * self.blocks)
    }

    pub fn row(&self, y: usize) -> &[Block] {
        &self.values[y * self.width * self.blocks..][..self.width * self.blocks]
    }
}

/// A zeroed row with the padding that the kernels need.
fn padded_row(width: usize, blocks: usize) -> Vec<Block> {
    zeros(width.next_multiple_of(GROUP) * blocks)
}

/// Runs `units` on `width` x `height` pixels. `fill` writes row `y`, and may write its padding too.
pub(super) fn run(
    arch: Arch,
    units: &[Unit],
    (mut width, height): (usize, usize),
    mut fill: impl FnMut(usize, &mut [Block]),
) -> Map {
    let mut input = padded_row(width, units[0].inputs() / BLOCK);
    let (mut stages, mut rows) = (Vec::new(), height);
    for unit in units {
        stages.push(Stage::new(unit, width));
        if unit.pooled {
            (width, rows) = (width / 2, rows / 2);
        }
    }
    let blocks = units[units.len() - 1].depthwise.blocks();
    let mut map = Map { width, blocks, values: Vec::with_capacity(width * rows * blocks) };
    for y in 0..height {
        fill(y, &mut input);
        push(arch, &mut stages, Some(&input), &mut map);
    }
    push(arch, &mut stages, None, &mut map);
    map
}

impl Unit {
    fn inputs(&self) -> usize {
        self.pointwise.taps.len() / self.pointwise.blocks()
    }
}

struct Stage<'a> {
    unit: &'a Unit,
    width: usize,
    /// Rows taken so far.
    taken: usize,
    /// The last three rows after the 1x1 convolution, with a pixel of zeros at each end.
    window: [Vec<Block>; 3],
    /// The latest output, and before pooling the one above it.
    outputs: [Vec<Block>; 2],
    pooled: Vec<Block>,
}

impl<'a> Stage<'a> {
    fn new(unit: &'a Unit, width: usize) -> Self {
        let blocks = unit.depthwise.blocks();
        let pooled_width = if unit.pooled { width } else { 0 };
        Self {
            unit,
            width,
            taken: 0,
            window: std::array::from_fn(|_| zeros((width.next_multiple_of(GROUP) + 2) * blocks)),
            outputs: [padded_row(width, blocks), padded_row(pooled_width, blocks)],
            pooled: padded_row(pooled_width / 2, blocks),
        }
    }

    /// Takes the next row, or `None` for the zeros below the last, and gives an output row if one is complete.
    fn take(&mut self, arch: Arch, row: Option<&[Block]>) -> Option<&[Block]> {
        let Self { unit, width, .. } = *self;
        let blocks = unit.depthwise.blocks();
        self.window.rotate_left(1);
        self.taken += 1;
        let newest = &mut self.window[2][blocks..];
        if let Some(row) = row {
            let (weights, rows, floor) = (&unit.pointwise, &[cast_slice(row)][..], f32::NEG_INFINITY);
            let output = &mut newest[..width.next_multiple_of(GROUP) * blocks];
            match unit.inputs() {
                16 => arch.dispatch(Mix::<16, 16> { weights, rows, floor, output }),
                32 => arch.dispatch(Mix::<32, 32> { weights, rows, floor, output }),
                _ => arch.dispatch(Mix::<64, 64> { weights, rows, floor, output }),
            }
            fill_zeroes(&mut newest[width * blocks..][..blocks]);
        } else {
            fill_zeroes(newest);
        }
        if self.taken == 1 {
            return None;
        }

        if unit.pooled {
            self.outputs.swap(0, 1);
        }
        let (rows, output) =
            (self.window.each_ref().map(Vec::as_slice), &mut self.outputs[0][..width * blocks]);
        arch.dispatch(Depthwise { weights: &unit.depthwise, rows, floor: unit.floor, output });
        if !unit.pooled {
            return Some(&self.outputs[0]);
        }
        if self.taken.is_multiple_of(2) {
            return None;
        }
        arch.dispatch(Pool {
            blocks,
            rows: self.outputs.each_ref().map(Vec::as_slice),
            output: &mut self.pooled,
        });
        Some(&self.pooled)
    }
}

/// Passes a row, or the end of the picture, down the chain.
fn push(arch: Arch, stages: &mut [Stage], row: Option<&[Block]>, map: &mut Map) {
    let Some((stage, later)) = stages.split_first_mut() else {
        map.values.extend_from_slice(row.map_or(&[], |row| &row[..map.width * map.blocks]));
        return;
    };
    if let Some(output) = stage.take(arch, row) {
        push(arch, later, Some(output), map);
    }
    if row.is_none() {
        push(arch, later, None, map);
    }
}
