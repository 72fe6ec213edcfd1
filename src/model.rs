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

impl Model {
    pub fn templates(&self, chips: &[&Picture]) -> Vec<Vec<f32>> {
        self.matcher.templates(chips, &self.eigenfaces)
    }

    /// A calibrated threshold tightens as the gallery grows, since a stranger gets more chances.
    pub fn threshold(&self, strictness: Strictness, gallery: GallerySize) -> Threshold {
        match strictness {
            Strictness::Threshold(value) => {
                Threshold { value, source: Source::User, explanation: "Set by the user.".into() }
            }
            Strictness::FalseMatchRate(rate) => self.matcher.threshold(rate, gallery),
        }
    }
}
