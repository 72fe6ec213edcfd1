//! `evaluate`: frames labelled pictures as enrolment would, and scores both matchers on them, with no daemon.

mod charts;
mod report;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::enroll::{Naming, Roster};
use super::files;
use super::output::Output;
use super::values::{Word, count};
use crate::matching::evaluation;
use crate::proto;
use crate::vision::{self, Detector, Framing, Layout, Pick, Picture, Size};

/// The size of a `whole` collection that is made without one.
const WHOLE_SIZE: Size = Size::new(92, 112);

#[derive(clap::Args)]
pub struct Evaluate {
    /// Pictures as `enroll` takes them, with two or more of each person
    #[arg(value_name = "DIR|LIST")]
    source: PathBuf,
    /// Draw the distances and the trade-off between errors into this folder
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    naming: Naming,
    /// Which face to take from a picture of several [default: one that dominates, or refuse]
    #[arg(long, value_parser = proto::Pick::parser())]
    pick: Option<i32>,
    /// [default: what a first enrolment would choose]
    #[arg(long, value_parser = proto::Framing::parser())]
    framing: Option<i32>,
    /// The face detector's model file, for photos [default: downloaded once]
    #[arg(long, value_name = "FILE", env = "EIGENFACED_DETECTOR", hide_env_values = true)]
    detector: Option<PathBuf>,
}

impl Evaluate {
    pub fn run(self, out: &Output) -> Result<()> {
        let roster = self.naming.read(std::slice::from_ref(&self.source), &[], out)?;
        ensure!(!roster.0.is_empty(), "found no pictures to evaluate");
        self.out.iter().try_for_each(|folder| files::create_folder(folder))?;
        let layout = self.layout(&roster);
        let (chips, people) = self.chips(&roster, layout, out)?;

        let bar = out.progress("Evaluating", 1);
        let progress = |done: usize, steps: usize| {
            bar.set_length(steps as u64);
            bar.set_position(done as u64);
        };
        let evaluation =
            evaluation::evaluate(&chips.iter().collect::<Vec<_>>(), &people, layout.framing, &progress)?;
        drop(bar);

        let names: Vec<_> = roster.0.keys().map(String::as_str).collect();
        report::print(&evaluation, layout, &names, out)?;
        let Some(folder) = &self.out else { return Ok(()) };
        let histograms = evaluation
            .scores
            .iter()
            .map(|score| (format!("distances-{}.png", score.kind), charts::distances(score)));
        for (name, chart) in
            histograms.chain([("trade-off.png".into(), charts::trade_off(&evaluation.scores))])
        {
            files::write_private(&folder.join(&name), &chart.to_png())?;
            out.say(format_args!("Wrote {}.", folder.join(name).display()))?;
        }
        Ok(())
    }

    fn layout(&self, roster: &Roster) -> Layout {
        match (self.framing.and_then(|framing| framing.try_into().ok()), roster.layout()) {
            (Some(proto::Framing::Detect), _) => Layout::DETECT,
            (Some(_), Layout { framing: Framing::Detect, color, .. }) => {
                Layout { framing: Framing::Whole, size: WHOLE_SIZE, color }
            }
            (_, chosen) => chosen,
        }
    }

    /// The chips, and each one's person as a place in the roster.
    fn chips(&self, roster: &Roster, layout: Layout, out: &Output) -> Result<(Vec<Picture>, Vec<usize>)> {
        let files: Vec<_> = roster.files().collect();
        let people =
            roster.0.values().enumerate().flat_map(|(person, entries)| entries.iter().map(move |_| person));
        let people: Vec<_> = people.collect();
        let sample = evaluation::sample(&people);
        if sample.len() < files.len() {
            out.notes([format!("using a sample of {} of the {} pictures", sample.len(), files.len())]);
        }

        let detector = (layout.framing == Framing::Detect)
            .then(|| Detector::open(self.detector.as_deref()))
            .transpose()?;
        let bar = out.progress("Reading", sample.len());
        let chips = sample.par_iter().map(|&at| self.chip(files[at], layout, detector.as_ref()));
        let chips: Vec<_> = chips.inspect(|_| bar.inc(1)).collect();

        // A copy of an enrolled picture would be a free match.
        let (mut seen, mut kept) = (HashMap::new(), (Vec::new(), Vec::new()));
        for (&at, chip) in sample.iter().zip(chips) {
            match chip {
                Ok(chip) => match *seen.entry(chip.pixels().to_vec()).or_insert(at) {
                    first if first == at => kept.extend([(chip, people[at])]),
                    first => out.notes([format!(
                        "left out {}, a copy of {}",
                        files[at].display(),
                        files[first].display()
                    )]),
                },
                Err(error) => out.fail(files[at], error)?,
            }
        }
        if kept.0.len() < sample.len() {
            out.notes([format!("the figures leave out {}", count(sample.len() - kept.0.len(), "file"))]);
        }
        Ok(kept)
    }

    fn chip(&self, file: &Path, layout: Layout, detector: Option<&Detector>) -> Result<Picture> {
        let picture = vision::decode(&files::read_image(file)?)?;
        let Some(detector) = detector else { return Ok(layout.whole(&picture)) };
        let pick = match self.pick.and_then(|pick| pick.try_into().ok()) {
            Some(proto::Pick::Largest) => Pick::Largest,
            Some(proto::Pick::Central) => Pick::Central,
            _ => Pick::Dominant,
        };
        Ok(layout.align(&picture, vision::pick(&detector.detect(&picture)?, picture.size(), pick)?))
    }
}
