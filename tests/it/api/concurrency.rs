//! Answers while the gallery and its model change under them.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
};

use futures_util::future::join_all;

use super::*;

const RESIDENTS: u64 = 8;

/// The distance from a probe to one face depends on the model alone, so it gives a mixture away.
#[tokio::test]
async fn sixteen_clients_get_no_error_or_mixed_answer_while_others_enrol_delete_and_retrain() {
    let (daemon, client) = daemon_of(0..RESIDENTS).await;
    let (done, answers) = (Cell::new(false), RefCell::new(HashMap::new()));
    let ask = async |person: u64| {
        let (client, image) = (daemon.client().await, drawn(person, 0));
        let (other, mut residuals) = (probe(person), HashMap::new());
        while !done.get() {
            let own = identify(&client, "", image.clone()).await;
            assert_eq!(own.person, drawn_name(person));
            assert!(own.candidates[0].distance < 1e-2 * own.candidates[1].distance);

            let answer = try_identify(&client, "", other.clone()).await.unwrap();
            let (face, model) = (&answer.faces[0], answer.model.clone());
            assert_eq!(face.candidates[0].person, drawn_name(person));
            assert_eq!(*residuals.entry(model.clone()).or_insert(face.residual), face.residual);
            let nearest = face.candidates[0].clone();
            assert_eq!(*answers.borrow_mut().entry((model, person)).or_insert(nearest.clone()), nearest);
            // Training yields to requests, so it would crawl if they left it no time at all.
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    let come_and_go = async |first: u64| {
        for person in first..first + 4 {
            enrol(&client, "", drawn_gallery(person..person + 1, 0..3)).await;
            assert_eq!(identify(&client, "", drawn(person, 0)).await.person, drawn_name(person));
            if person % 2 == 1 {
                try_delete(&client, "", &drawn_name(person), false).await.unwrap();
                assert_ne!(identify(&client, "", drawn(person, 0)).await.person, drawn_name(person));
            }
        }
    };
    let retrain = async {
        for matcher in [Matcher::Classic, Matcher::Robust].repeat(3) {
            train(&client, "", Settings { matcher: matcher.into(), ..Default::default() }).await;
        }
    };
    let change = async {
        tokio::join!(come_and_go(100), come_and_go(200), retrain);
        done.set(true);
    };
    tokio::join!(join_all((0..16).map(|client| ask(client % RESIDENTS))), change);
    assert!(answers.borrow().len() > 2 * RESIDENTS as usize, "the clients saw few models");

    let stayed: Vec<u64> = (0..RESIDENTS).chain([100, 102, 200, 202]).collect();
    assert_eq!(people(&client, "").await.len(), stayed.len());
    train(&client, "", Settings::default()).await;
    let ask_all = async |client: Client| {
        let asked = stayed.iter().map(|&person| try_identify(&client, "", probe(person)));
        join_all(asked).await.into_iter().map(Result::unwrap).collect::<Vec<_>>()
    };
    let before = ask_all(client).await;
    let daemon = daemon.restart().await;
    assert_eq!(ask_all(daemon.client().await).await, before);
}

#[tokio::test]
async fn first_enrolments_that_race_make_one_collection_with_all_their_faces() {
    let (_daemon, client) = daemon_of(0..0).await;
    let sized = |person| [(drawn_name(person), resized(&drawn(person, 0), 90 + person as u32, 112))];
    let responses = join_all((0..8).map(|person| enrol(&client, "", sized(person)))).await;
    assert_eq!(responses.iter().filter(|response| response.created).count(), 1);
    for (name, image) in (0..8).flat_map(sized) {
        assert_eq!(identify(&client, "", image).await.person, name);
    }
}

#[tokio::test]
async fn a_training_whose_caller_hangs_up_holds_up_no_other() {
    let (_daemon, client) = daemon_of(0..30).await;
    let mut events = client.models().train(TrainRequest::default()).await.unwrap().into_inner();
    events.message().await.unwrap();
    drop(events);
    let model = train(&client, "", classic(5)).await;
    assert_eq!(try_identify(&client, "", probe(0)).await.unwrap().model, model.id);
}
