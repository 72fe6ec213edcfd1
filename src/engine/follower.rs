//! Turns commits into snapshots: at start-up, after a write, and when another replica has written.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
    time::Instant,
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Collection, Error, Result, Snapshot, fitting};
use crate::{
    limits,
    model::Model,
    search::Index,
    store::{Id, Record, Revision, StoreError, Update, Vault},
};

/// Templates read from the store at once.
const CHUNK: usize = 1_024;

pub struct Follower {
    vault: Arc<Vault>,
    snapshot: ArcSwap<Snapshot>,
    revision: watch::Sender<Revision>,
    /// Held while the snapshot is replaced.
    heard: Mutex<Heard>,
    /// The snapshot shows every commit made before this moment. Held while catching up.
    complete_at: Mutex<Instant>,
    /// The models that are in memory anywhere, so that none is loaded twice.
    models: Mutex<HashMap<Id, Weak<Model>>>,
}

struct Heard {
    /// The snapshot shows every deletion made before this moment.
    at: Instant,
    /// Those among them that came after its revision.
    withdrawn: Vec<Id>,
}

impl Follower {
    pub fn new(vault: Arc<Vault>) -> Self {
        Self {
            vault,
            snapshot: ArcSwap::default(),
            revision: watch::Sender::new(0),
            heard: Mutex::new(Heard { at: Instant::now(), withdrawn: Vec::new() }),
            complete_at: Mutex::new(Instant::now()),
            models: Mutex::default(),
        }
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.load_full()
    }

    pub fn subscribe(&self) -> watch::Receiver<Revision> {
        self.revision.subscribe()
    }

    pub fn is_stale(&self) -> bool {
        self.vault.store().is_shared() && self.heard.lock().at.elapsed() > limits::STALE_TIME
    }

    pub fn catch_up(&self) -> Result<Arc<Snapshot>> {
        self.catch_up_to(Instant::now())
    }

    /// A snapshot with every commit made before `moment`. Callers who wait together share one query.
    pub fn catch_up_to(&self, moment: Instant) -> Result<Arc<Snapshot>> {
        let mut complete_at = self.complete_at.lock();
        while *complete_at <= moment {
            let (asked, before) = (Instant::now(), self.snapshot());
            let update = self.vault.update(before.revision)?;
            // A database that has gone back to a backup can reach the same revision by other commits.
            if update.revision != before.revision || (update.complete && update.revision > 0) {
                match self.apply(&before, update) {
                    Err(Error::Superseded) => continue,
                    applied => self.publish(applied?, asked),
                }
            }
            let mut heard = self.heard.lock();
            (heard.at, *complete_at) = (heard.at.max(asked), asked);
        }
        Ok(self.snapshot())
    }

    /// `next` is as the store was at `asked`, so it must not bring back what has been withdrawn since.
    fn publish(&self, next: Snapshot, asked: Instant) {
        let mut heard = self.heard.lock();
        let withdrawn = std::mem::take(&mut heard.withdrawn);
        let next = if heard.at > asked { next.without(&withdrawn) } else { next };
        let revision = next.revision;
        let _freed_after_unlocking = self.snapshot.swap(Arc::new(next));
        drop(heard);
        self.revision.send_replace(revision);
    }

    /// Applies deletions alone, ahead of a catch-up that is slow, as when it loads a large gallery's new model.
    /// So they still take effect at once, and the replica can go on answering from the old model.
    pub fn withdraw_deleted(&self) -> Result<()> {
        let (asked, before) = (Instant::now(), self.snapshot());
        let Some(deleted) = self.vault.store().deletions(before.revision)? else { return Ok(()) };
        let next = Arc::new(before.without(&deleted));
        let mut heard = self.heard.lock();
        if heard.at <= asked && Arc::ptr_eq(&before, &self.snapshot()) {
            self.snapshot.store(next);
            *heard = Heard { at: asked, withdrawn: deleted };
            self.revision.send_replace(before.revision);
        }
        Ok(())
    }

    pub fn remember(&self, id: Id, model: &Arc<Model>) {
        let mut models = self.models.lock();
        models.retain(|_, model| model.strong_count() > 0);
        models.insert(id, Arc::downgrade(model));
    }

    /// One of a collection's kept models.
    pub fn model(&self, collection: &Collection, id: Id) -> Result<Arc<Model>> {
        let record = collection.models.get(&id).ok_or_else(|| Error::ModelGone(id.to_string()))?;
        if let Some(model) = self.models.lock().get(&id).and_then(Weak::upgrade) {
            return Ok(model);
        }
        let model = Arc::new(self.vault.model(id, record.parts)?);
        self.remember(id, &model);
        Ok(model)
    }

