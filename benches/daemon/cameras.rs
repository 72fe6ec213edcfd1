//! IdentifyStream: one stream's speed and memory, and the cost of eight 1080p cameras.

use std::time::{Duration, Instant, SystemTime};

use eigenfaced::{
    client::Client,
    proto::{identify_stream_request::Frame, *},
    vision::{self, Picture, Size},
};
use futures_util::{Stream, StreamExt, future::join_all, stream};

use crate::{faces, measure::*, support::*};

const FRAMES: u64 = 20_000;
const FULL_HD: Size = Size::new(1920, 1080);

pub async fn report() {
    let daemon = Setup::new().detector().start().await;
    let client = daemon.client().await;
    let photos = faces::enrol_set(&client, "", "gt").await;
    let pictures: Vec<_> = photos.iter().step_by(10).map(|photo| vision::decode(photo).unwrap()).collect();

    // On a connection of its own, with a window that a few events fill.
    let channel = tonic::transport::Endpoint::from_shared(format!("http://{}", daemon.address)).unwrap();
    let channel = channel.initial_stream_window_size(1_024).connect().await.unwrap();
    let mut request = tonic::Request::new(WatchMatchesRequest::default());
    request.metadata_mut().insert("authorization", format!("Bearer {}", daemon.admin_token).parse().unwrap());
    let _stalled = recognition_client::RecognitionClient::new(channel).watch_matches(request).await.unwrap();

    header(&["Frames of one 640x480 JPEG stream", "Frames a second", "Memory, with a stalled subscriber"]);
    let frames = (0..FRAMES).map(move |sequence| IdentifyStreamRequest {
        camera: "one".into(),
        sequence,
        time: Some((SystemTime::UNIX_EPOCH + Duration::from_millis(100 * sequence)).into()),
        frame: Some(Frame::Image(photos[sequence as usize / 2 % photos.len()].clone())),
        recorded: true,
        ..Default::default()
    });
    let (mut answers, started) = (open(&client, stream::iter(frames)).await, Instant::now());
    while let Some(answer) = answers.message().await.unwrap() {
        let done = answer.sequence + 1;
        if done.is_multiple_of(FRAMES / 5) {
            row(&[
                done.to_string(),
                format!("{:.0}", done as f64 / started.elapsed().as_secs_f64()),
                memory(&daemon),
            ]);
        }
    }

    header(&["Eight 1080p cameras at 5 frames a second", "Cores used", "Frames dropped"]);
    let scenes: Vec<_> = pictures.iter().take(8).map(|picture| on_canvas(picture, 1.0)).collect();
    let raw = |scene: &Picture| {
        let pixels = scene.pixels().to_vec().into();
        Frame::Raw(RawFrame {
            width: FULL_HD.width,
            height: FULL_HD.height,
            color: Color::Rgb.into(),
            pixels,
        })
    };
    eight_cameras(&daemon, "Raw RGB", scenes.iter().map(raw).collect()).await;
    eight_cameras(&daemon, "JPEG", scenes.iter().map(|scene| Frame::Image(faces::jpeg(scene))).collect())
        .await;

    header(&["Face width at 1080p", "Found"]);
    for width in [32, 28, 24, 20, 16, 12] {
        let mut found = 0;
        for picture in &pictures {
            let native = identify(&client, "", faces::jpeg(picture)).await.r#box.unwrap().width;
            let scene = on_canvas(picture, width as f32 / native as f32);
            found +=
                usize::from(!try_identify(&client, "", faces::jpeg(&scene)).await.unwrap().faces.is_empty());
        }
        row(&[format!("{width} pixels"), format!("{found} of {}", pictures.len())]);
    }
}

async fn open(
    client: &Client,
    frames: impl Stream<Item = IdentifyStreamRequest> + Send + 'static,
) -> tonic::Streaming<IdentifyStreamResponse> {
    client.recognition().identify_stream(frames).await.unwrap().into_inner()
}

async fn eight_cameras(daemon: &Daemon, kind: &str, frames: Vec<Frame>) {
    const EACH: usize = 50;
    let (started, before) = (Instant::now(), processor_time(daemon.pid()));
    let camera = async |(number, frame): (usize, Frame)| {
        let ticks =
            tokio_stream::wrappers::IntervalStream::new(tokio::time::interval(Duration::from_millis(200)));
        let frame =
            IdentifyStreamRequest { camera: number.to_string(), frame: Some(frame), ..Default::default() };
        let answers = open(&daemon.client().await, ticks.take(EACH).map(move |_| frame.clone())).await;
        EACH - answers.map(Result::unwrap).count().await
    };
    let dropped: usize = join_all(frames.into_iter().enumerate().map(camera)).await.into_iter().sum();
    let cores = (processor_time(daemon.pid()) - before).as_secs_f64() / started.elapsed().as_secs_f64();
    row(&[kind.into(), format!("{cores:.2}"), format!("{dropped} of {}", 8 * EACH)]);
}

/// The photo, scaled, on a grey 1080p frame.
fn on_canvas(photo: &Picture, scale: f32) -> Picture {
    let scaled = |side: u32| (side as f32 * scale).round() as u32;
    let photo = photo.resize(Size::new(scaled(photo.size().width), scaled(photo.size().height)));
    let mut pixels = vec![110; 3 * FULL_HD.area()];
    let rows = pixels.chunks_mut(3 * FULL_HD.width as usize).skip(301);
    for (row, source) in rows.zip(photo.pixels().chunks(3 * photo.size().width as usize)) {
        row[3 * 701..][..source.len()].copy_from_slice(source);
    }
    Picture::new(FULL_HD, vision::Color::Rgb, pixels).unwrap()
}
