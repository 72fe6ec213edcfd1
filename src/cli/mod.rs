//! The command line: `serve`, a few commands that work alone, and client commands that speak only gRPC.
//!
//! Results go to standard output, for people or as one JSON object a line. Notes, progress and errors go to
//! standard error. The exit status is 0 on success, 1 if anything failed, and 2 for a mistake in the command.

mod admin;
mod backoff;
mod collections;
mod demo;
mod enroll;
mod erasure;
mod evaluate;
mod faces;
mod failure;
mod files;
mod identify;
mod json;
mod model;
mod model_images;
mod output;
mod people;
mod pictures;
mod project;
mod session;
mod sightings;
mod stream;
mod tokens;
mod train;
mod values;

use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use self::output::Output;
use self::session::{Connection, Session};
use crate::{config, daemon};

/// The exit statuses that a shell gives a program ended by SIGINT and by SIGPIPE.
const INTERRUPTED: u8 = 130;
const PIPE_CLOSED: u8 = 141;

const EXAMPLES: &str = "\
To see it work:
  eigenfaced demo

To use it on your own pictures:
  eigenfaced serve &
  eigenfaced enroll people/        # one folder for each person
  eigenfaced identify photo.jpg";

/// A face recognition daemon built on eigenfaces, and its client.
#[derive(Parser)]
#[command(name = "eigenfaced", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object a line
    #[arg(long, global = true, help_heading = session::HEADING)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon
    Serve(Box<config::Settings>),
    /// Try it out on a temporary daemon, with drawn faces or your own
    Demo(demo::Demo),
    #[command(flatten)]
    Client(ClientCommand),
    /// Measure how well your own pictures will be recognised; needs no daemon
    Evaluate(evaluate::Evaluate),
    /// Fill an empty data folder or database from a backup; needs no daemon
    Restore(admin::Restore),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum ClientCommand {
    /// Add faces from a folder, a list or files
    #[command(alias = "enrol")]
    Enroll(enroll::Enroll),
    /// Name the faces in pictures
    Identify(identify::Identify),
    /// Compare a picture with one person
    Verify(identify::Verify),
    /// Print the eigenface weights of pictures
    Project(project::Project),
    /// Rebuild a face from a picture or from its weights
    Reconstruct(project::Reconstruct),
    /// Change how the model is trained, and retrain it
    Train(train::Train),
    /// List, show, rename, export and erase people
    #[command(subcommand)]
    People(people::People),
    /// List, show, move and erase single faces
    #[command(subcommand)]
    Faces(faces::Faces),
    /// Create, list and erase independent galleries
    #[command(subcommand)]
    Collections(collections::Collections),
    /// Show, draw, roll back, import and export models
    #[command(subcommand)]
    Model(model::Models),
    /// Identify the faces in a video file, a webcam or an RTSP camera
    Stream(stream::Stream),
    /// Print sightings as they happen
    Watch(sightings::Watch),
    /// List past sightings
    Sightings(sightings::Sightings),
    /// Create, list and revoke access tokens
    #[command(subcommand)]
    Tokens(tokens::Tokens),
    /// Print the audit log
    Audit(admin::Audit),
    /// Write everything that the daemon holds to one archive
    Backup(admin::Backup),
    /// Print a one-time link that signs in to the web console
    Console,
    /// Exit with 0 if the daemon is ready to answer
    Health,
}

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let cli = parse();
    let out = Output::new(cli.json);
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(run(cli, &out));
        // A blocked read, such as a prompt's, must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(()) if out.has_failed() => ExitCode::FAILURE,
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<Interrupted>() => INTERRUPTED.into(),
        Err(error) if error.is::<output::PipeClosed>() => PIPE_CLOSED.into(),
        Err(error) => {
            out.error(failure::describe(&error));
            ExitCode::FAILURE
        }
    }
}

/// The client's options are accepted anywhere on the line, but `serve` must not seem to obey them:
/// `serve --token X` would promise a protection that is not there.
fn parse() -> Cli {
    let client_only: Vec<_> = Connection::augment_args(clap::Command::new(""))
        .get_arguments()
        .map(|argument| argument.get_id().to_string())
        .chain(["json".to_owned()])
        .filter(|id| id != "data")
        .collect();
    let mut command = Cli::command();
    let hidden: Vec<_> = command
        .get_arguments()
        .filter(|argument| client_only.iter().any(|id| argument.get_id() == id))
        .map(|argument| argument.clone().hide(true))
        .collect();
    for name in ["serve", "demo", "evaluate", "restore", "completions"] {
        let shown = |id: &clap::Id| id == "json" && matches!(name, "demo" | "evaluate" | "restore");
        let hidden = hidden.iter().filter(|argument| !shown(argument.get_id()));
        command = command.mut_subcommand(name, |local| local.args(hidden));
    }
    let matches = command.get_matches_mut();
    let typed = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
    if let (Some("serve"), Some(id)) = (matches.subcommand_name(), client_only.iter().find(|id| typed(id))) {
        let message =
            format!("--{} is an option of clients; see `eigenfaced serve --help`", id.replace('_', "-"));
        command.error(ErrorKind::ArgumentConflict, message).exit();
    }
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Command::Client(ClientCommand::Tokens(tokens)) = &mut cli.command {
        tokens.limit_to(cli.connection.collection.clone().filter(|_| typed("collection")));
    }
    cli
}

async fn run(cli: Cli, out: &Output) -> Result<()> {
    match cli.command {
        Command::Serve(settings) => Ok(daemon::serve(*settings).await?),
        Command::Demo(demo) => interruptible(demo.run(out)).await,
        Command::Client(command) => command.run(&cli.connection.open(out).await?).await,
        Command::Evaluate(evaluate) => evaluate.run(out),
        Command::Restore(restore) => restore.run(out).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "eigenfaced", &mut script);
            out.raw(&script)
        }
    }
}

impl ClientCommand {
    async fn run(self, session: &Session) -> Result<()> {
        // A signal is the usual way for these two to end, so they take it themselves.
        let ends_on_signal = matches!(self, Self::Stream(_) | Self::Watch(_));
        let work = async {
            match self {
                Self::Enroll(command) => command.run(session).await,
                Self::Identify(command) => command.run(session).await,
                Self::Verify(command) => command.run(session).await,
                Self::Project(command) => command.run(session).await,
                Self::Reconstruct(command) => command.run(session).await,
                Self::Train(command) => command.run(session).await,
                Self::People(command) => command.run(session).await,
                Self::Faces(command) => command.run(session).await,
                Self::Collections(command) => command.run(session).await,
                Self::Model(command) => command.run(session).await,
                Self::Stream(command) => command.run(session).await,
                Self::Watch(command) => command.run(session).await,
                Self::Sightings(command) => command.run(session).await,
                Self::Tokens(command) => command.run(session).await,
                Self::Audit(command) => command.run(session).await,
                Self::Backup(command) => command.run(session).await,
                Self::Console => admin::console(session).await,
                Self::Health => admin::health(session).await,
            }
        };
        if ends_on_signal { work.await } else { interruptible(work).await }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
struct Interrupted;

/// Drops the work on a signal, so that its temporary files are removed.
async fn interruptible(work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::select! {
        biased;
        () = stop_signal()? => Err(Interrupted.into()),
        result = work => result,
    }
}

/// Ends at SIGINT or SIGTERM.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_options_collide() {
        Cli::command().debug_assert();
    }
}
