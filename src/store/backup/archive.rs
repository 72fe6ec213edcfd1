//! The archive's format: a first line with the format number, then items, each as its length (four bytes,
//! little-endian) and its postcard encoding, then a zero length and the SHA-256 of all that came before.

use std::io::{self, BufRead, Read, Write};

use aws_lc_rs::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use crate::store::{Blob, FORMAT, Log, LogEntry, SealedRecord, StoreError, Template};

const MARKER: &str = "eigenfaced backup format ";
/// Above the largest part of a model, and the largest chip.
const ITEM_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
pub enum Item {
    /// In hexadecimal.
    MasterKey(String),
    Blob(Blob),
    Template(Template),
    Record(SealedRecord),
    Entry(Log, LogEntry),
}

pub struct Writer<W> {
    out: W,
    digest: Context,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut writer = Self { out, digest: Context::new(&SHA256) };
        writer.write(format!("{MARKER}{FORMAT}\n").as_bytes())?;
        Ok(writer)
    }

    pub fn add(&mut self, item: &Item) -> io::Result<()> {
        let bytes = postcard::to_stdvec(item).map_err(io::Error::other)?;
        self.write(&(bytes.len() as u32).to_le_bytes())?;
        self.write(&bytes)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write(&[0; 4])?;
        self.out.write_all(self.digest.finish().as_ref())?;
        self.out.flush()
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.digest.update(bytes);
        self.out.write_all(bytes)
    }
}

/// Gives each item to `take`. Only a successful return says that they were whole.
pub fn read(
    mut input: impl BufRead,
    mut take: impl FnMut(Item) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    let damaged = |part: &str| StoreError::Damaged(format!("the archive's {part}"));
    let cut_off = |error: io::Error| match error.kind() {
        io::ErrorKind::UnexpectedEof => StoreError::Damaged("the archive is cut off: its end".into()),
        _ => error.into(),
    };
    let mut bytes = Vec::new();
    input.by_ref().take(64).read_until(b'\n', &mut bytes)?;
    match str::from_utf8(&bytes).ok().and_then(|line| line.strip_prefix(MARKER)?.trim().parse().ok()) {
        Some(FORMAT) => {}
        Some(found) if found > FORMAT => {
            return Err(StoreError::NewerFormat { place: "the archive".into(), found });
        }
        _ => return Err(StoreError::Damaged("this is no eigenfaced backup, or its first line".into())),
    }
    let mut digest = Context::new(&SHA256);
    digest.update(&bytes);
    loop {
        let mut length = [0; 4];
        input.read_exact(&mut length).map_err(cut_off)?;
        digest.update(&length);
        match u32::from_le_bytes(length) as usize {
            0 => break,
            length @ ..=ITEM_BYTES => bytes.resize(length, 0),
            _ => return Err(damaged("content")),
        }
        input.read_exact(&mut bytes).map_err(cut_off)?;
        digest.update(&bytes);
        take(postcard::from_bytes(&bytes).map_err(|_| damaged("content"))?)?;
    }
    let mut checksum = [0; 32];
    input.read_exact(&mut checksum).map_err(cut_off)?;
    if checksum != digest.finish().as_ref() || !input.fill_buf()?.is_empty() {
        return Err(StoreError::Damaged("the archive fails its checksum: its content".into()));
    }
    Ok(())
}
