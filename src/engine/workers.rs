//! Bounds on work in flight: cores, the queue for them, and memory.

use std::{num::NonZero, sync::Arc};

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use super::{Error, Result};
use crate::limits;

/// Memory that is shared out first come, first served.
pub struct Budget {
    name: &'static str,
    kibibytes: u32,
    free: Arc<Semaphore>,
}

/// Given back when dropped.
pub struct Reservation(OwnedSemaphorePermit);

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.0.num_permits() << 10
    }
}

impl Budget {
    pub fn new(name: &'static str, bytes: usize) -> Self {
        let kibibytes = u32::try_from(bytes >> 10).unwrap_or(u32::MAX);
        Self { name, kibibytes, free: Arc::new(Semaphore::new(kibibytes as usize)) }
    }

    /// Refuses after [`limits::WAIT_TIME`].
    pub async fn reserve(&self, bytes: usize) -> Result<Reservation> {
        tokio::time::timeout(limits::WAIT_TIME, self.wait_for(bytes))
            .await
            .map_err(|_| Error::Busy(self.name))
    }

    /// What needs more than the whole budget takes all of it, and so runs alone.
    pub async fn wait_for(&self, bytes: usize) -> Reservation {
        let kibibytes = bytes.div_ceil(1 << 10).clamp(1, self.kibibytes as usize) as u32;
        Reservation(self.free.clone().acquire_many_owned(kibibytes).await.expect("a budget is never closed"))
    }
}

/// Runs the CPU work of requests in their order of arrival. A job that is dropped while it waits never runs.
pub struct Workers {
    pub cores: usize,
    running: Arc<Semaphore>,
    waiting: Semaphore,
    decoding: Budget,
    /// For the chips of enrolments in flight.
    pub chips: Budget,
}

impl Workers {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            cores,
            // A second job for each core fills the gap while a finished one is handed back.
            running: Arc::new(Semaphore::new(2 * cores)),
            waiting: Semaphore::new(limits::QUEUE),
            decoding: Budget::new("the memory for decoding", limits::DECODING_MEMORY),
            chips: Budget::new("the memory for enrolment", limits::CHIP_BYTES_PER_CALL),
        }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        memory: usize,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let place = self.waiting.try_acquire().map_err(|_| Error::Busy("the queue of work"))?;
        let memory = self.decoding.reserve(memory).await?;
        let core = self.running.clone().acquire_owned().await;
        drop(place);
        blocking(move || {
            let _held = (memory, core);
            work()
        })
        .await
    }
}

/// Runs blocking jobs one at a time. The others wait without a thread each, so a stalled store cannot take
/// all the threads from reads.
#[derive(Default)]
pub struct Lane(Arc<Mutex<()>>);

impl Lane {
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.0.clone().lock_owned().await;
        blocking(move || {
            let _turn = turn;
            work()
        })
        .await
    }
}

/// A panic in `work` fails this call alone.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let span = tracing::Span::current();
    let job = tokio::task::spawn_blocking(move || span.in_scope(work));
    job.await
        .unwrap_or_else(|error| Err(if error.is_panic() { Error::Panicked } else { Error::ShuttingDown }))
}

/// glibc would otherwise keep most of what a training has freed.
pub fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is its declaration in `malloc.h`, and any argument is valid.
        unsafe extern "C" {
            safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_fails_one_job_and_gives_its_memory_back() {
        let workers = Workers::new();
        let failed = workers.run::<()>(usize::MAX, || panic!("a decoder's fault")).await;
        assert!(matches!(failed, Err(Error::Panicked)));
        assert_eq!(workers.run(usize::MAX, || Ok(7)).await.unwrap(), 7);
    }
}