    fn apply(&self, before: &Snapshot, update: Update) -> Result<Snapshot> {
        let mut next = if update.complete { Snapshot::default() } else { before.clone() };
        next.revision = update.revision;
        update.deleted.iter().for_each(|&id| next.remove_collection_or_token(id));
        let mut touched = BTreeMap::new();
        let mut contents: HashMap<Id, Vec<(Id, Record)>> = HashMap::new();
        for (id, record) in update.records {
            let collection = match record {
                Record::Token(token) => {
                    next.token_digests.insert(token.digest, id);
                    next.tokens.insert(id, Arc::new(token));
                    continue;
                }
                Record::Collection(record) => {
                    touched.insert(id, record);
                    continue;
                }
                Record::Person(ref person) => person.collection,
                Record::Face(ref face) => face.collection,
                Record::Model(ref model) => model.collection,
            };
            contents.entry(collection).or_default().push((id, record));
        }
        for (id, record) in touched {
            let mut collection = match next.collections.get(&id) {
                Some(collection) => Collection::clone(collection),
                None => Collection::empty(id, record.clone()),
            };
            if collection.record.model != record.model {
                collection.model = None;
                collection.index = Index::new(0);
            }
            collection.record = record;
            let faces = absorb(&mut collection, contents.remove(&id).unwrap_or_default(), &update.deleted);
            self.refresh_index(&mut collection, faces, update.revision)?;
            next.collection_names.insert(collection.record.name.clone(), id);
            next.collections.insert(id, Arc::new(collection));
        }
        Ok(next)
    }

    /// Brings model, index and threshold into line with the records, of which `faces` are new.
    fn refresh_index(
        &self,
        collection: &mut Collection,
        mut faces: Vec<Id>,
        revision: Revision,
    ) -> Result<()> {
        collection.threshold = None;
        let Some(id) = collection.record.model else { return Ok(()) };
        let model = match collection.model.clone() {
            Some(model) => model,
            None => {
                let Some(model) = self.load_current(collection, id, revision)? else { return Ok(()) };
                collection.index = Index::new(model.matcher.width());
                faces = collection.faces.keys().copied().collect();
                model
            }
        };
        for faces in faces.chunks(CHUNK) {
            for (face, template) in self.templates(collection, id, &model, faces)? {
                collection.index.insert(face.into(), collection.faces[&face].person.into(), &template);
            }
        }
        let strictness = collection.models[&id].training.strictness;
        collection.threshold = Some(model.threshold(strictness, collection.size()));
        collection.model = Some(model);
        Ok(())
    }

    /// `None` if it is damaged, which makes the trainer replace it.
    fn load_current(
        &self,
        collection: &Collection,
        id: Id,
        revision: Revision,
    ) -> Result<Option<Arc<Model>>> {
        match self.model(collection, id) {
            Ok(model) => Ok(Some(model)),
            Err(error @ (Error::Store(StoreError::Damaged(_)) | Error::ModelGone(_))) => {
                if self.vault.store().changes(revision)?.revision != revision {
                    // Another replica may simply have replaced it since.
                    return Err(Error::Superseded);
                }
                tracing::error!("{error}; the model will be rebuilt from the chips");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// A template is missing if its face was enrolled just as the model changed. Those are made here.
    fn templates(
        &self,
        collection: &Collection,
        id: Id,
        model: &Model,
        faces: &[Id],
    ) -> Result<Vec<(Id, Vec<f32>)>> {
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for (&face, template) in faces.iter().zip(self.vault.templates(id, faces)?) {
            match template {
                Some(template) => found.push((face, template)),
                None => missing.push(face),
            }
        }
        for faces in missing.chunks(fitting::chips_at_once(collection.record.layout)) {
            let made = fitting::templates(&self.vault, collection.record.layout, model, faces)?;
            if !made.is_empty() {
                // Storing them only saves making them again.
                let _ = self.vault.put_templates(id, &made);
            }
            found.extend(made);
        }
        Ok(found)
    }
}

/// Applies changed and deleted records, and gives those of the faces that need a template.
fn absorb(collection: &mut Collection, records: Vec<(Id, Record)>, deleted: &[Id]) -> Vec<Id> {
    for &id in deleted {
        collection.remove_face(id);
        collection.remove_person(id);
        collection.models.remove(&id);
    }
    let mut faces = Vec::new();
    for (id, record) in records {
        match record {
            Record::Person(person) => collection.put_person(id, person),
            Record::Model(model) => drop(collection.models.insert(id, Arc::new(model))),
            Record::Face(face) => faces.push((id, face)),
            Record::Collection(_) | Record::Token(_) => {}
        }
    }
    let mut new = Vec::new();
    // A face whose person's record is damaged could not be named, so it is left out.
    faces.retain(|(_, face)| collection.people.contains_key(&face.person));
    for (id, face) in faces {
        collection.put_face(id, face);
        new.extend(collection.index.template(id.into()).is_none().then_some(id));
    }
    new
}
