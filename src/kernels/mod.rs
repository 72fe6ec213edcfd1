//! Vector code for the inner loops of PCA and search, chosen at run time.
//!
//! The default build runs on any processor. `EIGENFACED_SIMD=avx2` or `portable` caps the
//! instructions that these kernels use, so that each path can be measured on one machine.
//! General products of two float matrices go to faer, which makes its own choice.

mod bytes;
mod floats;
mod gram;
mod memory;
mod symmetric;

use std::sync::LazyLock;

pub use bytes::{LANES, Line, MAX_DEPTH, byte_products};
pub use floats::{dot, matrix_times_batch, matrix_times_vector, squared_distance};
pub use gram::{Between, byte_gram};
pub use memory::{prefetch, zeros};
pub use symmetric::{SYMMETRIC_BLOCK, symmetric_times_block};

/// An instruction set. A value only ever comes from [`Level::available`], so the processor has it.
#[derive(Clone, Copy, Debug)]
enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    /// With VNNI.
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
}

impl Level {
    /// What this processor runs, narrowest first.
    fn available() -> Vec<Level> {
        let levels = [
            Some(Level::Portable),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().filter(|_| is_x86_feature_detected!("avx512vnni")).map(Level::Avx512),
        ];
        levels.into_iter().flatten().collect()
    }

    fn current() -> Level {
        static CURRENT: LazyLock<Level> = LazyLock::new(|| {
            let cap = std::env::var("EIGENFACED_SIMD").unwrap_or_default();
            let levels = Level::available();
            let capped = levels.iter().find(|level| level.name().eq_ignore_ascii_case(&cap));
            *capped.unwrap_or(&levels[levels.len() - 1])
        });
        *CURRENT
    }

    fn name(self) -> &'static str {
        match self {
            Level::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "avx512",
        }
    }

    #[inline(always)]
    fn run<Op: pulp::WithSimd>(self, op: Op) -> Op::Output {
        use pulp::Simd;
        match self {
            #[cfg(target_arch = "aarch64")]
            Level::Portable => pulp::Arch::new().dispatch(op),
            #[cfg(not(target_arch = "aarch64"))]
            Level::Portable => Simd::vectorize(pulp::Scalar, op),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd) => Simd::vectorize(simd, op),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => Simd::vectorize(simd, op),
        }
    }
}

/// The instruction set in use: `avx512`, `avx2` or `portable`.
pub fn instruction_set() -> &'static str {
    Level::current().name()
}

/// Runs plain loops compiled for the instruction set in use. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(loops: impl FnOnce() -> R) -> R {
    Level::current().run(loops)
}

/// faer's parallelism for a job of so many multiplications: rayon's current pool, if it pays.
pub fn parallelism(multiplications: usize) -> faer::Par {
    match rayon::current_num_threads() {
        threads if threads > 1 && multiplications >= 1 << 23 => faer::Par::rayon(threads),
        _ => faer::Par::Seq,
    }
}
