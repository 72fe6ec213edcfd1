//! Drawn faces of people who do not exist, for the demo, the examples and the tests.
//!
//! Takes two numbers and gives a grey picture, the same each time. The person decides the shapes, the hair,
//! the pose and the pencil strokes; the shot decides the light, a small shift and the expression.

use std::f32::consts::PI;

use fastrand::Rng;

use crate::vision::{Color, Picture, Size};

pub const SIZE: Size = Size::new(92, 112);

/// One picture of one person.
pub fn face(person: u64, shot: u64) -> Picture {
    let looks = Looks::draw(&mut Rng::with_seed(hash(person, 0)));
    let mut rng = Rng::with_seed(hash(hash(person, 1), shot));
    let shot = Shot::draw(&mut rng);
    let (sin, cos) = (looks.tilt + shot.tilt).sin_cos();
    let mut pixels = Vec::with_capacity(SIZE.area());
    for (row, column) in (0..SIZE.height).flat_map(|row| (0..SIZE.width).map(move |column| (row, column))) {
        let (x, y) = (column as f32 - 45.5 - shot.shift[0], row as f32 - 57.0 - shot.shift[1]);
        let (across, down) = (x * cos + y * sin - looks.centre[0], y * cos - x * sin - looks.centre[1]);
        let tone = looks.paint(across / looks.zoom, down / looks.zoom, &shot);
        let light = shot.exposure * (1.0 + shot.light[0] * x / 46.0 + shot.light[1] * y / 56.0);
        pixels.push((255.0 * tone * light + rng.f32()) as u8);
    }
    Picture::new(SIZE, Color::Grey, pixels).expect("there is one value for each pixel")
}

/// What changes between pictures of one person.
struct Shot {
    shift: [f32; 2],
    tilt: f32,
    exposure: f32,
    light: [f32; 2],
    smile: f32,
    gaze: f32,
}

impl Shot {
    fn draw(rng: &mut Rng) -> Self {
        let mut within = |limit: f32| limit * (2.0 * rng.f32() - 1.0);
        Self {
            shift: [within(1.2), within(1.2)],
            tilt: within(0.025),
            exposure: 0.95 + within(0.1),
            light: [within(0.25), within(0.1)],
            smile: within(1.0),
            gaze: within(0.7),
        }
    }
}

/// What a person keeps. Lengths are pixels from the picture's centre, y downwards; tones run from 0 to 1.
/// Each `[f32; 2]` is a pair of half-widths or a place.
struct Looks {
    seed: u64,
    centre: [f32; 2],
    zoom: f32,
    tilt: f32,
    turn: f32,
    skin: f32,
    head: [f32; 2],
    jaw: f32,
    hair: f32,
    hair_length: f32,
    hairline: f32,
    parting: f32,
    eye_at: [f32; 2],
    eye: [f32; 2],
    eye_slant: f32,
    brow_lift: f32,
    brow: [f32; 2],
    brow_slant: f32,
    nose_tip: f32,
    nose_width: f32,
    mouth_at: f32,
    mouth: [f32; 2],
    smile: f32,
    glasses: Option<f32>,
    beard: f32,
    shirt: f32,
    grain: f32,
    spacing: f32,
}

