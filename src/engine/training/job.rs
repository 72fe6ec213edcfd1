//! One training or rollback: claim the collection, build aside, catch up, and swap in one commit.

use std::{collections::HashSet, sync::Arc, time::SystemTime};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Progress, Trained};
use crate::{
    engine::{Collection, Engine, Error, Result, edit::Edit, fitting},
    model::{Model, Training},
    store::{Id, ModelRecord, Record, StagedModel, StoreError},
};

/// The current model and those before it.
const KEPT_MODELS: usize = 5;
/// Rounds of making templates for faces that were enrolled meanwhile. The follower makes the last few.
const CATCH_UP_ROUNDS: usize = 4;

pub struct Job<'e> {
    engine: &'e Engine,
    cancel: &'e CancellationToken,
    /// As it was when the job began.
    collection: Arc<Collection>,
}

impl<'e> Job<'e> {
    /// Names this job in the collection's record, so that an earlier one that lost its lock cannot publish.
    pub fn claim(engine: &'e Engine, id: Id, cancel: &'e CancellationToken) -> Result<Self> {
        let claim = Id::random();
        let written = engine.write_blocking(|snapshot| {
            let mut edit = Edit::new(snapshot.same_collection(id)?);
            edit.record.trainer = Some(claim);
            Ok((edit.finish(), ()))
        })?;
        let collection = written.snapshot.same_collection(id)?.clone();
        if collection.record.trainer != Some(claim) {
            return Err(Error::Superseded);
        }
        Ok(Self { engine, cancel, collection })
    }

    pub fn train(&self, training: Training, progress: &watch::Sender<Progress>) -> Result<Trained> {
        let report = |stage, fraction| progress.send_modify(|now| *now = Progress { stage, fraction });
        let (model, fitted_faces) =
            self.engine.compute(|| self.fit(&training, report)).map_err(|it| self.explain(it))?;
        let (id, model) = (Id::random(), Arc::new(model));
        self.engine.follower.remember(id, &model);
        report("saving the model", 0.6);
        let staged = self.engine.vault.stage_model(id, &model)?;
        self.make_templates(id, &model, |done| report("making templates", 0.65 + 0.3 * done))?;

        report("swapping the model in", 0.95);
        let faces = self.collection.faces.len();
        let record = ModelRecord {
            collection: self.collection.id,
            created: SystemTime::now(),
            training,
            clock: self.collection.record.clock,
            doomed: false,
            components: model.eigenfaces.components(),
            people: self.collection.people.len(),
            faces,
            fitted_faces,
            parts: staged.parts,
        };
        let mut trained = self.publish(id, model.clone(), Some((&staged, &record)))?;
        trained.notes.extend(model.eigenfaces.cut());
        if fitted_faces < faces {
            trained.notes.push(format!("The model was fitted on {fitted_faces} of the {faces} faces."));
        }
        let unusable = trained.collection.faces.len() - trained.collection.index.len();
        if unusable > 0 {
            tracing::error!(faces = unusable, "faces with damaged chips can no longer be matched");
            trained.notes.push(format!(
                "{unusable} faces have damaged chips and cannot be matched; enrol them again."
            ));
        }
        Ok(trained)
    }

    pub fn restore(&self, id: Id) -> Result<Trained> {
        let model = self.engine.follower.model(&self.collection, id)?;
        if self.collection.record.model != Some(id) {
            self.make_templates(id, &model, |_| ())?;
        }
        self.publish(id, model, None)
    }

