//! A fitted model, and what it does with a face.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::pca::{Analysis, analyse, smaller_side};
use super::samples::Images;
use super::scaling::{Scaling, to_pixel};
use super::settings::losses;
use super::{Cancelled, Components, EigenError, Settings, Tone, check_finite, check_length};
use crate::kernels::{dot, matrix_times_batch, matrix_times_vector};

/// Fits eigenfaces to images of one size. One image, or identical ones, centre to nothing and give
/// a model with no components.
pub fn fit(images: &[&[u8]], settings: &Settings, cancelled: Cancelled) -> Result<Eigenfaces, EigenError> {
    settings.validate()?;
    let samples = Images::new(images, settings)?;
    let Analysis { basis, variances, total_variance } =
        analyse(&samples, smaller_side(&samples), settings.components, cancelled)?;
    let Images { average, scaling, mean, .. } = samples;
    let mean_face = average.iter().map(|&value| to_pixel(value as f32)).collect();
    Ok(Eigenfaces { settings: *settings, scaling, mean, mean_face, basis, variances, total_variance })
}

/// The mean face, the eigenfaces and their variances.
#[derive(Clone, Serialize, Deserialize)]
pub struct Eigenfaces {
    settings: Settings,
    scaling: Scaling,
    mean: Vec<f32>,
    mean_face: Vec<u8>,
    /// Components x pixels, row-major.
    basis: Vec<f32>,
    variances: Vec<f64>,
    total_variance: f64,
}

/// A face's place in face space, in grey levels or, if the model standardises, in deviations.
#[derive(Clone, Debug, PartialEq)]
pub struct Projection {
    pub weights: Vec<f32>,
    /// The distance from face space.
    pub residual: f32,
    /// What a model that standardises images took out.
    pub tone: Option<Tone>,
}

impl Eigenfaces {
    /// A centred, unstandardised model that was fitted elsewhere. `basis` is components x pixels,
    /// row-major and orthonormal, and there is a variance (over `n - 1`) for each component at least.
    pub fn from_parts(
        mean: Vec<f32>,
        basis: Vec<f32>,
        variances: Vec<f64>,
        total_variance: f64,
    ) -> Result<Eigenfaces, EigenError> {
        let components = basis.len().checked_div(mean.len()).ok_or(EigenError::Empty)?;
        check_length("the basis", basis.len(), components * mean.len())?;
        check_length("the list of variances", variances.len(), variances.len().max(components))?;
        check_finite("the mean", &mean)?;
        check_finite("the basis", &basis)?;
        check_finite("the variances", &variances)?;
        if !(total_variance.is_finite() && (total_variance > 0.0 || variances.is_empty())) {
            let (name, range) = ("the total variance", "a finite number above 0");
            return Err(EigenError::OutOfRange { name, value: total_variance, range });
        }
        let components = if components == 0 { Components::Default } else { Components::Count(components) };
        Ok(Eigenfaces {
            settings: Settings { components, ..Settings::default() },
            scaling: Scaling::None,
            mean_face: Scaling::None.undo(&mean, None),
            mean,
            basis,
            variances,
            total_variance,
        })
    }

    pub fn components(&self) -> usize {
        self.basis.len() / self.pixels()
    }

