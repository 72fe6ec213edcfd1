//! Splits a face set, puts it to a daemon with default settings, and scores the answers.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use eigenfaced::{client::Client, proto::*, vision};
use futures_util::{StreamExt, stream};

use crate::support::*;

/// Requests in flight, enough to keep a few cores busy.
const PARALLEL: usize = 8;

#[derive(Clone)]
pub struct Labelled {
    pub person: String,
    pub file: PathBuf,
}

pub struct Split {
    pub gallery: Vec<Labelled>,
    /// The enrolled people's other pictures.
    pub known: Vec<Labelled>,
    pub strangers: Vec<Labelled>,
}

impl Split {
    /// Enrols the first `pictures` files of `people` people: the first by name, or those that `seed` draws.
    pub fn new(set: &str, people: usize, pictures: usize, seed: Option<u64>) -> Self {
        let mut everybody = face_set(set);
        if let Some(seed) = seed {
            fastrand::Rng::with_seed(seed).shuffle(&mut everybody);
        }
        let mut split = Self { gallery: Vec::new(), known: Vec::new(), strangers: Vec::new() };
        for (place, (person, files)) in everybody.into_iter().enumerate() {
            for (shot, file) in files.into_iter().enumerate() {
                let part = match (place < people, shot < pictures) {
                    (true, true) => &mut split.gallery,
                    (true, false) => &mut split.known,
                    (false, _) => &mut split.strangers,
                };
                part.push(Labelled { person: person.clone(), file });
            }
        }
        split
    }

    /// Five pictures each of three quarters of the people.
    pub fn standard(set: &str, seed: Option<u64>) -> Self {
        Self::new(set, face_set(set).len() * 3 / 4, 5, seed)
    }

    /// With at most `size` probes of each kind.
    pub fn sampled(mut self, size: usize, seed: u64) -> Self {
        for probes in [&mut self.known, &mut self.strangers] {
            fastrand::Rng::with_seed(seed).shuffle(probes);
            probes.truncate(size);
        }
        self
    }
}

/// The 1,000 people who are never enrolled.
pub fn outsiders() -> Vec<Labelled> {
    Split::new("strangers", 0, 0, None).strangers
}

/// What a recogniser made of a probe. A refused probe, or one without a face, gives the default.
#[derive(Clone, Default)]
pub struct Answer {
    /// The nearest person, and how near.
    pub nearest: Option<(String, f32)>,
    pub decision: Decision,
}

pub struct Trial {
    pub client: Client,
    _daemon: Daemon,
}

impl Trial {
    pub async fn start() -> Self {
        let daemon = Setup::new().detector().start().await;
        Self { client: daemon.client().await, _daemon: daemon }
    }

    /// Makes these pictures the whole of the default collection.
    pub async fn enrol(&self, gallery: &[Labelled], per_call: usize) {
        let _ = self
            .client
            .gallery()
            .delete_collection(DeleteCollectionRequest { collection: "default".into() })
            .await;
        for pictures in gallery.chunks(per_call) {
            let request = enroll_request("", pictures.iter().map(|it| (it.person.clone(), read(&it.file))));
            self.client
                .gallery()
                .enroll(EnrollRequest { pick: Pick::Central.into(), ..request })
                .await
                .unwrap();
        }
    }

    /// For the face nearest to the picture's centre.
    pub async fn answer(&self, file: &Path) -> Answer {
        let image = read(file);
        let faces = match try_identify(&self.client, "", image.clone()).await {
            Err(status) if status.code() == tonic::Code::InvalidArgument => return Answer::default(),
            answer => answer.unwrap().faces,
        };
        let size = vision::inspect(&image).unwrap().size;
        let off_centre = |face: &IdentifiedFace| {
            let Box { x, y, width, height } = face.r#box.unwrap_or_default();
            (2 * x + width).abs_diff(size.width).pow(2) + (2 * y + height).abs_diff(size.height).pow(2)
        };
        faces.into_iter().min_by_key(off_centre).map_or_else(Answer::default, |face| Answer {
            nearest: face.candidates.first().map(|it| (it.person.clone(), it.distance)),
            decision: face.decision(),
        })
    }

