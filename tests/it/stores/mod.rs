//! The `Store` trait: one suite for both stores, then what only a shared one has to do.

mod contract;
mod shared;

use std::sync::LazyLock;

use eigenfaced::store::*;
use tokio::runtime::Runtime;

fn connect(url: &str) -> Result<Postgres, StoreError> {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(Postgres::connect(url))
}

fn id(number: u32) -> Id {
    Id::from(u128::from(number))
}

fn record(number: u32, body: &str) -> SealedRecord {
    SealedRecord { id: id(number), key: format!("key {number}.").into(), body: body.into() }
}

fn blob(owner: u32, part: u32, bytes: &str) -> Blob {
    Blob { owner: id(owner), part, bytes: bytes.into() }
}

fn template(face: u32, model: u32, bytes: &str) -> Template {
    Template { face: id(face), model: id(model), bytes: bytes.into() }
}

fn entry(time: u64, owner: Option<u32>, body: &str) -> LogEntry {
    LogEntry { cursor: 0, time, owner: owner.map(id), body: body.into() }
}

fn writing(records: impl IntoIterator<Item = SealedRecord>) -> Commit {
    Commit { records: records.into_iter().collect(), ..Commit::default() }
}

fn deleting(numbers: impl IntoIterator<Item = u32>) -> Commit {
    Commit { deleted: numbers.into_iter().map(id).collect(), ..Commit::default() }
}

/// Sorted, since a store promises no order.
fn changes(store: &dyn Store, after: Revision) -> Changes {
    let mut changes = store.changes(after).unwrap();
    changes.records.sort_by_key(|record| record.id);
    changes.deleted.sort();
    changes
}

/// With `-` for a value that is not there.
fn texts(values: Result<Vec<Option<Vec<u8>>>, StoreError>) -> Vec<String> {
    values
        .unwrap()
        .into_iter()
        .map(|value| value.map_or("-".into(), |it| String::from_utf8(it).unwrap()))
        .collect()
}
