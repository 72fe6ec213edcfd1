//! Looking after a daemon: `audit`, `backup`, `restore`, `console` and `health`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use prost_types::Timestamp;
use serde_json::json;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;

use super::files::PrivateFile;
use super::json;
use super::output::Output;
use super::session::{PAGE_SIZE, Session, each_page, retry};
use super::values::{self, count, local_time, some_of};
use crate::limits::HANDSHAKE_TIME;
use crate::proto::{self, AuditEntry};
use crate::{config, daemon};

#[derive(clap::Args)]
pub struct Audit {
    /// Only entries since a duration ago (12h) or a time (2030-01-31)
    #[arg(long, value_name = "WHEN", value_parser = values::parse_past)]
    since: Option<Timestamp>,
}

impl Audit {
    /// Prints page by page, since the log can be long.
    pub async fn run(self, session: &Session) -> Result<()> {
        each_page(async |page_token| {
            let request = proto::ListAuditRequest { since: self.since, page_size: PAGE_SIZE, page_token };
            let page = retry(async || session.client.admin().list_audit(request.clone()).await).await?;
            page.entries
                .iter()
                .try_for_each(|entry| session.out.result(json::audit_entry(entry), audit_line(entry)))?;
            Ok(page.next_page_token)
        })
        .await
    }
}

fn audit_line(entry: &AuditEntry) -> String {
    // What was deleted or revoked has only its id left.
    let known_as = |word: &str, name: &str, id: &str| {
        [name, id].iter().find(|text| !text.is_empty()).map(|text| format!("{word} {text}"))
    };
    let details = [
        entry.denied.then(|| "DENIED".to_owned()),
        known_as("by", &entry.token_name, &entry.token),
        known_as("in", &entry.collection_name, &entry.collection),
        (entry.count > 1).then(|| count(entry.count, "time")),
        (!entry.subjects.is_empty()).then(|| format!("on {}", some_of(&entry.subjects, 2))),
    ];
    let details: Vec<_> = details.into_iter().flatten().collect();
    format!("{}  {:<16}  {}", local_time(&entry.time), entry.action, details.join(", "))
}

#[derive(clap::Args)]
pub struct Backup {
    /// The archive to write
    file: PathBuf,
    /// Put the master key in the archive, which then opens for whoever holds it
    #[arg(long)]
    include_key: bool,
}

impl Backup {
    pub async fn run(self, session: &Session) -> Result<()> {
        let mut file = PrivateFile::create(&self.file)?;
        let spinner = session.out.spinner("Backing up");
        let request = proto::BackupRequest { include_key: self.include_key };
        let mut pieces = retry(async || session.client.admin().backup(request).await).await?;
        let (mut bytes, mut notes) = (0, Vec::new());
        while let Some(piece) = pieces.message().await? {
            file.write(&piece.data)?;
            bytes += piece.data.len() as u64;
            notes.extend(piece.notes);
            spinner.set_message(format!("Backing up: {}", HumanBytes(bytes)));
        }
        file.publish_durably()?;
        drop(spinner);
        let record = json!({ "file": self.file.to_string_lossy(), "bytes": bytes, "notes": notes });
        session.out.result(record, format_args!("Wrote {} ({}).", self.file.display(), HumanBytes(bytes)))?;
        session.out.notes(notes);
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Restore {
    /// An archive that `backup` wrote
    file: PathBuf,
    #[command(flatten)]
    storage: config::Storage,
}

impl Restore {
    pub async fn run(self, out: &Output) -> Result<()> {
        let spinner = out.spinner("Restoring");
        let daemon::Restored { collections, people, faces } =
            daemon::restore(&self.file, self.storage).await?;
        drop(spinner);
        let (held, shown) = (count(collections, "collection"), count(people, "person"));
        out.result(
            json!({ "collections": collections, "people": people, "faces": faces }),
            format_args!("Restored {held}, with {} of {shown}.", count(faces, "face")),
        )
    }
}

pub async fn console(session: &Session) -> Result<()> {
    let response =
        retry(async || session.client.admin().create_sign_in(proto::CreateSignInRequest {}).await).await?;
    let link = format!("{}/#code={}", session.options.url()?, response.code);
    session.out.result(json!({ "url": link }), &link)?;
    session.out.notes(["the link signs one browser in, within five minutes"]);
    Ok(())
}

pub async fn health(session: &Session) -> Result<()> {
    let mut health = session.client.health();
    let check = tokio::time::timeout(HANDSHAKE_TIME, health.check(HealthCheckRequest::default()));
    let status = check.await.ok().context("the daemon does not answer")??.into_inner().status();
    ensure!(status == ServingStatus::Serving, "the daemon is running, but not ready");
    session.out.result(json!({ "status": "serving" }), "serving")
}
