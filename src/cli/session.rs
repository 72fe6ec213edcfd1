//! How client commands reach the daemon: the connection's options, the token, retries and pages.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use tonic::{Code, Response, Status};

use super::output::Output;
use crate::client::{Client, Options};
use crate::{config, limits};

pub const HEADING: &str = "Client options";
pub const PAGE_SIZE: u32 = limits::PAGE_SIZE as u32;
/// The pauses before each new try of a call that found the daemon busy or away.
const RETRY_MILLISECONDS: [u64; 4] = [100, 300, 800, 1_800];

#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
pub struct Connection {
    /// The gallery to use [default: default]
    #[arg(
        short,
        long,
        global = true,
        value_name = "NAME",
        env = "EIGENFACED_COLLECTION",
        hide_env_values = true
    )]
    pub collection: Option<String>,
    /// The daemon: HOST:PORT, or with http:// or https://
    #[arg(long, global = true, env = "EIGENFACED_ADDR", hide_env_values = true)]
    #[arg(default_value = config::DEFAULT_ADDRESS)]
    addr: String,
    /// An access token [default: the admin token in the data folder]
    #[arg(long, global = true, env = "EIGENFACED_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A file that holds the token
    #[arg(long, global = true, value_name = "FILE", env = "EIGENFACED_TOKEN_FILE", hide_env_values = true)]
    token_file: Option<PathBuf>,
    /// The daemon's data folder
    #[arg(long, global = true, value_name = "DIR", env = "EIGENFACED_DATA", hide_env_values = true)]
    data: Option<PathBuf>,
    /// Use TLS, and trust the certificates in this PEM file
    #[arg(long, global = true, value_name = "FILE", env = "EIGENFACED_CA", hide_env_values = true)]
    ca: Option<PathBuf>,
    /// The client's certificate, for mutual TLS
    #[arg(long, global = true, value_name = "FILE", env = "EIGENFACED_CERT", hide_env_values = true)]
    cert: Option<PathBuf>,
    /// Its private key [default: in the certificate's file]
    #[arg(long, global = true, value_name = "FILE", env = "EIGENFACED_CERT_KEY", hide_env_values = true)]
    cert_key: Option<PathBuf>,
    /// Send the token and pictures to another machine without TLS
    #[arg(long, global = true, env = "EIGENFACED_PLAINTEXT", hide_env_values = true)]
    #[arg(value_parser = BoolishValueParser::new())]
    plaintext: bool,
}

impl Connection {
    pub async fn open(self, out: &Output) -> Result<Session> {
        let mut options = Options {
            address: self.addr.clone(),
            token: None,
            ca: self.ca.clone(),
            identity: self.cert.clone().map(|cert| (cert.clone(), self.cert_key.clone().unwrap_or(cert))),
            plaintext: self.plaintext,
            consistent: true,
        };
        options.token = self.token(options.is_loopback())?;
        Session::open(options, self.collection.unwrap_or_default(), out.clone()).await
    }

    /// This machine's admin token goes to another machine only if its folder was named.
    fn token(&self, loopback: bool) -> Result<Option<String>> {
        if let Some(token) = self.token.as_ref().filter(|token| !token.is_empty()) {
            return Ok(Some(token.clone()));
        }
        if let Some(file) = &self.token_file {
            let token = fs::read_to_string(file);
            return token.map(Some).with_context(|| format!("cannot read the token in {}", file.display()));
        }
        let data = self.data.clone().or_else(|| loopback.then(config::default_data));
        Ok(data.and_then(|data| fs::read_to_string(data.join(config::ADMIN_TOKEN_FILE)).ok()))
    }
}

pub struct Session {
    pub client: Client,
    pub options: Options,
    pub out: Output,
    collection: String,
}

impl Session {
    pub async fn open(options: Options, collection: String, out: Output) -> Result<Self> {
        Ok(Self { client: Client::connect(&options).await?, options, out, collection })
    }

    /// Empty if none was named, which the daemon takes for `default`.
    pub fn collection(&self) -> String {
        self.collection.clone()
    }
}

/// Makes a call that is safe to repeat, and tries again for a few seconds while the daemon is busy or away.
pub async fn retry<T>(mut call: impl AsyncFnMut() -> Result<Response<T>, Status>) -> Result<T, Status> {
    for pause in RETRY_MILLISECONDS {
        match call().await {
            Err(status) if matches!(status.code(), Code::ResourceExhausted | Code::Unavailable) => {
                tokio::time::sleep(Duration::from_millis(pause + fastrand::u64(..pause))).await;
            }
            result => return result.map(Response::into_inner),
        }
    }
    call().await.map(Response::into_inner)
}

/// Calls `page` with each page token, the empty one first, for as long as it gives another.
pub async fn each_page(mut page: impl AsyncFnMut(String) -> Result<String>) -> Result<()> {
    let mut token = page(String::new()).await?;
    while !token.is_empty() {
        token = page(token).await?;
    }
    Ok(())
}

/// Every item of a list. `page` takes a page token, and gives that page's items and the next token.
pub async fn all_pages<T>(
    mut page: impl AsyncFnMut(String) -> Result<Response<(Vec<T>, String)>, Status>,
) -> Result<Vec<T>> {
    let mut all = Vec::new();
    each_page(async |token| {
        let (items, next) = retry(async || page(token.clone()).await).await?;
        all.extend(items);
        Ok(next)
    })
    .await?;
    Ok(all)
}
