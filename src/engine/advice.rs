//! What the user should know about a gallery or an answer.

use super::{Collection, Decision, Recognised, framing::Fit};
use crate::{
    matching::{self, Source},
    store::Id,
    vision::{Color, Framing, Layout},
};

/// With fewer pictures than this, a person is often not recognised.
pub const ENOUGH_PICTURES: usize = 3;

pub const NOBODY_ENROLLED: &str = "Nobody is enrolled in this collection yet.";
pub const USE_DETECT: &str =
    "For photos, use a collection that finds faces: eigenfaced collections create NAME --framing detect";
pub const PINNED: &str = "The model is pinned, so only Train or an erasure replaces it.";

pub fn on_layout(layout: Layout, chosen: bool, created: bool) -> String {
    let what = if created { "Created the collection" } else { "Tried to create the collection" };
    let color = if layout.color == Color::Grey { "grey" } else { "RGB" };
    let because = match layout.framing {
        _ if !chosen => "",
        Framing::Whole => ", since the pictures are small grey crops of one size",
        Framing::Detect => ", since the pictures are not all small grey crops of one size",
    };
    format!(
        "{what} with {} framing and {} {color} chips{because}. To choose otherwise, create it \
         before enrolling: eigenfaced collections create NAME --framing whole|detect --size WxH --color grey|rgb",
        layout.framing, layout.size
    )
}

pub fn on_answer(
    collection: &Collection,
    fit: Fit,
    face: Option<&Recognised>,
    threshold: Option<f32>,
) -> Vec<String> {
    let unmatched = face.is_some_and(|face| face.decision != Decision::Match);
    let note = match &collection.threshold {
        None if collection.faces.is_empty() => NOBODY_ENROLLED.into(),
        None => {
            "This collection has no model yet: it is being trained, or the daemon's log says why not.".into()
        }
        Some(_) if unmatched && fit != Fit::Alike => {
            format!("This picture is larger than the face crops in this collection. {USE_DETECT}")
        }
        Some(default) if unmatched && default.source == Source::None && threshold.is_none() => {
            default.explanation.clone()
        }
        Some(_) => return Vec::new(),
    };
    vec![note]
}

impl Collection {
    /// For each face, the person that it is nearer to than to its own, if any: a likely mislabel.
    pub fn resemblances(&self, faces: &[Id]) -> Vec<Option<Id>> {
        let mut found: Vec<_> = faces.iter().map(|&face| self.suspected_as(face)).collect();
        // The fit pulls a face towards the person that it is labelled as, so its own verdict comes first.
        let unjudged =
            faces.iter().zip(&mut found).filter(|(face, found)| found.is_none() && !self.judged(face));
        let (own, templates): (Vec<_>, Vec<_>) = unjudged
            .filter_map(|(&face, found)| {
                let template = self.index.template(face.into())?;
                let own = self.nearest_of(self.faces.get(&face)?.person, template, Some(face))?;
                Some(((own, found), template))
            })
            .unzip();
        for ((own, found), hits) in own.into_iter().zip(self.index.nearest_all(&templates, 2)) {
            let other = hits.iter().find(|hit| hit.person != own.person && hit.distance < own.distance);
            *found = other.map(|hit| hit.person.into());
        }
        found
    }

    /// Whom the fit took a face for, unless that has been put right since.
    fn suspected_as(&self, face: Id) -> Option<Id> {
        let (owner, suspects) = (self.faces.get(&face)?.person, &self.model.as_ref()?.suspects);
        let at = suspects.binary_search_by_key(&face.into(), |suspect| suspect.0).ok()?;
        let other = self.faces.get(&Id::from(suspects[at].1))?.person;
        (other != owner && self.faces_of(owner).nth(1).is_some()).then_some(other)
    }

    /// Whether the fit is sure to have looked at a face.
    fn judged(&self, face: &Id) -> bool {
        self.current_record().zip(self.faces.get(face)).is_some_and(|(model, face)| {
            face.tick < model.clock && model.faces <= model.fitted_faces.min(matching::MAX_CHIPS)
        })
    }
}
