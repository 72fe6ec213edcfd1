//! Decoding of files as users save them, and of public format samples.

use std::fs;
use std::path::{Path, PathBuf};

use eigenfaced::vision::{self, Color, ImageError, Layout, Picture};

use crate::support::test_data;

/// The files under a folder of the test data, in order, without the licences.
pub fn files(folder: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(test_data().join(folder)).sort_by_file_name();
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = paths.filter(|path| path.is_file() && !name(path).starts_with("LICENSE")).collect();
    assert!(!files.is_empty(), "no files in {folder}");
    files
}

pub fn open(path: &Path) -> Result<Picture, ImageError> {
    vision::decode(&fs::read(path).unwrap())
}

pub fn mean_difference(a: &Picture, b: &Picture) -> f64 {
    assert_eq!((a.size(), a.color()), (b.size(), b.color()));
    let differences = a.pixels().iter().zip(b.pixels()).map(|(a, b)| f64::from(a.abs_diff(*b)));
    differences.sum::<f64>() / a.pixels().len() as f64
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn one_face_saved_in_many_ways_gives_the_same_chip() {
    let original = open(&test_data().join("faces/orl/s5/7.pgm")).unwrap();
    let layout = Layout::choose([(original.size(), true)]);
    for path in files("inputs/same-face") {
        let picture = open(&path).unwrap();
        assert!(picture.is_grey(), "{path:?}");
        if name(&path) == "two-pixels-smaller.png" {
            // This one was cropped by a pixel on each side.
            let rows = original.pixels().chunks(92).skip(1).take(110);
            assert_eq!(picture.pixels(), rows.flat_map(|row| &row[1..91]).copied().collect::<Vec<_>>());
            continue;
        }
        let bytes = fs::read(&path).unwrap();
        let lossy =
            picture.size() != original.size() || bytes[..2] == [0xFF, 0xD8] || &bytes[8..16] == b"WEBPVP8 ";
        let difference = mean_difference(&layout.whole(&picture), &original);
        assert!(difference <= if lossy { 3.0 } else { 0.0 }, "{path:?} differs by {difference}");
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn unusable_files_are_refused_with_their_cause() {
    for path in files("inputs/refused") {
        let expected = match name(&path) {
            "60000x60000.png" => "IMAGE_TOO_LARGE",
            "6x7.png" => "IMAGE_TINY",
            "empty.jpg" => "IMAGE_EMPTY",
            "error-page.jpg" => "IMAGE_FORMAT",
            "half.jpg" | "half.pgm" => "IMAGE_CUT_OFF",
            "lens-cap.png" => "IMAGE_BLANK",
            other => panic!("no cause is listed for {other}"),
        };
        assert_eq!(open(&path).unwrap_err().reason(), expected, "{path:?}");
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn every_format_sample_decodes_unless_it_is_tiny_or_of_a_rare_kind() {
    for path in [files("inputs/jpeg"), files("inputs/pngsuite")].concat() {
        match (name(&path), open(&path)) {
            ("testimgari.jpg", Err(error)) => assert!(error.to_string().contains("arithmetic")),
            ("testorig12.jpg", Err(error)) => assert!(error.to_string().contains("12-bit")),
            (_, Err(ImageError::Tiny(size))) => assert!(size.width.min(size.height) < 16),
            (_, Err(error)) => panic!("{path:?}: {error}"),
            (_, Ok(picture)) => {
                assert_eq!(picture.size(), vision::inspect(&fs::read(&path).unwrap()).unwrap().size)
            }
        }
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn cut_off_copies_of_real_files_are_refused_as_cut_off() {
    for path in [files("inputs/same-face"), files("inputs/jpeg")].concat() {
        let bytes = fs::read(&path).unwrap();
        let Ok(whole) = vision::decode(&bytes) else { continue };
        for tenths in 1..10 {
            match vision::decode(&bytes[..bytes.len() * tenths / 10]) {
                // A camera's frame may be followed by padding, which is all that was cut.
                Ok(picture) => assert_eq!(picture, whole, "{path:?} at {tenths} tenths"),
                Err(error) => assert_eq!(error.reason(), "IMAGE_CUT_OFF", "{path:?} at {tenths} tenths"),
            }
        }
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn colour_photos_are_not_taken_for_grey() {
    for path in files("faces/gt").iter().step_by(40) {
        let picture = open(path).unwrap();
        assert!(picture.color() == Color::Rgb && !picture.is_grey(), "{path:?}");
    }
}
