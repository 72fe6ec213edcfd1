//! The API's messages as `--json` prints them: enums as words, times in RFC 3339, and null for what is unset.

use prost_types::Timestamp;
use serde_json::{Value, json};

use super::values::{Word, instant};
use crate::proto::settings::{Keep, Strictness};
use crate::proto::{self, Color, Decision, Framing, Matcher, Scope, Standardize, ThresholdSource};

/// The shortest decimal that reads back as this `f32`: 0.3, not 0.30000001192092896.
pub fn number(number: f32) -> Value {
    number.to_string().parse::<f64>().ok().into()
}

pub fn numbers(numbers: &[f32]) -> Value {
    numbers.iter().copied().map(number).collect()
}

pub fn text(text: &str) -> Value {
    if text.is_empty() { Value::Null } else { text.into() }
}

pub fn time(time: &Option<Timestamp>) -> Value {
    instant(time).map(|time| time.to_string()).into()
}

pub fn bounds(bounds: &Option<proto::Box>) -> Value {
    bounds.map(|b| json!({ "x": b.x, "y": b.y, "width": b.width, "height": b.height })).into()
}

pub fn identified(faces: &[proto::IdentifiedFace]) -> Value {
    let candidate = |candidate: &proto::Candidate| json!({ "person": candidate.person, "distance": number(candidate.distance), "face": candidate.face });
    let face = |face: &proto::IdentifiedFace| {
        json!({
            "decision": Decision::word(face.decision),
            "person": text(&face.person),
            "labels": face.labels,
            "threshold": number(face.threshold),
            "residual": number(face.residual),
            "box": bounds(&face.r#box),
            "candidates": face.candidates.iter().map(candidate).collect::<Value>(),
        })
    };
    faces.iter().map(face).collect()
}

pub fn layout(layout: &Option<proto::Layout>) -> Value {
    let proto::Layout { framing, width, height, color } = layout.unwrap_or_default();
    json!({ "framing": Framing::word(framing), "width": width, "height": height, "color": Color::word(color) })
}

pub fn collection(collection: &proto::Collection) -> Value {
    json!({
        "name": collection.name,
        "layout": layout(&collection.layout),
        "people": collection.people,
        "faces": collection.faces,
        "model": text(&collection.model),
        "created": time(&collection.create_time),
        "expires": time(&collection.expire_time),
    })
}

pub fn person(person: &proto::Person) -> Value {
    json!({
        "name": person.name,
        "id": person.id,
        "faces": person.faces,
        "labels": person.labels,
        "created": time(&person.create_time),
        "expires": time(&person.expire_time),
    })
}

pub fn face(face: &proto::Face) -> Value {
    json!({
        "id": face.id,
        "person": face.person,
        "created": time(&face.create_time),
        "resembles": text(&face.resembles),
    })
}

/// What a list of models tells of each.
pub fn model_summary(model: &proto::Model) -> Value {
    json!({
        "id": model.id,
        "created": time(&model.create_time),
        "current": model.current,
        "pinned": model.pinned,
        "settings": settings(&model.settings.unwrap_or_default()),
        "layout": layout(&model.layout),
        "components": model.components,
        "people": model.people,
        "faces": model.faces,
        "fitted_faces": model.fitted_faces,
    })
}

pub fn model(model: &proto::Model) -> Value {
    let mut record = model_summary(model);
    record["threshold"] = number(model.threshold);
    record["threshold_source"] = ThresholdSource::word(model.threshold_source).into();
    record["threshold_explanation"] = model.threshold_explanation.as_str().into();
    record["false_match_rate"] = model.false_match_rate.into();
    record["variance"] = model.variance.as_slice().into();
    record["loss"] = model.loss.as_slice().into();
    record["total_variance"] = model.total_variance.into();
    record
}

fn settings(settings: &proto::Settings) -> Value {
    let mut record = json!({
        "matcher": Matcher::word(settings.matcher),
        "standardize": Standardize::word(settings.standardize),
        "center": settings.center,
    });
    match settings.keep {
        Some(Keep::Components(count)) => record["components"] = count.into(),
        Some(Keep::MaxLoss(loss)) => record["max_loss"] = loss.into(),
        Some(Keep::Variance(share)) => record["variance"] = share.into(),
        None => {}
    }
    match settings.strictness {
        Some(Strictness::Threshold(threshold)) => record["threshold"] = number(threshold),
        Some(Strictness::FalseMatchRate(rate)) => record["false_match_rate"] = rate.into(),
        None => {}
    }
    record
}

pub fn sighting(sighting: &proto::Sighting) -> Value {
    json!({
        "cursor": sighting.cursor,
        "collection": sighting.collection,
        "camera": sighting.camera,
        "time": time(&sighting.time),
        "decision": Decision::word(sighting.decision),
        "person": text(&sighting.person),
        "labels": sighting.labels,
        "face": text(&sighting.face),
        "distance": sighting.distance.map(number),
        "threshold": number(sighting.threshold),
        "frames": sighting.frames,
        "sequence": sighting.sequence,
    })
}

pub fn token(token: &proto::Token) -> Value {
    json!({
        "name": token.name,
        "id": token.id,
        "scope": Scope::word(token.scope),
        "collections": token.collections,
        "created": time(&token.create_time),
        "expires": time(&token.expire_time),
    })
}

pub fn audit_entry(entry: &proto::AuditEntry) -> Value {
    json!({
        "time": time(&entry.time),
        "action": entry.action,
        "denied": entry.denied,
        "token_id": text(&entry.token),
        "token_name": text(&entry.token_name),
        "collection_id": text(&entry.collection),
        "collection": text(&entry.collection_name),
        "subjects": entry.subjects,
        "count": entry.count,
    })
}
