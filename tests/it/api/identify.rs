//! Identify and Verify, and the threshold that decides them.

use eigenfaced::proto::settings::{Keep, Strictness};

use super::*;
use crate::images::files;

fn strictness(strictness: Strictness) -> Settings {
    Settings { strictness: Some(strictness), ..Default::default() }
}

async fn ask(
    client: &Client,
    image: Bytes,
    top: u32,
    threshold: Option<f32>,
) -> Result<IdentifiedFace, Status> {
    let request = IdentifyRequest { image, top, threshold, ..Default::default() };
    Ok(client.recognition().identify(request).await?.into_inner().faces.remove(0))
}

#[tokio::test]
async fn a_known_face_is_named_with_its_labels_and_a_stranger_is_not() {
    let (_daemon, client) = daemon_of(0..6).await;
    label(&client, &drawn_name(2), labels([("desk", "4")])).await;
    let known = identify(&client, "", probe(2)).await;
    assert_eq!((known.decision(), &known.person), (Decision::Match, &drawn_name(2)));
    assert_eq!((known.labels, known.r#box), (labels([("desk", "4")]), None));
    assert!(known.candidates[0].distance < known.threshold && known.residual > 0.0);

    let stranger = identify(&client, "", probe(50)).await;
    assert_eq!((stranger.decision(), stranger.person.as_str()), (Decision::Unknown, ""));
    assert!(stranger.labels.is_empty() && stranger.candidates[0].distance >= stranger.threshold);
}

#[tokio::test]
async fn candidates_are_one_for_each_person_nearest_first_with_the_face_that_matched() {
    let (_daemon, client) = daemon_of(0..0).await;
    let enrolled = enrol(&client, "", drawn_gallery(0..6, 0..4)).await.results;
    let all = ask(&client, drawn(3, 2), 100, None).await.unwrap().candidates;
    assert!(all.is_sorted_by_key(|candidate| candidate.distance) && all[0].distance < 1e-2);
    assert_eq!(all[0].face, enrolled[3 * 4 + 2].face);
    let mut names: Vec<_> = all.iter().map(|candidate| candidate.person.clone()).collect();
    names.sort();
    assert_eq!(names, (0..6).map(drawn_name).collect::<Vec<_>>());

    assert_eq!(ask(&client, drawn(3, 2), 0, None).await.unwrap().candidates, all[..3]);
    assert!(refused(ask(&client, probe(0), 101, None).await, "LIMIT").contains("100"));
}

#[tokio::test]
async fn a_requests_own_threshold_is_strict_and_lasts_for_that_call() {
    let (_daemon, client) = daemon_of(0..6).await;
    let usual = identify(&client, "", probe(2)).await;
    let distance = usual.candidates[0].distance;
    for (threshold, decision) in [(distance, Decision::Unknown), (distance.next_up(), Decision::Match)] {
        let face = ask(&client, probe(2), 1, Some(threshold)).await.unwrap();
        assert_eq!((face.decision(), face.threshold), (decision, threshold));
    }
    for bad in [-1.0, f32::NAN, f32::INFINITY] {
        refused(ask(&client, probe(2), 1, Some(bad)).await, "INVALID");
    }
    assert_eq!(identify(&client, "", probe(2)).await, usual);
}

#[tokio::test]
async fn verify_compares_with_the_named_person_alone() {
    let (_daemon, client) = daemon_of(0..6).await;
    for candidate in identify(&client, "", probe(2)).await.candidates {
        let answer = try_verify(&client, &candidate.person, probe(2)).await.unwrap();
        assert_eq!(answer.decision() == Decision::Match, candidate.person == drawn_name(2));
        assert!(answer.face == candidate.face && (answer.distance - candidate.distance).abs() < 1e-5);
    }
    let strict =
        VerifyRequest { person: drawn_name(2), image: probe(2), threshold: Some(0.0), ..Default::default() };
    assert_eq!(client.recognition().verify(strict).await.unwrap().into_inner().decision(), Decision::Unknown);
    refused(try_verify(&client, "nobody", probe(2)).await, "NOT_FOUND");
}

#[tokio::test]
async fn an_empty_collection_answers_unknown() {
    let (_daemon, client) = daemon_of(0..0).await;
    try_create(&client, "new", layout(Framing::Whole, [0, 0], Color::Grey)).await.unwrap();
    enrol(&client, "emptied", drawn_gallery(0..1, 0..2)).await;
    try_delete(&client, "emptied", &drawn_name(0), false).await.unwrap();
    for collection in ["", "new", "emptied"] {
        let answer = try_identify(&client, collection, drawn(0, 0)).await.unwrap();
        assert_eq!((answer.faces[0].decision(), answer.model.as_str()), (Decision::Unknown, ""));
        assert_noted(&answer.notes, "Nobody is enrolled");
        refused(try_project(&client, collection, drawn(0, 0)).await, "NO_MODEL");
        refused(try_train(&client, collection, Settings::default()).await, "NO_MODEL");
        refused(try_identify(&client, collection, Bytes::new()).await, "IMAGE_EMPTY");
    }
    refused(try_identify(&client, "misspelt", drawn(0, 0)).await, "NOT_FOUND");
}

#[tokio::test]
async fn noise_is_not_a_face() {
    let (_daemon, client) = daemon_of(0..6).await;
    let mut random = fastrand::Rng::with_seed(1);
    let noise = png(image::GrayImage::from_fn(92, 112, |_, _| [random.u8(..)].into()));
    assert_eq!(ask(&client, noise, 1, Some(1e9)).await.unwrap().decision(), Decision::NotAFace);
}

#[tokio::test]
async fn the_users_threshold_stays_across_retraining_and_restarts() {
    let (daemon, client) = daemon_of(0..6).await;
    let first = train(&client, "", strictness(Strictness::Threshold(0.125))).await;
    assert!(first.false_match_rate.is_some());
    enrol(&client, "", drawn_gallery(6..12, 0..4)).await;
    assert_ne!(current_model(&client, "").await.id, first.id);
    try_delete(&client, "", &drawn_name(0), true).await.unwrap();
    train(&client, "", keep(Keep::Components(5))).await;

    let daemon = daemon.restart().await;
    let client = daemon.client().await;
    assert_eq!(current_model(&client, "").await.threshold_source(), ThresholdSource::User);
    assert_eq!(identify(&client, "", probe(1)).await.threshold, 0.125);
}

#[tokio::test]
async fn changing_the_matcher_or_the_standardising_drops_the_users_threshold_and_says_so() {
    let (_daemon, client) = daemon_of(0..6).await;
    let standardised = Settings { standardize: Standardize::Image.into(), ..Default::default() };
    for change in [classic(10), standardised] {
        train(&client, "", strictness(Strictness::Threshold(0.125))).await;
        let result = try_train(&client, "", change).await.unwrap();
        assert_noted(&result.notes, "threshold of 0.125 was dropped");
        assert_ne!(result.model.unwrap().threshold_source(), ThresholdSource::User);
    }
    let both = Settings { matcher: Matcher::Robust.into(), ..strictness(Strictness::Threshold(0.5)) };
    assert_eq!(train(&client, "", both).await.threshold, 0.5);
}

#[tokio::test]
async fn a_calibrated_threshold_follows_the_rate_and_tightens_as_people_are_enrolled() {
    let (_daemon, client) = daemon_of(0..2).await;
    assert_eq!(current_model(&client, "").await.threshold_source(), ThresholdSource::BuiltIn);
    enrol(&client, "", drawn_gallery(2..30, 0..3)).await;
    for matcher in [Matcher::Classic, Matcher::Robust] {
        let mut thresholds = Vec::new();
        for rate in [0.001, 0.01, 0.1] {
            let settings =
                Settings { matcher: matcher.into(), ..strictness(Strictness::FalseMatchRate(rate)) };
            let model = train(&client, "", settings).await;
            assert_eq!(model.threshold_source(), ThresholdSource::Calibrated);
            assert!(model.false_match_rate.unwrap() <= rate && !model.threshold_explanation.is_empty());
            thresholds.push(model.threshold);
        }
        assert!(thresholds.is_sorted_by(|a, b| a < b), "{matcher:?}: {thresholds:?}");
    }
    let before = current_model(&client, "").await;
    enrol(&client, "", drawn_gallery(30..33, 0..1)).await;
    let after = current_model(&client, "").await;
    assert!(after.id == before.id && after.threshold < before.threshold);
    assert_eq!(identify(&client, "", probe(0)).await.threshold, after.threshold);
}

#[tokio::test]
async fn one_picture_is_enough_for_robust_and_classic_says_why_it_is_not() {
    let (_daemon, client) = daemon_of(0..0).await;
    enrol(&client, "", drawn_gallery(0..1, 0..1)).await;
    assert_eq!(identify(&client, "", probe(0)).await.person, drawn_name(0));
    assert_eq!(identify(&client, "", probe(1)).await.decision(), Decision::Unknown);

    assert_eq!(train(&client, "", classic(1)).await.threshold_source(), ThresholdSource::None);
    assert_noted(&try_identify(&client, "", probe(0)).await.unwrap().notes, "Nobody is matched");
    assert_ne!(ask(&client, probe(1), 1, Some(1e9)).await.unwrap().decision(), Decision::Match);
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn one_face_is_matched_however_it_is_saved_and_other_files_are_answered_or_explained() {
    let (_daemon, client) = daemon_of(0..0).await;
    let others = |(name, files): (String, Vec<std::path::PathBuf>)| {
        files
            .into_iter()
            .filter(|file| !file.ends_with("s5/7.pgm"))
            .map(move |file| (name.clone(), read(file)))
    };
    let enrolled = enrol(&client, "", face_set("orl").into_iter().flat_map(others)).await;
    assert_eq!(enrolled.collection.unwrap().faces, 399);
    for file in files("inputs/same-face") {
        assert_eq!(identify(&client, "", read(&file)).await.person, "s5", "{file:?}");
    }

    let causes = ["too large", "too small", "empty", "not an image", "cut off", "cut off", "blank"];
    assert_eq!(files("inputs/refused").len(), causes.len());
    for (file, cause) in files("inputs/refused").iter().zip(causes) {
        let status = try_identify(&client, "", read(file)).await.unwrap_err();
        assert!(
            status.code() == tonic::Code::InvalidArgument && status.message().contains(cause),
            "{status}"
        );
    }
    for file in [files("inputs/jpeg"), files("inputs/pngsuite")].concat() {
        if let Err(status) = try_identify(&client, "", read(&file)).await {
            let rare = file.ends_with("testimgari.jpg") || file.ends_with("testorig12.jpg");
            let allowed = if rare { &["IMAGE_FORMAT"][..] } else { &["IMAGE_TINY", "IMAGE_BLANK"] };
            assert!(allowed.contains(&reason(&status).as_str()), "{file:?}: {status}");
        }
    }
}
