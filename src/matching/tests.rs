//! Tests of the matchers, on drawn faces.

use std::ops::Range;

use super::evaluation::{EvaluationError, evaluate};
use super::*;
use crate::eigen::{self, Settings};
use crate::search::distance;
use crate::synthetic::{self, face};
use crate::vision::{Color, Size};

const KINDS: [Kind; 2] = [Kind::Robust, Kind::Classic];

struct Gallery {
    chips: Vec<Picture>,
    people: Vec<usize>,
}

impl Gallery {
    fn drawn(people: Range<usize>, shots: Range<u64>) -> Self {
        let faces =
            people.flat_map(|person| shots.clone().map(move |shot| (face(person as u64, shot), person)));
        let (chips, people) = faces.unzip();
        Self { chips, people }
    }

    fn chips(&self) -> Vec<&Picture> {
        self.chips.iter().collect()
    }

    fn size(&self) -> GallerySize {
        GallerySize { people: sample::headcount(&self.people), faces: self.chips.len() }
    }

    fn train(&self, kind: Kind) -> Trained {
        let eigenfaces =
            eigen::fit(&classic::pixels(&self.chips()), &Settings::default(), &|| false).unwrap();
        let matcher =
            train(kind, &self.chips(), &self.people, Framing::Whole, &eigenfaces, &|| false).unwrap();
        Trained { matcher, eigenfaces }
    }
}

struct Trained {
    matcher: Matcher,
    eigenfaces: Eigenfaces,
}

impl Trained {
    fn probe(&self, chip: &Picture) -> Probe {
        self.matcher.probe(chip, &self.eigenfaces.project(chip.pixels()))
    }

    /// The shares of the probes that are matched to their own person, and to another.
    fn identify(&self, gallery: &Gallery, probes: &Gallery, rate: f64) -> (f64, f64) {
        let templates = self.matcher.templates(&gallery.chips(), &self.eigenfaces);
        let threshold = self.matcher.threshold(rate, gallery.size()).value;
        let mut counts = [0.0; 2];
        for (probe, person) in
            self.matcher.templates(&probes.chips(), &self.eigenfaces).iter().zip(&probes.people)
        {
            let distances = templates.iter().map(|template| distance(probe, template));
            let (nearest, name) = distances.zip(&gallery.people).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            counts[usize::from(name != person)] += f64::from(nearest < threshold);
        }
        counts.map(|count| count / probes.chips.len() as f64).into()
    }
}

fn painted(tone: impl FnMut(usize) -> u8) -> Picture {
    Picture::new(synthetic::SIZE, Color::Grey, (0..synthetic::SIZE.area()).map(tone).collect()).unwrap()
}

#[test]
fn features_ignore_mirroring_and_nearly_ignore_light_size_and_colour() {
    let (chip, width) = (face(1, 0), synthetic::SIZE.width as usize);
    let gap = |other: &Picture| distance(&features::features(&chip), &features::features(other));
    let nearest_stranger = (2..12).map(|person| gap(&face(person, 0))).fold(f32::INFINITY, f32::min);

    assert!(gap(&painted(|at| chip.pixels()[at - at % width + width - 1 - at % width])) < 0.01);
    let lit_from_the_side =
        painted(|at| (chip.pixels()[at] as usize * (60 + at % width) / (60 + width)) as u8);
    let larger_in_colour = chip.resize(Size::new(1024, 1024)).to_color(Color::Rgb).into_owned();
    for changed in [lit_from_the_side, larger_in_colour] {
        assert!(gap(&changed) < nearest_stranger / 3.0, "{} beside {nearest_stranger}", gap(&changed));
    }
}

#[test]
fn known_people_are_matched_and_strangers_are_not() {
    let strangers = Gallery::drawn(1000..1300, 0..1);
    for (people, shots, source) in [
        (1, 1, Source::BuiltIn),
        (5, 3, Source::BuiltIn),
        (30, 1, Source::Calibrated),
        (30, 4, Source::Calibrated),
    ] {
        let gallery = Gallery::drawn(0..people, 0..shots);
        let trained = gallery.train(Kind::Robust);
        assert_eq!(trained.matcher.threshold(0.01, gallery.size()).source, source);
        assert!(trained.matcher.width() <= 512);
        let (right, _) = trained.identify(&gallery, &Gallery::drawn(0..people, 10..15), 0.01);
        let (_, wrong) = trained.identify(&gallery, &strangers, 0.01);
        assert!(right >= 0.8 && wrong <= 0.02, "{people} x {shots}: {right} right, {wrong} strangers");
    }
}

#[test]
fn the_rate_holds_for_a_gallery_five_times_the_size_of_the_fit() {
    let (fitted, grown) = (Gallery::drawn(0..25, 0..3), Gallery::drawn(0..125, 0..3));
    let strangers = Gallery::drawn(1000..1400, 0..1);
    for kind in KINDS {
        let trained = fitted.train(kind);
        for (gallery, rate) in [(&fitted, 0.2), (&grown, 0.01), (&grown, 0.2)] {
            let (_, wrong) = trained.identify(gallery, &strangers, rate);
            assert!(wrong <= 1.25 * rate, "{kind} let in {wrong} at a rate of {rate}");
        }
    }
}

