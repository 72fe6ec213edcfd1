//! From the bytes of an `EigenFaceRecognizer` file to a checked model.

use std::collections::BTreeMap;

use super::tree::{self, Node};
use super::{ExchangeError, OpenCvModel, xml, yaml};

const ROOT: &str = "opencv_eigenfaces";

/// Reads YAML or XML from OpenCV 4 or 5.
///
/// By default OpenCV keeps one component for each picture, which is more than the rank. The surplus is
/// rounding noise scaled to unit length, not orthogonal to the rest, and is dropped here.
pub fn read_opencv(bytes: &[u8]) -> Result<OpenCvModel, ExchangeError> {
    let document = parse(bytes)?;
    let model = document.field(ROOT)?;
    let matrix = |name| model.field(name)?.matrix(name);

    let mean = narrow(matrix("mean")?.numbers);
    let eigenvalues = matrix("eigenvalues")?.numbers;
    let eigenvectors = matrix("eigenvectors")?;
    let (pixels, columns) = (mean.len(), eigenvalues.len());
    check(pixels > 0 && columns > 0, || "the recogniser was never trained".into())?;
    check(eigenvectors.shape == [pixels, columns], || {
        format!("`eigenvectors` has the shape {:?} in place of {:?}", eigenvectors.shape, [pixels, columns])
    })?;

    let rank = rank(eigenvalues)?;
    let mut basis = vec![0.0; rank * pixels];
    for (pixel, row) in eigenvectors.numbers.chunks_exact(columns).enumerate() {
        for (component, &value) in row[..rank].iter().enumerate() {
            basis[component * pixels + pixel] = value as f32;
        }
    }
    for (index, eigenface) in basis.chunks_exact(pixels).enumerate() {
        let length = eigenface.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
        check((length - 1.0).abs() < 1e-2, || format!("eigenvector {index} has the length {length}, not 1"))?;
    }

    let projections = model.field("projections")?.items().map(|item| {
        let weights = item.matrix("projections")?.numbers;
        check(weights.len() == columns, || format!("a face has {} weights, not {columns}", weights.len()))?;
        Ok(narrow(&weights[..rank]))
    });
    let projections = projections.collect::<Result<Vec<_>, ExchangeError>>()?;
    let labels = matrix("labels")?.numbers.iter().map(|&label| {
        check(f64::from(label as i32) == label, || format!("the label {label} is not a 32-bit integer"))?;
        Ok(label as i32)
    });
    let labels = labels.collect::<Result<Vec<_>, ExchangeError>>()?;
    check(!labels.is_empty() && labels.len() == projections.len(), || {
        format!("it has {} labels for {} faces", labels.len(), projections.len())
    })?;

    let eigenvalues = eigenvalues[..rank].to_vec();
    let (names, threshold) = (names(model.field("labelsInfo")?)?, threshold(model)?);
    Ok(OpenCvModel { mean, basis, eigenvalues, projections, labels, names, threshold })
}

/// Looks at the start of the file first, so that a large file of the wrong kind is refused at once.
fn parse(bytes: &[u8]) -> Result<Node, ExchangeError> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(4_096)]);
    let start = head.trim_start_matches('\u{feff}').trim_start();
    if !head.contains(ROOT) {
        return Err(match start {
            _ if head.contains("opencv_fisherfaces") => {
                ExchangeError::OtherRecognizer("FisherFaceRecognizer")
            }
            _ if head.contains("opencv_lbphfaces") => ExchangeError::OtherRecognizer("LBPHFaceRecognizer"),
            _ if bytes.starts_with(b"\x1f\x8b") => {
                ExchangeError::NotAModel("it is compressed; run gunzip on it")
            }
            "" => ExchangeError::NotAModel("it is empty"),
            _ => ExchangeError::NotAModel("it does not start with `opencv_eigenfaces`"),
        });
    }
    if start.starts_with('{') {
        return Err(ExchangeError::NotAModel("it is JSON; have OpenCV read it and write it as .yml"));
    }
    let text = str::from_utf8(bytes).map_err(|error| ExchangeError::damaged(format!("it has {error}")))?;
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if text.starts_with('<') { xml::parse(text) } else { yaml::parse(text) }
}

/// How many of the eigenvalues stand above the rounding error of a decomposition in `f64`.
fn rank(eigenvalues: &[f64]) -> Result<usize, ExchangeError> {
    let noise = (eigenvalues[0] * 1e-13).max(1e-9);
    let rank = eigenvalues.iter().take_while(|&&value| value > noise).count();
    let tail_is_noise = eigenvalues[rank..].iter().all(|value| value.abs() <= noise);
    check(tail_is_noise, || "its eigenvalues are negative or out of order".into())?;
    Ok(rank)
}

fn names(list: &Node) -> Result<BTreeMap<i32, String>, ExchangeError> {
    let mut names = BTreeMap::new();
    for item in list.items() {
        let name = item.field("value")?.text();
        if !name.is_empty() {
            names.insert(item.integer("label")?, name.to_owned());
        }
    }
    Ok(names)
}

/// OpenCV writes "no threshold" as the largest `f64`, and reads a missing one or 0 as the same.
fn threshold(model: &Node) -> Result<Option<f32>, ExchangeError> {
    let threshold = model.get("threshold").map_or(Ok(0.0), |node| tree::number(node.text()))?;
    check(threshold >= 0.0, || format!("the threshold is {threshold}"))?;
    Ok((threshold > 0.0 && threshold < f64::from(f32::MAX)).then_some(threshold as f32))
}

fn narrow(numbers: &[f64]) -> Vec<f32> {
    numbers.iter().map(|&number| number as f32).collect()
}

fn check(holds: bool, fault: impl FnOnce() -> String) -> Result<(), ExchangeError> {
    if holds { Ok(()) } else { Err(ExchangeError::damaged(fault())) }
}
