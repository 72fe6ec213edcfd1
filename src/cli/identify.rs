//! `identify` and `verify`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bytes::Bytes;
use serde_json::json;

use super::output::Output;
use super::session::{Session, retry};
use super::values::{Word, show_box, show_number, show_person};
use super::{files, json, pictures};
use crate::proto::{Candidate, Decision, IdentifiedFace, IdentifyRequest, IdentifyResponse, VerifyRequest};
use crate::{limits, vision};

#[derive(clap::Args)]
pub struct Identify {
    /// Pictures, or folders of them
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// Show this many of the nearest people for each face [default: 1, and 3 with --json]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=limits::CANDIDATES as i64))]
    top: Option<u32>,
    /// Match below this distance, in place of the collection's threshold
    #[arg(long, value_name = "T")]
    threshold: Option<f32>,
    /// Write the pictures to this folder, with boxes and names
    #[arg(long, value_name = "DIR")]
    annotate: Option<PathBuf>,
}

impl Identify {
    pub fn files(paths: Vec<PathBuf>) -> Self {
        Self { paths, top: None, threshold: None, annotate: None }
    }

    pub async fn run(self, session: &Session) -> Result<()> {
        let out = &session.out;
        self.annotate.iter().try_for_each(|folder| files::create_folder(folder))?;
        let ask = async |_: &Path, image: Bytes| {
            let (collection, top, threshold) =
                (session.collection(), self.top.unwrap_or_default(), self.threshold);
            let request = IdentifyRequest { collection, image, top, threshold };
            let response =
                retry(async || session.client.recognition().identify(request.clone()).await).await?;
            let annotated = match self.annotate {
                Some(_) => Some(annotate(request.image, response.faces.clone()).await?),
                None => None,
            };
            Ok((response, annotated))
        };
        let (mut noted, mut taken) = (HashSet::new(), HashSet::new());
        files::each_image(&self.paths, out, ask, |file, (response, annotated)| {
            let mut written = None;
            if let Some((folder, (bytes, ending))) = self.annotate.as_ref().zip(annotated) {
                let path = written.insert(folder.join(annotated_name(file, ending, &mut taken)));
                files::write_private(path, &bytes)?;
            }
            self.print(file, &response, written.as_deref(), out)?;
            out.notes(response.notes.iter().filter(|&note| noted.insert(note.clone())));
            Ok(())
        })
        .await
    }

    fn print(
        &self,
        file: &Path,
        response: &IdentifyResponse,
        annotated: Option<&Path>,
        out: &Output,
    ) -> Result<()> {
        out.record(|| {
            let (model, faces) = (json::text(&response.model), json::identified(&response.faces));
            let mut record = json!({ "file": file.to_string_lossy(), "model": model, "faces": faces });
            if let Some(annotated) = annotated {
                record["annotated"] = annotated.to_string_lossy().into();
            }
            record
        })?;
        if response.faces.is_empty() {
            out.say(format_args!("{}: no face found", file.display()))?;
        }
        for face in &response.faces {
            out.say(format_args!("{}: {}", file.display(), verdict(face)))?;
            let listed = if self.top > Some(1) { face.candidates.as_slice() } else { &[] };
            for (rank, Candidate { person, distance, .. }) in (1..).zip(listed) {
                out.say(format_args!("  {rank:>3}. {:>7}  {person}", show_number(*distance)))?;
            }
        }
        annotated.map_or(Ok(()), |annotated| out.say(format_args!("  wrote {}", annotated.display())))
    }
}

fn verdict(face: &IdentifiedFace) -> String {
    let threshold = show_number(face.threshold);
    let matched = face.candidates.iter().find(|candidate| candidate.person == face.person);
    let verdict = match (face.decision(), matched.or(face.candidates.first())) {
        (Decision::NotAFace, _) => "not a face".to_owned(),
        (Decision::Match, Some(Candidate { person, distance, .. })) => {
            let person = show_person(person, &face.labels);
            format!("match: {person}, distance {}, threshold {threshold}", show_number(*distance))
        }
        (_, Some(Candidate { person, distance, .. })) => {
            format!(
                "unknown: the nearest is {person}, distance {}, threshold {threshold}",
                show_number(*distance)
            )
        }
        (_, None) => "unknown".to_owned(),
    };
    face.r#box.iter().fold(verdict, |verdict, bounds| format!("{verdict}, box {}", show_box(bounds)))
}

/// The annotated picture's file, and its ending: a photo stays a JPEG.
async fn annotate(image: Bytes, faces: Vec<IdentifiedFace>) -> Result<(Vec<u8>, &'static str)> {
    let draw = move || {
        let canvas = pictures::annotate(&vision::decode(&image)?, &faces);
        let is_jpeg = image::guess_format(&image).is_ok_and(|format| format == image::ImageFormat::Jpeg);
        Ok(if is_jpeg { (canvas.to_jpeg()?, "jpg") } else { (canvas.to_png(), "png") })
    };
    tokio::task::spawn_blocking(draw).await?
}

/// Never the original's name, and never the same twice in a run.
fn annotated_name(file: &Path, ending: &str, taken: &mut HashSet<String>) -> String {
    let part = |part: Option<&std::ffi::OsStr>| files::safe_name(&part.unwrap_or_default().to_string_lossy());
    let stem = part(file.file_stem());
    let folder = file.parent().and_then(Path::file_name);
    let in_folder = folder.map_or(stem.clone(), |folder| format!("{}-{stem}", part(Some(folder))));
    let numbered = format!("{in_folder}-{}", taken.len());
    let free =
        [stem, in_folder].into_iter().find(|name| !taken.contains(&name.to_lowercase())).unwrap_or(numbered);
    taken.insert(free.to_lowercase());
    format!("{free}.annotated.{ending}")
}

#[derive(clap::Args)]
pub struct Verify {
    name: String,
    /// Pictures, or folders of them; the largest face in each is compared
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Match below this distance, in place of the collection's threshold
    #[arg(long, value_name = "T")]
    threshold: Option<f32>,
}

impl Verify {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (out, name) = (&session.out, &self.name);
        let ask = async |_: &Path, image| {
            let (collection, threshold) = (session.collection(), self.threshold);
            let request = VerifyRequest { collection, person: name.clone(), image, threshold };
            Ok(retry(async || session.client.recognition().verify(request.clone()).await).await?)
        };
        files::each_image(&self.paths, out, ask, |file, response| {
            let record = json!({
                "file": file.to_string_lossy(),
                "model": response.model,
                "decision": Decision::word(response.decision),
                "person": (response.decision() == Decision::Match).then_some(name),
                "labels": response.labels,
                "distance": json::number(response.distance),
                "threshold": json::number(response.threshold),
                "residual": json::number(response.residual),
                "face": json::text(&response.face),
                "box": json::bounds(&response.r#box),
            });
            let verdict = match response.decision() {
                Decision::Match => format!("match: {}", show_person(name, &response.labels)),
                Decision::NotAFace => "not a face".to_owned(),
                _ => format!("unknown: no match with {name}"),
            };
            let (distance, threshold) = (show_number(response.distance), show_number(response.threshold));
            out.result(
                record,
                format_args!("{}: {verdict}, distance {distance}, threshold {threshold}", file.display()),
            )?;
            out.notes(&response.notes);
            Ok(())
        })
        .await
    }
}
