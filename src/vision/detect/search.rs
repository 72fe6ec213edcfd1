//! Looks for candidates of every size. The network finds faces of about 18 to 200 pixels, so it is shown
//! the picture at a few sizes, in tiles that bound the memory.

use super::proposal::Proposal;
use super::tone::brighten;
use super::yunet::YuNet;
use super::{PARALLEL, in_parts};
use crate::vision::resize::resize;
use crate::vision::{Bounds, Color, Picture, Size};

/// The lowest resolution that finds 24-pixel faces as often as one plain pass at full size does.
const FIRST_SCALE: f32 = 0.85;
/// Each level has this share of the previous one's sides.
const LEVEL_STEP: f32 = 0.25;
/// Levels follow while the shorter side is longer than this. Beyond it, the overview finds what they would.
const LAST_SIDE: f32 = 512.0;
/// The longest side of the part of a level that a tile answers for.
const TILE: f32 = 1536.0;
/// What a tile sees beyond that, so that it holds the whole of any face that the next level would miss.
const CONTEXT: f32 = 64.0;
/// The overview's shorter side, and the black around it.
const OVERVIEW_SIDE: f32 = 80.0;
const OVERVIEW_MARGIN: usize = 8;
/// The least score of a candidate, and of one at the ends of the network's range, where scores are low.
const CANDIDATE: f32 = 0.4;
const FAINT: f32 = 0.04;

pub(super) fn search(network: &YuNet, picture: &Picture) -> Vec<Proposal> {
    let mut scale = first_scale(picture.size());
    let mut proposals = scan(network, picture, scale, Level::First);
    // Later levels are made from a reduced copy, so that a large picture is not read again for each.
    let mut reduced: Option<Picture> = None;
    while picture.size().short_side() * scale > LAST_SIDE {
        scale *= LEVEL_STEP;
        let level = reduced.as_ref().unwrap_or(picture).resize(picture.size().scaled(scale));
        proposals.extend(carried(
            scan(network, &level, 1.0, Level::Later),
            level.size(),
            Bounds::of(picture.size()),
        ));
        reduced = Some(level);
    }
    let source = reduced.as_ref().unwrap_or(picture);
    let overview = scan(network, source, overview_scale(source.size()), Level::Overview);
    proposals.extend(carried(overview, source.size(), Bounds::of(picture.size())));
    proposals
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    /// Holds the smallest faces.
    First,
    Later,
    /// For a face that fills the picture, as in a tight crop: small, brightened and with a margin.
    Overview,
}

impl Level {
    fn is_candidate(self, found: &Proposal) -> bool {
        let at_end_of_range = match self {
            Self::First => (13.0..32.0).contains(&found.size[0]),
            Self::Later => false,
            Self::Overview => found.size[0] > 0.6 * OVERVIEW_SIDE,
        };
        found.score >= if at_end_of_range { FAINT } else { CANDIDATE }
    }
}

fn first_scale(size: Size) -> f32 {
    // A small picture costs little as it is.
    if size.area() <= 320 * 320 { 1.0 } else { FIRST_SCALE }
}

fn overview_scale(size: Size) -> f32 {
    // A thin strip is no crop of a face, and is not enlarged.
    (OVERVIEW_SIDE / size.short_side())
        .min((4.0 * OVERVIEW_SIDE / size.width.max(size.height) as f32).max(1.0))
}

/// The proposals in `picture` when it is seen at `scale`.
fn scan(network: &YuNet, picture: &Picture, scale: f32, level: Level) -> Vec<Proposal> {
    let found = in_parts(&tiles(picture.size(), scale), 1, |&(core, region)| {
        let mut tile = resize(picture, region, region.size().scaled(scale));
        let size = tile.size();
        let mut margin = 0;
        if level == Level::Overview {
            brighten(&mut tile, Bounds::of(size));
            margin = OVERVIEW_MARGIN;
        }
        let mut proposals = network.propose(&tile, margin, FAINT);
        proposals.retain(|found| level.is_candidate(found));
        let owned = |found: &Proposal| {
            let pixel = Bounds::clipped(found.centre, found.centre, picture.size());
            // Slack lets both tiles keep a face on their border, where each might place it in the other.
            let slack = found.size[0] / 2.0;
            let near = |at: u32, from: u32, length: u32| {
                (from as f32 - slack..(from + length) as f32 + slack).contains(&(at as f32))
            };
            near(pixel.x, core.x, core.width) && near(pixel.y, core.y, core.height)
        };
        carried(proposals, size, region).filter(owned).collect::<Vec<_>>()
    });
    found.concat()
}

/// Proposals in a picture of `size` that shows `region` of another, in the other's pixels.
fn carried(proposals: Vec<Proposal>, size: Size, region: Bounds) -> impl Iterator<Item = Proposal> {
    let zoom = [region.width as f32 / size.width as f32, region.height as f32 / size.height as f32];
    let corner = [region.x as f32, region.y as f32];
    let place = move |at: [f32; 2]| [0, 1].map(|axis| (at[axis] + 0.5) * zoom[axis] - 0.5 + corner[axis]);
    proposals.into_iter().map(move |found| found.moved(zoom[0], place))
}

/// Equal parts of a picture, each with the region that its tile shows.
fn tiles(size: Size, scale: f32) -> Vec<(Bounds, Bounds)> {
    let [across, down] =
        [size.width, size.height].map(|side| (side as f32 * scale / TILE).ceil().max(1.0) as usize);
    let step = [size.width as f32 / across as f32, size.height as f32 / down as f32];
    let tile = |index: usize| {
        let at = [index % across, index / across];
        let edge =
            |side: usize, margin: f32| [0, 1].map(|axis| (at[axis] + side) as f32 * step[axis] + margin);
        let part = |margin: f32| Bounds::clipped(edge(0, -margin), edge(1, margin), size);
        (part(0.0), part(CONTEXT / scale))
    };
    (0..across * down).map(tile).collect()
}

/// An upper bound on the bytes that a search holds at once.
pub(super) fn memory(size: Size, color: Color) -> usize {
    /// For a pixel of a tile: the features at the three strides take 7 bytes, and its proposals the rest.
    const PER_PIXEL: usize = 9;
    /// For a column of a tile: the rows that the units keep.
    const PER_COLUMN: usize = 1024;
    let scale = first_scale(size);
    let tiles = tiles(size, scale);
    let tile = |(_, region): &(Bounds, Bounds)| {
        let Size { width, height } = region.size().scaled(scale);
        // With the overview's margin, and padding to the network's stride.
        Size::new(width + 64, height + 64).area() * (PER_PIXEL + color.channels())
            + width as usize * PER_COLUMN
    };
    let reduced = size.scaled(scale * LEVEL_STEP).area() * color.channels();
    let proposals = size.area() / 2;
    tiles.iter().map(tile).max().unwrap_or(0) * tiles.len().min(PARALLEL) + reduced + proposals
}
