//! The detector's model file: read from a given path, or from the user's cache, which is filled once
//! from the publisher. Only the published bytes are accepted, as chips depend on the landmarks they give.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};

const NAME: &str = "face_detection_yunet_2023mar.onnx";
const URL: &str =
    "https://huggingface.co/opencv/face_detection_yunet/resolve/main/face_detection_yunet_2023mar.onnx";
const CHECKSUM: &str = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4";
/// Well above the model's 232,589 bytes.
const MAX_BYTES: u64 = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum DetectorError {
    #[error("cannot read the face detector {}: {cause}; it is published at {URL}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is not the face detector {NAME} (SHA-256 {CHECKSUM}); fetch it from {URL}", .0.display())]
    WrongFile(PathBuf),
    #[error(
        "cannot download the face detector ({cause}); fetch {url} and save it as {}, or name it with --detector FILE",
        path.display()
    )]
    Download { url: String, path: PathBuf, cause: String },
    #[error("there is no cache folder for the face detector; fetch {URL} and name it with --detector FILE")]
    NoCache,
    #[error("cannot load the face detector: {0}")]
    Load(String),
}

/// The checked bytes of `file`, or else of the cached model.
pub(super) fn load(file: Option<&Path>) -> Result<Vec<u8>, DetectorError> {
    match file {
        Some(file) => read(file, CHECKSUM),
        None => cached(
            &dirs::cache_dir().ok_or(DetectorError::NoCache)?.join("eigenfaced").join(NAME),
            URL,
            CHECKSUM,
        ),
    }
}

fn read(path: &Path, checksum: &str) -> Result<Vec<u8>, DetectorError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes))
        .map_err(|cause| DetectorError::Read { path: path.to_owned(), cause })?;
    if matches(&bytes, checksum) { Ok(bytes) } else { Err(DetectorError::WrongFile(path.to_owned())) }
}

/// Reads `path`, and downloads it first if it is missing or damaged.
fn cached(path: &Path, url: &str, checksum: &str) -> Result<Vec<u8>, DetectorError> {
    if let Ok(bytes) = read(path, checksum) {
        return Ok(bytes);
    }
    let failed =
        |cause: String| DetectorError::Download { url: url.to_owned(), path: path.to_owned(), cause };
    let bytes = download(url).map_err(|error| failed(error.to_string()))?;
    if !matches(&bytes, checksum) {
        return Err(failed("what arrived has the wrong SHA-256".to_owned()));
    }
    // A read-only home costs a download at each start, which is better than no detector.
    if let Err(error) = save(path, &bytes) {
        tracing::warn!(path = %path.display(), %error, "cannot cache the face detector");
    }
    Ok(bytes)
}

fn download(url: &str) -> Result<Vec<u8>, ureq::Error> {
    let agent = ureq::Agent::config_builder().timeout_global(Some(TIMEOUT)).build().new_agent();
    agent.get(url).call()?.body_mut().with_config().limit(MAX_BYTES).read_to_vec()
}

/// Writes aside and renames, so that another process never reads half a file.
fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

fn matches(bytes: &[u8], checksum: &str) -> bool {
    hex::encode(digest(&SHA256, bytes)) == checksum
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;

    /// SHA-256 of "abc", from FIPS 180.
    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    /// The address of a local server that gives these replies, and then stops.
    fn serve(replies: &'static [(&str, &str)]) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/model", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for (head, body) in replies {
                let (mut stream, _) = listener.accept().unwrap();
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                let length = body.len();
                write!(
                    stream,
                    "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
                )
                .unwrap();
            }
        });
        url
    }

    #[test]
    fn the_model_is_downloaded_once_and_again_only_if_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new").join(NAME);
        let url = serve(&[("302 Found\r\nLocation: /moved", ""), ("200 OK", "abc")]);
        assert_eq!(cached(&path, &url, ABC).unwrap(), b"abc");
        assert_eq!(cached(&path, &serve(&[("404 Not Found", "")]), ABC).unwrap(), b"abc");

        fs::write(&path, "ab").unwrap();
        assert_eq!(cached(&path, &serve(&[("200 OK", "abc")]), ABC).unwrap(), b"abc");
        assert_eq!(fs::read(&path).unwrap(), b"abc");
    }

    #[test]
    fn a_failed_download_saves_nothing_and_says_what_to_fetch_and_where_to_put_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(NAME);
        let hangs_up = TcpListener::bind("127.0.0.1:0").unwrap();
        let not_tls = format!("https://{}/model", hangs_up.local_addr().unwrap());
        std::thread::spawn(move || hangs_up.accept().map(drop));
        for url in [serve(&[("200 OK", "log in first")]), serve(&[("403 Forbidden", "")]), not_tls] {
            let message = cached(&path, &url, ABC).unwrap_err().to_string();
            assert!(message.contains(&url) && message.contains(path.to_str().unwrap()), "{message}");
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        }
    }

    #[test]
    fn a_named_file_must_be_the_published_model() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert!(matches!(load(Some(file.path())), Err(DetectorError::WrongFile(_))));
        assert!(matches!(load(Some(&file.path().join("missing"))), Err(DetectorError::Read { .. })));
    }
}
