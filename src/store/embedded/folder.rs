//! The data folder itself: its format marker, its lock, its free room, and private files in it.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
};

use crate::store::{FORMAT, StoreError};

const MARKER: &str = "eigenfaced data format ";

/// Room that is held back, so that sled is not the one to find the disk full, and deleting still works.
const RESERVE: u64 = 4 << 20;

/// Locks the folder for as long as the returned file is open. Calls `create` until it has once succeeded.
pub fn claim(folder: &Path, create: impl FnOnce() -> Result<(), StoreError>) -> Result<File, StoreError> {
    let place = folder.display().to_string();
    let path = folder.join("FORMAT");
    let damaged = || StoreError::Damaged(path.display().to_string());
    let is_new = ["sled", "keys", "blobs"].iter().all(|name| !folder.join(name).exists());
    if !is_new && !path.exists() {
        return Err(damaged());
    }
    make_folder(folder)?;
    let mut marker = private().read(true).create(true).truncate(false).open(&path)?;
    marker.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => StoreError::InUse(place.clone()),
        TryLockError::Error(error) => error.into(),
    })?;
    let mut text = String::new();
    marker.read_to_string(&mut text)?;
    if text.is_empty() {
        sync(folder)?;
        create()?;
        sync(folder)?;
        marker.write_all(format!("{MARKER}{FORMAT}\n").as_bytes())?;
        marker.sync_all()?;
        return Ok(marker);
    }
    match text.trim().strip_prefix(MARKER).and_then(|number| number.parse().ok()) {
        Some(FORMAT) => Ok(marker),
        Some(found) if found > FORMAT => Err(StoreError::NewerFormat { place, found }),
        _ => Err(damaged()),
    }
}

pub fn check_room(folder: &Path, bytes: usize) -> Result<(), StoreError> {
    let disk = rustix::fs::statvfs(folder).map_err(io::Error::from)?;
    if disk.f_bavail.saturating_mul(disk.f_frsize) < bytes as u64 + RESERVE {
        return Err(StoreError::Full);
    }
    Ok(())
}

/// Writes a file that only its owner can read, whole or not at all, and durably.
pub fn write_private(path: &Path, contents: &[u8], overwrite: bool) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    make_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    if overwrite { file.persist(&path) } else { file.persist_noclobber(&path) }?;
    sync(folder)
}

/// Makes a folder that only its owner can enter, durably.
pub fn make_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    sync(fs::canonicalize(path)?.parent().unwrap_or(path))
}

pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(0o600);
    options
}

pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
