//! Every parser of a short text, each given every input: names, page tokens, ids, sizes, times, boxes, labels,
//! the addresses of cameras and databases, and the settings file.

#![no_main]

use std::{fs, sync::LazyLock};

use eigenfaced::{
    engine::{self, Error, Result},
    limits, proto, store,
    vision::Size,
};

#[path = "../../src/config.rs"]
mod config;
#[path = "../../src/engine/names.rs"]
mod names;
#[path = "../../src/grpc/paging.rs"]
mod paging;
#[path = "../../src/store/postgres/server.rs"]
mod server;
#[path = "../../src/cli/stream/source.rs"]
mod source;
#[path = "../../src/cli/values.rs"]
mod values;
mod session {
    pub fn describe(error: &tokio_postgres::Error) -> String {
        error.to_string()
    }
}

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = &*String::from_utf8_lossy(bytes);
    if let Ok(name) = names::name("person", text) {
        assert_eq!(names::name("person", &name).unwrap(), name);
        let page = paging::Page::<String>::new(0, &paging::token(Some(&name))).unwrap();
        assert_eq!(page.after, Some(name));
    }
    let _ = names::relabel(&Default::default(), &[(text.into(), text.into())].into());
    let _ = (paging::Page::<String>::new(1, text), paging::Page::<u64>::new(1, text));
    let _ = (paging::Page::<store::Id>::new(1, text), text.parse::<Size>(), store::Key::from_hex(text));
    let _ = (values::parse_future(text), values::parse_past(text));
    let _ = (values::parse_box(text), values::parse_label(text));
    let _ = eigenfaced::client::Options { address: text.into(), ..Default::default() }.url();

    let camera = source::Source::new(text.into());
    let _ = (camera.input(), camera.redact(text));

    // The last option wins, so no certificate file is read.
    let url = format!("postgres://{text}{}sslmode=disable", if text.contains('?') { '&' } else { '?' });
    let _ = server::Server::parse(&url, None);

    let file = FOLDER.path().join("settings.toml");
    // Overwriting a file would make ext4 flush it each time.
    let _ = fs::remove_file(&file);
    fs::write(&file, bytes).unwrap();
    let _ = config::Settings { config: Some(file), ..Default::default() }.with_file();
});
