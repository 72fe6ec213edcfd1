//! Enroll: frame each picture, commit all the faces at once, and see to the model.

use std::{collections::BTreeSet, sync::Arc, time::SystemTime};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    Collection, Engine, Error, Input, Result, advice,
    framing::{self, Framed},
    names,
};
use crate::{
    limits,
    store::{Digest, Id, Labels, Revision},
    vision::{Bounds, Framing, Layout, Pick, Picture, Size},
};

mod plan;

/// Up to this many faces, an enrolment that makes the model stale waits for the next one.
const WAIT_UP_TO: usize = 500;
/// Chips whose templates are made as one job.
const TEMPLATES_AT_ONCE: usize = 64;

pub struct Enrolment {
    pub collection: String,
    pub faces: Vec<NewFace>,
    pub replace: bool,
    pub expires: Option<SystemTime>,
    /// For a collection that does not exist yet.
    pub layout: Option<Layout>,
    pub retrain: Retrain,
}

pub struct NewFace {
    pub person: String,
    pub image: Bytes,
    pub pick: Pick,
    pub labels: Labels,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retrain {
    AsNeeded,
    Later,
    Wait,
}

pub struct Enrolled {
    pub face: Id,
    pub person: Id,
    /// False if the person had this chip already.
    pub added: bool,
    pub bounds: Option<Bounds>,
    pub resembles: Option<Id>,
}

pub struct EnrolmentReport {
    /// Each picture's person, in its normal spelling if it has one, and what became of the picture.
    pub results: Vec<(String, Result<Enrolled>)>,
    pub collection: Option<Arc<Collection>>,
    pub created: bool,
    pub need_more_pictures: Vec<String>,
    pub replaced: Vec<Id>,
    pub notes: Vec<String>,
    pub revision: Revision,
}

impl EnrolmentReport {
    fn people(&self) -> BTreeSet<Id> {
        self.results.iter().flat_map(|(_, result)| result).map(|enrolled| enrolled.person).collect()
    }
}

/// A picture, ready to commit.
struct Prepared {
    person: String,
    labels: Labels,
    chip: Picture,
    digest: Digest,
    bounds: Option<Bounds>,
    source: Size,
    /// With the id of its model.
    template: Option<(Id, Vec<f32>)>,
}

impl Engine {
    /// `committed` is told the collection and the people as soon as their faces are durable, even if this
    /// future has been dropped by then.
    pub async fn enrol(
        self: &Arc<Self>,
        enrolment: Enrolment,
        committed: impl FnOnce(Id, BTreeSet<Id>) + Clone + Send + 'static,
    ) -> Result<EnrolmentReport> {
        if enrolment.faces.is_empty() {
            return Err(Error::Invalid("there are no images to enrol".into()));
        }
        Error::check_limit("images in one call", enrolment.faces.len(), limits::IMAGES_PER_CALL)?;
        let enrolment = Arc::new(enrolment);
        let mut report = loop {
            match self.commit_faces(&enrolment, committed.clone()).await {
                // Somebody else made the collection meanwhile, with another layout.
                Err(Error::Superseded) => {}
                report => break report?,
            }
        };
        if let Some(collection) = report.collection.clone() {
            self.see_to_model(collection, enrolment.retrain, &mut report).await;
            self.advise(&mut report).await;
        }
        Ok(report)
    }

    async fn commit_faces(
        self: &Arc<Self>,
        enrolment: &Arc<Enrolment>,
        committed: impl FnOnce(Id, BTreeSet<Id>) + Send + 'static,
    ) -> Result<EnrolmentReport> {
        let existing = self.snapshot()?.find(&enrolment.collection).cloned();
        let layout = match existing.as_ref().map(|collection| collection.record.layout).or(enrolment.layout) {
            Some(layout) => layout,
            None => self.choose_layout(&enrolment.faces).await?,
        };
        framing::check_layout(layout)?;
        let bytes = enrolment.faces.len() * layout.len();
        Error::check_limit("bytes of chips in one call", bytes, limits::CHIP_BYTES_PER_CALL)?;
        let memory = self.workers.chips.reserve(bytes).await?;

        let jobs: Vec<_> = enrolment.faces.iter().map(|face| self.prepare(layout, face)).collect();
        let mut prepared: Vec<_> = stream::iter(jobs).buffered(2 * self.workers.cores).try_collect().await?;
        if let Some(collection) = existing {
            prepared = self.add_templates(collection, prepared).await?;
        }
        let enrolment = enrolment.clone();
        self.in_line(move |engine| {
            let _memory = memory;
            let report = engine.commit_prepared(&enrolment, layout, prepared)?;
            let people = report.people();
            if let Some(collection) = report.collection.as_ref().filter(|_| !people.is_empty()) {
                committed(collection.id, people);
            }
            Ok(report)
        })
        .await
    }

