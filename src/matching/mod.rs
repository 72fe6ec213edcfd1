//! From chips to templates, and from a false-match rate to a threshold.
//!
//! [`train`] takes labelled chips and gives a [`Matcher`]: the same one for the same chips in the same
//! order, at a cost that is bounded however many there are. Templates are compared by Euclidean distance.
//!
//! - `classic` uses the eigenface weights as they are.
//! - `robust` describes a chip by `features` that ignore lighting, learns a `space` in which one person's
//!   faces lie together, and tells faces from other things by their `likeness` to the mean face.
//! - `calibration` lets people who are left out of a fit play strangers, and `tail` models how near they come.
//! - `suspects` finds faces with the wrong name, and [`evaluation`] scores both matchers on labelled chips.

mod algebra;
mod calibration;
mod classic;
pub mod evaluation;
mod features;
mod gabor;
mod likeness;
mod robust;
mod sample;
mod space;
mod suspects;
mod tail;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::eigen::{Cancelled, EigenError, Eigenfaces, Projection};
use crate::vision::{Framing, Picture};
use calibration::Calibration;
pub use calibration::{GallerySize, Source, Threshold};
use classic::Classic;
use features::Faces;
use robust::Robust;
use sample::Sample;
pub use suspects::Suspect;

/// The share of strangers that may be matched to somebody, unless the user says otherwise.
pub const DEFAULT_FALSE_MATCH_RATE: f64 = 0.01;

/// The most chips that training looks at. Its cost grows with the cube of this.
pub const MAX_CHIPS: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Robust,
    Classic,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Robust => "robust",
            Self::Classic => "classic",
        })
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum MatchError {
    #[error("training was cancelled")]
    Cancelled,
    #[error(
        "training takes at least one chip and a person for each, but got {chips} chips and {people} labels"
    )]
    Labels { chips: usize, people: usize },
    #[error("the faces' scatter matrix is not positive definite")]
    Singular,
    #[error(transparent)]
    Eigen(EigenError),
}

impl From<EigenError> for MatchError {
    fn from(error: EigenError) -> Self {
        match error {
            EigenError::Cancelled => Self::Cancelled,
            error => Self::Eigen(error),
        }
    }
}

/// Trains and calibrates a matcher. `people[i]` numbers the person on `chips[i]`, and `eigenfaces` were
/// fitted on these chips or imported. Of too many chips the first are used, so give them in random order.
pub fn train(
    kind: Kind,
    chips: &[&Picture],
    people: &[usize],
    framing: Framing,
    eigenfaces: &Eigenfaces,
    cancelled: Cancelled,
) -> Result<Matcher, MatchError> {
    if chips.is_empty() || chips.len() != people.len() {
        return Err(MatchError::Labels { chips: chips.len(), people: people.len() });
    }
    check(cancelled)?;
    let sample = Sample::draw(people, MAX_CHIPS);
    let faces = Faces::new(&sample.pick(chips));
    let suspects = suspects::find(faces.gram.as_ref(), &sample.people)?;

    // A face with the wrong name would teach the fit that two people are one.
    let trusted = sample.without(suspects.iter().map(|suspect| suspect.chip));
    let trusted_chips = trusted.pick(&sample.pick(chips));
    let (method, calibration) = match kind {
        Kind::Robust => {
            let faces = faces.select(&trusted.chips);
            let (robust, calibration) =
                Robust::train(&trusted_chips, &faces, &trusted.people, framing, cancelled)?;
            (Method::Robust(robust), calibration)
        }
        Kind::Classic => {
            let (classic, calibration) =
                Classic::train(&trusted_chips, &trusted.people, eigenfaces, cancelled)?;
            (Method::Classic(classic), calibration)
        }
    };
    let among_all = |Suspect { chip, resembles }| Suspect {
        chip: sample.chips[chip],
        resembles: sample.chips[resembles],
    };
    Ok(Matcher { method, calibration, suspects: suspects.into_iter().map(among_all).collect() })
}

/// Turns chips into templates, and knows how near strangers come.
#[derive(Clone, Serialize, Deserialize)]
pub struct Matcher {
    method: Method,
    calibration: Calibration,
    suspects: Vec<Suspect>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Method {
    Robust(Robust),
    Classic(Classic),
}

/// What a matcher makes of one chip.
#[derive(Clone, PartialEq)]
pub struct Probe {
    pub template: Vec<f32>,
    pub is_face: bool,
}

impl Matcher {
    pub fn kind(&self) -> Kind {
        match self.method {
            Method::Robust(_) => Kind::Robust,
            Method::Classic(_) => Kind::Classic,
        }
    }

    /// The length of a template.
    pub fn width(&self) -> usize {
        match &self.method {
            Method::Robust(robust) => robust.width(),
            Method::Classic(classic) => classic.width(),
        }
    }

    /// `projection` is that of the chip's pixels on the eigenfaces. Only `classic` reads it.
    pub fn probe(&self, chip: &Picture, projection: &Projection) -> Probe {
        match &self.method {
            Method::Robust(robust) => robust.probe(chip),
            Method::Classic(classic) => classic.probe(projection),
        }
    }

    /// [`Matcher::probe`] for each chip, up to rounding, in parallel batches.
    pub fn probes(&self, chips: &[&Picture], eigenfaces: &Eigenfaces) -> Vec<Probe> {
        match &self.method {
            Method::Robust(robust) => robust.probes(chips),
            Method::Classic(classic) => classic.probes(chips, eigenfaces),
        }
    }

    pub fn templates(&self, chips: &[&Picture], eigenfaces: &Eigenfaces) -> Vec<Vec<f32>> {
        self.probes(chips, eigenfaces).into_iter().map(|probe| probe.template).collect()
    }

    /// The distance below which this share of strangers is matched to somebody in the gallery as it is now,
    /// which may have grown since training. It rises with the rate, and falls as the gallery grows.
    pub fn threshold(&self, false_match_rate: f64, gallery: GallerySize) -> Threshold {
        self.calibration.threshold(false_match_rate, gallery)
    }

    /// The share of strangers that a threshold lets in, erring high; `None` if nothing can be said.
    pub fn false_match_rate(&self, threshold: f32, gallery: GallerySize) -> Option<f64> {
        self.calibration.false_match_rate(threshold, gallery)
    }

    /// The training chips that look more like another person than like their own, in order.
    pub fn suspects(&self) -> &[Suspect] {
        &self.suspects
    }
}

fn check(cancelled: Cancelled) -> Result<(), MatchError> {
    if cancelled() { Err(MatchError::Cancelled) } else { Ok(()) }
}
