//! `model images`: fetches what a model looks like, and writes it as pictures.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use super::model::{self, LOSSES, components_for};
use super::pictures::{self, Tile};
use super::session::{Session, retry};
use super::values::{count, percent};
use super::{files, project};
use crate::proto::reconstruct_request::Source;
use crate::proto::{self, Model};

const ON_SHEET: u32 = 48;
const AT_FULL_SIZE: usize = 8;

#[derive(clap::Args)]
pub struct Images {
    /// A face to show minus the mean, and rebuilt from more and more eigenfaces
    file: Option<PathBuf>,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// How many eigenfaces the sheet shows
    #[arg(long, value_name = "N", default_value_t = ON_SHEET, value_parser = clap::value_parser!(u32).range(1..=1_000))]
    count: u32,
}

impl Images {
    pub fn new(file: PathBuf, out: PathBuf) -> Self {
        Self { file: Some(file), out, count: ON_SHEET }
    }

    pub async fn run(self, session: &Session) -> Result<()> {
        let model = model::get(None, session).await?;
        let (mean, eigenfaces) = self.fetch(&model, session).await?;
        files::create_folder(&self.out)?;
        let write = |name: &str, what: &str, png: &[u8]| {
            let path = self.out.join(name);
            files::write_private(&path, png)?;
            session.out.record(|| json!({ "file": path.to_string_lossy(), "model": model.id }))?;
            if what.is_empty() {
                Ok(())
            } else {
                session.out.say(format_args!("Wrote {}: {what}", path.display()))
            }
        };

        write("mean.png", "the mean face", &mean)?;
        if eigenfaces.is_empty() {
            session.out.notes(["the model has no eigenfaces, since its faces do not vary; enrol more"]);
        } else {
            write("eigenfaces.png", "the strongest eigenfaces", &sheet(&model, &eigenfaces)?)?;
            for (number, png) in (1..).zip(eigenfaces.iter().take(AT_FULL_SIZE)) {
                let what = if number == 1 {
                    "the strongest at full size, with the next few in numbered files"
                } else {
                    ""
                };
                write(&format!("eigenface-{number}.png"), what, png)?;
            }
            write(
                "variance.png",
                "the share of the variance that they keep",
                &pictures::variance(&model).to_png(),
            )?;
        }
        let Some(file) = &self.file else { return Ok(()) };
        match rebuild(file, &model, session).await {
            Ok(strip) => {
                let prominent = pictures::difference(&strip[0].picture, &pictures::read(&mean)?)?;
                write("prominent.png", "the face minus the mean", &prominent.to_png())?;
                let strip =
                    pictures::sheet("One face, rebuilt from more and more eigenfaces", &strip, strip.len());
                write("reconstructions.png", "the face, rebuilt", &strip.to_png())
            }
            Err(error) => session.out.fail(file, error),
        }
    }

    /// The mean face and the eigenfaces, as PNG files.
    async fn fetch(&self, model: &Model, session: &Session) -> Result<(bytes::Bytes, Vec<bytes::Bytes>)> {
        let mut request = proto::GetModelImagesRequest {
            collection: session.collection(),
            model: model.id.clone(),
            ..Default::default()
        };
        let (mut mean, mut eigenfaces) = (None, Vec::new());
        loop {
            request.page_size = self.count - eigenfaces.len() as u32;
            let page =
                retry(async || session.client.models().get_model_images(request.clone()).await).await?;
            let mean = mean.get_or_insert(page.mean);
            eigenfaces.extend(page.eigenfaces);
            if page.next_page_token.is_empty() || eigenfaces.len() >= self.count as usize {
                return Ok((mean.clone(), eigenfaces));
            }
            request.page_token = page.next_page_token;
        }
    }
}

fn sheet(model: &Model, eigenfaces: &[bytes::Bytes]) -> Result<Vec<u8>> {
    let tile = |(number, (png, variance)): (u32, (&bytes::Bytes, &f64))| {
        let caption = format!("{number}: {}", percent(variance / model.total_variance));
        Ok(Tile { picture: pictures::thumbnail(&pictures::read(png)?), caption: vec![caption] })
    };
    let tiles = (1..).zip(eigenfaces.iter().zip(&model.variance)).map(tile).collect::<Result<Vec<_>>>()?;
    let columns = tiles.len().min(8).max(tiles.len().isqrt());
    Ok(pictures::sheet("Eigenfaces, with their shares of the variance", &tiles, columns).to_png())
}

/// The picture's chip, then the mean face, then the face at each loss that the model reaches.
async fn rebuild(file: &Path, model: &Model, session: &Session) -> Result<Vec<Tile>> {
    let image = files::load_image(file).await?;
    let request = proto::ProjectRequest { collection: session.collection(), image, include_chip: true };
    let projected = retry(async || session.client.recognition().project(request.clone()).await).await?;
    ensure!(projected.model == model.id, "the model was retrained meanwhile; run the command again");
    let weights = proto::Weights { model: projected.model, values: projected.weights, tone: projected.tone };

    let mut steps = vec![(0, "mean face".to_owned())];
    for loss in LOSSES {
        match components_for(model, loss).filter(|&components| components <= model.components) {
            Some(components) => steps.push((components, format!("{}% loss", loss * 100.0))),
            None if model.components > 0 => {
                let lost = model.loss.get(model.components as usize - 1).copied().unwrap_or_default();
                steps.push((model.components, format!("{} loss", percent(lost))));
                session.out.notes([format!(
                    "the model stops at {} loss; `eigenfaced train --max-loss 0.01` goes further",
                    percent(lost)
                )]);
                break;
            }
            None => break,
        }
    }
    let original = pictures::read(&projected.chip)?;
    let mut tiles = vec![Tile { picture: original, caption: vec!["original".into()] }];
    for (components, name) in steps {
        let png =
            project::reconstruct(Source::Weights(weights.clone()), Some(components), session).await?.png;
        let caption = vec![name, count(components, "eigenface")];
        tiles.push(Tile { picture: pictures::read(&png)?, caption });
    }
    Ok(tiles)
}
