//! The daemon as a process: its log, its limits on files, what it prints, and its signals.

use std::io::{self, IsTerminal, Write};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use super::{Daemon, StartError};
use crate::config::{ADMIN_TOKEN_FILE, LogFormat, Settings};

/// Runs until SIGTERM or SIGINT.
pub async fn serve(settings: Settings) -> Result<(), StartError> {
    let settings = settings.with_file()?;
    start_log(&settings)?;
    // Each connection is an open file, and a core dump would hold faces and keys.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), ..getrlimit(Resource::Core) });

    let (token, json) =
        (settings.storage().folder().join(ADMIN_TOKEN_FILE), settings.log_format == Some(LogFormat::Json));
    let daemon = Daemon::start(settings).await?;
    let listen = |kind| signal(kind).expect("SIGTERM and SIGINT can be handled");
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate()), listen(SignalKind::interrupt()));

    let (address, scheme) = (daemon.address(), if daemon.tls.is_some() { "https" } else { "http" });
    let console = format!("{scheme}://{address}/");
    tracing::info!(%address, %console, "listening");
    if !json {
        let _ = writeln!(
            io::stdout(),
            "Listening on {address}\nConsole: {console} (`eigenfaced console` prints a sign-in link)\nAdmin token: in {}",
            token.display()
        );
    }
    let signalled = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    daemon.run(signalled).await;
    Ok(())
}

/// Other crates log only warnings, whatever the level: below that they would print headers and bodies.
fn start_log(settings: &Settings) -> Result<(), StartError> {
    let name = settings.log_level.as_deref().unwrap_or("info");
    let level: Level = name.parse().map_err(|_| {
        StartError::Settings(format!(
            "the log level is {name:?}, but must be error, warn, info, debug or trace"
        ))
    })?;
    let filter = Targets::new().with_target("eigenfaced", level).with_default(level.min(Level::WARN));
    let layer = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let layer = match settings.log_format.unwrap_or(LogFormat::Text) {
        LogFormat::Text => layer.with_ansi(io::stderr().is_terminal()).with_target(false).boxed(),
        LogFormat::Json => layer.json().boxed(),
    };
    let _ = tracing_subscriber::registry().with(layer).with(filter).try_init();
    Ok(())
}
