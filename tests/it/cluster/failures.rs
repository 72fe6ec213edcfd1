//! Replicas, trainers, the network and the database fail, and nobody steps in.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    time::{Duration, Instant},
};

use eigenfaced::limits::STALE_TIME;
use rustix::process::Signal;
use tonic::Streaming;

use super::*;

/// A collection that takes long enough to train to be caught at it.
const SLOW: &str = "slow";
/// The sessions that hold a training's lock.
const TRAINERS: &str = "FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1";

/// Suspends a replica while it is fitting a model of `SLOW`. The call must be kept, or the training is cancelled.
async fn suspend_in_mid_fit(trainer: &Daemon, other: &Client) -> Streaming<TrainResponse> {
    let client = trainer.client().await;
    eventually("the trainer is caught", async || {
        let before = kept_models(other, SLOW).await;
        let request = TrainRequest { collection: SLOW.into(), ..Default::default() };
        let mut events = client.models().train(at(LATEST, request)).await.unwrap().into_inner();
        while let Some(train_response::Event::Progress(progress)) = events.message().await.unwrap()?.event {
            if progress.stage.starts_with("fitting") {
                trainer.signal(Signal::STOP);
                if kept_models(other, SLOW).await == before {
                    return Some(events);
                }
                trainer.signal(Signal::CONT);
            }
        }
        None
    })
    .await
}

/// What clients have been told. A call that failed may have gone either way.
#[derive(Default)]
struct Ledger {
    people: Cell<u64>,
    kept: RefCell<BTreeSet<u64>>,
    deleted: RefCell<BTreeSet<u64>>,
    closed: Cell<bool>,
}

