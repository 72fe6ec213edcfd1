//! Turns the body and query of an HTTP request into one framed gRPC message.

use axum::extract::Query;
use bytes::{BufMut, Bytes, BytesMut};
use http::Uri;
use prost::Message;
use prost_reflect::{DynamicMessage, Kind, MessageDescriptor, Value};
use serde_json::Map;
use tonic::{Code, Status};

use super::failure::refusal;
use super::query;

/// A parsed value takes far more memory than its text, so their number is bounded, by counting commas.
/// The largest enrolment has about 40,000.
const MAX_VALUES: usize = 250_000;

/// The field that holds a picture, and the list of messages that hold one each.
const IMAGE: &str = "image";
const IMAGES: &str = "images";

/// No image file starts with a brace, so the body tells what it is whichever type `curl` gives it.
pub fn frame(input: MessageDescriptor, uri: &Uri, says_json: bool, body: Bytes) -> Result<Bytes, Status> {
    let Query(parameters) = Query::<Vec<(String, String)>>::try_from_uri(uri).map_err(bad_query)?;
    let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii_start();
    let takes_image = [IMAGE, IMAGES].iter().any(|name| input.get_field_by_name(name).is_some());

    let message = if text.is_empty() {
        from_query(input, &parameters)?
    } else if takes_image && !says_json && !text.starts_with(b"{") {
        from_image(input, parameters, body)?
    } else if parameters.is_empty() {
        from_json(input, text)?
    } else {
        return Err(bad_query("they go with an image as the body; with JSON, put every field in the JSON"));
    };

    let length = message.encoded_len();
    let mut frame = BytesMut::with_capacity(5 + length);
    frame.put_u8(0);
    frame.put_u32(length as u32);
    message.encode(&mut frame).map_err(|error| Status::internal(error.to_string()))?;
    Ok(frame.freeze())
}

fn from_json(input: MessageDescriptor, text: &[u8]) -> Result<DynamicMessage, Status> {
    if text.iter().filter(|&&byte| byte == b',').count() > MAX_VALUES {
        let message = format!("the JSON has more than {MAX_VALUES} values");
        return Err(refusal(Code::InvalidArgument, "JSON_TOO_LARGE", message));
    }
    let mut json = serde_json::Deserializer::from_slice(text);
    let message = DynamicMessage::deserialize(input.clone(), &mut json);
    message.and_then(|message| json.end().map(|()| message)).map_err(|error| {
        let message = format!("the body is not a valid {} in JSON: {error}", input.name());
        refusal(Code::InvalidArgument, "JSON_INVALID", message)
    })
}

fn from_query(input: MessageDescriptor, parameters: &[(String, String)]) -> Result<DynamicMessage, Status> {
    let mut object = Map::new();
    for (path, text) in parameters {
        query::set(&mut object, &input, path, text).map_err(bad_query)?;
    }
    DynamicMessage::deserialize(input, serde_json::Value::Object(object)).map_err(bad_query)
}

/// Where the request has a list of images, the body is its one item, which gets the parameters that only an
/// item has.
fn from_image(
    input: MessageDescriptor,
    parameters: Vec<(String, String)>,
    image: Bytes,
) -> Result<DynamicMessage, Status> {
    let (name, value, parameters) = match input.get_field_by_name(IMAGES).map(|field| field.kind()) {
        Some(Kind::Message(item)) => {
            let (of_item, of_request) = parameters.into_iter().partition(|(path, _)| {
                let name = path.split('.').next().unwrap_or_default();
                query::field(&input, name).is_none() && query::field(&item, name).is_some()
            });
            (IMAGES, Value::List(vec![Value::Message(from_image(item, of_item, image)?)]), of_request)
        }
        _ => (IMAGE, Value::Bytes(image), parameters),
    };
    let mut message = from_query(input, &parameters)?;
    message.try_set_field_by_name(name, value).map_err(|_| Status::internal("the call takes no image"))?;
    Ok(message)
}

fn bad_query(fault: impl std::fmt::Display) -> Status {
    refusal(Code::InvalidArgument, "QUERY_INVALID", format!("bad query parameters: {fault}"))
}
