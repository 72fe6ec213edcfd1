//! The user's files: finding pictures in folders, reading them, and writing results that hold faces.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use futures_util::StreamExt;
use tempfile::TempPath;
use walkdir::WalkDir;

use super::output::Output;
use crate::vision::{self, ImageError, MAX_IMAGE_BYTES};

/// How many files are read or with the daemon at once.
pub const CONCURRENT_FILES: usize = 8;

/// What operating systems and file servers leave in folders, apart from names that start with a dot.
const SYSTEM_FILES: [&str; 9] = [
    "Thumbs.db",
    "ehthumbs.db",
    "desktop.ini",
    "$RECYCLE.BIN",
    "System Volume Information",
    "__MACOSX",
    "Icon\r",
    "@eaDir",
    "lost+found",
];

fn is_hidden(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.')
        || name.ends_with("Zone.Identifier")
        || SYSTEM_FILES.iter().any(|system| system.eq_ignore_ascii_case(&name))
}

/// The files in a folder and its subfolders, by name, without hidden ones. Reports what cannot be listed.
pub fn walk(folder: &Path, out: &Output) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name())) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(entry) => out.fail(entry.path(), anyhow!("not a regular file"))?,
            // A hidden link that leads nowhere fails before the filter sees it.
            Err(error) if error.path().and_then(Path::file_name).is_some_and(is_hidden) => {}
            Err(error) => {
                let cause = error
                    .io_error()
                    .map_or("a link leads back to its own folder".into(), io::Error::to_string);
                out.fail(error.path().unwrap_or(folder), anyhow!(cause))?;
            }
        }
    }
    Ok(files)
}

/// The files that were named, with each folder replaced by the files in it.
pub fn expand(paths: &[PathBuf], out: &Output) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let found = if path.is_dir() { walk(path, out)? } else { vec![path.clone()] };
        if found.is_empty() {
            out.fail(path, anyhow!("the folder has no files"))?;
        }
        files.extend(found);
    }
    Ok(files)
}

/// Asks the daemon about several pictures at once, and prints the answers in the order of the files.
pub async fn each_image<T>(
    paths: &[PathBuf],
    out: &Output,
    ask: impl AsyncFn(&Path, Bytes) -> Result<T>,
    mut print: impl FnMut(&Path, T) -> Result<()>,
) -> Result<()> {
    let files = expand(paths, out)?;
    let bar = (files.len() > CONCURRENT_FILES).then(|| out.progress("Reading", files.len()));
    let answer = async |file| (file, async { ask(file, load_image(file).await?).await }.await);
    let mut answers =
        futures_util::stream::iter(&files).map(|file| answer(file.as_path())).buffered(CONCURRENT_FILES);
    while let Some((file, answer)) = answers.next().await {
        match answer {
            Ok(answer) => print(file, answer)?,
            Err(error) => out.fail(file, error)?,
        }
        bar.iter().for_each(|bar| bar.inc(1));
    }
    Ok(())
}

/// [`read_image`], off the async threads.
pub async fn load_image(file: &Path) -> Result<Bytes> {
    let file = file.to_owned();
    tokio::task::spawn_blocking(move || read_image(&file)).await?
}

/// A picture's file in a format that the daemon takes. A file that is no picture is never sent.
pub fn read_image(file: &Path) -> Result<Bytes> {
    let bytes = read_bounded(file)?;
    match vision::inspect(&bytes) {
        Ok(_) => Ok(bytes.into()),
        Err(error @ ImageError::NeedsConversion(_)) => match convert(&bytes)? {
            Some(converted) => Ok(converted.into()),
            None => {
                Err(error).context("install libheif's converter (heif-dec or heif-convert) to use this file")
            }
        },
        Err(error) => Err(error.into()),
    }
}

/// Whether a file's content is a picture, usable or not.
pub fn is_picture(file: &Path) -> bool {
    let known =
        |bytes: Vec<u8>| !matches!(vision::inspect(&bytes), Err(ImageError::Format | ImageError::Empty));
    read_bounded(file).is_ok_and(known)
}

