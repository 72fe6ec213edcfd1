//! `eigenfaced enroll`: folders, lists, large jobs and phones' formats.

use std::fs;
use std::process::Command;

use eigenfaced::synthetic;
use eigenfaced::vision::Size;
use serde_json::json;

use crate::cli::{Ran, column, record, records, run, with_people, write, write_people};
use crate::support::{Daemon, Setup, drawn};

#[tokio::test]
async fn a_folder_is_enrolled_once_and_its_bad_files_are_reported() {
    let daemon = Daemon::start().await;
    let folder = daemon.setup.scratch();
    write_people(folder, 0..2, 2);
    write(folder.join("people/p0/.DS_Store"), "hidden");
    write(folder.join("people/p1/cut.png"), &drawn(1, 9)[..500]);
    assert_eq!(records(&daemon, "enroll people --dry-run").len(), 5);
    assert!(records(&daemon, "collections list").is_empty());

    let first = run(&daemon, "enroll people").failed_with("people/p1/cut.png");
    assert!(first.stdout.contains("Enrolled 4 faces of 2 people") && first.stdout.contains("whole framing"));
    assert!(!first.stderr.contains("DS_Store"));
    fs::remove_file(folder.join("people/p1/cut.png")).unwrap();
    assert_eq!(column(&records(&daemon, "enroll people"), "outcome"), json!(vec!["already_enrolled"; 4]));
    run(&daemon, "enroll people/p0/0.png").failed_with("--person");
}

#[tokio::test]
async fn a_list_gives_names_and_labels() {
    let daemon = Daemon::start().await;
    let folder = daemon.setup.scratch();
    write_people(folder, 0..2, 1);
    write(
        folder.join("people/list.csv"),
        "\u{feff}Staff\r\nPhoto;Name;Team\r\np0\\0.png;Zoë 李;A\r\n;;\r\np1/0.png;7;\r\n",
    );
    run(&daemon, "enroll people/list.csv --label-column Team --label site=North --expires 1d").succeeded();
    let people = records(&daemon, "people list");
    assert_eq!(column(&people, "name"), json!(["7", "Zoë 李"]));
    assert_eq!(column(&people, "labels"), json!([{ "site": "North" }, { "site": "North", "Team": "A" }]));
    assert!(people[0]["expires"].is_string());
}

#[tokio::test]
async fn replacing_leaves_a_person_unchanged_if_one_file_is_unreadable() {
    let daemon = with_people().await;
    run(&daemon, "enroll --replace --person p1 known.png gone.png").failed_with("unchanged");
    assert_eq!(record(&daemon, "people show p1")["faces"], 3);
    run(&daemon, "enroll --replace --person p1 known.png").succeeded();
    assert_eq!(record(&daemon, "people show p1")["faces"], 1);
}

#[tokio::test]
async fn a_job_of_several_calls_ends_with_a_model_of_all_its_faces() {
    let daemon = Daemon::start().await;
    write_people(daemon.setup.scratch(), 0..30, 10);
    assert_eq!(records(&daemon, "enroll people").len(), 300);
    assert_eq!(record(&daemon, "model show")["faces"], 300);
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn the_last_file_of_a_large_job_has_its_say_in_the_framing() {
    let daemon = Setup::new().detector().start().await;
    let folder = daemon.setup.scratch();
    write_people(folder, 0..26, 10);
    write(folder.join("people/z/large.png"), synthetic::face(99, 0).resize(Size::new(276, 336)).to_png());
    run(&daemon, "enroll people");
    assert_eq!(record(&daemon, "collections show")["layout"]["framing"], "detect");
}

#[tokio::test]
#[ignore = "needs libheif's heif-enc and converter"]
async fn heic_and_avif_are_converted_or_else_named() {
    let daemon = with_people().await;
    for (file, format, flags) in [("known.heic", "HEIC", "-q 90"), ("known.avif", "AVIF", "-q 90 --avif")] {
        let mut encode = Command::new("heif-enc");
        Ran::new(encode.current_dir(daemon.setup.scratch()), &format!("{flags} known.png -o {file}"))
            .succeeded();
        assert_eq!(record(&daemon, &format!("identify {file}"))["faces"][0]["person"], "p1");
        let without_converter = Ran::new(daemon.cli().env("PATH", "/nowhere"), &format!("identify {file}"));
        without_converter.failed_with(format).failed_with("libheif");
    }
}
