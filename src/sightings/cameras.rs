//! Schedules the frames of one stream.
//!
//! Each camera has at most one frame being worked on and one waiting, so a fast camera gets no more turns
//! than a slow one. A live frame replaces the one that waits. A recorded one holds up the stream instead.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use futures_util::{Stream, StreamExt};
use tokio::{sync::mpsc, task::JoinSet};
use tracing::Instrument;

use super::{
    log,
    tracker::{ABSENCE, Gallery, Tracker},
};
use crate::{
    engine::{Collection, Engine, Error, Identification, Input, Query, Reservation, Result},
    limits,
    store::Id,
};

const QUERY: Query = Query { top: 3, threshold: None };

#[derive(Clone)]
pub struct FrameLabel {
    pub collection: String,
    pub camera: String,
    pub sequence: u64,
    pub time: SystemTime,
    pub recorded: bool,
}

pub struct Frame {
    pub label: FrameLabel,
    /// Or why the frame is no use.
    pub input: Result<Input>,
    /// Held until the frame is done with.
    pub memory: Option<Arc<Reservation>>,
}

pub struct Answer {
    pub label: FrameLabel,
    pub result: Outcome,
    /// Of this camera's frames: in all, and since its last answer.
    pub dropped: (u64, u64),
}

struct Camera {
    engine: Arc<Engine>,
    name: String,
    collection: Option<Id>,
    tracker: Tracker,
    busy: bool,
    waiting: Option<Frame>,
    dropped: (u64, u64),
    answered: Instant,
    recorded: bool,
}

/// Runs until `frames` has ended and all are answered. `present` makes what is sent to `answers`.
pub async fn identify_frames<T, E: From<Error>>(
    engine: Arc<Engine>,
    frames: impl Stream<Item = Result<Frame, E>>,
    answers: &mpsc::Sender<T>,
    present: impl Fn(Answer) -> T,
) -> Result<(), E> {
    let mut frames = std::pin::pin!(frames.fuse());
    let mut cameras: HashMap<(String, String), Camera> = HashMap::new();
    // Tasks go on while an answer waits to be read. Futures polled here would sit on the workers' permits.
    let mut running = JoinSet::new();
    let mut held: Option<Frame> = None;
    let mut tick = tokio::time::interval(Duration::from_millis(500));
    while !(frames.is_done() && running.is_empty()) {
        let answer = tokio::select! {
            frame = frames.next(), if held.is_none() && !frames.is_done() => {
                held = frame.transpose()?;
                None
            }
            Some(finished) = running.join_next() => {
                let (label, result) = finished.map_err(|_| Error::Panicked)?;
                let camera = cameras.get_mut(&key(&label)).expect("a busy camera is kept");
                Some(camera.answer(label, result))
            }
            _ = tick.tick() => {
                // A recording's time is that of its frames, however slowly they come.
                cameras.values_mut().filter(|it| it.is_silent() && !it.recorded).for_each(Camera::end_visits);
                None
            }
        };
        let refusal = held.take().and_then(|frame| place(&engine, &mut cameras, frame, &mut held));
        for camera in cameras.values_mut().filter(|camera| !camera.busy) {
            if let Some(frame) = camera.waiting.take() {
                camera.busy = true;
                running.spawn(identify(engine.clone(), frame).in_current_span());
            }
        }
        // Starting a frame may have made room for the one that is held.
        let late = held.take().and_then(|frame| place(&engine, &mut cameras, frame, &mut held));
        for answer in [answer, refusal, late].into_iter().flatten() {
            if answer.label.recorded {
                let sent = tokio::time::timeout(limits::STALL_TIME, answers.send(present(answer))).await;
                drop(
                    sent.map_err(|_| Error::TimedOut {
                        what: "reading an answer",
                        limit: limits::STALL_TIME,
                    })?,
                );
            } else {
                // A live sender that reads no answers still gets its sightings.
                drop(answers.try_send(present(answer)));
            }
        }
    }
    Ok(())
}

fn key(label: &FrameLabel) -> (String, String) {
    (label.collection.clone(), label.camera.clone())
}

/// Makes a frame wait at its camera, or holds it until there is room. Answers it only to refuse it.
fn place(
    engine: &Arc<Engine>,
    cameras: &mut HashMap<(String, String), Camera>,
    frame: Frame,
    held: &mut Option<Frame>,
) -> Option<Answer> {
    let key = key(&frame.label);
    if !cameras.contains_key(&key) && cameras.len() == limits::CAMERAS_PER_STREAM {
        cameras.retain(|_, camera| !camera.is_silent());
        if let Err(error) =
            Error::check_limit("cameras in one stream", cameras.len() + 1, limits::CAMERAS_PER_STREAM)
        {
            return Some(Answer { label: frame.label, result: Err(error), dropped: (0, 0) });
        }
    }
    let camera =
        cameras.entry(key).or_insert_with(|| Camera::new(engine.clone(), frame.label.camera.clone()));
    match &camera.waiting {
        Some(waiting) if waiting.label.recorded => *held = Some(frame),
        waiting => {
            let stale = u64::from(waiting.is_some());
            camera.dropped = (camera.dropped.0 + stale, camera.dropped.1 + stale);
            camera.waiting = Some(frame);
        }
    }
    None
}

type Outcome = Result<(Option<Arc<Collection>>, Identification)>;

async fn identify(engine: Arc<Engine>, Frame { label, input, memory }: Frame) -> (FrameLabel, Outcome) {
    let outcome = async {
        let (input, _memory) = (input?, memory);
        let collection = engine.snapshot()?.collection_or_empty(&label.collection)?.cloned();
        Ok((collection.clone(), engine.identify(collection, input, QUERY).await?))
    };
    let outcome = outcome.await;
    (label, outcome)
}

impl Camera {
    fn new(engine: Arc<Engine>, name: String) -> Self {
        let (collection, tracker, busy, waiting, dropped, recorded) = Default::default();
        Self { engine, name, collection, tracker, busy, waiting, dropped, answered: Instant::now(), recorded }
    }

    fn answer(&mut self, label: FrameLabel, result: Outcome) -> Answer {
        (self.busy, self.answered, self.recorded) = (false, Instant::now(), label.recorded);
        if let Ok((Some(collection), identification)) = &result {
            self.collection = Some(collection.id);
            let model = collection.model.as_ref().and(collection.record.model);
            let gallery = Gallery { model, people: collection.people.len() };
            let visits = self.tracker.observe(label.time, label.sequence, gallery, &identification.faces);
            log::record(&self.engine, collection.id, &self.name, visits);
        }
        Answer { label, result, dropped: (self.dropped.0, std::mem::take(&mut self.dropped.1)) }
    }

    fn is_silent(&self) -> bool {
        !self.busy && self.waiting.is_none() && self.answered.elapsed() > ABSENCE
    }

    fn end_visits(&mut self) {
        if let Some(collection) = self.collection {
            log::record(&self.engine, collection, &self.name, self.tracker.finish());
        }
    }
}

/// However a stream ends, the visits that were under way are recorded.
impl Drop for Camera {
    fn drop(&mut self) {
        self.end_visits();
    }
}
