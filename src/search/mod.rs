//! Exact nearest-neighbour search over templates, by Euclidean distance.
//!
//! A scan is bound by memory, so it reads 8-bit codes of the templates (`codes`). They give a
//! lower bound on each distance, and only faces that might make the shortlist (`shortlist`) are
//! measured in full. The answer is always that of measuring every face.

mod codes;
mod shortlist;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rayon::prelude::*;

use crate::kernels::{prefetch, squared_distance};
use codes::{BLOCK, Codes, Queries};
use shortlist::Shortlist;

/// Queries that share one pass over the codes.
const BATCH: usize = 64;
/// The multiplications that are worth a thread of their own.
const SHARE: usize = 8 << 20;

/// A person's nearest face.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub person: u128,
    pub face: u128,
    pub distance: f32,
}

/// The Euclidean distance that [`Index::nearest`] reports.
pub fn distance(a: &[f32], b: &[f32]) -> f32 {
    squared_distance(a, b).sqrt()
}

/// Templates of one width. A clone shares its memory, and a change copies only the blocks it touches.
#[derive(Clone)]
pub struct Index {
    width: usize,
    /// All full, except the last.
    blocks: imbl::Vector<Arc<Block>>,
    /// Each face's position, counted through the blocks.
    slots: imbl::OrdMap<u128, usize>,
}

#[derive(Clone)]
struct Block {
    entries: Vec<Entry>,
    codes: Codes,
}

#[derive(Clone)]
struct Entry {
    face: u128,
    person: u128,
    template: Arc<[f32]>,
}

impl Index {
    /// An empty index of templates of `width` values, which may be 0.
    pub fn new(width: usize) -> Index {
        Index { width, blocks: imbl::Vector::new(), slots: imbl::OrdMap::new() }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn template(&self, face: u128) -> Option<&[f32]> {
        self.slots.get(&face).map(|slot| &*self.blocks[slot / BLOCK].entries[slot % BLOCK].template)
    }

    /// Adds a face, or replaces it. Panics if the template's width is not the index's.
    pub fn insert(&mut self, face: u128, person: u128, template: &[f32]) {
        assert_eq!(template.len(), self.width, "the template has the wrong width");
        let slot = self.slots.get(&face).copied().unwrap_or(self.len());
        self.put(slot, Entry { face, person, template: template.into() });
    }

    /// Removes a face if it is there. The last face fills the gap, so no space is left behind.
    pub fn remove(&mut self, face: u128) {
        let Some(slot) = self.slots.remove(&face) else { return };
        let last = self.len();
        let moved = Arc::make_mut(&mut self.blocks[last / BLOCK]).entries.remove(last % BLOCK);
        if last.is_multiple_of(BLOCK) {
            self.blocks.pop_back();
        }
        if slot != last {
            self.put(slot, moved);
        }
    }

    fn put(&mut self, slot: usize, entry: Entry) {
        if slot / BLOCK == self.blocks.len() {
            self.blocks.push_back(Arc::new(Block { entries: Vec::new(), codes: Codes::new() }));
        }
        self.slots.insert(entry.face, slot);
        let block = Arc::make_mut(&mut self.blocks[slot / BLOCK]);
        block.codes.set(slot % BLOCK, &entry.template);
        match block.entries.get_mut(slot % BLOCK) {
            Some(old) => *old = entry,
            None => block.entries.push(entry),
        }
    }

    /// The nearest `top` people, one entry each, nearest first. Ties go to the lower face id, so the
    /// order of insertion never shows. Panics if the query's width is not the index's.
    pub fn nearest(&self, query: &[f32], top: usize) -> Vec<Hit> {
        self.search(&[query], top).remove(0)
    }

    /// [`Index::nearest`] for each query, and several times faster.
    pub fn nearest_all(&self, queries: &[&[f32]], top: usize) -> Vec<Vec<Hit>> {
        queries.par_chunks(BATCH).flat_map_iter(|batch| self.search(batch, top)).collect()
    }

    /// Splits a large index between threads, and merges their shortlists.
    fn search(&self, queries: &[&[f32]], top: usize) -> Vec<Vec<Hit>> {
        assert!(queries.iter().all(|query| query.len() == self.width), "a query has the wrong width");
        let blocks: Vec<&Block> = self.blocks.iter().map(Arc::as_ref).collect();
        let shares = self.len() * self.width * queries.len() / SHARE;
        let shortlists = if shares < 2 {
            scan(&blocks, queries, top)
        } else {
            let share = blocks.len().div_ceil(shares.min(rayon::current_num_threads()));
            let merge = |a: Vec<Shortlist>, b| std::iter::zip(a, b).map(|(a, b)| a.merge(b)).collect();
            blocks
                .par_chunks(share)
                .map(|blocks| scan(blocks, queries, top))
                .reduce_with(merge)
                .unwrap_or_default()
        };
        shortlists.into_iter().map(Shortlist::finish).collect()
    }
}

fn scan(blocks: &[&Block], queries: &[&[f32]], top: usize) -> Vec<Shortlist> {
    let mut shortlists = vec![Shortlist::new(top); queries.len()];
    let (mut coded, mut near) = (Queries::new(queries), Vec::new());
    for (at, block) in blocks.iter().enumerate() {
        // Blocks lie apart in memory, where the processor would not look ahead by itself.
        if let [_, _, soon, later, ..] = blocks[at..] {
            prefetch(later);
            soon.codes.prefetch();
        }
        coded.find(&block.codes, |query| shortlists[query].reach(), &mut near);
        for (query, row) in near.drain(..) {
            if let Some(&Entry { face, person, ref template }) = block.entries.get(row) {
                shortlists[query].offer(Hit { person, face, distance: distance(queries[query], template) });
            }
        }
    }
    shortlists
}
