//! Accuracy on the research face sets, through a daemon with default settings that is never told to train.
//!
//! Each test prints its figures as rows of the tables in `docs/accuracy.md`, behind the table's name;
//! `benches/accuracy/run` puts them together. Targets are in per cent.

mod opencv;
mod trial;
mod visits;

use std::{env, ops::RangeInclusive};

use eigenfaced::proto::{Decision, Settings, settings::Strictness};

use self::trial::{Score, Share, Split, Trial, outsiders};
use crate::{images::files, support::train};

/// A small gallery leaves nearly a whole set as strangers, so each draw samples this many probes of a kind.
const PROBES: usize = 150;
const FEW_PEOPLE: [usize; 6] = [1, 2, 3, 5, 8, 12];

/// The seeds of the choices of who is known: 20, or 5 in CI, unless `EIGENFACED_TEST_DRAWS` says otherwise.
fn draws() -> RangeInclusive<u64> {
    let usual = if env::var_os("CI").is_some() { 5 } else { 20 };
    1..=env::var("EIGENFACED_TEST_DRAWS").map_or(usual, |count| count.parse().unwrap())
}

/// Gathers the misses, so that one of them hides no other figure.
#[derive(Default)]
struct Targets(Vec<String>);

impl Targets {
    fn at_least(&mut self, what: &str, measured: Share, target: f64) {
        self.check(measured.0 >= target, format!("{what} is {measured:.2}, and must be at least {target}"));
    }

    fn at_most(&mut self, what: &str, measured: Share, target: f64) {
        self.check(measured.0 <= target, format!("{what} is {measured:.2}, and must be at most {target}"));
    }

    fn check(&mut self, met: bool, miss: String) {
        self.0.extend((!met).then_some(miss));
    }

    fn assert_met(self) {
        assert!(self.0.is_empty(), "{}", self.0.join("\n"));
    }
}

async fn on_the_standard_split(set: &str, rank1: f64, tpir_at_1_percent: f64) {
    let (trial, split, mut targets) = (Trial::start().await, Split::standard(set, None), Targets::default());
    let ours = trial.run(&split).await;
    targets.at_least("rank-1", ours.rank1, rank1);
    targets.at_least("TPIR at 1% FPIR", ours.tpir_at_1_percent, tpir_at_1_percent);
    let mut row = format!("split | `{set}` | **{} / {}** |", ours.rank1, ours.tpir_at_1_percent);
    for theirs in opencv::scores(&trial, &split).await {
        row += &format!(" {} / {} |", theirs.rank1, theirs.tpir_at_1_percent);
    }
    println!("{row}");
    if is_photos(set) {
        let matched = Share::decided(&trial.answers(&outsiders()).await, Decision::Match);
        println!("other | `{set}`: the 1,000 `strangers` that are matched | {matched} |");
        targets.at_most("the share of `strangers` matched", matched, 1.5);
    }
    targets.assert_met();
}

fn is_photos(set: &str) -> bool {
    ["gt", "lfw"].contains(&set)
}

/// Means over the draws. Under photos, each draw also meets its part of the 1,000 `strangers`.
async fn over_draws(set: &str, targets: &mut Targets, split: impl Fn(u64) -> Split) -> (Score, String) {
    let (trial, mut scores, mut answers) = (Trial::start().await, Vec::new(), Vec::new());
    let outsiders = if is_photos(set) { outsiders() } else { Vec::new() };
    let mut parts = outsiders.chunks(1_000_usize.div_ceil(draws().count()));
    for seed in draws() {
        scores.push(trial.run(&split(seed)).await);
        answers.extend(trial.answers(parts.next().unwrap_or_default()).await);
    }
    let (score, gallery) =
        (Score::mean(&scores), format!("with {} pictures enrolled", split(1).gallery.len()));
    targets.at_most(&format!("FPIR {gallery}"), score.fpir, 2.0);
    let mut cells = format!("{} | {} | {:.2} |", score.rank1, score.tpir, score.fpir);
    if is_photos(set) {
        let matched = Share::decided(&answers, Decision::Match);
        targets.at_most(&format!("the share of `strangers` matched {gallery}"), matched, 1.5);
        cells += &format!(" {matched}");
    }
    (score, cells + " |")
}

async fn at_the_default_threshold(set: &str, tpir: f64) {
    let mut targets = Targets::default();
    let (score, cells) = over_draws(set, &mut targets, |seed| Split::standard(set, Some(seed))).await;
    println!("default | `{set}` | {cells}");
    targets.at_least("TPIR", score.tpir, tpir);
    targets.assert_met();
}

/// Each gallery is its number of people, and the least rank-1 and TPIR.
async fn in_small_galleries(
    set: &str,
    pictures: usize,
    galleries: impl IntoIterator<Item = (usize, f64, f64)>,
) {
    let mut targets = Targets::default();
    for (people, rank1, tpir) in galleries {
        let split = |seed| Split::new(set, people, pictures, Some(seed)).sampled(PROBES, seed);
        let (score, cells) = over_draws(set, &mut targets, split).await;
        println!("small | `{set}` | {pictures} | {people} | {cells}");
        targets.at_least(&format!("rank-1 for {people} people"), score.rank1, rank1);
        targets.at_least(&format!("TPIR for {people} people"), score.tpir, tpir);
    }
    targets.assert_met();
}

