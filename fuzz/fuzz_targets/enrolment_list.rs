//! The list of pictures and names that `enroll` takes.

#![no_main]

use std::{fs, sync::LazyLock};

#[path = "../../src/cli/enroll/list.rs"]
mod list;
mod roster {
    pub use eigenfaced::store::Labels;
}

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.png"), []).unwrap();
    folder
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = FOLDER.path().join("list.csv");
    // Overwriting a file would make ext4 flush it each time.
    let _ = fs::remove_file(&file);
    fs::write(&file, bytes).unwrap();
    let labels = ["team".to_owned()];
    for (name, labels) in [(None, &[][..]), (Some("who"), &labels)] {
        for row in list::read(&file, &list::Columns { name, labels }).unwrap_or_default() {
            assert!(!row.person.is_ok_and(|name| name.is_empty()));
        }
    }
});
