use std::collections::{BTreeMap, HashSet};

use fastrand::Rng;

use super::*;

type Gallery = BTreeMap<u128, (u128, Vec<f32>)>;

fn measure_every_face(gallery: &Gallery, query: &[f32], top: usize) -> Vec<Hit> {
    let hit = |(&face, (person, template)): (&u128, &(u128, Vec<f32>))| Hit {
        person: *person,
        face,
        distance: distance(query, template),
    };
    let mut hits: Vec<Hit> = gallery.iter().map(hit).collect();
    hits.sort_by(|a, b| a.distance.total_cmp(&b.distance));
    let mut seen = HashSet::new();
    hits.into_iter().filter(|hit| seen.insert(hit.person)).take(top).collect()
}

fn index_of(gallery: &Gallery, width: usize) -> Index {
    let mut index = Index::new(width);
    gallery.iter().rev().for_each(|(&face, (person, template))| index.insert(face, *person, template));
    index
}

fn assert_exact(index: &Index, gallery: &Gallery, queries: &[Vec<f32>], top: usize) {
    let queries: Vec<&[f32]> = queries.iter().map(Vec::as_slice).collect();
    let expected: Vec<_> = queries.iter().map(|query| measure_every_face(gallery, query, top)).collect();
    assert_eq!(index.nearest_all(&queries, top), expected);
    assert_eq!(index.nearest(queries[0], top), expected[0]);
}

/// Shrinks along the vector, as eigenface weights do.
fn weights(rng: &mut Rng, width: usize) -> Vec<f32> {
    (0..width).map(|at| (rng.f32() - 0.5) * 4000.0 / (1 + at) as f32).collect()
}

#[test]
fn the_answer_is_that_of_measuring_every_face() {
    let shapes: [fn(f32, &mut Rng) -> f32; 8] = [
        |x, _| x,
        |x, _| x * 1e-4 + 1000.0,   // closer together than a code's step
        |x, _| (x / 500.0).round(), // many ties
        |x, _| x * 1e-24,           // squares underflow
        |x, _| x * 1e-17,
        |x, _| x * 1e15, // squares come near overflow
        |x, _| x * 1e17,
        |x, rng| x * 10f32.powi(rng.i32(-4..4)),
    ];
    let mut rng = Rng::with_seed(1);
    for shape in shapes {
        for width in [0, 1, 2, 7, 50, 129] {
            let vector =
                |rng: &mut Rng| weights(rng, width).into_iter().map(|x| shape(x, rng)).collect::<Vec<_>>();
            let gallery: Gallery = (0..rng.usize(300..700))
                .map(|_| (rng.u128(..), (rng.u128(..90), vector(&mut rng))))
                .collect();
            let mut queries: Vec<_> = (0..rng.usize(1..70)).map(|_| vector(&mut rng)).collect();
            queries.extend(gallery.values().take(3).map(|(_, template)| template.clone()));
            let index = index_of(&gallery, width);
            for top in [0, 1, 5, usize::MAX] {
                assert_exact(&index, &gallery, &queries, top);
            }
        }
    }
}

#[test]
fn a_search_that_is_split_between_threads_is_exact() {
    let (mut rng, width) = (Rng::with_seed(2), 200);
    let faces = 3 * SHARE / width / BATCH;
    let gallery: Gallery =
        (0..faces).map(|_| (rng.u128(..), (rng.u128(..20), weights(&mut rng, width)))).collect();
    let queries: Vec<_> = (0..BATCH).map(|_| weights(&mut rng, width)).collect();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    pool.install(|| assert_exact(&index_of(&gallery, width), &gallery, &queries, 10));
}

#[test]
fn templates_wider_than_a_code_are_searched_exactly() {
    let (mut rng, width) = (Rng::with_seed(3), 70_000);
    let mut vector = || weights(&mut rng, width).into_iter().rev().collect::<Vec<_>>();
    let gallery: Gallery = (0..140).map(|face| (face, (face, vector()))).collect();
    assert_exact(&index_of(&gallery, width), &gallery, &[vector()], 2);
}

#[test]
fn the_bound_skips_nearly_every_face() {
    let mut rng = Rng::with_seed(4);
    let gallery: Gallery = (0..5000).map(|face| (face, (face, weights(&mut rng, 128)))).collect();
    let query = weights(&mut rng, 128);
    let reach = measure_every_face(&gallery, &query, 10)[9].distance;
    let (mut coded, mut near) = (Queries::new(&[&query]), Vec::new());
    index_of(&gallery, 128).blocks.iter().for_each(|block| coded.find(&block.codes, |_| reach, &mut near));
    assert!((10..100).contains(&near.len()), "{} faces were kept", near.len());
}

#[test]
fn a_template_that_is_not_finite_hides_no_other() {
    let mut index = Index::new(2);
    for face in 0..300 {
        index.insert(face, face, &[[f32::NAN, -f32::NAN, f32::INFINITY][face as usize % 3], 1.0]);
    }
    index.insert(300, 7, &[3.0, 4.0]);
    assert_eq!(index.nearest(&[0.0, 0.0], 1), [Hit { person: 7, face: 300, distance: 5.0 }]);
}

#[test]
fn clones_keep_their_faces_through_later_changes() {
    let mut rng = Rng::with_seed(5);
    let (mut index, mut gallery, mut snapshots) = (Index::new(9), Gallery::new(), Vec::new());
    for step in 0..8000 {
        let face = rng.u128(..500);
        // The gallery swells and shrinks across block boundaries.
        if rng.f32() < [0.9, 0.05][step / 2000 % 2] {
            let (person, template) = (rng.u128(..40), weights(&mut rng, 9));
            index.insert(face, person, &template);
            gallery.insert(face, (person, template));
        } else {
            index.remove(face);
            gallery.remove(&face);
        }
        assert_eq!((index.len(), index.blocks.len()), (gallery.len(), gallery.len().div_ceil(BLOCK)));
        if step % 200 == 0 {
            snapshots.push((index.clone(), gallery.clone()));
        }
    }
    (0..500).for_each(|face| index.remove(face));
    assert!(index.is_empty() && index.blocks.is_empty());
    snapshots.push((index, Gallery::new()));
    for (index, gallery) in snapshots {
        assert_exact(&index, &gallery, &[weights(&mut rng, 9), weights(&mut rng, 9)], 4);
        assert!((0..500).all(|face| index.template(face) == gallery.get(&face).map(|entry| &entry.1[..])));
    }
}

#[test]
fn a_change_copies_only_the_blocks_it_touches() {
    let index = index_of(&(0..2000).map(|face| (face, (face, vec![face as f32]))).collect(), 1);
    let mut changed = index.clone();
    changed.remove(1000);
    assert_eq!(index.blocks.iter().zip(&changed.blocks).filter(|(a, b)| !Arc::ptr_eq(a, b)).count(), 2);
}
