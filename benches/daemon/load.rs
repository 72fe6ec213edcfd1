//! Identify calls from several clients, each making its next call when the last is answered.

use std::time::{Duration, Instant};

use bytes::Bytes;
use eigenfaced::client::{Client, Options};
use futures_util::future::join_all;

use crate::{measure::quantile, support::*};

pub struct Load {
    pub calls: usize,
    pub rate: f64,
    pub median: Duration,
    pub p99: Duration,
}

/// `each` callers share each client's connection.
pub async fn run(clients: &[Client], each: usize, probes: &[Bytes], done: impl Fn() -> bool) -> Load {
    let (started, done) = (Instant::now(), &done);
    let caller = |(number, client)| async move {
        let mut times = Vec::new();
        for probe in probes.iter().cycle().skip(17 * number).take_while(|_| !done()) {
            let asked = Instant::now();
            try_identify(client, "", probe.clone()).await.unwrap();
            times.push(asked.elapsed());
        }
        times
    };
    let mut times =
        join_all(clients.iter().cycle().take(each * clients.len()).enumerate().map(caller)).await.concat();
    let rate = times.len() as f64 / started.elapsed().as_secs_f64();
    Load { calls: times.len(), rate, median: quantile(&mut times, 0.5), p99: quantile(&mut times, 0.99) }
}

pub fn after(seconds: f64) -> impl Fn() -> bool {
    let started = Instant::now();
    move || started.elapsed().as_secs_f64() > seconds
}

/// For `benches/peers`: prints each file's nearest person, then one measurement for each line of input.
pub async fn for_peers(addresses: &str, files: &[&str]) {
    const CALLERS: usize = 16;
    let mut clients = Vec::new();
    for address in addresses.split(',') {
        let options = Options {
            address: address.into(),
            token: std::env::var("EIGENFACED_TOKEN").ok(),
            ..Options::default()
        };
        clients.push(Client::connect(&options).await.unwrap());
    }
    let (probes, mut nearest): (Vec<_>, _) = (files.iter().map(read).collect(), Vec::new());
    for probe in &probes {
        let faces = try_identify(&clients[0], "", probe.clone()).await.unwrap().faces;
        nearest.push(faces.first().map(|face| face.candidates[0].person.clone()));
    }
    println!("{}", serde_json::json!(nearest));
    for _ in std::io::stdin().lines() {
        let load = run(&clients, CALLERS / clients.len(), &probes, after(1.0)).await;
        println!("{}", serde_json::json!({ "rate": load.rate, "p99": load.p99.as_secs_f64() }));
    }
}
