//! OpenCV's model files, as YAML and XML. A model that is accepted has shapes that agree, and finite numbers.

#![no_main]

use eigenfaced::eigen;

#[path = "../../src/exchange/mod.rs"]
mod exchange;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = exchange::read_opencv(bytes) else { return };
    let components = model.eigenvalues.len();
    assert_eq!(model.basis.len(), components * model.mean.len());
    assert_eq!(model.labels.len(), model.projections.len());
    assert!(model.projections.iter().all(|weights| weights.len() == components));
    let mut numbers = model.mean.iter().chain(&model.basis).chain(model.projections.iter().flatten());
    assert!(numbers.all(|number| number.is_finite()));
});
