//! Answers a JSON call by making the gRPC call of the same name.
//!
//! A unary call follows the Connect protocol. A call that streams its answer gives one JSON object a line, and
//! if it fails midway, a last line of the form `{"error": {…}}`.

use std::{convert::Infallible, sync::LazyLock};

use bytes::{Buf, Bytes};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, header};
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, Full, StreamBody};
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, MethodDescriptor, SerializeOptions};
use tonic::codec::{DecodeBuf, Decoder, Streaming};
use tonic::{Code, Status, body::Body, service::Routes};
use tower::ServiceExt;

use super::failure::{describe, error, refusal};
use super::request;
use crate::{limits, proto};

pub const JSON: &str = "application/json";
const JSON_LINES: &str = "application/x-ndjson";
const GRPC: &str = "application/grpc";

/// Up to this size, converting a message is quicker than handing it to another thread.
const INLINE_BYTES: usize = 64 * 1_024;

static API: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(proto::DESCRIPTOR).expect("the build wrote a valid descriptor"));

pub fn is_grpc(headers: &HeaderMap) -> bool {
    let content_type = media_type(headers);
    content_type.strip_prefix(GRPC).is_some_and(|rest| rest.is_empty() || rest.starts_with('+'))
}

/// The request's headers and extensions reach the service. A failure's [`Status`] is in the response's extensions.
pub async fn transcode(request: Request<Body>, routes: Routes) -> Response<Body> {
    let Some(method) = method(request.uri().path()) else { return no_such_call(request.headers()) };
    if request.method() != Method::POST {
        let mut response = refuse(StatusCode::METHOD_NOT_ALLOWED, "POST_ONLY", "every call is a POST");
        response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("POST"));
        return response;
    }
    if method.is_client_streaming() {
        return refuse(
            StatusCode::NOT_IMPLEMENTED,
            "GRPC_ONLY",
            "this call takes a stream, so it needs gRPC",
        );
    }
    if !is_readable(request.headers()) {
        let message = "send uncompressed JSON, or an image as the whole body: curl --data-binary @photo.jpg";
        return refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, "CONTENT_TYPE", message);
    }
    call(method, request, routes).await.unwrap_or_else(|status| error(&status))
}

fn method(path: &str) -> Option<MethodDescriptor> {
    let (service, name) = path.strip_prefix('/')?.split_once('/')?;
    API.get_service_by_name(service)?.methods().find(|method| method.name() == name)
}

fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// Rules out the wrappings that would otherwise be reported as a damaged image or bad JSON.
fn is_readable(headers: &HeaderMap) -> bool {
    let content_type = media_type(headers);
    let wrapped = ["multipart/", "application/proto", "application/connect", GRPC];
    !wrapped.iter().any(|prefix| content_type.starts_with(prefix))
        && headers.get(header::CONTENT_ENCODING).is_none_or(|encoding| encoding == "identity")
}

/// The answer to an unknown path, in the protocol of a request with these headers.
pub fn no_such_call(headers: &HeaderMap) -> Response<Body> {
    let reason = "NO_SUCH_METHOD";
    let message = "there is no such call; a path looks like /eigenface.v1.Recognition/Identify";
    match is_grpc(headers) {
        true => refusal(Code::Unimplemented, reason, message).into_http(),
        false => refuse(StatusCode::NOT_FOUND, reason, message),
    }
}

fn refuse(http_status: StatusCode, reason: &str, message: &str) -> Response<Body> {
    let mut response = error(&refusal(Code::Unimplemented, reason, message));
    *response.status_mut() = http_status;
    response
}

async fn call(
    method: MethodDescriptor,
    request: Request<Body>,
    routes: Routes,
) -> Result<Response<Body>, Status> {
    let (mut head, mut body) = request.into_parts();
    // The body stays alive until the call is answered, and with it any memory reserved for it.
    let bytes = read(&mut body).await?;
    let (input, uri, says_json) = (method.input(), head.uri.clone(), media_type(&head.headers) == JSON);
    let frame = convert(bytes, move |bytes| request::frame(input, &uri, says_json, bytes)).await?;

    for name in ["content-length", "grpc-encoding", "grpc-accept-encoding"] {
        head.headers.remove(name);
    }
    head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(GRPC));
    let Ok(response) = routes.oneshot(Request::from_parts(head, Body::new(Full::new(frame)))).await;
    drop(body);

    let (head, body) = response.into_parts();
    if let Some(status) = Status::from_header_map(&head.headers).filter(|status| status.code() != Code::Ok) {
        return Err(status);
    }
    let mut messages = Streaming::new_response(Undecoded, body, head.status, None, Some(usize::MAX));
    let mut response = if method.is_server_streaming() {
        respond(head.headers, JSON_LINES, lines(messages, method.output()))
    } else {
        let line = next_line(&mut messages, method.output()).await?;
        let line = line.ok_or_else(|| Status::internal("the call gave no answer"))?;
        respond(head.headers, JSON, Body::new(Full::new(line)))
    };
    *response.extensions_mut() = head.extensions;
    Ok(response)
}

/// Copies each piece as it comes: a list of tiny pieces would take far more memory than their length.
async fn read(body: &mut Body) -> Result<Bytes, Status> {
    let mut bytes = Vec::with_capacity((body.size_hint().lower() as usize).min(limits::MESSAGE_BYTES));
    while let Some(frame) = body.frame().await {
        bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
    }
    Ok(bytes.into())
}

/// Dropping the body, as happens when the caller hangs up, drops the call.
fn lines(mut messages: Streaming<Bytes>, output: MessageDescriptor) -> Body {
    Body::new(StreamBody::new(async_stream::stream! {
        loop {
            match next_line(&mut messages, output.clone()).await {
                Ok(Some(line)) => yield Ok::<_, Infallible>(Frame::data(line)),
                Ok(None) => break,
                Err(status) => {
                    yield Ok(Frame::data(format!("{{\"error\":{}}}\n", describe(&status)).into()));
                    break;
                }
            }
        }
    }))
}

async fn next_line(
    messages: &mut Streaming<Bytes>,
    output: MessageDescriptor,
) -> Result<Option<Bytes>, Status> {
    let Some(message) = messages.message().await? else { return Ok(None) };
    let line = convert(message, move |bytes| {
        let message = DynamicMessage::decode(output, bytes).map_err(internal)?;
        let options = SerializeOptions::new().skip_default_fields(false);
        let mut line = Vec::new();
        message
            .serialize_with_options(&mut serde_json::Serializer::new(&mut line), &options)
            .map_err(internal)?;
        line.push(b'\n');
        Ok(line.into())
    });
    line.await.map(Some)
}

/// Runs `conversion` on `input`, off the async threads if that is much work.
async fn convert(
    input: Bytes,
    conversion: impl FnOnce(Bytes) -> Result<Bytes, Status> + Send + 'static,
) -> Result<Bytes, Status> {
    if input.len() <= INLINE_BYTES {
        return conversion(input);
    }
    tokio::task::spawn_blocking(move || conversion(input)).await.map_err(internal)?
}

fn internal(error: impl ToString) -> Status {
    Status::internal(error.to_string())
}

/// Keeps the call's metadata as headers, without those of gRPC itself.
pub fn respond(metadata: HeaderMap, content_type: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    let headers = response.headers_mut();
    for (name, value) in &metadata {
        if !name.as_str().starts_with("grpc-") && name != header::CONTENT_LENGTH {
            headers.append(name, value.clone());
        }
    }
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// Leaves each message as its bytes, for [`convert`] to decode.
struct Undecoded;

impl Decoder for Undecoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, source: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(source.copy_to_bytes(source.remaining())))
    }
}
