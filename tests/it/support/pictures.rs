//! Synthetic faces, which need nothing, and the research face sets, which need `EIGENFACED_TEST_DATA`.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use eigenfaced::synthetic;

/// A PNG of a drawn face.
pub fn drawn(person: u64, shot: u64) -> Bytes {
    synthetic::face(person, shot).to_png().into()
}

pub fn drawn_name(person: u64) -> String {
    format!("Synthetic {person}")
}

/// Named pictures, ready to enrol.
pub fn drawn_gallery(people: Range<u64>, shots: Range<u64>) -> Vec<(String, Bytes)> {
    people
        .flat_map(|person| shots.clone().map(move |shot| (drawn_name(person), drawn(person, shot))))
        .collect()
}

pub fn test_data() -> PathBuf {
    let folder = std::env::var_os("EIGENFACED_TEST_DATA").expect("EIGENFACED_TEST_DATA names the test data");
    std::path::absolute(folder).unwrap()
}

pub fn detector_file() -> PathBuf {
    test_data().join("models/face_detection_yunet_2023mar.onnx")
}

pub fn read(path: impl AsRef<Path>) -> Bytes {
    fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display())).into()
}

/// A folder's entries, in byte order.
pub fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

/// Each person of a face set with their files, all in byte order.
pub fn face_set(set: &str) -> Vec<(String, Vec<PathBuf>)> {
    let person = |folder: PathBuf| (folder.file_name().unwrap().to_string_lossy().into(), entries(&folder));
    entries(test_data().join("faces").join(set)).into_iter().map(person).collect()
}
