//! Pictures, resizing, alignment and picking, on made-up pictures.

use super::*;

/// Seeded noise, which no filter or codec can get right by luck.
pub(super) fn noise(width: u32, height: u32, color: Color) -> Picture {
    let size = Size::new(width, height);
    let mut pixels = vec![0; size.area() * color.channels()];
    fastrand::Rng::with_seed(size.area() as u64).fill(&mut pixels);
    Picture::new(size, color, pixels).unwrap()
}

fn drawn(size: Size, shade: impl Fn(f32, f32) -> f32) -> Picture {
    let shade = |index: u32| shade((index % size.width) as f32, (index / size.width) as f32).round() as u8;
    Picture::new(size, Color::Grey, (0..size.area() as u32).map(shade).collect()).unwrap()
}

fn face(x: u32, y: u32, side: u32) -> Face {
    Face { bounds: Bounds { x, y, width: side, height: side }, landmarks: layout::LANDMARKS, score: 0.9 }
}

#[test]
fn sizes_are_read_as_people_type_them() {
    for text in ["92x112", "92X112", " 92 × 112 "] {
        assert_eq!(text.parse(), Ok(Size::new(92, 112)));
    }
    for text in ["", "92", "0x112", "92x-1", "92x112x3"] {
        assert!(text.parse::<Size>().is_err(), "{text}");
    }
}

#[test]
fn grey_is_bt601() {
    let primaries = [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255; 3], [77; 3]].concat();
    let picture = Picture::new(Size::new(5, 1), Color::Rgb, primaries).unwrap();
    assert_eq!(picture.to_color(Color::Grey).pixels(), [76, 150, 29, 255, 77]);
    assert!(!picture.is_grey());
    assert!(noise(9, 9, Color::Grey).to_color(Color::Rgb).is_grey());
}

#[test]
fn shrinking_takes_the_mean_of_each_area() {
    let mut random = fastrand::Rng::with_seed(1);
    for color in [Color::Grey, Color::Rgb].repeat(30) {
        let picture = noise(random.u32(1..24), random.u32(1..24), color);
        let (from, channels) = (picture.size(), color.channels());
        let to = Size::new(random.u32(1..=from.width), random.u32(1..=from.height));
        for (index, &value) in picture.resize(to).pixels().iter().enumerate() {
            // On a grid fine enough for both sizes, an area is a whole number of cells.
            let (x, y) = ((index / channels) as u32 % to.width, (index / channels) as u32 / to.width);
            let cell = |cell: u32| {
                let column = (x * from.width + cell % from.width) / to.width;
                let row = (y * from.height + cell / from.width) / to.height;
                f64::from(
                    picture.pixels()[(row * from.width + column) as usize * channels + index % channels],
                )
            };
            let mean = (0..from.area() as u32).map(cell).sum::<f64>() / from.area() as f64;
            assert!((f64::from(value) - mean).abs() < 0.501, "{from} to {to}: {value} for {mean}");
        }
    }
}

#[test]
fn enlarging_interpolates() {
    let ramp = Picture::new(Size::new(3, 1), Color::Grey, vec![0, 100, 200]).unwrap();
    assert_eq!(ramp.resize(Size::new(6, 2)).pixels(), [0, 25, 75, 125, 175, 200].repeat(2));
}

#[test]
fn only_small_grey_pictures_of_one_size_are_taken_for_crops() {
    let crop = (Size::new(92, 112), true);
    assert_eq!(
        Layout::choose([crop; 3]),
        Layout { framing: Framing::Whole, size: crop.0, color: Color::Grey }
    );
    for other in [(crop.0, false), (Size::new(90, 112), true)] {
        assert_eq!(Layout::choose([crop, other]), Layout::DETECT);
        assert_eq!(Layout::choose([other, crop]), Layout::DETECT);
    }
    assert_eq!(Layout::choose([(Size::new(92, MAX_CROP_SIDE + 1), true)]), Layout::DETECT);
    assert_eq!(Layout::choose([]), Layout::DETECT);
}

