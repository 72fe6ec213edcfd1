//! The machine's memory bandwidth and peak arithmetic, and the kernels' rates beside them.

use std::hint::black_box;
use std::time::Instant;

use eigenfaced::kernels::{self, Between};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::{QUERIES, TOP, WIDTH, read_templates};

const STEPS: usize = 10_000_000;
/// Independent sums: enough to hide an instruction's latency, and few enough for 16 registers.
const CHAINS: usize = 12;

/// Prints `[kernel, rate, what bounds it, that limit, unit]` for each kernel.
pub fn report(templates: &str) -> anyhow::Result<()> {
    let set = kernels::instruction_set();
    let print = |kernel: &str, rate: f64, limit: &str, peak: f64, unit: &str| {
        println!("{}", serde_json::json!([kernel, rate, limit, peak, unit]));
    };

    let (components, pixels) = (256, 10_304);
    let (basis, batch) = (vec![0.5; components * pixels], vec![0.25; 256 * pixels]);
    let bytes = 4 * basis.len();
    let vector = rate(bytes, || kernels::matrix_times_vector(&basis, &batch[..pixels]));
    let cache = rate(bytes, || read(bytemuck::cast_slice(&basis)));
    print("Matrix times vector, 256 x 10,304", vector, "reading as much, one core", cache, "GB/s");
    let batched = rate(256 * basis.len(), || kernels::matrix_times_batch(&basis, &batch, pixels));
    let float_peak = pulp::Arch::new().dispatch(FloatPeak);
    print(
        "Matrix times a batch of 256 (faer)",
        batched,
        "widest f32 arithmetic, one core",
        float_peak,
        "GMAC/s",
    );

    let (queries, index) = read_templates(templates)?;
    let queries: Vec<&[f32]> = queries.chunks(WIDTH).collect();
    // A face's code, and the four numbers of its bound.
    let scan = rate(index.len() * (WIDTH + 16), || index.nearest(queries[0], TOP));
    let gibibyte = vec![1; 1 << 28];
    let memory = rate(1 << 30, || gibibyte.par_chunks(1 << 22).map(read).max());
    print("Search of 1,000,000, one query", scan, "reading 1 GiB, all cores", memory, "GB/s");

    #[cfg(target_arch = "x86_64")]
    if let Some(peak) = x86::byte_peak(set) {
        let limit = &format!("{set} byte arithmetic, all cores");
        let search = rate(index.len() * WIDTH * QUERIES, || index.nearest_all(&queries, TOP));
        print("Search of 1,000,000, batch of 64", search, limit, peak, "GMAC/s");
        let (images, pixels) = (2414, 32_256);
        let table: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(images * pixels).collect();
        let table: Vec<&[u8]> = table.chunks(pixels).collect();
        let gram =
            rate(images * images / 2 * pixels, || kernels::byte_gram(&table, Between::Rows, &|| false));
        print("Gram matrix, 2,414 x 32,256", gram, limit, peak, "GMAC/s");
    }
    Ok(())
}

/// `amount` a second, in the best of five runs.
fn rate<T>(amount: usize, work: impl Fn() -> T) -> f64 {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        amount as f64 / start.elapsed().as_secs_f64()
    };
    (0..5).map(once).fold(0.0, f64::max)
}

fn read(words: &[u32]) -> u32 {
    kernels::vectorized(
        #[inline(always)]
        || black_box(words).iter().fold(0, |all, word| all ^ word),
    )
}

struct FloatPeak;

impl WithSimd for FloatPeak {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let factor = simd.splat_f32s(black_box(0.5));
        let chains = || {
            simd.vectorize(
                #[inline(always)]
                || {
                    let mut sums = black_box([factor; CHAINS]);
                    for _ in 0..STEPS {
                        for sum in &mut sums {
                            *sum = simd.mul_add_e_f32s(*sum, factor, factor);
                        }
                    }
                    sums
                },
            )
        };
        rate(STEPS * CHAINS * S::F32_LANES, chains)
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{CHAINS, STEPS, black_box, rate};

    /// Exact byte multiply-adds a second on all cores, for the instruction set in use.
    pub fn byte_peak(set: &str) -> Option<f64> {
        let (chains, width): (unsafe fn(), usize) = match set {
            "avx512" => (avx512, 64),
            "avx2" => (avx2, 16),
            _ => return None,
        };
        // SAFETY: the library uses an instruction set only if the processor has it.
        let everywhere = || rayon::broadcast(|_| unsafe { chains() });
        Some(rate(STEPS * CHAINS * width * rayon::current_num_threads(), everywhere))
    }

    #[inline(always)]
    fn repeat<V: Copy>(start: V, step: impl Fn(V) -> V) {
        let mut sums = black_box([start; CHAINS]);
        for _ in 0..STEPS {
            for sum in &mut sums {
                *sum = step(*sum);
            }
        }
        black_box(sums);
    }

    #[target_feature(enable = "avx512f,avx512vnni")]
    fn avx512() {
        let factor = black_box(_mm512_set1_epi8(3));
        repeat(factor, |sum| _mm512_dpbusd_epi32(sum, factor, factor));
    }

    #[target_feature(enable = "avx2")]
    fn avx2() {
        let factor = black_box(_mm256_set1_epi16(3));
        repeat(factor, |sum| _mm256_add_epi32(sum, _mm256_madd_epi16(sum, factor)));
    }
}
