//! One event for each visit, and WatchMatches and ListSightings over them.

use eigenfaced::proto::watch_matches_response::Event;
use tonic::Streaming;

use super::{streams::*, *};

/// Eight frames of a drawn person, numbered from `first`.
fn visit(camera: &str, first: u64, person: u64) -> Vec<IdentifyStreamRequest> {
    (0..8).map(|step| frame(camera, first + step, drawn(person, 10 + step))).collect()
}

/// One visit for each, ten seconds apart.
async fn pass(client: &Client, camera: &str, people: &[u64]) {
    let visits = (0..).zip(people).flat_map(|(index, &person)| visit(camera, 100 * index, person));
    play(client, visits.collect::<Vec<_>>()).await;
}

struct Watch(Streaming<WatchMatchesResponse>);

impl Watch {
    async fn new(client: &Client, filter: SightingFilter, after: Option<u64>) -> Self {
        let request = WatchMatchesRequest { filter: Some(filter), after };
        Self(client.recognition().watch_matches(request).await.unwrap().into_inner())
    }

    async fn after(client: &Client, after: Option<u64>) -> Self {
        Self::new(client, SightingFilter::default(), after).await
    }

    async fn event(&mut self) -> Event {
        tokio::time::timeout(PATIENCE, self.0.message()).await.unwrap().unwrap().unwrap().event.unwrap()
    }

    async fn sighting(&mut self) -> Sighting {
        match self.event().await {
            Event::Sighting(sighting) => sighting,
            Event::Gap(gap) => panic!("{gap:?}"),
        }
    }
}

#[tokio::test]
async fn each_visit_makes_one_event_with_its_evidence() {
    let (_daemon, client) = daemon_of(0..6).await;
    label(&client, &drawn_name(1), labels([("desk", "4")])).await;
    let mut watch = Watch::after(&client, None).await;
    pass(&client, "door", &[1, 50, 1]).await;
    assert_eq!(seen(&client).await, [drawn_name(1), String::new(), drawn_name(1)]);

    let known = watch.sighting().await;
    assert_eq!((known.collection.as_str(), known.camera.as_str()), ("default", "door"));
    assert_eq!(
        (known.decision(), known.time, &known.labels),
        (Decision::Match, Some(time(0)), &labels([("desk", "4")]))
    );
    assert!(known.frames > 1 && known.distance.unwrap() < known.threshold);
    assert!(faces_of(&client, &drawn_name(1)).await.iter().any(|face| face.id == known.face));

    let stranger = watch.sighting().await;
    assert_eq!((stranger.decision(), stranger.sequence, stranger.frames), (Decision::Unknown, 100, 8));
    assert!(stranger.face.is_empty() && stranger.cursor > known.cursor);
}

#[tokio::test]
async fn somebody_in_a_close_queue_of_strangers_gets_an_event_of_their_own_in_a_gallery_of_any_size() {
    for enrolled in [1, 6, 20] {
        let (_daemon, client) = daemon_of(0..enrolled).await;
        let queue = (0..).zip([50, 0, 52]).flat_map(|(index, person)| visit("door", 8 * index, person));
        play(&client, queue.collect::<Vec<_>>()).await;
        let events = sightings(&client, ListSightingsRequest::default()).await;
        let named =
            events.iter().filter(|it| !it.person.is_empty()).map(|it| (it.person.clone(), it.sequence));
        assert_eq!(named.collect::<Vec<_>>(), [(drawn_name(0), 8)], "with {enrolled} enrolled");
        assert!(events.iter().any(|it| (it.decision(), it.sequence) == (Decision::Unknown, 0)));
    }
}

#[tokio::test]
async fn a_live_camera_that_falls_silent_ends_its_visit_and_a_recording_that_pauses_does_not() {
    let (_daemon, client) = daemon_of(0..6).await;
    let mut watch = Watch::after(&client, None).await;
    let (frames, mut answers) = open(&client).await;
    frames.send(frame("tape", 0, probe(50))).unwrap();
    answers.message().await.unwrap();
    frames.send(IdentifyStreamRequest { recorded: false, ..frame("door", 0, probe(51)) }).unwrap();
    assert_eq!(watch.sighting().await.camera, "door");

    frames.send(frame("tape", 1, probe(50))).unwrap();
    drop(frames);
    let tape = watch.sighting().await;
    assert_eq!((tape.camera.as_str(), tape.frames), ("tape", 2));
}