#[test]
fn alignment_undoes_turn_scale_and_shift() {
    let pattern = |x: f32, y: f32| 128.0 + 60.0 * (x / 9.0).sin() + 60.0 * (y / 11.0).cos();
    let expected = drawn(Layout::DETECT.size, pattern);
    for (angle, scale) in [(0.0, 1.0), (0.5, 0.7), (-0.3, 1.6), (2.0, 5.3)] {
        let (sin, cos) = f32::sin_cos(angle);
        let centre = 70.0 * scale;
        let picture = drawn(Size::new(140, 140).scaled(scale), |x, y| {
            let (x, y) = ((x - centre) / scale, (y - centre) / scale);
            pattern(cos * x + sin * y + 40.0, cos * y - sin * x + 45.0)
        });
        let landmarks = layout::LANDMARKS.map(|[x, y]| {
            let (x, y) = ((x - 40.0) * scale, (y - 45.0) * scale);
            [cos * x - sin * y + centre, sin * x + cos * y + centre]
        });
        let face = Face { landmarks, ..face(0, 0, 1) };
        let chip = Layout::DETECT.align(&picture, &face);
        let error = chip.pixels().iter().zip(expected.pixels()).map(|(a, b)| a.abs_diff(*b)).max();
        assert!(error <= Some(2), "{error:?} at {angle} and {scale}");
        let rgb = Layout { color: Color::Rgb, ..Layout::DETECT }.align(&picture.to_color(Color::Rgb), &face);
        assert_eq!(rgb, *chip.to_color(Color::Rgb));
    }
}

#[test]
fn alignment_filters_out_detail_that_the_chip_cannot_hold() {
    let board = drawn(Size::new(600, 600), |x, y| (x + y) % 2.0 * 255.0);
    for scale in [2.0, 4.3, 6.0] {
        let landmarks = layout::LANDMARKS.map(|point| point.map(|at| at * scale + 20.0));
        let chip = Layout::DETECT.align(&board, &Face { landmarks, ..face(0, 0, 1) });
        assert!(chip.pixels().iter().all(|value| value.abs_diff(128) < 12), "at {scale}");
    }
}

#[test]
fn any_landmarks_give_a_chip() {
    let picture = noise(20, 30, Color::Rgb);
    for factor in [0.0, 1e-9, -50.0, 1e12, f32::NAN] {
        let landmarks = layout::LANDMARKS.map(|point| point.map(|at| at * factor));
        let chip = Layout::DETECT.align(&picture, &Face { landmarks, ..face(0, 0, 1) });
        assert_eq!(chip.pixels().len(), Layout::DETECT.len());
    }
}

#[test]
fn enrolment_takes_a_dominant_face_and_never_guesses() {
    let size = Size::new(600, 400);
    let (large, central, small) = (face(0, 0, 120), face(250, 150, 100), face(500, 300, 50));
    let pair = [small.clone(), large.clone()];
    assert_eq!(pick(&pair, size, Pick::Dominant), Ok(&large));

    let faces = [large.clone(), central.clone(), small.clone()];
    let refusal = pick(&faces, size, Pick::Dominant).unwrap_err();
    assert_eq!((refusal.reason(), refusal.boxes().len()), ("SEVERAL_FACES", 3));
    assert!(refusal.to_string().contains("100x100 at (250, 150)"));
    assert_eq!(pick(&faces, size, Pick::Largest), Ok(&large));
    assert_eq!(pick(&faces, size, Pick::Central), Ok(&central));
    assert_eq!(pick(&faces, size, Pick::At(small.bounds)), Ok(&small));
    assert_eq!(pick(&faces, size, Pick::At(face(200, 100, 220).bounds)), Ok(&central));

    let reason = |faces: &[Face], how| pick(faces, size, how).unwrap_err().reason();
    assert_eq!(reason(&faces, Pick::At(Bounds::of(size))), "SEVERAL_FACES");
    assert_eq!(reason(&faces, Pick::At(face(u32::MAX, 0, u32::MAX).bounds)), "NO_FACE");
    assert_eq!(reason(&[], Pick::Central), "NO_FACE");
    assert_eq!(reason(&[face(0, 0, MIN_ENROLLED_WIDTH - 1)], Pick::Largest), "FACE_TOO_SMALL");
}