impl Looks {
    fn draw(rng: &mut Rng) -> Self {
        let seed = rng.u64(..);
        let mut between = |low: f32, high: f32| low + (high - low) * rng.f32();
        let hair_length = between(-45.0, 55.0).max(-8.0);
        let nose_tip = between(10.0, 17.0);
        Self {
            seed,
            centre: [between(-3.0, 3.0), between(-5.0, 5.0)],
            zoom: between(0.88, 1.16),
            tilt: between(-0.14, 0.14),
            turn: between(-5.0, 5.0),
            skin: between(0.54, 0.82),
            head: [between(30.0, 37.0), between(44.0, 50.0)],
            jaw: between(0.04, 0.3),
            hair: between(0.28, 0.56).powi(2),
            hair_length,
            hairline: between(-38.0, -26.0),
            parting: between(-20.0, 20.0),
            eye_at: [between(12.5, 17.0), between(-9.0, -2.0)],
            eye: [between(5.4, 7.2), between(2.6, 3.7)],
            eye_slant: between(-0.15, 0.1),
            brow_lift: between(6.5, 10.5),
            brow: [between(6.5, 9.5), between(1.0, 2.3)],
            brow_slant: between(-0.15, 0.2),
            nose_tip,
            nose_width: between(4.2, 7.5),
            mouth_at: nose_tip + between(10.5, 14.0),
            mouth: [between(9.0, 13.5), between(2.2, 4.0)],
            smile: between(1.0, 2.6),
            glasses: Some(between(5.5, 8.0)).filter(|_| between(0.0, 1.0) < 0.3),
            beard: if hair_length < 5.0 && between(0.0, 1.0) < 0.45 { between(0.35, 0.85) } else { 0.0 },
            shirt: between(0.15, 0.8),
            grain: between(0.0, PI),
            spacing: between(4.5, 7.0),
        }
    }

    /// The tone at a point, painted from the back to the front.
    fn paint(&self, x: f32, y: f32, shot: &Shot) -> f32 {
        let [width, height] = self.head;
        let side = x.abs();
        let strands = self.noise(0, (x - self.parting).atan2(y + 62.0) * 26.0, y / 22.0);
        let hair = self.hair * (1.0 + 0.4 * strands);

        let mut tone = if self.skin > 0.7 { 0.46 } else { 0.7 } - y / 700.0;
        let mane = ellipse(x, (y + 8.0).min(0.3 * (y + 8.0)), [width + 6.0, 46.0]);
        cover(&mut tone, hair, mane * edge((self.hair_length + 3.0 * strands - y) / 4.0));
        cover(&mut tone, self.shirt, ellipse(x, y - 70.0, [54.0, 26.0]));
        let neck = ellipse(x, y - 36.0, [width * 0.55, 23.0]);
        cover(&mut tone, self.skin * 0.68, neck);
        cover(
            &mut tone,
            self.skin * 0.8,
            ellipse(side - width, y - 2.0, [4.0, 8.5]) * edge(-self.hair_length),
        );

        let width = width * (1.0 - self.jaw * (y.max(0.0) / height).powi(2));
        let head = ellipse(x, y, [width, height]);
        if head > 0.0 {
            let rim = (x / width).powi(2) + (y / height).powi(2);
            let across = x / width;
            let x = x - self.turn * (1.0 - across * across);
            let mut face = self.skin_at(x, y) * (1.0 - 0.3 * rim * rim);
            let whiskers = edge((y - self.nose_tip - 4.0 + 0.012 * x * x) / 5.0);
            cover(&mut face, hair + 0.05 * self.noise(1, x / 1.3, y / 2.5), self.beard * whiskers);
            self.paint_eye(&mut face, x, y, shot);
            self.paint_mouth(&mut face, x, y, shot);
            let fringe = self.hairline + 0.2 * (x - self.parting).abs() + 14.0 * across.powi(4);
            cover(&mut face, hair, edge((fringe + 1.5 * strands - y) / 2.0));
            cover(&mut tone, face, head);
        }
        // Bold strokes round the face keep apart people whose shapes happen to be alike.
        tone * (1.0 + (0.24 - 0.21 * head.max(neck)) * self.strokes(side, y))
    }

    /// Pencil strokes from -1 to 1, which turn across the picture in a way that is the person's own.
    fn strokes(&self, x: f32, y: f32) -> f32 {
        let turn = PI * self.noise(2, x / 80.0, y / 80.0) + self.grain;
        let wobble = 0.5 * self.noise(3, x / 9.0, y / 9.0);
        let hatch = |angle: f32| {
            let (sin, cos) = angle.sin_cos();
            let phase = (x * cos + y * sin) / self.spacing;
            (2.0 * PI * phase + wobble).sin() * (turn - angle).cos().powi(10)
        };
        [0.0, 0.25, 0.5, 0.75].map(|part| hatch(self.grain + PI * part)).iter().sum()
    }

