//! Opens the store that the settings name, with its master key, or restores an archive into it.

use std::{
    fs::{self, File},
    io::{self, BufReader},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::StartError;
use crate::{
    config::Storage,
    store::{Embedded, Key, Postgres, Record, Store, StoreError, Vault, backup, write_private},
};

/// What an archive held.
pub struct Restored {
    pub collections: usize,
    pub people: usize,
    pub faces: usize,
}

pub(super) async fn open(storage: &Storage) -> Result<Vault, StartError> {
    let path = key_file(storage)?;
    let store = open_store(storage).await?;
    off_thread(move || {
        if !path.exists() && is_empty(&*store)? {
            match write_key(&path, &Key::random()) {
                // Another replica made it first.
                Err(_) if path.exists() => {}
                written => written?,
            }
        }
        let key = read_key(&path)?.ok_or_else(|| missing_key(&path, "the data was written with"))?;
        Ok(Vault::new(store, key))
    })
    .await
}

/// Checks the whole archive, and that the key opens it, before it changes anything.
pub async fn restore(archive: &Path, storage: Storage) -> Result<Restored, StartError> {
    let (archive, path) = (archive.to_owned(), key_file(&storage)?);
    let input = {
        let archive = archive.clone();
        move || File::open(&archive).map(|file| BufReader::with_capacity(1 << 20, file))
    };
    let first_reading = input().map_err(StartError::file(&archive))?;
    let checked = off_thread(move || Ok(backup::check(first_reading)?)).await?;
    let on_file = read_key(&path)?;
    let key = on_file.clone().or(checked.key.clone());
    let key = key.ok_or_else(|| missing_key(&path, "the archive was made with, as it holds none"))?;
    let records = checked.records(&key)?;
    let count = |is: fn(&Record) -> bool| records.iter().filter(|record| is(record)).count();
    let restored = Restored {
        collections: count(|record| matches!(record, Record::Collection(_))),
        people: count(|record| matches!(record, Record::Person(_))),
        faces: count(|record| matches!(record, Record::Face(_))),
    };

    let store = open_store(&storage).await?;
    off_thread(move || {
        if !is_empty(&*store)? {
            let place = storage
                .store
                .as_ref()
                .map_or(storage.folder().display().to_string(), |_| "the database".into());
            return Err(StoreError::NotEmpty(place).into());
        }
        if on_file.is_none() {
            write_key(&path, &key)?;
        }
        checked.restore(&*store, input)?;
        Ok(restored)
    })
    .await
}

async fn open_store(storage: &Storage) -> Result<Arc<dyn Store>, StartError> {
    let folder = storage.folder();
    match &storage.store {
        Some(url) => Ok(Arc::new(Postgres::connect(url).await?)),
        None => match off_thread({
            let folder = folder.clone();
            move || Ok(Embedded::open(&folder))
        })
        .await?
        {
            Err(StoreError::Io(cause)) => Err(StartError::File { path: folder, cause }),
            store => Ok(Arc::new(store?)),
        },
    }
}

fn is_empty(store: &dyn Store) -> Result<bool, StoreError> {
    Ok(store.changes(0)?.revision == 0)
}

fn key_file(storage: &Storage) -> Result<PathBuf, StartError> {
    match (&storage.key_file, &storage.store) {
        (Some(path), _) => Ok(path.clone()),
        (None, None) => Ok(storage.folder().join("master.key")),
        (None, Some(_)) => {
            Err(StartError::Settings("--store needs --key-file: all replicas share one master key".into()))
        }
    }
}

fn read_key(path: &Path) -> Result<Option<Key>, StartError> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => {
            let key = Key::from_hex(&text.map_err(StartError::file(path))?);
            key.map(Some).ok_or("a master key is 64 hexadecimal digits").map_err(StartError::file(path))
        }
    }
}

fn write_key(path: &Path, key: &Key) -> Result<(), StartError> {
    write_private(path, format!("{}\n", key.to_hex()).as_bytes(), false).map_err(StartError::file(path))
}

fn missing_key(path: &Path, which: &str) -> StartError {
    StartError::Settings(format!(
        "there is no master key at {}; give --key-file the key that {which}",
        path.display()
    ))
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StartError> + Send + 'static,
) -> Result<T, StartError> {
    tokio::task::spawn_blocking(work).await.unwrap_or(Err(crate::engine::Error::Panicked.into()))
}
