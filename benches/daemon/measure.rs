//! Times, a process's memory and processor time, and table rows.

use std::{
    fs,
    time::{Duration, Instant},
};

use crate::support::Daemon;

pub async fn timed(work: impl Future) -> Duration {
    let started = Instant::now();
    work.await;
    started.elapsed()
}

/// The median of `runs`, each given its number.
pub async fn median<T>(runs: usize, mut work: impl AsyncFnMut(usize) -> T) -> Duration {
    let mut times = Vec::new();
    for run in 0..runs {
        times.push(timed(work(run)).await);
    }
    quantile(&mut times, 0.5)
}

pub fn quantile(times: &mut [Duration], share: f64) -> Duration {
    times.sort();
    times[((times.len() - 1) as f64 * share).round() as usize]
}

pub fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.1} s"),
        seconds @ 0.01.. => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{:.2} ms", seconds * 1e3),
    }
}

pub fn header(columns: &[impl AsRef<str>]) {
    println!();
    row(columns);
    row(&vec!["---"; columns.len()]);
}

pub fn row(cells: &[impl AsRef<str>]) {
    println!("| {} |", cells.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" | "));
}

pub fn memory(daemon: &Daemon) -> String {
    status(daemon, "VmRSS:")
}

/// Since the last call of this.
pub fn peak_memory(daemon: &Daemon) -> String {
    let peak = status(daemon, "VmHWM:");
    fs::write(format!("/proc/{}/clear_refs", daemon.pid()), "5").unwrap();
    peak
}

fn status(daemon: &Daemon, field: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    let value = status.split(field).nth(1).and_then(|rest| rest.split_whitespace().next()).unwrap();
    format!("{} MiB", value.parse::<u64>().unwrap() >> 10)
}

pub fn processor_time(pid: u32) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let after_name = stat.rsplit(')').next().unwrap().split_whitespace();
    // User and system time, which Linux gives in hundredths of a second.
    Duration::from_millis(
        10 * after_name.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>(),
    )
}
