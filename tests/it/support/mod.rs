//! What the tests share: a real daemon process, short forms of its calls, and pictures.

#![allow(dead_code, reason = "not every run of the tests uses every helper")]

mod calls;
mod daemon;
mod pictures;

use std::time::{Duration, Instant};

pub use calls::*;
pub use daemon::*;
pub use pictures::*;

/// Long enough for a busy machine; no test passes or fails by its speed.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `check` gives something.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
