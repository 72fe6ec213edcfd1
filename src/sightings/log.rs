//! The stored sightings. A match is sealed with the key of the face that matched, and so is erased with it.
//!
//! Subscribers read the log at their own pace. Nothing is queued for them, so a slow one delays nobody.

use std::{sync::Arc, time::SystemTime};

use futures_util::Stream;
use serde::{Deserialize, Serialize};

use super::tracker::Visit;
use crate::{
    engine::{Engine, Person, Result},
    store::{Id, Log, LogEntry},
};

const PAGE: usize = 256;

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub collection: Id,
    pub camera: String,
    pub time: SystemTime,
    pub sequence: u64,
    /// Set for a match.
    pub face: Option<Id>,
    pub distance: Option<f32>,
    pub threshold: f32,
    pub frames: usize,
}

/// With its collection's name and its person as they are now.
pub struct Sighting {
    pub cursor: u64,
    pub collection: String,
    pub person: Option<Arc<Person>>,
    pub stored: Stored,
}

pub enum Event {
    Sighting(Sighting),
    /// Sightings up to this cursor are no longer kept.
    Gap(u64),
}

pub(super) fn record(engine: &Engine, collection: Id, camera: &str, visits: Vec<Visit>) {
    for Visit { began: time, sequence, matched: face, distance, threshold, frames } in visits {
        let stored =
            Stored { collection, camera: camera.into(), time, sequence, face, distance, threshold, frames };
        engine.journal().add(Log::Sightings, face.or(Some(collection)), &stored);
    }
}

/// The sightings among the next `limit` entries, and the cursor to go on from if there are more.
pub async fn read(engine: &Arc<Engine>, after: u64, limit: usize) -> Result<(Vec<Sighting>, Option<u64>)> {
    let page = engine.journal().read(Log::Sightings, after, limit).await?;
    let next = page.entries.last().map(|entry| entry.cursor).filter(|&cursor| cursor < page.last);
    Ok((open(engine, &page.entries).await?, next))
}

/// From `after`, or else from now: the stream starts before this returns.
/// Also gives the cursor that the events start after.
pub async fn watch(
    engine: Arc<Engine>,
    after: Option<u64>,
) -> Result<(u64, impl Stream<Item = Result<Event>>)> {
    let mut news = engine.journal().subscribe();
    let start = engine.journal().read(Log::Sightings, 0, 0).await?;
    let mut cursor = after.map_or(start.last, |after| if after == 0 { start.pruned } else { after });
    Ok((
        cursor,
        async_stream::try_stream! {
            loop {
                let page = engine.journal().read(Log::Sightings, cursor, PAGE).await?;
                // A cursor past the end is from a log that has since been restored from a backup.
                if cursor < page.pruned || cursor > page.last {
                    cursor = cursor.clamp(page.pruned, page.last);
                    yield Event::Gap(cursor);
                }
                for sighting in open(&engine, &page.entries).await? {
                    // A slow reader may reach a sighting only after its person has been erased.
                    if still_stands(&engine, &sighting.stored)? {
                        yield Event::Sighting(sighting);
                    }
                }
                match page.entries.last() {
                    Some(entry) => cursor = entry.cursor,
                    None => {
                        cursor = page.last;
                        let _ = news.changed().await;
                    }
                }
            }
        },
    ))
}

fn still_stands(engine: &Engine, stored: &Stored) -> Result<bool> {
    let snapshot = engine.snapshot()?;
    let collection = snapshot.collections.get(&stored.collection);
    Ok(collection.is_some_and(|it| stored.face.is_none_or(|face| it.faces.contains_key(&face))))
}

/// Leaves out the entries that have been erased.
async fn open(engine: &Arc<Engine>, entries: &[LogEntry]) -> Result<Vec<Sighting>> {
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    // Another replica may have matched a face that this one has not heard of yet.
    engine.reach(None).await?;
    let snapshot = engine.snapshot()?;
    let open = |entry: &LogEntry| {
        let stored: Stored = engine.vault().open_entry(entry)?;
        let collection = snapshot.collections.get(&stored.collection)?;
        let person = match stored.face {
            Some(face) => Some(collection.owner(face)?.clone()),
            None => None,
        };
        Some(Sighting { cursor: entry.cursor, collection: collection.record.name.clone(), person, stored })
    };
    Ok(entries.iter().filter_map(open).collect())
}
