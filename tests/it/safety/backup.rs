//! A backup is consistent under load, and a restore checks all of it before it changes anything.

use std::{
    fs,
    path::{Path, PathBuf},
};

use eigenfaced::proto::*;
use futures_util::TryStreamExt;

use super::{assert_says, files, gallery::*, holds, ledger::Ledger, logged_errors, run};
use crate::support::*;

/// Gives the archive, and what the command said.
fn back_up(daemon: &Daemon, flags: &[&str]) -> (PathBuf, String) {
    let archive = daemon.setup.scratch().join("archive");
    let said = run(daemon.cli().arg("backup").arg(&archive).args(flags)).unwrap();
    (archive, said)
}

fn restore(archive: &Path, into: &Setup, key: Option<&Path>) -> Result<String, String> {
    let mut command = isolated(BINARY, into.scratch());
    command.arg("restore").arg(archive).arg("--data").arg(&into.data);
    run(command.envs(key.map(|key| ("EIGENFACED_KEY_FILE", key))))
}

#[tokio::test]
async fn a_backup_under_write_load_restores_to_the_same_people_and_answers() {
    let daemon = Daemon::start().await;
    let client = daemon.client().await;
    let ledger = Ledger::found(&client).await;
    enrol(&client, "quiet", small_gallery(1_000..1_020)).await;
    visit(&client, "quiet", "door", small(1_000, 0)).await;
    let door = create_token(&client, "door", Scope::Identify, &["quiet"]).await;

    // One caller at a time changes who is enrolled, so the gallery passes through these states and no others.
    let states = &ledger.states;
    let back_up = async {
        let mut archives = Vec::new();
        while archives.len() < 5 {
            let first = states.borrow().len() - 1;
            let pieces =
                client.admin().backup(BackupRequest { include_key: true }).await.unwrap().into_inner();
            let archive: Vec<u8> = pieces.map_ok(|piece| piece.data.to_vec()).try_concat().await.unwrap();
            // The write that is in flight may be in the archive too.
            let last = states.borrow().len();
            eventually("the next write is done", async || (states.borrow().len() > last).then_some(())).await;
            archives.push((archive, states.borrow()[first..=last].to_vec()));
        }
        archives
    };
    let archives = tokio::select! {
        archives = back_up => archives,
        () = ledger.change_people(&client) => unreachable!(),
        () = ledger.train(&client) => unreachable!(),
    };

    for (archive, possible) in archives {
        let setup = Setup::new();
        let file = setup.scratch().join("archive");
        fs::write(&file, archive).unwrap();
        restore(&file, &setup, None).unwrap();
        let twin = setup.start().await;
        let restored = twin.client().await;
        let mut present: Vec<u64> = names(&restored)
            .await
            .iter()
            .map(|name| name.rsplit(' ').next().unwrap().parse().unwrap())
            .collect();
        present.sort();
        assert!(possible.contains(&present), "{present:?} is none of {possible:?}");
        for (person, shot) in present.into_iter().flat_map(|person| [(person, 0), (person, 1), (person, 2)]) {
            let nearest = identify(&restored, "", small(person, shot)).await.candidates.remove(0);
            assert_eq!(nearest.person, drawn_name(person));
            assert!(try_chip(&restored, &nearest.face).await.unwrap() == chip(person, shot));
        }

        assert_eq!(people(&restored, "quiet").await, people(&client, "quiet").await);
        assert_eq!(sightings(&restored).await, sightings(&client).await);
        assert_eq!(audit(&restored).await[..3], audit(&client).await[..3]);
        for probe in [small(1_000, 7), small(1_010, 8), small(2_000, 0)] {
            let expected = try_identify(&client, "quiet", probe.clone()).await.unwrap();
            assert_eq!(try_identify(&restored, "quiet", probe).await.unwrap(), expected);
        }
        identify(&twin.client_as(Some(&door)).await, "quiet", small(1_000, 0)).await;
        assert_eq!(logged_errors(&twin), [""; 0]);
    }
}

#[tokio::test]
async fn an_archive_that_is_cut_off_or_altered_changes_nothing() {
    let (daemon, ..) = populate(Setup::new(), 0..3).await;
    let (file, _) = back_up(&daemon, &["--include-key"]);
    let (whole, empty) = (fs::read(&file).unwrap(), Setup::new());
    let end = whole.len();
    for at in [0, 10, 27, 30, end / 3, end / 2, end - 37, end - 36, end - 32, end - 1] {
        let mut altered = whole.clone();
        altered[at] ^= 1;
        for broken in [&whole[..at], &altered, &[&whole[..], &whole[..=at]].concat()] {
            fs::write(&file, broken).unwrap();
            assert_says(&restore(&file, &empty, None).unwrap_err(), "damaged");
            assert!(!empty.data.exists(), "a fault at byte {at} left something behind");
        }
    }
}

#[tokio::test]
async fn a_backup_holds_no_key_unless_asked_and_says_what_restoring_needs() {
    let (daemon, client, _) = populate(Setup::new(), 0..3).await;
    let ((archive, said), key) = (back_up(&daemon, &[]), daemon.setup.data.join("master.key"));
    assert_says(&said, "master key");
    let text = read(&key).trim_ascii().to_vec();
    for private in [hex::decode(&text).unwrap(), text, drawn_name(0).into(), chip(0, 0).into_pixels()] {
        assert!(!holds(&read(&archive), private));
    }

    let empty = Setup::new();
    let wrong = empty.scratch().join("wrong.key");
    fs::write(&wrong, "ab".repeat(32)).unwrap();
    assert_says(&restore(&archive, &empty, None).unwrap_err(), "--key-file");
    assert_says(&restore(&archive, &empty, Some(&wrong)).unwrap_err(), "does not open");
    assert!(!empty.data.exists());

    assert_says(&restore(&archive, &empty, Some(&key)).unwrap(), "9 faces of 3 people");
    let twin = empty.env("EIGENFACED_KEY_FILE", &key).start().await;
    assert_eq!(people(&twin.client().await, "").await, people(&client, "").await);
}

#[tokio::test]
async fn a_restore_never_writes_over_data() {
    let (daemon, client, _) = populate(Setup::new(), 0..2).await;
    let (archive, _) = back_up(&daemon, &[]);
    try_delete(&client, "", &drawn_name(0), true).await.unwrap();
    assert_says(&restore(&archive, &daemon.setup, None).unwrap_err(), "in use");
    let setup = daemon.stop().await;
    let blobs = files(&setup.data.join("blobs"));
    assert_says(&restore(&archive, &setup, None).unwrap_err(), "already holds data");
    assert!(files(&setup.data.join("blobs")) == blobs);
    assert_eq!(names(&setup.start().await.client().await).await, [drawn_name(1)]);
}
