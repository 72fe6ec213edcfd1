//! When to train, and who may. One training runs for a collection at a time, across all replicas, on threads
//! that yield to requests. It is built aside from one snapshot and published as one commit.

mod job;
mod settings;

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, watch};
use tokio_util::sync::CancellationToken;

use self::job::Job;
use super::{Budget, Collection, Engine, Error, Result, advice, fitting, workers};
use crate::{
    limits,
    model::{Model, Training},
    store::{Id, Lock, ModelRecord, Revision},
};

pub use settings::SettingsChange;

/// A model is stale once this share of the gallery has changed: sooner while retraining is cheap.
const DRIFT: (f64, f64) = (0.05, 0.2);
const SMALL_GALLERY: usize = 500;
/// A bulk enrolment may put off retraining until it has added this many times the model's faces.
const PUT_OFF_UP_TO: u64 = 4;
/// Beside the largest training there is room for small ones.
const SPARE_MEMORY: usize = 256 << 20;
const LOCK_RETRY: Duration = Duration::from_millis(50);
const NICENESS: i32 = 10;

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub stage: &'static str,
    pub fraction: f32,
}

pub struct Trained {
    pub collection: Arc<Collection>,
    pub id: Id,
    pub record: Arc<ModelRecord>,
    pub model: Arc<Model>,
    pub notes: Vec<String>,
    pub revision: Revision,
}

#[derive(Default)]
pub struct TrainingCounts {
    pub running: AtomicU64,
    pub finished: AtomicU64,
    pub failed: AtomicU64,
    pub milliseconds: AtomicU64,
}

pub struct Trainers {
    pool: rayon::ThreadPool,
    memory: Budget,
    turns: Mutex<HashMap<Id, Weak<tokio::sync::Mutex<()>>>>,
    counts: TrainingCounts,
}

/// The sole right to train a collection.
struct Turn {
    _cluster: Lock,
    _local: OwnedMutexGuard<()>,
}

impl Trainers {
    pub fn new() -> Self {
        let pool = rayon::ThreadPoolBuilder::new().thread_name(|_| "training".into()).start_handler(|_| {
            // Only Linux gives each thread a priority of its own.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(NICENESS);
        });
        Self {
            pool: pool.build().expect("threads can be started"),
            memory: Budget::new("the memory for training", limits::TRAINING_MEMORY + SPARE_MEMORY),
            turns: Mutex::default(),
            counts: TrainingCounts::default(),
        }
    }

    fn turn(&self, collection: Id) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = self.turns.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&collection).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(collection, Arc::downgrade(&turn));
        turn
    }
}

impl Collection {
    pub(super) fn lacks_model(&self) -> bool {
        self.model.is_none() && !self.faces.is_empty()
    }

    pub(super) fn is_stale(&self) -> bool {
        let Some(model) = self.current_record() else { return self.lacks_model() };
        let share = if self.faces.len() <= SMALL_GALLERY { DRIFT.0 } else { DRIFT.1 };
        let drifted = (self.record.clock - model.clock) as f64 > share * model.faces as f64;
        self.lacks_model() || model.doomed || (drifted && !self.record.pinned)
    }

    /// Whether the background should retrain now.
    pub(super) fn is_due(&self) -> bool {
        let put_off = self.current_record().filter(|_| !self.lacks_model()).is_some_and(|model| {
            let within =
                self.record.clock - model.clock < PUT_OFF_UP_TO * model.faces.max(SMALL_GALLERY) as u64;
            within && !model.doomed && self.record.busy_until.is_some_and(|time| time > SystemTime::now())
        });
        self.is_stale() && !put_off
    }
}

impl Engine {
    pub fn training_counts(&self) -> &TrainingCounts {
        &self.trainers.counts
    }

    /// Dropping the future cancels the training.
    pub async fn train(
        self: &Arc<Self>,
        collection: Id,
        change: SettingsChange,
        progress: watch::Sender<Progress>,
    ) -> Result<Trained> {
        change.apply(Training::default())?;
        progress.send_replace(Progress { stage: "waiting for another training", fraction: 0.0 });
        loop {
            let (turn, now) = self.take_turn(collection, |_| true).await?.ok_or(Error::Superseded)?;
            if now.faces.is_empty() {
                return Err(Error::NoModel(now.record.name.clone()));
            }
            let (training, notes) = change.apply(now.record.training)?;
            let progress = progress.clone();
            match self.run(turn, &now, training, move |job| job.train(training, &progress)).await {
                Err(Error::Superseded) => {}
                trained => return trained.map(|it| Trained { notes: [notes, it.notes].concat(), ..it }),
            }
        }
    }

