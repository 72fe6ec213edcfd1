//! The robust matcher: features, and the space that is learnt from them once there are people enough.
//!
//! With fewer, a template is the features themselves, folded shorter. Distances between those mean much
//! the same on any faces, so a built-in threshold serves.

use std::sync::LazyLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::algebra::{distances, quantile};
use super::calibration::Calibration;
use super::features::{Faces, LENGTH, features};
use super::likeness::Likeness;
use super::sample::headcount;
use super::space::{Scatter, Space};
use super::tail::Tail;
use super::{MatchError, Probe, check};
use crate::eigen::Cancelled;
use crate::vision::{Framing, Picture};

/// A smaller gallery spans too small a space to tell strangers from its people.
const MIN_PEOPLE: usize = 12;
const MIN_FACES: usize = 25;
const FOLDED: usize = 512;
/// Up to so many chips, fits are cheap enough for so many more folds.
const FEW_CHIPS: usize = 200;
const FINE_FOLDS: usize = 15;

/// Distances between folded features, and the chance that a stranger is so near to one face. They are set
/// for the least favourable faces: well aligned, and all in one light.
const BUILT_IN: [(f64, f64); 4] = [(0.206, 0.01), (0.23, 0.1), (0.26, 0.5), (0.35, 1.0)];
/// Nearer than those, the chance falls with this power of the distance.
const BUILT_IN_POWER: f64 = 42.0;
/// The built-in distances shrink in step if two people's faces are typically nearer than this.
const USUAL_GAP: f32 = 0.24;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Robust {
    likeness: Likeness,
    space: Option<Space>,
}

impl Robust {
    pub fn train(
        chips: &[&Picture],
        faces: &Faces,
        people: &[usize],
        framing: Framing,
        cancelled: Cancelled,
    ) -> Result<(Self, Calibration), MatchError> {
        let likeness = Likeness::learn(faces, headcount(people), framing);
        if headcount(people) < MIN_PEOPLE || chips.len() < MIN_FACES {
            return Ok((Self { likeness, space: None }, built_in(faces, people)));
        }
        check(cancelled)?;
        let scatter = Scatter::new(chips, faces, people);
        let fine_folds = (chips.len() <= FEW_CHIPS).then_some(FINE_FOLDS);
        let calibration = Calibration::measure(people, fine_folds, cancelled, |fitted, left_out| {
            Ok(distances(&scatter.templates(fitted)?, left_out))
        })?;
        check(cancelled)?;
        Ok((Self { likeness, space: Some(scatter.space()?) }, calibration))
    }

    pub fn width(&self) -> usize {
        self.space.as_ref().map_or(FOLDED, Space::width)
    }

    pub fn probe(&self, chip: &Picture) -> Probe {
        self.probe_batch(&[chip]).remove(0)
    }

    pub fn probes(&self, chips: &[&Picture]) -> Vec<Probe> {
        let batch = chips.len().div_ceil(rayon::current_num_threads()).clamp(1, 128);
        chips.par_chunks(batch).flat_map_iter(|batch| self.probe_batch(batch)).collect()
    }

    fn probe_batch(&self, chips: &[&Picture]) -> Vec<Probe> {
        let features = chips.iter().map(|chip| features(chip)).collect::<Vec<_>>().concat();
        let are_faces: Vec<bool> =
            features.chunks(LENGTH).map(|features| self.likeness.is_face(features)).collect();
        let templates = match &self.space {
            Some(space) => space.templates(features),
            None => features.chunks(LENGTH).map(fold).collect(),
        };
        templates.into_iter().zip(are_faces).map(|(template, is_face)| Probe { template, is_face }).collect()
    }
}

/// Adds up stretches of the features with fixed random signs, which keeps distances to about 3%.
fn fold(features: &[f32]) -> Vec<f32> {
    // Stored templates depend on the signs, so they come from no library: this is SplitMix64's mixing.
    static SIGNS: LazyLock<Vec<f32>> = LazyLock::new(|| {
        let mix = |bits: u64, (shift, factor): (u32, u64)| (bits ^ (bits >> shift)).wrapping_mul(factor);
        let steps = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb)];
        let hash = |at: u64| steps.into_iter().fold(at.wrapping_mul(0x9e37_79b9_7f4a_7c15), mix);
        (1..=LENGTH as u64).map(|at| if hash(at) >> 63 == 0 { 1.0 } else { -1.0 }).collect()
    });
    let mut folded = vec![0.0; FOLDED];
    for (features, signs) in features.chunks(FOLDED).zip(SIGNS.chunks(FOLDED)) {
        folded.iter_mut().zip(features).zip(signs).for_each(|((sum, value), sign)| *sum += value * sign);
    }
    folded
}

/// People who share a background, or are blurred, are nearer to each other than usual, and so are strangers.
fn built_in(faces: &Faces, people: &[usize]) -> Calibration {
    let pairs =
        (0..people.len()).flat_map(|a| (0..a).map(move |b| (a, b))).filter(|&(a, b)| people[a] != people[b]);
    let gap = |(a, b)| (faces.gram[(a, a)] + faces.gram[(b, b)] - 2.0 * faces.gram[(a, b)]).max(0.0).sqrt();
    let scale = quantile(pairs.map(gap).collect(), 0.5).map_or(1.0, |gap| (gap / USUAL_GAP).clamp(0.1, 1.0));
    let knots = BUILT_IN.map(|(distance, chance)| (distance * f64::from(scale), chance));
    Calibration::BuiltIn {
        per_face: Tail::known(&knots, BUILT_IN_POWER),
        needs: format!("{MIN_PEOPLE} people and {MIN_FACES} faces"),
    }
}
