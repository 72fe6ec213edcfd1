//! Pooled connections on which every step has a time limit, and what their failures mean.

use std::{error::Error, io, pin::pin, time::Duration};

use deadpool_postgres::{ClientWrapper, Manager, Object, PoolError};
use futures_util::TryStreamExt;
use tokio_postgres::{Row, error::SqlState, types::ToSql};

use super::server::Server;
use crate::store::StoreError;

/// The longest wait for a connection, a statement or the next row. Bulk work is many such steps.
pub const STEP_TIME: Duration = Duration::from_secs(10);

const ROWS_AT_ONCE: usize = 4_096;
const BYTES_AT_ONCE: usize = 4 << 20;

/// What the store relies on, whatever the database's defaults are. The server ends the transaction of a daemon
/// that has fallen silent before the others give up waiting for it. Plans are not kept, since one made for an
/// empty table would go on scanning it as it grows.
const SETTINGS: &str = "
    SET search_path = eigenfaced;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '5s';
    SET lock_timeout = '9s';
    SET tcp_keepalives_idle = 10;
    SET tcp_keepalives_interval = 5;
    SET tcp_user_timeout = '30s';
    SET plan_cache_mode = force_custom_plan;
    SET jit = off;
    SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)";

pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Pool(deadpool_postgres::Pool);

impl Pool {
    pub fn new(server: &Server, size: usize) -> Self {
        let manager = Manager::new(server.config.clone(), server.tls.clone());
        Self(deadpool_postgres::Pool::builder(manager).max_size(size).build().expect("no timeouts are set"))
    }

    pub async fn with<T>(
        &self,
        work: impl AsyncFnOnce(&mut Session) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let connection = within(STEP_TIME, self.0.get()).await?;
        let is_new = Object::metrics(&connection).recycled.is_none();
        let mut session = Session(Some(connection));
        if is_new {
            session.batch(SETTINGS).await?;
        }
        let value = work(&mut session).await?;
        drop(session.0.take());
        Ok(value)
    }

    pub fn close_idle(&self) {
        self.0.retain(|_, _| false);
    }
}

/// Unless its work succeeds, the connection is closed, which also ends its transaction.
pub struct Session(Option<Object>);

impl Drop for Session {
    fn drop(&mut self) {
        self.detach();
    }
}

impl Session {
    /// Takes the connection out of the pool, for good.
    pub fn detach(&mut self) -> Option<ClientWrapper> {
        self.0.take().map(Object::take)
    }

    pub async fn batch(&self, sql: &str) -> Result<(), StoreError> {
        within(STEP_TIME, self.client().batch_execute(sql)).await
    }

    /// Gives the number of rows affected.
    pub async fn execute(&self, sql: &str, parameters: Parameters<'_>) -> Result<u64, StoreError> {
        let statement = within(STEP_TIME, self.client().prepare_cached(sql)).await?;
        within(STEP_TIME, self.client().execute(&statement, parameters)).await
    }

    pub async fn rows<T>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
        mut read: impl FnMut(&Row) -> T,
    ) -> Result<Vec<T>, StoreError> {
        let statement = within(STEP_TIME, self.client().prepare_cached(sql)).await?;
        let mut rows =
            pin!(within(STEP_TIME, self.client().query_raw(&statement, parameters.iter().copied())).await?);
        let mut values = Vec::new();
        while let Some(row) = within(STEP_TIME, rows.try_next()).await? {
            values.push(read(&row));
        }
        Ok(values)
    }

    pub async fn one<T>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
        read: impl FnMut(&Row) -> T,
    ) -> Result<T, StoreError> {
        self.rows(sql, parameters, read).await?.pop().ok_or_else(missing_counter)
    }

    fn client(&self) -> &ClientWrapper {
        self.0.as_ref().expect("a detached session is not used")
    }
}

pub fn missing_counter() -> StoreError {
    StoreError::Damaged("a counter row in the database".into())
}

pub async fn within<T>(
    limit: Duration,
    step: impl Future<Output = Result<T, impl Into<StoreError>>>,
) -> Result<T, StoreError> {
    match tokio::time::timeout(limit, step).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(StoreError::Unreachable(format!("it gave no answer in {} s", limit.as_secs()))),
    }
}

/// Cuts bulk work into pieces that each make one quick statement.
pub fn pieces<T>(mut rest: &[T], size: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = |value: &&T| {
            let fits = bytes < BYTES_AT_ONCE;
            bytes += size(value);
            fits
        };
        let count = rest.iter().take(ROWS_AT_ONCE).take_while(fits).count();
        rest.split_off(..count).filter(|piece| !piece.is_empty())
    })
}

/// One field of each value, as an array for `unnest`.
pub fn column<'a, T, U>(values: &'a [T], field: impl Fn(&'a T) -> U) -> Vec<U> {
    values.iter().map(field).collect()
}

/// Leaves out the server's details, which can quote a row.
pub fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        let message = describe(&error);
        match error.code() {
            Some(&SqlState::DISK_FULL) => Self::Full,
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => {
                Self::Damaged(format!("the database ({message})"))
            }
            // Bad data, a broken constraint, a missing table or right: trying again will not help.
            Some(state) if matches!(state.code().get(..2), Some("22" | "23" | "42")) => {
                Self::Io(io::Error::other(message))
            }
            _ => Self::Unreachable(message),
        }
    }
}

impl From<PoolError> for StoreError {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) => error.into(),
            error => Self::Unreachable(error.to_string()),
        }
    }
}
