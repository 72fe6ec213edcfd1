//! Typed, sealed access to a [`Store`]. Plain bytes never go below this.

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use parking_lot::RwLock;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Blob, Commit, Id, Key, LogEntry, Record, Revision, SealedRecord, Store, StoreError, Template,
    seal::Purpose,
};
use crate::model::Model;

mod parts;

pub use parts::StagedModel;

pub struct Vault {
    store: Arc<dyn Store>,
    master: Key,
    /// The key of every record that [`Vault::update`] has seen and that still exists.
    keys: RwLock<HashMap<Id, Key>>,
}

/// One commit, before sealing.
#[derive(Default)]
pub struct Batch<'a> {
    pub records: Vec<(Id, Record)>,
    /// The staged model that one of the records names.
    pub staged: Option<&'a StagedModel>,
    pub chips: Vec<(Id, &'a [u8])>,
    /// Face, model and template.
    pub templates: Vec<(Id, Id, &'a [f32])>,
    pub deleted: Vec<Id>,
}

/// [`Changes`](super::Changes), opened.
pub struct Update {
    pub revision: Revision,
    pub complete: bool,
    pub records: Vec<(Id, Record)>,
    pub deleted: Vec<Id>,
}

impl Vault {
    pub fn new(store: Arc<dyn Store>, master: Key) -> Self {
        Self { store, master, keys: RwLock::default() }
    }

    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    pub fn master(&self) -> &Key {
        &self.master
    }

    /// What has changed since `after`. A damaged record is logged and left out.
    pub fn update(&self, after: Revision) -> Result<Update, StoreError> {
        let changes = self.store.changes(after)?;
        let (mut records, mut keys, mut damaged) = (Vec::new(), HashMap::new(), Vec::new());
        for sealed in changes.records {
            let id = sealed.id;
            match sealed.open(&self.master) {
                Some((key, record)) => {
                    keys.insert(id, key);
                    records.push((id, record));
                }
                None => damaged.push(id),
            }
        }
        if changes.complete && records.is_empty() && !damaged.is_empty() {
            return Err(StoreError::WrongKey);
        }
        for id in damaged {
            tracing::error!("record {id} or its key is damaged, and is left out");
        }
        let mut known = self.keys.write();
        if changes.complete {
            *known = keys;
        } else {
            known.extend(keys);
            for id in &changes.deleted {
                known.remove(id);
            }
        }
        Ok(Update {
            revision: changes.revision,
            complete: changes.complete,
            records,
            deleted: changes.deleted,
        })
    }

    pub fn commit(&self, base: Revision, batch: &Batch<'_>) -> Result<Revision, StoreError> {
        let mut keys: HashMap<Id, Key> =
            batch.staged.iter().map(|model| (model.id, model.key.clone())).collect();
        let mut key =
            |id: Id| keys.entry(id).or_insert_with(|| self.key(id).unwrap_or_else(Key::random)).clone();
        let mut commit = Commit { deleted: batch.deleted.clone(), ..Commit::default() };
        for (id, record) in &batch.records {
            let key = key(*id);
            let body = key.seal(Purpose::Record, &to_json(record)?);
            commit.records.push(SealedRecord { id: *id, key: self.master.wrap(*id, &key), body });
        }
        for &(owner, chip) in &batch.chips {
            commit.blobs.push(Blob {
                owner,
                part: 0,
                bytes: key(owner).seal(Purpose::Blob { part: 0 }, chip),
            });
        }
        for &(face, model, template) in &batch.templates {
            commit.templates.push(seal_template(&key(face), face, model, template));
        }
        self.store.commit(base, &commit)
    }

    /// Each face's pixels; `None` where the face has been deleted or its chip is damaged.
    pub fn chips(&self, faces: &[Id]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        Ok(self.open_all(faces, self.store.blobs(faces, 0)?, Purpose::Blob { part: 0 }).collect())
    }

    pub fn templates(&self, model: Id, faces: &[Id]) -> Result<Vec<Option<Vec<f32>>>, StoreError> {
        let floats = |bytes: Vec<u8>| bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        let sealed = self.store.templates(model, faces)?;
        Ok(self.open_all(faces, sealed, Purpose::Template { model }).map(|bytes| bytes.map(floats)).collect())
    }

    pub fn put_templates(&self, model: Id, templates: &[(Id, Vec<f32>)]) -> Result<(), StoreError> {
        let seal = |(face, template): &(Id, Vec<f32>)| {
            Some(seal_template(&self.key(*face)?, *face, model, template))
        };
        self.store.put_templates(&templates.iter().filter_map(seal).collect::<Vec<_>>())
    }

    /// Writes a model ahead of the commit that names it. Until then its key is in memory alone.
    pub fn stage_model(&self, id: Id, model: &Model) -> Result<StagedModel, StoreError> {
        parts::write(self.store.clone(), id, model)
    }

    pub fn model(&self, id: Id, parts: u32) -> Result<Model, StoreError> {
        let key = self.key(id).ok_or_else(|| StoreError::Damaged(format!("the key of model {id}")))?;
        parts::read(&*self.store, id, &key, parts)
    }

    /// Seals an entry with its owner's key, so that it is erased with the owner. `None` if that has happened.
    pub fn seal_entry(&self, owner: Option<Id>, entry: &impl Serialize) -> Option<LogEntry> {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let body = self.log_key(owner)?.seal(Purpose::Log, &to_json(entry).ok()?);
        Some(LogEntry { cursor: 0, time, owner, body })
    }

    /// `None` if the entry has been erased.
    pub fn open_entry<T: DeserializeOwned>(&self, entry: &LogEntry) -> Option<T> {
        serde_json::from_slice(&self.log_key(entry.owner)?.open(Purpose::Log, entry.body.clone())?).ok()
    }

    fn log_key(&self, owner: Option<Id>) -> Option<Key> {
        owner.map_or_else(|| Some(self.master.derive(b"log")), |owner| self.key(owner))
    }

    fn key(&self, id: Id) -> Option<Key> {
        self.keys.read().get(&id).cloned()
    }

    fn open_all(
        &self,
        owners: &[Id],
        sealed: Vec<Option<Vec<u8>>>,
        purpose: Purpose,
    ) -> impl Iterator<Item = Option<Vec<u8>>> {
        owners.iter().zip(sealed).map(move |(&owner, sealed)| self.key(owner)?.open(purpose, sealed?))
    }
}

impl SealedRecord {
    pub(super) fn open(self, master: &Key) -> Option<(Key, Record)> {
        let key = master.unwrap(self.id, self.key)?;
        let record = serde_json::from_slice(&key.open(Purpose::Record, self.body)?).ok()?;
        Some((key, record))
    }
}

fn seal_template(key: &Key, face: Id, model: Id, template: &[f32]) -> Template {
    let bytes: Vec<u8> = template.iter().flat_map(|value| value.to_le_bytes()).collect();
    Template { face, model, bytes: key.seal(Purpose::Template { model }, &bytes) }
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>, StoreError> {
    serde_json::to_vec(value).map_err(|error| StoreError::Io(error.into()))
}
