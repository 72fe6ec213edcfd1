use std::sync::atomic::{AtomicUsize, Ordering};

use faer::Mat;
use fastrand::Rng;

use super::pca::analyse;
use super::samples::Images;
use super::*;
use crate::kernels::{Between, dot};

/// Blends of random patterns, each weaker than the last, as in faces.
fn pictures(count: usize, pixels: usize, seed: u64) -> Vec<Vec<u8>> {
    let mut rng = Rng::with_seed(seed);
    let rank = count.min(pixels);
    let patterns = Mat::from_fn(pixels, rank, |_, k| (rng.f64() - 0.5) * 200.0 / (1 + k) as f64);
    let pictures = patterns * Mat::from_fn(rank, count, |_, _| rng.f64() - 0.5);
    pictures.col_iter().map(|picture| picture.iter().map(|x| (x + 128.0) as u8).collect()).collect()
}

fn slices<T>(rows: &[Vec<T>]) -> Vec<&[T]> {
    rows.iter().map(Vec::as_slice).collect()
}

fn keeping(components: Components) -> Settings {
    Settings { components, ..Settings::default() }
}

fn fitted(images: &[Vec<u8>], settings: Settings) -> Eigenfaces {
    fit(&slices(images), &settings, &|| false).unwrap()
}

fn every_mode(components: Components) -> impl Iterator<Item = Settings> {
    [Standardize::None, Standardize::Image, Standardize::Pixel]
        .into_iter()
        .flat_map(move |standardize| [true, false].map(|center| Settings { components, standardize, center }))
}

#[track_caller]
fn assert_close<T: Copy + Into<f64>>(actual: &[T], expected: &[T], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (&actual, &expected) in actual.iter().zip(expected) {
        let (actual, expected): (f64, f64) = (actual.into(), expected.into());
        assert!(
            (actual - expected).abs() <= tolerance * expected.abs().max(1.0),
            "{actual} is not {expected}"
        );
    }
}

#[test]
fn the_gram_matrix_and_the_covariance_give_one_model() {
    for (count, pixels) in [(20, 300), (300, 20)] {
        let images = pictures(count, pixels, 1);
        let images = slices(&images);
        for settings in every_mode(Components::Count(10)) {
            let samples = Images::new(&images, &settings).unwrap();
            let [gram, covariance] = [Between::Rows, Between::Columns]
                .map(|between| analyse(&samples, between, settings.components, &|| false).unwrap());
            assert_close(&gram.variances, &covariance.variances, 1e-9);
            assert_close(&[gram.total_variance], &[covariance.total_variance], 1e-9);
            assert_close(&gram.basis, &covariance.basis, 1e-5);
        }
    }
}

#[test]
fn eigenfaces_are_orthonormal_and_their_weights_have_the_stated_variances() {
    let images = pictures(40, 500, 2);
    for settings in every_mode(Components::Default) {
        let model = fitted(&images, settings);
        let projections = model.project_all(&slices(&images));
        assert_eq!(model.components(), 40 - usize::from(settings.center));
        for k in 0..model.components() {
            let products: Vec<f32> =
                (0..=k).map(|other| dot(model.eigenface(k), model.eigenface(other))).collect();
            assert_close(&products, &[vec![0.0; k], vec![1.0]].concat(), 1e-5);
            let squares = projections.iter().map(|projection| f64::from(projection.weights[k]).powi(2));
            assert_close(&[squares.sum::<f64>() / 39.0 / model.variances()[k]], &[1.0], 1e-3);
        }
        assert_close(&[model.variances().iter().sum()], &[model.total_variance()], 1e-9);
    }
}

#[test]
fn the_order_of_the_images_changes_nothing() {
    // Two images that differ by +100 in one pixel and -100 in another have no largest entry.
    for mut images in [pictures(30, 200, 3), pictures(200, 30, 3), vec![vec![0, 100, 7], vec![100, 0, 7]]] {
        let before = fitted(&images, Settings::default());
        images.reverse();
        let after = fitted(&images, Settings::default());
        assert_close(before.variances(), after.variances(), 1e-9);
        (0..before.components()).for_each(|k| assert_close(before.eigenface(k), after.eigenface(k), 1e-5));
    }
}

