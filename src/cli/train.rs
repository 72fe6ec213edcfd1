//! `train`. The daemon keeps a collection's last settings, so only the flags that were given are sent.

use anyhow::{Result, bail};

use super::model;
use super::session::Session;
use super::values::Word;
use crate::proto::settings::{Keep, Strictness};
use crate::proto::train_response::Event;
use crate::proto::{Matcher, Settings, Standardize, TrainRequest};

const STEPS: usize = 1_000;

#[derive(clap::Args)]
#[command(
    after_help = "A setting that is not given stays as it was. The daemon retrains by itself with the same ones."
)]
pub struct Train {
    /// Keep this many eigenfaces [at first: up to 256]
    #[arg(short = 'k', long, value_name = "K", group = "keep")]
    components: Option<u32>,
    /// Keep the fewest eigenfaces that lose at most this share of the variance, such as 0.05
    #[arg(long, value_name = "X", group = "keep")]
    max_loss: Option<f64>,
    /// Keep the fewest eigenfaces that hold at least this share of the variance, such as 0.95
    #[arg(long, value_name = "X", group = "keep")]
    variance: Option<f64>,
    /// Compare the eigenface weights themselves, or features that ignore lighting [at first: robust]
    #[arg(long, value_parser = Matcher::parser())]
    matcher: Option<i32>,
    /// Scale each image, or each pixel, to unit variance [at first: none]
    #[arg(long, value_parser = Standardize::parser())]
    standardize: Option<i32>,
    /// Subtract the mean face, as at first
    #[arg(long, conflicts_with = "no_center")]
    center: bool,
    /// Do not subtract the mean face
    #[arg(long)]
    no_center: bool,
    /// Match below this fixed distance
    #[arg(long, value_name = "T", group = "strictness")]
    threshold: Option<f32>,
    /// Choose the threshold so that this share of strangers is matched to somebody [at first: 0.01]
    #[arg(long, value_name = "R", group = "strictness")]
    false_match_rate: Option<f64>,
    /// Start from the default settings in place of the last ones
    #[arg(long)]
    reset: bool,
}

impl Train {
    pub async fn run(self, session: &Session) -> Result<()> {
        let keep = self.components.map(Keep::Components).or(self.max_loss.map(Keep::MaxLoss));
        let threshold = self.threshold.map(Strictness::Threshold);
        let settings = Settings {
            keep: keep.or(self.variance.map(Keep::Variance)),
            matcher: self.matcher.unwrap_or_default(),
            standardize: self.standardize.unwrap_or_default(),
            center: (self.center || self.no_center).then_some(self.center),
            strictness: threshold.or(self.false_match_rate.map(Strictness::FalseMatchRate)),
        };
        let request =
            TrainRequest { collection: session.collection(), settings: Some(settings), reset: self.reset };
        let bar = session.out.progress("Training", STEPS);
        let mut events = session.client.models().train(request).await?.into_inner();
        while let Some(response) = events.message().await? {
            match response.event {
                Some(Event::Progress(progress)) => {
                    bar.set_position((progress.fraction * STEPS as f32) as u64);
                    bar.set_message(super::output::escape(&progress.stage));
                }
                Some(Event::Result(result)) => {
                    drop(bar);
                    return model::print(&result.model.unwrap_or_default(), &result.notes, &session.out);
                }
                None => {}
            }
        }
        bail!("the daemon ended the training without a result")
    }
}
