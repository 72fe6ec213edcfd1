//! WatchMatches and ListSightings.

use futures_util::StreamExt;

use crate::{
    access::Caller,
    engine::{Result, names},
    grpc::{
        Api,
        call::{Answers, Call, Reply},
        convert::{parse, show},
        paging::{self, Page},
    },
    proto::{self, Decision, watch_matches_response::Event},
    sightings::{self, Sighting},
};

/// Entries read at once, and how many such reads one page may take before it is given short.
const SCAN: (usize, usize) = (1_024, 32);

struct Filter {
    caller: Caller,
    collection: Option<String>,
    camera: Option<String>,
    person: Option<String>,
    decision: Decision,
}

impl Filter {
    fn new(call: &Call, filter: Option<proto::SightingFilter>) -> Result<Self> {
        let filter = filter.unwrap_or_default();
        let given = |text: &str, parse: &dyn Fn(&str) -> Result<String>| {
            (!text.is_empty()).then(|| parse(text)).transpose()
        };
        Ok(Self {
            caller: call.caller.clone(),
            collection: given(&filter.collection, &|text| call.name(text))?,
            camera: given(&filter.camera, &|text| names::name("camera", text))?,
            person: given(&filter.person, &|text| names::name("person", text))?,
            decision: parse::choice("decision", filter.decision)?,
        })
    }

    fn passes(&self, sighting: &Sighting) -> bool {
        let person = sighting.person.as_ref().map(|person| &person.record.name);
        let decision = if person.is_some() { Decision::Match } else { Decision::Unknown };
        self.caller.covers(&sighting.collection)
            && self.collection.as_ref().is_none_or(|name| *name == sighting.collection)
            && self.camera.as_ref().is_none_or(|name| *name == sighting.stored.camera)
            && self.person.as_ref().is_none_or(|name| Some(name) == person)
            && [Decision::Unspecified, decision].contains(&self.decision)
    }
}

pub async fn watch(
    api: &Api,
    call: Call,
    request: proto::WatchMatchesRequest,
) -> Reply<Answers<proto::WatchMatchesResponse>> {
    let (filter, place) = (Filter::new(&call, request.filter)?, call.stream_place()?);
    let (start, events) = sightings::watch(api.engine.clone(), request.after).await?;
    let shutdown = api.shutdown.clone();
    let mut response = call.answers(async_stream::try_stream! {
        let _place = place;
        let mut events = std::pin::pin!(events.take_until(shutdown.cancelled()));
        while let Some(event) = events.next().await {
            let event = match event? {
                sightings::Event::Gap(cursor) => Event::Gap(proto::Gap { cursor }),
                sightings::Event::Sighting(sighting) if filter.passes(&sighting) => Event::Sighting(show::sighting(sighting)),
                sightings::Event::Sighting(_) => continue,
            };
            yield proto::WatchMatchesResponse { event: Some(event) };
        }
        Err(crate::engine::Error::ShuttingDown)?;
    })?;
    response.metadata_mut().insert(proto::CURSOR, start.into());
    Ok(response)
}

pub async fn list(
    api: &Api,
    call: &Call,
    request: proto::ListSightingsRequest,
) -> Result<proto::ListSightingsResponse> {
    let (filter, page) =
        (Filter::new(call, request.filter)?, Page::<u64>::new(request.page_size, &request.page_token)?);
    let (since, until) = (parse::time(request.since)?, parse::time(request.until)?);
    let wanted = |sighting: &Sighting| {
        let time = sighting.stored.time;
        filter.passes(sighting) && since.is_none_or(|it| time >= it) && until.is_none_or(|it| time < it)
    };
    let (mut found, mut next) = (Vec::new(), Some(page.after.unwrap_or(0)));
    for _ in 0..SCAN.1 {
        let Some(after) = next.filter(|_| found.len() <= page.size) else { break };
        let (read, more) = sightings::read(&api.engine, after, SCAN.0).await?;
        found.extend(read.into_iter().filter(wanted).map(show::sighting));
        next = more;
    }
    if found.len() > page.size {
        found.truncate(page.size);
        next = found.last().map(|sighting| sighting.cursor);
    }
    Ok(proto::ListSightingsResponse { sightings: found, next_page_token: paging::token(next) })
}
