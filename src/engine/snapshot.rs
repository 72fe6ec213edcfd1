//! All that is known at one revision. It never changes, and the next one shares most of its memory.

use std::{sync::Arc, time::SystemTime};

use imbl::{OrdMap, OrdSet};

use super::{Error, Result, names::DEFAULT_COLLECTION};
use crate::{
    matching::{GallerySize, Threshold},
    model::Model,
    search::Index,
    store::{CollectionRecord, Digest, FaceRecord, Id, ModelRecord, PersonRecord, Revision, TokenRecord},
};

#[derive(Clone, Default)]
pub struct Snapshot {
    pub revision: Revision,
    pub collections: OrdMap<Id, Arc<Collection>>,
    pub collection_names: OrdMap<String, Id>,
    pub tokens: OrdMap<Id, Arc<TokenRecord>>,
    pub token_digests: OrdMap<Digest, Id>,
}

#[derive(Clone)]
pub struct Collection {
    pub id: Id,
    pub record: CollectionRecord,
    pub people: OrdMap<Id, Arc<Person>>,
    pub faces: OrdMap<Id, Arc<FaceRecord>>,
    /// The kept models, the current one among them.
    pub models: OrdMap<Id, Arc<ModelRecord>>,
    /// `None` before the first training, and while a damaged model is being rebuilt.
    pub model: Option<Arc<Model>>,
    /// Templates for `model`, and for no other.
    pub index: Index,
    pub threshold: Option<Threshold>,

    // Lookups by name and by content live only here, since a stored hash would outlive an erasure.
    pub names: OrdMap<String, Id>,
    pub digests: OrdMap<Digest, Id>,
    pub expiries: OrdSet<(SystemTime, Id)>,
    /// Person and face.
    pub owners: OrdSet<(Id, Id)>,
}

pub struct Person {
    pub id: Id,
    pub record: PersonRecord,
}

impl Snapshot {
    pub fn find(&self, name: &str) -> Option<&Arc<Collection>> {
        self.collections.get(self.collection_names.get(name)?)
    }

    pub fn collection(&self, name: &str) -> Result<&Arc<Collection>> {
        self.find(name).ok_or_else(|| match name {
            DEFAULT_COLLECTION => Error::NoModel(name.into()),
            _ => Error::not_found("collection", name),
        })
    }

    /// For calls to which a `default` collection that nobody has made yet is simply empty.
    pub fn collection_or_empty(&self, name: &str) -> Result<Option<&Arc<Collection>>> {
        if name == DEFAULT_COLLECTION { Ok(self.find(name)) } else { self.collection(name).map(Some) }
    }

    /// For work that began on an earlier snapshot.
    pub fn same_collection(&self, id: Id) -> Result<&Arc<Collection>> {
        self.collections.get(&id).ok_or(Error::Superseded)
    }

    /// The same revision, less the collections, tokens and faces among `deleted`.
    pub(super) fn without(&self, deleted: &[Id]) -> Self {
        let mut next = self.clone();
        for (&id, collection) in &self.collections {
            let mut faces = deleted.iter().filter(|&face| collection.faces.contains_key(face)).peekable();
            if faces.peek().is_some() {
                let mut collection = Collection::clone(collection);
                faces.for_each(|&face| collection.remove_face(face));
                // A person who was merged into another still has faces here.
                for &person in deleted {
                    if collection.faces_of(person).next().is_none() {
                        collection.remove_person(person);
                    }
                }
                next.collections.insert(id, Arc::new(collection));
            }
        }
        deleted.iter().for_each(|&id| next.remove_collection_or_token(id));
        next
    }

    pub(super) fn remove_collection_or_token(&mut self, id: Id) {
        if let Some(collection) = self.collections.remove(&id) {
            self.collection_names.remove(&collection.record.name);
        } else if let Some(token) = self.tokens.remove(&id) {
            self.token_digests.remove(&token.digest);
        }
    }
}

impl Collection {
    pub fn empty(id: Id, record: CollectionRecord) -> Self {
        Self {
            id,
            record,
            people: OrdMap::new(),
            faces: OrdMap::new(),
            models: OrdMap::new(),
            model: None,
            index: Index::new(0),
            threshold: None,
            names: OrdMap::new(),
            digests: OrdMap::new(),
            expiries: OrdSet::new(),
            owners: OrdSet::new(),
        }
    }

    pub fn size(&self) -> GallerySize {
        GallerySize { people: self.people.len(), faces: self.faces.len() }
    }

    pub fn find_person(&self, name: &str) -> Option<&Arc<Person>> {
        self.people.get(self.names.get(name)?)
    }

    pub fn person(&self, name: &str) -> Result<&Arc<Person>> {
        self.find_person(name).ok_or_else(|| Error::not_found("person", name))
    }

    pub fn face(&self, id: Id) -> Result<&Arc<FaceRecord>> {
        self.faces.get(&id).ok_or_else(|| Error::not_found("face", id))
    }

    pub fn owner(&self, face: Id) -> Option<&Arc<Person>> {
        self.people.get(&self.faces.get(&face)?.person)
    }

    /// In the order of their ids.
    pub fn faces_of(&self, person: Id) -> impl Iterator<Item = Id> {
        self.owners.range((person, Id::from(0))..=(person, Id::from(u128::MAX))).map(|&(_, face)| face)
    }

    pub fn current_record(&self) -> Option<&Arc<ModelRecord>> {
        self.models.get(&self.record.model?)
    }

    pub fn current(&self) -> Result<(Id, &Arc<Model>)> {
        self.record.model.zip(self.model.as_ref()).ok_or_else(|| Error::NoModel(self.record.name.clone()))
    }

    /// Newest first.
    pub fn kept_models(&self) -> Vec<(Id, &Arc<ModelRecord>)> {
        let mut models: Vec<_> = self.models.iter().map(|(&id, record)| (id, record)).collect();
        models.sort_by_key(|(_, record)| std::cmp::Reverse(record.created));
        models
    }

    pub(super) fn put_person(&mut self, id: Id, record: PersonRecord) {
        self.remove_person(id);
        self.names.insert(record.name.clone(), id);
        self.expiries.extend(record.expires.map(|time| (time, id)));
        self.people.insert(id, Arc::new(Person { id, record }));
    }

    pub(super) fn remove_person(&mut self, id: Id) {
        let Some(person) = self.people.remove(&id) else { return };
        // Several commits may arrive at once, and one may have given the name to somebody else.
        if self.names.get(&person.record.name) == Some(&id) {
            self.names.remove(&person.record.name);
        }
        if let Some(time) = person.record.expires {
            self.expiries.remove(&(time, id));
        }
    }

    /// A face that changes hands keeps its template.
    pub(super) fn put_face(&mut self, id: Id, record: FaceRecord) {
        let template = self.index.template(id.into()).map(<[f32]>::to_vec);
        self.remove_face(id);
        if let Some(template) = template {
            self.index.insert(id.into(), record.person.into(), &template);
        }
        self.digests.insert(record.digest, id);
        self.owners.insert((record.person, id));
        self.faces.insert(id, Arc::new(record));
    }

    pub(super) fn remove_face(&mut self, id: Id) {
        let Some(face) = self.faces.remove(&id) else { return };
        if self.digests.get(&face.digest) == Some(&id) {
            self.digests.remove(&face.digest);
        }
        self.owners.remove(&(face.person, id));
        self.index.remove(id.into());
    }
}
