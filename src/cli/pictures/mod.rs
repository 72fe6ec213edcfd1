//! The pictures that commands draw: sheets of faces, annotated photos and charts.

mod canvas;
mod plot;

use anyhow::{Result, ensure};

use self::canvas::{Anchor, INK, MUTED, WHITE, text_width};
pub use self::canvas::{BLUE, Canvas, ORANGE};
pub use self::plot::{Axis, Plot};
use super::model::{LOSSES, components_for};
use super::values::show_number;
use crate::proto::{self, Decision, IdentifiedFace, Model};
use crate::vision::{Color, Picture, Size};

/// A PNG from the daemon. Unlike a user's picture, it may well be blank or tiny.
pub fn read(png: &[u8]) -> Result<Picture> {
    let image = image::load_from_memory_with_format(png, image::ImageFormat::Png)?;
    let size = Size::new(image.width(), image.height());
    Ok(match image.color().has_color() {
        true => Picture::new(size, Color::Rgb, image.into_rgb8().into_raw())?,
        false => Picture::new(size, Color::Grey, image.into_luma8().into_raw())?,
    })
}

/// Scaled so that its longer side lies in this range.
fn fit(picture: &Picture, least: u32, most: u32) -> Picture {
    let Size { width, height } = picture.size();
    let longer = width.max(height);
    let scale = |side: u32| {
        (u64::from(side) * u64::from(longer.clamp(least, most)) / u64::from(longer)).max(1) as u32
    };
    picture.resize(Size::new(scale(width), scale(height)))
}

pub fn thumbnail(picture: &Picture) -> Picture {
    fit(picture, 112, 160)
}

/// `face - mean`, with mid-grey for no difference and the largest difference at black or white.
pub fn difference(face: &Picture, mean: &Picture) -> Result<Picture> {
    ensure!(face.pixels().len() == mean.pixels().len(), "the chip and the mean face differ in size");
    let differences =
        || face.pixels().iter().zip(mean.pixels()).map(|(&face, &mean)| f32::from(face) - f32::from(mean));
    let largest = differences().fold(1.0, |largest: f32, difference| largest.max(difference.abs()));
    let pixels =
        differences().map(|difference| (127.5 + 127.5 * difference / largest).round() as u8).collect();
    Ok(Picture::new(face.size(), face.color(), pixels)?)
}

pub struct Tile {
    pub picture: Picture,
    pub caption: Vec<String>,
}

/// Pictures of one size in rows, each above its caption.
pub fn sheet(title: &str, tiles: &[Tile], columns: usize) -> Canvas {
    const GAP: u32 = 14;
    const HEAD: u32 = 54;
    const LINE: u32 = 19;
    const TEXT: f32 = 15.0;
    let pictures: Vec<_> = tiles.iter().map(|tile| fit(&tile.picture, 112, 320)).collect();
    let size = pictures.first().map_or(Size::new(1, 1), Picture::size);
    let captions = tiles.iter().flat_map(|tile| &tile.caption);
    let width = captions.map(|line| text_width(line, TEXT).ceil() as u32).fold(size.width, u32::max) + GAP;
    let height =
        size.height + LINE * tiles.iter().map(|tile| tile.caption.len() as u32).max().unwrap_or(0) + GAP;
    let across = (width * columns as u32).max(text_width(title, 20.0) as u32 + GAP) + GAP;
    let mut canvas = Canvas::new(Size::new(across, HEAD + height * tiles.len().div_ceil(columns) as u32));
    canvas.text(title, [GAP as f32, HEAD as f32 / 2.0], Anchor::Left, 20.0, INK);
    for (index, (tile, picture)) in tiles.iter().zip(&pictures).enumerate() {
        let middle = GAP / 2 + width * (index % columns) as u32 + width / 2;
        let top = HEAD + height * (index / columns) as u32;
        canvas.picture(picture, [middle - size.width / 2, top]);
        for (line, text) in (0..).zip(&tile.caption) {
            let y = top + size.height + LINE * line + LINE * 2 / 3;
            canvas.text(
                text,
                [middle as f32, y as f32],
                Anchor::Middle,
                TEXT,
                if line == 0 { INK } else { MUTED },
            );
        }
    }
    canvas
}

/// The cumulative share of the variance, with the losses that `model show` lists.
pub fn variance(model: &Model) -> Canvas {
    let x = Axis::linear("Eigenfaces", model.loss.len() as f64, 1.0);
    let mut plot = Plot::new("Cumulative variance", x, Axis::share("Share of the variance kept", 1.0));
    let point =
        |count: usize| [count as f64, count.checked_sub(1).map_or(0.0, |last| 1.0 - model.loss[last])];
    let kept = model.loss.len().min(model.components as usize);
    if kept < model.loss.len() {
        plot.curve((kept..=model.loss.len()).map(point), MUTED);
        plot.legend("left out", MUTED);
    }
    plot.curve((0..=kept).map(point), BLUE);
    plot.legend(&format!("the model's {kept}"), BLUE);
    let mut marks: Vec<_> =
        LOSSES.iter().rev().filter_map(|&loss| Some((components_for(model, loss)?, loss))).collect();
    marks.dedup_by_key(|(count, _)| *count);
    for (count, loss) in marks {
        plot.mark(point(count as usize), &format!("{}% loss: {count}", loss * 100.0), INK);
    }
    plot.finish()
}

/// The picture with a box and a name for each face. Under `whole` framing the box is the picture's edge.
pub fn annotate(picture: &Picture, faces: &[IdentifiedFace]) -> Canvas {
    // A crop is too small to hold a label.
    let enlarged = faces.iter().any(|face| face.r#box.is_none()).then(|| fit(picture, 336, u32::MAX));
    let picture = enlarged.as_ref().unwrap_or(picture);
    let Size { width, height } = picture.size();
    let mut canvas = Canvas::new(picture.size());
    canvas.picture(picture, [0, 0]);
    let least_text = (width.max(height) as f32 / 90.0).max(14.0);
    // The largest face comes last, so that its label stays on top.
    for face in faces.iter().rev() {
        let bounds = face.r#box.unwrap_or(proto::Box { x: 0, y: 0, width, height });
        let (left, top) = (bounds.x as f32, bounds.y as f32);
        let (right, bottom) = (left + bounds.width as f32, top + bounds.height as f32);
        let distance = face.candidates.iter().find(|candidate| candidate.person == face.person);
        let (label, color) = match (face.decision(), distance) {
            (Decision::Match, Some(matched)) => {
                (format!("{}  {}", face.person, show_number(matched.distance)), BLUE)
            }
            (Decision::NotAFace, _) => ("not a face".to_owned(), MUTED),
            _ => ("unknown".to_owned(), ORANGE),
        };
        let text = ((right - left) / 12.0).max(least_text);
        let (edge, pad) = ((text / 7.0).round(), text / 4.0);
        for [from, to] in [
            [[left, top], [right, top + edge]],
            [[left, bottom - edge], [right, bottom]],
            [[left, top], [left + edge, bottom]],
            [[right - edge, top], [right, bottom]],
        ] {
            canvas.rectangle(from, to, color, 1.0);
        }
        let (long, high) = (text_width(&label, text) + 2.0 * pad, text + pad);
        let (x, y) = (left.min(width as f32 - long).max(0.0), bottom.min(height as f32 - high));
        canvas.rectangle([x, y], [x + long, y + high], color, 1.0);
        canvas.text(&label, [x + pad, y + high / 2.0], Anchor::Left, text, WHITE);
    }
    canvas
}
