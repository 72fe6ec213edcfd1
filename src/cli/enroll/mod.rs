//! `enroll`: sends a roster of any size to the daemon, in calls of a modest size, and reports on each file.

mod list;
mod roster;
mod tally;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use futures_util::StreamExt;
use prost::Message;
use prost_types::Timestamp;

use self::roster::Entry;
pub use self::roster::{Naming, Roster};
use self::tally::Tally;
use super::collections;
use super::files::{self, CONCURRENT_FILES};
use super::session::{Session, retry};
use super::values::{self, Word};
use crate::limits::{IMAGES_PER_CALL, MESSAGE_BYTES};
use crate::proto::{self, EnrollImage, EnrollRequest, Retrain};
use crate::vision::Framing;

/// A call is sent once it would pass either of these.
const CALL_BYTES: usize = 16 << 20;
const CALL_IMAGES: usize = 256;

#[derive(clap::Args)]
pub struct Enroll {
    /// A folder with a folder or a file for each person; a list of `path,name` rows; or files, with --person
    #[arg(required = true, value_name = "DIR|LIST|FILE")]
    paths: Vec<PathBuf>,
    /// The person in all the pictures
    #[arg(short, long, value_name = "NAME", conflicts_with_all = ["name_pattern", "name_column", "label_column"])]
    person: Option<String>,
    #[command(flatten)]
    naming: Naming,
    /// In a list, the heading of a column to store as a label; may be repeated
    #[arg(long, value_name = "HEADING")]
    label_column: Vec<String>,
    /// Print the grouping, and enrol nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[command(flatten)]
    how: Enrolment,
}

#[derive(clap::Args, Default)]
pub struct Enrolment {
    /// Which face to take from a picture of several [default: one that dominates, or refuse]
    #[arg(long, value_parser = proto::Pick::parser())]
    pick: Option<i32>,
    /// Take the face in this box
    #[arg(long = "box", value_name = "X,Y,W,H", value_parser = values::parse_box, conflicts_with = "pick")]
    bounds: Option<proto::Box>,
    /// A label for the people, which comes back with matches; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = values::parse_label)]
    label: Vec<(String, String)>,
    /// Erase the people after a duration (30d) or at a time (2030-01-31)
    #[arg(long, value_name = "WHEN", value_parser = values::parse_future)]
    expires: Option<Timestamp>,
    /// Erase these people's other faces; a person with a refused picture stays unchanged
    #[arg(long)]
    replace: bool,
}

/// Images with their files.
type Batch<'a> = Vec<(&'a Path, EnrollImage)>;

impl Enroll {
    pub async fn run(self, session: &Session) -> Result<()> {
        let out = &session.out;
        let roster = match &self.person {
            Some(person) => Roster::of_one(person, &self.paths, out)?,
            None => self.naming.read(&self.paths, &self.label_column, out)?,
        };
        ensure!(!roster.0.is_empty(), "found no pictures to enrol");
        if self.dry_run {
            return tally::print_plan(&roster, out);
        }
        self.how.send(&roster, session).await?.print_people(out)
    }
}

impl Enrolment {
    pub fn picking(pick: Option<i32>) -> Self {
        Self { pick, ..Self::default() }
    }

    pub async fn send(&self, roster: &Roster, session: &Session) -> Result<Tally> {
        let out = &session.out;
        let bar = out.progress("Enrolling", roster.files().count());
        // What must stay in one call: a person's files under `--replace`, and otherwise just one file.
        let groups = roster.0.iter().flat_map(|(person, entries)| {
            entries.chunks(if self.replace { entries.len() } else { 1 }).map(move |entries| (person, entries))
        });
        let mut groups = futures_util::stream::iter(groups)
            .map(|(person, entries)| self.load(person, entries, session))
            .buffered(CONCURRENT_FILES);

        let (mut tally, mut batch, mut bytes) = (Tally::default(), Batch::new(), 0);
        let (mut layout, mut split) = (None, false);
        while let Some(group) = groups.next().await.transpose()? {
            let (more, more_bytes) = (group.len(), size(&group));
            if more > 0
                && !batch.is_empty()
                && (batch.len() + more > CALL_IMAGES || bytes + more_bytes > CALL_BYTES)
            {
                if !std::mem::replace(&mut split, true) {
                    layout = layout_if_new(roster, session).await?;
                }
                bar.inc(batch.len() as u64);
                self.call(std::mem::take(&mut batch), layout, Retrain::Later, session, &mut tally).await?;
                bytes = 0;
            }
            batch.extend(group);
            bytes += more_bytes;
        }
        if !batch.is_empty() {
            bar.set_message("Enrolling and training");
            let retrain = if split { Retrain::Wait } else { Retrain::Unspecified };
            self.call(batch, layout, retrain, session, &mut tally).await?;
        }
        Ok(tally)
    }

    /// Reads files that stand or fall together. Reports them, and gives none, if one cannot be sent.
    async fn load<'a>(&self, person: &str, entries: &'a [Entry], session: &Session) -> Result<Batch<'a>> {
        let (mut batch, mut bytes) = (Batch::new(), 0);
        let mut obstacle = "another of their pictures cannot be used";
        for Entry { file, labels } in entries {
            match files::load_image(file).await {
                Ok(image) => {
                    bytes += image.len();
                    let labels = self.label.iter().cloned().chain(labels.clone()).collect();
                    let image = if bytes < MESSAGE_BYTES { image } else { Default::default() };
                    batch.push((
                        file,
                        EnrollImage { image, person: person.into(), r#box: self.bounds, labels },
                    ));
                }
                Err(error) => session.out.fail(file, error)?,
            }
        }
        if bytes.max(size(&batch)) + (64 << 10) > MESSAGE_BYTES || batch.len() > IMAGES_PER_CALL {
            obstacle = "their pictures do not fit in one call; replace with a few, then enrol the rest";
        } else if batch.len() == entries.len() {
            return Ok(batch);
        }
        for (file, _) in batch {
            session.out.fail(file, anyhow!("{person} was left unchanged, since {obstacle}"))?;
        }
        Ok(Batch::new())
    }

    async fn call(
        &self,
        batch: Batch<'_>,
        layout: Option<proto::Layout>,
        retrain: Retrain,
        session: &Session,
        tally: &mut Tally,
    ) -> Result<()> {
        let (files, images): (Vec<_>, _) = batch.into_iter().unzip();
        let request = EnrollRequest {
            collection: session.collection(),
            images,
            person: String::new(),
            pick: self.pick.unwrap_or_default(),
            replace: self.replace,
            expire_time: self.expires,
            layout,
            retrain: retrain.into(),
        };
        // Enrolling the same picture again adds nothing, so the call is safe to repeat.
        let response = retry(async || session.client.gallery().enroll(request.clone()).await).await?;
        tally.add(&files, response, &session.out)
    }
}

fn size(batch: &Batch) -> usize {
    batch.iter().map(|(_, image)| image.encoded_len()).sum()
}

/// For a collection that the first of several calls will create: the layout that suits all the files.
async fn layout_if_new(roster: &Roster, session: &Session) -> Result<Option<proto::Layout>> {
    if collections::find(session).await?.is_some() {
        return Ok(None);
    }
    let roster = roster.clone();
    let layout = tokio::task::spawn_blocking(move || roster.layout()).await?;
    let framing =
        if layout.framing == Framing::Whole { proto::Framing::Whole } else { proto::Framing::Detect };
    let (width, height) = (layout.size.width, layout.size.height);
    Ok(Some(proto::Layout { framing: framing.into(), width, height, color: proto::Color::Grey.into() }))
}
