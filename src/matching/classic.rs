//! The textbook matcher: a template is the eigenface weights, exactly.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::algebra::{distances, from_columns};
use super::calibration::Calibration;
use super::sample::{Sample, headcount};
use super::tail::Tail;
use super::{MatchError, Probe};
use crate::eigen::{self, Cancelled, Components, Eigenfaces, Projection, Settings};
use crate::kernels::squared_distance;
use crate::vision::Picture;

/// Fewer people leave too few pairs to calibrate on.
const MIN_PEOPLE: usize = 5;
/// The most chips that calibration refits on.
const MAX_CHIPS: usize = 1000;
/// Light alone moves a face's pixels far, so only this many times any stranger's residual is no face.
const RESIDUAL_MARGIN: f32 = 1.5;
/// The share of the variance that rounding to grey levels can account for.
const ROUNDING: f64 = 1e-3;
/// The built-in threshold takes strangers to be spread over at most this many components.
const BUILT_IN_POWER: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Classic {
    width: usize,
    residual_limit: f32,
}

impl Classic {
    pub fn train(
        chips: &[&Picture],
        people: &[usize],
        eigenfaces: &Eigenfaces,
        cancelled: Cancelled,
    ) -> Result<(Self, Calibration), MatchError> {
        let sample = Sample::draw(people, MAX_CHIPS);
        let (images, people) = (pixels(&sample.pick(chips)), &sample.people);
        let width = eigenfaces.components();
        let projections = eigenfaces.project_all(&images);
        if width == 0 || headcount(people) < MIN_PEOPLE {
            return Ok((Self { width, residual_limit: f32::INFINITY }, built_in(&projections, width)));
        }

        // Fewer people span fewer directions. Chips that were rebuilt from imported weights hide that: they all
        // lie in the same few, so a refit would find a left-out person's directions too.
        let rank = eigenfaces.losses().iter().position(|&loss| loss < ROUNDING).map(|last| last + 1);
        let settings = |fitted: usize| {
            let count = rank.map_or(width, |rank| (rank * fitted / images.len()).clamp(1, width));
            Settings { components: Components::Count(count), ..*eigenfaces.settings() }
        };
        let served = weights(&projections);
        // Chips that were rebuilt from imported weights have no residual, though real faces do. No face's is
        // much more than the faces' usual distance from their mean.
        let spread = eigenfaces.total_variance().sqrt() as f32;
        let mut residual = projections.iter().map(|projection| projection.residual).fold(spread, f32::max);
        let calibration = Calibration::measure(people, None, cancelled, |fitted, left_out| {
            let kept = images.iter().zip(people).filter(|&(_, &person)| fitted(person));
            let kept: Vec<_> = kept.map(|(&image, _)| image).collect();
            let refitted = eigen::fit(&kept, &settings(kept.len()), cancelled)?.project_all(&images);
            residual = left_out.iter().map(|&chip| refitted[chip].residual).fold(residual, f32::max);
            // Eigenfaces that saw a face overstate its distances, but imported ones may see less than a refit.
            let (refitted, served) = (distances(&weights(&refitted), left_out), distances(&served, left_out));
            Ok(Mat::from_fn(left_out.len(), images.len(), |row, to| {
                refitted[(row, to)].min(served[(row, to)])
            }))
        })?;
        Ok((Self { width, residual_limit: RESIDUAL_MARGIN * residual }, calibration))
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn probe(&self, projection: &Projection) -> Probe {
        Probe { template: projection.weights.clone(), is_face: projection.residual <= self.residual_limit }
    }

    pub fn probes(&self, chips: &[&Picture], eigenfaces: &Eigenfaces) -> Vec<Probe> {
        eigenfaces.project_all(&pixels(chips)).iter().map(|projection| self.probe(projection)).collect()
    }
}

pub(super) fn pixels<'a>(chips: &[&'a Picture]) -> Vec<&'a [u8]> {
    chips.iter().map(|chip| chip.pixels()).collect()
}

/// Components x chips.
fn weights(projections: &[Projection]) -> Mat<f32> {
    let columns: Vec<&[f32]> = projections.iter().map(|projection| &projection.weights[..]).collect();
    from_columns(columns[0].len(), &columns)
}

/// A few people's eigenfaces see little of a stranger, who may land anywhere among their faces. So the
/// chance of coming near one face is taken as the share of their spread that a ball around it fills.
fn built_in(projections: &[Projection], width: usize) -> Calibration {
    let mean =
        |at: usize| projections.iter().map(|face| face.weights[at]).sum::<f32>() / projections.len() as f32;
    let mean: Vec<f32> = (0..width).map(mean).collect();
    let scatter: f32 = projections.iter().map(|face| squared_distance(&face.weights, &mean)).sum();
    if projections.iter().all(|face| face.weights == projections[0].weights) {
        return Calibration::Impossible;
    }
    let spread = f64::from(scatter / projections.len() as f32).sqrt();
    let power = width.min(projections.len() - 1).min(BUILT_IN_POWER);
    Calibration::BuiltIn {
        per_face: Tail::known(&[(spread, 1.0)], power as f64),
        needs: format!("{MIN_PEOPLE} people"),
    }
}
