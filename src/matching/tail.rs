//! The chance that a stranger comes within some distance, in one comparison.
//!
//! Where enough comparisons were seen, it is their share. Nearer than that, it falls as a power of the
//! distance, as the volume of a ball does. The power is Hill's estimate, and its uncertainty is averaged
//! over, so that the fewer pairs of people were seen, the slower the chance falls.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

/// The power is fitted to the nearest of the pairs of people: this share, within these bounds.
const NEAREST_SHARE: f64 = 0.25;
const NEAREST_PAIRS: (usize, usize) = (3, 60);
/// Two names are taken for one person if strangers would come so near in fewer galleries than this.
const IMPLAUSIBLE: f64 = 0.01;
const TINY: f64 = 1e-9;

/// One face against another person's nearest.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    pub distance: f32,
    /// The two people, in rising order.
    pub pair: [u32; 2],
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tail {
    /// Distances and their chances, both rising, up to a chance of 1.
    knots: Vec<(f64, f64)>,
    power: f64,
    /// How many independent observations the power rests on, unless it is given.
    evidence: Option<f64>,
}

impl Tail {
    pub fn known(knots: &[(f64, f64)], power: f64) -> Self {
        Self { knots: knots.to_vec(), power, evidence: None }
    }

    /// Takes at least one comparison. Up to `doubles` pairs are left out if they are too near to be
    /// two people, since one person under two names says nothing about strangers.
    pub fn estimate(mut comparisons: Vec<Comparison>, doubles: usize) -> Self {
        comparisons.sort_unstable_by(|a, b| a.distance.total_cmp(&b.distance).then(a.pair.cmp(&b.pair)));
        let mut seen = HashSet::new();
        let firsts: Vec<Comparison> =
            comparisons.iter().filter(|each| seen.insert(each.pair)).copied().collect();
        let fit_without = |dropped: &[Comparison]| {
            let pairs: HashSet<_> = dropped.iter().map(|each| each.pair).collect();
            let kept = comparisons.iter().filter(|each| !pairs.contains(&each.pair));
            Self::fit(&kept.map(|each| each.distance).collect::<Vec<_>>(), &firsts[dropped.len()..])
        };
        let doubted = &firsts[..doubles.min(firsts.len() / 10)];
        let rest = fit_without(doubted);
        let is_double =
            |each: &Comparison| rest.chance(each.distance.into()) * (comparisons.len() as f64) < IMPLAUSIBLE;
        fit_without(&doubted[..doubted.partition_point(is_double)])
    }

    /// Takes all the distances, and each pair's nearest; both in rising order.
    fn fit(distances: &[f32], firsts: &[Comparison]) -> Self {
        let pairs = ((firsts.len() as f64 * NEAREST_SHARE) as usize).clamp(NEAREST_PAIRS.0, NEAREST_PAIRS.1);
        let pairs = pairs.min(firsts.len() - 1);
        let nearer = distances.partition_point(|&distance| distance < firsts[pairs].distance);
        let distance = |rank: usize| f64::from(distances[rank]).max(TINY);
        let depth: f64 = (0..nearer).map(|rank| (distance(nearer) / distance(rank)).ln()).sum();

        let last = distances.len() - 1;
        let next = |&rank: &usize| (rank < last).then(|| rank + 1 + (rank / 4).min((last - rank) / 4));
        let knot = |rank: usize| (distance(rank), (rank + 1) as f64 / distances.len() as f64);
        let knots = std::iter::successors(Some(nearer), next).map(knot).collect();
        Self { knots, power: (nearer as f64 / depth.max(TINY)).max(1.0), evidence: Some(pairs.max(1) as f64) }
    }

    /// Never falls as the distance grows.
    pub fn chance(&self, distance: f64) -> f64 {
        let above = self.knots.partition_point(|knot| knot.0 < distance);
        let Some(&(far, high)) = self.knots.get(above) else { return 1.0 };
        let Some(&(near, low)) = self.knots[..above].last() else {
            let depth = self.power * (far / distance.max(0.0)).ln();
            return high * self.evidence.map_or((-depth).exp(), |count| (1.0 + depth / count).powf(-count));
        };
        low * (high / low).powf((distance - near) / (far - near))
    }

    /// No stranger is expected further away than this.
    pub fn furthest(&self) -> f64 {
        self.knots.last().map_or(0.0, |knot| knot.0)
    }
}
