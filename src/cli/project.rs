//! `project` and `reconstruct`. What the first prints under `--json`, the second reads as `--weights`.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::json;

use super::session::{Session, retry};
use super::values::{count, show_number};
use super::{files, json};
use crate::proto::reconstruct_request::Source;
use crate::proto::{self, ProjectRequest, ReconstructRequest, ReconstructResponse};

/// How many weights are printed for people.
const SHOWN_WEIGHTS: usize = 6;

#[derive(clap::Args)]
pub struct Project {
    /// Pictures, or folders of them; the largest face in each is projected
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
}

impl Project {
    pub async fn run(self, session: &Session) -> Result<()> {
        let ask = async |_: &Path, image| {
            let request = ProjectRequest { collection: session.collection(), image, include_chip: false };
            Ok(retry(async || session.client.recognition().project(request.clone()).await).await?)
        };
        files::each_image(&self.paths, &session.out, ask, |file, response| {
            let tone = |tone: proto::Tone| json!({ "mean": json::number(tone.mean), "deviation": json::number(tone.deviation) });
            session.out.record(|| {
                json!({
                    "file": file.to_string_lossy(),
                    "model": response.model,
                    "weights": json::numbers(&response.weights),
                    "residual": json::number(response.residual),
                    "template": json::numbers(&response.template),
                    "tone": response.tone.map(tone),
                    "box": json::bounds(&response.r#box),
                })
            })?;
            let shown: Vec<_> = response.weights.iter().take(SHOWN_WEIGHTS).map(|&weight| show_number(weight)).collect();
            session.out.say(format_args!(
                "{}: residual {}, {}: {}{}",
                file.display(),
                show_number(response.residual),
                count(response.weights.len(), "weight"),
                shown.join(" "),
                if response.weights.len() > SHOWN_WEIGHTS { " ... (--json prints all)" } else { "" },
            ))
        })
        .await
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Reconstruct {
    /// A picture
    #[arg(group = "source")]
    file: Option<PathBuf>,
    /// What `project --json` printed for one picture; - reads standard input
    #[arg(long, value_name = "FILE.json", group = "source")]
    weights: Option<PathBuf>,
    /// How many eigenfaces to use; 0 gives the mean face [default: all]
    #[arg(short = 'k', long, value_name = "K")]
    components: Option<u32>,
    /// The picture to write
    #[arg(short, long, value_name = "FILE.png")]
    out: PathBuf,
}

impl Reconstruct {
    pub async fn run(self, session: &Session) -> Result<()> {
        let file = self.file.as_ref().or(self.weights.as_ref()).context("give a picture or --weights")?;
        let is_png = self.out.extension().is_none_or(|ending| ending.eq_ignore_ascii_case("png"));
        anyhow::ensure!(is_png, "the picture is a PNG, so give --out a name that ends in .png");
        let rebuild = async {
            let source = match self.weights.clone() {
                Some(file) => {
                    Source::Weights(tokio::task::spawn_blocking(move || read_weights(&file)).await??)
                }
                None => Source::Image(files::load_image(file).await?),
            };
            reconstruct(source, self.components, session).await
        };
        let response = match rebuild.await {
            Ok(response) => response,
            Err(error) => return session.out.fail(file, error),
        };
        files::write_private(&self.out, &response.png)?;
        let record = json!({
            "file": file.to_string_lossy(),
            "out": self.out.to_string_lossy(),
            "model": response.model,
            "components": response.components,
            "rms_error": response.error.map(json::number),
        });
        let error = response.error.map(|error| format!("; its RMS error is {error:.2} grey levels"));
        let components = count(response.components, "component");
        session.out.result(
            record,
            format_args!("Wrote {} from {components}{}.", self.out.display(), error.unwrap_or_default()),
        )
    }
}

pub async fn reconstruct(
    source: Source,
    components: Option<u32>,
    session: &Session,
) -> Result<ReconstructResponse> {
    let request = ReconstructRequest { collection: session.collection(), source: Some(source), components };
    Ok(retry(async || session.client.recognition().reconstruct(request.clone()).await).await?)
}

fn read_weights(file: &Path) -> Result<proto::Weights> {
    #[derive(Deserialize)]
    struct Projected {
        model: String,
        weights: Vec<f32>,
        tone: Option<Tone>,
    }
    #[derive(Deserialize)]
    struct Tone {
        mean: f32,
        deviation: f32,
    }
    let reader: Box<dyn Read> = if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    BufReader::new(reader).take(crate::limits::MESSAGE_BYTES as u64).read_to_end(&mut bytes)?;
    // PowerShell's redirection writes UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let mut records = serde_json::Deserializer::from_str(&text).into_iter::<Projected>();
    let first = records.next().context("the file is empty")?;
    let Projected { model, weights, tone } = first.context("not what `eigenfaced project --json` prints")?;
    if records.next().is_some() {
        bail!("the file holds more than one picture's weights; keep one line of it");
    }
    let tone = tone.map(|Tone { mean, deviation }| proto::Tone { mean, deviation });
    Ok(proto::Weights { model, values: weights, tone })
}
