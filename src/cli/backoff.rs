//! Growing pauses between attempts to reconnect.

use std::time::{Duration, Instant};

const FIRST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(10);

pub struct Backoff {
    pause: Duration,
    attempt: Instant,
}

impl Backoff {
    pub fn new() -> Self {
        Self { pause: FIRST, attempt: Instant::now() }
    }

    /// Waits before the next attempt: briefly after one that lasted, and longer after each that did not.
    pub async fn wait(&mut self) {
        if self.attempt.elapsed() > 3 * LONGEST {
            self.pause = FIRST;
        }
        // At random, so that many cameras do not all return at once.
        tokio::time::sleep(self.pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        *self = Self { pause: (2 * self.pause).min(LONGEST), attempt: Instant::now() };
    }
}