    /// Also gives the number of faces that were used.
    fn fit(&self, training: &Training, report: impl Fn(&'static str, f32)) -> Result<(Model, usize)> {
        let (collection, layout) = (&self.collection, self.collection.record.layout);
        let cancelled = || self.latest().is_err();
        report("reading the faces", 0.0);
        let sample = fitting::sample(collection, fitting::sample_size(collection, training).0);
        let chips = fitting::chips(&self.engine.vault, layout, &sample)?;
        if chips.is_empty() {
            return Err(StoreError::Damaged("every chip of this collection".into()).into());
        }
        report("fitting the eigenfaces", 0.05);
        let eigenfaces = fitting::eigenfaces(&chips, training, &cancelled)?;
        report("fitting and calibrating the matcher", 0.25);
        let faces: Vec<_> =
            chips.iter().map(|(face, chip)| (*face, collection.faces[face].person, chip)).collect();
        Ok((fitting::model(eigenfaces, &faces, training.matcher, layout.framing, &cancelled)?, chips.len()))
    }

    /// A fit also fails when it is cancelled, or its faces are deleted under it.
    fn explain(&self, error: Error) -> Error {
        let _ = self.engine.follower.catch_up();
        match self.latest() {
            Err(cause) => cause,
            Ok(now) if now.record.last_deletion > self.collection.record.clock => Error::Superseded,
            Ok(_) => error,
        }
    }

    fn make_templates(&self, id: Id, model: &Model, report: impl Fn(f32)) -> Result<()> {
        let (vault, layout) = (&self.engine.vault, self.collection.record.layout);
        let mut done = HashSet::new();
        for _ in 0..CATCH_UP_ROUNDS {
            let now = self.latest()?;
            let faces: Vec<Id> = now.faces.keys().copied().filter(|face| !done.contains(face)).collect();
            for faces in faces.chunks(fitting::chips_at_once(layout)) {
                self.latest()?;
                vault.put_templates(
                    id,
                    &self.engine.compute(|| fitting::templates(vault, layout, model, faces))?,
                )?;
                done.extend(faces.iter().copied());
                report((done.len() as f32 / now.faces.len() as f32).min(1.0));
            }
        }
        Ok(())
    }

    /// Makes model `id` current: a new one, or else a kept one, which is then pinned.
    fn publish(
        &self,
        id: Id,
        model: Arc<Model>,
        new: Option<(&StagedModel, &ModelRecord)>,
    ) -> Result<Trained> {
        let written = self.engine.write_blocking(|snapshot| {
            let now = self.check(snapshot.same_collection(self.collection.id)?.clone())?;
            let mut edit = Edit::new(&now);
            if let Some((staged, record)) = new {
                // A deletion made meanwhile falls to the next pass. Its caller waits for that only if the
                // current model is doomed; otherwise they were told that all is gone, and it must stay so.
                let doomed = now.record.last_deletion > record.clock;
                if doomed && !now.current_record().is_some_and(|model| model.doomed) {
                    return Err(Error::Superseded);
                }
                edit.batch.records.push((id, Record::Model(ModelRecord { doomed, ..record.clone() })));
                edit.batch.staged = Some(staged);
                edit.record.training = record.training;
            } else {
                edit.record.training =
                    now.models.get(&id).ok_or_else(|| Error::not_found("kept model", id))?.training;
            }
            let mut kept = 1;
            for (other, model) in now.kept_models().into_iter().filter(|(other, _)| *other != id) {
                let damaged = now.record.model == Some(other) && now.model.is_none();
                if model.doomed || damaged || kept == KEPT_MODELS {
                    edit.batch.deleted.push(other);
                } else {
                    kept += 1;
                }
            }
            (edit.record.model, edit.record.pinned, edit.record.trainer) = (Some(id), new.is_none(), None);
            Ok((edit.finish(), ()))
        })?;
        let collection = written.snapshot.same_collection(self.collection.id)?.clone();
        for faces in collection.faces.keys().copied().collect::<Vec<_>>().chunks(1_024) {
            // Any that stay go with the next training.
            let _ = self.engine.vault.store().drop_templates(faces, id);
        }
        let record = collection.models.get(&id).ok_or(Error::Superseded)?.clone();
        Ok(Trained { collection, id, record, model, notes: Vec::new(), revision: written.snapshot.revision })
    }

    /// The collection as it is now, or why the job should stop.
    fn latest(&self) -> Result<Arc<Collection>> {
        self.check(self.engine.follower.snapshot().same_collection(self.collection.id)?.clone())
    }

    fn check(&self, now: Arc<Collection>) -> Result<Arc<Collection>> {
        if self.cancel.is_cancelled() {
            Err(Error::Cancelled)
        } else if now.record.trainer != self.collection.record.trainer {
            Err(Error::Superseded)
        } else {
            Ok(now)
        }
    }
}
