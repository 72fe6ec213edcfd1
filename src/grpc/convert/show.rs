//! The engine's types as response messages.

use crate::{
    eigen::{Components, Standardize},
    engine::{Collection, Decision, Enrolled, Error, Person, Recognised, Result},
    grpc::status::classify,
    matching::{Kind, Source},
    model::{Model, Strictness, Training},
    proto::{self, settings},
    sightings::Sighting,
    store::{Id, ModelRecord, Scope, TokenRecord},
    vision::{Bounds, Color, Framing, Layout},
};

/// Empty for none.
pub fn id(id: Option<Id>) -> String {
    id.map(|id| id.to_string()).unwrap_or_default()
}

pub fn model_id(collection: &Collection) -> String {
    id(collection.record.model.filter(|_| collection.model.is_some()))
}

pub fn bounds(Bounds { x, y, width, height }: Bounds) -> proto::Box {
    proto::Box { x, y, width, height }
}

fn name(collection: &Collection, person: Option<Id>) -> String {
    person
        .and_then(|id| collection.people.get(&id))
        .map(|person| person.record.name.clone())
        .unwrap_or_default()
}

fn layout(layout: Layout) -> proto::Layout {
    let framing =
        if layout.framing == Framing::Whole { proto::Framing::Whole } else { proto::Framing::Detect };
    let color = if layout.color == Color::Grey { proto::Color::Grey } else { proto::Color::Rgb };
    proto::Layout {
        framing: framing.into(),
        width: layout.size.width,
        height: layout.size.height,
        color: color.into(),
    }
}

pub fn collection(collection: &Collection) -> proto::Collection {
    proto::Collection {
        name: collection.record.name.clone(),
        layout: Some(layout(collection.record.layout)),
        people: collection.people.len() as u32,
        faces: collection.faces.len() as u32,
        model: model_id(collection),
        create_time: Some(collection.record.created.into()),
        expire_time: collection.record.expires.map(Into::into),
    }
}

pub fn person(collection: &Collection, person: &Person) -> proto::Person {
    proto::Person {
        name: person.record.name.clone(),
        id: person.id.to_string(),
        labels: person.record.labels.clone(),
        faces: collection.faces_of(person.id).count() as u32,
        first_face: id(collection.faces_of(person.id).min_by_key(|face| collection.faces[face].tick)),
        create_time: Some(person.record.created.into()),
        expire_time: person.record.expires.map(Into::into),
    }
}

pub fn face(collection: &Collection, id: Id, resembles: Option<Id>) -> proto::Face {
    let record = collection.faces.get(&id);
    proto::Face {
        id: id.to_string(),
        person: name(collection, record.map(|face| face.person)),
        create_time: record.map(|face| face.created.into()),
        resembles: name(collection, resembles),
    }
}

pub fn enrolled(
    collection: Option<&Collection>,
    person: String,
    result: Result<Enrolled>,
) -> proto::EnrollResult {
    match result {
        Ok(enrolled) => proto::EnrollResult {
            outcome: if enrolled.added { proto::Outcome::Added } else { proto::Outcome::AlreadyEnrolled }
                .into(),
            person,
            face: enrolled.face.to_string(),
            r#box: enrolled.bounds.map(bounds),
            resembles: collection.map(|collection| name(collection, enrolled.resembles)).unwrap_or_default(),
            ..Default::default()
        },
        Err(error) => proto::EnrollResult {
            outcome: proto::Outcome::Refused.into(),
            person,
            error: error.to_string(),
            reason: classify(&error).1.into(),
            boxes: match &error {
                Error::Pick(error) => error.boxes().iter().copied().map(bounds).collect(),
                _ => Vec::new(),
            },
            ..Default::default()
        },
    }
}

/// Without `sees_gallery`, nobody is named but the person who was matched.
pub fn recognised(
    collection: Option<&Collection>,
    face: &Recognised,
    sees_gallery: bool,
) -> proto::IdentifiedFace {
    let person = |hit: &crate::search::Hit| collection?.people.get(&Id::from(hit.person));
    let matched = face.candidates.first().filter(|_| face.decision == Decision::Match).and_then(person);
    let shown = if sees_gallery { face.candidates.len() } else { usize::from(matched.is_some()) };
    let candidates = face.candidates[..shown].iter().filter_map(|hit| {
        let (person, face) = (person(hit)?.record.name.clone(), Id::from(hit.face).to_string());
        Some(proto::Candidate { person, distance: hit.distance, face })
    });
    let decision = match face.decision {
        Decision::Match => proto::Decision::Match,
        Decision::Unknown => proto::Decision::Unknown,
        Decision::NotAFace => proto::Decision::NotAFace,
    };
    proto::IdentifiedFace {
        decision: decision.into(),
        person: matched.map(|person| person.record.name.clone()).unwrap_or_default(),
        labels: matched.map(|person| person.record.labels.clone()).unwrap_or_default(),
        threshold: face.threshold,
        residual: face.residual,
        r#box: face.bounds.map(bounds),
        candidates: candidates.collect(),
    }
}

