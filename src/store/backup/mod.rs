//! One consistent archive of a store that is being written to, and the way back. Values stay sealed, so an
//! archive moves between kinds of store and needs the master key.

mod archive;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::{BufRead, Write},
};

use self::archive::{Item, Writer};
use super::{seal::Purpose, *};

/// Faces or log entries read at once.
const CHUNK: usize = 256;
/// Bytes of chips or templates that are restored at once.
const RESTORED_AT_ONCE: usize = 8 << 20;

type Records = BTreeMap<Id, (SealedRecord, Key, Record)>;

/// Gives the places of blobs that are damaged or missing, and so are left out.
///
/// Takes no lock. Blobs are copied in rounds until one revision's are all in, and only then that revision's
/// records; a blob of anything deleted meanwhile is left without its key.
pub fn write(vault: &Vault, include_key: bool, out: impl Write) -> Result<Vec<String>, StoreError> {
    let store = vault.store();
    let mut archive = Writer::new(out)?;
    if include_key {
        archive.add(&Item::MasterKey(vault.master().to_hex()))?;
    }
    let (mut records, mut revision, mut tried) = (Records::new(), 0, HashSet::new());
    let mut missing = HashMap::new();
    loop {
        let changes = store.changes(revision)?;
        revision = changes.revision;
        if changes.complete {
            records.clear();
        }
        changes.deleted.iter().for_each(|id| drop(records.remove(id)));
        records.extend(open(changes.records, vault.master()));
        let lost = missing.len();
        let wanted = records.iter().filter(|(id, _)| tried.insert(**id));
        let (faces, others): (Vec<_>, Vec<_>) =
            wanted.partition(|(_, (.., record))| matches!(record, Record::Face(_)));
        let mut copy = |owners: &[Id], part: u32| -> Result<(), StoreError> {
            for (&owner, bytes) in owners.iter().zip(store.blobs(owners, part)?) {
                let key = &records[&owner].1;
                match bytes.filter(|bytes| key.open(Purpose::Blob { part }, bytes.clone()).is_some()) {
                    Some(bytes) => archive.add(&Item::Blob(Blob { owner, part, bytes }))?,
                    None => drop(missing.insert(owner, store.locate(owner, part))),
                }
            }
            Ok(())
        };
        // Models first, since they are replaced soonest.
        for (&id, (.., record)) in others {
            (0..record.blob_parts()).try_for_each(|part| copy(&[id], part))?;
        }
        faces
            .iter()
            .map(|(id, _)| **id)
            .collect::<Vec<_>>()
            .chunks(16)
            .try_for_each(|faces| copy(faces, 0))?;
        if missing.len() == lost {
            break;
        }
    }
    let missing =
        missing.into_iter().filter(|(id, _)| records.contains_key(id)).map(|(_, place)| place).collect();
    copy_templates(store, &records, &mut archive)?;
    records.into_values().try_for_each(|(sealed, ..)| archive.add(&Item::Record(sealed)))?;
    for log in [Log::Audit, Log::Sightings] {
        let (mut after, last) = (0, store.read_log(log, 0, 0)?.last);
        while after < last {
            let entries = store.read_log(log, after, CHUNK)?.entries;
            after = entries.last().map_or(last, |entry| entry.cursor);
            entries.into_iter().try_for_each(|entry| archive.add(&Item::Entry(log, entry)))?;
        }
    }
    archive.finish()?;
    Ok(missing)
}

/// Any that a retraining has dropped meanwhile are made again from the chips, after restoring.
fn copy_templates(
    store: &dyn Store,
    records: &Records,
    archive: &mut Writer<impl Write>,
) -> Result<(), StoreError> {
    let mut by_model: BTreeMap<Id, Vec<Id>> = BTreeMap::new();
    for (&id, (.., record)) in records {
        if let Record::Face(face) = record
            && let Some((.., Record::Collection(CollectionRecord { model: Some(model), .. }))) =
                records.get(&face.collection)
        {
            by_model.entry(*model).or_default().push(id);
        }
    }
    for (model, faces) in by_model {
        for faces in faces.chunks(CHUNK) {
            for (&face, bytes) in faces.iter().zip(store.templates(model, faces)?) {
                bytes
                    .map_or(Ok(()), |bytes| archive.add(&Item::Template(Template { face, model, bytes })))?;
            }
        }
    }
    Ok(())
}

