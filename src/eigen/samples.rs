//! The matrix `A` of centred samples, and the large products that PCA needs of it.
//!
//! `A` in floats would be four times the size of the images, so it is never held whole: products
//! are made a block at a time, or straight from the bytes.

use std::ops::Range;

use faer::linalg::matmul::{matmul, triangular, triangular::BlockStructure};
use faer::{Accum, Mat, MatMut, MatRef, Par, unzip, zip};
use rayon::prelude::*;

use super::scaling::{Scaling, Tone, column_means};
use super::{Cancelled, EigenError, check, width_of};
use crate::kernels::{Between, byte_gram, dot, parallelism, zeros};

/// How many terms of its sums a product takes at a time.
const BLOCK: usize = 256;
/// The columns of `A` that one task combines. A block of them stays in a core's own cache.
const STRIP: usize = 384;

/// An upper estimate of the bytes in blocks, packed panels and vectors of one image's size.
pub(super) fn working_memory(images: usize, pixels: usize, components: usize) -> usize {
    let each_thread = (4 << 20) + 8 * STRIP * components;
    (16 << 20)
        + each_thread * rayon::current_num_threads()
        + 16 * BLOCK * images.min(pixels)
        + 32 * (images + pixels)
}

/// `f32` or `f64`: the precision of a product.
pub(super) trait Real: faer::traits::RealField + From<f32> + Into<f64> + Copy {}
impl Real for f32 {}
impl Real for f64 {}

pub(super) trait Samples: Sync {
    /// The error that [`Samples::products`] may have, as a share of its trace.
    const ROUNDING: f64;

    fn count(&self) -> usize;

    /// What has been taken off each row.
    fn mean(&self) -> &[f32];

    /// Writes a span of one row of `A`.
    fn write<T: Real>(&self, row: usize, span: Range<usize>, out: &mut [T]);

    /// The lower triangle of `AAᵀ` (between rows) or of `AᵀA`, in a square column-major matrix.
    fn products(&self, between: Between, cancelled: Cancelled) -> Result<Vec<f64>, EigenError>;

    fn width(&self) -> usize {
        self.mean().len()
    }

    /// The largest eigenvalue that rounding alone could give products of this trace.
    fn noise(&self, trace: f64) -> f64 {
        let removed = self.count() as f64 * f64::from(dot(self.mean(), self.mean()));
        Self::ROUNDING * trace.abs() + f64::from(f32::EPSILON).powi(2) * removed
    }

    /// A block of `A`, written into `buffer`.
    fn block<'a, T: Real>(
        &self,
        rows: Range<usize>,
        span: Range<usize>,
        buffer: &'a mut Vec<T>,
    ) -> MatRef<'a, T> {
        buffer.resize(rows.len() * span.len(), T::from(0.0));
        for (row, out) in rows.clone().zip(buffer.chunks_mut(span.len())) {
            self.write(row, span.clone(), out);
        }
        MatRef::from_row_major_slice(buffer, rows.len(), span.len())
    }

    /// `weightsᵀ A`, row-major: one weighted sum of the rows for each column of `weights`.
    fn combine<T: Real>(&self, weights: MatRef<'_, T>) -> Vec<f32> {
        let count = weights.ncols();
        let mut combined = zeros(count * self.width());
        let strips =
            MatMut::from_row_major_slice_mut(&mut combined, count, self.width()).par_col_chunks_mut(STRIP);
        let buffers = || (Vec::<T>::new(), Mat::zeros(STRIP, count));
        strips.enumerate().for_each_init(buffers, |(buffer, sums), (index, strip)| {
            let span = index * STRIP..index * STRIP + strip.ncols();
            let mut sums = sums.subrows_mut(0, span.len());
            for rows in blocks(self.count()) {
                let accumulate = if rows.start == 0 { Accum::Replace } else { Accum::Add };
                let weights = weights.subrows(rows.start, rows.len());
                let block = self.block(rows, span.clone(), buffer);
                matmul(sums.as_mut(), accumulate, block.transpose(), weights, T::from(1.0), Par::Seq);
            }
            zip!(strip.transpose_mut(), sums)
                .for_each(|unzip!(out, sum)| *out = Into::<f64>::into(*sum) as f32);
        });
        combined
    }
}

