//! Finds faces, from 24 pixels wide to one that fills the picture, in time proportional to its area.
//!
//! A search of the picture at a few reduced sizes gives candidates. Each then gets a close look: it is cut
//! out upright at one size and put to the network again, which confirms it and places its landmarks. So
//! the landmarks hardly depend on the picture's resolution, or on the face's size and tilt.

mod close_look;
mod kernels;
mod layers;
mod model_file;
mod proposal;
mod search;
mod tone;
mod yunet;

use std::cmp::Reverse;
use std::path::Path;

use rayon::prelude::*;

pub use self::model_file::DetectorError;
use self::proposal::Proposal;
use self::yunet::YuNet;
use super::{Color, Face, Picture, Size};

/// The most candidates that get a close look, which bounds the time that a crowd takes.
const MAX_CANDIDATES: usize = 2048;
/// Fewer close looks than this are not worth another thread.
const CANDIDATES_A_THREAD: usize = 16;
/// The most threads that work on one large picture, which bounds its memory.
const PARALLEL: usize = 4;

/// YuNet, ready to run on pictures of any size from any number of threads.
pub struct Detector {
    network: YuNet,
}

impl Detector {
    /// Loads the model from `file`, or else from the user's cache folder, downloading it the first time. Blocks.
    pub fn open(file: Option<&Path>) -> Result<Detector, DetectorError> {
        let network = YuNet::load(&model_file::load(file)?, pulp::Arch::new());
        Ok(Self { network: network.map_err(|error| DetectorError::Load(error.to_string()))? })
    }

    /// Every face, largest first.
    pub fn detect(&self, picture: &Picture) -> Result<Vec<Face>, DetectorError> {
        let candidates = proposal::group(search::search(&self.network, picture), MAX_CANDIDATES);
        let confirm =
            |group: &Vec<Proposal>| close_look::confirm(&self.network, picture, Proposal::mean(group));
        let confirmed = in_parts(&candidates, CANDIDATES_A_THREAD, confirm).into_iter().flatten().collect();
        let groups = proposal::group(confirmed, usize::MAX);
        let mut faces: Vec<_> = groups.iter().map(|group| group[0].face(picture.size())).collect();
        faces.sort_by_key(|face| Reverse(face.bounds.size().area()));
        Ok(faces)
    }
}

/// Maps `items` in order, on at most [`PARALLEL`] threads that each get at least `least` of them.
fn in_parts<T: Sync, U: Send>(items: &[T], least: usize, work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    if items.len() < 2 * least {
        return items.iter().map(work).collect();
    }
    let parts = items.par_chunks(items.len().div_ceil(PARALLEL).max(least));
    parts.flat_map_iter(|part| part.iter().map(&work)).collect()
}

/// An upper bound on the bytes that detecting and aligning need, beside the picture.
pub(super) fn memory(size: Size, color: Color) -> usize {
    /// Close looks and chips of a usual size, and the network's rows.
    const FIXED: usize = 3 << 20;
    /// The lines and weights of resizing, which matter in a long, thin picture.
    const PER_SIDE: usize = 32;
    FIXED + PER_SIDE * (size.width as usize + size.height as usize) + search::memory(size, color)
}

#[cfg(test)]
mod tests;
