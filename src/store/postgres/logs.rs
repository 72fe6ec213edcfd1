//! The audit and sightings logs. A writer holds its log's counter row until it commits, so cursors appear in order.

use tokio_postgres::Row;

use super::{
    records::id,
    session::{Session, column, missing_counter, pieces},
};
use crate::store::{Log, LogEntry, LogPage, StoreError};

/// An entry whose owner has been deleted uses up its cursor, and is not kept.
pub async fn append(session: &Session, log: Log, entries: &[LogEntry]) -> Result<(), StoreError> {
    let log = log as i16;
    let sql = "SELECT pruned, last FROM logs WHERE log = $1 FOR UPDATE";
    let (mut pruned, mut last): (i64, i64) =
        session.one(sql, &[&log], |row| (row.get(0), row.get(1))).await?;
    for entries in pieces(entries, |entry| entry.body.len()) {
        let mut cursors = Vec::with_capacity(entries.len());
        for entry in entries {
            let cursor = signed(entry.cursor).max(last + 1);
            if last == 0 {
                pruned = cursor - 1;
            }
            last = cursor;
            cursors.push(cursor);
        }
        let sql = "WITH counted AS (UPDATE logs SET pruned = $2, last = $3 WHERE log = $1),
                        added AS (INSERT INTO entries
                                  SELECT $1, * FROM unnest($4::bigint[], $5::bigint[], $6::bytea[], $7::bytea[])
                                                    AS new (cursor, time, owner, body)
                                  WHERE owner IS NULL OR (SELECT true FROM records WHERE id = owner))
                   SELECT pg_notify('eigenfaced', '')";
        let owners = column(entries, |entry| entry.owner.as_ref().map(|id| &id.0[..]));
        let (times, bodies) =
            (column(entries, |entry| signed(entry.time)), column(entries, |entry| &entry.body));
        session.execute(sql, &[&log, &pruned, &last, &cursors, &times, &owners, &bodies]).await?;
    }
    Ok(())
}

/// One statement, so that the entries and the counters are of one moment.
pub async fn read(session: &Session, log: Log, after: u64, limit: usize) -> Result<LogPage, StoreError> {
    let sql = "SELECT pruned, last, cursor, time, owner, body
               FROM logs LEFT JOIN (SELECT * FROM entries WHERE log = $1 AND cursor > $2 ORDER BY cursor LIMIT $3)
                                   AS page ON true
               WHERE logs.log = $1 ORDER BY cursor";
    let number = |row: &Row, at: usize| row.get::<_, Option<i64>>(at).map(|number| number as u64);
    let entry = |row: &Row| {
        let (cursor, time) = (number(row, 2)?, number(row, 3)?);
        Some(LogEntry { cursor, time, owner: row.get::<_, Option<&[u8]>>(4).map(id), body: row.get(5) })
    };
    let read = |row: &Row| (number(row, 0).zip(number(row, 1)), entry(row));
    let rows = session.rows(sql, &[&(log as i16), &signed(after), &signed(limit as u64)], read).await?;
    let (pruned, last) = rows.first().and_then(|row| row.0).ok_or_else(missing_counter)?;
    Ok(LogPage { entries: rows.into_iter().filter_map(|row| row.1).collect(), pruned, last })
}

/// Whether there was anything to prune. It stops at the first entry that stays, since daemons' clocks differ.
pub async fn prune_some(session: &Session, log: Log, time: u64) -> Result<bool, StoreError> {
    let sql = "WITH oldest AS (SELECT cursor, time FROM entries WHERE log = $1 ORDER BY cursor LIMIT 4096),
                    kept AS (SELECT coalesce(min(cursor) FILTER (WHERE time >= $2), max(cursor) + 1) FROM oldest),
                    gone AS (DELETE FROM entries WHERE log = $1 AND cursor < (TABLE kept) RETURNING cursor)
               UPDATE logs SET pruned = (SELECT max(cursor) FROM gone) WHERE log = $1 AND EXISTS (TABLE gone)";
    Ok(session.execute(sql, &[&(log as i16), &signed(time)]).await? > 0)
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
