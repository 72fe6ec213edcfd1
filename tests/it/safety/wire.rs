//! Calls made of plain bytes, for what a generated client cannot send: any method by name, and broken requests.

use std::convert::Infallible;

use bytes::Bytes;
use eigenfaced::client::Client;
use futures_util::{StreamExt, stream};
use http::{Request, Response, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use tonic::{Status, body::Body};
use tower::ServiceExt;

pub const GRPC: &str = "application/grpc";
pub const JSON: &str = "application/json";

/// The start of a gRPC message of this length.
pub fn prefix(length: usize) -> Vec<u8> {
    [&[0][..], &(length as u32).to_be_bytes()].concat()
}

pub fn framed(message: &impl prost::Message) -> Bytes {
    [prefix(message.encoded_len()), message.encode_to_vec()].concat().into()
}

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Body::new(Full::new(bytes.into()))
}

/// Sends `bytes`, and then neither more nor an end.
pub fn stalled(bytes: impl Into<Bytes>) -> Body {
    let first = stream::iter([Ok::<_, Infallible>(Frame::data(bytes.into()))]);
    Body::new(StreamBody::new(first.chain(stream::pending())))
}

/// `method` is such as `Recognition/Identify`.
pub async fn post(client: &Client, method: &str, content_type: &str, body: Body) -> Response<Body> {
    let request = Request::post(format!("/eigenface.v1.{method}")).header("content-type", content_type);
    client.clone().oneshot(request.body(body).unwrap()).await.unwrap()
}

/// Reads a gRPC answer to its end.
pub async fn status(response: Response<Body>) -> Status {
    match Status::from_header_map(response.headers()) {
        Some(status) => status,
        None => Status::from_header_map(response.collect().await.unwrap().trailers().unwrap()).unwrap(),
    }
}

pub async fn grpc(client: &Client, method: &str, body: Body) -> Status {
    status(post(client, method, GRPC, body).await).await
}

pub async fn text(response: Response<Body>) -> (StatusCode, String) {
    (response.status(), String::from_utf8_lossy(&response.collect().await.unwrap().to_bytes()).into())
}

pub async fn get(client: &Client, path: &str) -> (StatusCode, String) {
    text(client.clone().oneshot(Request::get(path).body(Body::empty()).unwrap()).await.unwrap()).await
}

/// `series` is a metric's name after `eigenfaced_`, with its labels.
pub async fn metric(client: &Client, series: &str) -> f64 {
    let (_, text) = get(client, "/metrics").await;
    let value = text.lines().find_map(|line| line.strip_prefix(&format!("eigenfaced_{series} ")));
    value.unwrap_or_else(|| panic!("{series} is not in {text}")).parse().unwrap()
}
