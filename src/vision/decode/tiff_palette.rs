//! TIFF files with a palette, which the TIFF decoder refuses. It is given their indices as shades of grey.

const BITS_PER_SAMPLE: usize = 258;
const PHOTOMETRIC: usize = 262;
const COLOR_MAP: usize = 320;
/// Values of [`PHOTOMETRIC`].
const BLACK_IS_ZERO: u8 = 1;
const PALETTE: usize = 3;

pub(super) struct Palette {
    colors: [[u8; 3]; 256],
    /// Where the file says that it has a palette.
    mark: usize,
}

impl Palette {
    /// The palette of the first page, if it has one of 8 bits.
    pub fn find(bytes: &[u8]) -> Option<Self> {
        let big_endian = match bytes.first_chunk()? {
            b"MM\0*" => true,
            b"II*\0" => false,
            _ => return None,
        };
        let number = |at: usize, length: usize| {
            let digits = bytes.get(at..)?.get(..length)?.iter();
            let push = |number: usize, &digit: &u8| number << 8 | usize::from(digit);
            Some(if big_endian { digits.fold(0, push) } else { digits.rev().fold(0, push) })
        };
        // A directory is a count and entries of 12 bytes, each with its tag first and its value last.
        let directory = number(4, 4)?;
        let entries = (0..number(directory, 2)?).map(|index| directory + 2 + 12 * index);
        let value = |tag: usize| Some(entries.clone().find(|&entry| number(entry, 2) == Some(tag))? + 8);
        let mark = value(PHOTOMETRIC)?;
        if number(mark, 2)? != PALETTE || number(value(BITS_PER_SAMPLE)?, 2)? != 8 {
            return None;
        }
        // All the reds, then the greens, then the blues, in 16 bits.
        let map = number(value(COLOR_MAP)?, 4)?;
        let mut colors = [[0; 3]; 256];
        for index in 0..3 * 256 {
            colors[index % 256][index / 256] = (number(map + 2 * index, 2)? >> 8) as u8;
        }
        Some(Self { colors, mark: mark + usize::from(big_endian) })
    }

    /// The file, marked as grey.
    pub fn as_grey(&self, bytes: &[u8]) -> Vec<u8> {
        let mut grey = bytes.to_vec();
        grey[self.mark] = BLACK_IS_ZERO;
        grey
    }

    pub fn rgb(&self, indices: &[u8]) -> Vec<u8> {
        indices.iter().flat_map(|&index| self.colors[usize::from(index)]).collect()
    }
}
