//! PostgreSQL with several daemons on it, and with a server or network that fails.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::*;
use crate::servers::{Database, Relay, wait_for};

/// A store with a good link, and one with a link that can be cut.
fn near_and_far() -> (Database, Postgres, Postgres, Relay) {
    let database = Database::start();
    let link = Relay::to(database.port);
    let [near, far] = [database.port, link.port].map(|port| connect(&Database::url_at(port)).unwrap());
    (database, near, far, link)
}

fn is_unreachable<T>(result: Result<T, StoreError>) -> bool {
    matches!(result, Err(StoreError::Unreachable(_)))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn daemons_that_start_at_once_make_one_schema_and_refuse_a_newer_one() {
    let database = Database::start();
    thread::scope(|scope| [(); 8].map(|()| drop(scope.spawn(|| connect(&database.url()).unwrap()))));
    assert_eq!(database.sql("TABLE format"), FORMAT.to_string());
    database.sql("UPDATE format SET version = version + 1; DROP TABLE head");
    let before = database.everything();
    assert!(
        matches!(connect(&database.url()), Err(StoreError::NewerFormat { found, .. }) if found == FORMAT + 1)
    );
    assert_eq!(database.everything(), before);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_schema_made_in_advance_is_all_that_the_role_needs() {
    let database = Database::start();
    database.sql("ALTER DATABASE faces OWNER TO admin");
    assert!(connect(&database.url()).err().unwrap().to_string().contains("permission denied"));
    database.sql("CREATE SCHEMA eigenfaced AUTHORIZATION daemon");
    assert_eq!(connect(&database.url()).unwrap().commit(0, &Commit::default()).unwrap(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_trusts_only_the_right_certificate_for_the_right_name() {
    let (database, certificate) = Database::start_with_tls();
    let other = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&other, rcgen::generate_simple_self_signed(["localhost".into()]).unwrap().cert.pem())
        .unwrap();
    let by_name = format!("{}?hostaddr=127.0.0.1", database.url().replace("127.0.0.1", "localhost"));
    let right = format!("{by_name}&sslmode=verify-full&sslrootcert={}", certificate.display());
    assert_eq!(connect(&right).unwrap().commit(0, &Commit::default()).unwrap(), 1);
    for (url, cause) in [
        (format!("{by_name}&sslmode=require"), "certificate"),
        (format!("{by_name}&sslrootcert={}", other.path().display()), "certificate"),
        (right.replace("localhost", "127.0.0.1"), "not valid for name"),
        (right.replace("sesame", "sesame-2"), "password authentication failed"),
        (by_name, "no encryption"),
    ] {
        let message = connect(&url).err().unwrap().to_string();
        assert!(message.contains(cause) && !message.contains("sesame"), "{message}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn writes_survive_a_crash_of_the_server_and_news_flows_again() {
    let (mut database, writer, reader, _link) = near_and_far();
    for base in 0..2 {
        writer.commit(base, &writing([record(base as u32, "")])).unwrap();
        database.crash();
        assert!(
            is_unreachable(writer.changes(0)) && is_unreachable(writer.commit(base + 1, &Commit::default()))
        );
        database.resume();
        assert_eq!(wait_for("the store to recover", || reader.changes(0).ok()).revision, base + 1);
    }
    let listeners = "SELECT count(*) FROM pg_stat_activity WHERE query IN ('LISTEN eigenfaced', 'SELECT')";
    wait_for("both to listen", || (database.sql(listeners) == "2").then_some(()));
    let append = || writer.append(Log::Audit, &[entry(1, None, "")]).unwrap();
    let commit = || assert!(writer.commit(writer.changes(0).unwrap().revision, &Commit::default()).is_ok());
    for write in [&append as &dyn Fn(), &commit, &append, &commit] {
        let (started, long) = (Instant::now(), Duration::from_secs(60));
        write();
        reader.wait_for_news(long);
        assert!(started.elapsed() < long, "woken by the write");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_reader_that_is_too_far_behind_reloads() {
    let (database, writer, reader, _link) = near_and_far();
    writer.commit(0, &writing([1, 2, 3].map(|number| record(number, "")))).unwrap();
    writer.commit(1, &deleting([1])).unwrap();
    database.sql("UPDATE commits SET time = now() - interval '2 hours'");
    writer.commit(2, &deleting([2])).unwrap();
    writer.tidy().unwrap();
    let (behind, recent) = (changes(&reader, 1), changes(&reader, 2));
    assert_eq!((behind.complete, behind.records), (true, vec![record(3, "")]));
    assert_eq!((recent.complete, recent.deleted), (false, vec![id(2)]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_reader_reloads_when_the_database_has_gone_back_and_taken_another_course() {
    let (database, writer, reader, _link) = near_and_far();
    writer.commit(0, &writing([record(1, "")])).unwrap();
    writer.commit(1, &Commit::default()).unwrap();
    assert_eq!(changes(&reader, 0).revision, 2);
    database.sql("DELETE FROM commits WHERE revision = 2; UPDATE head SET (revision, mark) = (SELECT revision, mark FROM commits)");
    writer.commit(1, &deleting([1])).unwrap();
    let news = changes(&reader, 2);
    assert_eq!((news.revision, news.complete, news.records), (2, true, vec![]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_a_dead_daemon_staged_is_swept() {
    let (database, store, ..) = near_and_far();
    store.stage(&[blob(1, 0, "claimed"), blob(2, 0, "abandoned")]).unwrap();
    store.commit(0, &writing([record(1, "")])).unwrap();
    database.sql("UPDATE staged SET time = now() - interval '2 days'");
    store.stage(&[blob(3, 0, "recent")]).unwrap();
    store.tidy().unwrap();
    assert_eq!(texts(store.blobs(&[1, 2, 3].map(id), 0)), ["claimed", "-", "recent"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_deletion_that_races_with_writers_leaves_nothing_that_sql_can_read() {
    let (database, eraser, writer, _link) = near_and_far();
    let records = writing((0..40).map(|number| record(number, &format!("secret {number}"))));
    eraser
        .commit(0, &Commit { blobs: (0..40).map(|owner| blob(owner, 0, "secret")).collect(), ..records })
        .unwrap();
    let add = |model| {
        writer.put_templates(&Vec::from_iter((0..40).map(|face| template(face, model, "secret")))).unwrap();
        writer
            .append(Log::Sightings, &Vec::from_iter((0..40).map(|owner| entry(1, Some(owner), "secret"))))
            .unwrap();
    };
    add(0);
    database.sql("ANALYZE");
    let readable = || ["secret", "key "].map(|text| database.everything().contains(&hex::encode(text)));
    assert_eq!(readable(), [true; 2]);
    thread::scope(|scope| {
        let erasing = scope
            .spawn(|| (0..40).try_for_each(|it| eraser.commit(u64::from(it) + 1, &deleting([it])).map(drop)));
        (1..).take_while(|_| !erasing.is_finished()).for_each(add);
        erasing.join().unwrap().unwrap();
    });
    assert_eq!(readable(), [false; 2]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lock_is_kept_while_its_holder_lives_and_lost_when_it_is_cut_off() {
    let (_database, near, far, link) = near_and_far();
    let kept = near.try_lock(id(1)).unwrap().unwrap();
    let _lost = far.try_lock(id(2)).unwrap().unwrap();
    assert!(near.try_lock(id(1)).unwrap().is_none() && near.try_lock(id(2)).unwrap().is_none());
    link.cut();
    wait_for("the silent holder's lock", || near.try_lock(id(2)).unwrap());
    assert!(near.try_lock(id(1)).unwrap().is_none(), "it is older than the one that lapsed");
    drop(kept);
    wait_for("the dropped lock", || near.try_lock(id(1)).unwrap());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_call_gives_up_on_a_frozen_link_and_works_on_its_return() {
    let (_database, _, store, link) = near_and_far();
    let calls: [&(dyn Fn() -> Result<(), StoreError> + Sync); 8] = [
        &|| store.changes(0).map(drop),
        &|| store.commit(0, &Commit::default()).map(drop),
        &|| store.stage(&[blob(1, 0, "")]),
        &|| store.templates(id(1), &[id(1)]).map(drop),
        &|| store.append(Log::Audit, &[entry(1, None, "")]),
        &|| store.read_log(Log::Audit, 0, 1).map(drop),
        &|| store.try_lock(id(1)).map(drop),
        &|| store.tidy(),
    ];
    store.changes(0).unwrap();
    link.cut();
    thread::scope(|scope| calls.map(|call| drop(scope.spawn(move || assert!(is_unreachable(call()))))));
    link.mend();
    calls.iter().for_each(|call| call().unwrap());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_whose_answer_is_lost_is_unreachable_and_not_a_conflict() {
    let (_database, near, far, link) = near_and_far();
    link.cut_after(b"COMMIT");
    assert!(is_unreachable(far.commit(0, &writing([record(1, "made")]))));
    assert_eq!(changes(&near, 0).records, [record(1, "made")]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_daemon_cut_off_in_mid_commit_does_not_stop_the_others() {
    let (_database, near, far, link) = near_and_far();
    link.cut_before(b"COMMIT");
    thread::scope(|scope| {
        scope.spawn(|| assert!(is_unreachable(far.commit(0, &writing([record(1, "lost")])))));
        wait_for("the cut", || link.is_cut().then_some(()));
        assert_eq!(near.commit(0, &writing([record(2, "made")])).unwrap(), 1);
    });
    assert_eq!(changes(&near, 0).records, [record(2, "made")]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_dead_connection_is_enough_to_replace_them_all() {
    let (_database, _, store, link) = near_and_far();
    store.changes(0).unwrap();
    link.cut();
    link.mend();
    assert!(is_unreachable(store.changes(0)));
    assert_eq!(store.commit(0, &Commit::default()).unwrap(), 1);
}