/// Only strangers are held to a target.
fn few_people() -> impl Iterator<Item = (usize, f64, f64)> {
    FEW_PEOPLE.into_iter().map(|people| (people, 0.0, 0.0))
}

macro_rules! tests {
    ($needs:literal: $($name:ident => $body:expr,)*) => {$(
        #[tokio::test]
        #[ignore = $needs]
        async fn $name() {
            $body.await;
        }
    )*};
}

tests! {
    "needs EIGENFACED_TEST_DATA, and OpenCV in EIGENFACED_TEST_PYTHON":
    orl_on_the_standard_split => on_the_standard_split("orl", 99.0, 88.0),
    yaleb_on_the_standard_split => on_the_standard_split("yaleb", 99.5, 97.0),
    gt_on_the_standard_split => on_the_standard_split("gt", 96.0, 72.0),
    lfw_on_the_standard_split => on_the_standard_split("lfw", 80.0, 45.0),
}

tests! {
    "needs EIGENFACED_TEST_DATA":
    orl_at_the_default_threshold => at_the_default_threshold("orl", 83.0),
    yaleb_at_the_default_threshold => at_the_default_threshold("yaleb", 83.0),
    gt_at_the_default_threshold => at_the_default_threshold("gt", 55.0),
    lfw_at_the_default_threshold => at_the_default_threshold("lfw", 27.0),
    orl_with_few_people =>
        in_small_galleries("orl", 5, FEW_PEOPLE.map(|people| (people, 0.0, if people == 1 { 60.0 } else { 65.0 }))),
    yaleb_with_few_people => in_small_galleries("yaleb", 5, few_people()),
    gt_with_few_people => in_small_galleries("gt", 5, [2, 3, 5].map(|people| (people, 0.0, 30.0))),
    orl_with_one_picture_each => in_small_galleries("orl", 1, few_people().chain([(30, 85.0, 40.0)])),
    yaleb_with_one_picture_each => in_small_galleries("yaleb", 1, few_people()),
    gt_with_one_picture_each => in_small_galleries("gt", 1, [(18, 0.0, 20.0)]),
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn enrolling_one_picture_per_call_ends_within_two_points_of_enrolling_at_once() {
    let (trial, split, mut targets) =
        (Trial::start().await, Split::standard("orl", None), Targets::default());
    let figures = |it: Score| [it.rank1, it.tpir_at_1_percent, it.tpir, it.fpir];
    let at_once = figures(trial.run(&split).await);
    trial.enrol(&split.gallery, 1).await;
    let singly = figures(trial.score(&split).await);
    let names = ["rank-1", "TPIR at 1% FPIR", "TPIR", "FPIR"];
    for (name, (at_once, singly)) in names.into_iter().zip(at_once.into_iter().zip(singly)) {
        println!("other | `orl`: {name}, enrolled at once / one picture per call | {at_once} / {singly} |");
        targets.at_most(&format!("the difference in {name}"), Share((at_once.0 - singly.0).abs()), 2.0);
    }
    targets.assert_met();
}

#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn other_pictures_are_not_a_face_and_real_probes_are() {
    let (trial, split, mut targets) =
        (Trial::start().await, Split::standard("orl", None), Targets::default());
    trial.enrol(&split.gallery, usize::MAX).await;
    let mut samples = Vec::new();
    for file in [files("inputs/jpeg"), files("inputs/pngsuite")].concat() {
        samples.extend(Some(trial.answer(&file).await).filter(|answer| answer.nearest.is_some()));
    }
    let faces = trial.answers(&[split.known, split.strangers].concat()).await;
    let [caught, wronged] = [&samples, &faces].map(|answers| Share::decided(answers, Decision::NotAFace));
    println!(
        "other | `orl`: {} JPEG and PNG format samples that are `not_a_face` | {caught} |",
        samples.len()
    );
    println!("other | `orl`: real probes that are `not_a_face` | {wronged} |");
    targets.at_most("the share of samples matched", Share::decided(&samples, Decision::Match), 0.0);
    targets.at_least("the share of samples that are not a face", caught, 90.0);
    targets.at_most("the share of real probes that are not a face", wronged, 1.0);
    targets.assert_met();
}

/// Ten times the people need a tenth of the chance per comparison, so a lower rate shows what they would cost.
#[tokio::test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
async fn strangers_stay_out_as_a_gallery_grows() {
    let (trial, mut targets) = (Trial::start().await, Targets::default());
    for (others, rates) in [(0, &[0.01][..]), (200, &[0.01]), (1_000, &[0.01, 0.001, 0.000_1])] {
        let mut split = Split::standard("lfw", None);
        split.gallery.extend(outsiders().into_iter().take(others));
        trial.enrol(&split.gallery, 500).await;
        for &rate in rates {
            let strictness = Some(Strictness::FalseMatchRate(rate));
            let people =
                train(&trial.client, "", Settings { strictness, ..Settings::default() }).await.people;
            let Score { rank1, tpir, fpir, .. } = trial.score(&split).await;
            println!("growth | {people} | {}% | {rank1} | {tpir} | {fpir:.2} |", 100.0 * rate);
            targets.at_most(&format!("FPIR for {people} people"), fpir, 2.0);
        }
    }
    targets.assert_met();
}
