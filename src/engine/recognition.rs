//! Identify, Verify, Project and Reconstruct. Each answers from one snapshot of one collection.

use std::{collections::HashSet, sync::Arc};

use super::{
    Collection, Engine, Error, Input, Result, advice,
    framing::{Fit, Framed},
};
use crate::{
    eigen::{EigenError, Projection, Tone},
    model::Model,
    search::{self, Hit},
    store::Id,
    vision::{Bounds, Picture},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Match,
    Unknown,
    NotAFace,
}

#[derive(Clone, Copy)]
pub struct Query {
    /// How many people to list for each face.
    pub top: usize,
    /// In place of the collection's.
    pub threshold: Option<f32>,
}

pub struct Recognised {
    /// A match is with the first candidate.
    pub decision: Decision,
    pub candidates: Vec<Hit>,
    pub threshold: f32,
    pub residual: f32,
    pub bounds: Option<Bounds>,
    pub template: Vec<f32>,
}

pub struct Identification {
    pub faces: Vec<Recognised>,
    pub notes: Vec<String>,
}

pub struct Verified {
    /// Its one candidate is the person who was named.
    pub face: Recognised,
    pub notes: Vec<String>,
}

pub struct Projected {
    pub model: Id,
    pub projection: Projection,
    pub template: Vec<f32>,
    pub bounds: Option<Bounds>,
    pub chip_png: Option<Vec<u8>>,
}

pub struct Reconstructed {
    pub model: Id,
    pub png: Vec<u8>,
    pub components: usize,
    /// Root mean square, in grey levels.
    pub error: Option<f32>,
}

impl Engine {
    /// A collection that is empty, or not made yet, answers `unknown`.
    pub async fn identify(
        &self,
        collection: Option<Arc<Collection>>,
        input: Input,
        query: Query,
    ) -> Result<Identification> {
        let Some(collection) = collection else {
            let answer =
                Identification { faces: vec![unknown(None)], notes: vec![advice::NOBODY_ENROLLED.into()] };
            return self.with_picture(input, |_| Ok(answer)).await;
        };
        self.with_scene(collection.record.layout, input, move |scene| {
            let fit = Fit::of(scene.size(), &collection.record);
            let nearest = |template: &[f32]| collection.index.nearest(template, query.top);
            let recognise = |framed| recognise(&collection, framed, fit, query.threshold, nearest);
            let mut faces: Vec<_> = scene.all()?.map(recognise).collect();
            match_each_person_once(&mut faces);
            let notes = advice::on_answer(&collection, fit, faces.first(), query.threshold);
            Ok(Identification { faces, notes })
        })
        .await
    }

    pub async fn verify(
        &self,
        collection: Arc<Collection>,
        person: Id,
        input: Input,
        threshold: Option<f32>,
    ) -> Result<Verified> {
        self.with_scene(collection.record.layout, input, move |scene| {
            let fit = Fit::of(scene.size(), &collection.record);
            let nearest =
                |template: &[f32]| collection.nearest_of(person, template, None).into_iter().collect();
            let face = recognise(&collection, scene.largest()?, fit, threshold, nearest);
            Ok(Verified { notes: advice::on_answer(&collection, fit, Some(&face), threshold), face })
        })
        .await
    }

    pub async fn project(
        &self,
        collection: &Collection,
        input: Input,
        include_chip: bool,
    ) -> Result<Projected> {
        let (id, model) = collection.current().map(|(id, model)| (id, model.clone()))?;
        self.with_scene(collection.record.layout, input, move |scene| {
            let Framed { chip, bounds } = scene.largest()?;
            let projection = model.eigenfaces.project(chip.pixels());
            let template = model.matcher.probe(&chip, &projection).template;
            Ok(Projected {
                model: id,
                projection,
                template,
                bounds,
                chip_png: include_chip.then(|| chip.to_png()),
            })
        })
        .await
    }

    pub async fn reconstruct_image(
        &self,
        collection: &Collection,
        input: Input,
        components: Option<usize>,
    ) -> Result<Reconstructed> {
        let (id, model) = collection.current().map(|(id, model)| (id, model.clone()))?;
        self.with_scene(collection.record.layout, input, move |scene| {
            let chip = scene.largest()?.chip;
            let Projection { weights, tone, .. } = model.eigenfaces.project(chip.pixels());
            let weights = first(&model, &weights, components)?;
            let pixels = model.eigenfaces.reconstruct(weights, tone)?;
            let squares: u64 =
                pixels.iter().zip(chip.pixels()).map(|(a, b)| u64::from(a.abs_diff(*b)).pow(2)).sum();
            let error = Some((squares as f64 / pixels.len() as f64).sqrt() as f32);
            let png = Picture::new(chip.size(), chip.color(), pixels)?.to_png();
            Ok(Reconstructed { model: id, png, components: weights.len(), error })
        })
        .await
    }

