//! Finding and aligning faces in real photos.

use std::io::Cursor;
use std::process::Command;
use std::sync::LazyLock;

use eigenfaced::vision::{self, Bounds, Color, Detector, Face, Layout, Pick, Picture, Size};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageEncoder, RgbImage};

use crate::images::{files, mean_difference, open};
use crate::support::test_data;

const MODEL: &str = "models/face_detection_yunet_2023mar.onnx";

/// The faces in a picture, which must be inside it and largest first.
fn detect(picture: &Picture) -> Vec<Face> {
    static DETECTOR: LazyLock<Detector> =
        LazyLock::new(|| Detector::open(Some(&test_data().join(MODEL))).unwrap());
    let faces = DETECTOR.detect(picture).unwrap();
    for Face { bounds, .. } in &faces {
        assert!(
            bounds.x + bounds.width <= picture.size().width
                && bounds.y + bounds.height <= picture.size().height
        );
    }
    assert!(faces.is_sorted_by(|a, b| a.bounds.size().area() >= b.bounds.size().area()));
    faces
}

fn central(picture: &Picture) -> Option<Face> {
    vision::pick(&detect(picture), picture.size(), Pick::Central).ok().cloned()
}

/// Every `step`th picture of a set.
fn sample(set: &str, step: usize) -> impl Iterator<Item = Picture> {
    files(&format!("faces/{set}")).into_iter().step_by(step).map(|path| open(&path).unwrap())
}

fn share(outcomes: impl Iterator<Item = bool>) -> f64 {
    let outcomes: Vec<_> = outcomes.collect();
    outcomes.iter().filter(|&&outcome| outcome).count() as f64 / outcomes.len() as f64
}

fn scaled(picture: &Picture, factor: f32) -> Picture {
    let side = |side: u32| (side as f32 * factor).round() as u32;
    picture.resize(Size::new(side(picture.size().width), side(picture.size().height)))
}

fn moved(bounds: Bounds, factor: f32, [x, y]: [u32; 2]) -> Bounds {
    let scale = |length: u32| (length as f32 * factor).round() as u32;
    Bounds {
        x: x + scale(bounds.x),
        y: y + scale(bounds.y),
        width: scale(bounds.width),
        height: scale(bounds.height),
    }
}

fn rgb(picture: &Picture) -> RgbImage {
    let Size { width, height } = picture.size();
    RgbImage::from_raw(width, height, picture.to_color(Color::Rgb).into_owned().into_pixels()).unwrap()
}

