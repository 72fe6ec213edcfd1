//! A trained model, and the settings that make one.
//!
//! A model is immutable. It is stored as the postcard encoding of [`Model`], so any change to the types in it
//! is a change of [`store::FORMAT`](crate::store::FORMAT).

use serde::{Deserialize, Serialize};

use crate::{
    eigen::{self, Eigenfaces},
    matching::{self, GallerySize, Kind, Matcher, Source, Threshold},
    vision::Picture,
};

#[derive(Serialize, Deserialize)]
pub struct Model {
    pub eigenfaces: Eigenfaces,
    pub matcher: Matcher,
    /// The id of each training face that looks mislabelled, and of the face that it resembles; sorted.
    pub suspects: Vec<(u128, u128)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Training {
    pub eigen: eigen::Settings,
    pub matcher: Kind,
    pub strictness: Strictness,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strictness {
    /// The user's own distance.
    Threshold(f32),
    /// The share of strangers that may be matched to somebody.
    FalseMatchRate(f64),
}

impl Default for Strictness {
    fn default() -> Self {
        Self::FalseMatchRate(matching::DEFAULT_FALSE_MATCH_RATE)
    }
}

impl Strictness {
    pub fn validate(self) -> Result<(), String> {
        match self {
            Self::Threshold(value) if !(value.is_finite() && value >= 0.0) => {
                Err(format!("the threshold is {value}, but must be a finite number, at least 0"))
            }
            Self::FalseMatchRate(rate) if !(rate > 0.0 && rate < 1.0) => {
                Err(format!("the false match rate is {rate}, but must be above 0 and below 1 (0.01 is 1%)"))
            }
            _ => Ok(()),
        }
    }
}

impl Model {
    /// With no components every distance is 0, and any threshold would match everybody.
    pub fn can_tell_faces_apart(&self) -> bool {
        self.matcher.width() > 0
    }

    pub fn templates(&self, chips: &[&Picture]) -> Vec<Vec<f32>> {
        self.matcher.templates(chips, &self.eigenfaces)
    }

    /// A calibrated threshold tightens as the gallery grows, since a stranger gets more chances.
    pub fn threshold(&self, strictness: Strictness, gallery: GallerySize) -> Threshold {
        match strictness {
            Strictness::Threshold(value) if self.can_tell_faces_apart() => {
                Threshold { value, source: Source::User, explanation: "Set by the user.".into() }
            }
            Strictness::Threshold(_) => self.matcher.threshold(matching::DEFAULT_FALSE_MATCH_RATE, gallery),
            Strictness::FalseMatchRate(rate) => self.matcher.threshold(rate, gallery),
        }
    }
}
