//! From the share of strangers that may be matched to a distance, and back.
//!
//! People who are left out of a fit play strangers against it. What is kept is the chance per comparison,
//! so a threshold can be worked out for a gallery of any size. A person who is enrolled after the fit lies
//! where strangers do, and attracts them more, so that chance is measured apart.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::sample::groups;
use super::tail::{Comparison, Tail};
use super::{MatchError, check};
use crate::eigen::Cancelled;

/// Each of these folds holds people enough to compare them with one another.
const FOLDS: usize = 5;
/// An estimate from a sample of people is often out by this factor, so chances are multiplied by it.
const CAUTION: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GallerySize {
    pub people: usize,
    pub faces: usize,
}

/// A match needs a distance below `value`.
#[derive(Clone, Debug, PartialEq)]
pub struct Threshold {
    pub value: f32,
    pub source: Source,
    /// One sentence on where it came from.
    pub explanation: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    User,
    Calibrated,
    BuiltIn,
    /// No threshold is safe, so it is 0 and nobody is matched.
    None,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Calibration {
    /// The chances are per person, for people with as many faces as these had.
    Measured {
        people: usize,
        faces: usize,
        fitted: Tail,
        late: Tail,
    },
    /// The gallery is smaller than calibration `needs`, which is said in words.
    BuiltIn {
        per_face: Tail,
        needs: String,
    },
    Impossible,
}

impl Calibration {
    /// Takes at least four people. `refit(fitted, left_out)` fits on the people for whom `fitted` holds,
    /// and gives the distances from the chips `left_out` (rows) to all the chips.
    ///
    /// A fit on fewer people lets strangers nearer than the real one will. So a caller whose fits are cheap
    /// may ask for `fine_folds` as well, each of which leaves out fewer.
    pub fn measure(
        people: &[usize],
        fine_folds: Option<usize>,
        cancelled: Cancelled,
        mut refit: impl FnMut(&dyn Fn(usize) -> bool, &[usize]) -> Result<Mat<f32>, MatchError>,
    ) -> Result<Self, MatchError> {
        let groups = groups(people);
        // Strangers against the fitted people, and against the others who were left out.
        let mut play = |folds: usize| {
            let mut comparisons = [Vec::new(), Vec::new()];
            for fold in 0..folds {
                check(cancelled)?;
                let is_fitted = |person| person % folds != fold;
                let left_out: Vec<usize> =
                    (0..people.len()).filter(|&chip| !is_fitted(people[chip])).collect();
                let distances = refit(&is_fitted, &left_out)?;
                for (person, chips) in groups.iter().enumerate() {
                    let strangers = left_out.iter().map(|&chip| people[chip]).enumerate();
                    let compare = |(row, stranger): (usize, usize)| Comparison {
                        distance: chips
                            .iter()
                            .map(|&chip| distances[(row, chip)])
                            .fold(f32::INFINITY, f32::min),
                        pair: [person.min(stranger) as u32, person.max(stranger) as u32],
                    };
                    let strangers = strangers.filter(|&(_, stranger)| stranger != person);
                    comparisons[usize::from(!is_fitted(person))].extend(strangers.map(compare));
                }
            }
            Ok::<_, MatchError>(comparisons)
        };
        let [mut fitted, late] = play(FOLDS.min(groups.len() / 2))?;
        if let Some(folds) = fine_folds {
            [fitted, _] = play(folds.min(groups.len()))?;
        }
        let doubles = groups.len().div_ceil(10);
        let (fitted, late) = (Tail::estimate(fitted, doubles), Tail::estimate(late, doubles));
        Ok(Self::Measured { people: groups.len(), faces: people.len(), fitted, late })
    }

    pub fn threshold(&self, rate: f64, gallery: GallerySize) -> Threshold {
        let share = format!("{}%", (100.0 * rate) as f32);
        let (source, furthest, explanation) = match self {
            Self::Measured { people, fitted, late, .. } => (
                Source::Calibrated,
                fitted.furthest().max(late.furthest()),
                format!(
                    "Calibrated to match at most {share} of strangers, by leaving each of {people} people out of a fit."
                ),
            ),
            Self::BuiltIn { per_face, needs } => (
                Source::BuiltIn,
                per_face.furthest(),
                format!("Built in, to match at most {share} of strangers, since calibration needs {needs}."),
            ),
            Self::Impossible => (
                Source::None,
                0.0,
                "Nobody is matched, since eigenfaces of one picture put every stranger at distance 0: \
                 enrol more pictures, or use the robust matcher."
                    .into(),
            ),
        };
        // Positive floats are ordered as their bits are, so this finds the last one that is safe.
        let (mut safe, mut too_far) = (0, (furthest as f32).to_bits());
        while too_far - safe > 1 {
            let middle = safe.midpoint(too_far);
            match self.false_match_rate(f32::from_bits(middle), gallery) {
                Some(estimate) if estimate <= rate => safe = middle,
                _ => too_far = middle,
            }
        }
        Threshold { value: f32::from_bits(safe), source, explanation }
    }

    /// Takes the comparisons to be independent. Some strangers are near everybody, so this errs high.
    pub fn false_match_rate(&self, threshold: f32, gallery: GallerySize) -> Option<f64> {
        let distance = f64::from(threshold);
        // The logarithm of the chance that so many comparisons all fail.
        let all_miss = |chance: f64, count: f64| if count > 0.0 { count * (-chance).ln_1p() } else { 0.0 };
        let miss = match self {
            Self::Measured { people, faces, fitted, late } => {
                // More faces a person count as more people.
                let as_people = gallery.faces as f64 * *people as f64 / *faces as f64;
                let count = as_people.max(gallery.people.max(1) as f64);
                let (early, chance) = (count.min(*people as f64), fitted.chance(distance));
                CAUTION
                    * (all_miss(chance, early) + all_miss(late.chance(distance).max(chance), count - early))
            }
            Self::BuiltIn { per_face, .. } => {
                all_miss(per_face.chance(distance), gallery.faces.max(1) as f64)
            }
            Self::Impossible => return None,
        };
        Some(miss.exp_m1().abs())
    }
}
