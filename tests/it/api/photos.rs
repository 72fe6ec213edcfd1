//! `detect` framing, on real photos.

use eigenfaced::vision::{self, Bounds, Size};
use image::{DynamicImage, ImageEncoder, RgbImage, codecs::jpeg::JpegEncoder, metadata::Orientation};

use super::{streams::*, *};

/// A shot of `s02` that is not enrolled, and is well within the threshold.
const CLEAR: usize = 7;

/// The photo of person `s01` upwards in `gt`, counted from 0.
fn photo(person: usize, shot: usize) -> Bytes {
    read(test_data().join(format!("faces/gt/s{:02}/{:02}.jpg", person + 1, shot + 1)))
}

fn name(person: usize) -> String {
    format!("s{:02}", person + 1)
}

/// With the first five photos of so many people.
async fn photo_daemon(people: usize) -> (Daemon, Client) {
    let daemon = Setup::new().detector().start().await;
    let client = daemon.client().await;
    if people > 0 {
        enrol(&client, "", (0..5 * people).map(|n| (name(n / 5), photo(n / 5, n % 5)))).await;
    }
    (daemon, client)
}

fn scaled(photo: &[u8], width: u32) -> RgbImage {
    let size = Size::new(width, width * 3 / 4);
    RgbImage::from_raw(size.width, size.height, vision::decode(photo).unwrap().resize(size).into_pixels())
        .unwrap()
}

/// Rows of three places, each 640x480, with each photo at its own width.
fn collage(photos: &[(Bytes, u32)]) -> Bytes {
    let mut canvas = RgbImage::from_pixel(1920, 480 * photos.len().div_ceil(3) as u32, [110; 3].into());
    for (place, (photo, width)) in (0..).zip(photos) {
        image::imageops::replace(&mut canvas, &scaled(photo, *width), place % 3 * 640, place / 3 * 480);
    }
    png(canvas)
}

fn place(found: Option<Box>) -> usize {
    let Box { x, y, .. } = found.unwrap();
    (x / 640 + y / 480 * 3) as usize
}

fn bounds(found: Option<Box>, factor: f32) -> Bounds {
    let Box { x, y, width, height } = found.unwrap();
    let [x, y, width, height] = [x, y, width, height].map(|length| (length as f32 * factor).round() as u32);
    Bounds { x, y, width, height }
}

