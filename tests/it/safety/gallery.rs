//! A small gallery of small drawn faces, and the calls that these tests make on it.

use std::{
    ops::Range,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use eigenfaced::{
    client::Client,
    proto::*,
    synthetic,
    vision::{self, Picture, Size},
};
use futures_util::TryStreamExt;
use tonic::Status;

use crate::support::*;

pub fn chip(person: u64, shot: u64) -> Picture {
    synthetic::face(person, shot).resize(Size::new(32, 40))
}

pub fn small(person: u64, shot: u64) -> Bytes {
    chip(person, shot).to_png().into()
}

/// Shots 0 to 2 of each person.
pub fn small_gallery(people: Range<u64>) -> Vec<(String, Bytes)> {
    people.flat_map(|person| (0..3).map(move |shot| (drawn_name(person), small(person, shot)))).collect()
}

/// Gives the people and their faces in the order of [`small_gallery`].
pub async fn populate(setup: Setup, people: Range<u64>) -> (Daemon, Client, Vec<EnrollResult>) {
    let daemon = setup.start().await;
    let client = daemon.client().await;
    let faces = enrol(&client, "", small_gallery(people)).await.results;
    (daemon, client, faces)
}

pub async fn try_enrol(client: &Client, people: Range<u64>) -> Result<EnrollResponse, Status> {
    Ok(client.gallery().enroll(enroll_request("", small_gallery(people))).await?.into_inner())
}

pub async fn names(client: &Client) -> Vec<String> {
    people(client, "").await.into_iter().map(|person| person.name).collect()
}

pub async fn try_chip(client: &Client, face: &str) -> Result<Picture, Status> {
    let request = GetFaceRequest { face: face.into(), ..Default::default() };
    Ok(vision::decode(&client.gallery().get_face(request).await?.into_inner().chip).unwrap())
}

pub async fn model_ids(client: &Client) -> Vec<String> {
    let models = client.models().list_models(ListModelsRequest::default()).await.unwrap().into_inner().models;
    models.into_iter().map(|model| model.id).collect()
}

pub async fn project(client: &Client, collection: &str, image: Bytes) -> ProjectResponse {
    let request = ProjectRequest { collection: collection.into(), image, ..Default::default() };
    client.recognition().project(request).await.unwrap().into_inner()
}

pub fn frame(camera: &str, image: Bytes) -> IdentifyStreamRequest {
    let frame = Some(identify_stream_request::Frame::Image(image));
    IdentifyStreamRequest { camera: camera.into(), frame, recorded: true, ..Default::default() }
}

/// Shows a face to a camera for long enough to make one sighting.
pub async fn visit(client: &Client, collection: &str, camera: &str, image: Bytes) {
    let frames = vec![IdentifyStreamRequest { collection: collection.into(), ..frame(camera, image) }; 5];
    let answers = client.recognition().identify_stream(tokio_stream::iter(frames)).await.unwrap();
    assert_eq!(answers.into_inner().try_collect::<Vec<_>>().await.unwrap().len(), 5);
}

pub async fn sightings(client: &Client) -> Vec<Sighting> {
    client.recognition().list_sightings(ListSightingsRequest::default()).await.unwrap().into_inner().sightings
}

pub async fn audit(client: &Client) -> Vec<AuditEntry> {
    let request = ListAuditRequest { page_size: 1_000, ..Default::default() };
    client.admin().list_audit(request).await.unwrap().into_inner().entries
}

pub async fn export(client: &Client, person: &str) -> Vec<export_person_response::Item> {
    let request = ExportPersonRequest { person: person.into(), ..Default::default() };
    let items = client.gallery().export_person(request).await.unwrap().into_inner();
    items.map_ok(|response| response.item.unwrap()).try_collect().await.unwrap()
}

pub async fn revoke(client: &Client, name: &str) {
    client.admin().revoke_token(RevokeTokenRequest { name: name.into() }).await.unwrap();
}

/// Makes a call with an expiry that is moments away. On a busy machine it may have passed on arrival.
pub async fn expiring<T>(call: impl AsyncFn(prost_types::Timestamp) -> Result<T, Status>) -> T {
    let soon = || (SystemTime::now() + Duration::from_millis(300)).into();
    eventually("an expiry is accepted", async || call(soon()).await.ok()).await
}
