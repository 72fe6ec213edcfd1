//! The promises about biometric data: nothing acknowledged is lost, deleted means gone, nobody gets in who does
//! not belong, and every limit holds. Each test has a daemon of its own on loopback, and drawn faces.

mod access;
mod audit;
mod backup;
mod crashes;
mod damage;
mod disk;
mod erasure;
mod fixture;
mod full_disk;
mod gallery;
mod ledger;
mod limits;
mod operation;
mod overload;
mod reader;
mod tls;
mod wire;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::Daemon;

/// Every file under `folder`, by its path from there.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| (path.strip_prefix(folder).unwrap().into(), fs::read(&path).unwrap());
    paths.filter(|path| path.is_file()).map(read).collect()
}

fn copy_folder(from: &Path, to: &Path) {
    for (path, bytes) in files(from) {
        fs::create_dir_all(to.join(&path).parent().unwrap()).unwrap();
        fs::write(to.join(path), bytes).unwrap();
    }
}

fn holds(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    bytes.windows(part.as_ref().len()).any(|window| window == part.as_ref())
}

/// All that a command printed, as an error if it failed.
fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
    if output.status.success() { Ok(printed) } else { Err(printed) }
}

fn logged_errors(daemon: &Daemon) -> Vec<String> {
    daemon.log().lines().filter(|line| line.contains(r#""level":"ERROR""#)).map(Into::into).collect()
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