fn collage(size: Size, parts: &[(Picture, [u32; 2])]) -> Picture {
    let mut canvas = RgbImage::from_pixel(size.width, size.height, [110; 3].into());
    for (part, [x, y]) in parts {
        image::imageops::replace(&mut canvas, &rgb(part), (*x).into(), (*y).into());
    }
    Picture::new(size, Color::Rgb, canvas.into_raw()).unwrap()
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn a_face_is_found_in_nearly_every_photo() {
    let alone = share(sample("gt", 1).map(|picture| detect(&picture).len() == 1));
    assert!(alone >= 0.995, "gt: {alone}");
    let at_centre = |face: Face| face.bounds.centre().iter().all(|at| (at - 125.0).abs() < 40.0);
    let found = share(sample("lfw", 1).map(|picture| central(&picture).is_some_and(at_centre)));
    assert!(found >= 0.995, "lfw: {found}");
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn tight_crops_are_found_in_any_light() {
    for (set, least) in [("orl", 1.0), ("yaleb", 0.95)] {
        let found = share(sample(set, 3).map(|picture| detect(&picture).len() == 1));
        assert!(found >= least, "{set}: {found}");
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn faces_24_pixels_wide_are_found_all_over_a_large_photo() {
    for (set, step) in [("gt", 3), ("lfw", 8)] {
        let (mut parts, mut expected) = (Vec::new(), Vec::new());
        for (index, picture) in (0..).zip(sample(set, step)) {
            let bounds = central(&picture).unwrap().bounds;
            let (factor, corner) =
                (24.0 / bounds.width as f32, [index % 14 * 277 + 90, index / 14 * 241 + 20]);
            parts.push((scaled(&picture, factor), corner));
            expected.push(moved(bounds, factor, corner));
        }
        let faces = detect(&collage(Size::new(4000, 3000), &parts));
        let matches = |bounds: &Bounds| faces.iter().filter(|face| face.bounds.overlap(bounds) > 0.5).count();
        let found = share(expected.iter().map(|bounds| matches(bounds) == 1));
        assert!(found >= 0.97, "{set}: {found}");
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn a_face_of_any_size_is_found_where_tiles_meet() {
    let picture = sample("gt", 1).next().unwrap();
    let bounds = central(&picture).unwrap().bounds;
    for width in [24.0, 40.0, 70.0, 110.0, 180.0, 300.0, 500.0] {
        let factor = width / bounds.width as f32;
        let corner = bounds.centre().map(|at| 1250 - (at * factor) as u32);
        let faces = detect(&collage(Size::new(2500, 2500), &[(scaled(&picture, factor), corner)]));
        let expected = moved(bounds, factor, corner);
        assert_eq!(faces.iter().filter(|face| face.bounds.overlap(&expected) > 0.1).count(), 1, "at {width}");
        assert!(faces[0].bounds.overlap(&expected) > 0.75, "at {width}");
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn a_face_that_fills_48_megapixels_is_found() {
    let crop = sample("orl", 1).next().unwrap();
    let faces = detect(&crop.resize(Size::new(6256, 7616)));
    assert_eq!(faces.len(), 1);
    assert!(faces[0].bounds.overlap(&moved(detect(&crop)[0].bounds, 68.0, [0, 0])) > 0.9);
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn a_photo_gives_the_same_box_and_chip_at_any_width() {
    for picture in sample("gt", 100) {
        let face = central(&picture).unwrap();
        for width in [300.0, 1500.0, 6000.0] {
            let factor = width / picture.size().width as f32;
            let other = scaled(&picture, factor);
            let found = &detect(&other)[0];
            let overlap = found.bounds.overlap(&moved(face.bounds, factor, [0, 0]));
            let difference =
                mean_difference(&Layout::DETECT.align(&other, found), &Layout::DETECT.align(&picture, &face));
            assert!(overlap > 0.9 && difference < 6.0, "at {width}: {overlap}, {difference}");
        }
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn a_photo_gives_the_same_box_in_all_eight_orientations() {
    let picture = sample("gt", 1).next().unwrap();
    let expected = central(&picture).unwrap().bounds;
    // Only the two quarter turns are not their own inverse.
    for (code, inverse) in (1..).zip([1, 2, 3, 4, 5, 8, 7, 6]) {
        let mut stored = DynamicImage::from(rgb(&picture));
        stored.apply_orientation(Orientation::from_exif(inverse).unwrap());
        let mut jpeg = Cursor::new(Vec::new());
        let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, 95);
        encoder
            .set_exif_metadata(
                [&b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"[..], &[code], &[0; 7]].concat(),
            )
            .unwrap();
        stored.write_with_encoder(encoder).unwrap();
        let found = central(&vision::decode(jpeg.get_ref()).unwrap()).unwrap();
        assert!(found.bounds.overlap(&expected) > 0.95, "orientation {code}");
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn a_collage_of_six_people_gives_each_ones_chip() {
    let corners = (0..6).map(|index| [index % 3 * 640, index / 3 * 480]);
    let parts: Vec<_> = sample("gt", 60).zip(corners).collect();
    let picture = collage(Size::new(1920, 960), &parts);
    let faces = detect(&picture);
    assert_eq!(faces.len(), 6);
    assert_eq!(vision::pick(&faces, picture.size(), Pick::Dominant).unwrap_err().boxes().len(), 6);
    for (part, corner) in &parts {
        let alone = central(part).unwrap();
        let face = vision::pick(&faces, picture.size(), Pick::At(moved(alone.bounds, 1.0, *corner))).unwrap();
        assert!(
            mean_difference(&Layout::DETECT.align(&picture, face), &Layout::DETECT.align(part, &alone)) < 6.0
        );
    }
}

/// Prints, for each file, the width and the landmarks of its most central face.
const OPENCV: &str = "
import sys, cv2, numpy as np
yunet = cv2.FaceDetectorYN.create(sys.argv[1], '', (320, 320), 0.6)
for path in sys.argv[2:]:
    image = cv2.imread(path)
    yunet.setInputSize(image.shape[1::-1])
    centre = np.array(image.shape[1::-1]) / 2
    face = min(yunet.detect(image)[1], key=lambda f: np.linalg.norm(f[:2] + f[2:4] / 2 - centre))
    print(face[2], *face[4:14])
";

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA, and OpenCV in EIGENFACED_TEST_PYTHON"]
fn landmarks_lie_within_5_percent_of_the_width_from_opencvs_on_average() {
    let python =
        std::env::var("EIGENFACED_TEST_PYTHON").expect("EIGENFACED_TEST_PYTHON names a Python with OpenCV");
    for (set, step) in [("faces/gt", 7), ("faces/lfw", 11)] {
        let paths: Vec<_> = files(set).into_iter().step_by(step).collect();
        let output = Command::new(&python)
            .args(["-c", OPENCV])
            .arg(test_data().join(MODEL))
            .args(&paths)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let lines = String::from_utf8(output.stdout).unwrap();
        assert_eq!(lines.lines().count(), paths.len());

        let mut means = [0.0; 5];
        for (path, line) in paths.iter().zip(lines.lines()) {
            let theirs: Vec<f32> = line.split(' ').map(|number| number.parse().unwrap()).collect();
            let ours = central(&open(path).unwrap()).unwrap().landmarks;
            for ((mean, [x, y]), point) in means.iter_mut().zip(ours).zip(theirs[1..].chunks(2)) {
                *mean += (x - point[0]).hypot(y - point[1]) / theirs[0] / paths.len() as f32;
            }
        }
        assert!(means.iter().all(|&mean| mean < 0.05), "{set}: {means:?}");
    }
}
