//! Follows faces across one camera's frames, and gives one verdict for each visit.
//!
//! A visit is matched only if most of its frames match the same person. So a stranger gains nothing by
//! lingering until one lucky frame comes.

use std::time::{Duration, SystemTime};

use crate::{
    engine::{Decision, Recognised},
    search::{self, Hit},
    store::Id,
    vision::Bounds,
};

/// A visit ends when its face has been out of sight for this long.
pub const ABSENCE: Duration = Duration::from_secs(2);
/// A visit is matched before it ends, once it has this many frames and four in five agree.
const QUICK_FRAMES: usize = 5;
/// Somebody who lingers is decided on after this long, or this many frames.
const PATIENCE: (Duration, usize) = (Duration::from_secs(10), 300);
/// A face that appears in another's place for fewer frames than this is taken for a bad view of the same.
const FLICKER: usize = 3;
/// Among fewer people, two strangers are often nearest to the same one, so that says little.
const MANY_PEOPLE: usize = 8;
/// It still counts there for a face within this many thresholds, which may be a poor view of that person.
const NEAR_MISS: f32 = 1.3;
/// Two views of one stranger can be this many times further apart than the nearest enrolled face is.
const STRANGERS_SLACK: f32 = 1.2;
/// How many different views of its face a track remembers.
const VIEWS: usize = 8;
const MAX_TRACKS: usize = 1_024;

#[derive(Debug)]
pub struct Visit {
    pub began: SystemTime,
    pub sequence: u64,
    /// The enrolled face that came nearest, if the visit is a match.
    pub matched: Option<Id>,
    /// The median over the frames that decided.
    pub distance: Option<f32>,
    pub threshold: f32,
    pub frames: usize,
}

/// What a frame's faces were compared with.
#[derive(Clone, Copy)]
pub struct Gallery {
    pub model: Option<Id>,
    pub people: usize,
}

#[derive(Default)]
pub struct Tracker {
    tracks: Vec<Track>,
}

struct Track {
    began: SystemTime,
    sequence: u64,
    seen: SystemTime,
    bounds: Option<Bounds>,
    /// Templates for `model`, the latest last.
    views: Vec<Vec<f32>>,
    model: Option<Id>,
    threshold: f32,
    /// Each frame's nearest face and whether it matched, until the visit is decided.
    looks: Vec<(Option<Hit>, bool)>,
    /// The person who has been nearest most often.
    leader: Option<u128>,
    displaced_another: bool,
    decided: bool,
}

impl Tracker {
    /// Takes one frame's faces, and gives the visits that this decides.
    pub fn observe(
        &mut self,
        time: SystemTime,
        sequence: u64,
        gallery: Gallery,
        faces: &[Recognised],
    ) -> Vec<Visit> {
        let model = gallery.model;
        let ended = self.tracks.extract_if(.., |track| apart(track.seen, time) > ABSENCE);
        let mut visits: Vec<_> = ended.filter_map(Track::end).collect();

        let mut faces: Vec<_> =
            faces.iter().filter(|face| face.decision != Decision::NotAFace).map(Some).collect();
        let mut pairs = Vec::new();
        for (t, track) in self.tracks.iter().enumerate() {
            pairs.extend(
                faces
                    .iter()
                    .flatten()
                    .enumerate()
                    .filter_map(|(f, it)| Some((track.change(it, gallery)?, t, f))),
            );
        }
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut free = vec![true; self.tracks.len()];
        for (_, t, f) in pairs {
            if let Some(face) = faces[f].take_if(|_| free[t]) {
                free[t] = false;
                visits.extend(self.tracks[t].add(time, model, face));
            }
        }
        for face in faces.into_iter().flatten().take(MAX_TRACKS.saturating_sub(self.tracks.len())) {
            let displaced_another =
                self.tracks.iter().zip(&free).any(|(track, &free)| free && track.is_near(face));
            let mut track = Track::new(time, sequence, displaced_another);
            visits.extend(track.add(time, model, face));
            self.tracks.push(track);
        }
        visits
    }

    /// Ends every visit, as when the camera stops.
    pub fn finish(&mut self) -> Vec<Visit> {
        self.tracks.drain(..).filter_map(Track::end).collect()
    }
}

impl Track {
    fn new(time: SystemTime, sequence: u64, displaced_another: bool) -> Self {
        let (bounds, views, model, threshold, looks, leader, decided) = Default::default();
        Self {
            began: time,
            sequence,
            seen: time,
            bounds,
            views,
            model,
            threshold,
            looks,
            leader,
            displaced_another,
            decided,
        }
    }

    fn is_near(&self, face: &Recognised) -> bool {
        self.bounds.zip(face.bounds).is_none_or(|(before, now)| {
            let ([x, y], [u, v]) = (before.centre(), now.centre());
            (x - u).hypot(y - v) < before.width.max(now.width) as f32
        })
    }

    /// How much `face` differs from the likest of this track's views, or `None` if it is somebody else.
    fn change(&self, face: &Recognised, gallery: Gallery) -> Option<f32> {
        let Some(nearest) = face.candidates.first().filter(|_| gallery.model == self.model) else {
            // There are no templates to compare, so only the place can tell.
            return self.is_near(face).then_some(0.0);
        };
        let change =
            self.views.iter().map(|view| search::distance(view, &face.template)).fold(f32::MAX, f32::min);
        let (is_match, has_matched) = (face.decision == Decision::Match, self.matches().next().is_some());
        let telling = gallery.people >= MANY_PEOPLE
            || if is_match { has_matched } else { nearest.distance < NEAR_MISS * face.threshold };
        let same_leader = telling && self.leader == Some(nearest.person);
        let certain = change < face.threshold || (same_leader && is_match);
        let slack = if is_match || has_matched { 1.0 } else { STRANGERS_SLACK };
        let likely = same_leader || change < slack * nearest.distance;
        (certain || (likely && self.is_near(face))).then_some(change)
    }

