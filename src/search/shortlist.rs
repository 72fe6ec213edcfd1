//! The nearest people seen so far.

use super::Hit;

#[derive(Clone)]
pub struct Shortlist {
    top: usize,
    /// The best hits, and those offered since the last `settle`.
    hits: Vec<Hit>,
    reach: f32,
}

impl Shortlist {
    pub fn new(top: usize) -> Shortlist {
        Shortlist { top, hits: Vec::new(), reach: f32::INFINITY }
    }

    /// No face that is further away than this can be in the answer.
    pub fn reach(&self) -> f32 {
        self.reach
    }

    pub fn offer(&mut self, hit: Hit) {
        if hit.distance > self.reach {
            return;
        }
        self.hits.push(hit);
        if self.hits.len() / 2 >= self.top {
            self.settle();
        }
    }

    pub fn merge(mut self, other: Shortlist) -> Shortlist {
        self.hits.extend(other.hits);
        self
    }

    pub fn finish(mut self) -> Vec<Hit> {
        self.settle();
        self.hits
    }

    /// Keeps each person's nearest face, and of those the nearest `top`, in order.
    fn settle(&mut self) {
        // Distances are not negative, so their bits sort as they do, with any NaN last.
        let rank = |hit: &Hit| (hit.distance.to_bits(), hit.face);
        self.hits.sort_unstable_by_key(|hit| (hit.person, rank(hit)));
        self.hits.dedup_by_key(|hit| hit.person);
        self.hits.sort_unstable_by_key(rank);
        self.hits.truncate(self.top);
        if self.hits.len() == self.top {
            self.reach = self.hits.last().map_or(0.0, |last| last.distance);
        }
    }
}