pub fn sighting(Sighting { cursor, collection, person, stored }: Sighting) -> proto::Sighting {
    let decision = if person.is_some() { proto::Decision::Match } else { proto::Decision::Unknown };
    let (person, labels) =
        person.map(|it| (it.record.name.clone(), it.record.labels.clone())).unwrap_or_default();
    proto::Sighting {
        cursor,
        collection,
        camera: stored.camera,
        time: Some(stored.time.into()),
        decision: decision.into(),
        person,
        labels,
        face: id(stored.face),
        distance: stored.distance,
        threshold: stored.threshold,
        frames: stored.frames as u32,
        sequence: stored.sequence,
    }
}

/// Without what only the model itself holds.
pub fn model_summary(collection: &Collection, id: Id, record: &ModelRecord) -> proto::Model {
    let current = collection.record.model == Some(id);
    proto::Model {
        id: id.to_string(),
        create_time: Some(record.created.into()),
        current,
        pinned: current && collection.record.pinned,
        settings: Some(training(&record.training)),
        layout: Some(layout(collection.record.layout)),
        components: record.components as u32,
        people: record.people as u32,
        faces: record.faces as u32,
        fitted_faces: record.fitted_faces as u32,
        ..Default::default()
    }
}

pub fn model(collection: &Collection, id: Id, record: &ModelRecord, model: &Model) -> proto::Model {
    let threshold = model.threshold(record.training.strictness, collection.size());
    let source = match threshold.source {
        Source::User => proto::ThresholdSource::User,
        Source::Calibrated => proto::ThresholdSource::Calibrated,
        Source::BuiltIn => proto::ThresholdSource::BuiltIn,
        Source::None => proto::ThresholdSource::None,
    };
    proto::Model {
        threshold: threshold.value,
        threshold_source: source.into(),
        threshold_explanation: threshold.explanation,
        false_match_rate: model.matcher.false_match_rate(threshold.value, collection.size()),
        variance: model.eigenfaces.variances().to_vec(),
        loss: model.eigenfaces.losses(),
        total_variance: model.eigenfaces.total_variance(),
        ..model_summary(collection, id, record)
    }
}

fn training(training: &Training) -> proto::Settings {
    let matcher =
        if training.matcher == Kind::Robust { proto::Matcher::Robust } else { proto::Matcher::Classic };
    let standardize = match training.eigen.standardize {
        Standardize::None => proto::Standardize::None,
        Standardize::Image => proto::Standardize::Image,
        Standardize::Pixel => proto::Standardize::Pixel,
    };
    proto::Settings {
        keep: match training.eigen.components {
            Components::Default => None,
            Components::Count(count) => Some(settings::Keep::Components(count as u32)),
            Components::MaxLoss(loss) => Some(settings::Keep::MaxLoss(loss)),
            Components::Variance(share) => Some(settings::Keep::Variance(share)),
        },
        matcher: matcher.into(),
        standardize: standardize.into(),
        center: Some(training.eigen.center),
        strictness: Some(match training.strictness {
            Strictness::Threshold(value) => settings::Strictness::Threshold(value),
            Strictness::FalseMatchRate(rate) => settings::Strictness::FalseMatchRate(rate),
        }),
    }
}

pub fn token(id: Id, token: &TokenRecord) -> proto::Token {
    let scope = match token.scope {
        Scope::Identify => proto::Scope::Identify,
        Scope::Enroll => proto::Scope::Enroll,
        Scope::Admin => proto::Scope::Admin,
    };
    proto::Token {
        name: token.name.clone(),
        id: id.to_string(),
        scope: scope.into(),
        collections: token.collections.clone(),
        create_time: Some(token.created.into()),
        expire_time: token.expires.map(Into::into),
    }
}
