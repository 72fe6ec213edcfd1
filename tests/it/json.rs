//! The API as JSON over HTTP, and the console's files, over real sockets.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::Command,
};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use eigenfaced::{limits, proto::*};
use http::{Request, Response};
use prost::Message;
use serde_json::{Value, json};

use crate::support::*;

const JSON: &str = "application/json";
/// What `curl` calls any body.
const FORM: &str = "application/x-www-form-urlencoded";

fn send(request: http::request::Builder, body: &[u8]) -> Response<ureq::Body> {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    config.timeout_global(Some(PATIENCE)).build().new_agent().run(request.body(body).unwrap()).unwrap()
}

fn url(daemon: &Daemon, call: &str) -> String {
    format!("http://{}/eigenface.v1.{call}", daemon.address)
}

fn request(daemon: &Daemon, call: &str, token: &str) -> http::request::Builder {
    Request::post(url(daemon, call)).header("authorization", format!("Bearer {token}"))
}

fn answer(response: Response<ureq::Body>) -> (u16, Value) {
    assert_eq!(response.headers()["content-type"], JSON);
    (response.status().as_u16(), serde_json::from_reader(response.into_body().into_reader()).unwrap())
}

fn post(daemon: &Daemon, call: &str, content_type: &str, body: impl AsRef<[u8]>) -> (u16, Value) {
    answer(send(
        request(daemon, call, &daemon.admin_token).header("content-type", content_type),
        body.as_ref(),
    ))
}

fn call(daemon: &Daemon, call: &str, fields: Value) -> Value {
    let (status, answer) = post(daemon, call, JSON, fields.to_string());
    assert_eq!(status, 200, "{answer}");
    answer
}

fn lines(response: Response<ureq::Body>) -> impl Iterator<Item = Value> {
    assert_eq!(response.headers()["content-type"], "application/x-ndjson");
    let lines = BufReader::new(response.into_body().into_reader()).lines();
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap())
}

async fn with_people() -> Daemon {
    let daemon = Daemon::start().await;
    enrol(&daemon.client().await, "", drawn_gallery(0..8, 0..5)).await;
    daemon
}

#[tokio::test]
async fn json_and_a_raw_image_give_the_answer_of_grpc() {
    let (daemon, image) = (with_people().await, drawn(3, 7));
    let expected = identify(&daemon.client().await, "", image.clone()).await;

    let answer = call(&daemon, "Recognition/Identify", json!({ "image": STANDARD.encode(&image) }));
    let face = &answer["faces"][0];
    assert_eq!((&face["decision"], &face["person"]), (&json!("DECISION_MATCH"), &json!(drawn_name(3))));
    assert_eq!(face["candidates"][0]["distance"].as_f64().unwrap() as f32, expected.candidates[0].distance);
    assert_eq!((&answer["notes"], &face["labels"]), (&json!([]), &json!({})), "defaults are written out");

    for content_type in [FORM, "image/png", "application/octet-stream"] {
        assert_eq!(post(&daemon, "Recognition/Identify", content_type, &image), (200, answer.clone()));
    }
    let (_, verified) = post(&daemon, "Recognition/Verify?person=Synthetic+3", FORM, &image);
    assert_eq!(verified["distance"], face["candidates"][0]["distance"]);
}

#[tokio::test]
async fn query_parameters_fill_the_fields_of_a_raw_enrolment() {
    let daemon = Daemon::start().await;
    let query = "collection=a%2Fb&person=Zo%C3%AB+%E6%9D%8E&labels.room.floor=50%25&replace=true\
        &layout.framing=whole&layout.width=46&layout.height=56&expire_time=2999-01-01T00:00:00Z";
    let (status, answer) = post(&daemon, &format!("Gallery/Enroll?{query}"), FORM, drawn(1, 1));
    assert_eq!((status, &answer["results"][0]["outcome"]), (200, &json!("OUTCOME_ADDED")), "{answer}");
    assert_eq!(answer["collection"]["layout"]["width"], 46);

    let person =
        &call(&daemon, "Gallery/GetPerson", json!({ "collection": "a/b", "person": "Zoë 李" }))["person"];
    assert_eq!(person["labels"], json!({ "room.floor": "50%" }));
    assert_eq!(person["expireTime"], "2999-01-01T00:00:00Z");
}

