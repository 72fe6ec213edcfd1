//! Durable state: the truth from which memory is derived.
//!
//! A [`Store`] keeps sealed bytes and knows nothing of faces. Everything in it belongs to a record, and each
//! record has a key of its own, so deleting the record erases its chip, model, templates and sightings even
//! where the bytes linger. The [`Vault`] above it does the sealing and gives the bytes their types.

pub mod backup;
mod embedded;
mod id;
mod postgres;
mod records;
mod seal;
mod vault;

use std::{io, time::Duration};

use serde::{Deserialize, Serialize};

pub use embedded::{Embedded, write_private};
pub use id::Id;
pub use postgres::Postgres;
pub use records::*;
pub use seal::Key;
pub use vault::{Batch, StagedModel, Update, Vault};

/// The version of what is stored. A store or archive of a later one is refused.
pub const FORMAT: u32 = 1;

/// Counts commits; an empty store is at 0.
pub type Revision = u64;

/// Calls block, so they are made off the async threads. A write is durable when it returns.
pub trait Store: Send + Sync {
    /// What has changed since `after`, at one moment. Everything, if `after` is 0 or too long ago.
    fn changes(&self, after: Revision) -> Result<Changes, StoreError>;

    /// The deletions alone. `None` if `after` is 0 or too long ago.
    fn deletions(&self, after: Revision) -> Result<Option<Vec<Id>>, StoreError> {
        self.changes(after).map(|changes| (!changes.complete).then_some(changes.deleted))
    }

    /// Applies all of `commit` or none, as revision `base + 1`. A conflict, unless the store is at `base`.
    fn commit(&self, base: Revision, commit: &Commit) -> Result<Revision, StoreError>;

    /// Writes blobs ahead of the commit that makes their record. Without one, they are swept later.
    fn stage(&self, blobs: &[Blob]) -> Result<(), StoreError>;

    /// Removes what was staged for `owner`, unless its record exists.
    fn discard(&self, owner: Id) -> Result<(), StoreError>;

    /// The same part of each owner's blob, in order.
    fn blobs(&self, owners: &[Id], part: u32) -> Result<Vec<Option<Vec<u8>>>, StoreError>;

    /// Where a blob is kept, for a message to the operator.
    fn locate(&self, owner: Id, part: u32) -> String;

    /// Adds or replaces templates, without a revision. Those of faces that have no record are skipped.
    fn put_templates(&self, templates: &[Template]) -> Result<(), StoreError>;

    /// Each face's template for `model`, in order.
    fn templates(&self, model: Id, faces: &[Id]) -> Result<Vec<Option<Vec<u8>>>, StoreError>;

    /// Removes these faces' templates for every model but `keep`.
    fn drop_templates(&self, faces: &[Id], keep: Id) -> Result<(), StoreError>;

    /// Adds to a log. Readers see cursors in rising order, with none filled in later.
    fn append(&self, log: Log, entries: &[LogEntry]) -> Result<(), StoreError>;

    /// Up to `limit` entries with cursors above `after`.
    fn read_log(&self, log: Log, after: u64, limit: usize) -> Result<LogPage, StoreError>;

    /// Removes the entries written before `time`, in seconds since 1970.
    fn prune_log(&self, log: Log, time: u64) -> Result<(), StoreError>;

    /// Whether other daemons write here too.
    fn is_shared(&self) -> bool;

    /// Keeps other daemons from the same lock until it is dropped or this one dies. `None` if one has it.
    fn try_lock(&self, id: Id) -> Result<Option<Lock>, StoreError>;

    /// Returns when another daemon may have written, or after `timeout`.
    fn wait_for_news(&self, timeout: Duration);

    /// Removes leftovers that only time shows to be such. Called every few minutes.
    fn tidy(&self) -> Result<(), StoreError>;
}

/// Released when dropped, on any thread.
pub type Lock = Box<dyn Send>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SealedRecord {
    pub id: Id,
    /// The record's key, sealed with the master key. It never changes.
    pub key: Vec<u8>,
    pub body: Vec<u8>,
}

/// A chip, or one part of a model. Parts are numbered from 0, with no holes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub owner: Id,
    pub part: u32,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    pub face: Id,
    pub model: Id,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Commit {
    /// New or changed.
    pub records: Vec<SealedRecord>,
    pub blobs: Vec<Blob>,
    pub templates: Vec<Template>,
    /// Each goes with its key, its blobs and, for a face, its templates. Ids are never used again.
    pub deleted: Vec<Id>,
}

#[derive(Debug, Default)]
pub struct Changes {
    pub revision: Revision,
    /// `records` is everything there is, so forget what came before.
    pub complete: bool,
    pub records: Vec<SealedRecord>,
    pub deleted: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Log {
    Audit,
    Sightings,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    /// To append, 0 takes the next. Restoring gives its own, and what a first entry skips counts as pruned.
    pub cursor: u64,
    /// When it was written, in seconds since 1970.
    pub time: u64,
    /// The record whose key seals it. The store may remove the entry once that record is gone.
    pub owner: Option<Id>,
    pub body: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct LogPage {
    pub entries: Vec<LogEntry>,
    /// The highest cursor that has been pruned.
    pub pruned: u64,
    /// The highest cursor that has been given out.
    pub last: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another commit came first")]
    Conflict,
    #[error("the disk is full; writes resume when there is room")]
    Full,
    #[error("the database cannot be reached: {0}")]
    Unreachable(String),
    #[error("{0} is damaged or missing")]
    Damaged(String),
    #[error(
        "the sled database is damaged: it ends at revision {found}, but had reached {reached}; restore a backup, \
         or remove {mark} to go on without the later changes"
    )]
    LostCommits { found: Revision, reached: Revision, mark: String },
    #[error("{0} is in use by another eigenfaced")]
    InUse(String),
    #[error("{place} has format {found}, and this eigenfaced reads up to format {FORMAT}; use a newer one")]
    NewerFormat { place: String, found: u32 },
    #[error("the master key does not open this data; give --key-file the key that it was written with")]
    WrongKey,
    #[error("{0} already holds data; restore into an empty folder or database")]
    NotEmpty(String),
    #[error("storage failed: {0}")]
    Io(#[source] io::Error),
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            _ => Self::Io(error),
        }
    }
}
