//! Training, automatic retraining, kept models and rollback.

use eigenfaced::proto::{
    settings::{Keep, Strictness},
    train_response::Event,
};

use super::*;

async fn kept(client: &Client) -> Vec<String> {
    let models = client.models().list_models(ListModelsRequest::default()).await.unwrap().into_inner().models;
    models.into_iter().map(|model| model.id).collect()
}

async fn try_rollback(client: &Client, model: &str) -> Result<RollbackResponse, Status> {
    let request = RollbackRequest { model: model.into(), ..Default::default() };
    Ok(client.models().rollback(request).await?.into_inner())
}

#[tokio::test]
async fn train_reports_progress_and_then_the_model_that_answers() {
    let (_daemon, client) = daemon_of(0..10).await;
    let request = TrainRequest { settings: Some(classic(100)), ..Default::default() };
    let mut events = client.models().train(request).await.unwrap().into_inner();
    let mut fractions = Vec::new();
    let result = loop {
        match events.message().await.unwrap().unwrap().event.unwrap() {
            Event::Progress(progress) => fractions.push(progress.fraction),
            Event::Result(result) => break result,
        }
    };
    assert!(
        !fractions.is_empty() && fractions.is_sorted() && fractions.last() <= Some(&1.0),
        "{fractions:?}"
    );
    assert_noted(&result.notes, "39 of the 100");
    let model = result.model.unwrap();
    assert_eq!((model.components, model.people, model.faces, model.variance.len()), (39, 10, 40, 39));
    assert_eq!(try_identify(&client, "", probe(0)).await.unwrap().model, model.id);
}

#[tokio::test]
async fn bad_settings_are_refused_with_their_range_and_change_nothing() {
    let (_daemon, client) = daemon_of(0..2).await;
    let before = current_model(&client, "").await;
    let strict = |strictness| Settings { strictness: Some(strictness), ..Default::default() };
    for settings in [
        keep(Keep::Components(0)),
        keep(Keep::MaxLoss(5.0)),
        keep(Keep::Variance(f64::NAN)),
        strict(Strictness::Threshold(-1.0)),
        strict(Strictness::FalseMatchRate(1.0)),
    ] {
        assert!(refused(try_train(&client, "", settings).await, "INVALID").contains("must be"));
    }
    assert_eq!(current_model(&client, "").await, before);
}

#[tokio::test]
async fn an_enrolment_that_makes_the_model_stale_retrains_with_the_last_settings() {
    let (_daemon, client) = daemon_of(0..10).await;
    let first = train(&client, "", classic(7)).await;
    let one_more = enrol(&client, "", drawn_gallery(10..11, 0..1)).await;
    assert_eq!(one_more.collection.unwrap().model, first.id);
    assert_eq!(identify(&client, "", drawn(10, 0)).await.person, drawn_name(10));

    let many_more = enrol(&client, "", drawn_gallery(11..14, 0..4)).await;
    let second = current_model(&client, "").await;
    assert_eq!((&second.id, second.faces), (&many_more.collection.unwrap().model, 53));
    assert_eq!(second.settings, first.settings);

    let reset = TrainRequest { reset: true, ..Default::default() };
    let mut events = client.models().train(reset).await.unwrap().into_inner();
    while events.message().await.unwrap().is_some() {}
    let third = current_model(&client, "").await;
    assert_eq!((third.settings.unwrap().matcher(), third.components), (Matcher::Robust, 52));
}

#[tokio::test]
async fn beyond_500_faces_retraining_runs_in_the_background() {
    let (_daemon, client) = daemon_of(0..2).await;
    let first = current_model(&client, "").await.id;
    let response = enrol(&client, "", drawn_gallery(2..127, 0..4)).await;
    assert_eq!(response.collection.unwrap().faces, 508);
    assert_eq!(identify(&client, "", drawn(100, 0)).await.person, drawn_name(100));
    let retrained = async || Some(current_model(&client, "").await).filter(|model| model.id != first);
    assert_eq!(eventually("the model is replaced", retrained).await.faces, 508);
}

#[tokio::test]
async fn a_bulk_enrolment_can_put_off_retraining_until_its_last_call() {
    let (_daemon, client) = daemon_of(0..2).await;
    for (people, retrain, fitted) in [(2..4, Retrain::Later, 8), (4..6, Retrain::Unspecified, 24)] {
        let request = enroll_request("", drawn_gallery(people, 0..4));
        submit(&client, EnrollRequest { retrain: retrain.into(), ..request }).await;
        assert_eq!(current_model(&client, "").await.faces, fitted);
    }
}

