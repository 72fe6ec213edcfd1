//! Importing a model from OpenCV, and exporting one for OpenCV or NumPy.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::Write,
    sync::Arc,
    time::SystemTime,
};

use rayon::prelude::*;

use super::{Collection, Engine, Error, Result, Trained, advice, edit::Edit, fitting, framing, names};
use crate::{
    eigen::{self, Components, Eigenfaces},
    exchange::{self, OpenCvModel, Syntax},
    limits,
    matching::Kind,
    model::{Strictness, Training},
    store::{Digest, Id, ModelRecord, Record, StoreError},
    vision::{Color, Framing, Layout, Picture, Size},
};

/// The label under which a person keeps their number from an OpenCV file.
const NUMBER_LABEL: &str = "opencv_label";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExportFormat {
    OpenCv(Syntax),
    Npz,
}

impl Engine {
    /// All of it is one commit, so a file that fails changes nothing.
    pub async fn import(self: &Arc<Self>, name: String, size: Size, file: Vec<u8>) -> Result<Trained> {
        let layout = Layout { framing: Framing::Whole, size, color: Color::Grey };
        framing::check_layout(layout)?;
        self.long_job(3 * file.len(), move |engine, cancel| {
            let opencv = engine.compute(move || exchange::read_opencv(&file))?;
            engine.import_model(&name, layout, opencv, &|| cancel.is_cancelled())
        })
        .await
    }

    fn import_model(
        &self,
        name: &str,
        layout: Layout,
        file: OpenCvModel,
        cancelled: eigen::Cancelled,
    ) -> Result<Trained> {
        let OpenCvModel { mean, basis, eigenvalues, projections, labels, names, threshold } = file;
        let (size, count) = (layout.size, labels.len());
        if mean.len() != layout.len() {
            let (pixels, area) = (mean.len(), layout.len());
            return Err(Error::Invalid(format!(
                "the model's pictures have {pixels} pixels, but {size} makes {area}"
            )));
        }
        Error::check_limit("bytes of chips in a model file", count * layout.len(), limits::MODEL_FILE_BYTES)?;
        let variances: Vec<f64> =
            eigenvalues.iter().map(|it| it * count as f64 / (count.max(2) - 1) as f64).collect();
        let total = variances.iter().sum();
        let eigenfaces = Eigenfaces::from_parts(mean, basis, variances, total)?;
        let training = Training {
            eigen: eigen::Settings {
                components: Components::Count(eigenfaces.components().max(1)),
                ..Default::default()
            },
            matcher: Kind::Classic,
            strictness: threshold.map_or_else(Strictness::default, Strictness::Threshold),
        };
        let rebuild = |weights: &Vec<f32>| {
            Ok(Picture::new(size, layout.color, eigenfaces.reconstruct(weights, None)?)?)
        };
        let chips: Vec<Picture> =
            self.compute(|| projections.par_iter().map(rebuild).collect::<Result<_>>())?;

        // The faces get their ids at the commit, so the model names no suspects.
        let faces =
            chips.iter().zip(&labels).map(|(chip, &label)| (Id::from(0), Id::from(label as u128), chip));
        let mut faces: Vec<_> = faces.collect();
        faces.sort_by_cached_key(|(_, _, chip)| Digest::of(chip.pixels()));
        faces.truncate(limits::TRAINING_FACES);
        let mut model =
            self.compute(|| fitting::model(eigenfaces, &faces, Kind::Classic, Framing::Whole, cancelled))?;
        model.suspects.clear();
        let (id, model) = (Id::random(), Arc::new(model));
        self.follower.remember(id, &model);
        let staged = self.vault.stage_model(id, &model)?;

        let written = self.write_blocking(|snapshot| {
            let new = Collection::create(name, layout);
            let collection = snapshot.find(name).map_or(&new, |collection| collection);
            check_importable(collection, layout)?;
            let mut edit = Edit::new(collection);
            let mut people = HashMap::new();
            for (label, name) in name_labels(&labels, &names) {
                let person = edit.add_person(&name);
                edit.person(person).labels.insert(NUMBER_LABEL.into(), label.to_string());
                people.insert(label, person);
            }
            for ((chip, label), weights) in chips.iter().zip(&labels).zip(&projections) {
                let face = edit.add_face(people[label], chip, Digest::of(chip.pixels()));
                edit.batch.templates.push((face, id, weights));
            }
            let record = ModelRecord {
                collection: collection.id,
                created: SystemTime::now(),
                training,
                clock: edit.record.clock,
                doomed: false,
                components: model.eigenfaces.components(),
                people: people.len(),
                faces: count,
                fitted_faces: count,
                parts: staged.parts,
            };
            edit.batch.records.push((id, Record::Model(record)));
            edit.batch.staged = Some(&staged);
            (edit.record.model, edit.record.pinned, edit.record.training) = (Some(id), true, training);
            // Nothing is known of the pictures behind the model, so none is turned away as a scene.
            edit.record.scenes = true;
            Ok((edit.finish(), ()))
        })?;
        let collection = written.snapshot.collection(name)?.clone();
        let rebuilt = "The chips were rebuilt from the file's weights, and shares of the variance are those of \
                       the rebuilt chips. If you have the pictures, `enroll --replace` them under the same names, \
                       then run `train --reset`.";
        let notes = vec![advice::PINNED.into(), rebuilt.into()];
        let record = collection.models.get(&id).ok_or(Error::Superseded)?.clone();
        Ok(Trained { collection, id, record, model, notes, revision: written.snapshot.revision })
    }