fn blocks(length: usize) -> impl Iterator<Item = Range<usize>> {
    (0..length).step_by(BLOCK).map(move |start| start..length.min(start + BLOCK))
}

/// [`Samples::products`] in the precision of `T`.
fn float_products<T: Real>(
    samples: &impl Samples,
    between: Between,
    cancelled: Cancelled,
) -> Result<Vec<T>, EigenError> {
    let (size, length) = between.shape(samples.count(), samples.width());
    let mut products = vec![T::from(0.0); size * size];
    let mut buffer = Vec::<T>::new();
    for span in blocks(length) {
        check(cancelled)?;
        let depth = span.len();
        let vectors = match between {
            Between::Rows => samples.block(0..size, span, &mut buffer),
            Between::Columns => samples.block(span, 0..size, &mut buffer).transpose(),
        };
        triangular::matmul(
            MatMut::from_column_major_slice_mut(&mut products, size, size),
            BlockStructure::TriangularLower,
            Accum::Add,
            vectors,
            BlockStructure::Rectangular,
            vectors.transpose(),
            BlockStructure::Rectangular,
            T::from(1.0),
            parallelism(size * size * depth / 2),
        );
    }
    Ok(products)
}

/// Images, standardised and centred as the settings say.
pub(super) struct Images<'a> {
    images: &'a [&'a [u8]],
    tones: Vec<Option<Tone>>,
    center: bool,
    /// The mean of each pixel, before standardising.
    pub average: Vec<f64>,
    pub scaling: Scaling,
    pub mean: Vec<f32>,
}

impl<'a> Images<'a> {
    pub fn new(images: &'a [&'a [u8]], settings: &super::Settings) -> Result<Images<'a>, EigenError> {
        let pixels = width_of(images)?;
        let average = column_means(images, |_, x| u16::from(x));
        let scaling = Scaling::learn(settings.standardize, images, &average);
        let tones: Vec<_> = images.par_iter().map(|image| scaling.tone(image)).collect();
        let mean = if settings.center { scaling.mean(images, &tones, &average) } else { vec![0.0; pixels] };
        Ok(Images { images, tones, center: settings.center, average, scaling, mean })
    }

    /// Turns the products of the raw pixels into those of the pixels less their mean.
    fn centre(&self, products: &mut [f64], between: Between) {
        let (size, _) = between.shape(self.count(), self.width());
        let count = self.count() as f64;
        // The mean of a row of the Gram matrix is that image's product with the mean face.
        let mut with_mean = vec![0.0; size];
        if between == Between::Rows {
            for (j, column) in products.chunks(size).enumerate() {
                with_mean[j] += column[j..].iter().sum::<f64>();
                with_mean[j + 1..].iter_mut().zip(&column[j + 1..]).for_each(|(sum, entry)| *sum += entry);
            }
            with_mean.iter_mut().for_each(|sum| *sum /= count);
        }
        let mean_square = with_mean.iter().sum::<f64>() / count;
        products.par_chunks_mut(size).enumerate().for_each(|(j, column)| {
            for (i, entry) in column.iter_mut().enumerate().skip(j) {
                *entry -= match between {
                    Between::Rows => with_mean[i] + with_mean[j] - mean_square,
                    Between::Columns => count * self.average[i] * self.average[j],
                };
            }
        });
    }
}

impl Samples for Images<'_> {
    const ROUNDING: f64 = 1e-13;

    fn count(&self) -> usize {
        self.images.len()
    }

    fn mean(&self) -> &[f32] {
        &self.mean
    }

    fn write<T: Real>(&self, row: usize, span: Range<usize>, out: &mut [T]) {
        self.scaling.apply(self.images[row], self.tones[row], &self.mean, span, out);
    }

    /// Unscaled pixels are whole numbers, so their products are exact, and can be centred afterwards.
    fn products(&self, between: Between, cancelled: Cancelled) -> Result<Vec<f64>, EigenError> {
        let Scaling::None = self.scaling else { return float_products(self, between, cancelled) };
        let mut products = byte_gram(self.images, between, cancelled).ok_or(EigenError::Cancelled)?;
        if self.center {
            self.centre(&mut products, between);
        }
        Ok(products)
    }
}
