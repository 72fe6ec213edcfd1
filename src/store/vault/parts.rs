//! Streams a model to and from the store in sealed parts, so that it is never in memory twice.

use std::sync::Arc;

use postcard::{de_flavors, ser_flavors};
use serde::Deserialize;

use crate::{
    model::Model,
    store::{Blob, Id, Key, Store, StoreError, seal::Purpose},
};

const PART_BYTES: usize = 4 << 20;

/// A model in the store that no record names yet. Unless one does by then, dropping this removes it.
pub struct StagedModel {
    pub id: Id,
    pub parts: u32,
    pub(super) key: Key,
    store: Arc<dyn Store>,
}

impl Drop for StagedModel {
    fn drop(&mut self) {
        // What this leaves behind has no key, and is swept later.
        let _ = self.store.discard(self.id);
    }
}

pub(super) fn write(store: Arc<dyn Store>, id: Id, model: &Model) -> Result<StagedModel, StoreError> {
    let staged = StagedModel { id, parts: 0, key: Key::random(), store };
    let mut writer = Writer { staged, buffer: Vec::new(), failure: None };
    match postcard::serialize_with_flavor(model, &mut writer) {
        Ok(()) => Ok(writer.staged),
        Err(error) => Err(writer.failure.unwrap_or_else(|| StoreError::Io(std::io::Error::other(error)))),
    }
}

pub(super) fn read(store: &dyn Store, id: Id, key: &Key, parts: u32) -> Result<Model, StoreError> {
    let mut reader = Reader { store, id, key, parts, next: 0, buffer: Vec::new(), at: 0, failure: None };
    let model = Model::deserialize(&mut postcard::Deserializer::from_flavor(Lend(&mut reader)));
    model.map_err(|_| reader.failure.unwrap_or_else(|| StoreError::Damaged(store.locate(id, 0))))
}

struct Writer {
    staged: StagedModel,
    buffer: Vec<u8>,
    failure: Option<StoreError>,
}

impl Writer {
    fn stage(&mut self) -> postcard::Result<()> {
        let StagedModel { id, parts, key, store } = &mut self.staged;
        let blob =
            Blob { owner: *id, part: *parts, bytes: key.seal(Purpose::Blob { part: *parts }, &self.buffer) };
        self.buffer.clear();
        *parts += 1;
        store.stage(&[blob]).map_err(|error| {
            self.failure = Some(error);
            postcard::Error::SerializeBufferFull
        })
    }
}

impl ser_flavors::Flavor for &mut Writer {
    type Output = ();

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        if self.buffer.len() >= PART_BYTES {
            self.stage()?;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(self) -> postcard::Result<()> {
        self.stage()
    }
}

/// Parts end between the writer's pieces, so no value that is read whole spans two.
struct Reader<'a> {
    store: &'a dyn Store,
    id: Id,
    key: &'a Key,
    parts: u32,
    next: u32,
    buffer: Vec<u8>,
    at: usize,
    failure: Option<StoreError>,
}

impl Reader<'_> {
    #[cold]
    fn load(&mut self) -> Result<(), StoreError> {
        let part = self.next;
        let sealed =
            if part < self.parts { self.store.blobs(&[self.id], part)?.pop().flatten() } else { None };
        let plain = sealed.and_then(|sealed| self.key.open(Purpose::Blob { part }, sealed));
        self.buffer = plain.ok_or_else(|| StoreError::Damaged(self.store.locate(self.id, part)))?;
        (self.next, self.at) = (part + 1, 0);
        Ok(())
    }

    #[inline]
    fn take(&mut self, count: usize) -> postcard::Result<&[u8]> {
        if count > 0 && self.at >= self.buffer.len() {
            self.failure = self.load().err();
        }
        self.at += count;
        self.buffer.get(self.at - count..self.at).ok_or(postcard::Error::DeserializeUnexpectedEnd)
    }
}

struct Lend<'de, 'a>(&'de mut Reader<'a>);

impl<'de> de_flavors::Flavor<'de> for Lend<'de, '_> {
    type Remainder = ();
    type Source = ();

    #[inline]
    fn pop(&mut self) -> postcard::Result<u8> {
        Ok(self.0.take(1)?[0])
    }

    /// A model owns all that it holds, so nothing borrows from a part.
    fn try_take_n(&mut self, _: usize) -> postcard::Result<&'de [u8]> {
        Err(postcard::Error::WontImplement)
    }

    #[inline]
    fn try_take_n_temp<'s>(&'s mut self, count: usize) -> postcard::Result<&'s [u8]>
    where
        'de: 's,
    {
        self.0.take(count)
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
