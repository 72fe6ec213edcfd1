//! One call, as its handler sees it. A handler reaches a collection, and makes a stream, only through this,
//! so it cannot forget what the token allows.

use std::{
    io::{self, Write},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream::BoxStream};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tonic::{Request, Response, Status};

use super::{Api, meter::Receipts};
use crate::{
    access::{Caller, Method},
    engine::{Collection, Error, Result, Snapshot, names},
    store::Id,
};

pub type Reply<T> = Result<Response<T>, Status>;

/// What the gate puts in a request's extensions.
#[derive(Clone)]
pub struct Admitted {
    pub caller: Caller,
    pub method: &'static Method,
    pub receipts: Receipts,
}

#[derive(Clone)]
pub struct Call {
    api: Api,
    pub caller: Caller,
    method: &'static Method,
    pub receipts: Receipts,
}

impl Api {
    pub(super) fn begin<T>(&self, request: Request<T>) -> Result<(Call, T)> {
        let (_, mut extensions, message) = request.into_parts();
        let admitted = extensions.remove().ok_or(Error::Unauthenticated("the call did not pass the gate"))?;
        let Admitted { caller, method, receipts } = admitted;
        let call = Call { api: self.clone(), caller, method, receipts };
        call.snapshot()?;
        Ok((call, message))
    }
}

impl Call {
    /// Also checks that the token has not been revoked since the call began.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let snapshot = self.api.engine.snapshot()?;
        self.caller.check(&snapshot).map(|()| snapshot)
    }

    /// The normal spelling of a collection's name, if the token covers it.
    pub fn name(&self, collection: &str) -> Result<String> {
        let name = names::collection(collection)?;
        if !self.caller.covers(&name) {
            return Err(Error::Denied(format!("the token does not cover collection \"{name}\"")));
        }
        Ok(name)
    }

    pub fn collection(&self, name: &str) -> Result<Arc<Collection>> {
        self.snapshot()?.collection(&self.name(name)?).cloned()
    }

    /// `None` for a `default` collection that nobody has made yet.
    pub fn collection_or_empty(&self, name: &str) -> Result<Option<Arc<Collection>>> {
        Ok(self.snapshot()?.collection_or_empty(&self.name(name)?)?.cloned())
    }

    pub fn audit(&self, collection: Option<Id>, subjects: impl IntoIterator<Item = Id>) {
        self.api.audit.record(
            self.method.name(),
            Some(&self.caller),
            collection,
            subjects.into_iter().collect(),
        );
    }

    pub fn count(&self, collection: Option<Id>) {
        self.api.audit.count(self.method.name(), &self.caller, collection);
    }

    pub fn count_denial(&self) {
        self.api.audit.count_denial(self.method.name(), Some(&self.caller));
    }

    /// A place among the streams that stay open.
    pub fn stream_place(&self) -> Result<OwnedSemaphorePermit> {
        self.api.streams.clone().try_acquire_owned().map_err(|_| Error::Busy("the number of open streams"))
    }

    /// Waits until an open-ended stream must end, and says why.
    pub async fn ended(&self) -> Error {
        tokio::select! {
            error = self.caller.lapse(&self.api.engine) => error,
            () = self.api.shutdown.cancelled() => Error::ShuttingDown,
        }
    }

    /// A stream that ends when the token does.
    pub fn answers<T: Send + 'static>(
        self,
        answers: impl Stream<Item = Result<T, Status>> + Send + 'static,
    ) -> Reply<Answers<T>> {
        let guarded = async_stream::stream! {
            let mut answers = std::pin::pin!(answers);
            let mut lapse = std::pin::pin!(self.caller.lapse(&self.api.engine));
            loop {
                let answer = tokio::select! {
                    biased;
                    error = &mut lapse => Some(Err(error.into())),
                    answer = answers.next() => answer,
                };
                let Some(answer) = answer else { break };
                let failed = answer.is_err();
                yield answer;
                if failed {
                    break;
                }
            }
        };
        Ok(Response::new(Answers(guarded.boxed())))
    }

    /// Streams a file while `write` writes it. The notes that it gives come last.
    pub fn download<T: Send + 'static, F: Future<Output = Result<Vec<String>>> + Send + 'static>(
        self,
        write: impl FnOnce(io::BufWriter<Pieces>) -> F,
        message: impl Fn(Bytes, Vec<String>) -> T + Send + 'static,
    ) -> Reply<Answers<T>> {
        let (sender, mut pieces) = mpsc::channel(4);
        let writing = write(io::BufWriter::with_capacity(PIECE_BYTES, Pieces { sender }));
        self.answers(async_stream::stream! {
            let mut writing = std::pin::pin!(writing);
            let notes = loop {
                tokio::select! {
                    Some(piece) = pieces.recv() => yield Ok(message(piece, Vec::new())),
                    notes = &mut writing => break notes,
                }
            };
            while let Ok(piece) = pieces.try_recv() {
                yield Ok(message(piece, Vec::new()));
            }
            yield notes.map(|notes| message(Bytes::new(), notes)).map_err(Status::from);
        })
    }
}

pub struct Answers<T>(BoxStream<'static, Result<T, Status>>);

impl<T> Stream for Answers<T> {
    type Item = Result<T, Status>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

/// Well within the 4 MiB that clients accept by default.
const PIECE_BYTES: usize = 1 << 20;

/// Blocks while the caller is slow, and fails once they have gone.
pub struct Pieces {
    sender: mpsc::Sender<Bytes>,
}

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(PIECE_BYTES)];
        self.sender.blocking_send(Bytes::copy_from_slice(piece)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
