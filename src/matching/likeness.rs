//! Tells faces from other things, by the residual of a chip's features from the mean face's pattern.
//!
//! Any busy picture has about the average face's amount of each stripe, so plain distance says little.
//! What marks a face is where the stripes are. Likeness is the cosine between a chip's features and the
//! mean face's, both less each filter's average: about 0.7 for faces, and about 0 for anything else.

use serde::{Deserialize, Serialize};

use super::algebra::{normalize, quantile};
use super::features::{CELLS, Faces};
use crate::kernels::{dot, squared_distance};
use crate::vision::Framing;

/// The least likeness of a face to the mean of many people, and to one person.
const LIMITS: (f32, f32) = (0.36, 0.22);
/// The limit is at most this share of the likeness of the gallery's own odder faces.
const LENIENCY: f32 = 0.7;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Likeness {
    /// Each filter's average over the mean face.
    background: Vec<f32>,
    /// The mean face less the background, of unit length.
    pattern: Vec<f32>,
    limit: f32,
}

impl Likeness {
    pub fn learn(faces: &Faces, people: usize, framing: Framing) -> Self {
        let average = |cells: &[f32]| [cells.iter().sum::<f32>() / CELLS as f32; CELLS];
        let background: Vec<f32> = faces.origin.chunks(CELLS).flat_map(average).collect();
        let mut pattern: Vec<f32> =
            faces.origin.iter().zip(&background).map(|(mean, level)| mean - level).collect();
        normalize(&mut pattern);
        let likeness = Self { background, pattern, limit: 0.0 };

        let own = (0..faces.columns.ncols()).map(|chip| likeness.of(&faces.features(chip))).collect();
        let usual = LIMITS.0 - (LIMITS.0 - LIMITS.1) / people as f32;
        let limit = usual.min(LENIENCY * quantile(own, 0.02).unwrap_or(0.0));
        // The detector has vouched for a chip that it found, and its faces turn further.
        Self { limit: if framing == Framing::Detect { limit / 2.0 } else { limit }, ..likeness }
    }

    pub fn is_face(&self, features: &[f32]) -> bool {
        self.of(features) >= self.limit
    }

    fn of(&self, features: &[f32]) -> f32 {
        // The pattern sums to zero under each filter, so the background adds nothing to the product.
        dot(features, &self.pattern) / squared_distance(features, &self.background).sqrt().max(1e-6)
    }
}
