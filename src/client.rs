//! A connection to a daemon, for Rust programs and the command line.
//!
//! Takes an address and credentials, and gives the four gRPC clients over one channel. Each sends the token
//! and accepts the largest message. A token never leaves the machine in plaintext unless that is asked for.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, fs, io};

use futures_util::future::BoxFuture;
use http::{HeaderValue, Uri, header};
use tonic::body::Body;
use tonic::transport::{self, Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic_health::pb::health_client::HealthClient;
use tower::Service;

use crate::limits::{HANDSHAKE_TIME, MESSAGE_BYTES};
use crate::proto::admin_client::AdminClient;
use crate::proto::gallery_client::GalleryClient;
use crate::proto::models_client::ModelsClient;
use crate::proto::recognition_client::RecognitionClient;
use crate::proto::{LATEST, MIN_REVISION, REVISION};

/// How often an open stream checks that the daemon is still there.
const PING_INTERVAL: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub struct Options {
    /// `host:port`, `http://host:port` or `https://host:port`. Without a scheme, TLS is used when `ca` or
    /// `identity` is set, or when the host is not loopback and `plaintext` is not set.
    pub address: String,
    pub token: Option<String>,
    /// A PEM file of the certificates to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    /// The PEM files of a certificate and its private key, for mutual TLS.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Allows a token to go unencrypted to another machine.
    pub plaintext: bool,
    /// Makes every answer reflect all earlier commits, whichever replica gives it: the first call asks for
    /// the latest revision, and later ones for the highest that the client has seen.
    pub consistent: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("{0:?} is not an address; write host:port, http://host:port or https://host:port")]
    Address(String),
    #[error("the token holds a character that no token has; copy it again")]
    Token,
    #[error("the token would go unencrypted to {0}; use https://, or allow it with --plaintext")]
    Plaintext(String),
    #[error("certificates need TLS, but the address {0} asks for plaintext; use https://")]
    UnusedCertificate(String),
    #[error("cannot read {}", .path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("the TLS certificates cannot be used")]
    Tls(#[source] transport::Error),
    #[error("cannot connect to {url}")]
    Unreachable { url: String, source: transport::Error },
}

impl Options {
    /// The daemon's address with its scheme, such as `http://127.0.0.1:50051`.
    pub fn url(&self) -> Result<String, ConnectError> {
        let uri = self.uri()?;
        let tls = match uri.scheme_str() {
            Some(scheme) => scheme == "https",
            None => self.has_certificates() || !(self.plaintext || self.is_loopback()),
        };
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        Ok(format!("{}://{authority}", if tls { "https" } else { "http" }))
    }

    /// Whether the address names this machine.
    pub fn is_loopback(&self) -> bool {
        self.uri().is_ok_and(|uri| {
            let host = host(&uri);
            host.eq_ignore_ascii_case("localhost")
                || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
        })
    }

    fn uri(&self) -> Result<Uri, ConnectError> {
        let usable = |uri: &Uri| {
            let plain_authority = uri.authority().is_some_and(|authority| {
                let port = authority.as_str().strip_prefix(authority.host());
                port.is_some_and(|port| port.is_empty() || authority.port().is_some())
            });
            plain_authority
                && !host(uri).is_empty()
                && matches!(uri.scheme_str(), None | Some("http" | "https"))
                && matches!(uri.path(), "" | "/")
        };
        let uri = self.address.trim().parse().ok().filter(usable);
        uri.ok_or_else(|| ConnectError::Address(self.address.clone()))
    }

    fn has_certificates(&self) -> bool {
        self.ca.is_some() || self.identity.is_some()
    }

    fn endpoint(&self) -> Result<Endpoint, ConnectError> {
        let url = self.url()?;
        let endpoint = Endpoint::from_shared(url.clone())
            .map_err(|_| ConnectError::Address(self.address.clone()))?
            .connect_timeout(HANDSHAKE_TIME)
            .http2_keep_alive_interval(PING_INTERVAL);
        if url.starts_with("https:") {
            endpoint.tls_config(self.tls()?).map_err(ConnectError::Tls)
        } else if self.has_certificates() {
            Err(ConnectError::UnusedCertificate(url))
        } else if self.token.is_some() && !self.plaintext && !self.is_loopback() {
            Err(ConnectError::Plaintext(url))
        } else {
            Ok(endpoint)
        }
    }

    fn tls(&self) -> Result<ClientTlsConfig, ConnectError> {
        let read =
            |path: &Path| fs::read(path).map_err(|source| ConnectError::File { path: path.into(), source });
        let tls = ClientTlsConfig::new().domain_name(host(&self.uri()?)).timeout(HANDSHAKE_TIME);
        let tls = match &self.ca {
            Some(ca) => tls.ca_certificate(Certificate::from_pem(read(ca)?)),
            None => tls.with_native_roots(),
        };
        Ok(match &self.identity {
            Some((certificate, key)) => tls.identity(Identity::from_pem(read(certificate)?, read(key)?)),
            None => tls,
        })
    }
}

/// Leaves the token out, so that no log can hold it.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("address", &self.address).finish_non_exhaustive()
    }
}

