//! Changing and erasing collections, people and faces. Names given here are in their normal spelling.

use std::{sync::Arc, time::SystemTime};

use super::{Collection, Engine, Error, Result, Written, edit::Edit, framing, names};
use crate::{
    store::{Batch, Id, Labels, Revision, StoreError},
    vision::{Layout, Picture},
};

pub struct Erased {
    pub collection: Id,
    pub person: Id,
    pub faces: usize,
    pub notes: Vec<String>,
    pub revision: Revision,
    /// The collection's clock just after the deletion.
    clock: u64,
}

impl Engine {
    pub async fn create_collection(
        self: &Arc<Self>,
        name: String,
        layout: Layout,
        expires: Option<SystemTime>,
    ) -> Result<Written<Id>> {
        framing::check_layout(layout)?;
        self.write(move |snapshot| {
            if snapshot.find(&name).is_some() {
                return Err(Error::Exists { kind: "collection", name: name.clone() });
            }
            let collection = Collection::create(&name, layout);
            let mut edit = Edit::new(&collection);
            edit.record.expires = expires;
            Ok((edit.finish(), collection.id))
        })
        .await
    }

    pub async fn set_expiry(
        self: &Arc<Self>,
        collection: String,
        expires: Option<SystemTime>,
    ) -> Result<Written<Id>> {
        let written = self.edit(collection, move |_, edit| {
            edit.record.expires = expires;
            Ok(())
        });
        written.await.map(|Written { value: (id, ()), snapshot }| Written { value: id, snapshot })
    }

    /// One commit destroys every key in it, so nothing is left to wait for.
    pub async fn delete_collection(self: &Arc<Self>, name: String) -> Result<Written<Id>> {
        self.write(move |snapshot| {
            let collection = snapshot.find(&name).ok_or_else(|| Error::not_found("collection", &name))?;
            Ok((Batch { deleted: collection.all_ids().collect(), ..Batch::default() }, collection.id))
        })
        .await
    }

    /// `expires` is `None` to leave the expiry as it is. Gives the ids of the collection and the person.
    pub async fn update_person(
        self: &Arc<Self>,
        collection: String,
        name: String,
        labels: Labels,
        expires: Option<Option<SystemTime>>,
    ) -> Result<Written<(Id, Id)>> {
        self.edit(collection, move |collection, edit| {
            let id = collection.person(&name)?.id;
            let person = edit.person(id);
            person.labels = names::relabel(&person.labels, &labels)?;
            person.expires = expires.unwrap_or(person.expires);
            Ok(id)
        })
        .await
    }

    /// A merge keeps the labels of both, those under the new name first, and that person's expiry.
    pub async fn rename_person(
        self: &Arc<Self>,
        collection: String,
        name: String,
        new_name: String,
        merge: bool,
    ) -> Result<Written<(Id, Id)>> {
        self.edit(collection, move |collection, edit| {
            let person = collection.person(&name)?;
            match collection.find_person(&new_name).filter(|other| other.id != person.id) {
                None => {
                    edit.person(person.id).name.clone_from(&new_name);
                    Ok(person.id)
                }
                Some(_) if !merge => Err(Error::NameTaken(new_name.clone())),
                Some(other) => {
                    edit.person(other.id).labels =
                        names::relabel(&person.record.labels, &other.record.labels)?;
                    collection.faces_of(person.id).for_each(|face| edit.move_face(face, other.id));
                    Ok(other.id)
                }
            }
        })
        .await
    }

    pub async fn move_face(
        self: &Arc<Self>,
        collection: String,
        face: Id,
        name: String,
    ) -> Result<Written<(Id, Id)>> {
        self.edit(collection, move |collection, edit| {
            collection.face(face)?;
            let person = collection.names.get(&name).copied().unwrap_or_else(|| edit.add_person(&name));
            edit.move_face(face, person);
            Ok(person)
        })
        .await
    }

    pub async fn delete_person(self: &Arc<Self>, collection: String, name: String) -> Result<Erased> {
        self.erase(collection, move |collection, edit| {
            let person = collection.person(&name)?.id;
            edit.delete_person(person);
            Ok(person)
        })
        .await
    }

    pub async fn delete_face(self: &Arc<Self>, collection: String, face: Id) -> Result<Erased> {
        self.erase(collection, move |collection, edit| {
            let person = collection.face(face)?.person;
            edit.delete_face(face);
            Ok(person)
        })
        .await
    }

    /// Returns once no model holds the erased faces, with a revision that shows it.
    pub async fn finish_erasure(self: &Arc<Self>, erased: &Erased) -> Result<Revision> {
        let clock = erased.clock;
        let holds_them =
            move |now: &Collection| now.current_record().is_some_and(|it| it.doomed && it.clock < clock);
        let retrained = self.retrain_while(erased.collection, holds_them).await;
        retrained.map_err(|cause| Error::ErasureUnfinished(cause.into()))?;
        Ok(self.follower.snapshot().revision)
    }

    pub async fn chip_png(self: &Arc<Self>, collection: &Collection, face: Id) -> Result<Vec<u8>> {
        collection.face(face)?;
        let (id, layout) = (collection.id, collection.record.layout);
        self.blocking(move |engine| match engine.vault.chips(&[face])?.pop().flatten() {
            Some(pixels) => Ok(Picture::new(layout.size, layout.color, pixels)?.to_png()),
            None => {
                engine.follower.catch_up()?.same_collection(id)?.face(face)?;
                Err(StoreError::Damaged(format!("the chip of face {face}")).into())
            }
        })
        .await
    }

    /// `delete` gives the person concerned.
    async fn erase(
        self: &Arc<Self>,
        collection: String,
        delete: impl Fn(&Collection, &mut Edit<'static, '_>) -> Result<Id> + Send + 'static,
    ) -> Result<Erased> {
        let written = self.edit(collection, move |collection, edit| {
            let person = delete(collection, edit)?;
            Ok((person, edit.batch.deleted.len(), edit.record.clock, collection.record.pinned))
        });
        let Written { value: (collection, (person, faces, clock, was_pinned)), snapshot } = written.await?;
        let now = snapshot.collections.get(&collection);
        let unpins = was_pinned && now.and_then(|it| it.current_record()).is_none_or(|model| model.doomed);
        let notes = unpins.then(|| "The pinned model held an erased face, so it is replaced.".into());
        Ok(Erased {
            collection,
            person,
            faces,
            notes: notes.into_iter().collect(),
            revision: snapshot.revision,
            clock,
        })
    }

    /// Gives the collection's id beside the change's result.
    async fn edit<T: Send + 'static>(
        self: &Arc<Self>,
        collection: String,
        change: impl Fn(&Collection, &mut Edit<'static, '_>) -> Result<T> + Send + 'static,
    ) -> Result<Written<(Id, T)>> {
        self.write(move |snapshot| {
            let collection =
                snapshot.find(&collection).ok_or_else(|| Error::not_found("collection", &collection))?;
            let mut edit = Edit::new(collection);
            let value = change(collection, &mut edit)?;
            Ok((edit.finish(), (collection.id, value)))
        })
        .await
    }
}

impl Collection {
    /// The collection's own id, and that of every record in it.
    pub(super) fn all_ids(&self) -> impl Iterator<Item = Id> {
        self.people.keys().chain(self.faces.keys()).chain(self.models.keys()).copied().chain([self.id])
    }
}
