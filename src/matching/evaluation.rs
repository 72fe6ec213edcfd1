//! How well both matchers work on some labelled chips.
//!
//! Each round enrols half the pictures, five at most, of three quarters of the people. It trains as the
//! daemon does by default, and identifies every other picture. The other people, and all who have one
//! picture, play strangers. The first round takes the people in their order, and later ones shuffle them.
//! Counts are summed over the rounds. The same input gives the same result.

use std::collections::BTreeMap;

use super::classic::pixels;
use super::sample::{Sample, groups};
use super::{DEFAULT_FALSE_MATCH_RATE, GallerySize, Kind, MatchError, Source, train};
use crate::eigen::{self, Eigenfaces, Settings};
use crate::search::{Index, distance};
use crate::vision::{Framing, Picture};

/// The most pictures that are used.
pub const MAX_PICTURES: usize = 4000;
const MAX_ENROLLED: usize = 5;
const MAX_ROUNDS: usize = 10;
/// The false-positive rate at which matchers are compared.
const COMPARED_FPIR: f64 = 0.01;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EvaluationError {
    #[error("evaluation needs at least 2 people, to have a stranger, but there are {0}")]
    TooFewPeople(usize),
    #[error(
        "evaluation needs people with at least 2 pictures, one to enrol and one to identify, but each has 1"
    )]
    TooFewPictures,
    #[error(transparent)]
    Training(#[from] MatchError),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    /// The people and the pictures that were used.
    pub people: usize,
    pub pictures: usize,
    /// How many of the people are enrolled in a round. The rest are strangers.
    pub known: usize,
    pub rounds: usize,
    /// `robust`, then `classic`.
    pub scores: Vec<Score>,
}

/// One matcher's results. A probe that is taken for no face is matched to nobody.
#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    pub kind: Kind,
    /// Known people's probes whose nearest person is right.
    pub rank1: Share,
    /// At each round's own default threshold; the distance given is their mean.
    pub at_default: Point,
    /// Where the default threshold came from.
    pub source: Source,
    /// At the largest threshold that matches at most 1% of the strangers' probes.
    pub at_one_percent: Point,
    /// The most frequent first.
    pub confusions: Vec<Confusion>,
    /// From each known probe to its own person, rising.
    pub genuine: Vec<f32>,
    /// From each stranger's probe to the nearest person, rising.
    pub strangers: Vec<f32>,
    /// The trade-off, by rising threshold: a point just short of each stranger, and one past every probe.
    pub curve: Vec<Point>,
}

/// What a threshold gives.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub threshold: f32,
    /// Known people's probes that are matched to the right person.
    pub tpir: Share,
    /// Strangers' probes that are matched to anybody.
    pub fpir: Share,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub count: usize,
    pub of: usize,
}

impl Share {
    /// From 0 to 1.
    pub fn rate(self) -> f64 {
        self.count as f64 / self.of.max(1) as f64
    }
}

/// `person` was enrolled but nearest to `taken_for`, or was a stranger and was matched to them.
/// Both are the caller's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Confusion {
    pub person: usize,
    pub taken_for: usize,
    pub count: usize,
}

/// The places of the pictures that [`evaluate`] would use, so that a caller need read no others.
pub fn sample(people: &[usize]) -> Vec<usize> {
    Sample::draw(people, MAX_PICTURES).chips
}

