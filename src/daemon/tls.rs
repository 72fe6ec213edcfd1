//! TLS with rustls. The files are looked at for each connection, so a renewed certificate needs no restart.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tokio_rustls::TlsAcceptor;

use super::StartError;
use crate::{config::Settings, store::write_private};

pub struct Files {
    certificate: PathBuf,
    key: PathBuf,
    client_authority: Option<PathBuf>,
    /// The names for a certificate that is made here.
    self_signed: Option<Vec<String>>,
}

pub struct Tls {
    files: Files,
    /// The files' contents when they were last tried, and the last good result.
    loaded: Mutex<(Vec<u8>, TlsAcceptor)>,
}

impl Files {
    /// `None` for plaintext, which is refused beyond loopback unless a proxy ends TLS.
    pub fn from_settings(settings: &Settings, address: SocketAddr) -> Result<Option<Self>, StartError> {
        let refuse = |message: &str| Err(StartError::Settings(message.into()));
        let client_authority = settings.tls_client_ca.clone();
        match (settings.tls_cert.clone(), settings.tls_key.clone(), settings.tls_self_signed.unwrap_or(false))
        {
            (Some(certificate), Some(key), false) => {
                let files = Self { certificate, key, client_authority, self_signed: None };
                files.acceptor().map(|_| Some(files))
            }
            (None, None, true) => {
                let mut names = vec!["localhost".into(), "127.0.0.1".into(), "::1".into()];
                names.extend((!address.ip().is_unspecified()).then(|| address.ip().to_string()));
                names.extend(settings.tls_name.iter().flatten().cloned());
                let folder = settings.storage().folder().join("tls");
                let (certificate, key) = (folder.join("cert.pem"), folder.join("key.pem"));
                Ok(Some(Self { certificate, key, client_authority, self_signed: Some(names) }))
            }
            (None, None, false) if client_authority.is_some() => refuse("--tls-client-ca needs TLS to be on"),
            (None, None, false) if address.ip().is_loopback() || settings.behind_proxy == Some(true) => {
                Ok(None)
            }
            (None, None, false) => refuse(&format!(
                "plaintext on {address} would send faces and tokens unencrypted; add --tls-self-signed, or \
                 --tls-cert and --tls-key, or --behind-proxy if a proxy ends TLS"
            )),
            _ => refuse("give both --tls-cert and --tls-key, or else --tls-self-signed"),
        }
    }

    pub fn load(self) -> Result<Tls, StartError> {
        if let Some(names) = &self.self_signed {
            self.sign(names)?;
        }
        let loaded = Mutex::new((self.contents(), self.acceptor()?));
        tracing::info!("serving TLS with {}", self.certificate.display());
        Ok(Tls { files: self, loaded })
    }

    /// Clients trust this very certificate, so it is kept for as long as it covers the names that were asked for.
    fn sign(&self, names: &[String]) -> Result<(), StartError> {
        if self.acceptor().is_ok() && names.iter().all(|name| covers(&self.certificate, name)) {
            return Ok(());
        }
        let made = rcgen::generate_simple_self_signed(names).map_err(StartError::file(&self.certificate))?;
        write_private(&self.key, made.signing_key.serialize_pem().as_bytes(), true)
            .map_err(StartError::file(&self.key))?;
        write_private(&self.certificate, made.cert.pem().as_bytes(), true)
            .map_err(StartError::file(&self.certificate))
    }

    fn contents(&self) -> Vec<u8> {
        let paths = [&self.certificate, &self.key].into_iter().chain(&self.client_authority);
        paths.flat_map(|path| fs::read(path).unwrap_or_default()).collect()
    }

    fn acceptor(&self) -> Result<TlsAcceptor, StartError> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = match &self.client_authority {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(path) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates(path)?);
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
                verifier.build().map_err(StartError::file(path))?
            }
        };
        let key = PrivateKeyDer::from_pem_file(&self.key).map_err(StartError::file(&self.key))?;
        let chain = certificates(&self.certificate)?;
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_client_cert_verifier(verifier).with_single_cert(chain, key))
            .map_err(StartError::file(&self.certificate))?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

impl Tls {
    /// A renewal that is half written, or wrong, leaves the last good certificate in use.
    pub fn acceptor(&self) -> TlsAcceptor {
        let (contents, mut loaded) = (self.files.contents(), self.loaded.lock());
        if contents != loaded.0 {
            loaded.0 = contents;
            match self.files.acceptor() {
                Ok(acceptor) => {
                    tracing::info!("loaded the renewed certificate");
                    loaded.1 = acceptor;
                }
                Err(error) => tracing::warn!("keeping the old certificate: {error}"),
            }
        }
        loaded.1.clone()
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, StartError> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(StartError::file(path))
}

fn covers(certificate: &Path, name: &str) -> bool {
    let check = || {
        let certificate = CertificateDer::from_pem_file(certificate).ok()?;
        let parsed = rustls::server::ParsedCertificate::try_from(&certificate).ok()?;
        rustls::client::verify_server_name(&parsed, &name.try_into().ok()?).ok()
    };
    check().is_some()
}
