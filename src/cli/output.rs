//! All that the command line prints.
//!
//! Every line passes through [`escape`], so a name cannot move the cursor or forge a line. A closed pipe is
//! an ordinary error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use super::failure;

#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct PipeClosed;

#[derive(Clone)]
pub struct Output {
    pub json: bool,
    bars: MultiProgress,
    failed: Arc<AtomicBool>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, bars: MultiProgress::new(), failed: Arc::default() }
    }

    /// Prints to the same place, but what it refuses does not fail the command.
    pub fn lenient(&self) -> Self {
        Self { failed: Arc::default(), ..self.clone() }
    }

    pub fn raw(&self, bytes: &[u8]) -> Result<()> {
        match self.bars.suspend(|| io::stdout().write_all(bytes)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(PipeClosed.into()),
            result => result.context("cannot write the output"),
        }
    }

    fn line(&self, line: impl Display) -> Result<()> {
        self.raw((escape(&line.to_string()) + "\n").as_bytes())
    }

    /// A line for people, left out under `--json`.
    pub fn say(&self, line: impl Display) -> Result<()> {
        if self.json { Ok(()) } else { self.line(line) }
    }

    /// A line for programs, printed only under `--json`.
    pub fn record(&self, record: impl FnOnce() -> Value) -> Result<()> {
        if self.json { self.line(record()) } else { Ok(()) }
    }

    /// One result, in whichever form is wanted.
    pub fn result(&self, record: Value, line: impl Display) -> Result<()> {
        if self.json { self.line(record) } else { self.line(line) }
    }

    /// Aligned columns for people. An empty header is left out.
    pub fn table(&self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
        if self.json {
            return Ok(());
        }
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        if !header.is_empty() {
            table.set_header(header);
        }
        table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| escape(cell)).collect::<Vec<_>>()));
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        self.raw((table.trim_fmt() + "\n").as_bytes())
    }

    /// The named values of one thing, for people. Empty values are left out.
    pub fn fields<'a>(&self, fields: impl IntoIterator<Item = (&'a str, String)>) -> Result<()> {
        let fields = fields.into_iter().filter(|(_, value)| !value.is_empty());
        self.table(&[], fields.map(|(name, value)| vec![name.to_owned(), value]))
    }

    /// A table or a record for each item; or the note `none`.
    pub fn list<T>(
        &self,
        items: &[T],
        none: &str,
        record: impl Fn(&T) -> Value,
        header: &[&str],
        row: impl Fn(&T) -> Vec<String>,
    ) -> Result<()> {
        if items.is_empty() {
            self.status(none);
            return Ok(());
        }
        items.iter().try_for_each(|item| self.record(|| record(item)))?;
        self.table(header, items.iter().map(row))
    }

    /// A line on standard error. If that is closed, there is nobody left to tell.
    pub fn status(&self, line: impl Display) {
        let line = escape(&line.to_string()) + "\n";
        _ = self.bars.suspend(|| io::stderr().write_all(line.as_bytes()));
    }

    pub fn notes(&self, notes: impl IntoIterator<Item = impl Display>) {
        notes.into_iter().for_each(|note| self.status(format_args!("note: {note}")));
    }

    pub fn error(&self, error: impl Display) {
        self.status(format_args!("error: {error}"));
    }

    /// Reports a file that cannot be used. The command goes on, but will exit with a failure.
    pub fn refuse(&self, file: &Path, error: &str, reason: Option<String>) -> Result<()> {
        self.refuse_item("file", &file.to_string_lossy(), error, reason)
    }

    /// The same for any item, which JSON gives under `key`.
    pub fn refuse_item(&self, key: &str, item: &str, error: &str, reason: Option<String>) -> Result<()> {
        self.failed.store(true, Ordering::Relaxed);
        if !self.json {
            self.error(format_args!("{item}: {error}"));
        }
        self.record(|| json!({ key: item, "error": error, "reason": reason }))
    }

    /// As [`Self::refuse`], but gives the error back if the other files would meet it too.
    pub fn fail(&self, file: &Path, error: anyhow::Error) -> Result<()> {
        let stop = failure::stops_the_job(&error);
        if self.json || !stop {
            self.refuse(file, &failure::describe(&error), failure::reason(&error))?;
        }
        if stop { Err(error) } else { Ok(()) }
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    /// Drawn only on a terminal, and cleared when dropped.
    pub fn progress(&self, message: &'static str, length: usize) -> ProgressBar {
        self.bar(ProgressBar::new(length as u64), "{msg} [{bar:30}] {percent}% {elapsed}", message)
    }

    pub fn spinner(&self, message: &'static str) -> ProgressBar {
        self.bar(ProgressBar::no_length(), "{spinner} {msg} {elapsed}", message)
    }

    fn bar(&self, bar: ProgressBar, template: &str, message: &'static str) -> ProgressBar {
        let style =
            ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ");
        let bar =
            self.bars.add(bar.with_style(style).with_message(message).with_finish(ProgressFinish::AndClear));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        bar
    }
}

/// Spells out characters that control a terminal or reorder a line. JSON reads the escapes as they are meant.
pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe += &format!("\\u{:04x}", character as u32);
        } else {
            safe.push(character);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_control_the_terminal() {
        assert_eq!(escape("Zoë 李\x1b[2J\n\u{202e}"), r"Zoë 李\u001b[2J\u000a\u202e");
    }

    #[test]
    fn escaping_keeps_the_meaning_of_json() {
        let record = json!({ "name": "a\\\u{9b}\u{202e}\n" });
        assert_eq!(serde_json::from_str::<Value>(&escape(&record.to_string())).unwrap(), record);
    }
}