#[tokio::test]
async fn filters_select_the_same_events_when_watching_and_listing() {
    let (_daemon, client) = daemon_of(0..6).await;
    enrol(&client, "other", drawn_gallery(0..2, 0..4)).await;
    pass(&client, "door", &[0, 50]).await;
    pass(&client, "yard", &[1, 0]).await;
    let elsewhere = |frame| IdentifyStreamRequest { collection: "other".into(), ..frame };
    play(&client, visit("door", 0, 1).into_iter().map(elsewhere)).await;
    let all = sightings(&client, ListSightingsRequest::default()).await;
    assert_eq!(all.len(), 5);

    let any = SightingFilter::default;
    for (filter, expected) in [
        (SightingFilter { collection: "other".into(), ..any() }, vec![4]),
        (SightingFilter { camera: "yard".into(), ..any() }, vec![2, 3]),
        (SightingFilter { person: drawn_name(0), ..any() }, vec![0, 3]),
        (SightingFilter { decision: Decision::Unknown.into(), ..any() }, vec![1]),
        (SightingFilter { camera: "door".into(), decision: Decision::Match.into(), ..any() }, vec![0, 4]),
    ] {
        let expected: Vec<_> = expected.into_iter().map(|index| all[index].clone()).collect();
        let request =
            ListSightingsRequest { filter: Some(filter.clone()), page_size: 1, ..Default::default() };
        assert_eq!(sightings(&client, request).await, expected);
        let mut watch = Watch::new(&client, filter, Some(0)).await;
        for sighting in expected {
            assert_eq!(watch.sighting().await, sighting);
        }
    }
    let span = ListSightingsRequest { since: Some(time(1)), until: Some(time(101)), ..Default::default() };
    assert_eq!(sightings(&client, span).await, [all[1].clone(), all[3].clone()]);
}

#[tokio::test]
async fn events_survive_a_restart_and_a_subscriber_resumes_from_its_cursor() {
    let (daemon, client) = daemon_of(0..6).await;
    pass(&client, "door", &[0, 1]).await;
    let before = sightings(&client, ListSightingsRequest::default()).await;

    let daemon = daemon.restart().await;
    let client = daemon.client().await;
    let mut resumed = Watch::after(&client, Some(before[0].cursor)).await;
    let mut from_now = Watch::after(&client, None).await;
    pass(&client, "door", &[2]).await;
    assert_eq!(resumed.sighting().await, before[1]);
    let new = resumed.sighting().await;
    assert!(new.person == drawn_name(2) && new.cursor > before[1].cursor);
    assert_eq!(from_now.sighting().await, new);
}

#[tokio::test]
async fn old_events_are_dropped_and_a_subscriber_who_missed_them_is_told() {
    let (daemon, client) = daemon_of(0..6).await;
    pass(&client, "door", &[0, 1]).await;
    let old = sightings(&client, ListSightingsRequest::default()).await;
    let setup = daemon.stop().await;
    let forgetful = setup.clone().args(["--keep-sightings", "1s"]).start().await;
    let client = forgetful.client().await;
    eventually("the events are dropped", async || seen(&client).await.is_empty().then_some(())).await;
    forgetful.stop().await;

    let daemon = setup.start().await;
    let client = daemon.client().await;
    pass(&client, "door", &[2]).await;
    let mut behind = Watch::after(&client, Some(old[0].cursor)).await;
    assert_eq!(behind.event().await, Event::Gap(Gap { cursor: old[1].cursor }));
    let new = behind.sighting().await;
    assert_eq!(new.person, drawn_name(2));
    assert_eq!(Watch::after(&client, Some(old[1].cursor)).await.sighting().await, new);
    let mut ahead = Watch::after(&client, Some(1_000)).await;
    assert_eq!(ahead.event().await, Event::Gap(Gap { cursor: new.cursor }));
}

#[tokio::test]
async fn events_follow_a_rename_and_go_with_their_person() {
    let (_daemon, client) = daemon_of(0..6).await;
    pass(&client, "door", &[0, 1, 50]).await;
    try_rename(&client, &drawn_name(0), "renamed", false).await.unwrap();
    try_delete(&client, "", &drawn_name(1), false).await.unwrap();
    assert_eq!(seen(&client).await, ["renamed", ""]);
}

#[tokio::test]
async fn a_stalled_subscriber_delays_nobody_and_misses_nothing() {
    let (daemon, client) = daemon_of(0..6).await;
    label(&client, &drawn_name(0), bulky_labels()).await;
    let stalled = Watch::after(&daemon.client().await, None).await;
    let reading = Watch::after(&daemon.client().await, None).await;
    let image = probe(0);
    play(&client, (0..300).map(move |visit| frame("door", 100 * visit, image.clone()))).await;
    for mut watch in [reading, stalled] {
        for visit in 0..300 {
            assert_eq!(watch.sighting().await.sequence, 100 * visit);
        }
    }
}
