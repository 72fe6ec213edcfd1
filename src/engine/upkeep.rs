//! What the engine does unasked: following the store, retraining, writing its logs, expiry and repair.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use rayon::prelude::*;

use super::{Collection, Engine, Error, Result, edit::Edit};
use crate::store::{Batch, Id, StoreError};

/// The longest that a replica goes without asking the database for news.
const POLL: Duration = Duration::from_millis(250);
/// After a failure, such as a full disk.
const RETRY: Duration = Duration::from_secs(2);
/// Lets log entries gather into one write.
const GATHER: Duration = Duration::from_millis(10);

pub struct Expired {
    pub collection: Id,
    /// The people who were erased, or the collection itself.
    pub subjects: Vec<Id>,
}

impl Engine {
    /// Never returns. Dropping it cancels any retraining.
    pub async fn upkeep(self: &Arc<Self>) {
        tokio::join!(self.follow(), self.retrain_when_due(), self.write_logs());
    }

    async fn follow(self: &Arc<Self>) {
        let mut failing = false;
        loop {
            match (self.follow_once().await, failing) {
                (Err(error), false) => {
                    tracing::error!("cannot follow the store: {error}");
                    failing = true;
                }
                (Err(_), true) => tokio::time::sleep(POLL).await,
                (Ok(()), true) => {
                    tracing::info!("following the store again");
                    failing = false;
                }
                (Ok(()), false) => {}
            }
        }
    }

    async fn follow_once(self: &Arc<Self>) -> Result<()> {
        let wait = |engine: &Self| {
            engine.vault.store().wait_for_news(POLL);
            Ok(())
        };
        self.blocking(wait).await?;
        let meanwhile = async {
            loop {
                tokio::time::sleep(POLL).await;
                if self.vault.store().is_shared() && !self.follower.is_stale() {
                    // If the database cannot be reached, the catch-up will say so.
                    let _ = self.blocking(|engine| engine.follower.withdraw_deleted()).await;
                }
            }
        };
        tokio::select! {
            caught_up = self.catch_up() => caught_up.map(drop),
            never = meanwhile => never,
        }
    }

    async fn retrain_when_due(self: &Arc<Self>) {
        let (mut snapshots, mut running, mut busy) =
            (self.subscribe(), FuturesUnordered::new(), HashSet::new());
        loop {
            for (&id, collection) in &self.follower.snapshot().collections {
                if collection.is_due() && busy.insert(id) {
                    running.push(async move {
                        if let Err(error) = self.retrain_while(id, Collection::is_due).await {
                            tracing::error!(collection = %id, "retraining failed: {error}");
                            tokio::time::sleep(RETRY).await;
                        }
                        id
                    });
                }
            }
            tokio::select! {
                Some(id) = running.next() => drop(busy.remove(&id)),
                _ = snapshots.changed() => {}
                () = tokio::time::sleep(RETRY) => {}
            }
        }
    }

    async fn write_logs(&self) {
        loop {
            // Waking without cause is how another replica's sightings are noticed.
            let _ = tokio::time::timeout(POLL, self.journal.added()).await;
            tokio::time::sleep(GATHER).await;
            if let Err(error) = self.journal.flush().await {
                tracing::warn!("cannot write the audit and sighting logs yet: {error}");
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    /// Erases the collections and people whose time has come.
    pub async fn expire(self: &Arc<Self>) -> Result<Vec<Expired>> {
        let now = SystemTime::now();
        let is_over =
            move |collection: &Collection| collection.record.expires.is_some_and(|time| time <= now);
        let people = move |collection: &Collection| -> Vec<Id> {
            collection
                .expiries
                .iter()
                .take_while(|(time, _)| *time <= now)
                .map(|&(_, person)| person)
                .collect()
        };
        let mut expired = Vec::new();
        let snapshot = self.follower.snapshot();
        let due: Vec<Id> = snapshot
            .collections
            .values()
            .filter(|it| is_over(it) || !people(it).is_empty())
            .map(|it| it.id)
            .collect();
        for id in due {
            let written = self.write(move |snapshot| {
                Ok(match snapshot.collections.get(&id).map(|collection| (collection, people(collection))) {
                    Some((collection, _)) if is_over(collection) => {
                        (Batch { deleted: collection.all_ids().collect(), ..Batch::default() }, vec![id])
                    }
                    Some((collection, people)) if !people.is_empty() => {
                        let mut edit = Edit::new(collection);
                        people.iter().for_each(|&person| edit.delete_person(person));
                        (edit.finish(), people)
                    }
                    // Another replica came first.
                    _ => (Batch::default(), Vec::new()),
                })
            });
            let subjects = written.await?.value;
            expired.extend((!subjects.is_empty()).then_some(Expired { collection: id, subjects }));
        }
        Ok(expired)
    }

    /// Names each damaged chip, and drops each damaged model that was only being kept.
    pub(super) async fn check_files(self: &Arc<Self>) -> Result<()> {
        self.blocking(|engine| {
            let snapshot = engine.follower.snapshot();
            for collection in snapshot.collections.values() {
                engine.check_chips(collection)?;
                engine.check_kept_models(collection)?;
            }
            Ok(())
        })
        .await
    }

    fn check_chips(&self, collection: &Collection) -> Result<()> {
        let faces: Vec<Id> = collection.faces.keys().copied().collect();
        faces.par_chunks(16).try_for_each(|faces| {
            for (&face, _) in faces.iter().zip(self.vault.chips(faces)?).filter(|(_, chip)| chip.is_none()) {
                let damage = StoreError::Damaged(self.vault.store().locate(face, 0));
                tracing::error!(
                    "{damage}; enrol the picture of face {face} again to mend it, or delete the face"
                );
            }
            Ok(())
        })
    }

    fn check_kept_models(&self, collection: &Collection) -> Result<()> {
        for &id in collection.models.keys().filter(|&&id| Some(id) != collection.record.model) {
            match self.follower.model(collection, id) {
                Err(Error::Store(damage @ StoreError::Damaged(_))) => {
                    tracing::error!("{damage}; that earlier model is dropped");
                    self.write_blocking(|snapshot| {
                        let mut edit = Edit::new(snapshot.same_collection(collection.id)?);
                        edit.batch.deleted.push(id);
                        Ok((edit.finish(), ()))
                    })?;
                }
                loaded => drop(loaded?),
            }
        }
        Ok(())
    }

    /// A failure leaves that collection answering `unknown`, and the others served.
    pub(super) async fn rebuild_missing_models(self: &Arc<Self>) {
        let collections: Vec<Id> = self.follower.snapshot().collections.keys().copied().collect();
        for id in collections {
            if let Err(error) = self.retrain_while(id, Collection::lacks_model).await {
                tracing::error!(collection = %id, "the model cannot be rebuilt yet: {error}");
            }
        }
    }
}
