//! `stream`: plays a video source into IdentifyStream.
//!
//! A recording is sent whole, with its own timestamps, as fast as the daemon takes it. A live source drops
//! frames rather than fall behind, and is reconnected for ever, as is the daemon.

mod ffmpeg;
mod frames;
mod source;

use std::collections::HashSet;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use prost_types::Timestamp;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use self::ffmpeg::{Decoding, Ffmpeg};
use self::source::Source;
use super::backoff::Backoff;
use super::output::Output;
use super::session::Session;
use super::values::{self, count};
use super::{failure, json, stop_signal};
use crate::proto::{IdentifyStreamRequest, IdentifyStreamResponse};

/// Frames a second from a live source: enough for several looks at anybody who walks past.
const LIVE_RATE: f64 = 10.0;
/// A live source that is silent for this long is opened again. The daemon waits longer.
const SILENCE: Duration = Duration::from_secs(20);
/// How long the frames under way may take after a signal.
const LAST_FRAMES: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(
    after_help = "Each visit makes one sighting, which `eigenfaced watch` and `eigenfaced sightings` print."
)]
pub struct Stream {
    /// A video file, a webcam (0, /dev/video0) or an address (rtsp://…)
    #[arg(env = "EIGENFACED_SOURCE", hide_env_values = true)]
    source: OsString,
    /// The camera's name in sightings
    #[arg(long, value_name = "NAME", env = "EIGENFACED_CAMERA", hide_env_values = true)]
    camera: String,
    /// Send at most this many frames a second [default: 10 when live, and all of a recording]
    #[arg(long, value_name = "N", env = "EIGENFACED_FPS", hide_env_values = true, value_parser = parse_rate)]
    fps: Option<f64>,
    /// When a recording began: a time, or a duration ago [default: now]
    #[arg(long, value_name = "WHEN", value_parser = values::parse_past)]
    start: Option<Timestamp>,
    /// Take an address for a recording, which ends and loses no frame
    #[arg(long, conflicts_with = "live")]
    recorded: bool,
    /// Play a file as a camera would: in real time, over and over
    #[arg(long)]
    live: bool,
    /// Send JPEG in place of raw pixels [default: when the daemon is on another machine]
    #[arg(long)]
    jpeg: bool,
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.1..=1_000.0).contains(rate)).ok_or("give a number from 0.1 to 1000")
}

/// What stays the same over reconnections.
struct Camera<'a> {
    session: &'a Session,
    name: String,
    source: Arc<Source>,
    decoding: Decoding,
    /// When a recording began; unset for a live source.
    start: Option<SystemTime>,
    stop: CancellationToken,
}

impl Stream {
    pub async fn run(self, session: &Session) -> Result<()> {
        let source = Arc::new(Source::new(self.source));
        let is_file = matches!(*source, Source::File(_));
        if let Source::File(path) = &*source {
            // A mistyped address is taken for a file, and may hold a password.
            let shown = source.to_string();
            let shown = shown.rsplit('@').next().unwrap_or_default();
            path.metadata().with_context(|| format!("cannot read the video {shown}"))?;
        }
        let live = self.live || !(is_file || self.recorded);
        let start = self.start.map_or(Ok(SystemTime::now()), SystemTime::try_from)?;
        let camera = Camera {
            session,
            name: self.camera,
            source,
            decoding: Decoding {
                paced: live && is_file,
                rate: self.fps.or(live.then_some(LIVE_RATE)),
                jpeg: self.jpeg || !session.options.is_loopback(),
            },
            start: (!live).then_some(start),
            stop: CancellationToken::new(),
        };
        let mut progress = Progress::new(&session.out);
        // Ending the stream in good order lets the daemon record the visits under way.
        let signal = stop_signal()?;
        let stop = async {
            signal.await;
            camera.stop.cancel();
            tokio::time::sleep(LAST_FRAMES).await;
        };
        tokio::select! {
            result = camera.run(&mut progress) => result?,
            () = stop => {}
        }
        progress.finish(&session.out)
    }
}