#[tokio::test]
async fn weights_rebuild_their_face_for_as_long_as_their_model_is_kept() {
    let (daemon, client) = daemon_of(0..3).await;
    let projected = try_project(&client, "", probe(0)).await.unwrap();
    let picture = try_reconstruct(&client, weights(&projected), None).await.unwrap();
    assert_eq!((&picture.model, picture.error), (&projected.model, None));
    let mut ids = vec![projected.model.clone()];
    for components in 1..=4 {
        ids.insert(0, train(&client, "", classic(components)).await.id);
    }

    let daemon = daemon.restart().await;
    let client = daemon.client().await;
    assert_eq!(kept(&client).await, ids);
    assert_eq!(try_reconstruct(&client, weights(&projected), None).await.unwrap(), picture);
    train(&client, "", classic(5)).await;
    refused(try_reconstruct(&client, weights(&projected), None).await, "MODEL_GONE");
    refused(try_rollback(&client, &projected.model).await, "NOT_FOUND");
}

#[tokio::test]
async fn rollback_brings_back_the_old_answers_and_pins_the_model_until_train() {
    let (daemon, client) = daemon_of(0..6).await;
    refused(try_rollback(&client, "").await, "UNSUITABLE");
    let before = try_identify(&client, "", probe(1)).await.unwrap();
    train(&client, "", classic(5)).await;
    assert_noted(&try_rollback(&client, "").await.unwrap().notes, "pinned");
    assert_eq!(try_identify(&client, "", probe(1)).await.unwrap(), before);

    let daemon = daemon.restart().await;
    let client = daemon.client().await;
    assert_noted(&enrol(&client, "", drawn_gallery(6..12, 0..4)).await.notes, "pinned");
    let model = current_model(&client, "").await;
    assert!(model.pinned && model.id == before.model);
    assert_eq!(identify(&client, "", probe(11)).await.person, drawn_name(11));

    let trained = train(&client, "", Settings::default()).await;
    assert_eq!((trained.pinned, trained.settings.unwrap().matcher()), (false, Matcher::Robust));
}

#[tokio::test]
async fn rollback_loses_no_enrolment_and_a_pin_yields_only_to_erasing_a_face_that_the_model_saw() {
    let (_daemon, client) = daemon_of(0..3).await;
    let old = current_model(&client, "").await.id;
    enrol(&client, "", drawn_gallery(3..6, 0..4)).await;
    try_rollback(&client, &old).await.unwrap();
    assert_eq!(identify(&client, "", probe(5)).await.person, drawn_name(5));

    assert!(try_delete(&client, "", &drawn_name(5), true).await.unwrap().notes.is_empty());
    assert_eq!(kept(&client).await, std::slice::from_ref(&old));

    assert_noted(&try_delete(&client, "", &drawn_name(0), true).await.unwrap().notes, "pinned");
    let model = current_model(&client, "").await;
    assert_eq!((model.pinned, model.faces, kept(&client).await), (false, 16, vec![model.id]));
}

#[tokio::test]
async fn a_deletion_stops_matching_at_once_and_the_models_that_saw_it_go_unasked() {
    let (_daemon, client) = daemon_of(0..6).await;
    train(&client, "", Settings::default()).await;
    let projected = try_project(&client, "", drawn(0, 0)).await.unwrap();
    try_delete(&client, "", &drawn_name(0), false).await.unwrap();
    let face = identify(&client, "", drawn(0, 0)).await;
    assert!(face.candidates.iter().all(|candidate| candidate.person != drawn_name(0)));

    let refitted = async || Some(current_model(&client, "").await).filter(|model| model.faces == 20);
    assert_eq!([eventually("the model is refitted", refitted).await.id], *kept(&client).await);
    refused(try_reconstruct(&client, weights(&projected), None).await, "MODEL_GONE");
}

#[tokio::test]
async fn eigenfaces_come_in_pages_of_pictures_that_span_the_grey_levels() {
    let (_daemon, client) = daemon_of(0..2).await;
    let mut request = GetModelImagesRequest { page_size: 4, ..Default::default() };
    for count in [4, 3] {
        let page = client.models().get_model_images(request.clone()).await.unwrap().into_inner();
        assert_eq!(page.eigenfaces.len(), count);
        for pixels in page.eigenfaces.iter().map(|png| decode(png).into_bytes()) {
            assert!(pixels.len() == 92 * 112 && pixels.contains(&0) && pixels.contains(&255));
        }
        request.page_token = page.next_page_token;
    }
    assert_eq!(request.page_token, "");
}