fn open(records: Vec<SealedRecord>, master: &Key) -> impl Iterator<Item = (Id, (SealedRecord, Key, Record))> {
    records.into_iter().filter_map(|sealed| {
        let (key, record) = sealed.clone().open(master)?;
        Some((sealed.id, (sealed, key, record)))
    })
}

/// An archive that has been read to its end and found whole.
pub struct Checked {
    /// The master key, if the archive holds it.
    pub key: Option<Key>,
    records: Vec<SealedRecord>,
}

pub fn check(input: impl BufRead) -> Result<Checked, StoreError> {
    let mut checked = Checked { key: None, records: Vec::new() };
    archive::read(input, |item| {
        match item {
            Item::MasterKey(key) => checked.key = Key::from_hex(&key),
            Item::Record(record) => checked.records.push(record),
            Item::Blob(_) | Item::Template(_) | Item::Entry(..) => {}
        }
        Ok(())
    })?;
    Ok(checked)
}

impl Checked {
    /// The archive's records, if `master` opens them all.
    pub fn records(&self, master: &Key) -> Result<Vec<Record>, StoreError> {
        let open = |sealed: &SealedRecord| Some(sealed.clone().open(master)?.1);
        self.records.iter().map(open).collect::<Option<_>>().ok_or(StoreError::WrongKey)
    }

    /// Fills an empty store; `input` reads the same archive from its start. The records arrive in one
    /// commit, after their blobs, so a restore that is cut short leaves no part of a gallery.
    pub fn restore<R: BufRead>(
        self,
        store: &dyn Store,
        input: impl Fn() -> std::io::Result<R>,
    ) -> Result<(), StoreError> {
        let ids: HashSet<Id> = self.records.iter().map(|record| record.id).collect();
        let mut blobs = Chunks::new(|blobs| store.stage(blobs));
        archive::read(input()?, |item| match item {
            Item::Blob(blob) if ids.contains(&blob.owner) => blobs.push(blob.bytes.len(), blob),
            _ => Ok(()),
        })?;
        blobs.flush()?;
        store.commit(0, &Commit { records: self.records, ..Commit::default() })?;

        let mut templates = Chunks::new(|templates| store.put_templates(templates));
        let mut logs =
            [Log::Audit, Log::Sightings].map(|log| Chunks::new(move |entries| store.append(log, entries)));
        archive::read(input()?, |item| match item {
            Item::Template(template) => templates.push(template.bytes.len(), template),
            Item::Entry(log, entry) if entry.owner.is_none_or(|owner| ids.contains(&owner)) => {
                logs[log as usize].push(entry.body.len(), entry)
            }
            _ => Ok(()),
        })?;
        templates.flush()?;
        logs.iter_mut().try_for_each(Chunks::flush)
    }
}

/// Gathers values into writes of a bounded size.
struct Chunks<T, F> {
    values: Vec<T>,
    bytes: usize,
    write: F,
}

impl<T, F: Fn(&[T]) -> Result<(), StoreError>> Chunks<T, F> {
    fn new(write: F) -> Self {
        Self { values: Vec::new(), bytes: 0, write }
    }

    fn push(&mut self, bytes: usize, value: T) -> Result<(), StoreError> {
        self.values.push(value);
        self.bytes += bytes;
        if self.bytes < RESTORED_AT_ONCE { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        self.bytes = 0;
        if self.values.is_empty() { Ok(()) } else { (self.write)(&std::mem::take(&mut self.values)) }
    }
}
