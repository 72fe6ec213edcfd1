//! Commits, and reading what they changed.

use std::collections::BTreeMap;

use super::{
    parts,
    session::{Session, column, pieces},
};
use crate::store::{Changes, Commit, Id, Revision, SealedRecord, StoreError, seal};

/// The latest commit. Its random mark tells it from another with the same revision, as there can be once the
/// database has gone back to a backup or a lagging standby.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Head {
    pub revision: Revision,
    pub mark: i64,
}

pub async fn head(session: &Session) -> Result<Head, StoreError> {
    let read = |row: &tokio_postgres::Row| Head { revision: row.get::<_, i64>(0) as u64, mark: row.get(1) };
    session.one("SELECT revision, mark FROM head", &[], read).await
}

/// `mark` is that of revision `after`, if it is known.
pub async fn changes(
    session: &Session,
    after: Revision,
    mark: Option<i64>,
) -> Result<(Head, Changes), StoreError> {
    session.batch("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    let head = head(session).await?;
    let deleted = deletions(session, after, mark).await?;
    let (after, complete) = (after as i64, deleted.is_none());
    let deleted = deleted.unwrap_or_default();
    let mut changes = Changes { revision: head.revision, complete, deleted, records: Vec::new() };
    let read =
        |row: &tokio_postgres::Row| SealedRecord { id: id(row.get(0)), key: row.get(1), body: row.get(2) };
    let sql = "SELECT id, key, body FROM records WHERE revision > $1";
    changes.records = session.rows(sql, &[&if complete { 0 } else { after }], read).await?;
    session.batch("COMMIT").await?;
    Ok((head, changes))
}

/// `None` unless revision `after` is among the latest commits, with that mark if one is given.
pub async fn deletions(
    session: &Session,
    after: Revision,
    mark: Option<i64>,
) -> Result<Option<Vec<Id>>, StoreError> {
    let sql = "SELECT (SELECT coalesce(string_agg(deleted, ''), '') FROM commits WHERE revision > $1)
               FROM commits WHERE revision = $1 AND mark = coalesce($2, mark)";
    let read =
        |row: &tokio_postgres::Row| row.get::<_, &[u8]>(0).as_chunks().0.iter().copied().map(Id).collect();
    Ok(session.rows(sql, &[&(after as i64), &mark], read).await?.pop())
}

/// An id of the wrong length opens nothing, and so is reported as damage.
pub fn id(bytes: &[u8]) -> Id {
    Id(bytes.try_into().unwrap_or_default())
}

/// False, with nothing written, unless the store is at `base`.
pub async fn commit(session: &Session, base: Revision, commit: &Commit) -> Result<bool, StoreError> {
    let (base, mark) = (base as i64, i64::from_le_bytes(seal::random()));
    let deleted: Vec<u8> = commit.deleted.iter().flat_map(|id| id.0).collect();
    let sql =
        "WITH next AS (UPDATE head SET revision = revision + 1, mark = $2 WHERE revision = $1 RETURNING *),
                    noted AS (INSERT INTO commits SELECT revision, mark, $3 FROM next)
               SELECT pg_notify('eigenfaced', '') FROM next";
    if session.execute(sql, &[&base, &mark, &deleted]).await? == 0 {
        return Ok(false);
    }
    for records in pieces(&distinct(&commit.records, |record| record.id), |record| record.body.len()) {
        let sql = "WITH claimed AS (DELETE FROM staged WHERE owner = ANY($2))
                   INSERT INTO records (revision, id, key, body)
                   SELECT $1, * FROM unnest($2::bytea[], $3::bytea[], $4::bytea[])
                   ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, body = excluded.body";
        let ids = column(records, |record| &record.id.0[..]);
        let (keys, bodies) = (column(records, |record| &record.key), column(records, |record| &record.body));
        session.execute(sql, &[&(base + 1), &ids, &keys, &bodies]).await?;
    }
    parts::put_blobs(session, &commit.blobs).await?;
    parts::put_templates(session, &commit.templates).await?;
    for ids in pieces(&commit.deleted, |_| 0) {
        let sql = "WITH blobs AS (DELETE FROM blobs WHERE owner = ANY($1)),
                        templates AS (DELETE FROM templates WHERE face = ANY($1)),
                        entries AS (DELETE FROM entries WHERE owner = ANY($1))
                   DELETE FROM records WHERE id = ANY($1)";
        session.execute(sql, &[&column(ids, |id| &id.0[..])]).await?;
    }
    Ok(true)
}

/// Forgets the commits of over an hour ago, but for the last of them. A reader further behind reloads.
pub async fn forget_commits(session: &Session) -> Result<(), StoreError> {
    let sql = "DELETE FROM commits
               WHERE revision < (SELECT max(revision) FROM commits WHERE time < now() - interval '1 hour')";
    session.batch(sql).await
}

/// The last value with each key, in key order: a statement cannot write a row twice, and writers that take
/// rows in one order cannot deadlock.
pub fn distinct<T, K: Ord>(values: &[T], key: impl Fn(&T) -> K) -> Vec<&T> {
    let mut last = BTreeMap::new();
    last.extend(values.iter().map(|value| (key(value), value)));
    last.into_values().collect()
}
