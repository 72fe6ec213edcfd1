//! Enroll: what becomes of each picture, and the advice that comes back.

use super::*;

fn outcomes(response: &EnrollResponse) -> Vec<(Outcome, &str)> {
    response.results.iter().map(|result| (result.outcome(), result.reason.as_str())).collect()
}

fn of(person: &str, images: impl IntoIterator<Item = Bytes>) -> Vec<(String, Bytes)> {
    images.into_iter().map(|image| (person.into(), image)).collect()
}

async fn face_ids(client: &Client, person: &str) -> Vec<String> {
    faces_of(client, person).await.into_iter().map(|face| face.id).collect()
}

const ADDED: (Outcome, &str) = (Outcome::Added, "");
const AGAIN: (Outcome, &str) = (Outcome::AlreadyEnrolled, "");

#[tokio::test]
async fn each_picture_is_reported_on_and_a_bad_one_stops_no_other() {
    let (_daemon, client) = daemon_of(0..0).await;
    let pictures = [of("a", [drawn(0, 0), "<html>".into(), drawn(0, 1)]), of("", [drawn(1, 0)])].concat();
    let response = submit(&client, enroll_request("", pictures)).await;
    assert_eq!(
        outcomes(&response),
        [ADDED, (Outcome::Refused, "IMAGE_FORMAT"), ADDED, (Outcome::Refused, "INVALID")]
    );
    assert!(response.results[3].error.contains("name is missing"));
    let collection = response.collection.unwrap();
    assert_eq!((collection.name.as_str(), collection.people, collection.faces), ("default", 1, 2));
    assert_eq!(identify(&client, "", probe(0)).await.person, "a");
}

#[tokio::test]
async fn a_call_with_no_usable_picture_creates_nothing() {
    let (_daemon, client) = daemon_of(0..0).await;
    let response = submit(&client, enroll_request("new", of("a", [Bytes::new()]))).await;
    assert_eq!(outcomes(&response), [(Outcome::Refused, "IMAGE_EMPTY")]);
    assert!(!response.created && response.collection.is_none());
    refused(client.gallery().enroll(enroll_request("new", [])).await, "INVALID");
    refused(try_identify(&client, "new", probe(0)).await, "NOT_FOUND");
}

#[tokio::test]
async fn the_same_chip_keeps_its_id_and_its_one_name() {
    let (daemon, client) = daemon_of(0..0).await;
    let pictures = [of("a", [drawn(0, 0), drawn(0, 0)]), of("b", [drawn(0, 0)])].concat();
    let first = submit(&client, enroll_request("", pictures.clone())).await;
    assert_eq!(outcomes(&first), [ADDED, AGAIN, (Outcome::Refused, "FACE_TAKEN")]);
    assert!(first.results[2].error.contains("\"a\""));

    let daemon = daemon.restart().await;
    let client = daemon.client().await;
    let in_another_format = png(decode(&drawn(0, 0)).into_rgba16());
    let second = submit(&client, enroll_request("", [pictures, of("a", [in_another_format])].concat())).await;
    assert_eq!(outcomes(&second), [AGAIN, AGAIN, (Outcome::Refused, "FACE_TAKEN"), AGAIN]);
    let id = &first.results[0].face;
    assert!([&first.results[1], &second.results[0], &second.results[3]].iter().all(|it| it.face == *id));
    assert_eq!(second.collection, first.collection);
}

#[tokio::test]
async fn replace_keeps_the_pictures_that_stay_and_erases_the_rest() {
    let (_daemon, client) = daemon_of(0..2).await;
    let (name, others) = (drawn_name(0), face_ids(&client, &drawn_name(1)).await);
    let request = enroll_request("", of(&name, [drawn(0, 0), drawn(7, 0), drawn(7, 1)]));
    let response = submit(&client, EnrollRequest { replace: true, ..request }).await;
    assert_eq!((outcomes(&response), response.replaced), (vec![AGAIN, ADDED, ADDED], 3));

    let mut expected: Vec<_> = response.results.into_iter().map(|result| result.face).collect();
    expected.sort();
    assert_eq!(face_ids(&client, &name).await, expected);
    assert_eq!(face_ids(&client, &drawn_name(1)).await, others);
    assert_eq!(identify(&client, "", probe(7)).await.person, name);
}

#[tokio::test]
async fn replace_leaves_a_person_unchanged_if_one_of_their_pictures_is_refused() {
    let (_daemon, client) = daemon_of(0..2).await;
    let before = face_ids(&client, &drawn_name(0)).await;
    let pictures = [of(&drawn_name(0), [drawn(0, 8), Bytes::new()]), of(&drawn_name(1), [drawn(1, 8)])];
    let request = EnrollRequest { replace: true, ..enroll_request("", pictures.concat()) };
    assert_eq!(
        outcomes(&submit(&client, request).await),
        [(Outcome::Refused, "REPLACE_ABANDONED"), (Outcome::Refused, "IMAGE_EMPTY"), ADDED]
    );
    assert_eq!(face_ids(&client, &drawn_name(0)).await, before);
    assert_eq!(face_ids(&client, &drawn_name(1)).await.len(), 1);
}

#[tokio::test]
async fn the_reply_names_people_who_need_more_pictures() {
    let (_daemon, client) = daemon_of(0..1).await;
    let pictures = [drawn_gallery(1..2, 0..1), drawn_gallery(2..3, 0..5), drawn_gallery(0..1, 4..5)];
    assert_eq!(enrol(&client, "", pictures.concat()).await.need_more_pictures, [drawn_name(1)]);
}

