//! Faces as the network proposes them, and how many proposals become one face.

use crate::vision::{Bounds, Face, Size};

/// Proposals are of one face above this intersection over union.
const SAME_FACE: f32 = 0.3;
/// Or when this share of the smaller lies in the larger.
const CONTAINED: f32 = 0.5;
/// Unless the larger has this many times its area: then it is a face in front of another.
const MAX_PART: f32 = 9.0;

/// Unlike a [`Face`], its box is in fractions of a pixel and may reach outside the picture.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Proposal {
    pub centre: [f32; 2],
    pub size: [f32; 2],
    pub landmarks: [[f32; 2]; 5],
    pub score: f32,
}

impl Proposal {
    /// The same face in another picture, where a point lies at `place` and lengths are `scale` times as great.
    pub fn moved(&self, scale: f32, place: impl Fn([f32; 2]) -> [f32; 2]) -> Self {
        let size = self.size.map(|side| side * scale);
        Self { centre: place(self.centre), size, landmarks: self.landmarks.map(place), score: self.score }
    }

    /// The same face in the mirror image of a picture that is `width` wide.
    pub fn mirrored(&self, width: u32) -> Self {
        let moved = self.moved(1.0, |[x, y]| [(width - 1) as f32 - x, y]);
        Self { landmarks: [1, 0, 2, 4, 3].map(|index| moved.landmarks[index]), ..moved }
    }

    pub fn is_same_face(&self, other: &Self) -> bool {
        let span = |axis: usize| {
            let (a, b) = (self.size[axis], other.size[axis]);
            ((a + b) / 2.0 - (self.centre[axis] - other.centre[axis]).abs()).min(a.min(b)).max(0.0)
        };
        let (shared, a, b) = (span(0) * span(1), self.size[0] * self.size[1], other.size[0] * other.size[1]);
        shared > SAME_FACE * (a + b - shared)
            || (shared > CONTAINED * a.min(b) && a.max(b) < MAX_PART * a.min(b))
    }

    /// The mean of proposals for one face, with the best score. Neighbouring cells err in different
    /// directions, so the mean is steadier than the best. `group` is not empty.
    pub fn mean(group: &[Self]) -> Self {
        let weight = |proposal: &Self| proposal.score.powi(4);
        let total: f32 = group.iter().map(weight).sum();
        let mean = |of: &dyn Fn(&Self) -> [f32; 2]| {
            [0, 1].map(|axis| {
                group.iter().map(|proposal| weight(proposal) * of(proposal)[axis]).sum::<f32>() / total
            })
        };
        Self {
            centre: mean(&|proposal| proposal.centre),
            size: mean(&|proposal| proposal.size),
            landmarks: std::array::from_fn(|index| mean(&|proposal| proposal.landmarks[index])),
            score: best_score(group),
        }
    }

    pub fn face(&self, picture: Size) -> Face {
        let corner = |sign: f32| [0, 1].map(|axis| self.centre[axis] + sign * self.size[axis] / 2.0);
        Face {
            bounds: Bounds::clipped(corner(-1.0), corner(1.0), picture),
            landmarks: self.landmarks,
            score: self.score,
        }
    }
}

pub(super) fn best_score(proposals: &[Proposal]) -> f32 {
    proposals.iter().map(|proposal| proposal.score).fold(0.0, f32::max)
}

/// The proposals for each face, best first, for at most `limit` faces.
pub(super) fn group(mut proposals: Vec<Proposal>, limit: usize) -> Vec<Vec<Proposal>> {
    proposals.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut groups: Vec<Vec<Proposal>> = Vec::new();
    for proposal in proposals {
        match groups.iter().position(|group| group[0].is_same_face(&proposal)) {
            Some(index) => groups[index].push(proposal),
            None if groups.len() < limit => groups.push(vec![proposal]),
            None => break,
        }
    }
    groups
}
