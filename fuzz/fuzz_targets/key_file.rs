//! The file of wrapped keys. Opening any bytes keeps the key that is wanted, and destroys everything else.

#![no_main]

use std::{collections::HashSet, fs, os::fd::AsRawFd};

use eigenfaced::store::{self, Id};

#[path = "../../src/store/embedded/folder.rs"]
mod folder;
#[path = "../../src/store/embedded/keys.rs"]
mod keys;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A file in memory, since opening syncs it.
    let file = rustix::fs::memfd_create("keys", rustix::fs::MemfdFlags::empty()).unwrap();
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    fs::write(&path, bytes).unwrap();
    let wanted = Id([b'a'; 16]);
    let keys = keys::Keys::open(path.as_ref(), &HashSet::from([wanted])).unwrap();
    let key = keys.get(wanted);

    let after = fs::read(&path).unwrap();
    let kept: Vec<_> = after.as_chunks::<128>().0.iter().filter(|slot| **slot != [0; 128]).collect();
    assert_eq!(kept.len(), usize::from(keys.contains(wanted)));
    assert!(kept.iter().all(|slot| slot.starts_with(&wanted.0) && slot[17..].starts_with(&key)));
});
