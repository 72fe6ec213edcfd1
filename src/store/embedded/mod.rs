//! The default store: one folder, owned by one process.
//!
//! ```text
//! FORMAT   the format marker, locked while the folder is in use
//! REVISION the latest commit, to show if sled has lost any
//! sled/    records, templates and logs
//! keys     each record's wrapped key, overwritten when the record is deleted
//! blobs/   chips and models
//! ```
//!
//! Keys and blobs are synced before the commit that names them, and removed after the one that deletes them.
//! So a crash leaves only orphans, which the next start sweeps.

mod blobs;
mod folder;
mod keys;
mod mark;
mod tables;

use std::{
    collections::{BTreeSet, HashSet, VecDeque},
    fs::File,
    path::{Path, PathBuf},
    time::Duration,
};

use parking_lot::Mutex;

use self::{blobs::Blobs, keys::Keys, mark::Mark, tables::Tables};
use super::*;

pub use folder::write_private;

/// How many commits a reader may fall behind before it has to read everything.
const RECENT_COMMITS: usize = 256;

pub struct Embedded {
    folder: PathBuf,
    blobs: Blobs,
    /// `None` after a failure: sled refuses every write until it is opened again.
    state: Mutex<Option<State>>,
    _marker: File,
}

struct State {
    tables: Tables,
    keys: Keys,
    mark: Mark,
    revision: Revision,
    /// The ids that each of the latest commits touched, oldest first.
    recent: VecDeque<Vec<Id>>,
}

impl Embedded {
    /// Makes the folder if need be. One that is in use, or of a newer format, is refused untouched.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let marker = folder::claim(path, || {
            Keys::create(&path.join("keys"))?;
            Tables::create(&path.join("sled"))
        })?;
        let (state, ids) = State::open(path)?;
        let blobs = Blobs::open(path.join("blobs"), &ids)?;
        Ok(Self { folder: path.to_owned(), blobs, state: Mutex::new(Some(state)), _marker: marker })
    }

    fn with<T>(&self, work: impl FnOnce(&mut State) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let mut slot = self.state.lock();
        let mut state = match slot.take() {
            Some(state) => state,
            None => {
                folder::check_room(&self.folder, 0)?;
                State::open(&self.folder)?.0
            }
        };
        let result = work(&mut state);
        if matches!(result, Ok(_) | Err(StoreError::Conflict)) {
            *slot = Some(state);
        }
        result
    }

    fn check_room(&self, sizes: impl Iterator<Item = usize>) -> Result<(), StoreError> {
        folder::check_room(&self.folder, sizes.sum())
    }
}

impl State {
    /// Also gives the ids of all records.
    fn open(folder: &Path) -> Result<(Self, HashSet<Id>), StoreError> {
        let tables = Tables::open(&folder.join("sled"))?;
        let revision = tables.revision()?;
        let mark = Mark::check(&folder.join("REVISION"), revision)?;
        let ids = tables.record_ids()?;
        let keys = Keys::open(&folder.join("keys"), &ids)?;
        Ok((Self { tables, keys, mark, revision, recent: VecDeque::new() }, ids))
    }

    fn seal(&self, id: Id, body: Vec<u8>) -> SealedRecord {
        SealedRecord { id, key: self.keys.get(id), body }
    }
}

impl Store for Embedded {
    fn changes(&self, after: Revision) -> Result<Changes, StoreError> {
        self.with(|state| {
            let mut changes = Changes { revision: state.revision, ..Changes::default() };
            let behind = state.revision.wrapping_sub(after) as usize;
            if after == 0 || behind > state.recent.len() {
                changes.complete = true;
                changes.records =
                    state.tables.records()?.into_iter().map(|(id, body)| state.seal(id, body)).collect();
                return Ok(changes);
            }
            for &id in state.recent.iter().rev().take(behind).flatten().collect::<BTreeSet<_>>() {
                match state.tables.record(id)? {
                    Some(body) => changes.records.push(state.seal(id, body)),
                    None => changes.deleted.push(id),
                }
            }
            Ok(changes)
        })
    }

    fn commit(&self, base: Revision, commit: &Commit) -> Result<Revision, StoreError> {
        // A deletion may use the room that is held back, since it is how room is made.
        if commit.deleted.is_empty() {
            let records = commit.records.iter().map(|record| record.body.len());
            self.check_room(records.chain(commit.templates.iter().map(|template| template.bytes.len())))?;
        }
        self.stage(&commit.blobs)?;
        let revision = self.with(|state| {
            if state.revision != base {
                return Err(StoreError::Conflict);
            }
            state.keys.add(&commit.records)?;
            state.tables.commit(base + 1, commit)?;
            state.keys.destroy(&commit.deleted)?;
            state.revision += 1;
            state.mark.set(state.revision);
            if state.recent.len() == RECENT_COMMITS {
                state.recent.pop_front();
            }
            let written = commit.records.iter().map(|record| record.id);
            state.recent.push_back(written.chain(commit.deleted.iter().copied()).collect());
            Ok(state.revision)
        })?;
        commit.deleted.iter().for_each(|&id| self.blobs.remove(id));
        Ok(revision)
    }

    fn stage(&self, blobs: &[Blob]) -> Result<(), StoreError> {
        if blobs.is_empty() {
            return Ok(());
        }
        self.check_room(blobs.iter().map(|blob| blob.bytes.len().next_multiple_of(4096)))?;
        Ok(self.blobs.write(blobs)?)
    }

    fn discard(&self, owner: Id) -> Result<(), StoreError> {
        if self.with(|state| state.tables.record(owner))?.is_none() {
            self.blobs.remove(owner);
        }
        Ok(())
    }

    fn blobs(&self, owners: &[Id], part: u32) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        owners.iter().map(|&owner| Ok(self.blobs.read(owner, part)?)).collect()
    }

    fn locate(&self, owner: Id, part: u32) -> String {
        self.blobs.path(owner, part).display().to_string()
    }

    fn put_templates(&self, templates: &[Template]) -> Result<(), StoreError> {
        self.check_room(templates.iter().map(|template| 2 * template.bytes.len()))?;
        self.with(|state| {
            state.tables.put_templates(templates.iter().filter(|it| state.keys.contains(it.face)))
        })
    }

    fn templates(&self, model: Id, faces: &[Id]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.with(|state| faces.iter().map(|&face| state.tables.template(face, model)).collect())
    }

    fn drop_templates(&self, faces: &[Id], keep: Id) -> Result<(), StoreError> {
        self.check_room(std::iter::empty())?;
        self.with(|state| state.tables.drop_templates(faces, keep))
    }

    fn append(&self, log: Log, entries: &[LogEntry]) -> Result<(), StoreError> {
        self.check_room(entries.iter().map(|entry| entry.body.len()))?;
        self.with(|state| state.tables.append(log, entries))
    }

    fn read_log(&self, log: Log, after: u64, limit: usize) -> Result<LogPage, StoreError> {
        self.with(|state| state.tables.read_log(log, after, limit))
    }

    fn prune_log(&self, log: Log, time: u64) -> Result<(), StoreError> {
        self.check_room(std::iter::empty())?;
        while self.with(|state| state.tables.prune_some(log, time))? {}
        Ok(())
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn try_lock(&self, _: Id) -> Result<Option<Lock>, StoreError> {
        Ok(Some(Box::new(())))
    }

    fn wait_for_news(&self, timeout: Duration) {
        std::thread::sleep(timeout);
    }

    fn tidy(&self) -> Result<(), StoreError> {
        Ok(())
    }
}
