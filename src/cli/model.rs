//! `model`: show, list, roll back, import and export.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures_util::StreamExt;
use serde_json::json;
use tokio_util::io::ReaderStream;

use super::files::PrivateFile;
use super::model_images::Images;
use super::output::Output;
use super::session::{PAGE_SIZE, Session, all_pages, retry};
use super::values::{Word, count, local_time, percent, show_layout, show_number};
use super::{collections, json};
use crate::limits::MODEL_FILE_BYTES;
use crate::proto::settings::{Keep, Strictness};
use crate::proto::{self, ExportFormat, Matcher, Model, Settings, Standardize};
use crate::vision::Size;

/// The losses that `model show` and `model images` look up.
pub const LOSSES: [f64; 4] = [0.25, 0.1, 0.05, 0.01];
const PIECE_BYTES: usize = 256 << 10;

#[derive(clap::Subcommand)]
pub enum Models {
    /// Show a model's settings, threshold and losses
    Show {
        /// A kept model [default: the current one]
        id: Option<String>,
    },
    /// List the models that are kept, newest first
    List,
    /// Draw the mean face, the eigenfaces, the variance, and a face rebuilt from them
    Images(Images),
    /// Make a kept model current again, and pin it
    Rollback {
        /// [default: the one before the current one]
        id: Option<String>,
    },
    /// Write the model for OpenCV (.yml, .xml) or NumPy (.npz)
    Export { file: PathBuf },
    /// Read an OpenCV EigenFaceRecognizer file into a new or empty collection
    Import {
        file: PathBuf,
        /// The size of the model's pictures, which OpenCV does not store [default: the collection's]
        #[arg(long, value_name = "WxH")]
        size: Option<Size>,
    },
}

impl Models {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Show { id } => print(&get(id, session).await?, &[], &session.out),
            Self::List => list(session).await,
            Self::Images(images) => images.run(session).await,
            Self::Rollback { id } => {
                let request = proto::RollbackRequest {
                    collection: session.collection(),
                    model: id.unwrap_or_default(),
                };
                let response = session.client.models().rollback(request).await?.into_inner();
                print(&response.model.unwrap_or_default(), &response.notes, &session.out)
            }
            Self::Export { file } => export(&file, session).await,
            Self::Import { file, size } => match import(&file, size, session).await {
                Ok(response) => print(&response.model.unwrap_or_default(), &response.notes, &session.out),
                Err(error) => session.out.fail(&file, error),
            },
        }
    }
}

pub async fn get(id: Option<String>, session: &Session) -> Result<Model> {
    let request = proto::GetModelRequest { collection: session.collection(), model: id.unwrap_or_default() };
    let response = retry(async || session.client.models().get_model(request.clone()).await).await?;
    Ok(response.model.unwrap_or_default())
}

/// The fewest components that lose at most this share, if the model's table goes that far.
pub fn components_for(model: &Model, loss: f64) -> Option<u32> {
    model.loss.iter().position(|&lost| lost <= loss).map(|index| index as u32 + 1)
}

pub fn print(model: &Model, notes: &[String], out: &Output) -> Result<()> {
    out.record(|| {
        let mut record = json::model(model);
        record["notes"] = notes.into();
        record
    })?;
    let mut gallery = format!("{} of {}", count(model.faces, "face"), count(model.people, "person"));
    if model.fitted_faces < model.faces {
        gallery += &format!(", fitted on a sample of {}", model.fitted_faces);
    }
    let lost = (model.components as usize).checked_sub(1).and_then(|last| model.loss.get(last));
    let kept = lost.map(|lost| format!(", which keep {} of the variance", percent(1.0 - lost)));
    let needed = |loss: f64| Some(format!("{}% with {}", loss * 100.0, components_for(model, loss)?));
    out.fields([
        ("Model", format!("{} {}", model.id, state(model))),
        ("Trained", local_time(&model.create_time)),
        ("Gallery", gallery),
        ("Chips", show_layout(&model.layout)),
        ("Settings", flags(&model.settings.unwrap_or_default())),
        ("Components", format!("{}{}", model.components, kept.unwrap_or_default())),
        ("Loss", LOSSES.into_iter().filter_map(needed).collect::<Vec<_>>().join(", ")),
        ("Threshold", show_number(model.threshold)),
        ("", model.threshold_explanation.clone()),
        (
            "Strangers let in",
            model.false_match_rate.map(|rate| format!("about {}", percent(rate))).unwrap_or_default(),
        ),
    ])?;
    out.notes(notes);
    Ok(())
}

fn state(model: &Model) -> &'static str {
    match (model.current, model.pinned) {
        (true, true) => "(current, pinned)",
        (true, false) => "(current)",
        (false, _) => "",
    }
}