#[test]
fn the_residual_is_the_distance_from_the_reconstruction() {
    let images = pictures(60, 700, 4);
    let model = fitted(&images[..30], Settings::default());
    for (image, batched) in images.iter().zip(model.project_all(&slices(&images))) {
        let alone = model.project(image);
        let squares = image.iter().zip(model.mean()).enumerate().map(|(at, (&pixel, &mean))| {
            let parts = alone
                .weights
                .iter()
                .enumerate()
                .map(|(k, &w)| f64::from(w) * f64::from(model.eigenface(k)[at]));
            (f64::from(pixel) - f64::from(mean) - parts.sum::<f64>()).powi(2)
        });
        let distance = squares.sum::<f64>().sqrt() as f32;
        assert_close(&[alone.residual, batched.residual], &[distance; 2], 1e-3);
        assert_close(&alone.weights, &batched.weights, 1e-3);
    }
}

#[test]
fn a_stored_full_rank_model_gives_back_its_images() {
    let mut images = pictures(12, 100_000, 5);
    images.iter_mut().for_each(|image| image[..40].fill(9));
    let mut nearly_the_same = images[0].clone();
    nearly_the_same[99] ^= 1;
    images.extend([images[1].clone(), nearly_the_same, vec![9; 100_000]]);
    for settings in every_mode(Components::Variance(1.0)) {
        let stored = postcard::to_stdvec(&fitted(&images, settings)).unwrap();
        let model: Eigenfaces = postcard::from_bytes(&stored).unwrap();
        assert!(model.components() < images.len() && model.mean_face()[0] == 9);
        for image in &images {
            let Projection { weights, tone, .. } = model.project(image);
            assert!(model.reconstruct(&weights, tone).unwrap() == *image, "{settings:?}");
        }
    }
}

#[test]
fn identical_images_give_no_components() {
    for (count, pixels) in [(1, 1), (1, 300), (7, 300), (700, 30), (1100, 600)] {
        let images = vec![pictures(1, pixels, 6).remove(0); count];
        for settings in every_mode(Components::Count(3)).filter(|settings| settings.center) {
            let model = fitted(&images, settings);
            assert_eq!((model.components(), model.total_variance()), (0, 0.0), "{settings:?}");
            assert!(model.losses().is_empty() && model.cut().unwrap().contains("0 of the 3"));
            assert!(model.project(&vec![1; pixels]).residual.is_finite());
            assert!(model.project_all(&slices(&images)).iter().all(|projection| projection.residual < 1e-3));
            assert_eq!(model.reconstruct(&[], None).unwrap(), images[0]);
        }
    }
}

#[test]
fn beyond_a_thousand_images_requests_are_still_met() {
    let mut rng = Rng::with_seed(7);
    // Noise needs more components than the first attempt computes.
    let images: Vec<Vec<u8>> = (0..1450).map(|_| (0..1420).map(|_| rng.u8(..)).collect()).collect();
    let few = fitted(&images, keeping(Components::Count(5)));
    assert_eq!((few.components(), few.variances().len(), few.cut()), (5, 5, None));
    let many = fitted(&images, keeping(Components::MaxLoss(0.3)));
    let (kept, losses) = (many.components(), many.losses());
    assert!(kept > DEFAULT_COMPONENTS && losses[kept - 1] <= 0.3 && losses[kept - 2] > 0.3);
    assert_close(few.variances(), &many.variances()[..5], 1e-9);
    (0..5).for_each(|k| assert_close(few.eigenface(k), many.eigenface(k), 1e-5));
}

#[test]
fn a_large_gallery_of_repeats_is_cut_to_its_rank() {
    let images: Vec<_> = pictures(21, 600, 8).into_iter().cycle().take(1100).collect();
    assert_eq!(fitted(&images, keeping(Components::Count(50))).components(), 20);
}

