//! Which face of a picture to enrol. Never a guess between people.

use super::{Bounds, Face, Size};

/// The narrowest face that is enrolled. Narrower ones are found and identified, but make poor references.
pub const MIN_ENROLLED_WIDTH: u32 = 32;
/// A face dominates when it has this many times the area of any other: twice the width.
const DOMINANCE: usize = 4;
/// The most boxes that a message spells out.
const LISTED: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pick {
    /// The only face, or one that is far larger than the others.
    #[default]
    Dominant,
    Largest,
    /// The face nearest to the picture's centre.
    Central,
    /// The face in this box, which may be drawn loosely.
    At(Bounds),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PickError {
    #[error("no face was found in the picture")]
    NoFace,
    #[error("no face was found in the box {wanted}; the faces are {}", list(.boxes))]
    NoFaceAt { wanted: Bounds, boxes: Vec<Bounds> },
    #[error("the face is too small to enrol: {0}, and it must be at least {MIN_ENROLLED_WIDTH} pixels wide")]
    TooSmall(Bounds),
    #[error("there are {} faces and none dominates: {}; pick the largest, the most central or a box", .0.len(), list(.0))]
    Several(Vec<Bounds>),
}

impl PickError {
    /// A stable name for the cause.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoFace | Self::NoFaceAt { .. } => "NO_FACE",
            Self::TooSmall(_) => "FACE_TOO_SMALL",
            Self::Several(_) => "SEVERAL_FACES",
        }
    }

    /// The faces that the message speaks of.
    pub fn boxes(&self) -> &[Bounds] {
        match self {
            Self::NoFace => &[],
            Self::TooSmall(bounds) => std::slice::from_ref(bounds),
            Self::NoFaceAt { boxes, .. } | Self::Several(boxes) => boxes,
        }
    }
}

fn list(boxes: &[Bounds]) -> String {
    let mut parts: Vec<_> = boxes.iter().take(LISTED).map(Bounds::to_string).collect();
    if boxes.len() > LISTED {
        parts.push(format!("and {} more", boxes.len() - LISTED));
    }
    parts.join(", ")
}

/// The face to enrol, of those found in a picture of size `picture`.
pub fn pick(faces: &[Face], picture: Size, pick: Pick) -> Result<&Face, PickError> {
    let face = match pick {
        Pick::Dominant => dominant(faces.iter().collect())?,
        Pick::Largest => {
            faces.iter().min_by_key(|face| std::cmp::Reverse(area(face))).ok_or(PickError::NoFace)?
        }
        Pick::Central => {
            let [x, y] = Bounds::of(picture).centre();
            let distance = |face: &Face| (face.bounds.centre()[0] - x).hypot(face.bounds.centre()[1] - y);
            faces.iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).ok_or(PickError::NoFace)?
        }
        Pick::At(wanted) => {
            let mostly_shared = |face: &&Face| {
                face.bounds.shared_area(&wanted) > 0.5 * area(face).min(wanted.size().area()) as f32
            };
            let inside: Vec<_> = faces.iter().filter(mostly_shared).collect();
            if inside.is_empty() && !faces.is_empty() {
                return Err(PickError::NoFaceAt {
                    wanted,
                    boxes: faces.iter().map(|face| face.bounds).collect(),
                });
            }
            // A box that is one face's own, as a refusal lists them, means that face whatever else it covers.
            match inside.iter().find(|face| face.bounds.overlap(&wanted) > 0.7) {
                Some(face) => face,
                None => dominant(inside)?,
            }
        }
    };
    if face.bounds.width < MIN_ENROLLED_WIDTH {
        return Err(PickError::TooSmall(face.bounds));
    }
    Ok(face)
}

fn dominant(mut faces: Vec<&Face>) -> Result<&Face, PickError> {
    faces.sort_by_key(|face| std::cmp::Reverse(area(face)));
    match faces[..] {
        [] => Err(PickError::NoFace),
        [first, second, ..] if area(first) / DOMINANCE < area(second) => {
            Err(PickError::Several(faces.iter().map(|face| face.bounds).collect()))
        }
        [first, ..] => Ok(first),
    }
}

fn area(face: &Face) -> usize {
    face.bounds.size().area()
}