    pub async fn answers(&self, probes: &[Labelled]) -> Vec<Answer> {
        stream::iter(probes).map(|probe| self.answer(&probe.file)).buffered(PARALLEL).collect().await
    }

    pub async fn score(&self, split: &Split) -> Score {
        Score::of(split, &self.answers(&split.known).await, &self.answers(&split.strangers).await)
    }

    pub async fn run(&self, split: &Split) -> Score {
        self.enrol(&split.gallery, usize::MAX).await;
        self.score(split).await
    }
}

/// In per cent.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Share(pub f64);

impl Share {
    pub fn of(outcomes: impl IntoIterator<Item = bool>) -> Self {
        Self::mean(outcomes.into_iter().map(|outcome| Self(if outcome { 100.0 } else { 0.0 })))
    }

    pub fn mean(shares: impl IntoIterator<Item = Self>) -> Self {
        let (sum, count) = shares.into_iter().fold((0.0, 0.0), |(sum, count), it| (sum + it.0, count + 1.0));
        Self(sum / count)
    }

    pub fn decided(answers: &[Answer], decision: Decision) -> Self {
        Self::of(answers.iter().map(|answer| answer.decision == decision))
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.*}", f.precision().unwrap_or(1), self.0)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Score {
    /// Known people's probes whose nearest person is right.
    pub rank1: Share,
    /// Those that are also within the largest threshold that matches at most 1% of the strangers' probes.
    pub tpir_at_1_percent: Share,
    /// Those that are also matched.
    pub tpir: Share,
    /// Strangers' probes that are matched to anybody.
    pub fpir: Share,
}

impl Score {
    /// The answers are in the order of the split's probes.
    pub fn of(split: &Split, known: &[Answer], strangers: &[Answer]) -> Self {
        let distance = |answer: &Answer| match &answer.nearest {
            Some((_, distance)) if answer.decision != Decision::NotAFace => *distance,
            _ => f32::INFINITY,
        };
        let mut distances: Vec<f32> = strangers.iter().map(distance).collect();
        distances.sort_by(f32::total_cmp);
        let threshold = distances[distances.len() / 100];
        let right_and = |also: &dyn Fn(&Answer) -> bool| {
            Share::of(known.iter().zip(&split.known).map(|(answer, probe)| {
                answer.nearest.as_ref().is_some_and(|(person, _)| *person == probe.person) && also(answer)
            }))
        };
        Self {
            rank1: right_and(&|_| true),
            tpir_at_1_percent: right_and(&|answer| distance(answer) < threshold),
            tpir: right_and(&|answer| answer.decision == Decision::Match),
            fpir: Share::decided(strangers, Decision::Match),
        }
    }

    pub fn mean(scores: &[Self]) -> Self {
        let mean = |part: fn(&Self) -> Share| Share::mean(scores.iter().map(part));
        Self {
            rank1: mean(|it| it.rank1),
            tpir_at_1_percent: mean(|it| it.tpir_at_1_percent),
            tpir: mean(|it| it.tpir),
            fpir: mean(|it| it.fpir),
        }
    }
}

#[test]
fn one_stranger_in_a_hundred_is_let_in_and_a_probe_without_an_answer_is_a_miss() {
    let answer = |person: &str, distance: f32| Answer {
        nearest: Some((person.into(), distance)),
        decision: if distance < 2.5 { Decision::Match } else { Decision::Unknown },
    };
    let known = [answer("a", 1.5), answer("a", 2.0), answer("a", 9.0), answer("b", 0.0), Answer::default()];
    let strangers: Vec<_> = (1..=100).map(|distance| answer("a", distance as f32)).collect();
    let probes = vec![Labelled { person: "a".into(), file: PathBuf::new() }; known.len()];
    let split = Split { gallery: Vec::new(), known: probes, strangers: Vec::new() };
    let Score { rank1, tpir_at_1_percent, tpir, fpir } = Score::of(&split, &known, &strangers);
    assert_eq!([rank1.0, tpir_at_1_percent.0, tpir.0, fpir.0], [60.0, 20.0, 40.0, 2.0]);
}
