//! The query and body of a JSON call: a byte that picks the call, the query, a line break, and the body.

#![no_main]

use std::sync::LazyLock;

use bytes::Bytes;
use eigenfaced::{limits, proto};
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};

#[path = "../../src/web/failure.rs"]
mod failure;
#[path = "../../src/web/query.rs"]
mod query;
#[path = "../../src/web/request.rs"]
mod request;
#[path = "../../src/web/transcode.rs"]
mod transcode;

static REQUESTS: LazyLock<Vec<MessageDescriptor>> = LazyLock::new(|| {
    let pool = DescriptorPool::decode(proto::DESCRIPTOR).unwrap();
    pool.all_messages().filter(|message| message.name().ends_with("Request")).collect()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&call, rest)) = input.split_first() else { return };
    let (query, body) = rest.split_at(rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len()));
    let Ok(uri) = http::Uri::try_from([b"/?", query].concat()) else { return };
    let message = &REQUESTS[usize::from(call & 127) % REQUESTS.len()];
    match request::frame(message.clone(), &uri, call >= 128, Bytes::copy_from_slice(body)) {
        Ok(frame) => {
            assert_eq!(frame[1..5], (frame.len() as u32 - 5).to_be_bytes());
            DynamicMessage::decode(message.clone(), &frame[5..]).unwrap();
        }
        Err(status) => assert_eq!(status.code(), tonic::Code::InvalidArgument, "{status}"),
    }
});