    /// Gives what the user should be told.
    pub async fn export(
        self: &Arc<Self>,
        collection: Arc<Collection>,
        format: ExportFormat,
        mut out: impl Write + Send + 'static,
    ) -> Result<Vec<String>> {
        let model = collection.current()?.1.clone();
        let Layout { size, color, .. } = collection.record.layout;
        let memory = 4 * model.eigenfaces.components() * (model.eigenfaces.pixels() + collection.faces.len());
        self.long_job(memory, move |engine, _| {
            let mut notes = vec![
                "A model holds the faces that it was trained on: keep this file as safe as them.".into(),
            ];
            let written = match format {
                ExportFormat::Npz => {
                    let shape = [size.height as usize, size.width as usize, color.channels()];
                    exchange::write_npz(&model.eigenfaces, shape, &mut out)
                }
                ExportFormat::OpenCv(syntax) => {
                    exchange::write_opencv(&engine.to_opencv(&collection, &mut notes)?, syntax, &mut out)
                }
            };
            written.and_then(|()| out.flush()).map_err(StoreError::from)?;
            Ok(notes)
        })
        .await
    }

    fn to_opencv(&self, collection: &Collection, notes: &mut Vec<String>) -> Result<OpenCvModel> {
        let (model, layout) = (collection.current()?.1, collection.record.layout);
        let (eigenfaces, classic) = (&model.eigenfaces, model.matcher.kind() == Kind::Classic);
        let plain = eigen::Settings { components: eigenfaces.settings().components, ..Default::default() };
        if layout.color != Color::Grey || *eigenfaces.settings() != plain || eigenfaces.components() == 0 {
            let message =
                "OpenCV needs a grey, centred model with no standardising and at least one component";
            return Err(Error::Unsuitable(format!("{message}; export this one as .npz")));
        }
        let mut faces: Vec<Id> = collection.faces.keys().copied().collect();
        faces.sort_by_key(|face| collection.faces[face].tick);
        let mut weights: Vec<(Id, Vec<f32>)> = Vec::new();
        if classic {
            weights.extend(
                faces.iter().filter_map(|&it| Some((it, collection.index.template(it.into())?.to_vec()))),
            );
        } else {
            notes.push(
                "OpenCV has only the classic matcher, so it will be less accurate, and has no threshold."
                    .into(),
            );
            for faces in faces.chunks(fitting::chips_at_once(layout)) {
                let chips = self.compute(|| fitting::chips(&self.vault, layout, faces))?;
                let images: Vec<_> = chips.iter().map(|(_, chip)| chip.pixels()).collect();
                let projections = self.compute(|| eigenfaces.project_all(&images));
                weights.extend(chips.iter().zip(projections).map(|((face, _), it)| (*face, it.weights)));
            }
        }
        notes.push(format!("Give OpenCV grey pictures of {}.", layout.size));
        let numbers = number_people(collection);
        let fitted = collection.current_record().map_or(1, |record| record.fitted_faces) as f64;
        let kept = 0..eigenfaces.components();
        Ok(OpenCvModel {
            mean: eigenfaces.mean().to_vec(),
            basis: kept.clone().flat_map(|index| eigenfaces.eigenface(index)).copied().collect(),
            eigenvalues: eigenfaces.variances()[kept].iter().map(|it| it * (fitted - 1.0) / fitted).collect(),
            labels: weights.iter().map(|(face, _)| numbers[&collection.faces[face].person]).collect(),
            projections: weights.into_iter().map(|(_, weights)| weights).collect(),
            names: collection.names.iter().map(|(name, person)| (numbers[person], name.clone())).collect(),
            threshold: collection.threshold.as_ref().filter(|_| classic).map(|threshold| threshold.value),
        })
    }
}

fn check_importable(collection: &Collection, layout: Layout) -> Result<()> {
    let (name, size) = (&collection.record.name, layout.size);
    let fault = if !collection.faces.is_empty() {
        "has faces already".into()
    } else if collection.record.layout != layout {
        format!("does not have whole framing and grey chips of {size}")
    } else {
        return Ok(());
    };
    Err(Error::Unsuitable(format!("collection \"{name}\" {fault}; import into a new one with --collection")))
}

/// Each label's name in the file, or else its number. Labels that share a name stay different people.
fn name_labels(labels: &[i32], given: &BTreeMap<i32, String>) -> BTreeMap<i32, String> {
    let mut named: BTreeMap<i32, String> = labels.iter().map(|&label| (label, String::new())).collect();
    let mut taken = HashSet::new();
    for (label, name) in &mut named {
        *name = given
            .get(label)
            .and_then(|name| names::name("person", name).ok())
            .unwrap_or_else(|| label.to_string());
        for attempt in 1.. {
            if taken.insert(name.clone()) {
                break;
            }
            let base: String = name.chars().take(limits::NAME_CHARS - 32).collect();
            *name = if attempt == 1 { format!("{base} ({label})") } else { format!("{label} ({attempt})") };
        }
    }
    named
}

/// People keep the number that they were imported with, or that is their name. The rest get free ones.
fn number_people(collection: &Collection) -> HashMap<Id, i32> {
    let mut taken = HashSet::new();
    let own: Vec<(Id, Option<i32>)> = (collection.names.iter())
        .map(|(name, &id)| {
            let number = collection.people[&id].record.labels.get(NUMBER_LABEL).unwrap_or(name).parse().ok();
            (id, number.filter(|&number| number >= 0 && taken.insert(number)))
        })
        .collect();
    let mut free = (0..).filter(|number| !taken.contains(number));
    own.into_iter().filter_map(|(id, number)| Some((id, number.or_else(|| free.next())?))).collect()
}
