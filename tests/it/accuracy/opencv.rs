//! OpenCV's three recognisers on the chips that the daemon compares, scored as the daemon is.

use std::fs;

use eigenfaced::{
    proto,
    vision::{self, Detector, Layout, Pick},
};
use rayon::prelude::*;
use tokio::process::Command;

use super::trial::{Answer, Labelled, Score, Split, Trial};
use crate::support::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/accuracy/opencv.py");

/// Eigen, Fisher and LBPH. The trial has the split's gallery enrolled.
pub async fn scores(trial: &Trial, split: &Split) -> Vec<Score> {
    let framing = current_model(&trial.client, "").await.layout.unwrap().framing();
    let detector =
        (framing == proto::Framing::Detect).then(|| Detector::open(Some(&detector_file())).unwrap());
    let folder = tempfile::tempdir().unwrap();
    // A picture without a chip has no file.
    let write = |part: &str, pictures: &[Labelled]| -> Vec<_> {
        let write = |(index, labelled): (usize, &Labelled)| {
            let mut picture = vision::decode(&read(&labelled.file)).ok()?;
            if let Some(detector) = &detector {
                let faces = detector.detect(&picture).unwrap();
                picture =
                    Layout::DETECT.align(&picture, vision::pick(&faces, picture.size(), Pick::Central).ok()?);
            }
            let file = folder.path().join(format!("{part}-{index}.png"));
            fs::write(&file, picture.to_png()).unwrap();
            Some(file)
        };
        pictures.par_iter().enumerate().map(write).collect()
    };
    let people = split.gallery.iter().map(|picture| &picture.person);
    let gallery = write("gallery", &split.gallery).into_iter().zip(people);
    let gallery: Vec<_> = gallery.filter_map(|(file, person)| Some((file?, person))).collect();
    let probes = write("probe", &[&split.known[..], &split.strangers].concat());
    let job = folder.path().join("job.json");
    fs::write(&job, serde_json::json!({ "gallery": gallery, "probes": probes }).to_string()).unwrap();

    let python =
        std::env::var("EIGENFACED_TEST_PYTHON").expect("EIGENFACED_TEST_PYTHON names a Python with OpenCV");
    // Awaited, so that the client goes on answering the daemon's pings.
    let output = Command::new(python).arg(SCRIPT).arg(job).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let score = |nearest: Vec<Option<(String, f32)>>| {
        let answers: Vec<_> =
            nearest.into_iter().map(|nearest| Answer { nearest, ..Answer::default() }).collect();
        let (known, strangers) = answers.split_at(split.known.len());
        Score::of(split, known, strangers)
    };
    serde_json::from_slice::<Vec<_>>(&output.stdout).unwrap().into_iter().map(score).collect()
}
