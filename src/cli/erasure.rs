//! What the commands that erase have in common: the question, and the report.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use futures_util::StreamExt;
use serde_json::json;

use super::failure;
use super::output::{Output, escape};
use super::values::some_of;

/// Deletions that wait together share one retraining.
const AT_ONCE: usize = 64;

#[derive(clap::Args)]
pub struct Confirmation {
    /// Do not ask first; nothing is asked unless the input is a terminal
    #[arg(short, long)]
    yes: bool,
}

impl Confirmation {
    pub async fn ask(&self, question: impl Display) -> Result<()> {
        if self.yes || !io::stdin().is_terminal() {
            return Ok(());
        }
        write!(io::stderr(), "{} This cannot be undone. [y/N] ", escape(&question.to_string()))?;
        let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??;
        let agreed =
            answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"));
        ensure!(agreed, "nothing was erased");
        Ok(())
    }

    /// Asks, then erases each item; one that fails does not stop the others. `erase` gives what it erased and
    /// the daemon's notes. JSON gives the item under `key`.
    pub async fn erase(
        &self,
        key: &str,
        items: &[String],
        erase: impl AsyncFn(&str) -> Result<(String, Vec<String>)>,
        out: &Output,
    ) -> Result<()> {
        self.ask(format_args!("Erase {}?", some_of(items, 8))).await?;
        let spinner = out.spinner("Erasing, and retraining");
        let erasures = futures_util::stream::iter(items).map(|item| erase(item)).buffered(AT_ONCE);
        // Print only at the end, so that a closed pipe cannot leave the work half done.
        let outcomes: Vec<_> = erasures.collect().await;
        drop(spinner);
        let mut notes = BTreeSet::new();
        for (item, outcome) in items.iter().zip(outcomes) {
            match outcome {
                Ok((erased, more)) => {
                    out.result(json!({ key: item, "erased": true }), format_args!("Erased {erased}."))?;
                    notes.extend(more);
                }
                Err(error) => {
                    out.refuse_item(key, item, &failure::describe(&error), failure::reason(&error))?
                }
            }
        }
        out.notes(notes);
        Ok(())
    }
}
