//! What is done by the clock: expiry, writing out the audit's counts, and pruning the logs.

use std::time::{Duration, SystemTime};

use crate::{config::Settings, grpc::Api, store::Log};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const EXPIRY_INTERVAL: Duration = Duration::from_millis(500);
const AUDIT_INTERVAL: Duration = Duration::from_secs(10);
const TIDY_INTERVAL: Duration = Duration::from_secs(5 * 60);

pub struct Housekeeping {
    api: Api,
    keep_sightings: Duration,
    keep_audit: Duration,
}

impl Housekeeping {
    pub fn new(api: Api, settings: &Settings) -> Self {
        let keep_sightings = settings.keep_sightings.map_or(7 * DAY, |span| span.0);
        Self { api, keep_sightings, keep_audit: settings.keep_audit.map_or(365 * DAY, |span| span.0) }
    }

    /// Never returns. A step that fails is simply due again next time.
    pub async fn run(&self) {
        tokio::join!(
            every(EXPIRY_INTERVAL, || self.expire()),
            every(AUDIT_INTERVAL, || async { drop(self.api.audit.flush().await) }),
            every(TIDY_INTERVAL, || async {
                drop(self.api.engine.blocking(|it| Ok(it.vault().store().tidy()?)).await)
            }),
            self.prune(Log::Sightings, self.keep_sightings),
            self.prune(Log::Audit, self.keep_audit),
        );
    }

    pub async fn expire(&self) {
        match self.api.engine.expire().await {
            Ok(expired) => {
                expired
                    .into_iter()
                    .for_each(|it| self.api.audit.record("Expire", None, Some(it.collection), it.subjects));
            }
            Err(error) => tracing::error!("cannot erase what has expired yet: {error}"),
        }
    }

    async fn prune(&self, log: Log, keep: Duration) {
        let interval = (keep / 10).clamp(Duration::from_secs(1), Duration::from_secs(60));
        every(interval, || async {
            let before = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(keep).as_secs();
            let pruned =
                self.api.engine.blocking(move |engine| Ok(engine.vault().store().prune_log(log, before)?));
            if let Err(error) = pruned.await {
                tracing::warn!(?log, "cannot prune yet: {error}");
            }
        })
        .await;
    }
}

async fn every<F: Future<Output = ()>>(interval: Duration, step: impl Fn() -> F) {
    loop {
        step().await;
        tokio::time::sleep(interval).await;
    }
}