impl Ledger {
    /// Enrols people, and deletes every other one.
    async fn write(&self, client: &Client) {
        while !self.closed.get() {
            let person = self.people.replace(self.people.get() + 1);
            let request = enroll_request("", drawn_gallery(person..person + 1, 0..2));
            let written = async {
                let request = EnrollRequest { retrain: Retrain::Later.into(), ..request };
                let revision = client.gallery().enroll(request).await?.into_inner().revision;
                if person.is_multiple_of(2) {
                    return Ok(&self.kept);
                }
                let request = DeletePersonRequest { person: drawn_name(person), ..Default::default() };
                client.gallery().delete_person(at(revision, request)).await.map(|_| &self.deleted)
            };
            match written.await {
                Ok(set) => drop(set.borrow_mut().insert(person)),
                // Paces the load while the cluster is down.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }

    async fn until_writes_flow(&self) {
        let counts = || [&self.kept, &self.deleted].map(|set| set.borrow().len());
        let before = counts();
        let flowed =
            async || counts().iter().zip(before).all(|(&now, before)| now >= before + 5).then_some(());
        eventually("more writes are acknowledged", flowed).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn no_acknowledged_write_is_lost_when_a_replica_a_trainer_and_the_database_die() {
    let mut cluster = Cluster::start().await;
    let (proxied, ledger) = (cluster.proxied().await, Ledger::default());
    let [survivor, ..] = cluster.clients().await;
    enrol(&survivor, SLOW, drawn_gallery(0..40, 0..5)).await;
    let faults = async {
        ledger.until_writes_flow().await;
        let killed = cluster.replicas.remove(2).kill();
        ledger.until_writes_flow().await;
        // A replica needs nothing from its disk.
        std::fs::remove_dir_all(&killed.data).unwrap();
        cluster.replicas.push(killed.start().await);

        let _call = suspend_in_mid_fit(&cluster.replicas[1], &survivor).await;
        let killed = cluster.replicas.remove(1).kill();
        try_delete(&survivor, SLOW, &drawn_name(0), true).await.unwrap();
        let models = kept_models(&survivor, SLOW).await;
        assert_eq!(
            Vec::from_iter(models.iter().map(|model| model.faces)),
            [195],
            "another replica has trained"
        );
        cluster.replicas.push(killed.start().await);
        ledger.until_writes_flow().await;

        cluster.database.crash();
        cluster.database.resume();
        ledger.until_writes_flow().await;
        ledger.closed.set(true);
    };
    tokio::join!(faults, join_all([(); 3].map(|()| ledger.write(&proxied))));

    cluster.settle().await;
    let (kept, deleted) = (ledger.kept.take(), ledger.deleted.take());
    for client in cluster.clients().await {
        let everybody = people(&client, "").await;
        for &person in kept.union(&deleted) {
            let faces = everybody.iter().find(|it| it.name == drawn_name(person)).map(|it| it.faces);
            assert_eq!(faces, kept.contains(&person).then_some(2), "person {person}");
            assert_eq!(knows(&client, person).await.unwrap(), kept.contains(&person), "person {person}");
        }
        // Each can still write and train.
        try_train(&client, "", Settings::default()).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn the_result_of_a_trainer_that_lost_its_lock_is_rejected() {
    let cluster = Cluster::start().await;
    let ([other, ..], late) = (cluster.clients().await, &cluster.replicas[1]);
    enrol(&other, SLOW, drawn_gallery(0..40, 0..5)).await;
    let mut call = suspend_in_mid_fit(late, &other).await;
    let before = kept_models(&other, SLOW).await;

    enrol(&other, SLOW, drawn_gallery(40..41, 0..1)).await;
    assert_eq!(cluster.database.sql(&format!("SELECT pg_terminate_backend(pid) {TRAINERS}")), "t");
    train(&other, SLOW, classic(5)).await;
    late.signal(Signal::CONT);
    while let Ok(Some(_)) = call.message().await {}
    until_not_training(late).await;

    // It may have started again, but then from the gallery and settings as they are now.
    let mut since = kept_models(&other, SLOW).await;
    since.retain(|model| before.iter().all(|old| old.id != model.id));
    assert!(
        since[0].current && since.iter().all(|model| (model.faces, model.components) == (201, 5)),
        "{since:?}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn a_replica_reloads_when_the_database_has_another_commit_at_its_revision() {
    let cluster = Cluster::start().await;
    let ([away, other, _], database) = (cluster.clients().await, &cluster.database);
    enrol(&other, "", drawn_gallery(0..8, 0..5)).await;
    cluster.settle().await;
    let revision = database.sql("SELECT revision FROM head");
    cluster.link.cut();
    try_delete(&other, "", &drawn_name(0), true).await.unwrap();
    // As if it had failed over to a lagging standby, and the deletion had then taken the old numbers.
    database.sql(&format!(
        "DELETE FROM commits; UPDATE records SET revision = {revision}; UPDATE head SET revision = {revision}"
    ));
    cluster.link.mend();
    eventually("it has reloaded", async || knows(&away, 0).await.ok().filter(|known| !known)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn a_rolling_restart_fails_no_identify_call() {
    let mut cluster = Cluster::start().await;
    let (proxied, finished) = (cluster.proxied().await, Cell::new(false));
    enrol(&proxied, "", drawn_gallery(0..8, 0..5)).await;
    cluster.settle().await;
    let load = async |person| {
        let image = drawn(person, 0);
        while !finished.get() {
            assert_eq!(identify(&proxied, "", image.clone()).await.person, drawn_name(person));
        }
    };
    let until_in_use = async |replica: &Daemon| {
        let in_use = async || get(replica, "/metrics").1.contains(r#"method="Identify""#).then_some(());
        eventually("the proxy sends calls to the replica", in_use).await;
    };
    let roll = async {
        for _ in 0..3 {
            until_in_use(&cluster.replicas[0]).await;
            let restarted = cluster.replicas.remove(0).restart().await;
            until_in_use(&restarted).await;
            cluster.replicas.push(restarted);
        }
        finished.set(true);
    };
    tokio::join!(roll, join_all((0..4).map(load)));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn a_replica_that_is_cut_off_stops_matching_a_deleted_person_in_time_and_catches_up() {
    let cluster = Cluster::start().await;
    let ([cut_off, other, _], replica) = (cluster.clients().await, &cluster.replicas[0]);
    enrol(&other, "", drawn_gallery(0..8, 0..5)).await;
    cluster.settle().await;

    cluster.link.cut();
    let cut = Instant::now();
    assert!(knows(&cut_off, 0).await.unwrap(), "it answers with no database");
    try_delete(&other, "", &drawn_name(0), false).await.unwrap();
    let refusal = eventually("it refuses", async || {
        let asked = cut.elapsed();
        let answer = knows(&cut_off, 0).await;
        assert!(answer.is_err() || asked <= STALE_TIME, "it answered {asked:?} after the cut");
        answer.err()
    })
    .await;
    assert_eq!(refusal.code(), Code::Unavailable);
    assert_eq!([get(replica, "/readyz").0, get(replica, "/livez").0], [503, 200]);
    let proxied = cluster.proxied().await;
    eventually("the proxy avoids it", async || {
        join_all([(); 9].map(|()| knows(&proxied, 1))).await.iter().all(Result::is_ok).then_some(())
    })
    .await;

    enrol(&other, "", drawn_gallery(8..9, 0..5)).await;
    cluster.link.mend();
    assert!(!eventually("it answers again", async || knows(&cut_off, 0).await.ok()).await);
    assert!(knows(&cut_off, 8).await.unwrap());
    assert_eq!(get(replica, "/readyz").0, 200);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn a_replica_that_is_slow_to_load_a_model_goes_on_answering_and_still_drops_a_deleted_person() {
    let (database, key) = (Database::start(), new_key());
    let other = replica(&database.url(), &key).start().await;
    let slow = replica(&format!("{}?application_name=slow", database.url()), &key).start().await;
    let (other, slow) = (other.client().await, slow.client().await);
    enrol(&other, "", drawn_gallery(0..8, 0..5)).await;
    kept_models(&slow, "").await;
    // Stalls the one replica's reads of templates for as long as `gate` has a row.
    database.sql(
        "CREATE TABLE gate AS SELECT 1; GRANT SELECT ON gate TO daemon;
         CREATE FUNCTION pass() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
             WHILE current_setting('application_name') = 'slow' AND EXISTS (SELECT FROM gate) LOOP
                 PERFORM pg_sleep(0.05);
             END LOOP;
             RETURN true;
         END $$;
         ALTER TABLE templates ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE POLICY stall ON templates USING (pass())",
    );
    train(&other, "", Settings::default()).await;
    let stalled = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually("it is loading the model", async || (database.sql(stalled) != "0").then_some(())).await;
    let loading = Instant::now();

    try_delete(&other, "", &drawn_name(0), false).await.unwrap();
    eventually("it has dropped them", async || (!knows(&slow, 0).await.unwrap()).then_some(())).await;
    eventually("it has answered for longer than it would if cut off", async || {
        assert!(knows(&slow, 1).await.unwrap());
        (loading.elapsed() > STALE_TIME).then_some(())
    })
    .await;

    database.sql("DELETE FROM gate");
    let current = async |client: &Client| try_identify(client, "", drawn(1, 0)).await.unwrap().model;
    eventually("it has caught up", async || {
        assert!(!knows(&slow, 0).await.unwrap());
        (current(&slow).await == current(&other).await).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn a_slow_replica_keeps_up_while_writes_and_deletions_go_on() {
    let (database, key) = (Database::start(), new_key());
    let other = replica(&database.url(), &key).start().await;
    let slow = replica(&format!("{}?application_name=slow", database.url()), &key).start().await;
    let (other, slow) = (other.client().await, slow.client().await);
    enrol(&other, "", drawn_gallery(0..8, 0..5)).await;
    // Each of its reads of changed records takes as long as several polls.
    database.sql(
        "ALTER TABLE records ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE POLICY stall ON records
         USING ((SELECT pg_sleep(CASE current_setting('application_name') WHEN 'slow' THEN 0.7 ELSE 0 END) IS NOT NULL))",
    );
    let ledger = Ledger { people: Cell::new(8), ..Ledger::default() };
    let read = async {
        for _ in 0..3 {
            ledger.until_writes_flow().await;
            let newest = *ledger.kept.borrow().last().unwrap();
            eventually("it has the newest person", async || {
                knows(&slow, newest).await.unwrap().then_some(())
            })
            .await;
        }
        ledger.closed.set(true);
    };
    tokio::join!(read, ledger.write(&other));
}
