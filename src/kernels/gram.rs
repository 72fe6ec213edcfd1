//! The exact Gram matrix of the rows, or of the columns, of a table of bytes.

use std::ops::Range;

use rayon::prelude::*;

use super::{LANES, Line, byte_products, vectorized};

/// Panels of the output's columns that one task fills, and of its rows that one product covers.
const BAND: usize = 2;
/// About how much of the table is packed at a time, so that it stays in the shared cache.
const SLAB_BYTES: usize = 8 << 20;

/// Which vectors of a table are multiplied with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Between {
    Rows,
    Columns,
}

impl Between {
    /// How many vectors a table of this shape has, and how long they are.
    pub fn shape(self, rows: usize, columns: usize) -> (usize, usize) {
        match self {
            Between::Rows => (rows, columns),
            Between::Columns => (columns, rows),
        }
    }
}

/// Every dot product between the vectors of `table`, as a square column-major matrix of which only
/// the lower triangle is valid. Gives `None` once `cancelled` says so.
pub fn byte_gram(
    table: &[&[u8]],
    between: Between,
    cancelled: &(dyn Fn() -> bool + Sync),
) -> Option<Vec<f64>> {
    let (size, length) = between.shape(table.len(), table[0].len());
    let panels = size.div_ceil(LANES);
    let slab = (SLAB_BYTES / size).clamp(2048, 8192) / 64 * 64;
    let mut gram = vec![0.0; size * size];
    let mut packed = vec![Line::default(); panels * slab.min(length).div_ceil(4)];
    for start in (0..length).step_by(slab) {
        if cancelled() {
            return None;
        }
        let span = start..length.min(start + slab);
        let depth = span.len().div_ceil(4);
        let packed = &mut packed[..panels * depth];
        packed.par_chunks_mut(depth).enumerate().for_each(|(index, panel)| {
            let vectors = index * LANES..size.min((index + 1) * LANES);
            match between {
                Between::Rows => pack_rows(panel, &table[vectors], span.clone()),
                Between::Columns => pack_columns(panel, &table[span.clone()], vectors),
            }
        });
        // The bands shorten towards the right, so they are handed out in order, longest first.
        gram.chunks_mut(BAND * LANES * size).enumerate().par_bridge().for_each(|(band, columns)| {
            add_band(columns, size, band * BAND * LANES, &packed[band * BAND * depth..], depth);
        });
    }
    Some(gram)
}

fn pack_rows(panel: &mut [Line], rows: &[&[u8]], span: Range<usize>) {
    // A few lines at a time, which stay in the nearest cache until all their lanes are written.
    for (lines, start) in panel.chunks_mut(128).zip(span.clone().step_by(4 * 128)) {
        for (lane, row) in rows.iter().enumerate() {
            Line::pack(lines, lane, &row[start..span.end.min(start + 4 * 128)]);
        }
    }
}

fn pack_columns(panel: &mut [Line], rows: &[&[u8]], columns: Range<usize>) {
    for (line, rows) in panel.iter_mut().zip(rows.chunks(4)) {
        let mut quads = [0; LANES];
        for (at, row) in rows.iter().enumerate() {
            for (quad, &byte) in quads.iter_mut().zip(&row[columns.clone()]) {
                *quad |= u32::from(byte) << (8 * at);
            }
        }
        line.0 = quads.map(u32::to_le_bytes);
    }
}

/// Adds one slab's products to the band of `columns` that starts at column `first`, from its
/// diagonal down. `panels` starts at that vector too.
fn add_band(columns: &mut [f64], size: usize, first: usize, panels: &[Line], depth: usize) {
    // The kernel takes 128 off its right side. A product with 129s is the sum that puts it back.
    let ones = vec![Line([[129; 4]; LANES]); depth];
    let mut sums = [[0; LANES]; BAND * LANES];
    for (left, sums) in panels.chunks(depth).zip(sums.chunks_mut(LANES)) {
        byte_products(left, LANES, &ones, sums);
    }
    let mut products = [[0; LANES]; BAND * LANES];
    for (right, top) in panels.chunks(BAND * depth).zip((first..).step_by(BAND * LANES)) {
        let lefts = panels.chunks(depth).zip(sums.chunks(LANES));
        for ((left, sums), columns) in lefts.zip(columns.chunks_mut(LANES * size)) {
            byte_products(left, LANES, right, &mut products);
            let products = products.chunks(right.len() / depth);
            vectorized(
                #[inline(always)]
                || {
                    for ((column, products), sum) in columns.chunks_mut(size).zip(products).zip(sums) {
                        for (entry, product) in column[top..].iter_mut().zip(products.as_flattened()) {
                            *entry += f64::from(product + 128 * sum[0]);
                        }
                    }
                },
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_gram_matrices_equal_the_plain_loop() {
        let mut rng = fastrand::Rng::with_seed(2);
        for (size, length) in [(1, 1), (3, 70), (16, 4), (33, 515), (81, 37), (18, 16_391)] {
            let vectors: Vec<Vec<u8>> =
                (0..size).map(|_| (0..length).map(|_| rng.u8(..)).collect()).collect();
            let transposed =
                (0..length).map(|at| vectors.iter().map(|vector| vector[at]).collect()).collect();
            for (table, between) in [(&vectors, Between::Rows), (&transposed, Between::Columns)] {
                let table: Vec<&[u8]> = table.iter().map(Vec::as_slice).collect();
                let gram = byte_gram(&table, between, &|| false).unwrap();
                for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                    let plain =
                        vectors[i].iter().zip(&vectors[j]).map(|(&a, &b)| f64::from(a) * f64::from(b));
                    assert_eq!(gram[j * size + i], plain.sum::<f64>(), "{between:?} {size} x {length}");
                }
            }
        }
    }
}
