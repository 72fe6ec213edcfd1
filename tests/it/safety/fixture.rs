//! A data folder that is kept in the repository, so that no change of format goes unnoticed.
//!
//! If this fails, folders in use would fail too: raise `store::FORMAT`, and decide what becomes of them. To write
//! the folder again, run the test with `EIGENFACED_WRITE_FIXTURE=1`. Its master key guards only drawn faces.

use std::{
    fs,
    path::{Path, PathBuf},
};

use eigenfaced::{proto::*, synthetic, vision::Size};
use serde::{Deserialize, Serialize};

use super::{copy_folder, gallery::*, logged_errors};
use crate::support::*;

const COLLECTIONS: [&str; 2] = ["default", "classic"];

/// A collection's model, its threshold, and the candidates with their distances.
type Answer = (String, f32, Vec<(String, f32)>);

/// What the daemon that wrote the folder said. The probe is stored too, so the drawn faces are free to change.
#[derive(Serialize, Deserialize)]
struct Expected {
    token: String,
    answers: Vec<Answer>,
}

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1")
}

async fn answers(daemon: &Daemon) -> Vec<Answer> {
    let mut answers = Vec::new();
    for collection in COLLECTIONS {
        let probe = read(fixture().join("probe.png"));
        let mut answer = try_identify(&daemon.client().await, collection, probe).await.unwrap();
        let face = answer.faces.remove(0);
        let candidates = face.candidates.into_iter().map(|it| (it.person, it.distance)).collect();
        answers.push((answer.model, face.threshold, candidates));
    }
    answers
}

async fn write_fixture() {
    let _ = fs::remove_dir_all(fixture());
    fs::create_dir_all(fixture()).unwrap();
    let tiny = |person, shot| synthetic::face(person, shot).resize(Size::new(16, 20)).to_png();
    fs::write(fixture().join("probe.png"), tiny(1, 5)).unwrap();
    let daemon = Daemon::start().await;
    let client = daemon.client().await;
    for collection in COLLECTIONS {
        let faces = (0..6).map(|face| (drawn_name(face / 2), tiny(face / 2, face % 2).into()));
        let mut request = enroll_request(collection, faces);
        request.images[0].labels.insert("team".into(), "red".into());
        client.gallery().enroll(request).await.unwrap();
    }
    train(&client, "classic", classic(4)).await;
    visit(&client, "", "door", tiny(0, 0).into()).await;
    let token = create_token(&client, "door", Scope::Identify, &["classic"]).await;
    let expected = Expected { token, answers: answers(&daemon).await };
    fs::write(fixture().join("expected.json"), serde_json::to_string(&expected).unwrap() + "\n").unwrap();
    let setup = daemon.stop().await;
    fs::remove_file(setup.data.join("admin.token")).unwrap();
    copy_folder(&setup.data, &fixture().join("data"));
}

#[tokio::test]
async fn the_committed_data_folder_opens_and_answers_as_when_it_was_written() {
    if std::env::var_os("EIGENFACED_WRITE_FIXTURE").is_some() {
        write_fixture().await;
    }
    let (setup, expected) = (Setup::new(), read(fixture().join("expected.json")));
    let expected: Expected = serde_json::from_slice(&expected).unwrap();
    copy_folder(&fixture().join("data"), &setup.data);
    let daemon = setup.args(["--keep-sightings", "1000years", "--keep-audit", "1000years"]).start().await;
    // A model that no longer loads would be rebuilt, and only the log and its id would tell.
    assert_eq!(logged_errors(&daemon), [""; 0]);
    let close = |a: f32, b: f32| (a - b).abs() <= 1e-3 * b;
    for (found, expected) in answers(&daemon).await.into_iter().zip(expected.answers) {
        let alike = found.2.iter().zip(&expected.2).filter(|(a, b)| a.0 == b.0 && close(a.1, b.1)).count();
        assert!(found.0 == expected.0 && close(found.1, expected.1) && alike == 3, "{found:?}\n{expected:?}");
    }

    let client = daemon.client().await;
    let first = people(&client, "").await.remove(0);
    assert_eq!((first.faces, &*first.labels["team"]), (2, "red"));
    assert_eq!(try_chip(&client, &first.first_face).await.unwrap().size(), Size::new(16, 20));
    assert_eq!(sightings(&client).await.iter().map(|it| &it.person).collect::<Vec<_>>(), [&first.name]);
    assert!(audit(&client).await.iter().any(|it| it.action == "Enroll" && it.subjects.contains(&first.id)));
    let door = daemon.client_as(Some(&expected.token)).await;
    for (collection, covered) in COLLECTIONS.into_iter().zip([false, true]) {
        assert_eq!(try_identify(&door, collection, read(fixture().join("probe.png"))).await.is_ok(), covered);
    }
}
