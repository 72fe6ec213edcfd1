//! Prometheus metrics. Labels name methods, collections and cameras, and never people.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use prometheus::{
    CounterVec, GaugeVec, HistogramOpts, HistogramVec, Opts, Registry, TextEncoder, core::Collector,
    exponential_buckets,
};

use crate::engine::{Decision, Snapshot, TrainingCounts};

/// Callers choose camera names, so their number is bounded. Later ones share one label.
const CAMERAS: usize = 4_096;

pub struct Metrics {
    registry: Registry,
    calls: CounterVec,
    latency: HistogramVec,
    decisions: CounterVec,
    dropped_frames: CounterVec,
    last_frame: GaugeVec,
    cameras: Mutex<HashSet<String>>,
}

impl Default for Metrics {
    fn default() -> Self {
        let registry = Registry::new();
        let buckets = exponential_buckets(0.000_25, 2.0, 18).expect("the buckets rise");
        let latency = HistogramOpts::from(opts("call_duration_seconds", "Time until a call's answer began."));
        Self {
            calls: counter(
                &registry,
                "calls_total",
                "Calls, by how they were answered.",
                &["method", "code"],
            ),
            latency: register(&registry, HistogramVec::new(latency.buckets(buckets), &["method"])),
            decisions: counter(&registry, "decisions_total", "Faces decided on.", &["decision"]),
            dropped_frames: counter(&registry, "dropped_frames_total", "Stale live frames.", &["camera"]),
            last_frame: gauge(
                &registry,
                "last_frame_timestamp_seconds",
                "When a frame last came.",
                &["camera"],
            ),
            cameras: Mutex::default(),
            registry,
        }
    }
}

impl Metrics {
    pub fn call(&self, method: &str, code: &str, took: Duration) {
        self.calls.with_label_values(&[method, code]).inc();
        self.latency.with_label_values(&[method]).observe(took.as_secs_f64());
    }

    pub fn decision(&self, decision: Decision) {
        let label = match decision {
            Decision::Match => "match",
            Decision::Unknown => "unknown",
            Decision::NotAFace => "not_a_face",
        };
        self.decisions.with_label_values(&[label]).inc();
    }

    pub fn frame(&self, camera: &str, dropped: u64) {
        let mut cameras = self.cameras.lock();
        let known = cameras.contains(camera) || (cameras.len() < CAMERAS && cameras.insert(camera.into()));
        let label = [if known { camera } else { "(other)" }];
        self.dropped_frames.with_label_values(&label).inc_by(dropped as f64);
        self.last_frame.with_label_values(&label).set(seconds_since(SystemTime::UNIX_EPOCH));
    }

    /// In Prometheus's text format.
    pub fn render(&self, snapshot: &Snapshot, training: &TrainingCounts) -> String {
        let now = Registry::new();
        let each = |name, help| gauge(&now, name, help, &["collection"]);
        let (people, faces) = (each("people", "People enrolled."), each("faces", "Faces enrolled."));
        let age = each("model_age_seconds", "Time since the current model was trained.");
        for collection in snapshot.collections.values() {
            let label = [collection.record.name.as_str()];
            people.with_label_values(&label).set(collection.people.len() as f64);
            faces.with_label_values(&label).set(collection.faces.len() as f64);
            if let Some(model) = collection.current_record() {
                age.with_label_values(&label).set(seconds_since(model.created));
            }
        }
        let read = |count: &AtomicU64| count.load(Ordering::Relaxed) as f64;
        let set = |name, help, value| gauge(&now, name, help, &[]).with_label_values::<&str>(&[]).set(value);
        set("revision", "The store's revision that this daemon has reached.", snapshot.revision as f64);
        set("trainings_running", "Trainings under way.", read(&training.running));
        let trainings = counter(&now, "trainings_total", "Trainings that have ended.", &["result"]);
        trainings.with_label_values(&["published"]).inc_by(read(&training.finished));
        trainings.with_label_values(&["failed"]).inc_by(read(&training.failed));
        let seconds = counter(&now, "training_seconds_total", "Time spent training.", &[]);
        seconds.with_label_values::<&str>(&[]).inc_by(read(&training.milliseconds) / 1e3);
        TextEncoder::new()
            .encode_to_string(&[self.registry.gather(), now.gather()].concat())
            .unwrap_or_default()
    }
}

fn seconds_since(time: SystemTime) -> f64 {
    time.elapsed().unwrap_or_default().as_secs_f64()
}

fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("eigenfaced")
}

fn counter(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> CounterVec {
    register(registry, CounterVec::new(opts(name, help), labels))
}

fn gauge(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> GaugeVec {
    register(registry, GaugeVec::new(opts(name, help), labels))
}

fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<M>) -> M {
    let registered = metric.and_then(|metric| registry.register(Box::new(metric.clone())).map(|()| metric));
    registered.expect("metric names are valid and distinct")
}
