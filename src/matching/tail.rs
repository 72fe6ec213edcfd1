//! The chance that a stranger comes within some distance, in one comparison.
//!
//! Where enough comparisons were seen, it is their share. Nearer than that, it falls as a power of the
//! distance, as the volume of a ball does. The power is Hill's estimate. A sample may hold no look-alikes
//! though the world does, so the power is taken as uncertain, and the chance is averaged over its values.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

/// The power is fitted to the nearest of the pairs of people: this share, within these bounds.
const NEAREST_SHARE: f64 = 0.12;
const NEAREST_PAIRS: (usize, usize) = (10, 100);
/// An estimated power is trusted as if from this many independent observations: to about a quarter.
const EVIDENCE: f64 = 15.0;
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
    is_estimate: bool,
}

impl Tail {
    pub fn known(knots: &[(f64, f64)], power: f64) -> Self {
        Self { knots: knots.to_vec(), power, is_estimate: false }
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
        let pairs = pairs.min(firsts.len() / 2);
        let nearer = distances.partition_point(|&distance| distance < firsts[pairs].distance);
        let distance = |rank: usize| f64::from(distances[rank]).max(TINY);
        let depth: f64 = (0..nearer).map(|rank| (distance(nearer) / distance(rank)).ln()).sum();

        let last = distances.len() - 1;
        let next = |&rank: &usize| (rank < last).then(|| rank + 1 + (rank / 4).min((last - rank) / 4));
        let knot = |rank: usize| (distance(rank), (rank + 1) as f64 / distances.len() as f64);
        let knots = std::iter::successors(Some(nearer), next).map(knot).collect();
        Self { knots, power: (nearer as f64 / depth.max(TINY)).max(1.0), is_estimate: true }
    }

    /// Never falls as the distance grows.
    pub fn chance(&self, distance: f64) -> f64 {
        let above = self.knots.partition_point(|knot| knot.0 < distance);
        let Some(&(far, high)) = self.knots.get(above) else { return 1.0 };
        let Some(&(near, low)) = self.knots[..above].last() else {
            let depth = self.power * (far / distance.abs()).ln();
            return high
                * if self.is_estimate { (1.0 + depth / EVIDENCE).powf(-EVIDENCE) } else { (-depth).exp() };
        };
        low * (high / low).powf((distance - near) / (far - near))
    }

    /// No stranger is expected further away than this.
    pub fn furthest(&self) -> f64 {
        self.knots.last().map_or(0.0, |knot| knot.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every pair of `people` once, at distances whose chance is exactly `distance⁸`.
    fn comparisons(people: u32, seed: u64) -> Vec<Comparison> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let pairs = (0..people).flat_map(|high| (0..high).map(move |low| [low, high]));
        pairs.map(|pair| Comparison { distance: rng.f32().powf(1.0 / 8.0), pair }).collect()
    }

    #[test]
    fn chances_follow_the_law_that_made_the_distances_and_err_high_beyond_them() {
        let tails: Vec<Tail> = (0..40).map(|seed| Tail::estimate(comparisons(60, seed), 6)).collect();
        for (chance, most) in [(0.9, 1.05), (0.3, 1.1), (1e-2, 1.5), (1e-4, 6.0)] {
            let estimates = tails.iter().map(|tail| tail.chance(f64::powf(chance, 1.0 / 8.0)));
            let ratio = estimates.sum::<f64>() / tails.len() as f64 / chance;
            assert!((0.95..most).contains(&ratio), "{ratio} times the chance of {chance}");
        }
    }

    #[test]
    fn the_chance_rises_from_0_to_1_even_if_distances_tie() {
        let tied =
            |distance| comparisons(6, 0).into_iter().map(|each| Comparison { distance, ..each }).collect();
        for comparisons in [comparisons(2, 1), comparisons(30, 2), tied(0.0), tied(0.5)] {
            let tail = Tail::estimate(comparisons, 3);
            let chances: Vec<f64> = (0..=1010).map(|step| tail.chance(f64::from(step) / 1000.0)).collect();
            assert!(chances.is_sorted() && chances[0] == 0.0 && chances[1010] == 1.0);
        }
    }

    #[test]
    fn one_person_under_two_names_is_left_out() {
        let mut with_double = comparisons(30, 3);
        let clean = Tail::estimate(with_double.clone(), 3);
        with_double.extend([Comparison { distance: 0.01, pair: [0, 30] }; 10]);
        assert_eq!(Tail::estimate(with_double, 3).chance(0.4), clean.chance(0.4));
    }
}
