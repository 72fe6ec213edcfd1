//! Health, reflection, the log and shutdown.

use rustix::process::Signal;
use serde_json::Value;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};

use super::{streams::*, *};

async fn health(client: &Client, service: &str) -> ServingStatus {
    client.health().check(HealthCheckRequest { service: service.into() }).await.unwrap().into_inner().status()
}

#[tokio::test]
async fn reflection_describes_every_service_and_health_knows_each() {
    let (daemon, client) = daemon_of(0..0).await;
    let channel =
        tonic::transport::Endpoint::new(format!("http://{}", daemon.address)).unwrap().connect_lazy();
    let reflect = async |question| {
        let request = ServerReflectionRequest { host: String::new(), message_request: Some(question) };
        let mut reflection = ServerReflectionClient::new(channel.clone());
        let answers = reflection.server_reflection_info(tokio_stream::once(request)).await;
        answers.unwrap().into_inner().message().await.unwrap().unwrap().message_response.unwrap()
    };
    let listed = reflect(MessageRequest::ListServices(String::new())).await;
    let MessageResponse::ListServicesResponse(listed) = listed else { panic!("{listed:?}") };
    for service in ["Recognition", "Gallery", "Models", "Admin"].map(|name| format!("eigenface.v1.{name}")) {
        assert!(listed.service.iter().any(|it| it.name == service), "{service}");
        assert_eq!(health(&client, &service).await, ServingStatus::Serving);
        let file = reflect(MessageRequest::FileContainingSymbol(service)).await;
        assert!(matches!(file, MessageResponse::FileDescriptorResponse(_)));
    }
}

#[tokio::test]
async fn each_call_is_logged_in_a_span_of_its_own_without_names() {
    let daemon = Setup::new().args(["--log-level", "debug"]).start().await;
    let client = daemon.client().await;
    enrol(&client, "", drawn_gallery(0..1, 0..1)).await;
    identify(&client, "", probe(0)).await;
    try_verify(&client, &drawn_name(1), probe(0)).await.unwrap_err();

    let log = daemon.log();
    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let calls = lines.filter(|line| line["fields"]["message"] == "answered");
    let calls: Vec<_> =
        calls.map(|it| [it["span"]["method"].clone(), it["fields"]["code"].clone()]).collect();
    assert_eq!(calls, [["Enroll", "Ok"], ["Identify", "Ok"], ["Verify", "NotFound"]]);
    assert!(!log.contains("Synthetic") && !log.contains(&daemon.admin_token));
}

#[tokio::test]
async fn a_draining_daemon_reports_it_and_goes_on_answering() {
    let daemon = Setup::new().args(["--drain-delay", "1h"]).start().await;
    let client = daemon.client().await;
    assert_eq!(health(&client, "").await, ServingStatus::Serving);
    daemon.signal(Signal::TERM);
    eventually("it drains", async || (health(&client, "").await == ServingStatus::NotServing).then_some(()))
        .await;
    assert_eq!(identify(&client, "", probe(0)).await.decision(), Decision::Unknown);
}

#[tokio::test]
async fn shutdown_finishes_calls_ends_streams_and_keeps_the_visit_under_way() {
    let (mut daemon, client) = daemon_of(0..20).await;
    let mut watch = client.recognition().watch_matches(WatchMatchesRequest::default()).await.unwrap();
    let (frames, mut answers) = open(&client).await;
    frames.send(frame("door", 0, probe(50))).unwrap();
    answers.message().await.unwrap();
    let request = TrainRequest { settings: Some(classic(9)), ..Default::default() };
    let mut training = client.models().train(request).await.unwrap().into_inner();

    daemon.signal(Signal::TERM);
    while training.message().await.unwrap().is_some() {}
    refused(answers.message().await, "SHUTTING_DOWN");
    let ended = loop {
        if let ended @ (Err(_) | Ok(None)) = watch.get_mut().message().await {
            break ended;
        }
    };
    refused(ended, "SHUTTING_DOWN");
    assert!(daemon.exit().await.success() && !daemon.log().contains("cut off"));

    let daemon = daemon.kill().start().await;
    let client = daemon.client().await;
    assert_eq!(current_model(&client, "").await.components, 9);
    assert_eq!(seen(&client).await, [""]);
}
