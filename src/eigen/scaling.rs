//! Standardising: from pixels to the values that are fitted, and back.

use std::ops::{AddAssign, Range};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Standardize;
use crate::kernels::vectorized;

/// An image's brightness and contrast, in grey levels: what [`Standardize::Image`] takes out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tone {
    pub mean: f32,
    pub deviation: f32,
}

impl Tone {
    /// The tone that leaves pixels as they are.
    pub(super) const NEUTRAL: Tone = Tone { mean: 0.0, deviation: 1.0 };

    fn of(image: &[u8]) -> Tone {
        let add = |(sum, squares), &x| (sum + u64::from(x), squares + u64::from(x) * u64::from(x));
        let (sum, squares) = image.iter().fold((0, 0), add);
        let count = image.len() as f64;
        let mean = sum as f64 / count;
        Tone { mean: mean as f32, deviation: deviation(squares as f64 / count, mean) }
    }
}

/// The standard deviation, or 1 for constant values, which need no scaling.
fn deviation(mean_square: f64, mean: f64) -> f32 {
    let variance = mean_square - mean * mean;
    if variance > 0.0 { variance.sqrt() as f32 } else { 1.0 }
}

/// A way to standardise, with what it learnt from the training images.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Scaling {
    None,
    Image { average: Tone },
    Pixel { deviations: Vec<f32> },
}

impl Scaling {
    /// `average` is the mean of each pixel.
    pub fn learn(standardize: Standardize, images: &[&[u8]], average: &[f64]) -> Scaling {
        match standardize {
            Standardize::None => Scaling::None,
            Standardize::Image => {
                let tones: Vec<Tone> = images.par_iter().map(|image| Tone::of(image)).collect();
                let mean = |part: fn(&Tone) -> f32| {
                    (tones.iter().map(|tone| f64::from(part(tone))).sum::<f64>() / tones.len() as f64) as f32
                };
                Scaling::Image {
                    average: Tone { mean: mean(|tone| tone.mean), deviation: mean(|tone| tone.deviation) },
                }
            }
            Standardize::Pixel => {
                let squares = column_means(images, |_, x| u32::from(x).pow(2));
                let deviations = squares.iter().zip(average).map(|(&square, &mean)| deviation(square, mean));
                Scaling::Pixel { deviations: deviations.collect() }
            }
        }
    }

    pub fn tone(&self, image: &[u8]) -> Option<Tone> {
        matches!(self, Scaling::Image { .. }).then(|| Tone::of(image))
    }

    /// The mean of the standardised images, given that of their pixels.
    pub fn mean(&self, images: &[&[u8]], tones: &[Option<Tone>], average: &[f64]) -> Vec<f32> {
        match self {
            Scaling::None => average.iter().map(|&mean| mean as f32).collect(),
            Scaling::Image { .. } => {
                let means = column_means(images, |image, x| {
                    f64::from(toned(x, tones[image].unwrap_or(Tone::NEUTRAL)))
                });
                means.into_iter().map(|mean| mean as f32).collect()
            }
            Scaling::Pixel { deviations } => {
                average.iter().zip(deviations).map(|(&mean, by)| mean as f32 / by).collect()
            }
        }
    }

    /// Writes a span of the standardised image, less `mean`.
    pub fn apply<T: From<f32>>(
        &self,
        image: &[u8],
        tone: Option<Tone>,
        mean: &[f32],
        span: Range<usize>,
        out: &mut [T],
    ) {
        let values = out.iter_mut().zip(&image[span.clone()]).zip(&mean[span.clone()]);
        vectorized(
            #[inline(always)]
            || match (self, tone) {
                (Scaling::Pixel { deviations }, _) => {
                    for (((out, &x), mean), deviation) in values.zip(&deviations[span]) {
                        *out = T::from(f32::from(x) / deviation - mean);
                    }
                }
                (_, Some(tone)) => values.for_each(|((out, &x), mean)| *out = T::from(toned(x, tone) - mean)),
                (_, None) => values.for_each(|((out, &x), mean)| *out = T::from(f32::from(x) - mean)),
            },
        );
    }

    /// Turns standardised values back into pixels.
    pub fn undo(&self, values: &[f32], tone: Option<Tone>) -> Vec<u8> {
        match self {
            Scaling::None => values.iter().map(|&value| to_pixel(value)).collect(),
            Scaling::Image { average } => {
                let Tone { mean, deviation } = tone.unwrap_or(*average);
                values.iter().map(|value| to_pixel(value * deviation + mean)).collect()
            }
            Scaling::Pixel { deviations } => {
                values.iter().zip(deviations).map(|(value, by)| to_pixel(value * by)).collect()
            }
        }
    }
}

#[inline(always)]
fn toned(pixel: u8, tone: Tone) -> f32 {
    (f32::from(pixel) - tone.mean) / tone.deviation
}

/// The nearest grey level; the cast saturates.
pub(super) fn to_pixel(value: f32) -> u8 {
    (value + 0.5) as u8
}

/// For each column, the mean over the rows of `value(row number, entry)`.
pub(super) fn column_means<T: Copy + Sync, V: Copy + Default + AddAssign + Into<f64>>(
    rows: &[&[T]],
    value: impl Fn(usize, T) -> V + Sync,
) -> Vec<f64> {
    const STRIP: usize = 2048;
    // So many rows are summed as `V`, which is quick, and exact for bytes in `u16` or their squares in `u32`.
    const RUN: usize = 256;
    let mut means = vec![0.0; rows[0].len()];
    means.par_chunks_mut(STRIP).enumerate().for_each(|(strip, totals)| {
        for (run, rows) in rows.chunks(RUN).enumerate() {
            let mut sums = [V::default(); STRIP];
            vectorized(
                #[inline(always)]
                || {
                    for (row, number) in rows.iter().zip(run * RUN..) {
                        for (sum, &entry) in sums.iter_mut().zip(&row[strip * STRIP..]) {
                            *sum += value(number, entry);
                        }
                    }
                },
            );
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum.into());
        }
        totals.iter_mut().for_each(|total| *total /= rows.len() as f64);
    });
    means
}