#[tokio::test]
async fn a_large_body_arrives_whole() {
    let daemon = Daemon::start().await;
    let images = drawn_gallery(0..10, 0..6).into_iter();
    let images: Vec<_> =
        images.map(|(person, image)| json!({ "person": person, "image": STANDARD.encode(image) })).collect();
    // Past the 4 MiB that gRPC libraries allow by default.
    let body = format!("{}{}", " ".repeat(5 << 20), json!({ "images": images }));
    assert_eq!(post(&daemon, "Gallery/Enroll", JSON, body).1["collection"]["faces"], 60);
    let pictures = call(&daemon, "Models/GetModelImages", json!({}));
    assert_eq!(pictures["eigenfaces"].as_array().unwrap().len(), 59);
}

#[tokio::test]
async fn json_is_taken_with_any_type_or_none_and_may_be_empty() {
    let daemon = with_people().await;
    for body in ["", "{}", " \n{\"page_size\": \"100\"}", "\u{feff}{\"pageSize\": 100}"] {
        for content_type in [Some(FORM), Some("Application/JSON; charset=utf-8"), None] {
            let request = request(&daemon, "Gallery/ListPeople", &daemon.admin_token);
            let request =
                content_type.into_iter().fold(request, |it, value| it.header("content-type", value));
            let (_, answer) = answer(send(request, body.as_bytes()));
            assert_eq!(answer["people"].as_array().unwrap().len(), 8, "{body:?} as {content_type:?}");
        }
    }
}

#[tokio::test]
async fn a_bad_request_is_told_what_is_wrong() {
    let (daemon, image) = (with_people().await, drawn(1, 1));
    let crowded = format!("{{\"images\": [{}{{}}]}}", "{},".repeat(300_000));
    let cases: [(&str, &str, &[u8], u16, &str); 14] = [
        ("Gallery/ListPeople", JSON, b"{", 400, "EOF"),
        ("Gallery/ListPeople", JSON, b"{} {}", 400, "trailing"),
        ("Gallery/ListPeople", JSON, b"{\"colection\": \"a\"}", 400, "colection"),
        ("Gallery/ListPeople?collection=a", JSON, b"{}", 400, "put every field in the JSON"),
        ("Gallery/Enroll", JSON, crowded.as_bytes(), 400, "more than 250000 values"),
        ("Gallery/Enroll?name=Ada", FORM, &image, 400, "only collection, images, person"),
        ("Gallery/Enroll?person=A&person=B", FORM, &image, 400, "twice"),
        ("Gallery/Enroll?person=A&pick=big", FORM, &image, 400, "PICK_LARGEST"),
        ("Recognition/Identify?top=many", FORM, &image, 400, "query"),
        ("Recognition/Identify", FORM, b"photo.jpg", 400, "JPEG"),
        ("Recognition/Identify", "multipart/form-data; boundary=x", b"--x", 415, "--data-binary"),
        ("Recognition/IdentifyStream", JSON, b"{}", 501, "needs gRPC"),
        ("Recognition/Guess", JSON, b"{}", 404, "no such call"),
        ("Gallery/GetPerson", JSON, b"{\"person\": \"Nobody\"}", 404, "Nobody"),
    ];
    for (call, content_type, body, expected, words) in cases {
        let (status, error) = post(&daemon, call, content_type, body);
        assert_eq!(status, expected, "{call}: {error}");
        assert!(error["message"].as_str().unwrap().contains(words), "{call}: {error}");
        assert_ne!(error["reason"], "", "{call}: {error}");
    }
    let get = request(&daemon, "Gallery/ListPeople", &daemon.admin_token).method("GET");
    assert_eq!(answer(send(get, b"")).0, 405);
}

