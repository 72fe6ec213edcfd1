//! Nobody gets in who does not belong.

use eigenfaced::{client::Client, proto::*};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use serde_json::json;
use tonic::{Code, Status, Streaming};

use super::{files, gallery::*, holds, wire};
use crate::support::*;

/// The least scope for each method, written down apart from the daemon's own table.
fn least_scope(method: &MethodDescriptor) -> Option<Scope> {
    Some(match method.name() {
        "Identify" | "Verify" | "Project" | "IdentifyStream" | "WatchMatches" | "ListSightings" => {
            Scope::Identify
        }
        "Reconstruct" | "Enroll" | "CreateCollection" | "GetCollection" | "ListCollections" | "GetPerson"
        | "ListPeople" | "UpdatePerson" | "RenamePerson" | "DeletePerson" | "GetFace" | "ListFaces"
        | "MoveFace" | "DeleteFace" | "GetModel" | "ListModels" | "GetModelImages" => Scope::Enroll,
        "SignIn" => return None,
        _ => Scope::Admin,
    })
}

/// Calls a method on collection `ours`, over gRPC and as JSON. Gives `Ok` for any answer but a denial.
async fn knock(client: &Client, method: &MethodDescriptor) -> [Code; 2] {
    let (input, path) = (method.input(), format!("{}/{}", method.parent_service().name(), method.name()));
    let request = match ["collection", "filter"].map(|name| input.get_field_by_name(name).is_some()) {
        [true, _] => json!({ "collection": "ours" }),
        [_, true] => json!({ "filter": { "collection": "ours" } }),
        _ => json!({}),
    };
    let message = wire::framed(&DynamicMessage::deserialize(input, &request).unwrap());
    let response = wire::post(client, &path, wire::GRPC, wire::whole(message)).await;
    let endless = method.name() == "WatchMatches" && Status::from_header_map(response.headers()).is_none();
    let over_grpc = match if endless { Code::Ok } else { wire::status(response).await.code() } {
        code @ (Code::Unauthenticated | Code::PermissionDenied | Code::Unimplemented) => code,
        _ => Code::Ok,
    };
    let as_json = match wire::post(client, &path, wire::JSON, wire::whole(request.to_string())).await.status()
    {
        StatusCode::UNAUTHORIZED => Code::Unauthenticated,
        StatusCode::FORBIDDEN => Code::PermissionDenied,
        StatusCode::NOT_IMPLEMENTED if method.is_client_streaming() && over_grpc != Code::Unauthenticated => {
            over_grpc
        }
        _ => Code::Ok,
    };
    [over_grpc, as_json]
}

#[tokio::test]
async fn every_method_admits_only_the_tokens_that_it_should() {
    let daemon = Daemon::start().await;
    let admin = daemon.client().await;
    enrol(&admin, "ours", small_gallery(0..2)).await;
    let pool = DescriptorPool::decode(DESCRIPTOR).unwrap();
    let methods: Vec<_> = pool.services().flat_map(|service| service.methods().collect::<Vec<_>>()).collect();
    assert!(methods.len() >= 38);
    let walk = async |who: &str, token: Option<&str>, expected: &dyn Fn(&MethodDescriptor) -> Code| {
        let client = daemon.client_as(token).await;
        for method in methods.iter().filter(|method| (who, method.name()) != ("a sign-in code", "SignIn")) {
            assert_eq!(knock(&client, method).await, [expected(method); 2], "{who} at {}", method.name());
        }
    };

    let revoked = create_token(&admin, "revoked", Scope::Admin, &[]).await;
    revoke(&admin, "revoked").await;
    let expired = expiring(async |time| {
        let (name, scope) = ("expired".into(), Scope::Admin.into());
        let request = CreateTokenRequest { name, scope, expire_time: Some(time), ..Default::default() };
        admin.admin().create_token(request).await
    });
    let expired = expired.await.into_inner().secret;
    let client = daemon.client_as(Some(&expired)).await;
    eventually("it expires", async || client.admin().list_tokens(ListTokensRequest::default()).await.err())
        .await;
    walk("no token", None, &|_| Code::Unauthenticated).await;
    for (who, token) in [("revoked", &*revoked), ("expired", &expired), ("cut", &daemon.admin_token[..60])] {
        walk(who, Some(token), &|_| Code::Unauthenticated).await;
    }
    let code = admin.admin().create_sign_in(CreateSignInRequest {}).await.unwrap().into_inner().code;
    walk("a sign-in code", Some(&code), &|_| Code::PermissionDenied).await;

    for scope in [Scope::Identify, Scope::Enroll, Scope::Admin] {
        for collections in [&["theirs"][..], &["ours"], &[]] {
            let who = format!("{scope:?} on {collections:?}");
            let expected = |method: &MethodDescriptor| {
                let covered = match (method.parent_service().name(), method.name()) {
                    ("Admin", _) => collections.is_empty(),
                    (_, "ListCollections") => true,
                    _ => collections != ["theirs"],
                };
                let allowed = covered && least_scope(method).is_some_and(|least| scope >= least);
                if allowed { Code::Ok } else { Code::PermissionDenied }
            };
            walk(&who, Some(&create_token(&admin, &who, scope, collections).await), &expected).await;
        }
    }
}

