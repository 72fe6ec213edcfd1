//! Writes eigenfaces as an archive for `numpy.load`.

use std::io::{self, BufWriter, Write};

use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::eigen::Eigenfaces;

/// Writes `mean` (pixels), `basis` (components x pixels), `variances` (components), `total_variance`, and
/// `shape`: the height, width and channels that make a row of pixels into a picture. A model that
/// standardises pixels also has `deviations`, which an image is divided by before the mean is subtracted.
pub fn write_npz(model: &Eigenfaces, shape: [usize; 3], out: &mut dyn Write) -> io::Result<()> {
    let (components, pixels) = (model.components(), model.pixels());
    let basis = (0..components).flat_map(|index| model.eigenface(index));
    let variances = model.variances().iter().take(components);

    let mut zip = ZipWriter::new_stream(out);
    array(&mut zip, "mean", 'f', &[pixels], model.mean().iter().map(|value| value.to_le_bytes()))?;
    array(&mut zip, "basis", 'f', &[components, pixels], basis.map(|value| value.to_le_bytes()))?;
    array(&mut zip, "variances", 'f', &[components], variances.map(|value| value.to_le_bytes()))?;
    array(&mut zip, "total_variance", 'f', &[], [model.total_variance().to_le_bytes()])?;
    array(&mut zip, "shape", 'i', &[3], shape.map(|size| (size as i64).to_le_bytes()))?;
    if let Some(deviations) = model.pixel_deviations() {
        array(&mut zip, "deviations", 'f', &[pixels], deviations.iter().map(|value| value.to_le_bytes()))?;
    }
    zip.finish()?.flush()
}

/// One `.npy` file, version 1.0, of little-endian elements of NumPy's `kind`.
fn array<const BYTES: usize>(
    zip: &mut ZipWriter<impl Write + io::Seek>,
    name: &str,
    kind: char,
    shape: &[usize],
    elements: impl IntoIterator<Item = [u8; BYTES]>,
) -> io::Result<()> {
    const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
    // With the magic and this length, the header fills 128 bytes and leaves the data aligned.
    const LENGTH: u16 = 118;

    let large = shape.iter().product::<usize>() * BYTES > i32::MAX as usize;
    let options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(large);
    zip.start_file(format!("{name}.npy"), options)?;

    let shape: String = shape.iter().map(|size| format!("{size},")).collect();
    let header = format!("{{'descr': '<{kind}{BYTES}', 'fortran_order': False, 'shape': ({shape})}}");
    let mut out = BufWriter::new(zip);
    out.write_all(MAGIC)?;
    out.write_all(&LENGTH.to_le_bytes())?;
    writeln!(out, "{header:0$}", usize::from(LENGTH) - 1)?;
    elements.into_iter().try_for_each(|element| out.write_all(&element))?;
    out.flush()
}