#[tokio::test]
async fn an_error_has_the_form_of_connect_and_the_reason_of_grpc() {
    let daemon = with_people().await;
    let expected = try_delete(&daemon.client().await, "", "Nobody", false).await.unwrap_err();
    let (_, error) = post(&daemon, "Gallery/DeletePerson", JSON, r#"{"person": "Nobody"}"#);
    assert_eq!(
        [&error["code"], &error["message"], &error["reason"]],
        ["not_found", expected.message(), &reason(&expected)]
    );

    assert_eq!(error["details"][0]["type"], "google.rpc.ErrorInfo");
    let detail = STANDARD_NO_PAD.decode(error["details"][0]["value"].as_str().unwrap()).unwrap();
    assert_eq!(tonic_types::pb::ErrorInfo::decode(&*detail).unwrap().reason, reason(&expected));
}

#[tokio::test]
async fn tokens_scopes_and_collections_apply() {
    let daemon = with_people().await;
    let client = daemon.client().await;
    let door = create_token(&client, "door", Scope::Identify, &[]).await;
    let elsewhere = create_token(&client, "elsewhere", Scope::Admin, &["other"]).await;
    let ask = |call, token| answer(send(request(&daemon, call, token), &drawn(100, 0)));

    assert_eq!(ask("Recognition/Identify", "wrong").0, 401);
    assert_eq!(ask("Recognition/Identify", &elsewhere).0, 403);
    assert_eq!(ask("Gallery/Enroll?person=Ada", &door).0, 403);
    let stranger = &ask("Recognition/Identify?threshold=0.000001", &door).1["faces"][0];
    assert_eq!((&stranger["decision"], &stranger["candidates"]), (&json!("DECISION_UNKNOWN"), &json!([])));
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_unread() {
    let daemon = Daemon::start().await;
    let mut socket = TcpStream::connect(&daemon.address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let (token, length) = (&daemon.admin_token, 2 * limits::MESSAGE_BYTES);
    let headers = format!(
        "host: test\r\nconnection: close\r\nauthorization: Bearer {token}\r\ncontent-length: {length}"
    );
    write!(socket, "POST /eigenface.v1.Recognition/Identify HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    let mut answer = String::new();
    socket.read_to_string(&mut answer).unwrap();
    assert!(
        answer.starts_with("HTTP/1.1 4") && answer.contains(&(limits::MESSAGE_BYTES / 3 * 4).to_string()),
        "{answer}"
    );
}

#[tokio::test]
async fn training_streams_its_progress_a_line_at_a_time() {
    let daemon = with_people().await;
    let train = request(&daemon, "Models/Train", &daemon.admin_token);
    let events: Vec<_> = lines(send(train, br#"{"settings": {"components": 5}}"#)).collect();
    assert!(events[0]["progress"]["stage"].is_string(), "{events:?}");
    assert_eq!(events.last().unwrap()["result"]["model"]["components"], 5);
}

#[tokio::test]
async fn a_stream_that_fails_midway_ends_with_its_error() {
    let daemon = with_people().await;
    let token = create_token(&daemon.client().await, "watcher", Scope::Identify, &[]).await;
    let watch = lines(send(request(&daemon, "Recognition/WatchMatches", &token), b""));
    call(&daemon, "Admin/RevokeToken", json!({ "name": "watcher" }));
    let codes: Vec<_> = watch.map(|line| line["error"]["code"].clone()).collect();
    assert_eq!(codes, ["unauthenticated"]);
}

#[tokio::test]
async fn the_console_is_served_under_a_strict_policy_and_no_other_site_is_let_in() {
    let daemon = Daemon::start().await;
    let folder =
        entries("src/web/console").into_iter().map(|file| file.file_name().unwrap().display().to_string());
    for name in folder.filter(|name| !name.ends_with(".d.ts")) {
        let path = if name == "index.html" { String::new() } else { format!("console/{name}") };
        let response = send(Request::get(format!("http://{}/{path}", daemon.address)), b"");
        let policy = response.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{name}: {policy}");
        assert_eq!(
            response.into_body().read_to_vec().unwrap(),
            read(format!("src/web/console/{name}")),
            "{name}"
        );
    }
    for method in ["OPTIONS", "POST"] {
        let request = request(&daemon, "Gallery/ListCollections", &daemon.admin_token).method(method);
        let response = send(request.header("origin", "https://example.com"), b"");
        let names: Vec<_> = response.headers().keys().map(|name| name.as_str()).collect();
        assert!(
            !names.iter().any(|name| name.starts_with("access-control") || *name == "set-cookie"),
            "{names:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_enrols_and_identifies_over_both_versions_of_http() {
    let daemon = Daemon::start().await;
    let curl = |version: &str, call: &str, shot| {
        let file = daemon.setup.scratch().join("face.png");
        std::fs::write(&file, drawn(1, shot)).unwrap();
        let output = Command::new("curl")
            .args(["--noproxy", "*", version, "--oauth2-bearer", &daemon.admin_token, &url(&daemon, call)])
            .args(["--data-binary", &format!("@{}", file.display())])
            .output();
        serde_json::from_slice::<Value>(&output.unwrap().stdout).unwrap()
    };
    for (shot, version) in [(0, "--http1.1"), (1, "--http2-prior-knowledge")] {
        assert_eq!(
            curl(version, "Gallery/Enroll?person=Ada", shot)["results"][0]["outcome"],
            "OUTCOME_ADDED"
        );
        assert_eq!(curl(version, "Recognition/Identify", shot)["faces"][0]["person"], "Ada");
    }
}
