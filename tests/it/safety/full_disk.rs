//! A full disk gives a clear error, reads go on, and writes resume when there is room, with no restart.

use eigenfaced::{
    client::Client,
    store::{Commit, Embedded, SealedRecord, Store, StoreError},
};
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
#[test]
#[ignore = "needs root, for a loop mount"]
fn sled_is_reopened_after_it_has_itself_found_the_disk_full() {
    let disk = Disk::new(256);
    let store = Embedded::open(&disk.root.join("data")).unwrap();
    let record = |id: u128, length| SealedRecord { id: id.into(), key: vec![1], body: vec![2; length] };
    let commit =
        |base, records, deleted| store.commit(base, &Commit { records, deleted, ..Commit::default() });
    commit(0, (0..4).map(|id| record(id, 10)).collect(), Vec::new()).unwrap();
    for round in 1..4 {
        // More than fits in the parts of its file that sled can use again.
        let delete =
            || commit(round, vec![record(0, (round as usize) << 21)], vec![u128::from(round).into()]);
        disk.fill();
        assert!(matches!(delete(), Err(StoreError::Full)));
        disk.make_room();
        assert_eq!(store.changes(0).unwrap().records.len(), 5 - round as usize);
        assert_eq!(delete().unwrap(), round + 1);
    }
    drop(store);
    let kept = Embedded::open(&disk.root.join("data")).unwrap().changes(0).unwrap().records;
    assert!(kept == [record(0, 3 << 21)]);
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
