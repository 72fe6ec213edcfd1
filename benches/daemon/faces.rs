//! Inputs: any number of people, by seeded blending, shifting and relighting of real faces; and photos.

use std::ops::Range;

use bytes::Bytes;
use eigenfaced::{
    client::Client,
    proto::{EnrollRequest, Pick, Retrain},
    vision::{self, Picture},
};

use crate::support::*;

pub const SHOTS: u64 = 5;
const PEOPLE_PER_CALL: u64 = 50;

/// The pictures of each ORL person.
pub struct Crowd(Vec<Vec<Picture>>);

impl Crowd {
    pub fn new() -> Self {
        let pictures =
            |files: Vec<_>| files.iter().map(|file| vision::decode(&read(file)).unwrap()).collect();
        Self(face_set("orl").into_iter().map(|(_, files)| pictures(files)).collect())
    }

    /// A PGM file. A person is a blend of three real ones, and a shot is one picture of each.
    pub fn face(&self, person: u64, shot: u64) -> Bytes {
        let (mut who, mut how) =
            (fastrand::Rng::with_seed(person), fastrand::Rng::with_seed(!(person << 8 | shot)));
        let size = self.0[0][0].size();
        let (width, area) = (size.width as usize, size.area());
        let (mut sum, mut total) = (vec![0.0; area], 0.0);
        for _ in 0..3 {
            let (pictures, share) = (&self.0[who.usize(..self.0.len())], 0.5 + who.f32());
            let shift = who.usize(..7) * width + who.usize(..7) + how.usize(..2);
            let pixels = pictures[how.usize(..pictures.len())].pixels();
            let (start, end) = pixels.split_at((area + shift - 3 * width - 3) % area);
            sum.iter_mut()
                .zip(end.iter().chain(start))
                .for_each(|(sum, &pixel)| *sum += share * f32::from(pixel));
            total += share;
        }
        let (left, right) = (0.7 + 0.5 * how.f32(), 0.7 + 0.5 * how.f32());
        let light: Vec<f32> =
            (0..width).map(|x| (left + (right - left) * x as f32 / width as f32) / total).collect();
        let pixels = sum.iter().zip(light.iter().cycle()).map(|(sum, light)| (sum * light) as u8);
        format!("P5 {} {} 255\n", size.width, size.height).bytes().chain(pixels).collect()
    }

    pub fn gallery(&self, people: Range<u64>) -> Vec<(String, Bytes)> {
        people
            .flat_map(|person| (0..SHOTS).map(move |shot| (name(person), self.face(person, shot))))
            .collect()
    }

    /// In calls of the size that the CLI makes, and like it waits for the last retraining.
    pub async fn enrol(&self, client: &Client, people: u64) {
        for first in (0..people).step_by(PEOPLE_PER_CALL as usize) {
            let end = people.min(first + PEOPLE_PER_CALL);
            let retrain = if end == people { Retrain::Wait } else { Retrain::Later }.into();
            let request = EnrollRequest { retrain, ..enroll_request("", self.gallery(first..end)) };
            client.gallery().enroll(request).await.unwrap();
        }
    }
}

pub fn name(person: u64) -> String {
    format!("e{person:06}")
}

/// Enrols the first five pictures of each person in a set, and gives the others.
pub async fn enrol_set(client: &Client, collection: &str, set: &str) -> Vec<Bytes> {
    let set = face_set(set);
    let gallery =
        set.iter().flat_map(|(name, files)| files[..5].iter().map(|file| (name.clone(), read(file))));
    let request = EnrollRequest { pick: Pick::Central.into(), ..enroll_request(collection, gallery) };
    client.gallery().enroll(request).await.unwrap();
    set.iter().flat_map(|(_, files)| files[5..].iter().map(read)).collect()
}

pub fn jpeg(picture: &Picture) -> Bytes {
    let (mut bytes, size) = (Vec::new(), picture.size());
    let pixels = picture.to_color(vision::Color::Rgb);
    let mut encoder = image::codecs::jpeg::JpegEncoder::new_with_quality(&mut bytes, 90);
    encoder.encode(pixels.pixels(), size.width, size.height, image::ExtendedColorType::Rgb8).unwrap();
    bytes.into()
}
