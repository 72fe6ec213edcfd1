//! Errors as one line that says what went wrong, and what to do next.

use std::error::Error;
use std::io;

use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::client::ConnectError;
use crate::vision::{ImageError, PickError};

const TLS_ADVICE: &str =
    "if the daemon uses TLS, give its certificate with --ca FILE or use an https:// address";

pub fn describe(error: &anyhow::Error) -> String {
    let mut parts: Vec<String> = Vec::new();
    for cause in error.chain() {
        if let Some(status) = cause.downcast_ref::<Status>() {
            parts.push(describe_status(status));
            break;
        }
        if let Some(ConnectError::Unreachable { url, source }) = cause.downcast_ref() {
            parts.push(describe_unreachable(url, source));
            break;
        }
        // Some errors already quote their source.
        let text = cause.to_string();
        if !parts.last().is_some_and(|last| last.contains(&text)) {
            parts.push(text);
        }
    }
    parts.join(": ")
}

fn describe_status(status: &Status) -> String {
    let message = status.message();
    match status.code() {
        _ if status.source().is_some() => {
            let cause = root(status);
            // A TLS alert, read as HTTP/2, is a malformed frame; or the daemon just hangs up.
            let advice = if status.code() == Code::Unavailable { "is it running?" } else { TLS_ADVICE };
            format!("the connection to the daemon failed ({cause}); {advice}")
        }
        Code::Unauthenticated => format!(
            "{message}. Set EIGENFACED_TOKEN, or on the daemon's machine name its data folder with --data DIR"
        ),
        code if message.is_empty() => code.description().to_owned(),
        _ => message.to_owned(),
    }
}

fn describe_unreachable(url: &str, error: &(dyn Error + 'static)) -> String {
    let cause = root(error);
    if cause.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::ConnectionRefused)
    {
        return format!(
            "no daemon is running at {url}; start one with `eigenfaced serve`, or give its address with --addr"
        );
    }
    let advice = match url.starts_with("https:") {
        true => "; for a self-signed certificate give --ca FILE, and for a daemon without TLS, --plaintext",
        false => "",
    };
    format!("cannot connect to {url} ({cause}){advice}")
}

fn root<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root)
}

/// The stable name of the cause, where there is one.
pub fn reason(error: &anyhow::Error) -> Option<String> {
    let of_status = || Some(error.downcast_ref::<Status>()?.get_details_error_info()?.reason);
    let of_image = error.downcast_ref().map(ImageError::reason);
    of_image.or(error.downcast_ref().map(PickError::reason)).map(str::to_owned).or_else(of_status)
}

/// Whether the daemon is away or busy, so that the same call may work later.
pub fn is_passing(status: &Status) -> bool {
    use Code::{Aborted, Cancelled, DeadlineExceeded, ResourceExhausted, Unavailable};
    status.source().is_some()
        || matches!(status.code(), Unavailable | ResourceExhausted | DeadlineExceeded | Cancelled | Aborted)
}

/// Whether every other file would fail in the same way.
pub fn stops_the_job(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Status>().is_some_and(|status| {
        status.source().is_some()
            || matches!(status.code(), Code::Unauthenticated | Code::PermissionDenied | Code::Unavailable)
    })
}
