//! A change to a collection's training settings. What it leaves out stays as it was.

use crate::{
    eigen::{Components, Settings, Standardize},
    engine::{Error, Result},
    matching::Kind,
    model::{Strictness, Training},
};

#[derive(Clone, Copy, Default)]
pub struct SettingsChange {
    /// Start from the defaults.
    pub reset: bool,
    pub components: Option<Components>,
    pub standardize: Option<Standardize>,
    pub center: Option<bool>,
    pub matcher: Option<Kind>,
    pub strictness: Option<Strictness>,
}

impl SettingsChange {
    /// The new settings, and what the user should be told.
    pub(super) fn apply(&self, last: Training) -> Result<(Training, Vec<String>)> {
        let base = if self.reset { Training::default() } else { last };
        let eigen = Settings {
            components: self.components.unwrap_or(base.eigen.components),
            standardize: self.standardize.unwrap_or(base.eigen.standardize),
            center: self.center.unwrap_or(base.eigen.center),
        };
        eigen.validate()?;
        let matcher = self.matcher.unwrap_or(base.matcher);
        let mut training =
            Training { eigen, matcher, strictness: self.strictness.unwrap_or(base.strictness) };
        training.strictness.validate().map_err(Error::Invalid)?;

        let mut notes = Vec::new();
        let rescaled = matcher != last.matcher || eigen.standardize != last.eigen.standardize;
        if let (Strictness::Threshold(threshold), None) = (last.strictness, self.strictness)
            && (rescaled || self.reset)
        {
            training.strictness = Strictness::default();
            let why = if rescaled {
                "distances change with the matcher and the standardising"
            } else {
                "of the reset"
            };
            notes.push(format!(
                "Your threshold of {threshold} was dropped, because {why}. The default one is in force."
            ));
        }
        Ok((training, notes))
    }
}