#[test]
fn the_threshold_rises_with_the_rate_and_falls_as_the_gallery_grows() {
    for (kind, people) in KINDS.into_iter().flat_map(|kind| [(kind, 2), (kind, 15)]) {
        let gallery = Gallery::drawn(0..people, 0..3);
        let (matcher, size) = (gallery.train(kind).matcher, gallery.size());
        let rates = [1e-300, 1e-9, 1e-3, 0.01, 0.3, 0.999_999];
        let by_rate = rates.map(|rate| matcher.threshold(rate, size).value);
        assert!(by_rate.is_sorted_by(|a, b| a < b) && by_rate[5].is_finite(), "{kind}: {by_rate:?}");
        for (rate, value) in rates.into_iter().zip(by_rate).skip(1) {
            let estimate = matcher.false_match_rate(value, size).unwrap();
            assert!(estimate <= rate && estimate > 0.99 * rate, "{kind}: {estimate} for {rate}");
        }
        let sizes = [(1_000_000, 1_000_000), (100, 300), (people, 6 * people), (people, 3 * people), (0, 0)];
        let by_size =
            sizes.map(|(people, faces)| matcher.threshold(0.01, GallerySize { people, faces }).value);
        assert!(by_size.is_sorted_by(|a, b| a < b) && by_size[0] > 0.0, "{kind}: {by_size:?}");
    }
}

#[test]
fn classic_templates_are_the_eigenface_weights() {
    let (trained, chip) = (Gallery::drawn(0..6, 0..2).train(Kind::Classic), face(9, 0));
    assert_eq!(trained.probe(&chip).template, trained.eigenfaces.project(chip.pixels()).weights);
}

#[test]
fn classic_with_one_picture_matches_nobody() {
    let gallery = Gallery::drawn(0..1, 0..1);
    let matcher = gallery.train(Kind::Classic).matcher;
    let threshold = matcher.threshold(0.5, gallery.size());
    assert_eq!((threshold.value, threshold.source, matcher.width()), (0.0, Source::None, 0));
    assert_eq!(matcher.false_match_rate(1.0, gallery.size()), None);
}

#[test]
fn a_stored_matcher_gives_the_templates_that_batches_and_retraining_give() {
    for (kind, people) in [(Kind::Robust, 3), (Kind::Robust, 14), (Kind::Classic, 6)] {
        let gallery = Gallery::drawn(0..people, 0..2);
        let trained = gallery.train(kind);
        let stored = postcard::to_stdvec(&trained.matcher).unwrap();
        assert!(stored == postcard::to_stdvec(&gallery.train(kind).matcher).unwrap());

        let batched = trained.matcher.templates(&gallery.chips(), &trained.eigenfaces);
        let loaded = Trained { matcher: postcard::from_bytes(&stored).unwrap(), ..trained };
        for (chip, template) in gallery.chips.iter().zip(&batched) {
            assert_eq!(template.len(), loaded.matcher.width());
            assert!(
                distance(&loaded.probe(chip).template, template) < 1e-3 * distance(&batched[0], &batched[2])
            );
        }
    }
}

#[test]
fn a_fold_equals_a_fit_that_never_saw_the_people_left_out() {
    let (all, kept) = (Gallery::drawn(0..16, 0..3), Gallery::drawn(0..12, 0..3));
    let (faces, kept_faces) = (Faces::new(&all.chips()), Faces::new(&kept.chips()));
    let fold =
        space::Scatter::new(&all.chips(), &faces, &all.people).templates(&|person| person < 12).unwrap();
    let space = space::Scatter::new(&kept.chips(), &kept_faces, &kept.people).space().unwrap();
    let fresh = space.templates(all.chips.iter().flat_map(features::features).collect());
    for (a, b) in [(0, 1), (0, 20), (5, 40), (37, 38), (39, 47)] {
        let gap = distance(fold.col_as_slice(a), fold.col_as_slice(b)) - distance(&fresh[a], &fresh[b]);
        assert!(gap.abs() < 0.01, "chips {a} and {b}: {gap}");
    }
}

#[test]
fn patterns_are_not_faces() {
    let mut rng = fastrand::Rng::with_seed(1);
    let others = [
        painted(|_| rng.u8(..)),
        painted(|at| (at / 46) as u8),
        painted(|at| (at % 92 / 6 % 2 * 200) as u8),
        painted(|_| 9),
    ];
    for people in [1, 20] {
        let trained = Gallery::drawn(0..people, 0..2).train(Kind::Robust);
        assert!(others.iter().all(|chip| !trained.probe(chip).is_face));
        assert!((0..people as u64).all(|person| trained.probe(&face(person, 7)).is_face));
    }
    let trained = Gallery::drawn(0..20, 0..2).train(Kind::Classic);
    assert!(
        !trained.probe(&others[2]).is_face && (50..80).all(|person| trained.probe(&face(person, 0)).is_face)
    );
}

