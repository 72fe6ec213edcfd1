//! A chart with two axes, a grid and a legend. Its methods take points in the data's own units.

use super::canvas::{Anchor, Canvas, FAINT, INK, MUTED, Point, Rgb, WHITE, text_width};
use crate::vision::Size;

const SIZE: Size = Size::new(880, 540);
/// The edges of the area that holds the data.
const LEFT: f32 = 72.0;
const RIGHT: f32 = 846.0;
const TOP: f32 = 84.0;
const BOTTOM: f32 = 476.0;
const TEXT: f32 = 16.0;

pub struct Axis {
    name: &'static str,
    /// In rising order; the first and the last are the axis's ends.
    ticks: Vec<f64>,
    logarithmic: bool,
    is_share: bool,
}

impl Axis {
    /// From 0 to a round number that is at least `most`, in steps of at least `least_step`.
    pub fn linear(name: &'static str, most: f64, least_step: f64) -> Self {
        let rough = (most / 8.0).max(least_step).max(1e-9);
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|digit| digit * power)
            .find(|&step| step >= rough)
            .unwrap_or(10.0 * power);
        let steps = (most / step - 1e-9).ceil().max(1.0) as u32;
        Self {
            name,
            ticks: (0..=steps).map(|tick| f64::from(tick) * step).collect(),
            logarithmic: false,
            is_share: false,
        }
    }

    /// As [`Self::linear`], labelled in percent.
    pub fn share(name: &'static str, most: f64) -> Self {
        Self { is_share: true, ..Self::linear(name, most, 0.01) }
    }

    /// From 0.1% to 100%, in powers of ten.
    pub fn rare_share(name: &'static str) -> Self {
        Self { name, ticks: vec![0.001, 0.01, 0.1, 1.0], logarithmic: true, is_share: true }
    }

    /// From 0 at one end to 1 at the other. What lies beyond an end is drawn at it.
    fn place(&self, value: f64) -> f32 {
        let (least, most) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        let scale = |value: f64| if self.logarithmic { value.ln() } else { value };
        ((scale(value.clamp(least, most)) - scale(least)) / (scale(most) - scale(least))) as f32
    }

    fn label(&self, tick: f64) -> String {
        if self.is_share { format!("{}%", (100.0 * tick) as f32) } else { (tick as f32).to_string() }
    }
}

pub struct Plot {
    canvas: Canvas,
    x: Axis,
    y: Axis,
    /// Where the next entry of the legend ends.
    legend: f32,
}

impl Plot {
    pub fn new(title: &str, x: Axis, y: Axis) -> Self {
        let mut canvas = Canvas::new(SIZE);
        canvas.text(title, [20.0, 28.0], Anchor::Left, 22.0, INK);
        canvas.text(y.name, [20.0, TOP - 24.0], Anchor::Left, TEXT, MUTED);
        canvas.text(x.name, [(LEFT + RIGHT) / 2.0, BOTTOM + 44.0], Anchor::Middle, TEXT, MUTED);
        for &tick in &x.ticks {
            let at = (LEFT + (RIGHT - LEFT) * x.place(tick)).round();
            canvas.rectangle([at, TOP], [at + 1.0, BOTTOM], FAINT, 1.0);
            canvas.text(&x.label(tick), [at, BOTTOM + 18.0], Anchor::Middle, TEXT, MUTED);
        }
        for &tick in &y.ticks {
            let at = (BOTTOM + (TOP - BOTTOM) * y.place(tick)).round();
            canvas.rectangle([LEFT, at], [RIGHT, at + 1.0], FAINT, 1.0);
            canvas.text(&y.label(tick), [LEFT - 10.0, at], Anchor::Right, TEXT, MUTED);
        }
        Self { canvas, x, y, legend: RIGHT }
    }

    fn at(&self, [x, y]: [f64; 2]) -> Point {
        [LEFT + (RIGHT - LEFT) * self.x.place(x), BOTTOM + (TOP - BOTTOM) * self.y.place(y)]
    }

    pub fn curve(&mut self, points: impl IntoIterator<Item = [f64; 2]>, color: Rgb) {
        let points: Vec<_> = points.into_iter().map(|point| self.at(point)).collect();
        self.canvas.line(points, color, 2.5);
    }

    pub fn bar(&mut self, [from, to]: [f64; 2], height: f64, color: Rgb) {
        let (top_left, [right, bottom]) = (self.at([from, height]), self.at([to, 0.0]));
        self.canvas.rectangle(top_left, [right - 1.0, bottom], color, 0.6);
    }

    /// A vertical line, named at its top.
    pub fn rule(&mut self, x: f64, name: &str) {
        let [x, _] = self.at([x, 0.0]);
        self.canvas.line([[x, TOP], [x, BOTTOM]], INK, 1.5);
        self.label(name, [x, TOP + 14.0], INK);
    }

    /// A point, named below it.
    pub fn mark(&mut self, point: [f64; 2], name: &str, color: Rgb) {
        let [x, y] = self.at(point);
        self.canvas.dot([x, y], 6.5, WHITE);
        self.canvas.dot([x, y], 5.0, color);
        self.label(name, [x, (y + 15.0).min(BOTTOM - 14.0)], color);
    }

    /// To the right of the point, where there is room.
    fn label(&mut self, text: &str, [x, y]: Point, color: Rgb) {
        let fits = x + 12.0 + text_width(text, TEXT) < SIZE.width as f32;
        let (x, anchor) = if fits { (x + 8.0, Anchor::Left) } else { (x - 8.0, Anchor::Right) };
        self.canvas.text(text, [x, y], anchor, TEXT, color);
    }

    /// Entries are added from the right.
    pub fn legend(&mut self, name: &str, color: Rgb) {
        self.canvas.text(name, [self.legend, TOP - 24.0], Anchor::Right, TEXT, INK);
        self.legend -= text_width(name, TEXT) + 12.0;
        self.canvas.dot([self.legend, TOP - 24.0], 6.0, color);
        self.legend -= 26.0;
    }

    pub fn finish(self) -> Canvas {
        self.canvas
    }
}
