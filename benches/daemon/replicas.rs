//! Identify on PostgreSQL beside sled, and two replicas beside one.

use std::time::Duration;

use bytes::Bytes;

use crate::{faces, load, measure::*, servers::Database, support::*};

const ROUNDS: usize = 5;

pub async fn report() {
    let (database, keys) = (Database::start(), Setup::new());
    let key = keys.scratch().join("master.key").display().to_string();
    let replica = || Setup::new().detector().args(["--store", &database.url(), "--key-file", &key]);

    let (embedded, shared) = (Daemon::start().await, replica().start().await);
    let probes = faces::enrol_set(&embedded.client().await, "", "orl").await;
    faces::enrol_set(&shared.client().await, "", "orl").await;
    header(&["Identify, crops", "Calls a second", "Against the first", "The load's share of the cores"]);
    compare(&[("sled", &[&embedded]), ("PostgreSQL", &[&shared])], &probes).await;

    // The server publishes its counts about once a second.
    let count = || {
        database
            .sql("SELECT sum(xact_commit + xact_rollback) FROM pg_stat_database")
            .trim()
            .parse::<u64>()
            .unwrap()
    };
    let (client, start) = (shared.client().await, count());
    tokio::time::sleep(Duration::from_secs(10)).await;
    let middle = count();
    let calls = load::run(&[client], 16, &probes, load::after(10.0)).await.calls;
    println!(
        "\nTransactions in 10 s: {} when idle, and {} during {calls} calls.",
        middle - start,
        count() - middle
    );

    let request = eigenfaced::proto::DeleteCollectionRequest { collection: "default".into() };
    shared.client().await.gallery().delete_collection(request).await.unwrap();
    let photos = faces::enrol_set(&shared.client().await, "", "gt").await;
    drop((embedded, shared));
    let pinned = async |core| replica().wrapper(["taskset", "-c", core]).start().await;
    let (first, second) = (pinned("0").await, pinned("1").await);
    header(&[
        "Identify, 640x480 photos",
        "Calls a second",
        "Against the first",
        "The load's share of the cores",
    ]);
    compare(&[("One replica, on one core", &[&first]), ("Two, on a core each", &[&first, &second])], &photos)
        .await;
}

/// The contenders take turns, and each row has medians.
async fn compare(contenders: &[(&str, &[&Daemon])], probes: &[Bytes]) {
    let mut results = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for ((_, daemons), results) in contenders.iter().zip(&mut results) {
            let clients = futures_util::future::join_all(daemons.iter().map(|daemon| daemon.client())).await;
            let before = processor_time(std::process::id());
            let load = load::run(&clients, 8, probes, load::after(2.0)).await;
            let own =
                (processor_time(std::process::id()) - before).as_secs_f64() * load.rate / load.calls as f64;
            results.push((load.rate, own / std::thread::available_parallelism().unwrap().get() as f64));
        }
    }
    results.iter_mut().for_each(|results| results.sort_by(|a, b| a.0.total_cmp(&b.0)));
    for ((name, _), result) in contenders.iter().zip(&results) {
        let (rate, share) = result[ROUNDS / 2];
        let ratio = rate / results[0][ROUNDS / 2].0;
        row(&[
            name.to_string(),
            format!("{rate:.0}"),
            format!("{ratio:.2}"),
            format!("{:.0}%", 100.0 * share),
        ]);
    }
}
