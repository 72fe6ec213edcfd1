//! The frames that `stream` reads from ffmpeg.

#![no_main]

use eigenfaced::{proto, vision};
use futures_util::FutureExt;

#[path = "../../src/cli/stream/frames.rs"]
mod frames;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut rest = bytes;
    while let Ok(Some(_)) = frames::read(&mut rest).now_or_never().expect("a slice never waits") {}
});
