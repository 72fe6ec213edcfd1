//! The backup archive. Whatever items are read from any bytes can be written and read back, but not once cut.

#![no_main]

use eigenfaced::store;

#[path = "../../src/store/backup/archive.rs"]
mod archive;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut copy = Vec::new();
    let (mut writer, mut items) = (archive::Writer::new(&mut copy).unwrap(), 0);
    let _ = archive::read(bytes, |item| {
        items += 1;
        Ok(writer.add(&item)?)
    });
    writer.finish().unwrap();
    archive::read(&copy[..], |_| Ok(items -= 1)).unwrap();
    assert_eq!(items, 0);
    assert!(archive::read(&copy[..bytes.len() % copy.len()], |_| Ok(())).is_err());
});
