//! Decides what becomes of each framed picture, given who and what is enrolled, and commits it.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, SystemTime},
};

use super::{Enrolled, Enrolment, EnrolmentReport, Prepared, Retrain};
use crate::{
    engine::{
        Collection, Engine, Error, Result, Snapshot, Written, advice,
        edit::Edit,
        framing::{self, Fit},
        names,
    },
    store::{Batch, Digest, Id, Labels},
    vision::{Framing, Layout},
};

/// How long [`Retrain::Later`] puts off retraining.
const PAUSE: Duration = Duration::from_secs(30);

struct Plan {
    /// One for each picture that could be framed.
    results: Vec<Result<Enrolled>>,
    created: bool,
    replaced: Vec<Id>,
}

impl Engine {
    pub(super) fn commit_prepared(
        &self,
        enrolment: &Enrolment,
        layout: Layout,
        prepared: Vec<Result<Prepared>>,
    ) -> Result<EnrolmentReport> {
        let spell = |name: &String| names::name("person", name).unwrap_or_default();
        let people: Vec<String> = enrolment.faces.iter().map(|face| spell(&face.person)).collect();
        let failed =
            people.iter().zip(&prepared).filter(|(_, it)| it.is_err()).map(|(name, _)| name.as_str());
        let (failed, usable): (HashSet<_>, Vec<_>) = (failed.collect(), prepared.iter().flatten().collect());
        let Written { value: plan, snapshot } =
            self.write_blocking(|snapshot| self.plan(snapshot, enrolment, layout, &usable, &failed))?;

        let mut planned = plan.results.into_iter();
        let results =
            prepared.into_iter().map(|it| it.and_then(|_| planned.next().expect("one for each picture")));
        let collection = snapshot.find(&enrolment.collection).cloned();
        // Crops that are taken for photos may all be refused, and then the choice is what to change.
        let note = (plan.created || (collection.is_none() && layout.framing == Framing::Detect))
            .then(|| advice::on_layout(layout, enrolment.layout.is_none(), plan.created));
        Ok(EnrolmentReport {
            results: people.into_iter().zip(results).collect(),
            collection,
            created: plan.created,
            need_more_pictures: Vec::new(),
            replaced: plan.replaced,
            notes: Vec::from_iter(note),
            revision: snapshot.revision,
        })
    }

    fn plan<'a>(
        &self,
        snapshot: &Snapshot,
        enrolment: &Enrolment,
        layout: Layout,
        faces: &[&'a Prepared],
        failed: &HashSet<&str>,
    ) -> Result<(Batch<'a>, Plan)> {
        let (new, existing) =
            (Collection::create(&enrolment.collection, layout), snapshot.find(&enrolment.collection));
        let collection = existing.map_or(&new, |collection| collection);
        if collection.record.layout != layout {
            return Err(Error::Superseded);
        }
        let mut verdicts = screen(collection, faces);
        if enrolment.replace {
            abandon_partial_replacements(faces, &mut verdicts, failed);
        }
        if verdicts.iter().all(Result::is_err) {
            let results = verdicts.into_iter().filter_map(Result::err).map(Err).collect();
            return Ok((Batch::default(), Plan { results, created: false, replaced: Vec::new() }));
        }

        let mut edit = Edit::new(collection);
        let mut people: HashMap<&str, Id> = HashMap::new();
        let mut kept: HashMap<Digest, Id> = HashMap::new();
        let mut results = Vec::new();
        for (&face, verdict) in faces.iter().zip(verdicts) {
            let labels = match verdict {
                Ok(labels) => labels,
                Err(error) => {
                    results.push(Err(error));
                    continue;
                }
            };
            let known = || collection.names.get(&face.person).copied();
            let person = *people
                .entry(&face.person)
                .or_insert_with(|| known().unwrap_or_else(|| edit.add_person(&face.person)));
            let record = edit.person(person);
            (record.labels, record.expires) = (labels, enrolment.expires.or(record.expires));
            let same = kept.get(&face.digest).or(collection.digests.get(&face.digest)).copied();
            let id = same.unwrap_or_else(|| edit.add_face(person, &face.chip, face.digest));
            let first = kept.insert(face.digest, id).is_none();
            // Enrolling a picture again is how its damaged chip is mended.
            let mends = same.is_some() && first && self.vault.chips(&[id])?[0].is_none();
            edit.batch.chips.extend(mends.then(|| (id, face.chip.pixels())));
            if mends && collection.index.template(id.into()).is_none() {
                edit.move_face(id, person);
            }
            if let Some((model, template)) = face.template.as_ref().filter(|_| same.is_none() || mends) {
                edit.batch.templates.push((id, *model, template));
            }
            // The first faces decide, so that a later crop at a higher resolution changes nothing.
            edit.record.scenes |= collection.faces.is_empty() && !framing::is_crop(face.source);
            results.push(Ok(Enrolled {
                face: id,
                person,
                added: same.is_none(),
                bounds: face.bounds,
                resembles: None,
            }));
        }
        let mut replaced = Vec::new();
        if enrolment.replace {
            let kept: HashSet<Id> = kept.into_values().collect();
            replaced.extend(
                people.values().flat_map(|&it| collection.faces_of(it)).filter(|it| !kept.contains(it)),
            );
            replaced.iter().for_each(|&face| edit.delete_face(face));
        }
        edit.record.busy_until = (enrolment.retrain == Retrain::Later).then(|| SystemTime::now() + PAUSE);
        Ok((edit.finish(), Plan { results, created: existing.is_none(), replaced }))
    }
}

/// For each picture, its person's labels once it is enrolled, or why it cannot be.
fn screen(collection: &Collection, faces: &[&Prepared]) -> Vec<Result<Labels>> {
    let mut owners: HashMap<Digest, &str> = HashMap::new();
    let mut labels: HashMap<&str, Labels> = HashMap::new();
    let mut verdicts = Vec::new();
    for face in faces {
        let enrolled = collection.digests.get(&face.digest).and_then(|&id| collection.owner(id));
        let owner = enrolled.map(|person| person.record.name.as_str()).or(owners.get(&face.digest).copied());
        let stored =
            || collection.find_person(&face.person).map(|it| it.record.labels.clone()).unwrap_or_default();
        let labels = labels.entry(&face.person).or_insert_with(stored);
        let verdict = match owner {
            Some(owner) if owner != face.person => Err(Error::FaceTaken(owner.into())),
            _ if !collection.faces.is_empty() && Fit::of(face.source, &collection.record) == Fit::Scene => {
                Err(Error::Scene)
            }
            _ => names::relabel(labels, &face.labels),
        };
        if let Ok(after) = &verdict {
            labels.clone_from(after);
            owners.insert(face.digest, &face.person);
        }
        verdicts.push(verdict);
    }
    verdicts
}

/// Replacing with only some of a person's pictures would lose faces that the caller meant to keep.
fn abandon_partial_replacements(
    faces: &[&Prepared],
    verdicts: &mut [Result<Labels>],
    failed: &HashSet<&str>,
) {
    let refused =
        faces.iter().zip(&*verdicts).filter(|(_, it)| it.is_err()).map(|(face, _)| face.person.as_str());
    let refused: HashSet<&str> = refused.chain(failed.iter().copied()).collect();
    for (face, verdict) in faces.iter().zip(verdicts) {
        if verdict.is_ok() && refused.contains(face.person.as_str()) {
            *verdict = Err(Error::ReplaceAbandoned);
        }
    }
}
