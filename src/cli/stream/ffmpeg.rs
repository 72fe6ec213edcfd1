//! Frames from an ffmpeg child process, each with its time in the video.
//!
//! Pixels come on its standard output, as PPM or multipart JPEG. Their times come on its standard error, from
//! the `showinfo` filter, which logs one line for each frame. The child is killed when this is dropped.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{frames, source::Source};
use crate::proto::identify_stream_request::Frame;

#[derive(Debug, thiserror::Error)]
#[error("cannot run ffmpeg, which reads the video; install it")]
pub struct Missing(#[source] std::io::Error);

#[derive(Clone, Copy)]
pub struct Decoding {
    /// Read a file no faster than it plays.
    pub paced: bool,
    /// The most frames a second.
    pub rate: Option<f64>,
    pub jpeg: bool,
}

pub struct Ffmpeg {
    child: Child,
    frames: BufReader<ChildStdout>,
    times: mpsc::UnboundedReceiver<Option<Duration>>,
    /// Gives ffmpeg's last complaint, once it has exited.
    log: JoinHandle<Option<String>>,
}

impl Ffmpeg {
    pub fn start(source: &Arc<Source>, decoding: Decoding) -> Result<Self> {
        // One frame from each slice of time, where the `fps` filter would also repeat frames.
        let thin = decoding.rate.map(|rate| {
            format!("select='isnan(prev_selected_t)+not(eq(floor(t*{rate}+0.001),floor(prev_selected_t*{rate}+0.001)))',")
        });
        let filters =
            format!("{}scale=iw*sar:ih,settb=1/1000000,showinfo=checksum=0", thin.unwrap_or_default());
        let format = match decoding.jpeg {
            true => ["-f", "mpjpeg", "-pix_fmt", "yuvj420p", "-q:v", "2"],
            false => ["-f", "image2pipe", "-pix_fmt", "rgb24", "-c:v", "ppm"],
        };
        let mut child = Command::new("ffmpeg")
            .args(["-nostdin", "-nostats", "-hide_banner", "-loglevel", "repeat+level+info"])
            .args(decoding.paced.then_some("-re"))
            .args(source.input())
            .args(["-an", "-sn", "-dn", "-vf", &filters, "-fps_mode", "passthrough"])
            .args(format)
            .arg("pipe:1")
            .env("AV_LOG_FORCE_NOCOLOR", "1")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(Missing)?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("ffmpeg has no pipes")?;
        let (sender, times) = mpsc::unbounded_channel();
        let log = tokio::spawn(read_log(stderr, sender, source.clone()));
        Ok(Self { child, frames: BufReader::new(stdout), times, log })
    }

    /// The next frame, with its time from the video's start if it has one; `None` at the end.
    pub async fn next(&mut self) -> Result<Option<(Frame, Option<Duration>)>> {
        let Some(frame) = frames::read(&mut self.frames).await? else { return Ok(None) };
        Ok(Some((frame, self.times.recv().await.flatten())))
    }

    /// After the last frame: an error if ffmpeg failed, or else its complaint about damage that it got past.
    pub async fn finish(mut self) -> Result<Option<String>> {
        let status = self.child.wait().await?;
        let complaint = self.log.await?;
        if !status.success() {
            bail!("ffmpeg failed: {}", complaint.unwrap_or(status.to_string()));
        }
        Ok(complaint)
    }
}

async fn read_log(
    stderr: ChildStderr,
    times: mpsc::UnboundedSender<Option<Duration>>,
    source: Arc<Source>,
) -> Option<String> {
    let (mut lines, mut complaint) = (BufReader::new(stderr).split(b'\n'), None);
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        if line.starts_with("[Parsed_showinfo")
            && let Some((_, time)) = line.split_once(" pts:")
        {
            let microseconds = time.split_whitespace().next().and_then(|number| number.parse().ok());
            _ = times.send(microseconds.map(Duration::from_micros));
        } else if let Some((_, message)) = line.split_once("[error] ").or(line.split_once("[fatal] ")) {
            complaint = Some(source.redact(message.trim()));
        }
    }
    complaint
}
