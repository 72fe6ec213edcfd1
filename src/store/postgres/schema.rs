//! Makes the tables, in a schema of their own, or checks their format.

use super::session::Session;
use crate::store::{FORMAT, StoreError};

/// To be run in a transaction that keeps other daemons out.
pub async fn prepare(session: &Session, place: &str) -> Result<(), StoreError> {
    let sql = "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'eigenfaced'),
                      EXISTS (SELECT FROM pg_tables WHERE schemaname = 'eigenfaced')";
    let (has_schema, has_tables): (bool, bool) =
        session.one(sql, &[], |row| (row.get(0), row.get(1))).await?;
    // Not IF NOT EXISTS, which needs the right to make a schema even when one was made for us.
    if !has_schema {
        session.batch("CREATE SCHEMA eigenfaced").await?;
    }
    if !has_tables {
        session.batch(include_str!("schema.sql")).await?;
        session.batch(&format!("INSERT INTO format VALUES ({FORMAT})")).await?;
    }
    let versions = session.rows("SELECT version FROM format", &[], |row| row.get::<_, i32>(0) as u32).await?;
    match versions[..] {
        [FORMAT] => Ok(()),
        [found] if found > FORMAT => Err(StoreError::NewerFormat { place: place.into(), found }),
        _ => Err(StoreError::Damaged(format!("the format table of {place}"))),
    }
}
