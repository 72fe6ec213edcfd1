//! What an operator relies on: the settings file, health and metrics.

use std::{fs, process::Command};

use http::StatusCode;
use rustix::process::Signal;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus};

use super::{assert_says, gallery::*, run, wire};
use crate::support::*;

fn with_settings(text: &str) -> Setup {
    let setup = Setup::new();
    fs::create_dir(setup.scratch().join("etc")).unwrap();
    fs::write(setup.scratch().join("etc/settings.toml"), text).unwrap();
    setup.args(["--config", "etc/settings.toml"])
}

#[tokio::test]
async fn a_flag_overrides_the_environment_which_overrides_the_settings_file() {
    let file = || with_settings("\u{feff}# From Notepad\r\nKey_File = 'file.key'\r\n");
    let environment = || file().env("EIGENFACED_KEY_FILE", "environment.key");
    let keys = ["etc/file.key", "environment.key", "flag.key"];
    for (setup, key) in
        [file(), environment(), environment().args(["--key-file", "flag.key"])].into_iter().zip(keys)
    {
        let daemon = setup.start().await;
        assert_eq!(keys.map(|it| daemon.setup.scratch().join(it).exists()), keys.map(|it| it == key));
    }
}

#[tokio::test]
async fn a_faulty_settings_file_is_refused_with_its_cause_and_without_its_password() {
    for (text, cause) in [
        ("keep-sigthings = '1d'", "keep-sigthings"),
        ("keep-audit = 'a while'", "keep-audit"),
        ("key-file = 'a'\nkey_file = 'b'", "twice"),
        ("\nstore = 'postgres://user:swordfish@localhost", "line 2"),
    ] {
        let setup = with_settings(text);
        let said = setup.clone().try_start().await.err().expect(cause);
        assert_says(&said, cause);
        assert!(!said.contains("swordfish") && !setup.data.exists());
    }
}

#[tokio::test]
async fn health_needs_no_token_and_turns_to_not_ready_while_calls_are_still_served() {
    let (daemon, client, _) = populate(Setup::new().args(["--drain-delay", "10min"]), 0..4).await;
    let anybody = daemon.client_as(None).await;
    let health = async || {
        let grpc = anybody.health().check(HealthCheckRequest::default()).await.unwrap().into_inner().status();
        (wire::get(&anybody, "/livez").await.0, wire::get(&anybody, "/readyz").await.0, grpc)
    };
    assert_eq!(health().await, (StatusCode::OK, StatusCode::OK, ServingStatus::Serving));
    daemon.signal(Signal::TERM);
    let draining = (StatusCode::OK, StatusCode::SERVICE_UNAVAILABLE, ServingStatus::NotServing);
    eventually("it reports not ready", async || (health().await == draining).then_some(())).await;
    assert_eq!(identify(&client, "", small(0, 0)).await.person, drawn_name(0));
}

async fn metrics_after_some_work() -> String {
    let (daemon, client, _) = populate(Setup::new(), 0..4).await;
    visit(&client, "", "a \"quoted\" \\ door", small(0, 0)).await;
    try_delete(&client, "", &drawn_name(7), true).await.unwrap_err();
    assert_eq!(wire::get(&daemon.client_as(None).await, "/metrics").await.0, StatusCode::UNAUTHORIZED);
    wire::get(&client, "/metrics").await.1
}

#[tokio::test]
async fn metrics_need_a_token_and_count_people_without_naming_them() {
    let metrics = metrics_after_some_work().await;
    assert_says(&metrics, "eigenfaced_people{collection=\"default\"} 4\n");
    assert_says(&metrics, "eigenfaced_decisions_total{decision=\"match\"} 5\n");
    assert!(!metrics.contains("Synthetic"));
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn metrics_pass_promtool() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, metrics_after_some_work().await).unwrap();
    run(Command::new("promtool").args(["check", "metrics"]).stdin(file.reopen().unwrap())).unwrap();
}
