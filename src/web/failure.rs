//! A gRPC status in the Connect protocol's form.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use http::{HeaderValue, Response, StatusCode, header};
use prost::Message;
use serde_json::{Value, json};
use tonic::{Code, Status, body::Body};
use tonic_types::{ErrorDetails, StatusExt};

use super::transcode::{JSON, respond};

/// The HTTP answer for a failed call. The status is also in its extensions.
pub fn error(status: &Status) -> Response<Body> {
    let body = Body::new(describe(status).to_string());
    let mut response = respond(status.metadata().clone().into_headers(), JSON, body);
    *response.status_mut() = StatusCode::from_u16(names(status.code()).1).unwrap_or_default();
    if status.code() == Code::Unauthenticated {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response.extensions_mut().insert(status.clone());
    response
}

/// Connect's `code`, `message` and `details`, and the `reason` that the details hold in protobuf.
pub fn describe(status: &Status) -> Value {
    let details = tonic_types::Status::decode(status.details()).unwrap_or_default().details;
    let details = details.iter().map(|detail| {
        json!({ "type": detail.type_url.rsplit('/').next(), "value": STANDARD_NO_PAD.encode(&detail.value) })
    });
    json!({
        "code": names(status.code()).0,
        "message": status.message(),
        "reason": status.get_details_error_info().map(|info| info.reason).unwrap_or_default(),
        "details": details.collect::<Vec<_>>(),
    })
}

/// A status with a stable reason, like those of the services. A long message, which can only be quoting the
/// request, is cut short.
pub fn refusal(code: Code, reason: &str, message: impl AsRef<str>) -> Status {
    let message: String = message.as_ref().chars().take(500).collect();
    Status::with_error_details(code, message, ErrorDetails::with_error_info(reason, "eigenfaced", []))
}

/// Connect's name and HTTP status for a code.
fn names(code: Code) -> (&'static str, u16) {
    match code {
        Code::Cancelled => ("canceled", 499),
        Code::Ok | Code::Unknown => ("unknown", 500),
        Code::InvalidArgument => ("invalid_argument", 400),
        Code::DeadlineExceeded => ("deadline_exceeded", 504),
        Code::NotFound => ("not_found", 404),
        Code::AlreadyExists => ("already_exists", 409),
        Code::PermissionDenied => ("permission_denied", 403),
        Code::ResourceExhausted => ("resource_exhausted", 429),
        Code::FailedPrecondition => ("failed_precondition", 400),
        Code::Aborted => ("aborted", 409),
        Code::OutOfRange => ("out_of_range", 400),
        Code::Unimplemented => ("unimplemented", 501),
        Code::Internal => ("internal", 500),
        Code::Unavailable => ("unavailable", 503),
        Code::DataLoss => ("data_loss", 500),
        Code::Unauthenticated => ("unauthenticated", 401),
    }
}
