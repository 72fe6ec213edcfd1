//! The daemon's settings. A flag overrides the environment, which overrides the settings file.

use std::{
    fs, io,
    net::SocketAddr,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use clap::builder::BoolishValueParser;
use serde::Deserialize;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";
/// In the data folder.
pub const ADMIN_TOKEN_FILE: &str = "admin.token";

/// The same wherever a command is run, so that the CLI finds the daemon's admin token.
pub fn default_data() -> PathBuf {
    dirs::data_local_dir().unwrap_or_default().join("eigenfaced")
}

#[derive(clap::Args, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// A TOML file of these settings, named as the flags are
    #[arg(long, env = "EIGENFACED_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,
    /// Where to listen, for gRPC, JSON and the console [default: 127.0.0.1:50051]
    #[arg(long, env = "EIGENFACED_LISTEN", value_name = "IP:PORT")]
    pub listen: Option<SocketAddr>,
    /// The data folder [default: eigenfaced, in the user's data folder]
    #[arg(long, env = "EIGENFACED_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// Share a PostgreSQL database with other replicas, in place of sled
    #[arg(long, env = "EIGENFACED_STORE", value_name = "postgres://…", hide_env_values = true)]
    pub store: Option<String>,
    /// The master key, made if the store is new [default: master.key in the data folder]
    #[arg(long, env = "EIGENFACED_KEY_FILE", value_name = "FILE")]
    pub key_file: Option<PathBuf>,
    /// The YuNet face detector [default: downloaded when first needed]
    #[arg(long, env = "EIGENFACED_DETECTOR", value_name = "FILE")]
    pub detector: Option<PathBuf>,

    /// Serve TLS with this PEM certificate chain; a renewed one loads without a restart
    #[arg(long, env = "EIGENFACED_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, env = "EIGENFACED_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Accept only clients with a certificate from this authority (mutual TLS)
    #[arg(long, env = "EIGENFACED_TLS_CLIENT_CA", value_name = "FILE")]
    pub tls_client_ca: Option<PathBuf>,
    /// Serve TLS with a certificate made in the data folder, as tls/cert.pem
    #[arg(long, env = "EIGENFACED_TLS_SELF_SIGNED", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub tls_self_signed: Option<bool>,
    /// A further host name or address for the self-signed certificate
    #[arg(long, env = "EIGENFACED_TLS_NAME", value_name = "NAME", value_delimiter = ',')]
    pub tls_name: Option<Vec<String>>,
    /// Allow plaintext beyond loopback, because a proxy ends TLS
    #[arg(long, env = "EIGENFACED_BEHIND_PROXY", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub behind_proxy: Option<bool>,

    /// How long sightings are kept [default: 7d]
    #[arg(long, env = "EIGENFACED_KEEP_SIGHTINGS", value_name = "DURATION")]
    pub keep_sightings: Option<Span>,
    /// How long audit entries are kept [default: 365d]
    #[arg(long, env = "EIGENFACED_KEEP_AUDIT", value_name = "DURATION")]
    pub keep_audit: Option<Span>,
    /// Memory for requests and frames that have arrived but are not yet answered [default: 352]
    #[arg(long, env = "EIGENFACED_UPLOAD_MEMORY", value_name = "MIB")]
    pub upload_memory: Option<std::num::NonZeroU32>,
    /// On shutdown, how long to go on serving while reporting not ready [default: 0s]
    #[arg(long, env = "EIGENFACED_DRAIN_DELAY", value_name = "DURATION")]
    pub drain_delay: Option<Span>,
    /// [default: text]
    #[arg(long, env = "EIGENFACED_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// error, warn, info, debug or trace [default: info]
    #[arg(long, env = "EIGENFACED_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<String>,
}

/// Where the data is, for a command that opens it without a daemon.
#[derive(clap::Args, Clone, Default)]
pub struct Storage {
    /// The data folder [default: eigenfaced, in the user's data folder]
    #[arg(long, env = "EIGENFACED_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// A PostgreSQL database, in place of sled
    #[arg(long, env = "EIGENFACED_STORE", value_name = "postgres://…", hide_env_values = true)]
    pub store: Option<String>,
    /// The master key [default: master.key in the data folder]
    #[arg(long, env = "EIGENFACED_KEY_FILE", value_name = "FILE")]
    pub key_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogFormat {
    Text,
    Json,
}

/// A length of time, written like `90s`, `12h` or `7d`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = humantime::DurationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        humantime::parse_duration(text).map(Self)
    }
}

impl TryFrom<String> for Span {
    type Error = humantime::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read the settings file {}: {cause}", .path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("the settings file {}: {fault}", .path.display())]
    Invalid { path: PathBuf, fault: String },
}

impl Settings {
    /// Fills in what is unset from the settings file, if one is named.
    pub fn with_file(self) -> Result<Self, ConfigError> {
        let Some(path) = self.config.clone() else { return Ok(self) };
        let bytes = fs::read(&path).map_err(|cause| ConfigError::Read { path: path.clone(), cause })?;
        let file = Self::parse(&encoding_rs::UTF_8.decode(&bytes).0);
        let file = file.map_err(|fault| ConfigError::Invalid { path: path.clone(), fault })?;
        let beside =
            |file: Option<PathBuf>| file.map(|file| path.parent().unwrap_or(Path::new("")).join(file));
        Ok(Self {
            config: None,
            listen: self.listen.or(file.listen),
            data: self.data.or(beside(file.data)),
            store: self.store.or(file.store),
            key_file: self.key_file.or(beside(file.key_file)),
            detector: self.detector.or(beside(file.detector)),
            tls_cert: self.tls_cert.or(beside(file.tls_cert)),
            tls_key: self.tls_key.or(beside(file.tls_key)),
            tls_client_ca: self.tls_client_ca.or(beside(file.tls_client_ca)),
            tls_self_signed: self.tls_self_signed.or(file.tls_self_signed),
            tls_name: self.tls_name.or(file.tls_name),
            behind_proxy: self.behind_proxy.or(file.behind_proxy),
            keep_sightings: self.keep_sightings.or(file.keep_sightings),
            keep_audit: self.keep_audit.or(file.keep_audit),
            upload_memory: self.upload_memory.or(file.upload_memory),
            drain_delay: self.drain_delay.or(file.drain_delay),
            log_format: self.log_format.or(file.log_format),
            log_level: self.log_level.or(file.log_level),
        })
    }

    /// Keys may be in either case, with `-` or `_`. An error never quotes a line, which may hold a password.
    fn parse(text: &str) -> Result<Self, String> {
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })?;
        let mut settings = toml::Table::new();
        for (key, value) in table {
            if settings.insert(key.to_lowercase().replace('_', "-"), value).is_some() {
                return Err(format!("`{key}` is set twice"));
            }
        }
        settings.try_into().map_err(|error: toml::de::Error| error.to_string().trim().replace('\n', " "))
    }

    pub fn storage(&self) -> Storage {
        Storage { data: self.data.clone(), store: self.store.clone(), key_file: self.key_file.clone() }
    }
}

impl Storage {
    pub fn folder(&self) -> PathBuf {
        self.data.clone().unwrap_or_else(default_data)
    }
}
