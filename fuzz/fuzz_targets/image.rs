//! Image files. A picture that decodes has the size that its header promised.

#![no_main]

#[path = "../../src/vision/mod.rs"]
mod vision;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Large pictures only slow the search.
    let Some(header) = vision::inspect(bytes).ok().filter(|it| it.size.area() <= 1 << 16) else { return };
    if let Ok(picture) = vision::decode(bytes) {
        assert_eq!(picture.size(), header.size);
        assert_eq!(picture.pixels().len(), header.size.area() * picture.color().channels());
    }
});
