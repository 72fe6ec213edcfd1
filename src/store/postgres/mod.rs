//! The shared store: a PostgreSQL database (14 or later) that any number of daemons use at once.
//!
//! `schema.sql` has the tables. Every write is a transaction that first takes one lock: shared if it only adds,
//! and exclusive if it removes. So nothing can be added to a record while it is being deleted, and an erasure
//! leaves no row behind. Reads take no lock.

mod logs;
mod parts;
mod records;
mod schema;
mod server;
mod session;
mod standing;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{runtime::Handle, task::block_in_place};
use tokio_util::task::AbortOnDropHandle;

use self::{
    records::Head,
    server::Server,
    session::{Pool, Session, pieces, within},
    standing::News,
};
use super::*;

const CONNECTIONS: usize = 6;
const FOLLOWER_CONNECTIONS: usize = 2;
/// Short, so that the follower replaces a frozen connection before its replica goes stale.
const POLL_TIME: Duration = Duration::from_secs(2);

/// The ways to begin a write. The lock's two numbers spell "eigenfac".
const ADDING: &str = "BEGIN; SELECT pg_advisory_xact_lock_shared(1701406565, 1852203363)";
const REMOVING: &str = "BEGIN; SELECT pg_advisory_xact_lock(1701406565, 1852203363)";

pub struct Postgres {
    runtime: Handle,
    place: String,
    pool: Pool,
    /// Apart, so that following never queues behind writes.
    follower_pool: Pool,
    /// The latest that `changes` gave out.
    seen: Mutex<Head>,
    news: Arc<News>,
    _listener: AbortOnDropHandle<()>,
}

impl Postgres {
    /// Makes the tables if need be; those of a newer format are refused untouched. The password may be in
    /// `PGPASSWORD`. The runtime must be multi-threaded, and outlive every call.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        let server = Server::parse(url, std::env::var("PGPASSWORD").ok())?;
        let news = Arc::<News>::default();
        let store = Self {
            runtime: Handle::current(),
            place: server.place(),
            pool: Pool::new(&server, CONNECTIONS),
            follower_pool: Pool::new(&server, FOLLOWER_CONNECTIONS),
            seen: Mutex::default(),
            _listener: AbortOnDropHandle::new(tokio::spawn(news.clone().listen(server))),
            news,
        };
        store.write(REMOVING, async |session| schema::prepare(session, &store.place).await)?;
        Ok(store)
    }

    fn block_on<T>(&self, work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        let result = block_in_place(|| self.runtime.block_on(work));
        if let Err(StoreError::Unreachable(_)) = result {
            // The idle connections are probably dead too, and each would take a time limit to find out.
            self.pool.close_idle();
            self.follower_pool.close_idle();
        }
        result
    }

    fn run<T>(&self, work: impl AsyncFnOnce(&mut Session) -> Result<T, StoreError>) -> Result<T, StoreError> {
        self.block_on(self.pool.with(work))
    }

    fn write<T>(
        &self,
        begin: &str,
        work: impl AsyncFnOnce(&Session) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.run(async |session| {
            session.batch(begin).await?;
            let value = work(session).await?;
            // Whatever went wrong here, the write may have been made.
            session.batch("COMMIT").await.map_err(|error| match error {
                StoreError::Unreachable(_) => error,
                error => StoreError::Unreachable(error.to_string()),
            })?;
            Ok(value)
        })
    }
}

impl Store for Postgres {
    fn changes(&self, after: Revision) -> Result<Changes, StoreError> {
        let seen = Some(*self.seen.lock()).filter(|seen| seen.revision == after);
        self.block_on(self.follower_pool.with(async |session| {
            if seen == Some(within(POLL_TIME, records::head(session)).await?) {
                return Ok(Changes { revision: after, complete: after == 0, ..Changes::default() });
            }
            let (head, changes) = records::changes(session, after, seen.map(|seen| seen.mark)).await?;
            *self.seen.lock() = head;
            Ok(changes)
        }))
    }

    fn deletions(&self, after: Revision) -> Result<Option<Vec<Id>>, StoreError> {
        let deletions =
            async |session: &mut Session| within(POLL_TIME, records::deletions(session, after, None)).await;
        self.block_on(self.follower_pool.with(deletions))
    }

    fn commit(&self, base: Revision, commit: &Commit) -> Result<Revision, StoreError> {
        let begin = if commit.deleted.is_empty() { ADDING } else { REMOVING };
        let applied = self.write(begin, async |session| records::commit(session, base, commit).await)?;
        if applied { Ok(base + 1) } else { Err(StoreError::Conflict) }
    }

    fn stage(&self, blobs: &[Blob]) -> Result<(), StoreError> {
        pieces(blobs, |blob| blob.bytes.len())
            .try_for_each(|blobs| self.write(ADDING, async |session| parts::stage(session, blobs).await))
    }

    /// The lock also waits out a commit that was given up on, and that may yet make the record.
    fn discard(&self, owner: Id) -> Result<(), StoreError> {
        self.write(REMOVING, async |session| parts::discard(session, &[owner]).await)
    }

    fn blobs(&self, owners: &[Id], part: u32) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.run(async |session| parts::blobs(session, owners, part).await)
    }

    fn locate(&self, owner: Id, part: u32) -> String {
        format!("part {part} of blob {owner} in {}", self.place)
    }

    fn put_templates(&self, templates: &[Template]) -> Result<(), StoreError> {
        pieces(templates, |template| template.bytes.len()).try_for_each(|piece| {
            self.write(ADDING, async |session| parts::put_templates(session, piece).await)
        })
    }

    fn templates(&self, model: Id, faces: &[Id]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.run(async |session| parts::templates(session, model, faces).await)
    }

    fn drop_templates(&self, faces: &[Id], keep: Id) -> Result<(), StoreError> {
        pieces(faces, |_| 0).try_for_each(|faces| {
            self.write(REMOVING, async |session| parts::drop_templates(session, faces, keep).await)
        })
    }

    fn append(&self, log: Log, entries: &[LogEntry]) -> Result<(), StoreError> {
        self.write(ADDING, async |session| logs::append(session, log, entries).await)
    }

    fn read_log(&self, log: Log, after: u64, limit: usize) -> Result<LogPage, StoreError> {
        self.run(async |session| logs::read(session, log, after, limit).await)
    }

    fn prune_log(&self, log: Log, time: u64) -> Result<(), StoreError> {
        while self.write(REMOVING, async |session| logs::prune_some(session, log, time).await)? {}
        Ok(())
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn try_lock(&self, id: Id) -> Result<Option<Lock>, StoreError> {
        self.run(async |session| standing::try_lock(session, id).await)
    }

    fn wait_for_news(&self, timeout: Duration) {
        self.news.wait(timeout);
    }

    fn tidy(&self) -> Result<(), StoreError> {
        self.write(REMOVING, async |session| records::forget_commits(session).await)?;
        let abandoned = self.run(async |session| parts::abandoned(session).await)?;
        pieces(&abandoned, |_| 0).try_for_each(|owners| {
            self.write(REMOVING, async |session| parts::discard(session, owners).await)
        })
    }
}
