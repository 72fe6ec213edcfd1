//! Short forms of the common calls. Each panics on failure, unless its name starts with `try_`.

use bytes::Bytes;
use eigenfaced::{client::Client, proto::*};
use tonic::Status;
use tonic_types::StatusExt;

pub fn enroll_request(collection: &str, faces: impl IntoIterator<Item = (String, Bytes)>) -> EnrollRequest {
    let images = faces.into_iter().map(|(person, image)| EnrollImage { person, image, ..Default::default() });
    EnrollRequest { collection: collection.into(), images: images.collect(), ..Default::default() }
}

/// Every picture must be accepted.
pub async fn enrol(
    client: &Client,
    collection: &str,
    faces: impl IntoIterator<Item = (String, Bytes)>,
) -> EnrollResponse {
    let response = client.gallery().enroll(enroll_request(collection, faces)).await.unwrap().into_inner();
    for result in &response.results {
        assert_ne!(result.outcome(), Outcome::Refused, "{}: {}", result.person, result.error);
    }
    response
}

pub async fn try_identify(
    client: &Client,
    collection: &str,
    image: Bytes,
) -> Result<IdentifyResponse, Status> {
    let request = IdentifyRequest { collection: collection.into(), image, ..Default::default() };
    Ok(client.recognition().identify(request).await?.into_inner())
}

/// The largest face.
pub async fn identify(client: &Client, collection: &str, image: Bytes) -> IdentifiedFace {
    try_identify(client, collection, image).await.unwrap().faces.remove(0)
}

pub async fn try_train(client: &Client, collection: &str, settings: Settings) -> Result<TrainResult, Status> {
    let request = TrainRequest { collection: collection.into(), settings: Some(settings), reset: false };
    let mut events = client.models().train(request).await?.into_inner();
    while let Some(TrainResponse { event }) = events.message().await? {
        if let Some(train_response::Event::Result(result)) = event {
            return Ok(result);
        }
    }
    Err(Status::unknown("the stream ended with no result"))
}

pub async fn train(client: &Client, collection: &str, settings: Settings) -> Model {
    try_train(client, collection, settings).await.unwrap().model.unwrap()
}

/// Settings for the classic matcher with this many components.
pub fn classic(components: u32) -> Settings {
    Settings {
        keep: Some(settings::Keep::Components(components)),
        matcher: Matcher::Classic.into(),
        ..Default::default()
    }
}

pub async fn current_model(client: &Client, collection: &str) -> Model {
    let request = GetModelRequest { collection: collection.into(), ..Default::default() };
    client.models().get_model(request).await.unwrap().into_inner().model.unwrap()
}

/// Everybody, through all the pages.
pub async fn people(client: &Client, collection: &str) -> Vec<Person> {
    let (mut people, mut request) =
        (Vec::new(), ListPeopleRequest { collection: collection.into(), ..Default::default() });
    loop {
        let page = client.gallery().list_people(request.clone()).await.unwrap().into_inner();
        people.extend(page.people);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return people;
        }
    }
}

pub async fn try_delete(
    client: &Client,
    collection: &str,
    person: &str,
    wait: bool,
) -> Result<DeletePersonResponse, Status> {
    let request = DeletePersonRequest { collection: collection.into(), person: person.into(), wait };
    Ok(client.gallery().delete_person(request).await?.into_inner())
}

/// Gives the new token's secret.
pub async fn create_token(client: &Client, name: &str, scope: Scope, collections: &[&str]) -> String {
    let collections = collections.iter().map(|&name| name.into()).collect();
    let request =
        CreateTokenRequest { name: name.into(), scope: scope.into(), collections, expire_time: None };
    client.admin().create_token(request).await.unwrap().into_inner().secret
}

/// The stable reason of an error.
pub fn reason(status: &Status) -> String {
    status.get_details_error_info().map(|info| info.reason).unwrap_or_default()
}
