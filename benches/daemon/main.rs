//! Measures a real daemon from outside, and prints Markdown tables.
//!
//!     EIGENFACED_TEST_DATA=… cargo bench --bench daemon -- scale|training|churn|cameras|replicas|width

mod cameras;
mod churn;
mod faces;
mod load;
mod measure;
mod replicas;
mod scale;
#[allow(dead_code, unused_imports, reason = "only the database is needed here")]
#[path = "../../tests/it/servers/mod.rs"]
mod servers;
#[path = "../../tests/it/support/mod.rs"]
mod support;
mod training;
mod width;

/// One thread, so that the load takes as little as it can from the daemon.
#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        ["scale"] => scale::report(&[1_000, 10_000, 100_000]).await,
        ["scale", faces] => scale::report(&[faces.parse().expect("a number of faces")]).await,
        ["training"] => training::report().await,
        ["churn"] => churn::report().await,
        ["cameras"] => cameras::report().await,
        ["replicas"] => replicas::report().await,
        ["width"] => width::report().await,
        ["load", addresses, ref files @ ..] => load::for_peers(addresses, files).await,
        _ => eprintln!(
            "usage: cargo bench --bench daemon -- scale [FACES]|training|churn|cameras|replicas|width"
        ),
    }
}