    /// The bytes in an image: three to a pixel in colour.
    pub fn pixels(&self) -> usize {
        self.mean.len()
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Says so, if fewer components were kept than were asked for.
    pub fn cut(&self) -> Option<String> {
        let (Components::Count(asked), kept) = (self.settings.components, self.components()) else {
            return None;
        };
        (kept < asked).then(|| {
            format!("Kept {kept} of the {asked} components asked for, as that is the rank of these faces.")
        })
    }

    /// Largest first. With up to 1,000 images they go as far as the rank; with more, at least as
    /// far as the components.
    pub fn variances(&self) -> &[f64] {
        &self.variances
    }

    pub fn total_variance(&self) -> f64 {
        self.total_variance
    }

    /// The share of the variance that is lost with one component, with two, and so on.
    pub fn losses(&self) -> Vec<f64> {
        losses(&self.variances, self.total_variance).collect()
    }

    /// What is subtracted from a standardised image: zeros if the model is not centred.
    pub fn mean(&self) -> &[f32] {
        &self.mean
    }

    /// What each pixel is divided by, if the model standardises pixels.
    pub fn pixel_deviations(&self) -> Option<&[f32]> {
        if let Scaling::Pixel { deviations } = &self.scaling { Some(deviations) } else { None }
    }

    /// The average of the training images, as a picture, whatever the settings.
    pub fn mean_face(&self) -> Vec<u8> {
        self.mean_face.clone()
    }

    pub fn eigenface(&self, index: usize) -> &[f32] {
        &self.basis[index * self.pixels()..][..self.pixels()]
    }

    /// `weights = basis (image - mean)`. Panics if the image is not of the model's size.
    pub fn project(&self, image: &[u8]) -> Projection {
        self.project_batch(&[image]).remove(0)
    }

    /// [`Eigenfaces::project`] for each image, in parallel batches.
    pub fn project_all(&self, images: &[&[u8]]) -> Vec<Projection> {
        let share = images.len().div_ceil(rayon::current_num_threads());
        let batch = share.min((4 << 20) / self.pixels()).clamp(1, 256);
        images.par_chunks(batch).flat_map_iter(|batch| self.project_batch(batch)).collect()
    }

    /// `image = mean + basisᵀ weights`, with as many components as there are weights. Without a
    /// `tone`, a model that standardises images uses the average one of its training images.
    pub fn reconstruct(&self, weights: &[f32], tone: Option<Tone>) -> Result<Vec<u8>, EigenError> {
        if weights.len() > self.components() {
            return Err(EigenError::TooManyComponents { asked: weights.len(), kept: self.components() });
        }
        check_finite("the weights", weights)?;
        tone.map_or(Ok(()), |tone| check_finite("the tone", &[tone.mean, tone.deviation]))?;
        let mut values = self.mean.clone();
        self.add_eigenfaces(&mut values, weights, 1.0);
        Ok(self.scaling.undo(&values, tone))
    }

    fn project_batch(&self, images: &[&[u8]]) -> Vec<Projection> {
        let (pixels, components) = (self.pixels(), self.components());
        let mut centred = vec![0.0; images.len() * pixels];
        let mut projections = Vec::with_capacity(images.len());
        for (image, centred) in images.iter().zip(centred.chunks_mut(pixels)) {
            assert_eq!(image.len(), pixels, "the image has the wrong size");
            let tone = self.scaling.tone(image);
            self.scaling.apply(image, tone, &self.mean, 0..pixels, centred);
            projections.push(Projection { weights: Vec::new(), residual: 0.0, tone });
        }
        let weights = match images {
            [_] => matrix_times_vector(&self.basis, &centred),
            _ => matrix_times_batch(&self.basis, &centred, pixels),
        };

        // Pythagoras gives the residual without a second pass over the basis, unless it is so
        // small that the subtraction would leave mostly rounding.
        let mut all_precise = true;
        for (index, (projection, centred)) in projections.iter_mut().zip(centred.chunks(pixels)).enumerate() {
            projection.weights = weights[index * components..][..components].to_vec();
            let whole = dot(centred, centred);
            let outside = whole - dot(&projection.weights, &projection.weights);
            projection.residual = outside.sqrt();
            all_precise &= outside >= 2e-3 * whole;
        }
        if !all_precise {
            self.add_eigenfaces(&mut centred, &weights, -1.0);
            for (projection, outside) in projections.iter_mut().zip(centred.chunks(pixels)) {
                projection.residual = dot(outside, outside).sqrt();
            }
        }
        projections
    }

    /// Adds `sign * basisᵀ weights` to each image of `images`, which each have as many weights.
    fn add_eigenfaces(&self, images: &mut [f32], weights: &[f32], sign: f32) {
        let (pixels, count) = (self.pixels(), images.len() / self.pixels());
        let used = weights.len() / count;
        matmul(
            MatMut::from_column_major_slice_mut(images, pixels, count),
            Accum::Add,
            MatRef::from_column_major_slice(&self.basis[..used * pixels], pixels, used),
            MatRef::from_column_major_slice(weights, used, count),
            sign,
            Par::Seq,
        );
    }
}

/// Shows the shape alone: a model is biometric data, and must stay out of logs.
impl std::fmt::Debug for Eigenfaces {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Eigenfaces({} x {})", self.components(), self.pixels())
    }
}
