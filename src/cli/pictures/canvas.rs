//! A surface for lines, text and pictures, in pixels from its top left corner.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, ScaleFont};
use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;
use tiny_skia::{LineJoin, Paint, PathBuilder, Pixmap, Rect, Stroke, Transform};

use crate::cli::output::escape;
use crate::vision::{Color, Picture, Size};

pub type Rgb = [u8; 3];
pub type Point = [f32; 2];

pub const WHITE: Rgb = [255, 255, 255];
pub const INK: Rgb = [32, 36, 44];
pub const MUTED: Rgb = [104, 112, 124];
pub const FAINT: Rgb = [228, 231, 236];
// Blue and orange stay apart for colour-blind readers.
pub const BLUE: Rgb = [0, 104, 190];
pub const ORANGE: Rgb = [204, 85, 0];

static FONT: LazyLock<FontRef> =
    LazyLock::new(|| FontRef::try_from_slice(dejavu::sans::regular()).expect("the built-in font is valid"));

/// Which end of a text, or its middle, lies at the given point.
#[derive(Clone, Copy)]
pub enum Anchor {
    Left,
    Middle,
    Right,
}

/// Always opaque.
pub struct Canvas(Pixmap);

impl Canvas {
    pub fn new(size: Size) -> Self {
        let mut pixmap = Pixmap::new(size.width, size.height).expect("a canvas has a size");
        pixmap.fill(tiny_skia::Color::WHITE);
        Self(pixmap)
    }

    pub fn picture(&mut self, picture: &Picture, [left, top]: [u32; 2]) {
        let (stride, width) = (self.0.width() as usize, picture.size().width as usize);
        let targets = self.0.data_mut().as_chunks_mut::<4>().0.chunks_mut(stride).skip(top as usize);
        for (target, row) in targets.zip(picture.to_color(Color::Rgb).pixels().as_chunks().0.chunks(width)) {
            for (target, &[r, g, b]) in target.iter_mut().skip(left as usize).zip(row) {
                *target = [r, g, b, 255];
            }
        }
    }

    pub fn rectangle(&mut self, [left, top]: Point, [right, bottom]: Point, color: Rgb, opacity: f32) {
        if let Some(rectangle) = Rect::from_ltrb(left.round(), top.round(), right.round(), bottom.round()) {
            let paint = Paint { anti_alias: false, ..paint(color, opacity) };
            self.0.fill_rect(rectangle, &paint, Transform::identity(), None);
        }
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = Point>, color: Rgb, width: f32) {
        let mut path = PathBuilder::new();
        for [x, y] in points {
            if path.is_empty() { path.move_to(x, y) } else { path.line_to(x, y) }
        }
        if let Some(path) = path.finish() {
            let stroke = Stroke { width, line_join: LineJoin::Round, ..Stroke::default() };
            self.0.stroke_path(&path, &paint(color, 1.0), &stroke, Transform::identity(), None);
        }
    }

    pub fn dot(&mut self, [x, y]: Point, radius: f32, color: Rgb) {
        if let Some(path) = PathBuilder::from_circle(x, y, radius) {
            self.0.fill_path(&path, &paint(color, 1.0), Default::default(), Transform::identity(), None);
        }
    }

    /// One line of text, `height` pixels high and centred on `y`.
    pub fn text(&mut self, text: &str, [x, y]: Point, anchor: Anchor, height: f32, color: Rgb) {
        let font = FONT.as_scaled(height);
        let mut pen = (x - text_width(text, height) * anchor as u8 as f32 / 2.0).round();
        let baseline = (y + (font.ascent() + font.descent()) / 2.0).round();
        let (width, rows) = (self.0.width() as i64, self.0.height() as i64);
        let pixels = self.0.data_mut().as_chunks_mut::<4>().0;
        for character in escape(text).chars() {
            let glyph = font.glyph_id(character).with_scale_and_position(height, (pen, baseline));
            pen += font.h_advance(glyph.id);
            let Some(outline) = font.outline_glyph(glyph) else { continue };
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, coverage| {
                let (x, y) = (corner.x as i64 + i64::from(x), corner.y as i64 + i64::from(y));
                if (0..width).contains(&x) && (0..rows).contains(&y) {
                    for (channel, ink) in pixels[(y * width + x) as usize].iter_mut().zip(color) {
                        *channel = (*channel as f32 + (ink as f32 - *channel as f32) * coverage.min(1.0))
                            .round() as u8;
                    }
                }
            });
        }
    }

    fn rgb(&self) -> Vec<u8> {
        self.0.data().as_chunks().0.iter().map(|&[r, g, b, _]| [r, g, b]).collect::<Vec<_>>().into_flattened()
    }

    pub fn to_png(&self) -> Vec<u8> {
        let size = Size::new(self.0.width(), self.0.height());
        Picture::new(size, Color::Rgb, self.rgb()).expect("there are three values for each pixel").to_png()
    }

    pub fn to_jpeg(&self) -> image::ImageResult<Vec<u8>> {
        let (mut jpeg, width, height) = (Vec::new(), self.0.width(), self.0.height());
        JpegEncoder::new_with_quality(&mut jpeg, 90).encode(
            &self.rgb(),
            width,
            height,
            ExtendedColorType::Rgb8,
        )?;
        Ok(jpeg)
    }
}

pub fn text_width(text: &str, height: f32) -> f32 {
    let font = FONT.as_scaled(height);
    escape(text).chars().map(|character| font.h_advance(font.glyph_id(character))).sum()
}

fn paint([r, g, b]: Rgb, opacity: f32) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(r, g, b, (255.0 * opacity) as u8);
    paint
}
