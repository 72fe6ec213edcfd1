//! IdentifyStream: messages in, frames to the scheduler, answers out.

use std::{sync::Arc, time::SystemTime};

use futures_util::{Stream, StreamExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};
use tracing::Instrument;

use crate::{
    engine::{Reservation, names},
    grpc::{
        Api,
        call::{Answers, Call, Reply},
        convert::{parse, show},
        status::classify,
    },
    proto::{IdentifyStreamRequest, IdentifyStreamResponse},
    sightings::{self, Answer, Frame, FrameLabel},
};

const UNREAD_ANSWERS: usize = 64;

/// The frames are read by a task of their own, so that a caller who reads no answers is still served.
pub fn serve(
    api: Api,
    call: Call,
    messages: Streaming<IdentifyStreamRequest>,
) -> Reply<Answers<IdentifyStreamResponse>> {
    let place = call.stream_place()?;
    let (answers, unread) = mpsc::channel(UNREAD_ANSWERS);
    let reply = call.clone().answers(ReceiverStream::new(unread));
    let work = async move {
        let present = |answer| Ok(present(&api, &call, answer));
        let ended = tokio::select! {
            ended = sightings::identify_frames(api.engine.clone(), frames(&call, messages), &answers, present) => ended,
            error = call.ended() => Err(error.into()),
            () = answers.closed() => Ok(()),
        };
        call.receipts.lock().clear();
        drop(place);
        // A caller who sees the stream end can count on finding its sightings.
        let _ = api.engine.journal().flush().await;
        if let Err(status) = ended {
            let _ = answers.send(Err(status)).await;
        }
    };
    tokio::spawn(work.in_current_span());
    reply
}

fn frames(
    call: &Call,
    messages: Streaming<IdentifyStreamRequest>,
) -> impl Stream<Item = Result<Frame, Status>> {
    // The decoder's buffer stays as large as the largest message so far, so that much stays reserved.
    let mut largest: Option<Arc<Reservation>> = None;
    messages.map(move |message| {
        let message = message?;
        let memory = call.receipts.lock().pop_front().map(Arc::new);
        if memory.as_ref().map(|it| it.bytes()) > largest.as_ref().map(|it| it.bytes()) {
            largest.clone_from(&memory);
        }
        let collection = call.name(&message.collection).inspect_err(|_| call.count_denial())?;
        let (camera, time) = (names::name("camera", &message.camera), parse::time(message.time));
        let label = FrameLabel {
            collection,
            camera: camera.as_deref().unwrap_or_default().into(),
            sequence: message.sequence,
            time: time.as_ref().ok().copied().flatten().unwrap_or_else(SystemTime::now),
            recorded: message.recorded,
        };
        Ok(Frame { label, input: camera.and(time).and(parse::frame(message.frame)), memory })
    })
}

fn present(api: &Api, call: &Call, Answer { label, result, dropped }: Answer) -> IdentifyStreamResponse {
    api.metrics.frame(&label.camera, dropped.1);
    let FrameLabel { camera, sequence, .. } = label;
    let mut response = IdentifyStreamResponse { camera, sequence, dropped: dropped.0, ..Default::default() };
    match result {
        Ok((collection, identification)) => {
            response.model = collection.as_deref().map(show::model_id).unwrap_or_default();
            response.faces = api.report(call, collection.as_deref(), &identification.faces);
        }
        Err(error) => (response.error, response.reason) = (error.to_string(), classify(&error).1.into()),
    }
    response
}
