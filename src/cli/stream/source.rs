//! Where video comes from: a file, a webcam or a network address. An address may hold a password, so it is
//! never printed whole, by us or on ffmpeg's behalf.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

pub enum Source {
    File(PathBuf),
    /// The device, as the system's capture driver names it.
    Webcam(String),
    Address(String),
}

impl Source {
    pub fn new(source: OsString) -> Self {
        let text = source.to_string_lossy();
        if text.contains("://") {
            Self::Address(text.into_owned())
        } else if text.starts_with("/dev/video") || text.starts_with("/dev/v4l/") {
            Self::Webcam(text.into_owned())
        } else if let Ok(number) = text.parse::<u8>() {
            Self::Webcam(if cfg!(target_os = "macos") {
                number.to_string()
            } else {
                format!("/dev/video{number}")
            })
        } else {
            Self::File(source.into())
        }
    }

    /// ffmpeg's arguments for reading it.
    pub fn input(&self) -> Vec<OsString> {
        let (options, input): (&[&str], OsString) = match self {
            // The prefix keeps a name with a colon from being taken for a protocol.
            Self::File(path) => (&[], OsString::from_iter(["file:".as_ref(), path.as_os_str()])),
            Self::Webcam(device) if cfg!(target_os = "macos") => {
                (&["-f", "avfoundation", "-framerate", "30"], device.into())
            }
            Self::Webcam(device) => (&["-f", "v4l2"], device.into()),
            // Over UDP, lost packets smear the faces.
            Self::Address(address) if address.starts_with("rtsp") => {
                (&["-rtsp_transport", "tcp"], address.into())
            }
            Self::Address(address) => (&[], address.into()),
        };
        options.iter().chain(&["-i"]).map(OsString::from).chain([input]).collect()
    }

    /// A line from ffmpeg, without any part of the address that may be secret.
    pub fn redact(&self, line: &str) -> String {
        let Self::Address(address) = self else { return line.to_owned() };
        let shown = self.to_string();
        let line = line.replace(address, &shown);
        let words = line.split(' ').map(|word| if word.contains("://") { shown.as_str() } else { word });
        // ffmpeg may split an address wrongly, and quote a piece of the password as the host's name.
        let Parts { user, rest, .. } = Parts::of(address);
        let secrets: Vec<_> = [user, rest].iter().flat_map(|part| pieces(part)).collect();
        let is_secret = |word: &str| word != shown && pieces(word).any(|piece| secrets.contains(&piece));
        words.map(|word| if is_secret(word) { "***" } else { word }).collect::<Vec<_>>().join(" ")
    }
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|piece| !piece.is_empty())
}

/// `scheme://user@host` and the rest. Cameras take passwords in the path and the query too.
struct Parts<'a> {
    scheme: &'a str,
    user: &'a str,
    host: &'a str,
    rest: &'a str,
}

impl<'a> Parts<'a> {
    fn of(address: &'a str) -> Self {
        let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
        let end = rest.find(['/', '?', '#']).unwrap_or(rest.len());
        match rest.rfind('@') {
            // An @ after a slash is in a password, but whether that is before the host or after is unclear.
            Some(at) if at > end => Self { scheme, user: rest, host: "***", rest: "" },
            Some(at) => Self { scheme, user: &rest[..at], host: &rest[at + 1..end], rest: &rest[end..] },
            None => Self { scheme, user: "", host: &rest[..end], rest: &rest[end..] },
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Webcam(device) => device.fmt(f),
            Self::Address(address) => {
                let Parts { scheme, host, .. } = Parts::of(address);
                write!(f, "{scheme}://{host}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_password_is_shown() {
        for address in [
            "rtsp://admin:hunter2@camera:554/live",
            "rtsp://admin:x@hunter2/y@camera/live",
            "rtsp://camera/user=admin&password=x@hunter2",
            "http://camera/video.cgi?user=admin&pwd=hunter2",
        ] {
            let source = Source::new(address.into());
            let line = format!("{address}: refused by 'tcp://hunter2:554' and hunter2: sorry");
            let shown = format!("{source} {}", source.redact(&line));
            assert!(!shown.contains("hunter2") && shown.contains("refused by"), "{shown}");
        }
        assert_eq!(Source::new("rtsp://a:b@camera:554/c".into()).to_string(), "rtsp://camera:554");
    }
}
