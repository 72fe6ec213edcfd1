//! Which chips to work on, when there are too many or some cannot be trusted.

use std::collections::{HashMap, HashSet};

/// A person is never cut to fewer chips than this: people are left out instead.
const MIN_EACH: usize = 10;

/// Some of a list of labelled chips, in their order.
pub(super) struct Sample {
    /// Places in the list.
    pub chips: Vec<usize>,
    /// The person on each, numbered from 0 in order of first appearance.
    pub people: Vec<usize>,
}

impl Sample {
    /// At most `limit` chips: the first of each person's, for as many of the first people as there is room for.
    pub fn draw(people: &[usize], limit: usize) -> Self {
        let groups = groups(&Self::of(0..people.len(), people).people);
        let total = |each: usize| groups.iter().map(|group| group.len().min(each)).sum::<usize>();
        let caps: Vec<usize> = (MIN_EACH..limit).collect();
        let each = MIN_EACH + caps.partition_point(|&each| total(each + 1) <= limit);
        let mut chips: Vec<usize> =
            groups.iter().flat_map(|group| group.iter().take(each)).take(limit).copied().collect();
        chips.sort_unstable();
        Self::of(chips, people)
    }

    /// This sample's chips but those at the places `dropped`, as places in this sample.
    pub fn without(&self, dropped: impl IntoIterator<Item = usize>) -> Self {
        let dropped: HashSet<usize> = dropped.into_iter().collect();
        Self::of((0..self.chips.len()).filter(|chip| !dropped.contains(chip)), &self.people)
    }

    pub fn of(chips: impl IntoIterator<Item = usize>, people: &[usize]) -> Self {
        let chips: Vec<usize> = chips.into_iter().collect();
        let mut numbers = HashMap::new();
        let number = |&chip: &usize| {
            let next = numbers.len();
            *numbers.entry(people[chip]).or_insert(next)
        };
        Self { people: chips.iter().map(number).collect(), chips }
    }

    pub fn pick<T: Copy>(&self, all: &[T]) -> Vec<T> {
        self.chips.iter().map(|&chip| all[chip]).collect()
    }
}

/// How many people there are, if they are numbered from 0 without gaps.
pub(super) fn headcount(people: &[usize]) -> usize {
    people.iter().max().map_or(0, |last| last + 1)
}

/// For each person, the places of their chips.
pub(super) fn groups(people: &[usize]) -> Vec<Vec<usize>> {
    let mut groups = vec![Vec::new(); headcount(people)];
    for (chip, &person) in people.iter().enumerate() {
        groups[person].push(chip);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(people: &[usize], limit: usize) -> Vec<usize> {
        groups(&Sample::draw(people, limit).people).iter().map(Vec::len).collect()
    }

    #[test]
    fn chips_within_the_limit_are_all_kept() {
        let people: Vec<usize> = [7; 97].into_iter().chain([3, 7, 9]).collect();
        assert_eq!(sizes(&people, 100), [98, 1, 1]);
    }

    #[test]
    fn one_person_with_many_chips_does_not_crowd_out_the_rest() {
        let people: Vec<usize> = [0; 500].into_iter().chain((0..20).map(|chip| 1 + chip % 4)).collect();
        assert_eq!(sizes(&people, 100), [80, 5, 5, 5, 5]);
    }

    #[test]
    fn a_crowd_is_sampled_by_whole_people() {
        let people: Vec<usize> = (0..1000).map(|chip| chip % 200).collect();
        assert_eq!(sizes(&people, 100), [5; 20]);
    }
}