#[test]
fn a_mislabelled_face_is_the_only_suspect_and_does_not_spoil_the_threshold() {
    for (kind, people) in [(Kind::Robust, 2), (Kind::Robust, 15), (Kind::Classic, 6)] {
        let mut gallery = Gallery::drawn(0..people, 0..4);
        let (clean, size) = (gallery.train(kind).matcher, gallery.size());
        assert_eq!(clean.suspects(), []);

        gallery.chips.push(face(1, 9));
        gallery.people.push(0);
        let matcher = gallery.train(kind).matcher;
        let found: Vec<_> =
            matcher.suspects().iter().map(|each| (each.chip, gallery.people[each.resembles])).collect();
        assert_eq!(found, [(4 * people, 1)]);
        assert!((matcher.threshold(0.01, size).value / clean.threshold(0.01, size).value - 1.0).abs() < 0.05);
    }
}

#[test]
fn a_person_with_one_face_is_never_a_suspect() {
    let mut gallery = Gallery::drawn(0..3, 0..4);
    gallery.chips.push(face(1, 9));
    gallery.people.push(3);
    assert!(gallery.train(Kind::Robust).matcher.suspects().iter().all(|suspect| suspect.chip != 12));
}

#[test]
fn identical_flat_and_tiny_chips_train_to_finite_numbers() {
    let tiny = |at: u64| face(at / 2, at).resize(Size::new(16, 16)).to_color(Color::Rgb).into_owned();
    let draws: [&dyn Fn(u64) -> Picture; 4] =
        [&|_| face(0, 0), &|at| face(at % 2, 0), &|at| painted(|_| at as u8), &tiny];
    for (draw, count) in draws.into_iter().flat_map(|draw| [(draw, 4), (draw, 60)]) {
        let gallery = Gallery {
            chips: (0..count as u64).map(draw).collect(),
            people: (0..count).map(|at| at / 2).collect(),
        };
        for kind in KINDS {
            let trained = gallery.train(kind);
            assert!(trained.matcher.threshold(0.01, gallery.size()).value.is_finite());
            assert!(trained.probe(&gallery.chips[0]).template.iter().all(|value| value.is_finite()));
        }
    }
}

#[test]
fn training_stops_when_cancelled_and_refuses_missing_labels() {
    let gallery = Gallery::drawn(0..2, 0..2);
    let eigenfaces = gallery.train(Kind::Robust).eigenfaces;
    let error = |people, cancelled| {
        train(Kind::Robust, &gallery.chips(), people, Framing::Whole, &eigenfaces, &|| cancelled).err()
    };
    assert_eq!(error(&gallery.people, true), Some(MatchError::Cancelled));
    assert_eq!(error(&[0], false), Some(MatchError::Labels { chips: 4, people: 1 }));
}

#[test]
fn evaluation_counts_every_probe_and_names_the_confused() {
    let mut gallery = Gallery::drawn(0..8, 0..4);
    // The last picture of person 2 shows person 5.
    gallery.chips[11] = face(5, 9);
    let last = std::sync::Mutex::new((0, 0));
    let progress = |done, total| *last.lock().unwrap() = (done, total);
    let evaluation = evaluate(&gallery.chips(), &gallery.people, Framing::Whole, &progress).unwrap();

    let rounds = evaluation.rounds;
    assert_eq!(
        (evaluation.people, evaluation.known, *last.lock().unwrap()),
        (8, 6, (2 * rounds, 2 * rounds))
    );
    for score in &evaluation.scores {
        assert_eq!((score.rank1.of, score.at_default.fpir.of), (12 * rounds, 8 * rounds));
        assert_eq!((score.genuine.len(), score.strangers.len()), (12 * rounds, 8 * rounds));
        assert!(score.at_one_percent.fpir.rate() <= 0.01 && score.at_default.tpir.count <= score.rank1.count);
        assert!(score.curve.is_sorted_by_key(|point| (point.tpir.count, point.fpir.count)));
    }
    let robust = &evaluation.scores[0];
    assert_eq!(
        (robust.kind, robust.confusions[0].person, robust.confusions[0].taken_for),
        (Kind::Robust, 2, 5)
    );
    assert!(robust.rank1.rate() > 0.9 && robust.rank1.rate() < 1.0);
}

#[test]
fn evaluation_needs_two_people_and_two_pictures() {
    let run = |gallery: Gallery| evaluate(&gallery.chips(), &gallery.people, Framing::Whole, &|_, _| {});
    assert_eq!(run(Gallery::drawn(0..1, 0..4)), Err(EvaluationError::TooFewPeople(1)));
    assert_eq!(run(Gallery::drawn(0..4, 0..1)), Err(EvaluationError::TooFewPictures));
    assert_eq!(run(Gallery::drawn(0..2, 0..2)).unwrap().scores[0].rank1.rate(), 1.0);
}
