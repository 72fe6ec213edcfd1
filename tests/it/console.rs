//! The console in a real browser. The tests themselves are in `tests/browser`.

use std::{fs, process::Command};

use crate::support::*;

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA, chromium, ffmpeg and `npm install`"]
async fn the_console_works_in_chromium() {
    let daemon = Setup::new().detector().start().await;
    let faces = daemon.setup.scratch().join("faces");
    for person in 1..=20 {
        let folder = faces.join(drawn_name(person));
        fs::create_dir_all(&folder).unwrap();
        for shot in 1..=6 {
            fs::write(folder.join(format!("{shot}.png")), drawn(person, shot)).unwrap();
        }
    }
    let output = Command::new("node")
        .args(["--test-reporter=spec", "tests/browser/console.test.js"])
        .env("EIGENFACED_ADDR", &daemon.address)
        .env("EIGENFACED_TOKEN", &daemon.admin_token)
        .env("EIGENFACED_TEST_BINARY", BINARY)
        .env("EIGENFACED_TEST_FACES", faces)
        .output()
        .expect("node runs");
    let [report, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{report}{errors}");
}
