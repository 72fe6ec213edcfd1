//! Hints that change how fast memory is reached, and never what it holds.

use bytemuck::Zeroable;

/// Zeros, on huge pages where Linux has them: faulting in small ones costs as much as a fit's arithmetic.
pub fn zeros<T: Zeroable>(length: usize) -> Vec<T> {
    let zeros = bytemuck::zeroed_vec::<T>(length);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = zeros.as_ptr().cast::<u8>().cast_mut();
        let skip = start.align_offset(HUGE_PAGE);
        let bytes = size_of_val(&*zeros).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
        if bytes >= 4 * HUGE_PAGE {
            // SAFETY: the range lies within the vector, and this advice leaves its contents as they are.
            let _ = unsafe {
                rustix::mm::madvise(start.add(skip).cast(), bytes, rustix::mm::Advice::LinuxHugepage)
            };
        }
    }
    zeros
}

/// Starts loading `value` into the cache.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of_val(value)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        let address = std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset);
        // SAFETY: every x86-64 processor has the instruction, and it cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