    pub async fn reconstruct_weights(
        self: &Arc<Self>,
        collection: &Arc<Collection>,
        id: Id,
        weights: Vec<f32>,
        tone: Option<Tone>,
        components: Option<usize>,
    ) -> Result<Reconstructed> {
        let (model, layout) = (self.model(collection, id).await?, collection.record.layout);
        let work = move || {
            let weights = first(&model, &weights, components)?;
            let png = Picture::new(layout.size, layout.color, model.eigenfaces.reconstruct(weights, tone)?)?
                .to_png();
            Ok(Reconstructed { model: id, png, components: weights.len(), error: None })
        };
        self.workers.run(8 * layout.len(), work).await
    }

    /// The current model or a kept one.
    pub async fn model(self: &Arc<Self>, collection: &Arc<Collection>, id: Id) -> Result<Arc<Model>> {
        if let Ok((current, model)) = collection.current()
            && current == id
        {
            return Ok(model.clone());
        }
        let collection = collection.clone();
        self.blocking(move |engine| {
            engine.follower.model(&collection, id).or_else(|error| {
                // It may have been dropped since the snapshot was taken.
                let latest = engine.follower.catch_up()?;
                let kept = latest.same_collection(collection.id)?.models.contains_key(&id);
                Err(if kept { error } else { Error::ModelGone(id.to_string()) })
            })
        })
        .await
    }

    /// PNGs of the mean face, and of some eigenfaces, each scaled to 0-255.
    pub async fn model_images(
        &self,
        collection: &Collection,
        model: Arc<Model>,
        eigenfaces: std::ops::Range<usize>,
    ) -> Result<(Vec<u8>, Vec<Vec<u8>>)> {
        let layout = collection.record.layout;
        let png = move |pixels| Ok(Picture::new(layout.size, layout.color, pixels)?.to_png());
        let memory = (eigenfaces.len() + 1) * layout.len();
        let work = move || {
            let pictures = eigenfaces.map(|index| png(stretch(model.eigenfaces.eigenface(index))));
            Ok((png(model.eigenfaces.mean_face())?, pictures.collect::<Result<_>>()?))
        };
        self.workers.run(memory, work).await
    }
}

impl Collection {
    /// The nearest of one person's faces.
    pub(super) fn nearest_of(&self, person: Id, template: &[f32], except: Option<Id>) -> Option<Hit> {
        let hit = |face: Id| {
            let distance = search::distance(template, self.index.template(face.into())?);
            Some(Hit { person: person.into(), face: face.into(), distance })
        };
        let faces = self.faces_of(person).filter(|&face| Some(face) != except);
        faces.filter_map(hit).min_by(|a, b| a.distance.total_cmp(&b.distance))
    }
}

fn recognise(
    collection: &Collection,
    Framed { chip, bounds }: Framed,
    fit: Fit,
    threshold: Option<f32>,
    nearest: impl Fn(&[f32]) -> Vec<Hit>,
) -> Recognised {
    let (Some(model), Some(default)) = (&collection.model, &collection.threshold) else {
        return unknown(bounds);
    };
    let projection = model.eigenfaces.project(chip.pixels());
    let probe = model.matcher.probe(&chip, &projection);
    let threshold = threshold.filter(|_| model.can_tell_faces_apart()).unwrap_or(default.value);
    let candidates = nearest(&probe.template);
    let decision = match candidates.first() {
        _ if !probe.is_face => Decision::NotAFace,
        Some(hit) if hit.distance < threshold && fit != Fit::Scene => Decision::Match,
        _ => Decision::Unknown,
    };
    Recognised {
        decision,
        candidates,
        threshold,
        residual: projection.residual,
        bounds,
        template: probe.template,
    }
}

fn unknown(bounds: Option<Bounds>) -> Recognised {
    let (candidates, template) = Default::default();
    Recognised { decision: Decision::Unknown, candidates, threshold: 0.0, residual: 0.0, bounds, template }
}

/// Nobody is in a picture twice, so of the faces that match one person only the nearest does.
fn match_each_person_once(faces: &mut [Recognised]) {
    let mut matches: Vec<_> = faces.iter_mut().filter(|face| face.decision == Decision::Match).collect();
    matches.sort_by(|a, b| a.candidates[0].distance.total_cmp(&b.candidates[0].distance));
    let mut seen = HashSet::new();
    for face in matches {
        if !seen.insert(face.candidates[0].person) {
            face.decision = Decision::Unknown;
        }
    }
}

fn first<'w>(model: &Model, weights: &'w [f32], components: Option<usize>) -> Result<&'w [f32]> {
    let (asked, kept) = (components.unwrap_or(weights.len()), model.eigenfaces.components());
    if asked > kept {
        return Err(EigenError::TooManyComponents { asked, kept }.into());
    }
    let given = weights.len();
    weights.get(..asked).ok_or_else(|| {
        Error::Invalid(format!("{asked} components were asked for, but {given} weights given"))
    })
}

fn stretch(values: &[f32]) -> Vec<u8> {
    let (low, high) =
        values.iter().fold((f32::MAX, f32::MIN), |(low, high), &it| (low.min(it), high.max(it)));
    values
        .iter()
        .map(|value| (255.0 * (value - low) / (high - low).max(f32::MIN_POSITIVE)).round() as u8)
        .collect()
}
