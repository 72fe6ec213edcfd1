//! What the user should know about a gallery or an answer.

use super::{Collection, Decision, Recognised, framing::Fit};
use crate::{
    matching::Source,
    store::Id,
    vision::{Color, Framing, Layout},
};

/// With fewer pictures than this, a person is often not recognised.
pub const ENOUGH_PICTURES: usize = 3;

pub const NOBODY_ENROLLED: &str = "Nobody is enrolled in this collection yet.";
pub const USE_DETECT: &str =
    "For photos, use a collection that finds faces: eigenfaced collections create NAME --framing detect";
pub const PINNED: &str = "The model is pinned, so only Train or an erasure replaces it.";

pub fn on_layout(layout: Layout, chosen: bool) -> String {
    let color = if layout.color == Color::Grey { "grey" } else { "RGB" };
    let because = match layout.framing {
        _ if !chosen => "",
        Framing::Whole => ", since the pictures are small grey crops of one size",
        Framing::Detect => ", since the pictures are not all small grey crops of one size",
    };
    format!(
        "Created the collection with {} framing and {} {color} chips{because}. To choose otherwise, create it \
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
        None => NOBODY_ENROLLED.into(),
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
    /// The person that a face is nearer to than to its own, if any: a likely mislabel.
    pub fn resembles(&self, face: Id) -> Option<Id> {
        let (record, model) = (self.faces.get(&face)?, self.model.as_ref()?);
        let fitted =
            self.current_record().is_some_and(|it| record.tick < it.clock && it.fitted_faces == it.faces);
        // The fit pulls a face towards the person that it is labelled as, so its own verdict comes first.
        let other = match model.suspects.binary_search_by_key(&face.into(), |suspect| suspect.0) {
            Ok(at) => self.faces.get(&Id::from(model.suspects[at].1))?.person,
            Err(_) if fitted => return None,
            Err(_) => {
                let template = self.index.template(face.into())?;
                let own = self.nearest_of(record.person, template, Some(face))?;
                let hits = self.index.nearest(template, 2);
                let other =
                    hits.iter().find(|hit| hit.person != own.person && hit.distance < own.distance)?;
                other.person.into()
            }
        };
        (other != record.person && self.faces_of(record.person).nth(1).is_some()).then_some(other)
    }
}