/// A part of a photo that shows no face.
fn wall() -> Bytes {
    png(decode(&photo(0, 0)).crop_imm(0, 0, 200, 300))
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn any_picture_that_is_no_grey_crop_makes_a_detect_collection_wherever_it_comes() {
    let (_daemon, client) = photo_daemon(0).await;
    let crop = |shot: u32| read(test_data().join(format!("faces/orl/s1/{shot}.pgm")));
    let odd_ones = [resized(&crop(3), 90, 110), resized(&photo(0, 0), 200, 150), resized(&crop(3), 276, 336)];
    for (index, odd) in odd_ones.into_iter().enumerate() {
        let mut images = vec![crop(1), crop(2)];
        images.insert(index, odd);
        let response =
            enrol(&client, &index.to_string(), images.into_iter().map(|it| ("a".into(), it))).await;
        assert_noted(&response.notes, "detect framing");
        assert_eq!(response.collection.unwrap().layout, Some(layout(Framing::Detect, [80, 90], Color::Grey)));
    }
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn enrolment_takes_the_dominant_or_the_picked_face_and_never_guesses() {
    let (_daemon, client) = photo_daemon(0).await;
    let attempt = async |image: &Bytes, pick: Pick, r#box| {
        let images = vec![EnrollImage { image: image.clone(), r#box, ..Default::default() }];
        let request = EnrollRequest { images, person: "a".into(), pick: pick.into(), ..Default::default() };
        submit(&client, request).await.results.remove(0)
    };
    let group = collage(&[(photo(0, 0), 640), (photo(1, 0), 480), (photo(2, 0), 480)]);
    let faceless = submit(&client, enroll_request("", [("a".into(), wall())])).await;
    assert_noted(&faceless.notes, "--framing whole");
    let several = attempt(&group, Pick::Unspecified, None).await;
    assert_eq!((several.reason.as_str(), several.boxes.len()), ("SEVERAL_FACES", 3));
    assert_eq!(place(attempt(&group, Pick::Largest, None).await.r#box), 0);
    assert_eq!(place(attempt(&group, Pick::Central, None).await.r#box), 1);
    for listed in several.boxes {
        assert_eq!(attempt(&group, Pick::Unspecified, Some(listed)).await.r#box, Some(listed));
    }
    let corner = Box { x: 0, y: 0, width: 50, height: 50 };
    assert_eq!(attempt(&group, Pick::Unspecified, Some(corner)).await.reason, "NO_FACE");

    let with_passer_by = collage(&[(photo(1, 0), 200), (photo(0, 1), 640)]);
    assert_eq!(place(attempt(&with_passer_by, Pick::Unspecified, None).await.r#box), 1);
    assert_eq!(attempt(&wall(), Pick::Largest, None).await.reason, "NO_FACE");
    assert_eq!(attempt(&collage(&[(photo(0, 0), 130)]), Pick::Largest, None).await.reason, "FACE_TOO_SMALL");
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn a_photo_gives_the_same_person_and_box_at_any_width_and_in_any_orientation() {
    let (_daemon, client) = photo_daemon(6).await;
    let original = photo(1, CLEAR);
    let expected = identify(&client, "", original.clone()).await;
    assert_eq!(expected.person, name(1));
    // Only the two quarter turns are not their own inverse.
    let turns = (1..).zip([1, 2, 3, 4, 5, 8, 7, 6]).map(|turn| (640, turn));
    for (width, (code, inverse)) in turns.chain([300, 1_500, 6_000].map(|width| (width, (1, 1)))) {
        let (mut stored, mut jpeg) = (DynamicImage::from(scaled(&original, width)), Vec::new());
        stored.apply_orientation(Orientation::from_exif(inverse).unwrap());
        let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, 92);
        let exif = [&b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"[..], &[code], &[0; 7]];
        encoder.set_exif_metadata(exif.concat()).unwrap();
        stored.write_with_encoder(encoder).unwrap();

        let faces = try_identify(&client, "", jpeg.into()).await.unwrap().faces;
        let overlap = bounds(faces[0].r#box, 640.0 / width as f32).overlap(&bounds(expected.r#box, 1.0));
        assert_eq!(
            (faces.len(), &faces[0].person),
            (1, &expected.person),
            "{width} wide, orientation {code}"
        );
        assert!(overlap > 0.9, "{width} wide, orientation {code}: {overlap}");
    }
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn a_collage_of_six_gives_six_boxes_largest_first_and_the_other_calls_take_the_largest() {
    let (_daemon, client) = photo_daemon(18).await;
    let image = collage(&(0..6).map(|person| (photo(person, 5), 640)).collect::<Vec<_>>());
    let faces = try_identify(&client, "", image.clone()).await.unwrap().faces;
    assert_eq!(faces.len(), 6);
    assert!(faces.iter().rev().is_sorted_by_key(|face| bounds(face.r#box, 1.0).size().area()));
    assert!(faces.iter().all(|face| face.candidates[0].person == name(place(face.r#box))));

    let projected = try_project(&client, "", image.clone()).await.unwrap();
    assert_eq!((projected.r#box, projected.residual), (faces[0].r#box, faces[0].residual));
    assert_eq!(try_verify(&client, &name(0), image.clone()).await.unwrap().r#box, faces[0].r#box);
    let rebuilt = try_reconstruct(&client, reconstruct_request::Source::Image(image), None).await.unwrap();
    assert_eq!(rebuilt.png, try_reconstruct(&client, weights(&projected), None).await.unwrap().png);
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn a_person_is_matched_once_in_a_picture_by_their_nearest_face() {
    let (_daemon, client) = photo_daemon(6).await;
    let image = collage(&[(photo(1, CLEAR), 640), (photo(1, 0), 560), (photo(2, 0), 640)]);
    let mut faces = try_identify(&client, "", image).await.unwrap().faces;
    faces.sort_by_key(|face| place(face.r#box));
    assert!(faces[0].candidates[0].person == name(1) && faces[0].candidates[0].distance < faces[0].threshold);
    assert_eq!(
        faces.into_iter().map(|face| face.person).collect::<Vec<_>>(),
        [String::new(), name(1), name(2)]
    );
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn a_tight_crop_is_found_and_a_picture_without_a_face_gives_an_empty_list() {
    let (_daemon, client) = photo_daemon(3).await;
    let Box { x, y, width, height } = identify(&client, "", photo(1, 0)).await.r#box.unwrap();
    let face = identify(&client, "", png(decode(&photo(1, 0)).crop_imm(x, y, width, height))).await;
    let found = face.r#box.unwrap();
    assert!(face.person == name(1) && found.x + found.width <= width && found.y + found.height <= height);

    assert_eq!(try_identify(&client, "", wall()).await.unwrap().faces, []);
    refused(try_project(&client, "", wall()).await, "NO_FACE");
    refused(try_verify(&client, &name(0), wall()).await, "NO_FACE");
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn two_people_who_walk_past_together_make_one_event_each() {
    let (_daemon, client) = photo_daemon(6).await;
    let people = [scaled(&photo(1, CLEAR), 320), scaled(&photo(20, 0), 320)];
    let frames = (0..15).map(|step: i64| {
        let mut canvas = RgbImage::new(640, 480);
        image::imageops::replace(&mut canvas, &people[0], 20 * step, 0);
        image::imageops::replace(&mut canvas, &people[1], 320 - 20 * step, 240);
        frame("door", step as u64, png(canvas))
    });
    play(&client, frames.collect::<Vec<_>>()).await;
    assert_eq!(seen(&client).await, [name(1), String::new()]);
}
