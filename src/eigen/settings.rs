//! What to fit.

use serde::{Deserialize, Serialize};

use super::EigenError;

/// The most components that are kept unless more are asked for.
pub const DEFAULT_COMPONENTS: usize = 256;

/// How many components to keep. It is never more than the rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Components {
    /// Up to [`DEFAULT_COMPONENTS`].
    #[default]
    Default,
    Count(usize),
    /// The fewest that lose at most this share of the variance.
    MaxLoss(f64),
    /// The fewest that keep at least this share of the variance.
    Variance(f64),
}

/// What is scaled to unit variance before the fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standardize {
    #[default]
    None,
    /// Each image, over all its values. Its own mean is taken off too.
    Image,
    /// Each pixel, over all the images.
    Pixel,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub components: Components,
    pub standardize: Standardize,
    /// Whether the mean face is subtracted.
    pub center: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { components: Components::Default, standardize: Standardize::None, center: true }
    }
}

impl Settings {
    pub fn validate(&self) -> Result<(), EigenError> {
        let (name, value, range) = match self.components {
            Components::Count(0) => ("the number of components", 0.0, "at least 1"),
            Components::MaxLoss(loss) if !(0.0..1.0).contains(&loss) => {
                ("the largest loss", loss, "at least 0 and below 1 (0.05 is 5%)")
            }
            Components::Variance(share) if !(share > 0.0 && share <= 1.0) => {
                ("the share of variance", share, "above 0 and at most 1 (0.95 is 95%)")
            }
            _ => return Ok(()),
        };
        Err(EigenError::OutOfRange { name, value, range })
    }
}

impl Components {
    /// The number of components, if it is known before the variances are.
    pub(super) fn count(self) -> Option<usize> {
        match self {
            Components::Default => Some(DEFAULT_COMPONENTS),
            Components::Count(count) => Some(count),
            Components::MaxLoss(_) | Components::Variance(_) => None,
        }
    }

    /// How many of these variances meet the request, or `None` if they all fall short.
    pub(super) fn choose(self, variances: &[f64], total: f64) -> Option<usize> {
        let loss = match self {
            Components::MaxLoss(loss) => loss,
            Components::Variance(share) => 1.0 - share,
            _ => return self.count().filter(|&count| count <= variances.len()),
        };
        losses(variances, total).position(|left| left <= loss).map(|last| last + 1)
    }
}

/// The share of `total` that is lost with one component, with two, and so on.
pub(super) fn losses(variances: &[f64], total: f64) -> impl Iterator<Item = f64> {
    variances.iter().scan(total, move |left, variance| {
        *left -= variance;
        Some((*left / total).max(0.0))
    })
}
