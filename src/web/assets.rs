//! The console's files, compiled into the binary.

use axum::{Router, routing::get};

macro_rules! files {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("console/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &files![
    "api.js",
    "dom.js",
    "enrol.js",
    "format.js",
    "icon.svg",
    "identify.js",
    "main.js",
    "model.js",
    "people.js",
    "person.js",
    "pictures.js",
    "plot.js",
    "rebuild.js",
    "sightings.js",
    "signin.js",
    "training.js",
    "widgets.js",
    "base.css",
    "pages.css",
];

/// Nothing inline, nothing from elsewhere, no framing, and no way for a script to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// Serves the page at `/` and its files below `/console/`. They hold no data, so they need no token.
pub fn console() -> Router {
    let page = serve(Router::new(), "/", include_str!("console/index.html"));
    FILES.iter().fold(page, |router, (name, content)| serve(router, &format!("/console/{name}"), content))
}

fn serve(router: Router, path: &str, content: &'static str) -> Router {
    let content_type = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        ("content-type", content_type),
        ("content-security-policy", POLICY),
        ("cache-control", "no-cache"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("permissions-policy", "camera=(self), microphone=(), geolocation=()"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        ("x-frame-options", "DENY"),
    ];
    router.route(path, get(move || async move { (headers, content) }))
}
