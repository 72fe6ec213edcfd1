//! What the database holds, how it is reached, and moving to and from it.

use std::{path::Path, process::Command};

use super::*;

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn after_an_erasure_no_query_returns_the_persons_data_or_keys() {
    let cluster = Cluster::start().await;
    let (clients, database) = (cluster.clients().await, &cluster.database);
    enrol(&clients[0], "", drawn_gallery(1..8, 0..5)).await;
    let faces = enrol(&clients[0], "", drawn_gallery(0..1, 0..5)).await.results;
    let model = train(&clients[1], "", Settings::default()).await.id;
    visit(&clients[1], "door", 0).await;
    let sighted = async || (database.sql("SELECT count(*) FROM entries WHERE log = 1") == "1").then_some(());
    eventually("the sighting is stored", sighted).await;
    database.sql("ANALYZE");

    let person = people(&clients[0], "").await.remove(0);
    let ids = Vec::from_iter(faces.iter().map(|result| &*result.face).chain([&*person.id, &model])).join(",");
    let theirs = database.sql(&format!(
        "SELECT DISTINCT kind, encode(substr(bytes, 1, 32), 'hex')
         FROM (SELECT 'key', id, key FROM records UNION ALL SELECT 'record', id, body FROM records
               UNION ALL SELECT 'blob', owner, bytes FROM blobs UNION ALL SELECT 'template', face, bytes FROM templates
               UNION ALL SELECT 'sighting', owner, body FROM entries) AS stored (kind, id, bytes)
         WHERE encode(id, 'hex') = ANY('{{{ids}}}')"
    ));
    let readable = || {
        let everything = database.everything();
        assert!(!everything.contains(&hex::encode("Synthetic")), "names are sealed");
        let rows = theirs.lines().filter_map(|row| row.split_once('|'));
        std::collections::BTreeSet::from_iter(rows.filter(|row| everything.contains(row.1)).map(|row| row.0))
    };
    assert_eq!(readable(), ["blob", "key", "record", "sighting", "template"].into());
    try_delete(&clients[2], "", &person.name, true).await.unwrap();
    assert_eq!(readable(), [].into());
    assert!(knows(&clients[2], 1).await.unwrap());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_backup_moves_everything_from_sled_to_postgresql_and_back() {
    let (database, first) = (Database::start(), Daemon::start().await);
    let client = first.client().await;
    enrol(&client, "", drawn_gallery(0..8, 0..5)).await;
    let token = create_token(&client, "office", Scope::Enroll, &[]).await;
    visit(&client, "door", 3).await;
    let state = async |daemon: &Daemon| {
        let client = daemon.client_as(Some(&token)).await;
        let sightings = eventually("the sighting is listed", async || {
            let page = client.recognition().list_sightings(ListSightingsRequest::default()).await.unwrap();
            Some(page.into_inner().sightings).filter(|sightings| !sightings.is_empty())
        });
        let answers = join_all((0..12).map(|person| identify(&client, "", drawn(person, 9)))).await;
        (people(&client, "").await, kept_models(&client, "").await, sightings.await, answers)
    };
    let expected = state(&first).await;

    let key = first.setup.data.join("master.key");
    let restore = |from: &Daemon, to: [&str; 2]| {
        assert!(succeeds(from.cli().args(["backup", "archive"])));
        let mut restore = isolated(BINARY, from.setup.scratch());
        restore.args(["restore", "archive", "--key-file"]).arg(&key).args(to);
        assert!(succeeds(&mut restore));
        assert!(!succeeds(&mut restore), "it is no longer empty");
    };
    restore(&first, ["--store", &database.url()]);
    let second = replica(&database.url(), &key).start().await;
    assert_eq!(state(&second).await, expected);

    let third = Setup::new().env("EIGENFACED_KEY_FILE", &key);
    restore(&second, ["--data", third.data.to_str().unwrap()]);
    assert_eq!(state(&third.start().await).await, expected);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_replica_joins_over_tls_only_with_the_right_password_and_key() {
    let ((database, certificate), key) = (Database::start_with_tls(), new_key());
    let url = format!(
        "postgres://daemon@localhost:{}/faces?hostaddr=127.0.0.1&sslrootcert={}",
        database.port,
        certificate.display()
    );
    let setup = |key: &Path, password: &str| replica(&url, key).env("PGPASSWORD", password);
    let daemon = setup(key.path(), Database::PASSWORD).args(["--log-level", "trace"]).start().await;
    let client = daemon.client().await;
    enrol(&client, "", drawn_gallery(0..8, 0..5)).await;
    assert!(knows(&client, 0).await.unwrap());
    assert!(!daemon.log().contains(Database::PASSWORD));

    let refusal = setup(key.path(), "not-the-password").try_start().await.err().unwrap();
    assert!(refusal.contains("password authentication failed") && !refusal.contains("not-the"), "{refusal}");
    let revision = database.sql("TABLE head");
    let refusal = setup(new_key().path(), Database::PASSWORD).try_start().await.err().unwrap();
    assert!(refusal.contains("master key does not open"), "{refusal}");
    assert_eq!(database.sql("TABLE head"), revision);
}

#[test]
fn the_deployment_files_name_only_settings_that_exist() {
    let help =
        |command| String::from_utf8(Command::new(BINARY).args([command, "--help"]).output().unwrap().stdout);
    let setting = regex::Regex::new(r"EIGENFACED_\w+|--(tls|drain|key|log|behind|ca\b)[\w-]*").unwrap();
    let help = ["serve", "stream"].map(|command| help(command).unwrap()).concat();
    let known = Vec::from_iter(setting.find_iter(&help).map(|found| found.as_str()));
    let mut checked = 0;
    for entry in walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy")) {
        let path = entry.unwrap().into_path();
        for found in setting.find_iter(&std::fs::read_to_string(&path).unwrap_or_default()) {
            assert!(known.contains(&found.as_str()), "{} in {}", found.as_str(), path.display());
            checked += 1;
        }
    }
    assert!(checked > 0);
}

fn succeeds(command: &mut Command) -> bool {
    let output = command.output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    output.status.success()
}
