//! A full disk gives a clear error, reads go on, and writes resume when there is room, with no restart.

use eigenfaced::client::Client;
use tonic::{Code, Status};

use super::{assert_says, disk::Disk, gallery::*, logged_errors};
use crate::support::*;

#[track_caller]
fn assert_full(status: &Status) {
    assert_eq!((status.code(), &*reason(status)), (Code::ResourceExhausted, "DISK_FULL"), "{status}");
    assert_says(status.message(), "disk is full");
}

async fn assert_reads_go_on(client: &Client, face: &str) {
    assert_eq!(identify(client, "", small(0, 0)).await.person, drawn_name(0));
    assert!(try_chip(client, face).await.unwrap() == chip(0, 0));
    assert!(names(client).await.contains(&drawn_name(0)));
}

async fn assert_writes_resume(daemon: Daemon, mut expected: Vec<String>) {
    let client = daemon.client().await;
    eventually("writes resume", async || try_enrol(&client, 100..101).await.ok()).await;
    train(&client, "", classic(5)).await;
    expected.push(drawn_name(100));
    expected.sort();
    assert_eq!(names(&client).await, expected);

    let daemon = daemon.kill().start().await;
    assert_eq!(names(&daemon.client().await).await, expected);
    assert_eq!(logged_errors(&daemon), [""; 0]);
}

#[tokio::test]
#[ignore = "needs root, for a loop mount"]
async fn a_full_disk_refuses_writes_until_there_is_room() {
    let disk = Disk::new(48);
    let (daemon, client, faces) = populate(Setup::new().data(disk.root.join("data")), 0..4).await;
    let (before, entries) = (names(&client).await, audit(&client).await);

    disk.fill();
    assert_full(&try_enrol(&client, 4..5).await.unwrap_err());
    assert_full(&try_train(&client, "", classic(3)).await.unwrap_err());
    assert_reads_go_on(&client, &faces[0].face).await;
    assert_eq!(audit(&client).await, entries);

    disk.make_room();
    assert_writes_resume(daemon, before).await;
}

/// Deletions skip the check for room, so they reach sled, which refuses all work after a failed write.
#[tokio::test]
#[ignore = "needs root, for a loop mount"]
async fn sled_is_reopened_after_it_has_itself_found_the_disk_full() {
    let disk = Disk::new(48);
    let (daemon, client, faces) = populate(Setup::new().data(disk.root.join("data")), 0..40).await;
    let mut doomed = (1..40).map(drawn_name);
    for _ in 0..3 {
        let (refused, status) = loop {
            let name = doomed.next().expect("sled runs out of room");
            disk.fill();
            if let Err(status) = try_delete(&client, "", &name, false).await {
                break (name, status);
            }
        };
        assert_full(&status);
        assert_full(&try_enrol(&client, 50..51).await.unwrap_err());
        assert_reads_go_on(&client, &faces[0].face).await;

        disk.make_room();
        try_delete(&client, "", &refused, true).await.unwrap();
    }
    assert_writes_resume(daemon, doomed.chain([drawn_name(0)]).collect()).await;
}

#[tokio::test]
#[ignore = "needs root, for a loop mount"]
async fn an_erasure_that_has_no_room_to_retrain_says_so_and_finishes_later() {
    let disk = Disk::new(48);
    let (_daemon, client, _) = populate(Setup::new().data(disk.root.join("data")), 0..4).await;
    let model = current_model(&client, "").await.id;
    std::fs::write(disk.root.join("spare"), vec![1; 2 << 20]).unwrap();
    disk.fill();
    std::fs::remove_file(disk.root.join("spare")).unwrap();

    let status = try_delete(&client, "", &drawn_name(3), true).await.unwrap_err();
    assert_eq!(reason(&status), "ERASURE_UNFINISHED");
    assert_says(status.message(), "disk is full");
    assert_ne!(identify(&client, "", small(3, 0)).await.candidates[0].person, drawn_name(3));

    disk.make_room();
    eventually("the model is dropped", async || (!model_ids(&client).await.contains(&model)).then_some(()))
        .await;
}
