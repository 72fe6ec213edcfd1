//! Damage is named at start-up, what can be rebuilt is rebuilt, and no answer comes from damaged data.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tonic::Code;

use super::{assert_says, files, gallery::*, logged_errors};
use crate::support::*;

/// A flipped bit, a lost end, and a lost file.
const HARMS: [fn(&Path); 3] = [
    |file| flip(file, 40),
    |file| fs::write(file, &read(file)[..100]).unwrap(),
    |file| fs::remove_file(file).unwrap(),
];

fn flip(file: &Path, at: usize) {
    let mut bytes = fs::read(file).unwrap();
    bytes[at] ^= 1;
    fs::write(file, bytes).unwrap();
}

fn blob(setup: &Setup, id: &str) -> PathBuf {
    setup.data.join(format!("blobs/{}/{id}.0", &id[..1]))
}

fn damage_key(setup: &Setup, id: &str) {
    let (keys, id) = (setup.data.join("keys"), hex::decode(id).unwrap());
    flip(&keys, read(&keys).windows(16).position(|window| window == id).unwrap() + 30);
}

async fn assert_refused_untouched(setup: &Setup, why: &str) {
    let before = files(&setup.data);
    assert_says(&setup.clone().try_start().await.err().expect("it is refused"), why);
    assert!(files(&setup.data) == before, "the folder was changed");
}

