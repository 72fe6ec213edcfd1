//! Confirms a candidate and places its landmarks, on an upright view of it and on that view's mirror image.

use super::proposal::{self, Proposal};
use super::tone::brighten;
use super::yunet::YuNet;
use crate::vision::resize::resize;
use crate::vision::warp::{Purpose, Similarity, warp};
use crate::vision::{Bounds, Color, Layout, Picture, Size, layout};

/// A view's size, and the size of the face in it relative to the default chip.
struct View {
    size: Size,
    zoom: f32,
}

/// The smallest view that places landmarks as well as any larger one.
const USUAL: View = View { size: Size::new(96, 128), zoom: 0.85 };
/// For faces that are cropped tightly or badly lit, which the network knows better at this size.
const LARGER: View = View { size: Size::new(128, 160), zoom: 1.25 };

/// Proposals in a view that score less are ignored.
const HEARD: f32 = 0.4;
/// A candidate that has scored this much, but is not yet [`CERTAIN`], is looked at again.
const PLAUSIBLE: f32 = 0.6;
/// The least score of a face that is prominent: at least this share of the picture's shorter side.
const LIKELY: f32 = 0.7;
const PROMINENT: f32 = 0.125;
/// The least score of any other. Clutter has far more chances to resemble a small face than a large one.
const CERTAIN: f32 = 0.85;
/// A face under this share of the picture's shorter side must also be sharp when it is shrunk to a patch.
const SPECK: f32 = 0.03;
const PATCH: Size = Size::new(20, 26);
/// The ratio of second to first differences there: 1.4 for a sharp face, and this for one 15 pixels wide.
const SHARP: f32 = 0.72;

/// The face that `candidate` points to, if there is one.
pub(super) fn confirm(network: &YuNet, picture: &Picture, candidate: Proposal) -> Option<Proposal> {
    let better = |a: Proposal, b: Proposal| if b.score > a.score { b } else { a };
    // A glance dismisses most false candidates, and frames the others better than the search did.
    let glance = look(network, picture, &candidate, &USUAL, false);
    let first = glance.and_then(|glance| look(network, picture, &glance, &USUAL, true));
    let best = first.into_iter().fold(candidate, better);
    let doubtful = best.score >= PLAUSIBLE && first.is_none_or(|first| first.score < CERTAIN);
    let second = if doubtful { look(network, picture, &best, &LARGER, true) } else { None };
    let found = first.into_iter().chain(second).reduce(better)?;
    let prominent = found.size[0] >= PROMINENT * picture.size().short_side();
    (found.score >= if prominent { LIKELY } else { CERTAIN } && !is_blur(picture, &found)).then_some(found)
}

/// A large picture that is soft holds so many blobs that some pass for faces. A real face that small and
/// that blurred could not be identified anyway.
fn is_blur(picture: &Picture, found: &Proposal) -> bool {
    if !(2.0 * PATCH.width as f32..SPECK * picture.size().short_side()).contains(&found.size[0]) {
        return false;
    }
    let patch = resize(picture, found.face(picture.size()).bounds, PATCH);
    let (patch, width) = (patch.to_color(Color::Grey), PATCH.width as usize);
    let (mut slopes, mut bends) = (0.0, 0.0);
    for at in (width..PATCH.area() - width).filter(|at| (1..width - 1).contains(&(at % width))) {
        for step in [1, width] {
            let [before, here, after] = [at - step, at, at + step].map(|at| f32::from(patch.pixels()[at]));
            slopes += (after - here).powi(2);
            bends += (after - 2.0 * here + before).powi(2);
        }
    }
    bends < SHARP * slopes
}

/// The candidate as the network sees it in `view`, and if `mirror` is set, in its mirror image too.
fn look(
    network: &YuNet,
    picture: &Picture,
    candidate: &Proposal,
    view: &View,
    mirror: bool,
) -> Option<Proposal> {
    let View { size, zoom } = *view;
    let to_picture = Similarity::fit(&candidate.landmarks, &layout::places(size, zoom)).inverse();
    let mut view = warp(picture, to_picture, size, picture.color(), Purpose::Detection);
    let Size { width, height } = Layout::DETECT.size.scaled(zoom);
    brighten(&mut view, Bounds { x: (size.width - width) / 2, y: (size.height - height) / 2, width, height });

    let matching = |found: Proposal| {
        Some(found.moved(to_picture.scale(), |at| to_picture.apply(at)))
            .filter(|found| found.is_same_face(candidate))
    };
    let direct: Vec<_> = network.propose(&view, 0, HEARD).into_iter().filter_map(matching).collect();
    if direct.is_empty() {
        return None;
    }
    if !mirror {
        return Some(Proposal::mean(&direct));
    }
    let mirrored = network.propose(&view.mirrored(), 0, HEARD);
    let mirrored: Vec<_> =
        mirrored.iter().map(|found| found.mirrored(size.width)).filter_map(matching).collect();
    // A face is one in the mirror too, and lettering that resembles one seldom is.
    let score = (proposal::best_score(&direct) + proposal::best_score(&mirrored)) / 2.0;
    Some(Proposal { score, ..Proposal::mean(&[direct, mirrored].concat()) })
}