#[test]
fn both_solvers_recover_a_known_spectrum() {
    let spectra: [fn(f64) -> f64; 8] = [
        |k| 1e12 / (1.0 + k).powi(2),
        |k| 1e-12 * 0.5f64.powf(k),
        |k| 1.0 - k / 1000.0,
        |k| 20.0 - k,
        |k| if k < 7.0 { 9.0 - k } else { 0.0 },
        |k| if k < 36.0 { 2.0 } else { 1.0 / k },
        |_| 1.0,
        |_| 0.0,
    ];
    let mut rng = Rng::with_seed(10);
    for (size, count) in [(1, 1), (2, 5), (33, 33), (200, 40), (560, 40)] {
        assert_eq!(lanczos::pays(size, count), size == 560);
        let turn = Mat::from_fn(size, size, |_, _| rng.f64() - 0.5).qr().compute_Q();
        for spectrum in spectra {
            let matrix =
                Mat::from_fn(size, size, |i, k| turn[(i, k)] * spectrum(k as f64)) * turn.transpose();
            let upper = Mat::from_fn(size, size, |i, j| if i <= j { matrix[(i, j)] } else { f64::NAN });
            let (values, vectors) = top_eigen(upper.transpose(), count).unwrap();
            assert_eq!(values.len(), count.min(size));
            let rounding = 1e-12 * matrix.norm_l2();
            for (k, (&value, vector)) in values.iter().zip(vectors.col_iter()).enumerate() {
                assert!((value - spectrum(k as f64)).abs() <= rounding, "value {k} of {size} is {value}");
                assert!((&matrix * vector - value * vector).norm_l2() <= 2e-7 * value.abs() + rounding);
            }
            let identity = Mat::<f64>::identity(values.len(), values.len());
            assert!((vectors.transpose() * &vectors - identity).norm_l2() < 1e-10);
        }
    }
}

#[test]
fn a_fit_stops_wherever_it_is_cancelled() {
    let images = pictures(20, 9000, 11);
    for settings in every_mode(Components::Default) {
        let polls = AtomicUsize::new(0);
        let run = |from| {
            polls.store(0, Ordering::Relaxed);
            fit(&slices(&images), &settings, &|| polls.fetch_add(1, Ordering::Relaxed) >= from).err()
        };
        assert_eq!(run(usize::MAX), None);
        for from in [0, 1, polls.load(Ordering::Relaxed) - 1] {
            assert_eq!(run(from), Some(EigenError::Cancelled));
        }
    }
}

#[test]
fn bad_input_gets_an_error_that_names_it() {
    let refusal =
        |images: &[&[u8]], components| fit(images, &keeping(components), &|| false).unwrap_err().to_string();
    assert!(refusal(&[], Components::Default).contains("at least one image"));
    assert!(refusal(&[&[1, 2], &[3]], Components::Default).contains("has 1 values, but must have 2"));
    assert!(refusal(&[&[1]], Components::Count(0)).contains("is 0, but must be at least 1"));
    assert!(
        refusal(&[&[1]], Components::Variance(95.0)).contains("is 95, but must be above 0 and at most 1")
    );
    assert!(refusal(&[&[1]], Components::MaxLoss(f64::NAN)).contains("is NaN"));

    let model = Eigenfaces::from_parts(vec![5.0, 5.0], vec![1.0, 0.0], vec![2.0], 3.0).unwrap();
    assert_eq!(model.project(&[8, 1]), Projection { weights: vec![3.0], residual: 4.0, tone: None });
    assert!(model.reconstruct(&[1.0, 2.0], None).unwrap_err().to_string().contains("--components 2"));
    assert_eq!(model.reconstruct(&[f32::NAN], None), Err(EigenError::NotFinite("the weights")));
    assert!(Eigenfaces::from_parts(vec![5.0, 5.0], vec![1.0, 0.0, 0.0], vec![2.0], 3.0).is_err());
    assert!(Eigenfaces::from_parts(vec![5.0, 5.0], vec![1.0, 0.0], vec![], 3.0).is_err());
    assert!(Eigenfaces::from_parts(vec![5.0, 5.0], vec![1.0, 0.0], vec![2.0], 0.0).is_err());
    for size in [3, 500] {
        assert_eq!(
            top_eigen(Mat::full(size, size, f64::NAN).as_ref(), 2).unwrap_err(),
            EigenError::NotFinite("the matrix")
        );
    }
}
