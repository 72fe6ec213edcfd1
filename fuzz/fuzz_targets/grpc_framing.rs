//! gRPC's framing and protobuf's fields, as the meter follows them. However the bytes are cut, each message
//! reserves its own length, and nothing that the decoder builds goes uncounted.

#![no_main]

use std::{convert::Infallible, sync::LazyLock};

use bytes::Bytes;
use eigenfaced::{access, engine, limits, proto};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use prost::Message;
use prost_reflect::DescriptorPool;
use tokio::runtime::{Builder, Runtime};

#[path = "../../src/grpc/fields.rs"]
mod fields;
#[path = "../../src/grpc/meter.rs"]
mod meter;

static API: LazyLock<DescriptorPool> = LazyLock::new(|| DescriptorPool::decode(proto::DESCRIPTOR).unwrap());
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&piece, bytes)) = input.split_first() else { return };
    let mut fields = fields::Fields::new(API.get_message_by_name("eigenface.v1.EnrollRequest").unwrap());
    bytes.chunks(usize::from(piece) + 1).for_each(|piece| fields.read(piece));
    if let Ok(request) = proto::EnrollRequest::decode(bytes) {
        assert!(fields.count >= request.images.iter().map(|image| 1 + image.labels.len()).sum());
    }

    let (mut lengths, mut rest) = (Vec::new(), bytes);
    while let Some((&[_, a, b, c, d], body)) = rest.split_first_chunk() {
        let length = u32::from_be_bytes([a, b, c, d]) as usize;
        lengths.push(length);
        rest = body.get(length..).unwrap_or_default();
    }

    let frame = |piece: &[u8]| Ok::<_, Infallible>(Frame::data(Bytes::copy_from_slice(piece)));
    let frames: Vec<_> = bytes.chunks(usize::from(piece) + 1).map(frame).collect();
    let body = tonic::body::Body::new(StreamBody::new(futures_util::stream::iter(frames)));
    let receipts = meter::Receipts::default();
    let method = access::Method::find("/eigenface.v1.Gallery/Enroll").unwrap();
    let body = meter::Meter::new(1 << 40).grpc(body, method, receipts.clone());
    let passed = RUNTIME.block_on(body.collect());

    assert_eq!(passed.is_ok(), lengths.iter().all(|&length| length <= limits::MESSAGE_BYTES));
    if let Ok(passed) = passed {
        assert_eq!(passed.to_bytes(), bytes);
        let reserved: Vec<_> = receipts.lock().iter().map(|receipt| receipt.bytes()).collect();
        assert_eq!(reserved, lengths.iter().map(|&it| it.max(1).next_multiple_of(1024)).collect::<Vec<_>>());
    }
});
