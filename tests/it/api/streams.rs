//! IdentifyStream: which frames are answered, and how.

use std::time::{Duration, SystemTime};

use eigenfaced::{proto::identify_stream_request::Frame, synthetic};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use super::*;

/// When the frame with this number was taken, at ten frames a second.
pub fn time(sequence: u64) -> prost_types::Timestamp {
    (SystemTime::UNIX_EPOCH + Duration::from_millis(1_700_000_000_000 + 100 * sequence)).into()
}

/// A recorded frame.
pub fn frame(camera: &str, sequence: u64, image: Bytes) -> IdentifyStreamRequest {
    let (camera, time, frame) = (camera.into(), Some(time(sequence)), Some(Frame::Image(image)));
    IdentifyStreamRequest { camera, sequence, time, frame, recorded: true, ..Default::default() }
}

fn live(camera: &str, sequence: u64, image: Bytes) -> IdentifyStreamRequest {
    IdentifyStreamRequest { recorded: false, time: None, ..frame(camera, sequence, image) }
}

async fn start(
    client: &Client,
    frames: impl Stream<Item = IdentifyStreamRequest> + Send + 'static,
) -> Streaming<IdentifyStreamResponse> {
    client.recognition().identify_stream(frames).await.unwrap().into_inner()
}

pub async fn open(
    client: &Client,
) -> (mpsc::UnboundedSender<IdentifyStreamRequest>, Streaming<IdentifyStreamResponse>) {
    let (sender, frames) = mpsc::unbounded_channel();
    (sender, start(client, UnboundedReceiverStream::new(frames)).await)
}

/// All the answers. Once it returns, the stream's sightings are recorded.
pub async fn play(
    client: &Client,
    frames: impl IntoIterator<Item = IdentifyStreamRequest, IntoIter: Send + 'static>,
) -> Vec<IdentifyStreamResponse> {
    start(client, stream::iter(frames)).await.try_collect().await.unwrap()
}

/// Through all the pages.
pub async fn sightings(client: &Client, mut request: ListSightingsRequest) -> Vec<Sighting> {
    let mut sightings = Vec::new();
    loop {
        let page = client.recognition().list_sightings(request.clone()).await.unwrap().into_inner();
        sightings.extend(page.sightings);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return sightings;
        }
    }
}

/// The person of each sighting, in the order of their frames; empty for a stranger.
pub async fn seen(client: &Client) -> Vec<String> {
    let mut sightings = sightings(client, ListSightingsRequest::default()).await;
    sightings.sort_by_key(|sighting| sighting.sequence);
    sightings.into_iter().map(|sighting| sighting.person).collect()
}

#[tokio::test]
async fn a_recorded_stream_drops_nothing_and_keeps_each_cameras_order() {
    let (_daemon, client) = daemon_of(0..3).await;
    let images = [0, 1, 2].map(probe);
    let frames = (0..300).map(move |n| frame(&drawn_name(n % 3), n / 3, images[n as usize % 3].clone()));
    let answers = play(&client, frames).await;
    for name in (0..3).map(drawn_name) {
        let own: Vec<_> = answers.iter().filter(|answer| answer.camera == name).collect();
        assert!(own.iter().map(|answer| answer.sequence).eq(0..100));
        assert!(own.iter().all(|answer| answer.dropped == 0 && answer.faces[0].person == name));
    }
}

#[tokio::test]
async fn a_live_stream_drops_stale_frames_and_counts_them() {
    let (_daemon, client) = daemon_of(0..3).await;
    let image = probe(0);
    let answers = play(&client, (0..500).map(move |sequence| live("door", sequence, image.clone()))).await;
    let last = answers.last().unwrap();
    assert!(last.dropped > 0 && answers.is_sorted_by_key(|answer| answer.sequence));
    assert_eq!((last.sequence, answers.len() as u64 + last.dropped), (499, 500));
}

