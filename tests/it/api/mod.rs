//! What the gRPC API promises, asked of a real daemon. Drawn faces serve wherever real ones are not needed.

mod concurrency;
mod eigenfaces;
mod enrolment;
mod gallery;
mod identify;
mod models;
mod photos;
mod service;
mod sightings;
pub mod streams;

use std::{collections::BTreeMap, fmt::Debug, ops::Range};

use bytes::Bytes;
use eigenfaced::{client::Client, proto::*};
use tonic::Status;

use crate::support::*;

/// A daemon whose default collection has these drawn people, with four pictures each.
async fn daemon_of(people: Range<u64>) -> (Daemon, Client) {
    let daemon = Daemon::start().await;
    let client = daemon.client().await;
    if !people.is_empty() {
        enrol(&client, "", drawn_gallery(people, 0..4)).await;
    }
    (daemon, client)
}

/// A picture of a drawn person that no test enrols.
fn probe(person: u64) -> Bytes {
    drawn(person, 99)
}

/// Pictures may be refused.
async fn submit(client: &Client, request: EnrollRequest) -> EnrollResponse {
    client.gallery().enroll(request).await.unwrap().into_inner()
}

async fn try_create(client: &Client, collection: &str, layout: Layout) -> Result<Collection, Status> {
    let request =
        CreateCollectionRequest { collection: collection.into(), layout: Some(layout), expire_time: None };
    Ok(client.gallery().create_collection(request).await?.into_inner().collection.unwrap())
}

fn layout(framing: Framing, [width, height]: [u32; 2], color: Color) -> Layout {
    Layout { framing: framing.into(), width, height, color: color.into() }
}

async fn try_project(client: &Client, collection: &str, image: Bytes) -> Result<ProjectResponse, Status> {
    let request = ProjectRequest { collection: collection.into(), image, include_chip: true };
    Ok(client.recognition().project(request).await?.into_inner())
}

fn weights(projected: &ProjectResponse) -> reconstruct_request::Source {
    let (model, values) = (projected.model.clone(), projected.weights.clone());
    reconstruct_request::Source::Weights(Weights { model, values, tone: projected.tone })
}

async fn try_reconstruct(
    client: &Client,
    source: reconstruct_request::Source,
    components: Option<u32>,
) -> Result<ReconstructResponse, Status> {
    let request = ReconstructRequest { source: Some(source), components, ..Default::default() };
    Ok(client.recognition().reconstruct(request).await?.into_inner())
}

async fn try_verify(client: &Client, person: &str, image: Bytes) -> Result<VerifyResponse, Status> {
    let request = VerifyRequest { person: person.into(), image, ..Default::default() };
    Ok(client.recognition().verify(request).await?.into_inner())
}

async fn try_rename(client: &Client, person: &str, new_name: &str, merge: bool) -> Result<Person, Status> {
    let request =
        RenamePersonRequest { person: person.into(), new_name: new_name.into(), merge, ..Default::default() };
    Ok(client.gallery().rename_person(request).await?.into_inner().person.unwrap())
}

async fn label(client: &Client, person: &str, labels: BTreeMap<String, String>) {
    let request = UpdatePersonRequest { person: person.into(), labels, ..Default::default() };
    client.gallery().update_person(request).await.unwrap();
}

fn labels<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// They make each answer 32 kB, so that a few hundred fill every buffer before a reader who has stalled.
fn bulky_labels() -> BTreeMap<String, String> {
    (0..32).map(|key| (key.to_string(), "x".repeat(1_000))).collect()
}

/// Through all the pages.
async fn faces(client: &Client, mut request: ListFacesRequest) -> Vec<Face> {
    let mut faces = Vec::new();
    loop {
        let page = client.gallery().list_faces(request.clone()).await.unwrap().into_inner();
        faces.extend(page.faces);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return faces;
        }
    }
}

async fn faces_of(client: &Client, person: &str) -> Vec<Face> {
    faces(client, ListFacesRequest { person: person.into(), ..Default::default() }).await
}

fn keep(keep: settings::Keep) -> Settings {
    Settings { keep: Some(keep), ..Default::default() }
}

/// Gives the message of an error that must have this reason.
#[track_caller]
fn refused<T: Debug>(result: Result<T, Status>, expected: &str) -> String {
    let status = result.unwrap_err();
    assert_eq!(reason(&status), expected, "{}", status.message());
    status.message().into()
}

#[track_caller]
fn assert_noted(notes: &[String], words: &str) {
    assert!(notes.iter().any(|note| note.contains(words)), "{words:?} is not in {notes:?}");
}

fn png(picture: impl Into<image::DynamicImage>) -> Bytes {
    let mut png = std::io::Cursor::new(Vec::new());
    picture.into().write_to(&mut png, image::ImageFormat::Png).unwrap();
    png.into_inner().into()
}

fn decode(file: &[u8]) -> image::DynamicImage {
    image::load_from_memory(file).unwrap()
}

/// A drawn face in colour.
fn tinted(person: u64, shot: u64) -> Bytes {
    let mut picture = decode(&drawn(person, shot)).into_rgb8();
    picture.pixels_mut().for_each(|pixel| pixel.0 = [pixel[0], pixel[1] / 4 * 3, pixel[2] / 2]);
    png(picture)
}

fn resized(file: &[u8], width: u32, height: u32) -> Bytes {
    png(decode(file).resize_exact(width, height, image::imageops::FilterType::Triangle))
}
