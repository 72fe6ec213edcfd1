//! No acknowledged write is lost, and no deletion undone, by `kill -9` or by a power cut.

use super::{assert_says, disk::Disk, ledger::Ledger};
use crate::support::*;

/// `crash` follows each kill. `writer` is how the daemon runs once its folder is safely made.
async fn crash_repeatedly(
    setup: Setup,
    writer: Setup,
    rounds: usize,
    crash: impl Fn(),
) -> Result<(), String> {
    let daemon = setup.start().await;
    let ledger = Ledger::found(&daemon.client().await).await;
    daemon.stop().await;
    let mut daemon = writer.start().await;
    for round in 0..rounds {
        ledger.write_for_a_while(&daemon.client().await).await;
        let setup = daemon.kill();
        crash();
        daemon = setup.try_start().await.map_err(|log| format!("round {round}: lost the store: {log}"))?;
        ledger.check(&daemon).await.map_err(|fault| format!("round {round}: {fault}"))?;
    }
    let counts = ledger.acknowledged.map(|count| count.get());
    println!("{rounds} rounds kept these enrolments, deletions and trainings: {counts:?}");
    assert!(!counts.contains(&0), "a kind of write was never tried");
    assert_eq!(entries(daemon.setup.data.join("sled/blobs")).len(), 0, "sled never syncs these files");
    Ok(())
}

#[tokio::test]
async fn kills_lose_no_acknowledged_write_and_undo_no_deletion() {
    let (setup, rounds) = (Setup::new(), if std::env::var_os("CI").is_some() { 40 } else { 200 });
    crash_repeatedly(setup.clone(), setup, rounds, || ()).await.unwrap();
}

#[tokio::test]
#[ignore = "needs root, for a loop mount"]
async fn power_cuts_lose_no_acknowledged_write_and_undo_no_deletion() {
    let disk = Disk::new(96);
    let setup = Setup::new().data(disk.root.join("data"));
    crash_repeatedly(setup.clone(), setup, 50, || disk.cut_power()).await.unwrap();
}

/// Shows that the test above can fail.
#[tokio::test]
#[ignore = "needs root, for a loop mount, and libeatmydata"]
async fn power_cuts_lose_writes_once_the_syncs_are_taken_out() {
    let disk = Disk::new(96);
    let setup = Setup::new().data(disk.root.join("data"));
    let careless = setup.clone().env("LD_PRELOAD", "libeatmydata.so");
    let fault = crash_repeatedly(setup, careless, 50, || disk.cut_power()).await.unwrap_err();
    println!("{fault}");
    assert_says(&fault, "lost");
}
