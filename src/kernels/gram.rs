//! The exact Gram matrix of the rows, or of the columns, of a table of bytes.

use std::ops::Range;

use rayon::prelude::*;

use super::{LANES, Line, byte_products, vectorized, zeros};

/// Panels of the output's columns that one task fills, and of its rows that one product covers.
const BAND: usize = 2;
/// Panels that one task packs.
const PACKED: usize = 8;
/// About how much of the table is packed at a time, so that it stays in the shared cache.
const SLAB_BYTES: usize = 4 << 20;
/// A larger matrix stays on small pages, where its unused upper triangle takes no memory.
const HUGE_PAGES_UP_TO: usize = 4_096;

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
    // An odd number of lines keeps the panels out of each other's cache sets.
    let slab = 4 * ((SLAB_BYTES / size / 4).clamp(512, 1024) | 1);
    let mut gram = if size <= HUGE_PAGES_UP_TO { zeros(size * size) } else { vec![0.0; size * size] };
    let mut packed = vec![Line::default(); panels * slab.min(length).div_ceil(4)];
    for start in (0..length).step_by(slab) {
        if cancelled() {
            return None;
        }
        let span = start..length.min(start + slab);
        let depth = span.len().div_ceil(4);
        let packed = &mut packed[..panels * depth];
        packed.par_chunks_mut(PACKED * depth).enumerate().for_each(|(index, panels)| {
            let vectors = index * PACKED * LANES..size.min((index + 1) * PACKED * LANES);
            match between {
                Between::Rows => pack_rows(panels, depth, &table[vectors], span.clone()),
                Between::Columns => pack_columns(panels, depth, &table[span.clone()], vectors),
            }
        });
        // The bands shorten towards the right, so they are handed out in order, longest first.
        gram.chunks_mut(BAND * LANES * size).enumerate().par_bridge().for_each(|(band, columns)| {
            if start == 0 {
                // Fresh pages that are read before they are written cost two faults each.
                columns.chunks_mut(size).for_each(|column| column[band * BAND * LANES..].fill(0.0));
            }
            add_band(columns, size, band * BAND * LANES, &packed[band * BAND * depth..], depth);
        });
    }
    Some(gram)
}

fn pack_rows(panels: &mut [Line], depth: usize, rows: &[&[u8]], span: Range<usize>) {
    for (panel, rows) in panels.chunks_mut(depth).zip(rows.chunks(LANES)) {
        // Sixteen lines take one cache line from each row.
        let (squares, rest) = panel.split_at_mut(span.len() / 64 * 16);
        for (square, start) in squares.as_chunks_mut::<16>().0.iter_mut().zip(span.clone().step_by(64)) {
            for (lane, row) in rows.iter().enumerate() {
                Line::pack(square, lane, &row[start..][..64]);
            }
        }
        for (lane, row) in rows.iter().enumerate() {
            Line::pack(rest, lane, &row[span.end - span.len() % 64..span.end]);
        }
    }
}

/// Packs neighbouring panels together, as they share cache lines of the table.
fn pack_columns(panels: &mut [Line], depth: usize, rows: &[&[u8]], columns: Range<usize>) {
    for (at, rows) in rows.chunks(4).enumerate() {
        let mut bytes = [[0; PACKED * LANES]; 4];
        for (bytes, row) in bytes.iter_mut().zip(rows) {
            bytes[..columns.len()].copy_from_slice(&row[columns.clone()]);
        }
        let mut lines = [Line::default(); PACKED];
        vectorized(
            #[inline(always)]
            || {
                for (column, quad) in bytemuck::cast_slice_mut::<_, u32>(&mut lines).iter_mut().enumerate() {
                    *quad =
                        (0..4).fold(0, |quad, row| quad | u32::from(bytes[row][column]) << (8 * row)).to_le();
                }
            },
        );
        panels.chunks_mut(depth).zip(lines).for_each(|(panel, line)| panel[at] = line);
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
