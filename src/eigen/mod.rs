//! Principal component analysis of faces: images in; mean face, eigenfaces and variances out.
//!
//! - `pca` is the textbook method.
//! - `model` applies it to images: [`fit`], then project and reconstruct.
//! - `settings` and `scaling` say how many components to keep and how pixels are standardised.
//! - `samples` does the large matrix products, and `solver` finds the eigenvectors, by `lanczos`,
//!   or by `dense` and `tridiagonal`.
//!
//! Eigenfaces are orthonormal, their signs are deterministic, and there are never more of them
//! than the rank. The order of the images changes nothing but rounding.

mod dense;
mod lanczos;
mod model;
mod pca;
mod samples;
mod scaling;
mod settings;
mod solver;
#[cfg(test)]
mod tests;
mod tridiagonal;

pub use model::{Eigenfaces, Projection, fit};
pub use pca::memory;
pub use scaling::Tone;
pub use settings::{Components, DEFAULT_COMPONENTS, Settings, Standardize};
pub use solver::top_eigen;

/// Polled between the steps of long work, which stops once it returns `true`.
pub type Cancelled<'a> = &'a (dyn Fn() -> bool + Sync);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EigenError {
    #[error("training was cancelled")]
    Cancelled,
    #[error("there is nothing to fit: give at least one image of at least one pixel")]
    Empty,
    #[error("{name} is {value}, but must be {range}")]
    OutOfRange { name: &'static str, value: f64, range: &'static str },
    #[error("{what} has {found} values, but must have {expected}")]
    Shape { what: &'static str, found: usize, expected: usize },
    #[error("{0} must hold only finite numbers")]
    NotFinite(&'static str),
    #[error(
        "{asked} components were asked for, but the model kept {kept}; train with --components {asked} for more, \
         which takes more than {asked} different faces"
    )]
    TooManyComponents { asked: usize, kept: usize },
    #[error("the eigensolver did not converge")]
    NoConvergence,
}

fn check(cancelled: Cancelled) -> Result<(), EigenError> {
    if cancelled() { Err(EigenError::Cancelled) } else { Ok(()) }
}

fn check_length(what: &'static str, found: usize, expected: usize) -> Result<(), EigenError> {
    if found == expected { Ok(()) } else { Err(EigenError::Shape { what, found, expected }) }
}

fn check_finite<T: Copy + Into<f64>>(what: &'static str, values: &[T]) -> Result<(), EigenError> {
    if values.iter().all(|&value| value.into().is_finite()) {
        Ok(())
    } else {
        Err(EigenError::NotFinite(what))
    }
}

/// The one length of all the rows.
fn width_of<T>(rows: &[&[T]]) -> Result<usize, EigenError> {
    let width = rows.first().map(|row| row.len()).filter(|&width| width > 0).ok_or(EigenError::Empty)?;
    rows.iter().try_for_each(|row| check_length("an image", row.len(), width))?;
    Ok(width)
}
