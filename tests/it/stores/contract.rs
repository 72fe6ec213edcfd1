//! What every store does. Each function is run on sled and on PostgreSQL.

use std::{collections::BTreeMap, thread};

use super::*;
use crate::servers::Database;

/// Opens the same store each time.
type Open<'a> = &'a dyn Fn() -> Box<dyn Store>;

macro_rules! on_both_stores {
    ($($test:ident,)*) => {
        mod sled {
            use super::*;
            $(#[test]
            fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&|| Box::new(Embedded::open(folder.path()).unwrap()));
            })*
        }
        mod postgres {
            use super::*;
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $test() {
                let database = Database::start();
                super::$test(&|| Box::new(connect(&database.url()).unwrap()));
            })*
        }
    };
}

on_both_stores! {
    a_commit_on_the_wrong_base_changes_nothing,
    a_reader_at_any_revision_arrives_at_the_same_records,
    racing_writers_lose_nothing_and_readers_see_whole_commits,
    a_deletion_takes_the_blobs_and_templates_with_it,
    staged_blobs_stay_only_if_a_record_claims_them,
    templates_are_kept_for_each_model_until_dropped,
    logs_are_paged_and_pruned_by_cursor,
    racing_appends_appear_in_cursor_order,
    everything_is_there_after_reopening,
    a_whole_gallery_fits_in_one_commit,
}

fn a_commit_on_the_wrong_base_changes_nothing(open: Open) {
    let store = open();
    for _ in 0..2 {
        let empty = changes(&*store, 0);
        assert_eq!((empty.revision, empty.complete, empty.records), (0, true, vec![]));
    }
    assert_eq!(store.commit(0, &writing([record(1, "one")])).unwrap(), 1);
    let late =
        Commit { templates: vec![template(1, 9, "t")], deleted: vec![id(1)], ..writing([record(2, "")]) };
    for base in [0, 2, u64::MAX] {
        assert!(matches!(store.commit(base, &late), Err(StoreError::Conflict)));
    }
    let all = changes(&*store, 0);
    assert_eq!((all.revision, all.records), (1, vec![record(1, "one")]));
    assert_eq!(texts(store.templates(id(9), &[id(1)])), ["-"]);
    assert_eq!(store.commit(1, &Commit::default()).unwrap(), 2);
}

fn a_reader_at_any_revision_arrives_at_the_same_records(open: Open) {
    let (store, mut random) = (open(), fastrand::Rng::with_seed(1));
    let mut history = vec![BTreeMap::new()];
    for base in 0..40 {
        let mut now = history[base as usize].clone();
        let old = |random: &mut fastrand::Rng| random.choice(now.keys()).map(|&id| u128::from(id) as u32);
        // One may be written twice, or written and deleted.
        let written = [Some(2 * base), Some(2 * base + 1), old(&mut random), old(&mut random)];
        let deleted = old(&mut random).filter(|_| random.bool());
        let records =
            written.into_iter().flatten().map(|number| record(number, &"x".repeat(random.usize(..5_000))));
        let commit = Commit { records: records.collect(), ..deleting(deleted) };
        now.extend(commit.records.iter().map(|record| (record.id, record.clone())));
        now.retain(|id, _| !commit.deleted.contains(id));
        store.commit(base.into(), &commit).unwrap();
        history.push(now);
    }
    for (after, known) in history.iter().enumerate() {
        let (mut known, news) = (known.clone(), changes(&*store, after as u64));
        assert_eq!((news.revision, news.complete), (40, after == 0));
        assert!(news.records.len() + news.deleted.len() <= 5 * (40 - after), "only what changed");
        known.extend(news.records.into_iter().map(|record| (record.id, record)));
        known.retain(|id, _| !news.deleted.contains(id));
        assert!(known == history[40], "from revision {after}");
    }
    let ahead = changes(&*store, 41);
    assert_eq!((ahead.complete, ahead.records.len()), (true, history[40].len()));
}

