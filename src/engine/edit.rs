//! One commit's changes to a collection, and what must follow from them: the clock ticks, a person with no
//! face goes, and no model that saw a deleted face may stay.

use std::{collections::HashMap, time::SystemTime};

use super::Collection;
use crate::{
    store::{Batch, CollectionRecord, Digest, FaceRecord, Id, Labels, ModelRecord, PersonRecord, Record},
    vision::{Layout, Picture},
};

pub struct Edit<'a, 'c> {
    before: &'c Collection,
    pub record: CollectionRecord,
    pub batch: Batch<'a>,
    people: HashMap<Id, PersonRecord>,
    /// How each person's number of faces changes.
    gains: HashMap<Id, isize>,
    /// The tick of the oldest face that is deleted.
    oldest_deleted: Option<u64>,
}

impl Collection {
    /// Not stored until an [`Edit`] of it is.
    pub(super) fn create(name: &str, layout: Layout) -> Self {
        let record = CollectionRecord {
            name: name.into(),
            layout,
            created: SystemTime::now(),
            expires: None,
            scenes: false,
            training: Default::default(),
            model: None,
            pinned: false,
            clock: 0,
            last_deletion: 0,
            trainer: None,
            busy_until: None,
        };
        Self::empty(Id::random(), record)
    }
}

impl<'a, 'c> Edit<'a, 'c> {
    pub fn new(before: &'c Collection) -> Self {
        let (people, gains) = Default::default();
        Self {
            before,
            record: before.record.clone(),
            batch: Batch::default(),
            people,
            gains,
            oldest_deleted: None,
        }
    }

    /// They are stored only if they are given a face.
    pub fn add_person(&mut self, name: &str) -> Id {
        let (id, collection, created) = (Id::random(), self.before.id, SystemTime::now());
        let record =
            PersonRecord { collection, name: name.into(), labels: Labels::new(), created, expires: None };
        self.people.insert(id, record);
        self.gains.insert(id, 0);
        id
    }

    pub fn person(&mut self, id: Id) -> &mut PersonRecord {
        self.people.entry(id).or_insert_with(|| self.before.people[&id].record.clone())
    }

    pub fn add_face(&mut self, person: Id, chip: &'a Picture, digest: Digest) -> Id {
        let (id, collection, created) = (Id::random(), self.before.id, SystemTime::now());
        let record = FaceRecord { collection, person, digest, tick: self.record.clock, created };
        self.batch.records.push((id, Record::Face(record)));
        self.batch.chips.push((id, chip.pixels()));
        self.count(person, 1);
        self.record.clock += 1;
        id
    }

    pub fn move_face(&mut self, id: Id, person: Id) {
        let face = &self.before.faces[&id];
        self.batch.records.push((id, Record::Face(FaceRecord { person, ..FaceRecord::clone(face) })));
        self.count(face.person, -1);
        self.count(person, 1);
        self.record.clock += 1;
    }

    pub fn delete_face(&mut self, id: Id) {
        let face = &self.before.faces[&id];
        self.batch.deleted.push(id);
        self.count(face.person, -1);
        self.oldest_deleted = Some(self.oldest_deleted.map_or(face.tick, |tick| tick.min(face.tick)));
        self.record.clock += 1;
        self.record.last_deletion = self.record.clock;
    }

    pub fn delete_person(&mut self, id: Id) {
        self.count(id, 0);
        self.before.faces_of(id).for_each(|face| self.delete_face(face));
    }

    pub fn finish(mut self) -> Batch<'a> {
        let mut faces = self.before.faces.len() as isize;
        for (&person, &gain) in &self.gains {
            faces += gain;
            if gain <= 0 && self.before.faces_of(person).nth(gain.unsigned_abs()).is_none() {
                self.people.remove(&person);
                self.batch.deleted.extend(self.before.people.contains_key(&person).then_some(person));
            }
        }
        if faces == 0 {
            self.batch.deleted.extend(self.before.models.keys());
            (self.record.model, self.record.trainer) = (None, None);
            (self.record.pinned, self.record.scenes) = (false, false);
        } else if let Some(tick) = self.oldest_deleted {
            self.purge_models(tick);
        }
        self.batch.records.extend(self.people.into_iter().map(|(id, person)| (id, Record::Person(person))));
        self.batch.records.push((self.before.id, Record::Collection(self.record)));
        self.batch
    }

    /// Kept models that saw the face go at once. The current one must serve until it is replaced, so it is
    /// doomed; unless pinned, that holds even if it never saw the face, as a training under way may have.
    fn purge_models(&mut self, tick: u64) {
        for (&id, model) in &self.before.models {
            let saw = tick < model.clock;
            if self.record.model != Some(id) {
                self.batch.deleted.extend(saw.then_some(id));
            } else if saw || !self.record.pinned {
                self.batch
                    .records
                    .push((id, Record::Model(ModelRecord { doomed: true, ..ModelRecord::clone(model) })));
            }
        }
    }

    fn count(&mut self, person: Id, gain: isize) {
        *self.gains.entry(person).or_default() += gain;
    }
}
