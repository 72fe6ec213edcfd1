//! The audit log says who did what, by ids alone; the daemon's own log says nothing personal or secret.

use eigenfaced::proto::*;

use super::{assert_says, gallery::*, run, wire};
use crate::support::*;

#[tokio::test]
async fn the_audit_log_tells_who_did_what_and_outlives_an_erasure_without_a_name() {
    let daemon = Daemon::start().await;
    let admin = daemon.client().await;
    let clerk = daemon.client_as(Some(&create_token(&admin, "clerk", Scope::Enroll, &[]).await)).await;
    let door = daemon.client_as(Some(&create_token(&admin, "door", Scope::Identify, &[]).await)).await;
    try_enrol(&clerk, 0..3).await.unwrap();
    let leaver = people(&admin, "").await.remove(0).id;
    train(&admin, "", classic(4)).await;
    export(&admin, &drawn_name(0)).await;
    for _ in 0..7 {
        identify(&door, "", small(0, 0)).await;
    }
    try_delete(&door, "", &drawn_name(0), false).await.unwrap_err();
    try_identify(&daemon.client_as(None).await, "", small(0, 0)).await.unwrap_err();
    try_delete(&clerk, "", &drawn_name(0), true).await.unwrap();
    create_token(&admin, "brief", Scope::Identify, &[]).await;
    revoke(&admin, "brief").await;

    let daemon = daemon.restart().await;
    let entries = audit(&daemon.client().await).await;
    let matching = |action: &'static str, token: &'static str, denied: bool| {
        entries.iter().filter(move |it| (&*it.action, &*it.token_name, it.denied) == (action, token, denied))
    };
    for (action, token, denied, count) in [
        ("CreateToken", "admin", false, 3),
        ("RevokeToken", "admin", false, 1),
        ("Train", "admin", false, 1),
        ("Identify", "door", false, 7),
        ("Identify", "", true, 1),
        ("DeletePerson", "door", true, 1),
    ] {
        assert_eq!(matching(action, token, denied).map(|it| it.count).sum::<u64>(), count, "{action}");
    }
    for (action, token) in [("Enroll", "clerk"), ("ExportPerson", "admin"), ("DeletePerson", "clerk")] {
        assert!(matching(action, token, false).any(|it| it.subjects.contains(&leaver)), "{action}");
    }
    let printed = run(daemon.cli().arg("audit")).unwrap();
    assert_says(&printed, "DeletePerson");
    assert!(!format!("{entries:?}{printed}").contains("Synthetic"));
}

#[tokio::test]
async fn hanging_up_in_the_middle_of_a_write_does_not_keep_it_out_of_the_audit_log() {
    let (daemon, client, _) = populate(Setup::new(), 0..30).await;
    let before = people(&client, "").await;
    // Some calls are dropped before their commit, some during it, and some not at all.
    for person in 0..25 {
        let moment = std::time::Duration::from_millis(person);
        let _ = tokio::time::timeout(moment, try_delete(&client, "", &drawn_name(person), false)).await;
        let _ = tokio::time::timeout(moment, try_enrol(&client, 100 + person..101 + person)).await;
    }
    eventually("every change is in the audit log", async || {
        let (after, entries) = (people(&client, "").await, audit(&client).await);
        let logged = |action: &str, person: &Person| {
            entries.iter().any(|it| it.action == action && it.subjects.contains(&person.id))
        };
        let mut deleted = before.iter().filter(|person| !after.contains(person));
        (after.iter().all(|it| logged("Enroll", it)) && deleted.all(|it| logged("DeletePerson", it)))
            .then_some(())
    })
    .await;
    drop(daemon);
}

#[tokio::test]
async fn audit_entries_and_sightings_each_go_after_their_own_retention() {
    for (flag, audit_goes) in [("--keep-audit", true), ("--keep-sightings", false)] {
        let (_daemon, client, _) = populate(Setup::new().args([flag, "1s"]), 0..4).await;
        visit(&client, "", "door", small(0, 0)).await;
        let kept = async || {
            (
                audit(&client).await.iter().any(|it| it.action == "Enroll"),
                !sightings(&client).await.is_empty(),
            )
        };
        let left =
            eventually("one log is pruned", async || Some(kept().await).filter(|it| *it != (true, true)));
        assert_eq!(left.await, (!audit_goes, audit_goes));
    }
}

#[tokio::test]
async fn the_most_talkative_log_holds_no_name_label_token_key_or_number_of_a_face() {
    let (daemon, client, _) = populate(Setup::new().args(["--log-level", "trace"]), 0..4).await;
    let (name, secret) = (drawn_name(0), create_token(&client, "t", Scope::Identify, &[]).await);
    let labels = [("Synthetic key".into(), "Synthetic value".into())].into();
    let request = UpdatePersonRequest { person: name.clone(), labels, ..Default::default() };
    client.gallery().update_person(request).await.unwrap();
    let projected = project(&client, "", small(0, 0)).await;
    visit(&client, "", "door", small(0, 0)).await;
    export(&client, &name).await;
    try_delete(&client, "", "Synthetic nobody", true).await.unwrap_err();
    let unusable = [(name.clone(), "Synthetic bytes".into()), (drawn_name(1), small(0, 0))];
    client.gallery().enroll(enroll_request("", unusable)).await.unwrap();
    wire::post(&client, "Recognition/Verify?person=Synthetic%200", "image/png", wire::whole(small(0, 0)))
        .await;
    wire::post(&client, "Gallery/GetPerson", wire::JSON, wire::whole(r#"{"Synthetic": 1}"#)).await;
    wire::grpc(&client, "Gallery/GetPerson", wire::whole(b"\0\0\0\0\x09Synthetic".as_slice())).await;
    for token in [&*secret, "Synthetic-token"] {
        try_delete(&daemon.client_as(Some(token)).await, "", &name, true).await.unwrap_err();
    }
    try_delete(&client, "", &name, true).await.unwrap();

    let (log, key) = (daemon.log(), std::fs::read_to_string(daemon.setup.data.join("master.key")).unwrap());
    assert_says(&log, r#""level":"DEBUG""#);
    let numbers = [projected.weights[0], projected.template[0]].map(|number| number.to_string());
    for private in
        ["Synthetic", "PNG", &secret[4..], &daemon.admin_token[4..], key.trim(), &numbers[0], &numbers[1]]
    {
        assert!(!log.contains(private), "the log holds {private}");
    }
}