impl Camera<'_> {
    async fn run(&self, progress: &mut Progress) -> Result<()> {
        let (mut backoff, mut sequence) = (Backoff::new(), 0);
        loop {
            let result = self.play(&mut sequence, progress).await;
            let lost = match result {
                // At Ctrl-C ffmpeg is stopped too, which is no failure.
                _ if self.stop.is_cancelled() => return Ok(()),
                _ if self.start.is_some() => return result,
                Ok(()) => format!("{} ended", self.source),
                Err(error) if is_lasting(&error) => return Err(error),
                Err(error) => failure::describe(&error),
            };
            self.session.out.status(format_args!("Reconnecting: {lost}"));
            if self.stop.run_until_cancelled(backoff.wait()).await.is_none() {
                return Ok(());
            }
        }
    }

    /// One run of ffmpeg into one call.
    async fn play(&self, sequence: &mut u64, progress: &mut Progress) -> Result<()> {
        let ffmpeg = Ffmpeg::start(&self.source, self.decoding)?;
        let (frames, queued) = mpsc::channel(1);
        let send = async {
            let sent = self.stop.run_until_cancelled(self.send(ffmpeg, frames, sequence)).await;
            // Wrapped, so that the answers to the frames already sent are still read.
            anyhow::Ok(sent.unwrap_or(Ok(())).with_context(|| self.source.to_string()))
        };
        let receive = async {
            let call = self.session.client.recognition().identify_stream(ReceiverStream::new(queued)).await;
            let mut answers = call?.into_inner();
            while let Some(answer) = answers.message().await? {
                progress.add(&answer, &self.session.out)?;
            }
            Ok(())
        };
        tokio::try_join!(send, receive)?.0
    }

    async fn send(
        &self,
        mut ffmpeg: Ffmpeg,
        frames: mpsc::Sender<IdentifyStreamRequest>,
        sequence: &mut u64,
    ) -> Result<()> {
        let (first, mut played) = (*sequence, Duration::ZERO);
        while let Some((frame, time)) =
            timeout(SILENCE, ffmpeg.next()).await.ok().context("no frames are coming")??
        {
            played = time.unwrap_or(played);
            let request = IdentifyStreamRequest {
                collection: self.session.collection(),
                camera: self.name.clone(),
                sequence: *sequence,
                time: self.start.map(|start| (start + played).into()),
                frame: Some(frame),
                recorded: self.start.is_some(),
            };
            if request.recorded {
                frames.send(request).await.ok().context("the daemon ended the stream early")?;
            } else {
                if *sequence == first {
                    self.session.out.status(format_args!("Reading {}.", self.source));
                }
                // A full queue drops the frame.
                _ = frames.try_send(request);
                ensure!(!frames.is_closed(), "the daemon ended the stream");
            }
            *sequence += 1;
        }
        drop(frames);
        let complaint = ffmpeg.finish().await?;
        self.session
            .out
            .notes(complaint.map(|complaint| format!("ffmpeg met damage in the video: {complaint}")));
        ensure!(*sequence > first, "it holds no frames");
        Ok(())
    }
}

/// Whether trying again cannot help.
fn is_lasting(error: &anyhow::Error) -> bool {
    error.is::<ffmpeg::Missing>()
        || error.is::<super::output::PipeClosed>()
        || error.downcast_ref::<Status>().is_some_and(|status| !failure::is_passing(status))
}

/// The count of the daemon's answers.
struct Progress {
    spinner: ProgressBar,
    answered: u64,
    /// One more than the last sequence number that was answered.
    reached: u64,
    with_faces: u64,
    refused: u64,
    reasons: HashSet<String>,
}

impl Progress {
    fn new(out: &Output) -> Self {
        let spinner = out.spinner("Waiting for frames");
        Self { spinner, answered: 0, reached: 0, with_faces: 0, refused: 0, reasons: HashSet::new() }
    }

    fn add(&mut self, answer: &IdentifyStreamResponse, out: &Output) -> Result<()> {
        let IdentifyStreamResponse { camera, sequence, model, faces, error, reason, .. } = answer;
        self.answered += 1;
        self.reached = self.reached.max(sequence + 1);
        self.with_faces += u64::from(!faces.is_empty());
        self.spinner.set_message(self.summary());
        if error.is_empty() {
            let (model, dropped) = (json::text(model), self.dropped());
            return out.record(|| {
                json!({ "camera": camera, "sequence": sequence, "model": model, "faces": json::identified(faces), "dropped": dropped })
            });
        }
        self.refused += 1;
        if self.reasons.insert(reason.clone()) {
            out.notes([format!("frame {sequence} was refused, and more like it may be: {error}")]);
        }
        out.record(|| json!({ "camera": camera, "sequence": sequence, "error": error, "reason": reason }))
    }

    /// Here or at the daemon.
    fn dropped(&self) -> u64 {
        self.reached.saturating_sub(self.answered)
    }

    fn summary(&self) -> String {
        let Self { answered, with_faces, refused, .. } = self;
        format!(
            "{}: {with_faces} with faces, {refused} refused; {} dropped",
            count(answered, "frame"),
            self.dropped()
        )
    }

    fn finish(self, out: &Output) -> Result<()> {
        self.spinner.finish_and_clear();
        out.say(format_args!("Read {}. `eigenfaced sightings` lists the visits.", self.summary()))?;
        ensure!(self.answered == 0 || self.refused < self.answered, "every frame was refused");
        Ok(())
    }
}