#[tokio::test]
async fn raw_frames_get_the_answer_that_identify_gives() {
    let (_daemon, client) = daemon_of(0..3).await;
    let expected = try_identify(&client, "", probe(1)).await.unwrap();
    let (grey, synthetic) = (decode(&probe(1)), synthetic::SIZE);
    let raw = |color: Color, pixels: Vec<u8>| {
        let raw = RawFrame {
            width: synthetic.width,
            height: synthetic.height,
            color: color.into(),
            pixels: pixels.into(),
        };
        IdentifyStreamRequest { frame: Some(Frame::Raw(raw)), ..frame("door", 0, Bytes::new()) }
    };
    let frames = [raw(Color::Rgb, grey.to_rgb8().into_raw()), raw(Color::Grey, grey.into_bytes())];
    let answers = play(&client, frames).await;
    assert_eq!(answers.len(), 2);
    assert!(answers.iter().all(|answer| answer.model == expected.model && answer.faces == expected.faces));
}

#[tokio::test]
async fn a_bad_frame_gets_its_reason_and_the_stream_goes_on() {
    let (_daemon, client) = daemon_of(0..3).await;
    let good = frame("door", 0, probe(0));
    let short = RawFrame { width: 92, height: 112, pixels: vec![1, 2, 3].into(), ..Default::default() };
    let before_1970 = prost_types::Timestamp { seconds: -1, nanos: 0 };
    let cases = [
        (frame("door", 0, probe(0).slice(..2_000)), "IMAGE_CUT_OFF"),
        (frame("", 0, probe(0)), "INVALID"),
        (IdentifyStreamRequest { frame: None, ..good.clone() }, "INVALID"),
        (IdentifyStreamRequest { frame: Some(Frame::Raw(short)), ..good.clone() }, "IMAGE_DAMAGED"),
        (IdentifyStreamRequest { time: Some(before_1970), ..good.clone() }, "INVALID"),
        (IdentifyStreamRequest { collection: "misspelt".into(), ..good.clone() }, "NOT_FOUND"),
        (good, ""),
    ];
    let (frames, mut answers) = open(&client).await;
    for (sequence, (frame, reason)) in (0..).zip(cases) {
        frames.send(IdentifyStreamRequest { sequence, ..frame }).unwrap();
        let answer = answers.message().await.unwrap().unwrap();
        assert_eq!((answer.sequence, answer.reason.as_str()), (sequence, reason), "{}", answer.error);
        assert_eq!(
            (answer.error.is_empty(), answer.faces.len()),
            (reason.is_empty(), reason.is_empty().into())
        );
    }
}

#[tokio::test]
async fn a_camera_that_floods_does_not_starve_another() {
    let (_daemon, client) = daemon_of(0..3).await;
    let (slow, frames) = mpsc::unbounded_channel();
    let flood = stream::repeat(live("fast", 0, probe(0)));
    let answers = start(&client, stream::select(flood, UnboundedReceiverStream::new(frames))).await;
    let mut answers =
        answers.map(Result::unwrap).filter(|answer| std::future::ready(answer.camera == "slow"));
    for sequence in 0..10 {
        slow.send(live("slow", sequence, probe(1))).unwrap();
        let answer = tokio::time::timeout(PATIENCE, answers.next()).await.unwrap().unwrap();
        assert_eq!((answer.sequence, answer.dropped, &answer.faces[0].person), (sequence, 0, &drawn_name(1)));
    }
}

/// If the stream held the workers, the other calls would fail, or wait until the stream had timed out.
#[tokio::test]
async fn a_recorded_stream_whose_reader_stalls_holds_up_no_other_call() {
    let (daemon, client) = daemon_of(0..3).await;
    label(&client, &drawn_name(0), bulky_labels()).await;
    let image = probe(0);
    let frames = (0..600).map(move |n| frame(&format!("camera {}", n % 60), n, image.clone()));
    let stalled = start(&daemon.client().await, stream::iter(frames)).await;
    for _ in 0..100 {
        assert_eq!(identify(&client, "", probe(1)).await.person, drawn_name(1));
    }
    assert_eq!(stalled.try_collect::<Vec<_>>().await.unwrap().len(), 600);
}
