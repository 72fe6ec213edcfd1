//! Models as other programs keep them: OpenCV's `EigenFaceRecognizer` files, and NumPy archives.
//!
//! Reading takes any bytes and gives either a model whose shapes agree and whose numbers are finite, or an
//! error that names the fault. Time and memory are linear in the file's size.

mod npz;
mod read;
mod tree;
mod write;
mod xml;
mod yaml;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use npz::write_npz;
pub use read::read_opencv;
pub use write::{Syntax, write_opencv};

/// What an `EigenFaceRecognizer` file holds. It does not say how wide or high the pictures are.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenCvModel {
    pub mean: Vec<f32>,
    /// Components x pixels, row-major: the transpose of the file's `eigenvectors`.
    pub basis: Vec<f32>,
    /// As in the file, where variances divide by n.
    pub eigenvalues: Vec<f64>,
    /// The weights of each face.
    pub projections: Vec<Vec<f32>>,
    /// The label of each face.
    pub labels: Vec<i32>,
    /// The names of the labels that have one.
    pub names: BTreeMap<i32, String>,
    /// `None` where OpenCV would match at any distance.
    pub threshold: Option<f32>,
}

#[derive(Debug, thiserror::Error)]
pub enum ExchangeError {
    #[error("this is not an OpenCV EigenFaceRecognizer file in YAML or XML: {0}")]
    NotAModel(&'static str),
    #[error(
        "this file is from OpenCV's {0}, and only an EigenFaceRecognizer can be imported; \
         enrol the pictures instead"
    )]
    OtherRecognizer(&'static str),
    #[error("the model file is damaged or cut off: {0}")]
    Damaged(String),
    #[error("the model file has more than {limit} {what}")]
    TooLarge { what: &'static str, limit: usize },
}

impl ExchangeError {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NotAModel(_) | Self::OtherRecognizer(_) => "MODEL_FILE_FORMAT",
            Self::Damaged(_) => "MODEL_FILE_DAMAGED",
            Self::TooLarge { .. } => "MODEL_FILE_TOO_LARGE",
        }
    }

    /// Keeps the start of `fault` alone, since a parser may quote any amount of the file.
    fn damaged(fault: impl ToString) -> Self {
        Self::Damaged(fault.to_string().chars().take(200).collect())
    }
}