    fn add(&mut self, time: SystemTime, model: Option<Id>, face: &Recognised) -> Option<Visit> {
        (self.seen, self.bounds, self.threshold) = (time, face.bounds, face.threshold);
        let comparable = std::mem::replace(&mut self.model, model) == model;
        self.views.retain(|view| comparable && search::distance(view, &face.template) > face.threshold / 2.0);
        self.views.drain(..self.views.len().saturating_sub(VIEWS - 1));
        self.views.push(face.template.clone());
        if self.decided {
            return None;
        }
        let nearest = face.candidates.first().copied();
        self.looks.push((nearest, face.decision == Decision::Match));
        let votes = |person| self.looks.iter().filter(|(hit, _)| hit.map(|hit| hit.person) == person).count();
        let challenger = nearest.map(|hit| hit.person);
        if votes(challenger) > votes(self.leader) {
            self.leader = challenger;
        }
        let frames = self.looks.len();
        let clear = frames >= QUICK_FRAMES && 5 * self.matches().count() >= 4 * frames;
        (clear || frames >= PATIENCE.1 || apart(self.began, time) >= PATIENCE.0).then(|| self.decide())
    }

    fn end(mut self) -> Option<Visit> {
        let flicker = self.displaced_another && self.looks.len() < FLICKER;
        (!self.decided && !flicker).then(|| self.decide())
    }

    /// The frames that matched the leader.
    fn matches(&self) -> impl Iterator<Item = Hit> {
        self.looks
            .iter()
            .filter_map(|&(hit, matched)| hit.filter(|hit| matched && Some(hit.person) == self.leader))
    }

    fn decide(&mut self) -> Visit {
        self.decided = true;
        let frames = self.looks.len();
        let matched = 2 * self.matches().count() > frames;
        let mut hits: Vec<Hit> = if matched {
            self.matches().collect()
        } else {
            self.looks.iter().filter_map(|it| it.0).collect()
        };
        hits.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        Visit {
            began: self.began,
            sequence: self.sequence,
            matched: matched.then(|| hits[0].face.into()),
            distance: hits.get(hits.len() / 2).map(|hit| hit.distance),
            threshold: self.threshold,
            frames,
        }
    }
}

/// A camera's clock may also jump back.
fn apart(a: SystemTime, b: SystemTime) -> Duration {
    a.duration_since(b).unwrap_or_else(|behind| behind.duration())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A face at `x` that looks like `look`, at `distance` from `person`; the threshold is 1.
    fn face(x: u32, look: f32, person: u128, distance: f32) -> Recognised {
        Recognised {
            decision: if distance < 1.0 { Decision::Match } else { Decision::Unknown },
            candidates: vec![Hit { person, face: person, distance }],
            threshold: 1.0,
            residual: 0.0,
            bounds: Some(Bounds { x, y: 0, width: 50, height: 60 }),
            template: vec![look],
        }
    }

    /// Who each visit was matched to, at ten frames a second.
    fn visits(frames: impl IntoIterator<Item = Vec<Recognised>>) -> Vec<Option<u128>> {
        let gallery = Gallery { model: Some(Id::from(1)), people: MANY_PEOPLE };
        let (mut tracker, mut visits) = (Tracker::default(), Vec::new());
        for (sequence, faces) in (0..).zip(frames) {
            let time = SystemTime::UNIX_EPOCH + Duration::from_millis(100 * sequence);
            visits.extend(tracker.observe(time, sequence, gallery, &faces));
        }
        visits.into_iter().chain(tracker.finish()).map(|visit| visit.matched.map(u128::from)).collect()
    }

    #[test]
    fn two_people_who_cross_make_one_event_each() {
        let frames =
            (0..40).map(|step| vec![face(10 * step, 0.0, 1, 0.5), face(400 - 10 * step, 9.0, 2, 1.5)]);
        assert_eq!(visits(frames), [Some(1), None]);
    }

    #[test]
    fn lucky_frames_do_not_match_a_stranger_who_lingers() {
        let frames = (0..2_000).map(|step| vec![face(0, 0.0, 1, if step % 3 == 0 { 0.9 } else { 1.1 })]);
        assert_eq!(visits(frames), [None]);
    }

    #[test]
    fn one_person_taking_anothers_place_is_a_new_visit() {
        let frames =
            (0..20).map(|step| vec![if step < 10 { face(0, 0.0, 1, 0.5) } else { face(0, 9.0, 2, 0.5) }]);
        assert_eq!(visits(frames), [Some(1), Some(2)]);
    }

    #[test]
    fn a_bad_frame_or_a_short_absence_does_not_split_a_visit() {
        let frames = (0..40).map(|step| match step {
            10 => vec![face(0, 9.0, 2, 1.5)],
            20..30 => Vec::new(),
            _ => vec![face(0, 0.0, 1, 0.5)],
        });
        assert_eq!(visits(frames), [Some(1)]);
    }

    #[test]
    fn coming_back_later_is_a_new_visit() {
        let frames =
            (0..50).map(|step| if (10..40).contains(&step) { vec![] } else { vec![face(0, 0.0, 1, 0.5)] });
        assert_eq!(visits(frames), [Some(1), Some(1)]);
    }
}
