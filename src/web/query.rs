//! Query parameters as the fields of a request, for calls whose body is an image.
//!
//! A dot reaches into a message or a map, as in `layout.width=64` and `labels.team=red`. An enum's value may
//! drop its prefix and its capitals, as in `pick=largest`.

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use serde_json::{Map, Value};

pub fn field(message: &MessageDescriptor, name: &str) -> Option<FieldDescriptor> {
    message.get_field_by_json_name(name).or_else(|| message.get_field_by_name(name))
}

/// Sets the field at `path` in `object`, which is the proto3 JSON of a `message`.
pub fn set(
    object: &mut Map<String, Value>,
    message: &MessageDescriptor,
    path: &str,
    text: &str,
) -> Result<(), String> {
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    let field = field(message, name).ok_or_else(|| {
        let names: Vec<_> = message.fields().map(|field| field.json_name().to_owned()).collect();
        format!("{} has no field {name:?}, only {}", message.name(), names.join(", "))
    })?;
    let Some(rest) = rest else {
        return insert(object, field.json_name(), scalar(&field.kind(), text)?);
    };
    match (object.entry(field.json_name()).or_insert_with(|| Map::new().into()), field.kind()) {
        (Value::Object(map), _) if field.is_map() => insert(map, rest, text.into()),
        (Value::Object(inner), Kind::Message(message)) => set(inner, &message, rest, text),
        _ => Err(format!("{name} has no field {rest:?}")),
    }
}

fn insert(object: &mut Map<String, Value>, key: &str, value: Value) -> Result<(), String> {
    object.insert(key.into(), value).map_or(Ok(()), |_| Err(format!("{key} is given twice")))
}

/// Proto3 JSON takes numbers and times as strings, so only booleans and enums need work.
fn scalar(kind: &Kind, text: &str) -> Result<Value, String> {
    match kind {
        Kind::Bool => text.parse().map(Value::Bool).map_err(|_| format!("{text:?} is not true or false")),
        Kind::Enum(values) => {
            let names: Vec<_> = values.values().map(|value| value.name().to_owned()).collect();
            let wanted = text.to_uppercase();
            let name = names.iter().find(|name| **name == wanted || name.ends_with(&format!("_{wanted}")));
            name.map(|name| name.as_str().into())
                .ok_or_else(|| format!("{text:?} is not one of {}", names.join(", ")))
        }
        _ => Ok(text.into()),
    }
}