fn read_bounded(file: &Path) -> Result<Vec<u8>> {
    let file = File::open(file)?;
    let length = file.metadata()?.len() as usize;
    if length > MAX_IMAGE_BYTES {
        return Err(ImageError::TooManyBytes(length).into());
    }
    // A pipe has no length to check.
    let mut bytes = Vec::with_capacity(length + 1);
    file.take(MAX_IMAGE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// HEIC or AVIF as an upright JPEG, or `None` if libheif's converter is not installed under either name.
fn convert(bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    let folder = private_temporary_folder()?;
    fs::write(folder.path().join("in.heic"), bytes)?;
    for program in ["heif-dec", "heif-convert"] {
        let mut command = Command::new(program);
        command.args(["-q", "97", "in.heic", "out.jpg"]).current_dir(folder.path()).stdin(Stdio::null());
        let output = match command.output() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            output => output.with_context(|| format!("cannot run {program}"))?,
        };
        // The pictures of a burst are numbered.
        let converted =
            ["out.jpg", "out-1.jpg"].iter().find_map(|name| fs::read(folder.path().join(name)).ok());
        if converted.is_none() || !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            bail!("{program} cannot convert this HEIC or AVIF file: {}", complaint.trim());
        }
        return Ok(converted);
    }
    Ok(None)
}

pub fn private_temporary_folder() -> Result<tempfile::TempDir> {
    let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("eigenfaced-").permissions(owner_only).tempdir();
    folder.context("cannot make a temporary folder")
}

pub fn create_folder(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot make the folder {}", folder.display()))
}

/// A file that only its owner can read, and that appears whole or not at all.
pub struct PrivateFile {
    pub file: File,
    path: PathBuf,
    /// Unset for a device or a pipe, which is written directly.
    temporary: Option<TempPath>,
}

impl PrivateFile {
    pub fn create(path: &Path) -> Result<Self> {
        let create = || -> io::Result<Self> {
            if path.metadata().is_ok_and(|existing| !existing.is_file()) {
                return Ok(Self { file: File::create(path)?, path: path.into(), temporary: None });
            }
            let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let folder = path.parent().unwrap_or(&path);
            folder.metadata()?;
            let (file, temporary) =
                tempfile::Builder::new().prefix(".eigenfaced-").tempfile_in(folder)?.into_parts();
            Ok(Self { file, path, temporary: Some(temporary) })
        };
        create().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Puts the file in its place.
    pub fn publish(self) -> Result<()> {
        let published = self.temporary.map_or(Ok(()), |temporary| temporary.persist(&self.path));
        published
            .map_err(|failed| failed.error)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Puts the file in its place, so that it survives a power cut.
    pub fn publish_durably(self) -> Result<()> {
        let Some(folder) = self.temporary.as_ref().and(self.path.parent()).map(Path::to_owned) else {
            return Ok(());
        };
        self.file.sync_all().with_context(|| format!("cannot write {}", self.path.display()))?;
        self.publish()?;
        Ok(File::open(folder)?.sync_all()?)
    }
}

pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = PrivateFile::create(path)?;
    file.write(bytes)?;
    file.publish()
}

/// Text as one harmless part of a file's name.
pub fn safe_name(text: &str) -> String {
    let keep =
        |character: char| if character.is_alphanumeric() || character == '-' { character } else { '_' };
    // 50 characters of any script fit the 255 bytes that a name may have.
    let name: String = text.chars().map(keep).take(50).collect();
    match name.trim_matches(['_', '-']) {
        "" => "unnamed".to_owned(),
        name => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_name_never_becomes_a_path() {
        let names = ["../../etc/passwd", "-rf", "..", "Zoë 李", "a\\b\0"].map(safe_name);
        assert_eq!(names, ["etc_passwd", "rf", "unnamed", "Zoë_李", "a_b"]);
    }

    #[test]
    fn a_private_file_appears_whole_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("backup");
        fs::write(&path, "old").unwrap();
        PrivateFile::create(&path).unwrap().write(b"abandoned").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

        write_private(&path, b"new").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
