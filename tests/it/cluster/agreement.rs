//! What is done on one replica holds on all.

use std::time::{Duration, SystemTime};

use super::*;

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn a_face_enrolled_on_one_replica_is_identified_on_the_next_at_its_revision() {
    let cluster = Cluster::start().await;
    let clients = &cluster.clients().await;
    // Small chips keep the retrainings quick.
    let layout = Layout { framing: Framing::Whole.into(), width: 32, height: 40, ..Default::default() };
    let first = EnrollRequest { layout: Some(layout), ..enroll_request("", drawn_gallery(200..210, 0..5)) };
    clients[0].gallery().enroll(first).await.unwrap();

    // Neighbouring tries are of one person, so the writers also race to create them.
    let writers = (0..3).map(|writer| async move {
        for number in (writer as u64..1_000).step_by(3) {
            let (name, image) = (drawn_name(number / 5), drawn(number / 5, number % 5));
            // Now and then the model changes under the other writers.
            let retrain = if number % 100 == 0 { Retrain::Wait } else { Retrain::Later }.into();
            let request = EnrollRequest { retrain, ..enroll_request("", [(name.clone(), image.clone())]) };
            let enrolled = clients[writer].gallery().enroll(request).await.unwrap().into_inner();
            let answer =
                clients[(writer + 1) % 3].recognition().identify(at(enrolled.revision, probe(image))).await;
            let face = &answer.unwrap().into_inner().faces[0];
            assert_eq!(
                (&face.person, &face.candidates[0].face),
                (&name, &enrolled.results[0].face),
                "try {number}"
            );
        }
    });
    join_all(writers).await;
    assert!(kept_models(&clients[0], "").await.len() > 3);

    // New pictures of known people, and strangers.
    for person in (0..300).step_by(10) {
        let ask = async |client: &Client| {
            let answer = client.recognition().identify(at(LATEST, probe(drawn(person, 9)))).await.unwrap();
            (answer.metadata().get(REVISION).unwrap().clone(), answer.into_inner())
        };
        let answers = eventually("the replicas answer with no retraining in between", async || {
            let (before, answers) = (ask(&clients[0]).await.0, join_all(clients.iter().map(ask)).await);
            answers.iter().all(|(revision, _)| *revision == before).then_some(answers)
        })
        .await;
        assert_eq!([&answers[1], &answers[2]], [&answers[0]; 2]);
    }
    let everybody = people(&cluster.proxied().await, "").await;
    assert!(everybody.len() == 210 && everybody.iter().all(|person| person.faces == 5));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn a_deletion_and_a_revocation_reach_every_replica_unasked() {
    let cluster = Cluster::start().await;
    let admin = cluster.proxied().await;
    enrol(&admin, "", drawn_gallery(0..8, 0..5)).await;
    let token = create_token(&admin, "door", Scope::Identify, &[]).await;
    cluster.settle().await;
    let doors = join_all(cluster.replicas.iter().map(|replica| replica.client_as(Some(&token)))).await;
    let mut watches = Vec::new();
    for door in &doors {
        assert!(knows(door, 0).await.unwrap());
        watches.push(door.recognition().watch_matches(WatchMatchesRequest::default()).await.unwrap());
    }

    try_delete(&admin, "", &drawn_name(0), false).await.unwrap();
    for door in &doors {
        eventually("the person is not matched", async || (!knows(door, 0).await.unwrap()).then_some(()))
            .await;
        assert!(knows(door, 1).await.unwrap());
    }
    admin.admin().revoke_token(RevokeTokenRequest { name: "door".into() }).await.unwrap();
    for (door, watch) in doors.iter().zip(watches) {
        let refusal = eventually("the token is refused", async || knows(door, 1).await.err()).await;
        assert_eq!(refusal.code(), Code::Unauthenticated);
        assert_eq!(watch.into_inner().message().await.unwrap_err().code(), Code::Unauthenticated);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn a_watcher_sees_every_replicas_sightings_and_resumes_on_another() {
    let cluster = Cluster::start().await;
    let clients = cluster.clients().await;
    enrol(&clients[0], "", drawn_gallery(0..8, 0..5)).await;
    let watch = async |client: Client, after| {
        let request = WatchMatchesRequest { after, filter: None };
        client.recognition().watch_matches(request).await.unwrap().into_inner()
    };
    let next = async |events: &mut tonic::Streaming<WatchMatchesResponse>| match tokio::time::timeout(
        PATIENCE,
        events.message(),
    )
    .await
    .unwrap()
    .unwrap()
    .unwrap()
    .event
    {
        Some(watch_matches_response::Event::Sighting(sighting)) => sighting,
        other => panic!("{other:?}"),
    };
    let (mut events, mut seen) = (watch(cluster.proxied().await, None).await, Vec::new());
    for (person, client) in (0..).zip(&clients) {
        visit(client, "door", person).await;
        seen.push(next(&mut events).await);
        assert_eq!(seen.last().unwrap().person, drawn_name(person));
    }
    for client in clients {
        let mut events = watch(client, Some(seen[0].cursor)).await;
        assert_eq!([next(&mut events).await, next(&mut events).await], seen[1..]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn an_expiry_outlives_its_replica_and_is_audited_once() {
    let mut cluster = Cluster::start().await;
    let clients = cluster.clients().await;
    for (first, client) in (0..).step_by(3).zip(&clients) {
        enrol(client, "", drawn_gallery(first..first + 3, 0..5)).await;
    }
    let expiry =
        update_person_request::Expiry::ExpireTime((SystemTime::now() + Duration::from_secs(6)).into());
    let request = UpdatePersonRequest { person: drawn_name(0), expiry: Some(expiry), ..Default::default() };
    let person = clients[2].gallery().update_person(request).await.unwrap().into_inner().person.unwrap();
    cluster.replicas.remove(2).stop().await;

    for client in &clients[..2] {
        eventually("the person has expired", async || (!knows(client, 0).await.unwrap()).then_some(())).await;
        assert_eq!(people(client, "").await.len(), 8);
    }
    // Stopping writes out what one has to audit, and listing what the other has.
    cluster.replicas.remove(1).stop().await;
    let audit =
        clients[0].admin().list_audit(ListAuditRequest::default()).await.unwrap().into_inner().entries;
    let done = |action: &str| Vec::from_iter(audit.iter().filter(|entry| entry.action == action));
    assert_eq!([done("Enroll").len(), done("UpdatePerson").len(), done("Expire").len()], [3, 1, 1]);
    assert_eq!(done("Expire")[0].subjects, [person.id]);
}
