//! Project, Reconstruct and the model's tables, against theory and against NumPy's and OpenCV's answers.

use eigenfaced::proto::{reconstruct_request::Source, settings::Keep};
use serde_json::Value;

use super::*;

fn expected(name: &str) -> Value {
    serde_json::from_slice(&read(test_data().join("expected").join(name))).unwrap()
}

async fn orl_daemon(each: usize) -> (Daemon, Client) {
    let (daemon, client) = daemon_of(0..0).await;
    let first = |(name, files): (String, Vec<_>)| {
        files.into_iter().take(each).map(move |file| (name.clone(), read(file)))
    };
    enrol(&client, "", face_set("orl").into_iter().flat_map(first)).await;
    (daemon, client)
}

#[track_caller]
fn assert_within_1e5(actual: impl ExactSizeIterator<Item = f64>, expected: &Value) {
    let expected = expected.as_array().unwrap();
    assert_eq!(actual.len(), expected.len());
    for (row, (actual, expected)) in actual.zip(expected).enumerate() {
        assert!((actual - expected.as_f64().unwrap()).abs() < 1e-5, "row {row} is {actual}, not {expected}");
    }
}

fn largest_difference(a: &[u8], b: &[u8]) -> u8 {
    let (a, b) = (decode(a), decode(b));
    assert_eq!((a.width(), a.height(), a.color()), (b.width(), b.height(), b.color()));
    a.as_bytes().iter().zip(b.as_bytes()).map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn orl_has_numpys_losses_and_components() {
    let ((_daemon, client), numpy) = (orl_daemon(10).await, expected("orl-spectrum.json"));
    let model = current_model(&client, "").await;
    assert_eq!(model.components, 256);
    assert_within_1e5(model.loss.into_iter(), &numpy["loss"]);
    for (loss, components) in [(0.25, 30), (0.1, 111), (0.05, 190), (0.01, 325)] {
        let model = train(&client, "", keep(Keep::MaxLoss(loss))).await;
        assert_eq!(model.components, components);
        assert_within_1e5(model.loss.into_iter(), &numpy["loss"]);
    }
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn the_classic_matcher_gives_opencvs_person_distance_and_residual() {
    let ((_daemon, client), opencv) = (orl_daemon(5).await, expected("orl-classic.json"));
    train(&client, "", classic(50)).await;
    let probes = opencv["probes"].as_array().unwrap();
    assert_eq!(probes.len(), 200);
    for probe in probes {
        let file = test_data().join("faces/orl").join(probe["file"].as_str().unwrap());
        let face = identify(&client, "", read(file)).await;
        assert_eq!(face.candidates[0].person, probe["nearest"], "{probe}");
        for (ours, key) in [(face.candidates[0].distance, "distance"), (face.residual, "residual")] {
            assert!((f64::from(ours) / probe[key].as_f64().unwrap() - 1.0).abs() < 1e-3, "{ours}: {probe}");
        }
    }
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn standardised_uncentred_colour_has_numpys_variances() {
    let (_daemon, client) = daemon_of(0..0).await;
    let images: Vec<_> = entries(test_data().join("expected/colour17")).iter().map(read).collect();
    let first = decode(&images[0]);
    let layout = layout(Framing::Whole, [first.width(), first.height()], Color::Rgb);
    try_create(&client, "", layout).await.unwrap();
    enrol(&client, "", (0..).map(drawn_name).zip(images)).await;
    let settings =
        Settings { standardize: Standardize::Image.into(), center: Some(false), ..keep(Keep::Variance(0.8)) };
    let model = train(&client, "", settings).await;
    assert_eq!(model.components, 6);
    let kept = model.loss.iter().map(|loss| 1.0 - loss);
    assert_within_1e5(kept, &expected("colour17.json")["cumulative_variance"]);
}

#[tokio::test]
async fn at_full_rank_a_training_image_comes_back_in_every_mode() {
    for (color, draw) in [(Color::Grey, drawn as fn(u64, u64) -> Bytes), (Color::Rgb, tinted)] {
        let (_daemon, client) = daemon_of(0..0).await;
        try_create(&client, "", layout(Framing::Whole, [92, 112], color)).await.unwrap();
        enrol(&client, "", (0..12).map(|n| (drawn_name(n / 3), draw(n / 3, n % 3)))).await;
        for standardize in [Standardize::None, Standardize::Image, Standardize::Pixel] {
            for center in [true, false] {
                let settings =
                    Settings { standardize: standardize.into(), center: Some(center), ..Default::default() };
                assert_eq!(train(&client, "", settings).await.components, 12 - u32::from(center));
                let image = draw(2, 1);
                let projected = try_project(&client, "", image.clone()).await.unwrap();
                for source in [Source::Image(image.clone()), weights(&projected)] {
                    let back = try_reconstruct(&client, source, None).await.unwrap();
                    assert!(largest_difference(&back.png, &image) <= 1, "{color:?} {standardize:?} {center}");
                }
            }
        }
    }
}

#[tokio::test]
async fn reconstruction_runs_from_the_mean_face_to_the_original() {
    let (_daemon, client) = daemon_of(0..4).await;
    let at = async |count| try_reconstruct(&client, Source::Image(drawn(1, 1)), Some(count)).await;
    let mut errors = Vec::new();
    for count in [0, 3, 8, 15] {
        let picture = at(count).await.unwrap();
        assert_eq!(picture.components, count);
        errors.push(picture.error.unwrap());
    }
    assert!(errors.is_sorted_by(|a, b| a > b) && errors[3] == 0.0, "{errors:?}");

    let images = client.models().get_model_images(GetModelImagesRequest::default()).await.unwrap();
    assert_eq!(at(0).await.unwrap().png, images.into_inner().mean);
    assert!(refused(at(16).await, "TOO_MANY_COMPONENTS").contains("--components 16"));
}

#[tokio::test]
async fn weights_and_residual_split_the_distance_from_the_mean_face() {
    let (_daemon, client) = daemon_of(0..4).await;
    let model = train(&client, "", classic(6)).await;
    let projected = try_project(&client, "", probe(9)).await.unwrap();
    assert_eq!((&projected.model, projected.weights.len()), (&model.id, 6));
    assert_eq!(projected.template, projected.weights);
    assert_eq!(largest_difference(&projected.chip, &probe(9)), 0);

    let mut offset: Vec<f64> = decode(&probe(9)).as_bytes().iter().map(|&pixel| pixel.into()).collect();
    for (_, image) in drawn_gallery(0..4, 0..4) {
        offset.iter_mut().zip(decode(&image).as_bytes()).for_each(|(it, &pixel)| *it -= pixel as f64 / 16.0);
    }
    let parts = projected.weights.iter().chain([&projected.residual]).map(|&it| f64::from(it).powi(2));
    let ratio = parts.sum::<f64>() / offset.iter().map(|it| it * it).sum::<f64>();
    assert!((ratio - 1.0).abs() < 1e-4, "{ratio}");
}

#[tokio::test]
async fn weights_that_cannot_be_the_models_are_refused() {
    let (_daemon, client) = daemon_of(0..2).await;
    let good = try_project(&client, "", probe(0)).await.unwrap();
    for (bad, reason) in [
        (ProjectResponse { model: String::new(), ..good.clone() }, "INVALID"),
        (ProjectResponse { model: "0".repeat(32), ..good.clone() }, "MODEL_GONE"),
        (ProjectResponse { weights: vec![f32::NAN; 7], ..good.clone() }, "INVALID"),
        (ProjectResponse { weights: vec![1.0; 8], ..good.clone() }, "TOO_MANY_COMPONENTS"),
    ] {
        refused(try_reconstruct(&client, weights(&bad), None).await, reason);
    }
}

#[tokio::test]
async fn the_order_of_enrolment_does_not_change_the_model() {
    let (_daemon, client) = daemon_of(0..8).await;
    enrol(&client, "reversed", drawn_gallery(0..8, 0..4).into_iter().rev()).await;
    let mut answers = Vec::new();
    for collection in ["", "reversed"] {
        let projected = try_project(&client, collection, probe(1)).await.unwrap();
        answers.push((
            projected.weights,
            projected.template,
            current_model(&client, collection).await.threshold,
        ));
    }
    assert_eq!(answers[0], answers[1]);
}

#[tokio::test]
async fn degenerate_galleries_give_finite_numbers_in_every_mode() {
    let (_daemon, client) = daemon_of(0..0).await;
    let dot = |x| png(image::GrayImage::from_fn(92, 112, |u, v| [200 * u8::from((u, v) == (x, 50))].into()));
    let galleries = [
        ("one image", vec![drawn(0, 0)]),
        ("identical images", vec![drawn(0, 0); 3]),
        ("constant pixels", vec![dot(10), dot(40), dot(70)]),
    ];
    for (name, images) in galleries {
        enrol(&client, name, images.into_iter().map(|image| (drawn_name(0), image))).await;
        for matcher in [Matcher::Robust, Matcher::Classic] {
            for standardize in [Standardize::None, Standardize::Image, Standardize::Pixel] {
                let settings = Settings {
                    matcher: matcher.into(),
                    standardize: standardize.into(),
                    ..Default::default()
                };
                let model = train(&client, name, settings).await;
                let projected = try_project(&client, name, probe(7)).await.unwrap();
                let face = identify(&client, name, probe(7)).await;
                let mut numbers = [projected.weights, projected.template].concat();
                numbers.extend([face.residual, face.threshold, face.candidates[0].distance]);
                numbers.extend(model.loss.iter().chain(&model.variance).map(|&it| it as f32));
                assert!(numbers.iter().all(|it| it.is_finite()), "{name}, {matcher:?}, {standardize:?}");
                assert_ne!(face.decision(), Decision::Match, "{name}, {matcher:?}, {standardize:?}");
            }
        }
    }
}
