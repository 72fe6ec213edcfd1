//! Records, templates and logs in one sled tree, so that a commit is one atomic batch.
//!
//! ```text
//! v                      the revision
//! r ID                   a record
//! t FACE MODEL           a template
//! l LOG CURSOR           a log entry
//! m LOG                  that log's pruned and last cursors
//! ```
//!
//! Each key is followed by a piece number: values are cut small, so that sled keeps them in the one file
//! that is synced.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::Path,
    time::{Duration, Instant},
};

use serde::{Serialize, de::DeserializeOwned};

use super::folder;
use crate::store::{Commit, Id, Log, LogEntry, LogPage, Revision, StoreError, Template};

/// Holds a sealed template of 512 weights whole.
const PIECE_BYTES: usize = 2_100;
const CACHE_BYTES: u64 = 8 << 20;
const PRUNED_AT_ONCE: usize = 4_096;

pub struct Tables {
    db: sled::Db,
    file: File,
}

impl From<sled::Error> for StoreError {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) => error.into(),
            error => Self::Damaged(format!("the sled database ({error})")),
        }
    }
}

impl Tables {
    pub fn create(path: &Path) -> Result<(), StoreError> {
        folder::make_folder(path)?;
        let tables = Self::open(path)?;
        if tables.get(b"v")?.is_none() {
            tables.commit(0, &Commit::default())?;
        }
        Ok(())
    }

    pub fn open(path: &Path) -> Result<Self, StoreError> {
        // No flusher thread: sled must never write what is not then synced.
        let config = sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        // sled lets go of its file lock a little after its last handle is dropped.
        let started = Instant::now();
        let db = loop {
            match config.open() {
                Err(sled::Error::Io(error))
                    if error.kind() == io::ErrorKind::Other && started.elapsed() < Duration::from_secs(2) =>
                {
                    std::thread::sleep(Duration::from_millis(10));
                }
                opened => break opened?,
            }
        };
        db.flush()?;
        for entry in fs::read_dir(path)? {
            folder::sync(&entry?.path())?;
        }
        folder::sync(path)?;
        Ok(Self { db, file: File::open(path.join("db"))? })
    }

    pub fn revision(&self) -> Result<Revision, StoreError> {
        decode(&self.get(b"v")?.unwrap_or_default())
    }

    pub fn record_ids(&self) -> Result<HashSet<Id>, StoreError> {
        self.db.scan_prefix(b"r").keys().map(|key| Ok(id_at(&key?, 1))).collect()
    }

    pub fn records(&self) -> Result<Vec<(Id, Vec<u8>)>, StoreError> {
        let values = join(self.db.scan_prefix(b"r"), usize::MAX)?;
        Ok(values.into_iter().map(|(key, body)| (id_at(&key, 1), body)).collect())
    }

    pub fn record(&self, id: Id) -> Result<Option<Vec<u8>>, StoreError> {
        self.get(&key(b'r', &[id]))
    }

    pub fn commit(&self, revision: Revision, commit: &Commit) -> Result<(), StoreError> {
        let mut batch = sled::Batch::default();
        put(&mut batch, b"v", &encode(&revision));
        // `remove` does not see what is in the batch, so each id is written once, and not at all if deleted.
        let deleted: HashSet<Id> = commit.deleted.iter().copied().collect();
        let mut written = deleted.clone();
        for record in commit.records.iter().rev().filter(|record| written.insert(record.id)) {
            // The old value may have had more pieces.
            self.remove(&mut batch, &key(b'r', &[record.id]))?;
            put(&mut batch, &key(b'r', &[record.id]), &record.body);
        }
        for template in commit.templates.iter().filter(|template| !deleted.contains(&template.face)) {
            put_template(&mut batch, template);
        }
        for &id in &commit.deleted {
            self.remove(&mut batch, &key(b'r', &[id]))?;
            self.remove(&mut batch, &key(b't', &[id]))?;
        }
        self.apply(batch)
    }

    pub fn template(&self, face: Id, model: Id) -> Result<Option<Vec<u8>>, StoreError> {
        self.get(&key(b't', &[face, model]))
    }