/// The settings as the flags of `train` that give them.
fn flags(settings: &Settings) -> String {
    let mut flags = format!("--matcher {}", Matcher::word(settings.matcher));
    match settings.keep {
        Some(Keep::Components(count)) => flags += &format!(" --components {count}"),
        Some(Keep::MaxLoss(loss)) => flags += &format!(" --max-loss {loss}"),
        Some(Keep::Variance(share)) => flags += &format!(" --variance {share}"),
        None => {}
    }
    flags += &format!(" --standardize {}", Standardize::word(settings.standardize));
    flags += if settings.center == Some(false) { " --no-center" } else { " --center" };
    match settings.strictness {
        Some(Strictness::Threshold(threshold)) => format!("{flags} --threshold {threshold}"),
        Some(Strictness::FalseMatchRate(rate)) => format!("{flags} --false-match-rate {rate}"),
        None => flags,
    }
}

async fn list(session: &Session) -> Result<()> {
    let models = all_pages(async |page_token| {
        let request =
            proto::ListModelsRequest { collection: session.collection(), page_size: PAGE_SIZE, page_token };
        Ok(session
            .client
            .models()
            .list_models(request)
            .await?
            .map(|page| (page.models, page.next_page_token)))
    })
    .await?;
    let header = ["MODEL", "TRAINED", "MATCHER", "COMPONENTS", "PEOPLE", "FACES", ""];
    session.out.list(
        &models,
        "There is no model yet; enrol some faces.",
        json::model_summary,
        &header,
        |model| {
            let matcher = Matcher::word(model.settings.unwrap_or_default().matcher);
            let mut row = vec![model.id.clone(), local_time(&model.create_time), matcher.into()];
            row.extend([model.components, model.people, model.faces].map(|number| number.to_string()));
            row.push(state(model).into());
            row
        },
    )
}

async fn export(path: &Path, session: &Session) -> Result<()> {
    let format = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "yml" | "yaml" => ExportFormat::OpencvYaml,
        "xml" => ExportFormat::OpencvXml,
        "npz" => ExportFormat::Npz,
        _ => bail!("{}: end the name in .yml or .xml for OpenCV, or in .npz for NumPy", path.display()),
    };
    let mut file = PrivateFile::create(path)?;
    let _spinner = session.out.spinner("Exporting");
    let request = proto::ExportModelRequest { collection: session.collection(), format: format.into() };
    let mut pieces = retry(async || session.client.models().export_model(request.clone()).await).await?;
    let mut notes = Vec::new();
    while let Some(piece) = pieces.message().await? {
        file.write(&piece.data)?;
        notes.extend(piece.notes);
    }
    file.publish_durably()?;
    let record = json!({ "file": path.to_string_lossy(), "notes": notes });
    session.out.result(record, format_args!("Wrote {}.", path.display()))?;
    session.out.notes(notes);
    Ok(())
}

async fn import(path: &Path, size: Option<Size>, session: &Session) -> Result<proto::ImportModelResponse> {
    let file = tokio::fs::File::open(path).await?;
    let length = file.metadata().await?.len();
    ensure!(
        length <= MODEL_FILE_BYTES as u64,
        "the file has {length} bytes, and the limit is {MODEL_FILE_BYTES}"
    );
    let Size { width, height } = match size {
        Some(size) => size,
        None => chip_size(session).await?,
    };
    let first =
        proto::ImportModelRequest { collection: session.collection(), width, height, data: Bytes::new() };

    // A failed read must cancel the call: ending the stream would pass for the end of the file.
    let (failed, failure) = tokio::sync::oneshot::channel();
    let pieces = async_stream::stream! {
        yield first;
        let mut pieces = ReaderStream::with_capacity(file, PIECE_BYTES);
        while let Some(piece) = pieces.next().await {
            match piece {
                Ok(data) => yield proto::ImportModelRequest { data, ..Default::default() },
                Err(error) => {
                    _ = failed.send(error);
                    return std::future::pending().await;
                }
            }
        }
    };
    let _spinner = session.out.spinner("Importing");
    let mut models = session.client.models();
    tokio::select! {
        Ok(error) = failure => Err(error).context("cannot read the file"),
        response = models.import_model(pieces) => Ok(response?.into_inner()),
    }
}

async fn chip_size(session: &Session) -> Result<Size> {
    let collection = collections::find(session).await?;
    let layout = collection.and_then(|collection| collection.layout);
    let layout =
        layout.context("OpenCV does not store the size of a model's pictures; give it with --size WxH")?;
    Ok(Size::new(layout.width, layout.height))
}
