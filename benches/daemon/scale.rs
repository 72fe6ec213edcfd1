//! What each job costs as one collection grows, with default settings.

use std::cell::Cell;

use eigenfaced::proto::*;

use crate::{
    faces::{self, Crowd, SHOTS},
    load,
    measure::*,
    support::*,
};

pub async fn report(sizes: &[u64]) {
    let (crowd, mut columns) = (Crowd::new(), Vec::new());
    for &faces in sizes {
        columns.push(measure(&crowd, faces / SHOTS).await);
    }
    header(&["Faces".into()].into_iter().chain(sizes.iter().map(u64::to_string)).collect::<Vec<_>>());
    for (at, (name, _)) in columns[0].iter().enumerate() {
        row(&[*name]
            .into_iter()
            .chain(columns.iter().map(|column| column[at].1.as_str()))
            .collect::<Vec<_>>());
    }
}

async fn measure(crowd: &Crowd, people: u64) -> Vec<(&'static str, String)> {
    let mut figures = Vec::new();
    let mut note = |name, figure: String| {
        eprintln!("{} faces: {name}: {figure}", people * SHOTS);
        figures.push((name, figure));
    };
    let daemon = Daemon::start().await;
    note(
        "Bulk enrolment, with its trainings",
        time(timed(crowd.enrol(&daemon.client().await, people)).await),
    );
    note("… peak memory", peak_memory(&daemon));

    let (setup, started) = (daemon.stop().await, std::time::Instant::now());
    let daemon = setup.start().await;
    note("Start-up", time(started.elapsed()));
    let client = daemon.client().await;
    let probes: Vec<_> = (0..500).map(|number| crowd.face(number * 7 % people, SHOTS)).collect();
    let idle = load::run(std::slice::from_ref(&client), 1, &probes, load::after(2.0)).await;
    note("Serving, peak memory", peak_memory(&daemon));
    note("Identify, median", time(idle.median));
    note("Identify, p99", time(idle.p99));

    note("Training", time(timed(train(&client, "", Settings::default())).await));
    note("… peak memory", peak_memory(&daemon));
    note("… memory afterwards", memory(&daemon));
    let trained = Cell::new(false);
    let training = async {
        train(&client, "", Settings::default()).await;
        trained.set(true);
    };
    let busy =
        tokio::join!(load::run(std::slice::from_ref(&client), 1, &probes, || trained.get()), training).0;
    note("Identify while training, p99", time(busy.p99));

    let new: Vec<_> = (0..21).map(|number| (faces::name(number), crowd.face(number, SHOTS + 1))).collect();
    note(
        "Enrolling one more face",
        time(median(new.len(), async |run| enrol(&client, "", [new[run].clone()]).await).await),
    );
    let page = async |_| client.gallery().list_people(ListPeopleRequest::default()).await.unwrap();
    note("Listing 100 people", time(median(101, page).await));
    note(
        "Erasure: until matching stops",
        time(timed(async { try_delete(&client, "", &faces::name(0), false).await.unwrap() }).await),
    );
    train(&client, "", Settings::default()).await;
    peak_memory(&daemon);
    note(
        "Erasure: until all is gone",
        time(timed(async { try_delete(&client, "", &faces::name(1), true).await.unwrap() }).await),
    );
    note("… peak memory", peak_memory(&daemon));
    let files = walkdir::WalkDir::new(&daemon.setup.data).into_iter().flatten();
    let blocks: u64 = files
        .filter_map(|file| {
            Some(std::os::unix::fs::MetadataExt::blocks(&std::fs::metadata(file.path()).ok()?))
        })
        .sum();
    note("Disk", format!("{} MiB", blocks >> 11));
    figures
}
