//! Turns a stored picture upright. Most portraits from phones need it, so it is done in cache-sized tiles.

use image::metadata::Orientation;

use crate::vision::{Color, Picture, Size};

const TILE: usize = 64;

/// Whether rows become columns, and whether the stored picture is then read from its right and from its bottom.
fn steps(orientation: Orientation) -> (bool, bool, bool) {
    match orientation {
        Orientation::NoTransforms => (false, false, false),
        Orientation::FlipHorizontal => (false, true, false),
        Orientation::FlipVertical => (false, false, true),
        Orientation::Rotate180 => (false, true, true),
        Orientation::Rotate90FlipH => (true, false, false),
        Orientation::Rotate270 => (true, true, false),
        Orientation::Rotate90 => (true, false, true),
        Orientation::Rotate270FlipH => (true, true, true),
    }
}

pub(super) fn upright_size(size: Size, orientation: Orientation) -> Size {
    if steps(orientation).0 { Size::new(size.height, size.width) } else { size }
}

pub(super) fn upright(stored: Picture, orientation: Orientation) -> Picture {
    match (orientation, stored.color()) {
        (Orientation::NoTransforms, _) => stored,
        (_, Color::Grey) => turn::<1>(&stored, orientation),
        (_, Color::Rgb) => turn::<3>(&stored, orientation),
    }
}

fn turn<const CHANNELS: usize>(stored: &Picture, orientation: Orientation) -> Picture {
    let (transposed, from_right, from_bottom) = steps(orientation);
    let (width, height) = (stored.size().width as isize, stored.size().height as isize);
    let (first_column, across) = if from_right { (width - 1, -1) } else { (0, 1) };
    let (first_row, down) = if from_bottom { ((height - 1) * width, -width) } else { (0, width) };
    let (x_step, y_step) = if transposed { (down, across) } else { (across, down) };

    let source = stored.pixels().as_chunks::<CHANNELS>().0;
    let mut upright = Picture::black(upright_size(stored.size(), orientation), stored.color());
    let width = upright.size().width as usize;
    for (band, rows) in upright.pixels_mut().as_chunks_mut().0.chunks_mut(TILE * width).enumerate() {
        for left in (0..width).step_by(TILE) {
            for (y, row) in (band * TILE..).zip(rows.chunks_exact_mut(width)) {
                let start = first_column + first_row + y as isize * y_step + left as isize * x_step;
                for (x, pixel) in (0..).zip(&mut row[left..width.min(left + TILE)]) {
                    *pixel = source[(start + x * x_step) as usize];
                }
            }
        }
    }
    upright
}
