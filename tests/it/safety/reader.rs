//! Somebody who holds the master key and a copy of the data folder. It uses none of the product's code.
//!
//! It unwraps every key that it can find, and tries each on every sealed value. To stand for whatever lingers
//! in sled's file, it also remembers all the sealed values that it has ever seen, though not their keys.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    hkdf,
};

use super::{copy_folder, files, holds};

/// A key, a tag and a nonce.
const WRAPPED: usize = 32 + 16 + 12;

type Id = [u8; 16];

#[derive(Default)]
pub struct Reader {
    /// What each value was sealed for, its owner where that is known, and the value.
    sealed: BTreeSet<(u8, Id, String, Vec<u8>)>,
    ids: BTreeSet<Id>,
}

pub struct Recovered {
    /// The files as they are, and every value that could be opened.
    texts: Vec<Vec<u8>>,
    /// The ids of the chips and models that could be opened.
    pub blobs: BTreeSet<String>,
}

impl Recovered {
    pub fn holds(&self, part: impl AsRef<[u8]>) -> bool {
        self.texts.iter().any(|text| holds(text, &part))
    }
}

impl Reader {
    /// The keys of the `hunted` ids are looked for at every offset of every file.
    pub fn read(&mut self, folder: &Path, hunted: &[String]) -> Recovered {
        let files = files(folder);
        self.gather_from_sled(&folder.join("sled"));
        for (path, bytes) in files.iter().filter(|(path, _)| path.starts_with("blobs")) {
            let (owner, part) = path.file_name().unwrap().to_str().unwrap().split_once('.').unwrap();
            self.sealed.insert((
                b'b',
                part.parse::<u128>().unwrap().to_be_bytes(),
                owner.into(),
                bytes.clone(),
            ));
        }

        let master = hex::decode(files[Path::new("master.key")].trim_ascii()).unwrap();
        let mut log_key = [0; 32];
        let derived = hkdf::Prk::new_less_safe(hkdf::HKDF_SHA256, &master);
        derived.expand(&[b"log"], hkdf::HKDF_SHA256).unwrap().fill(&mut log_key).unwrap();
        let mut keys = vec![cipher(&master), cipher(&log_key)];
        let (master, hunted) = (cipher(&master), hunted.iter().map(|id| hex::FromHex::from_hex(id).unwrap()));
        let hunted: BTreeSet<Id> = hunted.collect();
        for (path, bytes) in &files {
            let ids = if path == Path::new("keys") { &self.ids } else { &hunted };
            for window in bytes.windows(WRAPPED).filter(|window| window[..8] != [0; 8]) {
                keys.extend(ids.iter().filter_map(|&id| Some(cipher(&open(&master, b'k', id, window)?))));
            }
        }

        let mut recovered = Recovered { texts: files.into_values().collect(), blobs: BTreeSet::new() };
        for (purpose, context, owner, sealed) in &self.sealed {
            if let Some(plain) = keys.iter().find_map(|key| open(key, *purpose, *context, sealed)) {
                recovered.texts.push(plain);
                recovered.blobs.insert(owner.clone());
            }
        }
        recovered
    }

    fn gather_from_sled(&mut self, folder: &Path) {
        let copy = tempfile::tempdir().unwrap();
        copy_folder(folder, copy.path());
        let mut values: HashMap<Vec<u8>, Vec<u8>> = HashMap::new();
        for (key, piece) in sled::open(copy.path()).unwrap().iter().map(Result::unwrap) {
            values.entry(key[..key.len() - 2].into()).or_default().extend_from_slice(&piece);
        }
        for (key, value) in values {
            let last_id = key.last_chunk().copied().unwrap_or_default();
            let (context, sealed) = match key[0] {
                b'r' => {
                    self.ids.insert(last_id);
                    (Id::default(), value)
                }
                b't' => (last_id, value),
                b'l' => {
                    let (_, _, _, body): (u64, u64, Option<String>, _) =
                        postcard::from_bytes(&value).unwrap();
                    (Id::default(), body)
                }
                b'v' | b'm' => continue,
                other => panic!("sled has a table {other} that this reader does not know"),
            };
            self.sealed.insert((key[0], context, String::new(), sealed));
        }
    }
}

fn cipher(key: &[u8]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).unwrap())
}

fn open(key: &LessSafeKey, purpose: u8, context: Id, sealed: &[u8]) -> Option<Vec<u8>> {
    let (body, nonce) = sealed.split_last_chunk()?;
    let (nonce, aad) = (Nonce::assume_unique_for_key(*nonce), Aad::from([&[purpose][..], &context].concat()));
    key.open_in_place(nonce, aad, &mut body.to_vec()).ok().map(|plain| plain.to_vec())
}
