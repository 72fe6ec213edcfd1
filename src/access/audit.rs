//! The audit log. It holds ids and no names, so it outlives an erasure without naming anybody.

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::{
    engine::{Engine, Result},
    store::{Id, Log},
};

#[derive(Serialize, Deserialize)]
pub struct AuditEntry {
    pub time: SystemTime,
    pub action: String,
    pub denied: bool,
    pub token: Option<Id>,
    pub collection: Option<Id>,
    pub subjects: Vec<Id>,
    pub count: u64,
}

/// What happens too often to list one by one.
#[derive(PartialEq, Eq, Hash)]
struct Tally {
    action: &'static str,
    denied: bool,
    token: Option<Id>,
    collection: Option<Id>,
}

pub struct Audit {
    engine: Arc<Engine>,
    tallies: Mutex<HashMap<Tally, u64>>,
}

impl Audit {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, tallies: Mutex::default() }
    }

    pub fn record(&self, action: &str, caller: Option<&Caller>, collection: Option<Id>, subjects: Vec<Id>) {
        let (time, action, token) = (SystemTime::now(), action.into(), caller.map(accountable));
        self.add(&AuditEntry { time, action, denied: false, token, collection, subjects, count: 1 });
    }

    pub fn count(&self, action: &'static str, caller: &Caller, collection: Option<Id>) {
        self.tally(Tally { action, denied: false, token: Some(accountable(caller)), collection });
    }

    pub fn count_denial(&self, action: &'static str, caller: Option<&Caller>) {
        self.tally(Tally { action, denied: true, token: caller.map(accountable), collection: None });
    }

    /// Writes out the counts so far, and all that waits to be written.
    pub async fn flush(&self) -> Result<()> {
        let tallies = std::mem::take(&mut *self.tallies.lock());
        for (Tally { action, denied, token, collection }, count) in tallies {
            let (time, action) = (SystemTime::now(), action.into());
            self.add(&AuditEntry { time, action, denied, token, collection, subjects: Vec::new(), count });
        }
        self.engine.journal().flush().await
    }

    fn tally(&self, tally: Tally) {
        *self.tallies.lock().entry(tally).or_default() += 1;
    }

    fn add(&self, entry: &AuditEntry) {
        self.engine.journal().add(Log::Audit, None, entry);
    }
}

/// A console session acts for the token that started it.
fn accountable(caller: &Caller) -> Id {
    caller.token.parent().unwrap_or(caller.id)
}
