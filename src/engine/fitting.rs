//! The computation in a training: choose the faces, read their chips, fit, and make templates.

use std::collections::HashMap;

use rayon::prelude::*;

use super::{Collection, Error, Result};
use crate::{
    eigen::{self, Cancelled, Eigenfaces},
    limits,
    matching::{self, Kind},
    model::{Model, Training},
    store::{Id, StoreError, Vault},
    vision::{Framing, Layout, Picture},
};

/// When a gallery is sampled, each person in the sample gives at least this many of their faces.
const FACES_PER_PERSON: usize = 16;
/// What the matcher may need for each face, and at most.
const MATCHER_MEMORY: (usize, usize) = (256 << 10, 512 << 20);

/// How many of a collection's faces a fit uses, and the memory that it then needs.
pub fn sample_size(collection: &Collection, training: &Training) -> (usize, usize) {
    let pixels = collection.record.layout.len();
    let memory = |faces: usize| {
        let matcher = (faces * MATCHER_MEMORY.0).min(MATCHER_MEMORY.1);
        faces * pixels + eigen::memory(faces, pixels, &training.eigen).max(matcher)
    };
    let mut faces = collection.faces.len().min(limits::TRAINING_FACES);
    while faces > 2 && memory(faces) > limits::TRAINING_MEMORY {
        faces -= faces.div_ceil(50);
    }
    (faces, memory(faces))
}

/// Up to `size` faces in the order of their digests, which is random, and the same whatever the order of
/// enrolment. A sample takes whole people, since the matcher learns from how one person's faces differ.
pub fn sample(collection: &Collection, size: usize) -> Vec<Id> {
    let mut faces: Vec<_> =
        collection.faces.iter().map(|(&id, face)| (face.digest, id, face.person)).collect();
    faces.sort_unstable();
    if faces.len() > size {
        let each = FACES_PER_PERSON.max(size / collection.people.len());
        let (mut room, mut shares) = (size, HashMap::new());
        faces.retain(|&(_, _, person)| {
            let share = shares.entry(person).or_insert_with(|| {
                let share = collection.faces_of(person).take(each.min(room)).count();
                room -= share;
                share
            });
            share.checked_sub(1).map(|left| *share = left).is_some()
        });
    }
    faces.into_iter().map(|(_, id, _)| id).collect()
}

/// Leaves out faces that have been deleted since, or whose chips are damaged.
pub fn chips(vault: &Vault, layout: Layout, faces: &[Id]) -> Result<Vec<(Id, Picture)>> {
    let read: Vec<_> =
        faces.par_chunks(128).map(|faces| vault.chips(faces)).collect::<Result<_, StoreError>>()?;
    let found =
        faces.iter().zip(read.into_iter().flatten()).filter_map(|(&face, pixels)| Some((face, pixels?)));
    found.map(|(face, pixels)| Ok((face, Picture::new(layout.size, layout.color, pixels)?))).collect()
}

pub fn chips_at_once(layout: Layout) -> usize {
    ((32 << 20) / layout.len()).clamp(1, 2_048)
}

pub fn templates(vault: &Vault, layout: Layout, model: &Model, faces: &[Id]) -> Result<Vec<(Id, Vec<f32>)>> {
    let chips = chips(vault, layout, faces)?;
    let templates = model.templates(&chips.iter().map(|(_, chip)| chip).collect::<Vec<_>>());
    Ok(chips.into_iter().map(|(face, _)| face).zip(templates).collect())
}

pub fn eigenfaces(chips: &[(Id, Picture)], training: &Training, cancelled: Cancelled) -> Result<Eigenfaces> {
    let images: Vec<_> = chips.iter().map(|(_, chip)| chip.pixels()).collect();
    Ok(eigen::fit(&images, &training.eigen, cancelled)?)
}

/// Completes a model with its matcher. Each face is its id, its person's id and its chip.
pub fn model(
    eigenfaces: Eigenfaces,
    faces: &[(Id, Id, &Picture)],
    kind: Kind,
    framing: Framing,
    cancelled: Cancelled,
) -> Result<Model, Error> {
    let mut numbers = HashMap::new();
    let mut number = |person: Id| {
        let next = numbers.len();
        *numbers.entry(person).or_insert(next)
    };
    let (people, chips): (Vec<_>, Vec<_>) =
        faces.iter().map(|&(_, person, chip)| (number(person), chip)).unzip();
    let matcher = matching::train(kind, &chips, &people, framing, &eigenfaces, cancelled)?;
    let id = |chip: usize| u128::from(faces[chip].0);
    let mut suspects: Vec<_> = matcher.suspects().iter().map(|it| (id(it.chip), id(it.resembles))).collect();
    suspects.sort_unstable();
    Ok(Model { eigenfaces, matcher, suspects })
}
