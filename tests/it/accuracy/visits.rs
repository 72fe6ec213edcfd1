//! Sightings of real faces: one for each visit, and few of strangers matched however long they look.

use eigenfaced::{
    proto::{identify_stream_request::Frame, *},
    vision::{self, Picture, Size},
};
use futures_util::future::join_all;

use super::{
    Targets,
    trial::{Labelled, Share, Split, Trial, outsiders},
};
use crate::{
    api::streams::{frame, play, sightings},
    support::*,
};

const FRAMES: u64 = 100;
const CAMERAS: usize = 4;

/// The middle of a grey photo as a camera would see it from frame to frame: shifted, zoomed, lit and noisy.
fn jittered(photo: &image::GrayImage, random: &mut fastrand::Rng) -> Frame {
    const SIDE: u32 = 160;
    let side = random.u32(150..=170);
    let [x, y] = [photo.width(), photo.height()].map(|whole| (whole - side) / 2 + random.u32(..=12) - 6);
    let window = image::imageops::crop_imm(photo, x, y, side, side).to_image().into_raw();
    let window = Picture::new(Size::new(side, side), vision::Color::Grey, window).unwrap();
    let gain = 0.9 + 0.2 * random.f32();
    let pixels = window.resize(Size::new(SIDE, SIDE)).into_pixels().into_iter();
    let pixels = pixels.map(|pixel| (f32::from(pixel) * gain + 8.0 * (random.f32() - 0.5)) as u8).collect();
    Frame::Raw(RawFrame { width: SIDE, height: SIDE, color: Color::Grey.into(), pixels })
}

/// The numbers of a visit's frames, which leave ten seconds before the next.
fn numbers(visit: usize) -> std::ops::Range<u64> {
    2 * FRAMES * visit as u64..2 * FRAMES * visit as u64 + FRAMES
}

async fn events_by_visit(trial: &Trial, visits: usize) -> Vec<Vec<Sighting>> {
    let mut events = vec![Vec::new(); visits];
    for sighting in sightings(&trial.client, ListSightingsRequest::default()).await {
        events[(sighting.sequence / (2 * FRAMES)) as usize].push(sighting);
    }
    events
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn a_long_look_does_not_multiply_a_strangers_chances() {
    let (trial, mut targets) = (Trial::start().await, Targets::default());
    trial.enrol(&Split::standard("gt", None).gallery, usize::MAX).await;
    let count = if std::env::var_os("CI").is_some() { 100 } else { 300 };
    let mut strangers = outsiders();
    fastrand::Rng::with_seed(0).shuffle(&mut strangers);
    let camera = |camera: usize| {
        let visits = strangers.clone().into_iter().take(count).enumerate().skip(camera).step_by(CAMERAS);
        let frames = visits.flat_map(move |(visit, stranger)| {
            let photo = image::load_from_memory(&read(stranger.file)).unwrap().into_luma8();
            let mut random = fastrand::Rng::with_seed(visit as u64);
            numbers(visit).map(move |number| IdentifyStreamRequest {
                frame: Some(jittered(&photo, &mut random)),
                ..frame(&camera.to_string(), number, Default::default())
            })
        });
        play(&trial.client, frames)
    };
    join_all((0..CAMERAS).map(camera)).await;

    let events = events_by_visit(&trial, count).await;
    let matched =
        Share::of(events.iter().map(|visit| visit.iter().any(|it| it.decision() == Decision::Match)));
    println!(
        "other | `gt`: {count} visits by `strangers`, of {FRAMES} jittered frames, that are matched | {matched} |"
    );
    targets.at_most("the share of visits matched", matched, 3.0);
    targets.at_least(
        "the share of visits with an event",
        Share::of(events.iter().map(|it| !it.is_empty())),
        99.0,
    );
    targets.assert_met();
}

/// A harder case than video: pose, scale and light jump from each frame to the next.
#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn each_persons_photos_in_a_row_make_one_event_and_name_nobody_else() {
    let (trial, split) = (Trial::start().await, Split::standard("gt", None));
    trial.enrol(&split.gallery, usize::MAX).await;
    let probes = [split.known, split.strangers].concat();
    let visits: Vec<&[Labelled]> = probes.chunk_by(|a, b| a.person == b.person).collect();
    let frames = visits.iter().enumerate().flat_map(|(visit, photos)| {
        numbers(visit).zip(*photos).map(|(number, photo)| frame("door", number, read(&photo.file)))
    });
    play(&trial.client, frames.collect::<Vec<_>>()).await;

    for (photos, events) in visits.iter().zip(events_by_visit(&trial, visits.len()).await) {
        let (person, named) = (&photos[0].person, events.iter().map(|it| &it.person).collect::<Vec<_>>());
        assert!(named.len() == 1 && (named[0].is_empty() || named[0] == person), "{person} made {named:?}");
    }
}