    /// The skin, with its marks and the shadows of the eye sockets and the nose.
    fn skin_at(&self, x: f32, y: f32) -> f32 {
        let (side, below_tip) = (x.abs(), y - self.nose_tip);
        let relief = 0.08 * self.noise(4, x / 9.0, y / 9.0)
            - 0.2 * glow(side - self.eye_at[0], y - self.eye_at[1] + 1.5, [12.0, 8.0])
            - 0.17 * glow(side - self.nose_width * (1.05 + below_tip / 36.0), below_tip + 5.0, [3.2, 14.0])
            + 0.1 * glow(x, below_tip + 6.0, [4.0, 12.0])
            - 0.25 * glow(x, below_tip - 2.5, [self.nose_width + 3.0, 3.0])
            - 0.45 * glow(side - self.nose_width * 0.62, below_tip - 1.0, [2.8, 1.9])
            - 0.14 * glow(x, y - self.mouth_at - self.mouth[1] - 4.0, [10.0, 3.5]);
        self.skin * (1.0 + relief)
    }

    fn paint_eye(&self, tone: &mut f32, x: f32, y: f32, shot: &Shot) {
        let (across, down) = (x.abs() - self.eye_at[0], y - self.eye_at[1]);
        let arch = down + self.brow_lift - self.brow_slant * across - 0.035 * across * across;
        cover(tone, self.hair * 0.8, 0.9 * ellipse(across - 0.5, arch + 0.3 * shot.smile, self.brow));

        let lid = down - self.eye_slant * across;
        cover(tone, 0.1, 0.85 * ellipse(across, lid + 0.8, [self.eye[0] + 0.7, self.eye[1] + 0.2]));
        let (mut eye, look) = (0.86, across - shot.gaze * x.signum());
        cover(&mut eye, self.hair, ellipse(look, down + 0.3, [3.1, 3.1]));
        cover(&mut eye, 0.03, ellipse(look, down + 0.3, [1.5, 1.5]));
        cover(&mut eye, 0.95, glow(look * x.signum() + 1.0, down + 1.2, [1.3, 1.3]));
        cover(tone, eye, ellipse(across, lid - 0.2, [self.eye[0], self.eye[1] - 0.3]));

        if let Some(height) = self.glasses {
            let width = self.eye_at[0] - 3.0;
            let lens = ellipse(across, down - 0.5, [width, height]);
            let frame = ellipse(across, down - 0.5, [width + 1.2, height + 1.2]) - lens;
            let bar = edge(1.1 - (down + 1.5).abs()) * edge(across.abs() - width);
            cover(tone, 0.12, 0.85 * frame.max(bar));
        }
    }

    fn paint_mouth(&self, tone: &mut f32, x: f32, y: f32, shot: &Shot) {
        let width = self.mouth[0] + 0.5 * shot.smile;
        let down = y - self.mouth_at + (self.smile + shot.smile) * ((x / width).powi(2) - 0.4);
        let lip = self.skin * if down < 0.0 { 0.58 } else { 0.72 };
        cover(tone, lip, ellipse(x, down - 0.4, [width - 0.5, self.mouth[1]]));
        cover(tone, 0.13, 0.85 * ellipse(x, down, [width + 0.5, 0.8]));
    }

