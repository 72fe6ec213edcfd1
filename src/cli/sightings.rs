//! `watch` and `sightings`.

use anyhow::Result;
use prost_types::Timestamp;
use serde_json::json;
use tonic::Status;

use super::backoff::Backoff;
use super::output::Output;
use super::session::{PAGE_SIZE, Session, each_page, retry};
use super::values::{self, Word, count, local_time, show_number, show_person};
use super::{failure, json, stop_signal};
use crate::proto::watch_matches_response::Event;
use crate::proto::{self, Decision, Sighting, SightingFilter};

#[derive(clap::Args)]
#[command(after_help = "Without --collection, sightings in every collection are shown.")]
struct Filter {
    /// Only this camera
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
    /// Only this person
    #[arg(short, long, value_name = "NAME")]
    person: Option<String>,
    /// Only matches, or only strangers
    #[arg(long, value_parser = Decision::parser())]
    decision: Option<i32>,
}

impl Filter {
    fn message(&self, session: &Session) -> Option<SightingFilter> {
        Some(SightingFilter {
            collection: session.collection(),
            camera: self.camera.clone().unwrap_or_default(),
            person: self.person.clone().unwrap_or_default(),
            decision: self.decision.unwrap_or_default(),
        })
    }
}

#[derive(clap::Args)]
pub struct Watch {
    #[command(flatten)]
    filter: Filter,
    /// Start after this cursor; 0 replays all that are kept [default: from now]
    #[arg(long, value_name = "CURSOR")]
    after: Option<u64>,
    /// Exit after this many sightings
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
}

impl Watch {
    pub async fn run(mut self, session: &Session) -> Result<()> {
        let stop = stop_signal()?;
        let watch = async {
            let mut backoff = Backoff::new();
            loop {
                let lost = match self.follow(session).await {
                    Ok(()) if self.count == Some(0) => return Ok(()),
                    Ok(()) => "the daemon ended the stream".to_owned(),
                    Err(error) if error.downcast_ref::<Status>().is_some_and(failure::is_passing) => {
                        failure::describe(&error)
                    }
                    Err(error) => return Err(error),
                };
                session.out.status(format_args!("Reconnecting: {lost}"));
                backoff.wait().await;
            }
        };
        tokio::select! {
            () = stop => Ok(()),
            result = watch => result,
        }
    }

    /// One call. It moves `after` on, so that the next call misses and repeats nothing.
    async fn follow(&mut self, session: &Session) -> Result<()> {
        let request = proto::WatchMatchesRequest { filter: self.filter.message(session), after: self.after };
        let response = session.client.recognition().watch_matches(request).await?;
        let start =
            response.metadata().get(proto::CURSOR).and_then(|cursor| cursor.to_str().ok()?.parse().ok());
        self.after = self.after.or(start);
        session.out.status("Watching for sightings; Ctrl-C stops.");
        let mut events = response.into_inner();
        while self.count != Some(0)
            && let Some(response) = events.message().await?
        {
            match response.event {
                Some(Event::Sighting(sighting)) => {
                    print(&sighting, &session.out)?;
                    self.after = Some(sighting.cursor);
                    self.count = self.count.map(|left| left - 1);
                }
                Some(Event::Gap(gap)) => {
                    let record = json!({ "gap": true, "cursor": gap.cursor });
                    session.out.result(record, "(some sightings were missed, and are no longer kept)")?;
                    self.after = Some(gap.cursor);
                }
                None => {}
            }
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Sightings {
    #[command(flatten)]
    filter: Filter,
    /// From a duration ago (12h) or a time (2030-01-31)
    #[arg(long, value_name = "WHEN", value_parser = values::parse_past)]
    since: Option<Timestamp>,
    /// Up to a duration ago or a time
    #[arg(long, value_name = "WHEN", value_parser = values::parse_past)]
    until: Option<Timestamp>,
}

impl Sightings {
    pub async fn run(self, session: &Session) -> Result<()> {
        let mut found = 0;
        each_page(async |page_token| {
            let (filter, since, until) = (self.filter.message(session), self.since, self.until);
            let request =
                proto::ListSightingsRequest { filter, since, until, page_size: PAGE_SIZE, page_token };
            let page =
                retry(async || session.client.recognition().list_sightings(request.clone()).await).await?;
            found += page.sightings.len();
            page.sightings.iter().try_for_each(|sighting| print(sighting, &session.out))?;
            Ok(page.next_page_token)
        })
        .await?;
        if found == 0 {
            session.out.status("There are no such sightings; `eigenfaced stream` records them.");
        }
        Ok(())
    }
}

fn print(sighting: &Sighting, out: &Output) -> Result<()> {
    let who = match sighting.decision() {
        Decision::Match => format!("match: {}", show_person(&sighting.person, &sighting.labels)),
        _ => "unknown".to_owned(),
    };
    let distance = sighting.distance.map(|distance| format!(", distance {}", show_number(distance)));
    let line = format!(
        "{}  {}/{}  {who}{}, threshold {}, {}",
        local_time(&sighting.time),
        sighting.collection,
        sighting.camera,
        distance.unwrap_or_default(),
        show_number(sighting.threshold),
        count(sighting.frames, "frame"),
    );
    out.result(json::sighting(sighting), line)
}
