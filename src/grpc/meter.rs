//! Reserves memory for each request message before it is read, so that many large uploads wait their turn,
//! and refuses one that is too long, has too many fields or has stalled.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, LazyLock},
    time::Duration,
};

use bytes::Bytes;
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use prost_reflect::{DescriptorPool, MessageDescriptor};
use tonic::{Status, body::Body};

use super::fields::Fields;
use crate::{
    access::{METHODS, Method, Pace},
    engine::{Budget, Error, Reservation, Result},
    limits, proto,
};

/// The largest message, as JSON with its image in base64.
const HTTP_BODY_BYTES: usize = limits::MESSAGE_BYTES / 3 * 4;
/// A body over HTTP is held as text, as a parsed message, and encoded for the handler.
const HTTP_COPIES: usize = 3;

/// The request message of each method, by its path.
static REQUESTS: LazyLock<HashMap<&str, MessageDescriptor>> = LazyLock::new(|| {
    let api = DescriptorPool::decode(proto::DESCRIPTOR).expect("the build wrote a valid descriptor");
    let request = |method: &Method| {
        let service = api.get_service_by_name(&format!("eigenface.v1.{}", method.path.split_once('/')?.0))?;
        service.methods().find(|it| it.name() == method.name()).map(|it| (method.path, it.input()))
    };
    METHODS.iter().map(|method| request(method).expect("each method is in the proto")).collect()
});

/// The reservation of each message so far, in order. A unary call holds its own until it is answered.
pub type Receipts = Arc<Mutex<VecDeque<Reservation>>>;

#[derive(Clone)]
pub struct Meter {
    small: Arc<Budget>,
    large: Arc<Budget>,
}

impl Meter {
    pub fn new(bytes: usize) -> Self {
        let budget = |bytes| Arc::new(Budget::new("the memory for uploads", bytes));
        Self { small: budget(bytes / 4), large: budget(bytes - bytes / 4) }
    }

    pub fn grpc(&self, mut body: Body, method: &Method, receipts: Receipts) -> Body {
        let (meter, streamed, request) = (self.clone(), method.pace == Pace::Upload, &REQUESTS[method.path]);
        let frames = async_stream::try_stream! {
            let mut messages = Messages::new(request);
            loop {
                let patience = if streamed && messages.is_between() { limits::IDLE_TIME } else { limits::STALL_TIME };
                let Some(frame) = next(&mut body, patience).await? else { break };
                for length in messages.begun_in(frame.data_ref().map_or(&[], |data| data))? {
                    Error::check_limit("bytes in one request", length, limits::MESSAGE_BYTES)?;
                    let receipt = meter.reserve(length, streamed).await?;
                    receipts.lock().push_back(receipt);
                }
                yield frame;
            }
        };
        to_body(frames)
    }

    /// A body that does not state its length is taken to be the largest.
    pub async fn http(&self, mut body: Body, receipts: &Receipts) -> Result<Body> {
        let stated = body.size_hint().exact().map_or(HTTP_BODY_BYTES, |length| length as usize);
        Error::check_limit("bytes in one request", stated, HTTP_BODY_BYTES)?;
        let receipt = self.reserve(HTTP_COPIES * stated, false).await?;
        receipts.lock().push_back(receipt);
        Ok(to_body(async_stream::try_stream! {
            let mut length = 0;
            while let Some(frame) = next(&mut body, limits::STALL_TIME).await? {
                length += frame.data_ref().map_or(0, Bytes::len);
                Error::check_limit("bytes in one request", length, HTTP_BODY_BYTES)?;
                yield frame;
            }
        }))
    }

    async fn reserve(&self, bytes: usize, streamed: bool) -> Result<Reservation> {
        let budget = if streamed || bytes > limits::SMALL_MESSAGE_BYTES { &self.large } else { &self.small };
        budget.reserve(bytes).await
    }
}

fn to_body(frames: impl futures_util::Stream<Item = Result<Frame<Bytes>, Status>> + Send + 'static) -> Body {
    Body::new(StreamBody::new(frames))
}

async fn next(body: &mut Body, limit: Duration) -> Result<Option<Frame<Bytes>>, Status> {
    let frame = tokio::time::timeout(limit, body.frame()).await;
    frame.map_err(|_| Error::TimedOut { what: "a pause in the request", limit })?.transpose()
}

/// Follows gRPC's framing: each message is a flag, its length in four bytes, and then that many bytes.
struct Messages {
    request: &'static MessageDescriptor,
    prefix: Vec<u8>,
    unread: usize,
    fields: Fields,
}

impl Messages {
    fn new(request: &'static MessageDescriptor) -> Self {
        Self { request, prefix: Vec::new(), unread: 0, fields: Fields::new(request.clone()) }
    }

    fn is_between(&self) -> bool {
        self.unread == 0 && self.prefix.is_empty()
    }

    /// The lengths of the messages whose prefixes end in `data`.
    fn begun_in(&mut self, mut data: &[u8]) -> Result<Vec<usize>> {
        let mut lengths = Vec::new();
        loop {
            let skipped = self.unread.min(data.len());
            self.unread -= skipped;
            self.fields.read(&data[..skipped]);
            Error::check_limit("fields in one request", self.fields.count, limits::MESSAGE_FIELDS)?;
            let Some((&byte, rest)) = data[skipped..].split_first() else { return Ok(lengths) };
            data = rest;
            self.prefix.push(byte);
            if let [_, a, b, c, d] = self.prefix[..] {
                self.unread = u32::from_be_bytes([a, b, c, d]) as usize;
                self.prefix.clear();
                self.fields = Fields::new(self.request.clone());
                lengths.push(self.unread);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_however_the_bytes_are_cut() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let lengths: Vec<usize> = (0..random.usize(1..6)).map(|_| random.usize(..20)).collect();
            let frame =
                |&length: &usize| [&[0][..], &(length as u32).to_be_bytes(), &vec![7; length]].concat();
            let bytes: Vec<u8> = lengths.iter().flat_map(frame).collect();
            let mut messages = Messages::new(&REQUESTS["Gallery/Enroll"]);
            let found: Vec<_> =
                bytes.chunks(random.usize(1..30)).flat_map(|it| messages.begun_in(it).unwrap()).collect();
            assert_eq!(found, lengths);
            assert!(messages.is_between());
        }
    }
}
