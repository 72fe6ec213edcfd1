//! Writes the audit and sighting logs in batches, so that no call waits for them and no snapshot is made.

use std::{sync::Arc, time::SystemTime};

use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{Notify, watch};

use super::{
    Result,
    workers::{self, Lane},
};
use crate::store::{Id, Log, LogEntry, LogPage, Vault};

/// Entries held for each log while the store cannot be written.
const BACKLOG: usize = 100_000;

pub struct Journal {
    vault: Arc<Vault>,
    waiting: Arc<Mutex<[Vec<LogEntry>; 2]>>,
    flushing: Lane,
    added: Notify,
    /// The last cursor of the sightings log that is known here.
    last_sighting: watch::Sender<u64>,
}

impl Journal {
    pub(super) fn new(vault: Arc<Vault>) -> Self {
        let (waiting, flushing, added, last_sighting) = Default::default();
        Self { vault, waiting, flushing, added, last_sighting }
    }

    /// An entry with an `owner` is erased with that record.
    pub fn add(&self, log: Log, owner: Option<Id>, entry: &impl Serialize) {
        let Some(entry) = self.vault.seal_entry(owner, entry) else { return };
        let waiting = &mut self.waiting.lock()[log as usize];
        if waiting.len() < BACKLOG {
            waiting.push(entry);
        } else {
            tracing::error!(?log, "an entry was lost, since the store cannot be written");
        }
        self.added.notify_one();
    }

    /// Writes all that has been added. What cannot be written waits for the next time.
    pub async fn flush(&self) -> Result<()> {
        let (vault, waiting) = (self.vault.clone(), self.waiting.clone());
        let write = move || {
            for log in [Log::Sightings, Log::Audit] {
                let entries = std::mem::take(&mut waiting.lock()[log as usize]);
                if !entries.is_empty()
                    && let Err(error) = vault.store().append(log, &entries)
                {
                    waiting.lock()[log as usize].splice(..0, entries);
                    return Err(error.into());
                }
            }
            Ok(())
        };
        self.flushing.run(write).await?;
        self.look_for_sightings().await
    }

    pub async fn read(&self, log: Log, after: u64, limit: usize) -> Result<LogPage> {
        let vault = self.vault.clone();
        workers::blocking(move || Ok(vault.store().read_log(log, after, limit)?)).await
    }

    /// A cursor before every entry that was written at `time` or later, and after most of the others.
    pub async fn seek(&self, log: Log, time: SystemTime) -> Result<u64> {
        // Replicas write their batches a little out of order, and their clocks differ.
        let time =
            time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs().saturating_sub(60);
        let LogPage { pruned: mut low, last: mut high, .. } = self.read(log, 0, 0).await?;
        while low < high && time > 0 {
            let middle = low.midpoint(high);
            match self.read(log, middle, 1).await?.entries.first() {
                Some(entry) if entry.time < time => low = entry.cursor,
                _ => high = middle,
            }
        }
        Ok(low)
    }

    /// Signals when there may be new sightings.
    pub fn subscribe(&self) -> watch::Receiver<u64> {
        self.last_sighting.subscribe()
    }

    pub(super) async fn added(&self) {
        self.added.notified().await;
    }

    pub(super) async fn look_for_sightings(&self) -> Result<()> {
        if self.last_sighting.receiver_count() > 0 {
            let last = self.read(Log::Sightings, 0, 0).await?.last;
            self.last_sighting.send_if_modified(|known| std::mem::replace(known, last) != last);
        }
        Ok(())
    }
}