#[tokio::test]
async fn a_damaged_chip_is_named_and_never_shown_and_enrolling_it_again_mends_it() {
    let (daemon, _, faces) = populate(Setup::new(), 0..4).await;
    let setup = daemon.stop().await;
    HARMS.iter().zip(&faces).for_each(|(harm, face)| harm(&blob(&setup, &face.face)));
    // Sealed for another face, so whole but wrong.
    fs::copy(blob(&setup, &faces[4].face), blob(&setup, &faces[3].face)).unwrap();

    let daemon = setup.clone().start().await;
    let client = daemon.client().await;
    for face in &faces[..4] {
        assert_says(&logged_errors(&daemon).concat(), blob(&setup, &face.face).to_str().unwrap());
        assert_eq!(try_chip(&client, &face.face).await.unwrap_err().code(), Code::DataLoss);
    }
    let said = |words: &[&str]| {
        let output = daemon.cli().args(words).output().unwrap();
        assert!(output.status.success(), "{words:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_eq!(said(&["backup", "all.backup"]).matches("damaged or missing").count(), 4);
    assert_says(&said(&["people", "export", &faces[3].person]), &format!("{} is damaged", faces[3].face));
    let trained = try_train(&client, "", classic(5)).await.unwrap();
    assert_eq!(trained.model.unwrap().fitted_faces, 8);
    assert_says(&trained.notes.concat(), "4 faces have damaged chips");

    enrol(&client, "", small_gallery(0..2)).await;
    assert!(try_chip(&client, &faces[0].face).await.unwrap() == chip(0, 0));
    assert_eq!(identify(&client, "", small(0, 0)).await.candidates[0].face, faces[0].face);
    drop(client);
    assert_eq!(logged_errors(&daemon.restart().await), [""; 0]);
}

#[tokio::test]
async fn a_damaged_model_is_named_and_rebuilt_to_give_the_same_answers() {
    let (mut daemon, client, _) = populate(Setup::new(), 0..4).await;
    let before = identify(&client, "", small(1, 7)).await;
    for harm in HARMS.map(Some).into_iter().chain([None]) {
        let model = current_model(&daemon.client().await, "").await.id;
        let setup = daemon.stop().await;
        harm.map_or_else(|| damage_key(&setup, &model), |harm| harm(&blob(&setup, &model)));

        daemon = setup.start().await;
        let client = daemon.client().await;
        assert_says(&logged_errors(&daemon).concat(), &model);
        assert!(!model_ids(&client).await.contains(&model));
        assert_eq!(identify(&client, "", small(1, 7)).await, before);
    }
}

#[tokio::test]
async fn a_damaged_earlier_model_is_named_and_dropped() {
    let (daemon, client, _) = populate(Setup::new(), 0..4).await;
    let (earlier, current) = (current_model(&client, "").await.id, train(&client, "", classic(5)).await.id);
    let setup = daemon.stop().await;
    flip(&blob(&setup, &earlier), 40);

    let daemon = setup.start().await;
    assert_says(&logged_errors(&daemon).concat(), &earlier);
    assert_eq!(model_ids(&daemon.client().await).await, [current]);
}

#[tokio::test]
async fn a_face_or_person_with_a_damaged_key_is_named_and_left_out() {
    let (daemon, client, faces) = populate(Setup::new(), 0..4).await;
    let person = people(&client, "").await.remove(1).id;
    let setup = daemon.stop().await;
    damage_key(&setup, &faces[0].face);
    damage_key(&setup, &person);

    let daemon = setup.start().await;
    let client = daemon.client().await;
    assert_says(&logged_errors(&daemon).concat(), &faces[0].face);
    assert_says(&logged_errors(&daemon).concat(), &person);
    let left: Vec<_> = people(&client, "").await.into_iter().map(|it| (it.name, it.faces)).collect();
    assert_eq!(left, [(drawn_name(0), 2), (drawn_name(2), 3), (drawn_name(3), 3)]);
    assert_eq!(identify(&client, "", small(2, 0)).await.person, drawn_name(2));
    try_enrol(&client, 0..2).await.unwrap();
    assert_eq!(identify(&client, "", small(1, 0)).await.person, drawn_name(1));
}

/// sled drops whatever follows damage in its file without a word, and the rest would then pass for orphans.
#[tokio::test]
async fn a_database_that_has_lost_commits_is_refused_and_no_key_or_chip_is_swept() {
    let (daemon, _, _) = populate(Setup::new(), 0..2).await;
    let setup = daemon.stop().await;
    let (sled, older) = (setup.data.join("sled"), setup.scratch().join("older"));
    super::copy_folder(&sled, &older);
    populate(setup.clone(), 2..4).await.0.stop().await;
    fs::remove_dir_all(&sled).unwrap();
    fs::rename(older, &sled).unwrap();

    let kept = || (read(setup.data.join("keys")), files(&setup.data.join("blobs")));
    let before = kept();
    assert_says(&setup.clone().try_start().await.err().expect("it is refused"), "damaged");
    assert!(kept() == before);
}

#[tokio::test]
async fn a_folder_of_a_newer_format_is_refused_untouched() {
    let setup = populate(Setup::new(), 0..2).await.0.stop().await;
    fs::write(setup.data.join("FORMAT"), "eigenfaced data format 999\n").unwrap();
    assert_refused_untouched(&setup, "format 999").await;
}

#[tokio::test]
async fn a_folder_in_use_is_refused_untouched() {
    let (daemon, client, _) = populate(Setup::new(), 0..2).await;
    // Reading the audit log writes what was waiting, after which the daemon writes nothing.
    audit(&client).await;
    assert_refused_untouched(&daemon.setup, "in use").await;
    try_enrol(&client, 2..3).await.unwrap();
}

#[tokio::test]
async fn the_master_key_may_be_kept_elsewhere_and_no_other_opens_the_folder() {
    let setup = Setup::new();
    let key = setup.scratch().join("apart/master.key");
    let setup = populate(setup.env("EIGENFACED_KEY_FILE", &key), 0..2).await.0.stop().await;
    let right = read(&key);
    assert!(!files(&setup.data).values().any(|bytes| super::holds(bytes, right.trim_ascii())));

    fs::remove_file(&key).unwrap();
    assert_says(&setup.clone().try_start().await.err().unwrap(), "there is no master key");
    assert!(!key.exists());
    fs::write(&key, "ab".repeat(32)).unwrap();
    assert_says(&setup.clone().try_start().await.err().unwrap(), "the master key does not open");
    fs::write(&key, right).unwrap();
    assert_eq!(names(&setup.start().await.client().await).await.len(), 2);
}

#[tokio::test]
async fn only_the_owner_can_read_the_data_even_in_a_folder_that_others_can_enter() {
    let setup = Setup::new().args(["--tls-self-signed"]);
    fs::create_dir(&setup.data).unwrap();
    let daemon = setup.start().await;
    for entry in entries(&daemon.setup.data) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", entry.display());
    }
}
