//! The library's PCA and search against answers from NumPy and OpenCV.

use std::path::{Path, PathBuf};

use eigenfaced::eigen::{self, Components, Eigenfaces, Settings, Standardize};
use eigenfaced::search::Index;
use serde_json::Value;

use crate::support::test_data;

fn expected(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(test_data().join("expected").join(name)).unwrap()).unwrap()
}

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn grey(path: &Path) -> Vec<u8> {
    image::open(path).unwrap().into_luma8().into_raw()
}

fn orl_people() -> Vec<PathBuf> {
    sorted_entries(&test_data().join("faces/orl")).into_iter().filter(|path| path.is_dir()).collect()
}

/// The first `each` images of each person.
fn orl(each: usize) -> Vec<Vec<u8>> {
    orl_people()
        .iter()
        .flat_map(|person| sorted_entries(person).into_iter().take(each))
        .map(|path| grey(&path))
        .collect()
}

fn colour17() -> Vec<Vec<u8>> {
    let paths = sorted_entries(&test_data().join("expected/colour17"));
    paths.iter().map(|path| image::open(path).unwrap().into_rgb8().into_raw()).collect()
}

fn fit(images: &[Vec<u8>], components: Components, standardize: Standardize, center: bool) -> Eigenfaces {
    let images: Vec<&[u8]> = images.iter().map(Vec::as_slice).collect();
    eigen::fit(&images, &Settings { components, standardize, center }, &|| false).unwrap()
}

#[track_caller]
fn assert_each(actual: &[f64], expected: &Value, close: impl Fn(f64, f64) -> bool) {
    let expected = expected.as_array().unwrap();
    assert_eq!(actual.len(), expected.len());
    for (row, (&actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(close(actual, expected.as_f64().unwrap()), "row {row} is {actual}, not {expected}");
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn the_orl_spectrum_and_the_components_for_each_loss_are_numpys() {
    let (images, numpy) = (orl(10), expected("orl-spectrum.json"));
    for (loss, components) in [(0.25, 30), (0.1, 111), (0.05, 190), (0.01, 325)] {
        let model = fit(&images, Components::MaxLoss(loss), Standardize::None, true);
        assert_eq!(model.components(), components);
        assert_each(&model.losses(), &numpy["loss"], |a, b| (a - b).abs() < 1e-9);
        assert_each(model.variances(), &numpy["variance"], |a, b| (a / b - 1.0).abs() < 1e-9);
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn orl_probes_get_opencvs_person_distance_and_residual() {
    let (gallery, people) = (orl(5), orl_people());
    let model = fit(&gallery, Components::Count(50), Standardize::None, true);
    let mut index = Index::new(50);
    for (face, projection) in
        (0..).zip(model.project_all(&gallery.iter().map(Vec::as_slice).collect::<Vec<_>>()))
    {
        index.insert(face, face / 5, &projection.weights);
    }
    let opencv = expected("orl-classic.json");
    let probes = opencv["probes"].as_array().unwrap();
    assert_eq!(probes.len(), 200);
    for probe in probes {
        let projection =
            model.project(&grey(&test_data().join("faces/orl").join(probe["file"].as_str().unwrap())));
        let hit = index.nearest(&projection.weights, 1)[0];
        assert!(people[hit.person as usize].ends_with(probe["nearest"].as_str().unwrap()), "{probe}");
        for (ours, key) in [(hit.distance, "distance"), (projection.residual, "residual")] {
            assert!(
                (f64::from(ours) / probe[key].as_f64().unwrap() - 1.0).abs() < 1e-5,
                "{key} {ours} for {probe}"
            );
        }
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn standardised_uncentred_colour_images_give_numpys_cumulative_variances() {
    let model = fit(&colour17(), Components::Variance(0.8), Standardize::Image, false);
    assert_eq!(model.components(), 6);
    let kept: Vec<f64> = model.losses().iter().map(|loss| 1.0 - loss).collect();
    assert_each(&kept, &expected("colour17.json")["cumulative_variance"], |a, b| (a - b).abs() < 1e-7);
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn at_full_rank_training_images_come_back_exactly_in_every_mode() {
    for images in [orl(10), colour17()] {
        for standardize in [Standardize::None, Standardize::Image, Standardize::Pixel] {
            for center in [true, false] {
                let model = fit(&images, Components::Count(1000), standardize, center);
                assert_eq!(model.components(), images.len() - usize::from(center));
                assert!(model.cut().is_some());
                for image in images.iter().step_by(7) {
                    let projection = model.project(image);
                    let back = model.reconstruct(&projection.weights, projection.tone).unwrap();
                    assert!(
                        back == *image && projection.residual < 0.1,
                        "{standardize:?}, centred: {center}"
                    );
                }
            }
        }
    }
}
