//! What an enrolment did, gathered over its calls.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::Roster;
use crate::cli::json;
use crate::cli::output::Output;
use crate::cli::values::{Word, count, show_box, show_layout, some_of};
use crate::proto::{Collection, EnrollResponse, EnrollResult, Outcome};

#[derive(Default)]
pub struct Tally {
    /// For each person, the faces that were added and those that were there already.
    people: BTreeMap<String, [usize; 2]>,
    replaced: u32,
    need_more: BTreeSet<String>,
    notes: Vec<String>,
    pub collection: Option<Collection>,
}

impl Tally {
    /// Reports on each file at once, and keeps the rest for the end.
    pub fn add(&mut self, files: &[&Path], response: EnrollResponse, out: &Output) -> Result<()> {
        for (file, result) in files.iter().zip(&response.results) {
            if result.outcome() == Outcome::Refused {
                out.refuse(file, &refusal(result), Some(result.reason.clone()))?;
                continue;
            }
            self.people.entry(result.person.clone()).or_default()
                [usize::from(result.outcome() != Outcome::Added)] += 1;
            self.need_more.remove(&result.person);
            out.record(|| {
                json!({
                    "file": file.to_string_lossy(),
                    "outcome": Outcome::word(result.outcome),
                    "person": result.person,
                    "face": result.face,
                    "box": json::bounds(&result.r#box),
                    "resembles": json::text(&result.resembles),
                })
            })?;
            if !result.resembles.is_empty() {
                let EnrollResult { person, resembles, face, .. } = result;
                let file = file.display();
                self.notes.push(format!(
                    "{file} looks more like {resembles} than {person}; if it is mislabelled, use `eigenfaced \
                     faces move {face} NAME`"
                ));
            }
        }
        self.replaced += response.replaced;
        self.need_more.extend(response.need_more_pictures);
        for note in response.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self.collection = response.collection.or(self.collection.take());
        Ok(())
    }

    pub fn print_people(&self, out: &Output) -> Result<()> {
        if !self.people.is_empty() {
            let row = |(person, [added, known]): (&String, &[usize; 2])| {
                vec![person.clone(), added.to_string(), known.to_string()]
            };
            out.table(&["PERSON", "ADDED", "ALREADY ENROLLED"], self.people.iter().map(row))?;
        }
        self.print_summary(out)
    }

    pub fn print_summary(&self, out: &Output) -> Result<()> {
        let added: Vec<_> =
            self.people.values().map(|[added, _]| *added).filter(|&added| added > 0).collect();
        if let Some(Collection { name, layout, people, faces, .. }) = &self.collection {
            let replaced =
                if self.replaced > 0 { format!(", and erased {}", self.replaced) } else { String::new() };
            out.say(format_args!(
                "Enrolled {} of {}{replaced}. The collection {name} ({}) has {} of {}.",
                count(added.iter().sum::<usize>(), "face"),
                count(added.len(), "person"),
                show_layout(layout),
                count(faces, "face"),
                count(people, "person"),
            ))?;
        }
        out.notes(&self.notes);
        if !self.need_more.is_empty() {
            let names: Vec<_> = self.need_more.iter().collect();
            out.notes([format!("more pictures would help to recognise {}", some_of(&names, 8))]);
        }
        Ok(())
    }
}

fn refusal(result: &EnrollResult) -> String {
    match result.boxes.as_slice() {
        [first, _, ..] => {
            format!("{} (--pick largest, --pick central or --box {})", result.error, show_box(first))
        }
        _ => result.error.clone(),
    }
}

/// The grouping alone, for `--dry-run`.
pub fn print_plan(roster: &Roster, out: &Output) -> Result<()> {
    let files: Vec<_> = roster
        .0
        .iter()
        .flat_map(|(person, entries)| entries.iter().map(move |entry| (person, entry)))
        .collect();
    out.list(
        &files,
        "",
        |(person, entry)| json!({ "file": entry.file.to_string_lossy(), "person": person, "labels": entry.labels }),
        &["PERSON", "FILE"],
        |(person, entry)| vec![person.to_string(), entry.file.display().to_string()],
    )
}