#[tokio::test]
async fn a_token_sees_nothing_of_other_collections_in_lists() {
    let (daemon, admin, _) = populate(Setup::new(), 0..4).await;
    enrol(&admin, "ours", small_gallery(4..8)).await;
    visit(&admin, "", "door", small(0, 0)).await;
    visit(&admin, "ours", "door", small(4, 0)).await;
    let client = daemon.client_as(Some(&create_token(&admin, "t", Scope::Admin, &["ours"]).await)).await;

    let listed = client.gallery().list_collections(ListCollectionsRequest::default()).await.unwrap();
    assert_eq!(listed.into_inner().collections.iter().map(|it| &it.name).collect::<Vec<_>>(), ["ours"]);
    assert_eq!(sightings(&client).await.iter().map(|it| &it.collection).collect::<Vec<_>>(), ["ours"]);
    let watch =
        client.recognition().watch_matches(WatchMatchesRequest { after: Some(0), filter: None }).await;
    let first = watch.unwrap().into_inner().message().await.unwrap().unwrap().event;
    assert!(matches!(first, Some(watch_matches_response::Event::Sighting(it)) if it.collection == "ours"));
    assert_eq!(try_identify(&client, "", small(0, 0)).await.unwrap_err().code(), Code::PermissionDenied);
    assert_eq!(wire::get(&client, "/metrics").await.0, StatusCode::FORBIDDEN);
}

#[tokio::test]
async fn the_identify_scope_learns_no_name_but_that_of_a_match() {
    let (daemon, admin, _) = populate(Setup::new(), 0..6).await;
    let client = daemon.client_as(Some(&create_token(&admin, "door", Scope::Identify, &[]).await)).await;
    let stranger = small(50, 0);
    let strict = Settings { strictness: Some(settings::Strictness::Threshold(1.0)), ..classic(8) };
    train(&admin, "", strict).await;
    assert_eq!(identify(&admin, "", stranger.clone()).await.candidates.len(), 3);

    let matched = identify(&client, "", small(0, 0)).await;
    assert_eq!(matched.candidates.iter().map(|it| &it.person).collect::<Vec<_>>(), [&drawn_name(0)]);
    let unknown = try_identify(&client, "", stranger.clone()).await.unwrap();
    assert_eq!((unknown.faces[0].decision(), unknown.faces[0].candidates.len()), (Decision::Unknown, 0));
    let streamed =
        client.recognition().identify_stream(stream::iter([frame("door", stranger.clone())])).await;
    let streamed: Vec<_> = streamed.unwrap().into_inner().try_collect().await.unwrap();
    assert_eq!(streamed[0].faces, unknown.faces);
    let all = format!("{unknown:?} {streamed:?} {:?}", sightings(&client).await);
    assert!(!all.contains("Synthetic"), "{all}");

    let lenient = IdentifyRequest { image: stranger, threshold: Some(1e9), ..Default::default() };
    assert_eq!(client.recognition().identify(lenient).await.unwrap_err().code(), Code::PermissionDenied);
}

async fn end<T>(mut answers: Streaming<T>) -> Code {
    let last = async {
        while answers.message().await?.is_some() {}
        Ok::<_, Status>(())
    };
    tokio::time::timeout(PATIENCE, last).await.expect("the stream ends").unwrap_err().code()
}

#[tokio::test]
async fn revoking_a_token_ends_its_streams_and_its_console_sessions() {
    let (daemon, admin, _) = populate(Setup::new(), 0..2).await;
    let client = daemon.client_as(Some(&create_token(&admin, "t", Scope::Admin, &[]).await)).await;
    let code = client.admin().create_sign_in(CreateSignInRequest {}).await.unwrap().into_inner().code;
    let mut browser = daemon.client_as(Some(&code)).await.admin();
    let session = browser.sign_in(SignInRequest {}).await.unwrap().into_inner().secret;
    assert_eq!(browser.sign_in(SignInRequest {}).await.unwrap_err().code(), Code::Unauthenticated);
    let session = daemon.client_as(Some(&session)).await;

    let frames = stream::iter([frame("door", small(0, 0))]).chain(stream::pending());
    let mut answers = client.recognition().identify_stream(frames).await.unwrap().into_inner();
    answers.message().await.unwrap().unwrap();
    let watch = session.recognition().watch_matches(WatchMatchesRequest::default()).await.unwrap();
    let lines = wire::post(&client, "Recognition/WatchMatches", wire::JSON, wire::whole("{}")).await;

    revoke(&admin, "t").await;
    assert_eq!([end(answers).await, end(watch.into_inner()).await], [Code::Unauthenticated; 2]);
    super::assert_says(&wire::text(lines).await.1, "unauthenticated");
}

#[tokio::test]
async fn tokens_are_stored_hashed_and_a_revoked_admin_token_is_replaced_at_the_next_start() {
    let daemon = Daemon::start().await;
    let (admin, old) = (daemon.client().await, daemon.admin_token.clone());
    let secret = create_token(&admin, "t", Scope::Enroll, &[]).await;
    revoke(&admin, "admin").await;
    let setup = daemon.stop().await;
    let recovered = super::reader::Reader::default().read(&setup.data, &[]);
    assert!(recovered.holds(r#""name":"t""#) && !recovered.holds(&secret[4..]));

    let daemon = setup.start().await;
    assert!(!files(&daemon.setup.data).values().any(|bytes| holds(bytes, &old)));
    let list = async |token| {
        daemon.client_as(Some(token)).await.admin().list_tokens(ListTokensRequest::default()).await
    };
    assert_eq!(list(&old).await.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(list(&daemon.admin_token).await.unwrap().into_inner().tokens.len(), 2);
}
