//! Chips and models, as files: sled never syncs the large values that it keeps aside.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    io::{self, Write},
    path::PathBuf,
};

use super::folder;
use crate::store::{Blob, Id};

/// Files written before they are synced, so that the syncs share their journal commits.
const FILES_AT_ONCE: usize = 64;

pub struct Blobs {
    root: PathBuf,
}

impl Blobs {
    /// Removes the blobs that belong to none of `records`.
    pub fn open(root: PathBuf, records: &HashSet<Id>) -> io::Result<Self> {
        folder::make_folder(&root)?;
        for entry in walkdir::WalkDir::new(&root).min_depth(2).max_depth(2) {
            let path = entry?.into_path();
            let owner = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            if owner.is_some_and(|owner| !records.contains(&owner)) {
                fs::remove_file(path)?;
            }
        }
        Ok(Self { root })
    }

    pub fn path(&self, owner: Id, part: u32) -> PathBuf {
        self.shelf(owner).join(format!("{owner}.{part}"))
    }

    fn shelf(&self, owner: Id) -> PathBuf {
        self.root.join(format!("{:x}", owner.0[0] >> 4))
    }

    pub fn read(&self, owner: Id, part: u32) -> io::Result<Option<Vec<u8>>> {
        match fs::read(self.path(owner, part)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    pub fn write(&self, blobs: &[Blob]) -> io::Result<()> {
        self.write_all(blobs).inspect_err(|_| {
            for blob in blobs {
                let _ = fs::remove_file(self.path(blob.owner, blob.part));
            }
        })
    }

    fn write_all(&self, blobs: &[Blob]) -> io::Result<()> {
        let shelves: BTreeSet<PathBuf> = blobs.iter().map(|blob| self.shelf(blob.owner)).collect();
        shelves.iter().try_for_each(|shelf| folder::make_folder(shelf))?;
        for blobs in blobs.chunks(FILES_AT_ONCE) {
            let write = |blob: &Blob| {
                let mut file =
                    folder::private().create(true).truncate(true).open(self.path(blob.owner, blob.part))?;
                file.write_all(&blob.bytes).map(|()| file)
            };
            blobs
                .iter()
                .map(write)
                .collect::<io::Result<Vec<_>>>()?
                .iter()
                .try_for_each(fs::File::sync_data)?;
        }
        shelves.iter().try_for_each(|shelf| folder::sync(shelf))
    }

    /// Needs no sync: the key is already destroyed, and the next start sweeps what a crash leaves.
    pub fn remove(&self, owner: Id) {
        let mut part = 0;
        while fs::remove_file(self.path(owner, part)).is_ok() {
            part += 1;
        }
    }
}
