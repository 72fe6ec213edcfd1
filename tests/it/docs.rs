//! The docs' shell examples and the example clients, against a real daemon.
//!
//! Every `sh` block of a page runs, in order, in one shell. A command that cannot run in a test, because it
//! installs something or never ends, is written in a `console` block.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use eigenfaced::{config::DEFAULT_ADDRESS, proto::*};

use crate::support::*;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

fn shell_blocks(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect()
}

/// Lays out the pictures that the docs speak of, and gives a command that is set to reach the daemon.
fn workspace(daemon: &Daemon, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let folder = daemon.setup.scratch();
    for person in 1..=6 {
        let pictures = folder.join(format!("people/e100{person}"));
        fs::create_dir_all(&pictures).unwrap();
        (1..=5)
            .for_each(|shot| fs::write(pictures.join(format!("{shot}.jpg")), drawn(person, shot)).unwrap());
    }
    fs::write(folder.join("photo.jpg"), drawn(1, 6)).unwrap();
    symlink(Path::new(CHECKOUT).join("examples"), folder.join("examples")).unwrap();

    let python = std::env::var_os("EIGENFACED_TEST_PYTHON");
    let first = [Some(Path::new(BINARY)), python.as_deref().map(Path::new)].into_iter().flatten();
    let path = std::env::var_os("PATH").unwrap();
    let path = first.map(|program| program.parent().unwrap().to_owned()).chain(std::env::split_paths(&path));
    let mut command = isolated(program, folder);
    command.env("PATH", std::env::join_paths(path).unwrap()).env("PYTHONDONTWRITEBYTECODE", "1");
    command.env("EIGENFACED_ADDR", &daemon.address).env("EIGENFACED_DATA", &daemon.setup.data);
    command
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?}\n{printed}\n{}", String::from_utf8_lossy(&output.stderr));
    printed
}

async fn run_page(page: &Path) -> (Daemon, String) {
    let daemon = Daemon::start().await;
    let script = shell_blocks(page).replace(DEFAULT_ADDRESS, &daemon.address);
    let printed = succeed(workspace(&daemon, "bash").args(["-euxo", "pipefail", "-c", &script]));
    (daemon, printed)
}

#[tokio::test]
#[ignore = "needs curl, grpcurl, Node and EIGENFACED_TEST_PYTHON"]
async fn the_shell_examples_of_every_page_run() {
    let pages = entries(Path::new(CHECKOUT).join("docs")).into_iter();
    let pages: Vec<_> = pages.filter(|page| page.extension().is_some_and(|it| it == "md")).collect();
    assert!(pages.iter().filter(|page| !shell_blocks(page).is_empty()).count() >= 4);
    for page in pages.iter().chain([&Path::new(CHECKOUT).join("README.md")]) {
        if !shell_blocks(page).is_empty() {
            run_page(page).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs curl, grpcurl, Node and EIGENFACED_TEST_PYTHON"]
async fn curl_grpcurl_python_and_node_each_enrol_and_identify() {
    let (daemon, printed) = run_page(&Path::new(CHECKOUT).join("docs/api.md")).await;
    let enrolled = people(&daemon.client().await, "").await;
    let enrolled: Vec<_> = enrolled.iter().map(|person| (person.name.as_str(), person.faces)).collect();
    assert_eq!(enrolled, [("e1001", 2), ("e1002", 1), ("e1003", 5), ("e1004", 5)]);
    assert!(printed.contains(r#""decision":"DECISION_MATCH","person":"e1001""#), "curl: {printed}");
    assert!(printed.contains(r#""decision": "DECISION_MATCH""#), "grpcurl: {printed}");
    assert_eq!(printed.matches("photo.jpg: e1001 at distance").count(), 2, "Python and Node: {printed}");
}

#[tokio::test]
async fn the_tutorial_writes_the_pictures_that_it_speaks_of() {
    let page = Path::new(CHECKOUT).join("docs/tutorial.md");
    let (daemon, _) = run_page(&page).await;
    let text = fs::read_to_string(page).unwrap();
    let pictures: Vec<_> = text.split('`').filter(|word| word.starts_with("pictures/")).collect();
    assert!(!pictures.is_empty());
    for picture in pictures {
        assert!(daemon.setup.scratch().join(picture).exists(), "{picture}");
    }
}

#[tokio::test]
#[ignore = "needs the example built, as a run of all the tests does"]
async fn the_rust_client_enrols_and_identifies() {
    let daemon = Daemon::start().await;
    let mut client = workspace(&daemon, Path::new(BINARY).with_file_name("examples").join("client"));
    client.env("EIGENFACED_TOKEN", &daemon.admin_token).args(["photo.jpg", "e1001"]);
    let printed = succeed(client.args((1..=5).map(|shot| format!("people/e1001/{shot}.jpg"))));
    assert!(printed.contains("photo.jpg: e1001 at distance"), "{printed}");
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_PYTHON"]
async fn the_camera_example_acts_on_a_match_and_keeps_its_name_as_text() {
    let daemon = Daemon::start().await;
    let (client, name) = (daemon.client().await, "$(touch injected); 李");
    enrol(&client, "", (0..5).map(|shot| (name.into(), drawn(1, shot)))).await;
    let frames = (0..6).map(|sequence| IdentifyStreamRequest {
        camera: "lobby".into(),
        sequence,
        frame: Some(identify_stream_request::Frame::Image(drawn(1, 0))),
        recorded: true,
        ..Default::default()
    });
    let mut answers =
        client.recognition().identify_stream(tokio_stream::iter(frames)).await.unwrap().into_inner();
    while answers.message().await.unwrap().is_some() {}

    let folder = daemon.setup.scratch();
    fs::write(folder.join("cursor"), "0").unwrap();
    let mut watcher = workspace(&daemon, "python3");
    watcher.args([
        "examples/on_match.py",
        "lobby",
        "cursor",
        "sh",
        "-c",
        r#"echo "$PERSON at $CAMERA" >> seen"#,
    ]);
    watcher.env("EIGENFACED_TOKEN", &daemon.admin_token);
    let _watcher = tokio::process::Command::from(watcher).kill_on_drop(true).spawn().unwrap();
    eventually("the cursor moves", async || (read(folder.join("cursor")) == "1").then_some(())).await;
    assert_eq!(read(folder.join("seen")), format!("{name} at lobby\n"));
    assert!(!folder.join("injected").exists());
}
