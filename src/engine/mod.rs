//! Collections, and all that is done with them.
//!
//! ```text
//! identify:  bytes -> decode -> frame -> chip -> template -> search -> decide     (one Snapshot)
//!
//! enrol, delete:  chip --------------------+
//! train:  stored chips -> fit -> calibrate +-> Store -> follower -> Snapshot
//! ```
//!
//! A read loads one [`Snapshot`] and touches neither the store nor a lock. A write is planned against a
//! snapshot, committed only if the store is still at that revision, and seen by the next read.

mod advice;
mod edit;
mod enrolment;
mod error;
mod fitting;
mod follower;
mod framing;
mod gallery;
mod journal;
pub mod names;
mod recognition;
mod snapshot;
mod training;
mod transfer;
mod upkeep;
mod workers;

use std::{path::PathBuf, sync::Arc, time::Instant};

use parking_lot::Mutex;

pub use self::{
    enrolment::{Enrolled, Enrolment, EnrolmentReport, NewFace, Retrain},
    error::{Error, Result},
    framing::Input,
    gallery::Erased,
    journal::Journal,
    recognition::{Decision, Identification, Projected, Query, Recognised, Reconstructed, Verified},
    snapshot::{Collection, Person, Snapshot},
    training::{Progress, SettingsChange, Trained, TrainingCounts},
    transfer::ExportFormat,
    upkeep::Expired,
    workers::{Budget, Reservation},
};
use self::{
    follower::Follower,
    framing::Detection,
    training::Trainers,
    workers::{Lane, Workers},
};
use crate::{
    limits,
    store::{Batch, Revision, StoreError, Vault},
};

pub struct Engine {
    vault: Arc<Vault>,
    follower: Follower,
    /// Keeps this daemon's writes from conflicting with each other.
    writer: Mutex<()>,
    writes: Lane,
    catch_ups: Lane,
    workers: Workers,
    detection: Detection,
    trainers: Trainers,
    journal: Journal,
}

/// A write's result, with a snapshot that shows it.
pub struct Written<T> {
    pub value: T,
    pub snapshot: Arc<Snapshot>,
}

impl Engine {
    /// Loads the store, names what is damaged in it, and rebuilds any model that is missing.
    pub async fn open(vault: Vault, detector: Option<PathBuf>) -> Result<Arc<Self>> {
        let vault = Arc::new(vault);
        let engine = Arc::new(Self {
            follower: Follower::new(vault.clone()),
            writer: Mutex::default(),
            writes: Lane::default(),
            catch_ups: Lane::default(),
            workers: Workers::new(),
            detection: Detection::new(detector).await?,
            trainers: Trainers::new(),
            journal: Journal::new(vault.clone()),
            vault,
        });
        engine.catch_up().await?;
        if !engine.vault.store().is_shared() {
            engine.check_files().await?;
        }
        engine.rebuild_missing_models().await;
        engine.catch_up().await?;
        Ok(engine)
    }

    pub fn vault(&self) -> &Arc<Vault> {
        &self.vault
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Refused once a replica has been cut off for long enough to have missed a deletion.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        if self.follower.is_stale() { Err(Error::Stale) } else { Ok(self.follower.snapshot()) }
    }

    /// Signals each new snapshot.
    pub fn subscribe(&self) -> tokio::sync::watch::Receiver<Revision> {
        self.follower.subscribe()
    }

    /// Applies every commit that has been made so far.
    pub async fn catch_up(self: &Arc<Self>) -> Result<Arc<Snapshot>> {
        let (engine, now) = (self.clone(), Instant::now());
        self.catch_ups.run(move || engine.follower.catch_up_to(now)).await
    }

    /// Returns once snapshots show `revision`, or with `None`, every commit so far.
    pub async fn reach(self: &Arc<Self>, revision: Option<Revision>) -> Result<()> {
        let mut reached = self.follower.snapshot().revision;
        if self.vault.store().is_shared() && revision.is_none_or(|revision| revision > reached) {
            let catching_up = tokio::time::timeout(limits::WAIT_TIME, self.catch_up());
            reached = catching_up.await.map_err(|_| Error::Stale)??.revision;
        }
        match revision {
            Some(asked) if asked > reached => Err(Error::RevisionAhead { asked, reached }),
            _ => Ok(()),
        }
    }

    /// Commits what `plan` makes of the latest snapshot. It plans again if another replica commits first.
    pub async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        mut plan: impl FnMut(&Snapshot) -> Result<(Batch<'static>, T)> + Send + 'static,
    ) -> Result<Written<T>> {
        self.in_line(move |engine| engine.write_blocking(&mut plan)).await
    }

    /// Runs a caller's write after those that came before it.
    async fn in_line<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (engine, queued) = (self.clone(), Instant::now());
        let in_time = move || match queued.elapsed() > limits::REQUEST_TIME {
            true => Err(Error::Busy("the queue of writes")),
            false => work(&engine),
        };
        self.writes.run(in_time).await
    }

    fn write_blocking<'a, T>(
        &self,
        mut plan: impl FnMut(&Snapshot) -> Result<(Batch<'a>, T)>,
    ) -> Result<Written<T>> {
        let started = Instant::now();
        let _writer = self.writer.lock();
        loop {
            let snapshot = self.follower.catch_up()?;
            if started.elapsed() > limits::REQUEST_TIME {
                return Err(Error::Busy("the queue of writes"));
            }
            let (batch, value) = plan(&snapshot)?;
            if batch.records.is_empty() && batch.deleted.is_empty() {
                return Ok(Written { value, snapshot });
            }
            match self.vault.commit(snapshot.revision, &batch) {
                Ok(_) => return Ok(Written { value, snapshot: self.follower.catch_up()? }),
                Err(StoreError::Conflict) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Runs work that waits on the store, off the async threads.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let engine = self.clone();
        workers::blocking(move || work(&engine)).await
    }
}