fn racing_writers_lose_nothing_and_readers_see_whole_commits(open: Open) {
    let store = &*open();
    let write = || loop {
        let seen = changes(store, 0);
        // Each commit replaces the one pair of records with the next pair.
        let at = seen.revision as u32;
        let pair = |at: u32| [2 * at, 2 * at + 1];
        assert_eq!(seen.records, if at == 0 { vec![] } else { pair(at).map(|it| record(it, "")).to_vec() });
        match store.commit(
            seen.revision,
            &Commit { records: pair(at + 1).map(|it| record(it, "")).into(), ..deleting(pair(at)) },
        ) {
            Err(StoreError::Conflict) => {}
            result => break result.unwrap(),
        }
    };
    let mut revisions: Vec<Revision> = thread::scope(|scope| {
        let writers = [(); 4].map(|()| scope.spawn(|| [(); 25].map(|()| write())));
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    revisions.sort();
    assert_eq!(revisions, Vec::from_iter(1..=100));
}

fn a_deletion_takes_the_blobs_and_templates_with_it(open: Open) {
    let store = open();
    let commit = Commit {
        blobs: vec![blob(1, 0, "a"), blob(1, 1, "b"), blob(2, 0, "c")],
        templates: vec![template(1, 8, "d"), template(1, 9, "e"), template(2, 9, "f")],
        ..writing([record(1, ""), record(2, "")])
    };
    store.commit(0, &commit).unwrap();
    assert_eq!(texts(store.blobs(&[id(2), id(3), id(1), id(2)], 0)), ["c", "-", "a", "c"]);
    store.commit(1, &Commit { templates: vec![template(1, 7, "g")], ..deleting([1]) }).unwrap();
    assert_eq!(texts(store.templates(id(7), &[id(1)])), ["-"]);
    store.put_templates(&[template(1, 8, "late")]).unwrap();
    let both = [id(1), id(2)];
    assert_eq!([0, 1].map(|part| texts(store.blobs(&both, part))), [["-", "c"], ["-", "-"]]);
    assert_eq!([8, 9].map(|model| texts(store.templates(id(model), &both))), [["-", "-"], ["-", "f"]]);
    assert_eq!(changes(&*store, 1).deleted, [id(1)]);
}

fn staged_blobs_stay_only_if_a_record_claims_them(open: Open) {
    let store = open();
    let large = "m".repeat(5 << 20);
    store.stage(&[blob(1, 0, "first try"), blob(1, 1, &large), blob(2, 0, "b"), blob(2, 1, "c")]).unwrap();
    store.stage(&[blob(1, 0, "a")]).unwrap();
    store.tidy().unwrap();
    store.commit(0, &writing([record(1, "")])).unwrap();
    [1, 2, 3].into_iter().for_each(|owner| store.discard(id(owner)).unwrap());
    assert!([0, 1].map(|part| texts(store.blobs(&[id(1), id(2)], part))) == [["a", "-"], [&large, "-"]]);
}

fn templates_are_kept_for_each_model_until_dropped(open: Open) {
    let store = open();
    store.commit(0, &writing([record(1, ""), record(2, "")])).unwrap();
    store.put_templates(&[template(1, 8, "old"), template(2, 8, "old"), template(3, 8, "nobody's")]).unwrap();
    store.put_templates(&[template(2, 8, "older"), template(2, 8, "b"), template(1, 9, "")]).unwrap();
    store.drop_templates(&[id(1)], id(9)).unwrap();
    let faces = [3, 2, 1].map(id);
    assert_eq!(
        [8, 9].map(|model| texts(store.templates(id(model), &faces))),
        [["-", "b", "-"], ["-", "-", ""]]
    );
    assert!(texts(store.templates(id(8), &[])).is_empty());
    assert_eq!(changes(&*store, 1).revision, 1);
}

fn logs_are_paged_and_pruned_by_cursor(open: Open) {
    let store = open();
    let page = |log, after, limit| {
        let page = store.read_log(log, after, limit).unwrap();
        (page.pruned, Vec::from_iter(page.entries.iter().map(|entry| entry.cursor)), page.last)
    };
    store.commit(0, &writing([record(1, "")])).unwrap();
    store.append(Log::Audit, &[]).unwrap();
    assert_eq!(page(Log::Audit, 0, 9), (0, vec![], 0));
    store.append(Log::Audit, &[10, 20, 30, 15, 40].map(|time| entry(time, None, ""))).unwrap();
    assert_eq!(page(Log::Audit, 1, 2), (0, vec![2, 3], 5));
    assert_eq!([page(Log::Audit, 0, 0), page(Log::Audit, u64::MAX, 9)], [(0, vec![], 5), (0, vec![], 5)]);
    store.prune_log(Log::Audit, 30).unwrap();
    assert_eq!(page(Log::Audit, 0, usize::MAX), (2, vec![3, 4, 5], 5));

    let restored = [7, 9].map(|cursor| LogEntry { cursor, ..entry(5, Some(1), "seen") });
    store.append(Log::Sightings, &restored).unwrap();
    assert_eq!(store.read_log(Log::Sightings, 0, 9).unwrap().entries, restored);
    store.append(Log::Sightings, &vec![entry(6, None, ""); 5_000]).unwrap();
    assert_eq!(page(Log::Sightings, 0, 3), (6, vec![7, 9, 10], 5_009));
    store.prune_log(Log::Sightings, u64::MAX).unwrap();
    assert_eq!(
        [page(Log::Sightings, 0, 9), page(Log::Audit, 4, 9)],
        [(5_009, vec![], 5_009), (2, vec![5], 5)]
    );
    assert_eq!(changes(&*store, 1).revision, 1);
}

fn racing_appends_appear_in_cursor_order(open: Open) {
    let store = &*open();
    thread::scope(|scope| {
        let append = || (0..50).for_each(|_| store.append(Log::Audit, &vec![entry(1, None, ""); 2]).unwrap());
        let writers = [(); 4].map(|()| scope.spawn(append));
        let (mut after, mut finished) = (0, false);
        while !finished {
            finished = writers.iter().all(|writer| writer.is_finished());
            let page = store.read_log(Log::Audit, after, 1_000).unwrap();
            assert!(page.entries.iter().map(|entry| entry.cursor).eq(after + 1..=page.last));
            after = page.last;
        }
        assert_eq!(after, 400);
    });
}

fn everything_is_there_after_reopening(open: Open) {
    let store = open();
    let records = writing([record(1, "one"), record(2, "two")]);
    store
        .commit(0, &Commit { blobs: vec![blob(1, 0, "b")], templates: vec![template(1, 9, "t")], ..records })
        .unwrap();
    store.commit(1, &deleting([2])).unwrap();
    store.append(Log::Audit, &[entry(1, None, "e")]).unwrap();
    drop(store);
    let store = open();
    let all = changes(&*store, 0);
    assert_eq!((all.revision, all.records), (2, vec![record(1, "one")]));
    assert_eq!([texts(store.blobs(&[id(1)], 0)), texts(store.templates(id(9), &[id(1)]))], [["b"], ["t"]]);
    assert_eq!(store.read_log(Log::Audit, 0, 9).unwrap().entries[0].body, b"e");
    assert!(store.try_lock(id(1)).unwrap().is_some());
}

fn a_whole_gallery_fits_in_one_commit(open: Open) {
    let store = open();
    store.commit(0, &writing((0..100_000).map(|number| record(number, &format!("{number:300}"))))).unwrap();
    let texts_of = |faces: std::ops::Range<u32>| Vec::from_iter(faces.map(|face| format!("{face:1052}")));
    let templates = (0..).zip(texts_of(0..10_000)).map(|(face, text)| template(face, 9, &text));
    store.put_templates(&Vec::from_iter(templates)).unwrap();
    assert!(texts(store.templates(id(9), &Vec::from_iter((0..10_000).map(id)))) == texts_of(0..10_000));
    assert_eq!(store.changes(0).unwrap().records.len(), 100_000);
    store.commit(1, &deleting(1..100_000)).unwrap();
    assert_eq!(store.changes(1).unwrap().deleted.len(), 99_999);
    assert_eq!(store.changes(0).unwrap().records.len(), 1);
}
