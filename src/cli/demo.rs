//! `demo`: the whole job on a real daemon in a temporary folder, which is removed afterwards.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::enroll::{Enrolment, Naming, Roster};
use super::files;
use super::identify::Identify;
use super::model_images::Images;
use super::output::Output;
use super::session::Session;
use super::values::{Word, count};
use crate::client::Options;
use crate::daemon::Daemon;
use crate::{config, proto, synthetic};

const PEOPLE: u64 = 21;
const SHOTS: u64 = 5;

#[derive(clap::Args)]
pub struct Demo {
    /// Your own pictures, as `enroll` takes them [default: drawn faces]
    #[arg(value_name = "DIR")]
    source: Option<PathBuf>,
    /// The folder for the pictures that the demo writes
    #[arg(short, long, value_name = "DIR", default_value = "eigenfaced-demo")]
    out: PathBuf,
    #[command(flatten)]
    naming: Naming,
    /// Which face to take from a picture of several
    #[arg(long, value_parser = proto::Pick::parser())]
    pick: Option<i32>,
    /// The face detector's model file, for photos [default: downloaded once]
    #[arg(long, value_name = "FILE", env = "EIGENFACED_DETECTOR", hide_env_values = true)]
    detector: Option<PathBuf>,
}

impl Demo {
    pub async fn run(self, out: &Output) -> Result<()> {
        let folder = files::private_temporary_folder()?;
        files::create_folder(&self.out)?;
        let mut roster = match &self.source {
            Some(source) => self.naming.read(std::slice::from_ref(source), &[], &out.lenient())?,
            None => {
                out.say(format_args!(
                    "Drawing {PEOPLE} synthetic people. They are easier than real ones: `eigenfaced demo DIR` \
                     takes your own pictures."
                ))?;
                self.naming.read(&[draw(&folder.path().join("faces"))?], &[], out)?
            }
        };
        roster.0.values_mut().for_each(|entries| entries.retain(|entry| usable(&entry.file, out)));
        roster.0.retain(|_, entries| !entries.is_empty());
        ensure!(!roster.0.is_empty(), "found no pictures to enrol");
        let mut probes = hold_out(&mut roster);
        if self.source.is_none() {
            // Kept, so that the user can see what was asked about.
            for (probe, name) in probes.iter_mut().zip(["known.png", "stranger.png"]) {
                let kept = self.out.join(name);
                files::write_private(&kept, &fs::read(&probe.file)?)?;
                probe.file = kept;
            }
        }

        let settings = config::Settings {
            listen: Some((Ipv4Addr::LOCALHOST, 0).into()),
            data: Some(folder.path().join("data")),
            detector: self.detector.clone(),
            ..Default::default()
        };
        let daemon = Daemon::start(settings).await?;
        let (address, token) = (daemon.address().to_string(), daemon.admin_token().map(str::to_owned));
        out.say(format_args!("Started a temporary daemon on {address}."))?;
        let (done, finished) = tokio::sync::oneshot::channel::<()>();
        let tour = async {
            let _done = done;
            let session =
                Session::open(Options { address, token, ..Options::default() }, String::new(), out.clone())
                    .await?;
            self.tour(&roster, probes, &session).await
        };
        tokio::join!(tour, daemon.run(async { _ = finished.await })).0
    }

    async fn tour(&self, roster: &Roster, probes: Vec<Probe>, session: &Session) -> Result<()> {
        let out = &session.out;
        let step = |title: &str| out.say("").and_then(|()| out.say(title));
        step(&format!("Enrolling {} over gRPC:", count(roster.files().count(), "picture")))?;
        let tally = Enrolment::picking(self.pick).send(roster, session).await?;
        tally.print_summary(out)?;
        tally.collection.context("no picture could be enrolled")?;

        let shown = probes[0].file.clone();
        for Probe { file, what } in probes {
            step(&format!("Identifying {what}:"))?;
            Identify::files(vec![file]).run(session).await?;
        }
        step("Drawing the model:")?;
        Images::new(shown, self.out.clone()).run(session).await?;
        step(
            "To keep a gallery, run `eigenfaced serve`, then `eigenfaced enroll DIR` and `eigenfaced identify FILE`.",
        )
    }
}

fn draw(folder: &Path) -> Result<PathBuf> {
    for person in 1..=PEOPLE {
        let folder = folder.join(format!("person-{person:02}"));
        fs::create_dir_all(&folder)?;
        for shot in 0..SHOTS {
            fs::write(folder.join(format!("{shot}.png")), synthetic::face(person, shot).to_png())?;
        }
    }
    Ok(folder.to_owned())
}

/// A stray file among the pictures must not be chosen as a probe, nor fail the demo.
fn usable(file: &Path, out: &Output) -> bool {
    let usable = files::is_picture(file);
    out.notes((!usable).then(|| format!("skipped {}, which is not a picture", file.display())));
    usable
}

struct Probe {
    file: PathBuf,
    what: String,
}

/// Takes one picture of somebody who has several, and all of the last person, out of a roster that is not empty.
fn hold_out(roster: &mut Roster) -> Vec<Probe> {
    let stranger = if roster.0.len() > 1 { roster.0.pop_last() } else { None };
    let spare = roster.0.iter_mut().find(|(_, entries)| entries.len() > 1);
    let spare = spare.and_then(|(name, entries)| {
        Some(Probe { file: entries.pop()?.file, what: format!("a new picture of {name}") })
    });
    let enrolled = || {
        let (name, entries) = roster.0.first_key_value()?;
        Some(Probe { file: entries.first()?.file.clone(), what: format!("the only picture of {name}") })
    };
    let stranger = stranger.and_then(|(name, mut entries)| {
        Some(Probe { file: entries.pop()?.file, what: format!("a stranger, {name}, who was not enrolled") })
    });
    spare.or_else(enrolled).into_iter().chain(stranger).collect()
}
