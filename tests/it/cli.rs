//! The command line, run as a user runs it, against a real daemon.

use std::fs;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use eigenfaced::vision::{self, Picture};
use serde_json::{Value, json};

use crate::support::{BINARY, Daemon, Setup, drawn, isolated, read};

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Runs a command with the words of `line` as further arguments.
    pub fn new(command: &mut Command, line: &str) -> Self {
        let output = command.args(line.split_whitespace()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn failed_with(self, words: &str) -> Self {
        let printed = format!("{}{}", self.stdout, self.stderr);
        assert!(self.code == Some(1) && printed.contains(words), "{:?}: {printed}", self.code);
        self
    }

    pub fn records(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub fn run(daemon: &Daemon, line: &str) -> Ran {
    Ran::new(&mut daemon.cli(), line)
}

/// What a command that must succeed prints under `--json`.
#[track_caller]
pub fn records(daemon: &Daemon, line: &str) -> Vec<Value> {
    run(daemon, &format!("{line} --json")).succeeded().records()
}

#[track_caller]
pub fn record(daemon: &Daemon, line: &str) -> Value {
    let [record] = records(daemon, line).try_into().unwrap();
    record
}

/// One key of each record.
pub fn column(records: &[Value], key: &str) -> Value {
    records.iter().map(|record| record[key].clone()).collect()
}

pub fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// Writes `people/pN/SHOT.png`.
pub fn write_people(folder: &Path, people: Range<u64>, shots: u64) {
    for (person, shot) in people.flat_map(|person| (0..shots).map(move |shot| (person, shot))) {
        write(folder.join(format!("people/p{person}/{shot}.png")), drawn(person, shot));
    }
}

/// A daemon that knows `p0` to `p3`, beside a new picture of `p1` and one of a stranger.
pub async fn with_people() -> Daemon {
    let daemon = Daemon::start().await;
    let folder = daemon.setup.scratch();
    write_people(folder, 0..4, 3);
    write(folder.join("known.png"), drawn(1, 50));
    write(folder.join("stranger.png"), drawn(50, 0));
    run(&daemon, "enroll people").succeeded();
    daemon
}

fn picture(path: impl AsRef<Path>) -> Picture {
    vision::decode(&read(path)).unwrap()
}

fn is_private(path: impl AsRef<Path>) -> bool {
    fs::metadata(path).unwrap().permissions().mode() & 0o077 == 0
}

#[tokio::test]
async fn identify_answers_in_order_and_goes_on_past_a_bad_file() {
    let daemon = with_people().await;
    write(daemon.setup.scratch().join("page.jpg"), "<html>");
    let ran = run(&daemon, "--json identify known.png page.jpg gone.png stranger.png --top 4");
    let lines = ran.failed_with("IMAGE_FORMAT").records();
    assert_eq!(column(&lines, "file"), json!(["known.png", "page.jpg", "gone.png", "stranger.png"]));
    assert!(lines[1]["error"].is_string() && lines[2]["error"].is_string());

    let faces = [0, 3].map(|line| lines[line]["faces"][0].clone());
    assert_eq!(column(&faces, "decision"), json!(["match", "unknown"]));
    assert_eq!(column(&faces, "person"), json!(["p1", null]));
    assert_eq!(faces[0].get("box"), Some(&Value::Null));
    assert_eq!(faces[1]["candidates"].as_array().unwrap().len(), 4);
    assert!(faces[0]["candidates"][0]["distance"].as_f64() < faces[0]["threshold"].as_f64());

    assert!(run(&daemon, "identify known.png").succeeded().stdout.starts_with("known.png: match: p1,"));
    assert_eq!(
        column(&records(&daemon, "verify p1 known.png stranger.png"), "decision"),
        json!(["match", "unknown"])
    );
}

#[tokio::test]
async fn what_project_prints_rebuilds_the_face_in_every_mode() {
    let daemon = with_people().await;
    let folder = daemon.setup.scratch();
    for mode in ["image", "pixel", "none"] {
        run(&daemon, &format!("train --standardize {mode}")).succeeded();
        write(folder.join("weights.json"), run(&daemon, "project people/p2/0.png --json").succeeded().stdout);
        run(&daemon, "reconstruct --weights weights.json --out rebuilt.png").succeeded();
        let (rebuilt, original) =
            (picture(folder.join("rebuilt.png")), picture(folder.join("people/p2/0.png")));
        assert!(rebuilt.pixels().iter().zip(original.pixels()).all(|(a, b)| a.abs_diff(*b) <= 1), "{mode}");
    }
    assert!(is_private(folder.join("rebuilt.png")));
    run(&daemon, "reconstruct known.png --components 500 --out more.png").failed_with("train");
    assert!(!folder.join("more.png").exists());
}

#[tokio::test]
async fn train_keeps_the_settings_that_are_not_given() {
    let daemon = with_people().await;
    let first = record(&daemon, "train --matcher classic --components 5 --no-center --threshold 0.3");
    let settings = json!({ "matcher": "classic", "components": 4, "center": false, "standardize": "none", "threshold": 0.3 });
    assert_eq!(record(&daemon, "train --components 4")["settings"], settings);
    assert_eq!(record(&daemon, "train --center")["settings"]["center"], true);
    assert!(run(&daemon, "train --matcher robust").succeeded().stderr.contains("dropped"));
    assert_eq!(record(&daemon, "train --reset")["components"], 11);

    let kept = records(&daemon, "model list");
    let back = record(&daemon, "model rollback");
    assert_eq!((&back["id"], &back["pinned"]), (&kept[1]["id"], &json!(true)));
    assert_ne!(record(&daemon, "model show")["id"], first["id"]);
}

#[tokio::test]
async fn people_and_faces_can_be_renamed_moved_and_erased() {
    let daemon = with_people().await;
    run(&daemon, "people rename p0 p1").failed_with("--merge");
    assert_eq!(record(&daemon, "people rename p0 p1 --merge")["faces"], 6);
    assert_eq!(
        record(&daemon, "people update p1 --label team=A --expires 30d")["labels"],
        json!({ "team": "A" })
    );
    assert_eq!(record(&daemon, "people update p1 --never-expire")["expires"], Value::Null);

    let faces = records(&daemon, "faces list p2");
    let [moved, erased] = [0, 1].map(|face| faces[face]["id"].as_str().unwrap());
    assert_eq!(record(&daemon, &format!("faces move {moved} p3"))["person"], "p3");
    run(&daemon, &format!("faces show {erased} --out chip.png")).succeeded();
    assert_eq!(picture(daemon.setup.scratch().join("chip.png")).size().to_string(), "92x112");
    run(&daemon, &format!("faces delete {erased}")).succeeded();
    assert_eq!(column(&records(&daemon, "people list"), "faces"), json!([6, 1, 4]));

    run(&daemon, "people delete nobody p1").failed_with("nobody");
    assert_eq!(column(&records(&daemon, "people list"), "name"), json!(["p2", "p3"]));
    assert_eq!(column(&records(&daemon, "model list"), "faces"), json!([5]), "the erasure is complete");
    run(&daemon, "collections delete default").succeeded();
    assert!(records(&daemon, "collections list").is_empty());
}

#[tokio::test]
async fn a_name_stays_text_on_the_screen_and_on_the_disk() {
    let daemon = with_people().await;
    let (folder, name) = (daemon.setup.scratch(), "../Zoë 李/50% ?");
    Ran::new(daemon.cli().args(["people", "rename", "p1", name]), "").succeeded();
    Ran::new(daemon.cli().args(["people", "export", name]), "").succeeded();
    let path = folder.join("Zoë_李_50.zip");
    assert!(is_private(&path));
    let mut archive = zip::ZipArchive::new(fs::File::open(path).unwrap()).unwrap();
    let held: Value = serde_json::from_reader(archive.by_name("person.json").unwrap()).unwrap();
    assert_eq!((&held["person"]["name"], archive.len()), (&json!(name), 4));

    write(folder.join("\x1b[2J.png"), drawn(1, 51));
    let shown = run(&daemon, "identify \x1b[2J.png --annotate drawn").succeeded().stdout;
    assert!(shown.contains(name) && !shown.contains('\x1b'), "{shown}");
    assert!(is_private(folder.join("drawn/2J.annotated.png")));
}

#[tokio::test]
async fn a_token_reaches_only_what_it_was_made_for() {
    let daemon = with_people().await;
    let token = record(&daemon, "tokens create door --scope identify --collection default");
    let as_door =
        |line: &str| Ran::new(daemon.cli().env("EIGENFACED_TOKEN", token["token"].as_str().unwrap()), line);
    as_door("identify known.png").succeeded();
    as_door("identify known.png --collection other").failed_with("other");
    as_door("people list").failed_with("scope");
    assert!(!as_door("identify --help").stdout.contains(token["token"].as_str().unwrap()));
    run(&daemon, "tokens revoke door").succeeded();
    as_door("identify known.png").failed_with("revoked");
    assert!(records(&daemon, "audit --since 1h").iter().any(|entry| entry["action"] == "RevokeToken"));

    run(&daemon, "people list --data elsewhere").failed_with("EIGENFACED_TOKEN");
    run(&daemon, "health --data elsewhere").succeeded();
    let link = run(&daemon, "console").succeeded().stdout;
    assert!(link.starts_with(&format!("http://{}/#code=", daemon.address)), "{link}");
}

#[tokio::test]
async fn errors_say_what_to_do_next() {
    let daemon = Setup::new().args(["--tls-self-signed"]).start().await;
    run(&daemon, "health").failed_with("--ca");
    run(&daemon, &format!("health --addr https://{}", daemon.address)).failed_with("--ca");
    run(&daemon, "collections list --ca data/tls/cert.pem").succeeded();
    assert_eq!(run(&daemon, "serve --listen 127.0.0.1:0 --ca data/tls/cert.pem").code, Some(2));

    let mut command = daemon.cli();
    let _folder = daemon.stop().await;
    Ran::new(&mut command, "people list").failed_with("eigenfaced serve");
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let daemon = with_people().await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut child =
        daemon.cli().args(["identify", "people"]).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
    let mut complaint = String::new();
    child.stderr.take().unwrap().read_to_string(&mut complaint).unwrap();
    assert_eq!((child.wait().unwrap().code(), complaint.as_str()), (Some(141), ""));
}

#[tokio::test]
async fn a_backup_and_an_exported_model_give_the_same_answers() {
    let daemon = with_people().await;
    let folder = daemon.setup.scratch();
    run(&daemon, "train --matcher classic").succeeded();
    let answer = record(&daemon, "identify known.png");

    run(&daemon, "backup all.bak --include-key").succeeded();
    assert!(is_private(folder.join("all.bak")));
    assert_eq!(
        record(&daemon, "--data restored restore all.bak"),
        json!({ "collections": 1, "people": 4, "faces": 12 })
    );
    let restored = Setup::new().data(folder.join("restored")).start().await;
    assert_eq!(
        Ran::new(restored.cli().current_dir(folder), "identify known.png --json").records()[0],
        answer
    );

    run(&daemon, "model export model.txt").failed_with(".yml");
    run(&daemon, "model export model.YML").succeeded();
    run(&daemon, "model import model.YML --collection copy").failed_with("--size");
    run(&daemon, "model import model.YML --size 92x112 --collection copy").succeeded();
    let nearest = |answer: &Value| answer["faces"][0]["candidates"][0].clone();
    let (ours, copied) = (nearest(&answer), nearest(&record(&daemon, "identify known.png -c copy")));
    assert_eq!(ours["person"], copied["person"]);
    assert!((ours["distance"].as_f64().unwrap() / copied["distance"].as_f64().unwrap() - 1.0).abs() < 1e-3);
}

#[test]
fn the_demo_names_a_known_face_rejects_a_stranger_and_leaves_only_its_pictures() {
    let home = tempfile::tempdir().unwrap();
    let temporary = home.path().join("tmp");
    fs::create_dir(&temporary).unwrap();
    let demo =
        |line| Ran::new(isolated(BINARY, home.path()).env("TMPDIR", &temporary), line).succeeded().stdout;

    let story = demo("demo");
    for words in ["synthetic", "known.png: match: person-01", "stranger.png: unknown"] {
        assert!(story.contains(words), "{story}");
    }
    for name in ["mean", "eigenfaces", "eigenface-1", "variance", "prominent", "reconstructions"] {
        picture(home.path().join(format!("eigenfaced-demo/{name}.png")));
    }
    write_people(home.path(), 0..3, 3);
    write(home.path().join("people/README"), "Three people");
    let story = demo("demo people --out mine");
    assert!(
        story.contains("people/p0/2.png: match: p0") && story.contains("people/p2/2.png: unknown"),
        "{story}"
    );
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
}

#[test]
fn evaluate_needs_no_daemon_and_counts_no_copy() {
    let home = tempfile::tempdir().unwrap();
    let evaluate = |line| Ran::new(&mut isolated(BINARY, home.path()), line);
    write_people(home.path(), 0..8, 1);
    evaluate("evaluate people").failed_with("2 pictures");

    write_people(home.path(), 0..8, 4);
    write(home.path().join("people/p0/copy.png"), drawn(0, 0));
    let scores = evaluate("evaluate people --out charts --json").succeeded().records();
    assert_eq!(column(&scores, "matcher"), json!(["robust", "classic"]));
    assert_eq!((&scores[0]["pictures"], &scores[0]["rank1"]["rate"]), (&json!(32), &json!(1.0)));
    for name in ["distances-robust", "distances-classic", "trade-off"] {
        picture(home.path().join(format!("charts/{name}.png")));
    }
}