    /// Pictures that will be refused have no say.
    async fn choose_layout(&self, faces: &[NewFace]) -> Result<Layout> {
        let mut seen = Vec::new();
        for face in faces {
            let input = Input::Encoded(face.image.clone());
            match self.with_picture(input, |picture| Ok((picture.size(), picture.is_grey()))).await {
                Ok(picture) if seen.contains(&picture) => {}
                Ok(picture) => seen.push(picture),
                Err(error) if error.is_about_the_picture() => continue,
                Err(error) => return Err(error),
            }
            if Layout::choose(seen.iter().copied()).framing == Framing::Detect {
                break;
            }
        }
        // With nothing usable no collection is made, and `whole` gives the errors without a detector.
        Ok(if seen.is_empty() {
            Layout { framing: Framing::Whole, ..Layout::DETECT }
        } else {
            Layout::choose(seen)
        })
    }

    /// The outer error fails the call, and the inner one refuses the picture.
    async fn prepare(&self, layout: Layout, face: &NewFace) -> Result<Result<Prepared>> {
        let (pick, labels) = (face.pick, face.labels.clone());
        let person = match names::relabel(&Labels::new(), &labels).and(names::name("person", &face.person)) {
            Ok(person) => person,
            Err(error) => return Ok(Err(error)),
        };
        let prepared = self.with_scene(layout, Input::Encoded(face.image.clone()), move |scene| {
            let Framed { chip, bounds } = scene.pick(pick)?;
            let digest = Digest::of(chip.pixels());
            Ok(Prepared { person, labels, chip, digest, bounds, source: scene.size(), template: None })
        });
        match prepared.await {
            Err(error) if !error.is_about_the_picture() => Err(error),
            prepared => Ok(prepared),
        }
    }

    async fn add_templates(
        &self,
        collection: Arc<Collection>,
        prepared: Vec<Result<Prepared>>,
    ) -> Result<Vec<Result<Prepared>>> {
        let Ok((id, model)) = collection.current() else { return Ok(prepared) };
        let (mut done, mut rest) = (Vec::new(), prepared.into_iter());
        while rest.len() > 0 {
            let (mut chunk, model): (Vec<_>, _) =
                (rest.by_ref().take(TEMPLATES_AT_ONCE).collect(), model.clone());
            let job = self.workers.run(0, move || {
                let templates =
                    model.templates(&chunk.iter().flatten().map(|face| &face.chip).collect::<Vec<_>>());
                chunk
                    .iter_mut()
                    .flatten()
                    .zip(templates)
                    .for_each(|(face, it)| face.template = Some((id, it)));
                Ok(chunk)
            });
            done.extend(job.await?);
        }
        Ok(done)
    }

    /// The faces are durable by now, so a failure to train is a note and not an error.
    async fn see_to_model(
        self: &Arc<Self>,
        collection: Arc<Collection>,
        retrain: Retrain,
        report: &mut EnrolmentReport,
    ) {
        let clock = collection.record.clock;
        let waits = match retrain {
            Retrain::AsNeeded => collection.faces.len() <= WAIT_UP_TO,
            Retrain::Later => false,
            Retrain::Wait => true,
        };
        let behind = move |now: &Collection| now.current_record().is_none_or(|model| model.clock < clock);
        let wanted = move |now: &Collection| now.lacks_model() || (waits && now.is_stale() && behind(now));
        if let Err(error) = self.retrain_while(collection.id, wanted).await {
            report.notes.push(format!(
                "The faces are enrolled, but retraining failed and will be tried again: {error}"
            ));
        }
        let snapshot = self.follower.snapshot();
        if let Some(now) = snapshot.collections.get(&collection.id) {
            if now.record.pinned {
                report.notes.push(advice::PINNED.into());
            } else if collection.record.pinned {
                report.notes.push("The pinned model held an erased face, so it has been replaced.".into());
            }
            (report.collection, report.revision) = (Some(now.clone()), snapshot.revision);
        }
    }

    async fn advise(&self, report: &mut EnrolmentReport) {
        let Some(collection) = report.collection.clone() else { return };
        let few = report
            .people()
            .into_iter()
            .filter(|&person| collection.faces_of(person).nth(advice::ENOUGH_PICTURES - 1).is_none());
        report.need_more_pictures =
            few.filter_map(|id| Some(collection.people.get(&id)?.record.name.clone())).collect();
        report.need_more_pictures.sort();

        let mut added: Vec<_> =
            report.results.iter_mut().flat_map(|(_, result)| result).filter(|it| it.added).collect();
        let faces = added.iter().map(|enrolled| enrolled.face).collect();
        // Advice is not worth failing an enrolment that is already durable.
        let others = self.resemblances(collection, faces).await.unwrap_or_default();
        added.iter_mut().zip(others).for_each(|(enrolled, other)| enrolled.resembles = other);
    }

    /// [`Collection::resemblances`], off the async threads.
    pub async fn resemblances(&self, collection: Arc<Collection>, faces: Vec<Id>) -> Result<Vec<Option<Id>>> {
        self.workers.run(0, move || Ok(collection.resemblances(&faces))).await
    }
}
