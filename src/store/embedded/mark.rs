//! The revision that sled is known to have reached. sled drops whatever follows damage in its file without a
//! word, and the keys and blobs of those commits would then be swept as orphans.

use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

use super::folder;
use crate::store::{Revision, StoreError};

pub struct Mark(File);

impl Mark {
    /// `found` is the revision that sled has now.
    pub fn check(path: &Path, found: Revision) -> Result<Self, StoreError> {
        let file = folder::private().read(true).create(true).truncate(false).open(path)?;
        let reached = io::read_to_string(&file).unwrap_or_default().trim().parse().unwrap_or(0);
        if found < reached {
            return Err(StoreError::LostCommits { found, reached, mark: path.display().to_string() });
        }
        Ok(Self(file))
    }

    /// Called once `revision` is durable, so the mark may lag but never leads, and needs no sync.
    pub fn set(&self, revision: Revision) {
        let _ = self.0.write_all_at(format!("{revision:20}\n").as_bytes(), 0);
    }
}