#[tokio::test]
async fn a_mislabelled_face_is_flagged_before_and_after_retraining_until_it_is_moved() {
    let (_daemon, client) = daemon_of(0..0).await;
    let clean = enrol(&client, "", drawn_gallery(0..15, 0..4)).await;
    assert!(clean.results.iter().all(|result| result.resembles.is_empty()));
    let response = enrol(&client, "", of(&drawn_name(1), [drawn(1, 8), drawn(2, 8)])).await;
    assert_eq!([&response.results[0].resembles, &response.results[1].resembles], ["", &drawn_name(2)]);

    let face = response.results[1].face.clone();
    let flagged = async |request| {
        let faces = faces(&client, request).await.into_iter();
        faces.filter(|it| !it.resembles.is_empty()).map(|it| (it.id, it.resembles)).collect::<Vec<_>>()
    };
    let of_person = ListFacesRequest { person: drawn_name(1), ..Default::default() };
    let of_all = ListFacesRequest { mislabelled: true, ..Default::default() };
    for _ in 0..2 {
        assert_eq!(flagged(of_person.clone()).await, [(face.clone(), drawn_name(2))]);
        assert_eq!(flagged(of_all.clone()).await, [(face.clone(), drawn_name(2))]);
        train(&client, "", Settings::default()).await;
    }
    let request = MoveFaceRequest { face, person: drawn_name(2), ..Default::default() };
    client.gallery().move_face(request).await.unwrap();
    assert_eq!(flagged(of_all).await, []);
}

#[tokio::test]
async fn a_mislabel_in_the_first_batch_is_flagged() {
    let (_daemon, client) = daemon_of(0..0).await;
    let pictures = [of(&drawn_name(1), [drawn(2, 8)]), drawn_gallery(0..6, 0..4)].concat();
    let results = enrol(&client, "", pictures).await.results;
    assert_eq!(results[0].resembles, drawn_name(2));
    assert!(results[1..].iter().all(|result| result.resembles.is_empty()));
}

#[tokio::test]
async fn small_grey_crops_of_one_size_make_a_whole_collection_and_the_reply_says_so() {
    let (_daemon, client) = daemon_of(0..0).await;
    let grey_as_rgb = png(decode(&resized(&drawn(0, 0), 60, 70)).into_rgb8());
    let pictures = of("a", [Bytes::new(), grey_as_rgb, resized(&drawn(0, 1), 60, 70)]);
    let response = submit(&client, enroll_request("", pictures)).await;
    assert!(response.created);
    assert_noted(&response.notes, "whole framing");
    assert_noted(&response.notes, "collections create");
    assert_eq!(response.collection.unwrap().layout, Some(layout(Framing::Whole, [60, 70], Color::Grey)));

    let later = enrol(&client, "", of("a", [tinted(0, 2)])).await;
    assert!(!later.created && later.notes.is_empty());
    assert_eq!(identify(&client, "", resized(&probe(0), 276, 336)).await.person, "a");
}

#[tokio::test]
async fn without_the_detector_photos_fail_with_what_to_fetch_and_crops_still_work() {
    let (daemon, client) = daemon_of(0..1).await;
    let result = client.gallery().enroll(enroll_request("photos", of("a", [tinted(0, 0)]))).await;
    let message = refused(result, "DETECTOR_UNAVAILABLE");
    for words in ["face_detection_yunet_2023mar.onnx", "--detector", daemon.setup.scratch().to_str().unwrap()]
    {
        assert!(message.contains(words), "{message}");
    }
    refused(try_identify(&client, "photos", probe(0)).await, "NOT_FOUND");
    assert_eq!(identify(&client, "", probe(0)).await.decision(), Decision::Match);
}

#[tokio::test]
async fn a_collection_of_crops_neither_matches_nor_enrols_a_scene() {
    let (_daemon, client) = daemon_of(0..3).await;
    // Enrolling a crop at a higher resolution does not make it a collection of scenes.
    enrol(&client, "", of(&drawn_name(1), [resized(&drawn(1, 7), 276, 336)])).await;
    // Squeezed into a chip, this would be a match.
    let scene = resized(&probe(0), 640, 480);
    let answer = try_identify(&client, "", scene.clone()).await.unwrap();
    assert_ne!(answer.faces[0].decision(), Decision::Match);
    assert_noted(&answer.notes, "--framing detect");
    assert_ne!(try_verify(&client, &drawn_name(0), scene.clone()).await.unwrap().decision(), Decision::Match);
    let response = submit(&client, enroll_request("", of("a", [scene]))).await;
    assert_eq!(outcomes(&response), [(Outcome::Refused, "SCENE")]);
}

#[tokio::test]
async fn a_whole_collection_of_scenes_works_as_any_other() {
    let (_daemon, client) = daemon_of(0..0).await;
    try_create(&client, "", layout(Framing::Whole, [0, 0], Color::Grey)).await.unwrap();
    for person in 0..2 {
        let scenes = (0..3).map(|shot| resized(&drawn(person, shot), 640, 480));
        enrol(&client, "", of(&drawn_name(person), scenes)).await;
    }
    let answer = try_identify(&client, "", resized(&probe(1), 640, 480)).await.unwrap();
    assert_eq!((&answer.faces[0].person, answer.notes), (&drawn_name(1), vec![]));
}