    /// Makes a kept model current, and pins it. Without `model`, it is the one before the current one.
    pub async fn rollback(self: &Arc<Self>, collection: Id, model: Option<Id>) -> Result<Trained> {
        let (turn, now) = self.take_turn(collection, |_| true).await?.ok_or(Error::Superseded)?;
        let mut older =
            now.kept_models().into_iter().skip_while(|(id, _)| Some(*id) != now.record.model).skip(1);
        let id = model.or_else(|| Some(older.next()?.0)).ok_or_else(|| {
            Error::Unsuitable(
                "no earlier model is kept; an erasure drops those that saw the erased face".into(),
            )
        })?;
        let training = now.models.get(&id).ok_or_else(|| Error::not_found("kept model", id))?.training;
        let mut trained = self.run(turn, &now, training, move |job| job.restore(id)).await?;
        if training.strictness != now.record.training.strictness {
            trained
                .notes
                .push("The threshold setting is again the one that this model was trained with.".into());
        }
        trained.notes.push(advice::PINNED.into());
        Ok(trained)
    }

    /// Retrains with the last settings for as long as `wanted` holds. Callers who want the same share one
    /// training, on whichever replica gets to it first.
    pub(super) async fn retrain_while(
        self: &Arc<Self>,
        collection: Id,
        wanted: impl Fn(&Collection) -> bool + Copy,
    ) -> Result<()> {
        while let Some((turn, now)) = self.take_turn(collection, wanted).await? {
            let training = now.record.training;
            match self
                .run(turn, &now, training, move |job| job.train(training, &watch::Sender::default()))
                .await
            {
                Ok(_) | Err(Error::Superseded) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// `None` as soon as the collection is gone or `wanted` no longer holds.
    async fn take_turn(
        self: &Arc<Self>,
        id: Id,
        wanted: impl Fn(&Collection) -> bool,
    ) -> Result<Option<(Turn, Arc<Collection>)>> {
        let current = || self.follower.snapshot().collections.get(&id).filter(|it| wanted(it)).cloned();
        let mut snapshots = self.subscribe();
        let mut queued = std::pin::pin!(self.trainers.turn(id).lock_owned());
        let local = loop {
            if current().is_none() {
                return Ok(None);
            }
            tokio::select! {
                local = &mut queued => break local,
                _ = snapshots.changed() => {}
            }
        };
        while current().is_some() {
            if let Some(cluster) = self.blocking(move |engine| Ok(engine.vault.store().try_lock(id)?)).await?
            {
                self.catch_up().await?;
                return Ok(current().map(|now| (Turn { _cluster: cluster, _local: local }, now)));
            }
            tokio::time::sleep(LOCK_RETRY).await;
        }
        Ok(None)
    }

    /// The turn is held until the work has really stopped, even if the caller has gone.
    async fn run(
        self: &Arc<Self>,
        turn: Turn,
        collection: &Collection,
        training: Training,
        work: impl FnOnce(&Job<'_>) -> Result<Trained> + Send + 'static,
    ) -> Result<Trained> {
        let id = collection.id;
        self.long_job(fitting::sample_size(collection, &training).1, move |engine, cancel| {
            let (_turn, counts, started) = (turn, &engine.trainers.counts, Instant::now());
            counts.running.fetch_add(1, Ordering::Relaxed);
            let result = catch_unwind(AssertUnwindSafe(|| work(&Job::claim(engine, id, cancel)?)));
            let result = result.unwrap_or(Err(Error::Panicked));
            counts.running.fetch_sub(1, Ordering::Relaxed);
            counts.milliseconds.fetch_add(started.elapsed().as_millis() as u64, Ordering::Relaxed);
            match &result {
                Ok(Trained { id: model, collection, .. }) => {
                    let (faces, elapsed) = (collection.faces.len(), started.elapsed());
                    tracing::info!(collection = %id, %model, faces, ?elapsed, "published a model");
                    counts.finished.fetch_add(1, Ordering::Relaxed);
                }
                Err(Error::Superseded) => {}
                Err(_) if cancel.is_cancelled() => {}
                Err(_) => drop(counts.failed.fetch_add(1, Ordering::Relaxed)),
            }
            result
        })
        .await
    }

    /// Runs long work within the memory for training. Its token is cancelled when the future is dropped.
    pub(super) async fn long_job<T: Send + 'static>(
        self: &Arc<Self>,
        memory: usize,
        work: impl FnOnce(&Self, &CancellationToken) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let memory = self.trainers.memory.wait_for(memory).await;
        let cancel = CancellationToken::new();
        let _cancel_on_drop = cancel.clone().drop_guard();
        self.blocking(move |engine| {
            let (_memory, result) = (memory, work(engine, &cancel));
            workers::return_freed_memory();
            result
        })
        .await
    }

    /// Runs a computation on the threads that yield to requests. It must not write or catch up: a pool thread
    /// that held one of those locks could steal a job that needs it.
    pub(super) fn compute<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.trainers.pool.install(work)
    }
}