/// Without the brackets of an IPv6 address.
fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// Clones share one connection, which is made again when it breaks.
#[derive(Clone, Debug)]
pub struct Client {
    channel: Channel,
    authorization: Option<HeaderValue>,
    /// Under [`Options::consistent`], the highest revision seen; 0 before any.
    revision: Option<Arc<AtomicU64>>,
}

macro_rules! service {
    ($name:ident, $client:ident) => {
        pub fn $name(&self) -> $client<Client> {
            $client::new(self.clone())
                .max_decoding_message_size(MESSAGE_BYTES)
                .max_encoding_message_size(MESSAGE_BYTES)
        }
    };
}

impl Client {
    pub async fn connect(options: &Options) -> Result<Client, ConnectError> {
        let authorization = options.token.as_deref().map(bearer).transpose()?;
        let url = options.url()?;
        let channel = options.endpoint()?.connect().await;
        let channel = channel.map_err(|source| ConnectError::Unreachable { url, source })?;
        Ok(Client { channel, authorization, revision: options.consistent.then(Arc::default) })
    }

    service!(recognition, RecognitionClient);
    service!(gallery, GalleryClient);
    service!(models, ModelsClient);
    service!(admin, AdminClient);

    /// The standard gRPC health service, which needs no token.
    pub fn health(&self) -> HealthClient<Channel> {
        HealthClient::new(self.channel.clone())
    }

    /// Notes a revision that came in a stream's message, after the response's metadata.
    pub fn saw(&self, revision: u64) {
        if let Some(highest) = &self.revision {
            highest.fetch_max(revision, Ordering::Relaxed);
        }
    }
}

fn bearer(token: &str) -> Result<HeaderValue, ConnectError> {
    let mut value =
        HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| ConnectError::Token)?;
    value.set_sensitive(true);
    Ok(value)
}

/// Adds the token and the revision to each call, unless the call has its own.
impl Service<http::Request<Body>> for Client {
    type Response = http::Response<Body>;
    type Error = transport::Error;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.channel.poll_ready(context)
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        let headers = request.headers_mut();
        if let Some(authorization) = &self.authorization {
            headers.entry(header::AUTHORIZATION).or_insert_with(|| authorization.clone());
        }
        if let Some(highest) = &self.revision {
            headers.entry(MIN_REVISION).or_insert_with(|| match highest.load(Ordering::Relaxed) {
                0 => HeaderValue::from_static(LATEST),
                revision => revision.into(),
            });
        }
        let (response, highest) = (self.channel.call(request), self.revision.clone());
        Box::pin(async move {
            let response = response.await?;
            let revision =
                response.headers().get(REVISION).and_then(|value| value.to_str().ok()?.parse().ok());
            if let Some((highest, revision)) = highest.zip(revision) {
                highest.fetch_max(revision, Ordering::Relaxed);
            }
            Ok(response)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(address: &str) -> Options {
        Options { address: address.into(), token: Some("secret".into()), ..Options::default() }
    }

    #[test]
    fn a_bare_address_is_plaintext_only_on_loopback() {
        for (address, url) in [
            ("127.0.0.1:50051", "http://127.0.0.1:50051"),
            ("LocalHost:1", "http://LocalHost:1"),
            ("[::1]:1", "http://[::1]:1"),
            (" http://127.0.0.1:1/ ", "http://127.0.0.1:1"),
            ("faces.example:1", "https://faces.example:1"),
            ("localhost.example:1", "https://localhost.example:1"),
        ] {
            assert_eq!(at(address).url().unwrap(), url);
        }
        let trusting = Options { ca: Some("ca.pem".into()), ..at("localhost:1") };
        assert_eq!(trusting.url().unwrap(), "https://localhost:1");
    }

    #[test]
    fn a_token_leaves_the_machine_unencrypted_only_when_allowed() {
        let options = at("http://faces.example:1");
        assert!(matches!(options.endpoint(), Err(ConnectError::Plaintext(_))));
        assert!(Options { token: None, ..options.clone() }.endpoint().is_ok());
        assert!(Options { plaintext: true, ..options }.endpoint().is_ok());
    }

    #[test]
    fn what_is_not_an_address_is_refused() {
        for address in
            ["", ":1", "a b", "ftp://host:1", "host:port", "host:99999", "http://host:1/path", "u@host:1"]
        {
            assert!(matches!(at(address).url(), Err(ConnectError::Address(_))), "{address}");
        }
    }
}