    pub fn put_templates<'a>(&self, templates: impl Iterator<Item = &'a Template>) -> Result<(), StoreError> {
        let mut batch = sled::Batch::default();
        templates.for_each(|template| put_template(&mut batch, template));
        self.apply(batch)
    }

    pub fn drop_templates(&self, faces: &[Id], keep: Id) -> Result<(), StoreError> {
        let mut batch = sled::Batch::default();
        for &face in faces {
            for key in self.db.scan_prefix(key(b't', &[face])).keys() {
                let key = key?;
                if id_at(&key, 17) != keep {
                    batch.remove(key);
                }
            }
        }
        self.apply(batch)
    }

    pub fn append(&self, log: Log, entries: &[LogEntry]) -> Result<(), StoreError> {
        let mut batch = sled::Batch::default();
        let (mut pruned, mut last) = self.marks(log)?;
        for entry in entries {
            let cursor = entry.cursor.max(last + 1);
            if last == 0 {
                pruned = cursor - 1;
            }
            last = cursor;
            put(&mut batch, &log_key(log, cursor), &encode(&LogEntry { cursor, ..entry.clone() }));
        }
        put(&mut batch, &[b'm', log as u8], &encode(&(pruned, last)));
        self.apply(batch)
    }

    pub fn read_log(&self, log: Log, after: u64, limit: usize) -> Result<LogPage, StoreError> {
        let (pruned, last) = self.marks(log)?;
        let values =
            join(self.db.range(log_key(log, after.saturating_add(1))..log_key(log, u64::MAX)), limit)?;
        let entries = values.iter().map(|(_, value)| decode(value)).collect::<Result<_, _>>()?;
        Ok(LogPage { entries, pruned, last })
    }

    /// Whether there was anything to prune.
    pub fn prune_some(&self, log: Log, time: u64) -> Result<bool, StoreError> {
        let LogPage { mut entries, last, .. } = self.read_log(log, 0, PRUNED_AT_ONCE)?;
        entries.truncate(entries.iter().take_while(|entry| entry.time < time).count());
        let Some(newest) = entries.last() else { return Ok(false) };
        let mut batch = sled::Batch::default();
        put(&mut batch, &[b'm', log as u8], &encode(&(newest.cursor, last)));
        entries.iter().try_for_each(|entry| self.remove(&mut batch, &log_key(log, entry.cursor)))?;
        self.apply(batch).map(|()| true)
    }

    fn marks(&self, log: Log) -> Result<(u64, u64), StoreError> {
        self.get(&[b'm', log as u8])?.map_or(Ok((0, 0)), |value| decode(&value))
    }

    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(join(self.db.scan_prefix(key), 1)?.pop().map(|(_, value)| value))
    }

    fn remove(&self, batch: &mut sled::Batch, prefix: &[u8]) -> Result<(), StoreError> {
        for key in self.db.scan_prefix(prefix).keys() {
            batch.remove(key?);
        }
        Ok(())
    }

    fn apply(&self, batch: sled::Batch) -> Result<(), StoreError> {
        self.db.apply_batch(batch)?;
        // On Linux `flush` only calls `sync_file_range`, which does not survive a power cut.
        self.db.flush()?;
        Ok(self.file.sync_data()?)
    }
}

fn key(table: u8, ids: &[Id]) -> Vec<u8> {
    std::iter::once(table).chain(ids.iter().flat_map(|id| id.0)).collect()
}

fn log_key(log: Log, cursor: u64) -> Vec<u8> {
    [&[b'l', log as u8][..], &cursor.to_be_bytes()].concat()
}

fn id_at(key: &[u8], offset: usize) -> Id {
    Id(std::array::from_fn(|at| key[offset + at]))
}

fn put(batch: &mut sled::Batch, key: &[u8], value: &[u8]) {
    for (number, piece) in (0_u16..).zip(value.chunks(PIECE_BYTES).chain(value.is_empty().then_some(value))) {
        batch.insert([key, &number.to_be_bytes()].concat(), piece);
    }
}

fn put_template(batch: &mut sled::Batch, template: &Template) {
    put(batch, &key(b't', &[template.face, template.model]), &template.bytes);
}

/// The first `limit` values, each with its first piece's key.
fn join(pieces: sled::Iter, limit: usize) -> Result<Vec<(sled::IVec, Vec<u8>)>, StoreError> {
    let mut values: Vec<(sled::IVec, Vec<u8>)> = Vec::new();
    for piece in pieces {
        let (key, piece) = piece?;
        let full = values.len() == limit;
        match values.last_mut() {
            Some((_, value)) if !key.ends_with(&[0, 0]) => value.extend_from_slice(&piece),
            _ if full => break,
            _ => values.push((key, piece.to_vec())),
        }
    }
    Ok(values)
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain values encode")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StoreError> {
    postcard::from_bytes(bytes).map_err(|_| StoreError::Damaged("the sled database".into()))
}
