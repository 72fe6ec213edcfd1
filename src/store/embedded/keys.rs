//! The wrapped keys, in a file of fixed slots. sled does not erase what it removes; here a key is
//! destroyed by writing zeros over it.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
};

use super::folder;
use crate::store::{Id, SealedRecord, StoreError};

/// An id, a length and the key. It divides a disk sector, so no slot is ever half written.
const SLOT: usize = 128;

pub struct Keys {
    file: File,
    slots: HashMap<Id, u64>,
    free: Vec<u64>,
    length: u64,
}

impl Keys {
    pub fn create(path: &Path) -> io::Result<()> {
        folder::private().create(true).truncate(false).open(path)?.sync_all()
    }

    /// Destroys the keys that belong to none of `records`.
    pub fn open(path: &Path, records: &HashSet<Id>) -> Result<Self, StoreError> {
        if !path.exists() {
            return Err(StoreError::Damaged(path.display().to_string()));
        }
        let mut file = folder::private().read(true).open(path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let mut keys = Self { file, slots: HashMap::new(), free: Vec::new(), length: 0 };
        for slot in bytes.as_chunks::<SLOT>().0 {
            let id = Id(std::array::from_fn(|at| slot[at]));
            if records.contains(&id) && !keys.contains(id) {
                keys.slots.insert(id, keys.length);
            } else if *slot == [0; SLOT] {
                keys.free.push(keys.length);
            } else {
                keys.clear(keys.length)?;
            }
            keys.length += SLOT as u64;
        }
        keys.file.sync_data()?;
        Ok(keys)
    }

    pub fn contains(&self, id: Id) -> bool {
        self.slots.contains_key(&id)
    }

    /// Empty if the key is missing or unreadable, which opening the record then reports.
    pub fn get(&self, id: Id) -> Vec<u8> {
        let read = |&offset: &u64| {
            let mut slot = [0; SLOT];
            self.file.read_exact_at(&mut slot, offset).ok()?;
            Some(slot[17..].get(..usize::from(slot[16]))?.to_vec())
        };
        self.slots.get(&id).and_then(read).unwrap_or_default()
    }

    /// Adds the keys of those records that are new.
    pub fn add(&mut self, records: &[SealedRecord]) -> io::Result<()> {
        let before = self.slots.len();
        for SealedRecord { id, key, .. } in records {
            if self.contains(*id) {
                continue;
            }
            let mut slot = [&id.0[..], &[key.len() as u8], key].concat();
            assert!(slot.len() <= SLOT, "a wrapped key fits in a slot");
            slot.resize(SLOT, 0);
            let offset = self.free.pop().unwrap_or(self.length);
            self.file.write_all_at(&slot, offset)?;
            self.length = self.length.max(offset + SLOT as u64);
            self.slots.insert(*id, offset);
        }
        self.sync_if_changed(before)
    }

    pub fn destroy(&mut self, ids: &[Id]) -> io::Result<()> {
        let before = self.slots.len();
        for id in ids {
            if let Some(offset) = self.slots.remove(id) {
                self.clear(offset)?;
            }
        }
        self.sync_if_changed(before)
    }

    fn clear(&mut self, offset: u64) -> io::Result<()> {
        self.free.push(offset);
        self.file.write_all_at(&[0; SLOT], offset)
    }

    fn sync_if_changed(&self, before: usize) -> io::Result<()> {
        if self.slots.len() == before { Ok(()) } else { self.file.sync_data() }
    }
}