/// `people[i]` numbers the person on `chips[i]`, and the chips are of one size and colour.
/// `progress` is told the steps that are done and their total.
pub fn evaluate(
    chips: &[&Picture],
    people: &[usize],
    framing: Framing,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<Evaluation, EvaluationError> {
    if chips.len() != people.len() {
        return Err(MatchError::Labels { chips: chips.len(), people: people.len() }.into());
    }
    let sample = Sample::draw(people, MAX_PICTURES);
    let (chips, people, groups) = (sample.pick(chips), sample.pick(people), groups(&sample.people));
    let mut eligible: Vec<&[usize]> =
        groups.iter().map(Vec::as_slice).filter(|group| group.len() > 1).collect();
    if groups.len() < 2 {
        return Err(EvaluationError::TooFewPeople(groups.len()));
    } else if eligible.is_empty() {
        return Err(EvaluationError::TooFewPictures);
    }
    let known = (groups.len() * 3 / 4).min(eligible.len());
    let rounds = (MAX_PICTURES / chips.len()).clamp(1, MAX_ROUNDS);

    let mut tallies = [Kind::Robust, Kind::Classic].map(Tally::new);
    let (mut rng, steps) = (fastrand::Rng::with_seed(0), rounds * tallies.len());
    progress(0, steps);
    for round in 0..rounds {
        let enrolled =
            eligible[..known].iter().flat_map(|group| &group[..group.len().div_ceil(2).min(MAX_ENROLLED)]);
        let gallery = Sample::of(enrolled.copied(), &people);
        let eigenfaces = eigen::fit(&pixels(&gallery.pick(&chips)), &Settings::default(), &|| false);
        let eigenfaces = eigenfaces.map_err(MatchError::from)?;
        for (step, tally) in (2 * round + 1..).zip(&mut tallies) {
            tally.play(&chips, &people, &gallery, framing, &eigenfaces)?;
            progress(step, steps);
        }
        rng.shuffle(&mut eligible);
    }
    let scores = tallies.into_iter().map(Tally::score).collect();
    Ok(Evaluation { people: groups.len(), pictures: chips.len(), known, rounds, scores })
}

/// What became of one probe.
struct Outcome {
    person: usize,
    nearest: usize,
    distance: f32,
    /// The distance to its own person, unless that is a stranger.
    own: Option<f32>,
    is_face: bool,
    matched: bool,
}

struct Tally {
    kind: Kind,
    source: Source,
    thresholds: Vec<f32>,
    outcomes: Vec<Outcome>,
}

impl Tally {
    fn new(kind: Kind) -> Self {
        Self { kind, source: Source::None, thresholds: Vec::new(), outcomes: Vec::new() }
    }

    fn play(
        &mut self,
        chips: &[&Picture],
        people: &[usize],
        gallery: &Sample,
        framing: Framing,
        eigenfaces: &Eigenfaces,
    ) -> Result<(), MatchError> {
        let matcher =
            train(self.kind, &gallery.pick(chips), &gallery.people, framing, eigenfaces, &|| false)?;
        let probes = matcher.probes(chips, eigenfaces);
        let (mut index, mut enrolled) = (Index::new(matcher.width()), BTreeMap::<usize, Vec<usize>>::new());
        for &chip in &gallery.chips {
            index.insert(chip as u128, people[chip] as u128, &probes[chip].template);
            enrolled.entry(people[chip]).or_default().push(chip);
        }
        let size = GallerySize { people: enrolled.len(), faces: index.len() };
        let threshold = matcher.threshold(DEFAULT_FALSE_MATCH_RATE, size);

        let others = (0..chips.len()).filter(|&chip| index.template(chip as u128).is_none());
        let (others, queries): (Vec<_>, Vec<_>) =
            others.map(|chip| (chip, &probes[chip].template[..])).unzip();
        for (chip, hits) in others.into_iter().zip(index.nearest_all(&queries, 1)) {
            let (probe, hit) = (&probes[chip], hits[0]);
            let own = enrolled.get(&people[chip]).into_iter().flatten();
            self.outcomes.push(Outcome {
                person: people[chip],
                nearest: hit.person as usize,
                distance: hit.distance,
                own: own.map(|&face| distance(&probe.template, &probes[face].template)).reduce(f32::min),
                is_face: probe.is_face,
                matched: probe.is_face && hit.distance < threshold.value,
            });
        }
        self.source = threshold.source;
        self.thresholds.push(threshold.value);
        Ok(())
    }

    fn score(mut self) -> Score {
        self.outcomes.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        let (known, strangers): (Vec<_>, Vec<_>) =
            self.outcomes.iter().partition(|outcome| outcome.own.is_some());
        let right: Vec<_> =
            known.iter().copied().filter(|outcome| outcome.nearest == outcome.person).collect();
        let point = |threshold, [right, wrong]: [usize; 2]| Point {
            threshold,
            tpir: Share { count: right, of: known.len() },
            fpir: Share { count: wrong, of: strangers.len() },
        };

        let matchable = [&right, &strangers].map(|outcomes| {
            outcomes
                .iter()
                .filter(|outcome| outcome.is_face)
                .map(|outcome| outcome.distance)
                .collect::<Vec<_>>()
        });
        let below =
            |threshold| matchable.each_ref().map(|sorted| sorted.partition_point(|&each| each < threshold));
        let past_all = self.outcomes.last().map(|outcome| outcome.distance.next_up());
        let thresholds = matchable[1].iter().copied().chain(past_all);
        let curve: Vec<Point> = thresholds.map(|threshold| point(threshold, below(threshold))).collect();

        let matched =
            [&right, &strangers].map(|outcomes| outcomes.iter().filter(|outcome| outcome.matched).count());
        let mut genuine: Vec<f32> = known.iter().filter_map(|outcome| outcome.own).collect();
        genuine.sort_by(f32::total_cmp);
        Score {
            kind: self.kind,
            rank1: Share { count: right.len(), of: known.len() },
            at_default: point(self.thresholds.iter().sum::<f32>() / self.thresholds.len() as f32, matched),
            source: self.source,
            at_one_percent: curve
                .iter()
                .rfind(|point| point.fpir.rate() <= COMPARED_FPIR)
                .copied()
                .unwrap_or_default(),
            confusions: confusions(&self.outcomes),
            genuine,
            strangers: strangers.iter().map(|outcome| outcome.distance).collect(),
            curve,
        }
    }
}

fn confusions(outcomes: &[Outcome]) -> Vec<Confusion> {
    let mut counts = BTreeMap::new();
    for outcome in outcomes {
        if outcome.nearest != outcome.person && (outcome.own.is_some() || outcome.matched) {
            *counts.entry((outcome.person, outcome.nearest)).or_insert(0) += 1;
        }
    }
    let confusion = |((person, taken_for), count)| Confusion { person, taken_for, count };
    let mut confusions: Vec<Confusion> = counts.into_iter().map(confusion).collect();
    confusions.sort_by_key(|confusion| std::cmp::Reverse(confusion.count));
    confusions
}