    /// Smooth noise from -1 to 1 with features one unit apart, different for each person and `layer`.
    fn noise(&self, layer: u64, x: f32, y: f32) -> f32 {
        let (left, top) = (x.floor(), y.floor());
        let at = |right: i64, down: i64| {
            let cell = ((left as i64 + right) << 32) ^ ((top as i64 + down) << 8);
            (hash(self.seed ^ layer, cell as u64) >> 40) as f32 / (1 << 23) as f32 - 1.0
        };
        let blend = |a: f32, b: f32, t: f32| a + (b - a) * t * t * (3.0 - 2.0 * t);
        blend(blend(at(0, 0), at(1, 0), x - left), blend(at(0, 1), at(1, 1), x - left), y - top)
    }
}

fn cover(tone: &mut f32, with: f32, opacity: f32) {
    *tone += (with - *tone) * opacity;
}

/// 1 inside and 0 outside, with one unit of soft edge.
fn edge(depth: f32) -> f32 {
    (depth + 0.5).clamp(0.0, 1.0)
}

/// How much of the pixel at (x, y) an ellipse at the origin covers.
fn ellipse(x: f32, y: f32, [a, b]: [f32; 2]) -> f32 {
    let radius = ((x / a).powi(2) + (y / b).powi(2)).sqrt().max(1e-3);
    let slope = ((x / (a * a)).powi(2) + (y / (b * b)).powi(2)).sqrt().max(1e-6) / radius;
    edge(0.8 * (1.0 - radius) / slope)
}

/// A soft spot: 1 at the origin, and 0 from the ellipse outwards.
fn glow(x: f32, y: f32, [a, b]: [f32; 2]) -> f32 {
    (1.0 - (x / a).powi(2) - (y / b).powi(2)).max(0.0).powi(2)
}

/// SplitMix64's mixing, so that neighbouring numbers give unrelated results.
fn hash(seed: u64, value: u64) -> u64 {
    let z =
        seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ value.wrapping_mul(0xd6e8_feb8_6659_fd93);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::matching::{self, DEFAULT_FALSE_MATCH_RATE, GallerySize, Kind};
    use crate::vision::Framing;
    use crate::{eigen, search};

    #[test]
    fn a_face_depends_on_its_two_numbers_alone() {
        assert_eq!(face(3, 4), face(3, 4));
        let all: HashSet<_> = (0..64).map(|n| face(n / 8, n % 8).into_pixels()).collect();
        assert_eq!(all.len(), 64);
    }

    #[test]
    fn the_default_matcher_names_the_known_and_rejects_strangers() {
        for (people, shots) in [(1, 1), (3, 3), (6, 4), (12, 5), (20, 5)] {
            let labels: Vec<_> = (0..people * shots).map(|n| n / shots).collect();
            let chips: Vec<_> =
                (0..people * shots).map(|n| face((n / shots) as u64, (n % shots) as u64)).collect();
            let (pixels, chips): (Vec<_>, Vec<_>) = chips.iter().map(|chip| (chip.pixels(), chip)).unzip();
            let eigenfaces = eigen::fit(&pixels, &Default::default(), &|| false).unwrap();
            let matcher =
                matching::train(Kind::Robust, &chips, &labels, Framing::Whole, &eigenfaces, &|| false)
                    .unwrap();
            let threshold =
                matcher.threshold(DEFAULT_FALSE_MATCH_RATE, GallerySize { people, faces: chips.len() });
            let templates = matcher.templates(&chips, &eigenfaces);
            let mut strangers_matched = 0;
            for person in 0..people + 50 {
                let picture = face(person as u64, 99);
                let probe = matcher.probe(&picture, &eigenfaces.project(picture.pixels()));
                let distances = templates.iter().map(|template| search::distance(template, &probe.template));
                let (distance, nearest) = distances.zip(&labels).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
                assert!(probe.is_face, "person {person}, in a gallery of {people}");
                if person < people {
                    assert!(distance < threshold.value && *nearest == person, "person {person} of {people}");
                } else {
                    strangers_matched += usize::from(distance < threshold.value);
                }
            }
            assert!(strangers_matched <= 1, "{strangers_matched} of 50 strangers, in a gallery of {people}");
        }
    }
}
