//! Where the database is and how to trust it, from a `postgres://` URL. No message here holds the password.

use std::{fmt::Display, io, net::IpAddr, time::Duration};

use percent_encoding::percent_decode_str;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::session::describe;
use crate::store::StoreError;

/// For each host in the URL, so that a dead one leaves time for the next.
const CONNECT_TIME: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Server {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl Server {
    /// `password` serves if the URL has none.
    pub fn parse(url: &str, password: Option<String>) -> Result<Self, StoreError> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(invalid("it must look like postgres://USER@HOST:PORT/DATABASE"));
        }
        // Else the rest of the password would be taken for the host, and be printed.
        if url.matches('@').count() > 1 {
            return Err(invalid("write an @ in the user or password as %40"));
        }
        let (url, [mode, roots]) = take_options(url, ["sslmode", "sslrootcert"]);
        let mut config: Config = url.parse().map_err(|error| invalid(describe(&error)))?;
        let mode = match mode.as_deref() {
            None if roots.is_none() && is_local(&config) => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            Some("prefer") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(other) => return Err(invalid(format!("sslmode is {other:?}; use verify-full or disable"))),
        };
        config.ssl_mode(mode).target_session_attrs(TargetSessionAttrs::ReadWrite);
        if let (None, Some(password)) = (config.get_password(), password) {
            config.password(password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIME);
        }
        if config.get_application_name().is_none() {
            config.application_name("eigenfaced");
        }
        let roots =
            if mode == SslMode::Disable { RootCertStore::empty() } else { load_roots(roots.as_deref())? };
        let tls = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("the provider supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }

    /// For messages.
    pub fn place(&self) -> String {
        let name = self.config.get_dbname().or(self.config.get_user());
        name.map_or("the database".into(), |name| format!("the database {name:?}"))
    }
}

/// Removes options that `tokio_postgres` does not know, and gives their values.
fn take_options<const N: usize>(url: &str, names: [&str; N]) -> (String, [Option<String>; N]) {
    let mut values = [const { None }; N];
    let host = url.find('@').unwrap_or(0);
    let Some(query) = url[host..].find('?').map(|at| host + at + 1) else { return (url.into(), values) };
    let mut kept = Vec::new();
    for option in url[query..].split('&') {
        let (name, value) = option.split_once('=').unwrap_or_default();
        match names.iter().position(|&wanted| wanted == name) {
            Some(at) => values[at] = Some(percent_decode_str(value).decode_utf8_lossy().into()),
            None => kept.push(option),
        }
    }
    (format!("{}{}", &url[..query], kept.join("&")), values)
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

fn load_roots(file: Option<&str>) -> Result<RootCertStore, StoreError> {
    let certificates = match file {
        None | Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|error| invalid(format!("sslrootcert {file} cannot be read: {error}")))?,
    };
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(certificates) {
        (0, _) => Err(invalid("no certificate to trust was found; give sslrootcert a PEM file")),
        _ => Ok(roots),
    }
}

fn invalid(why: impl Display) -> StoreError {
    StoreError::Io(io::Error::new(
        io::ErrorKind::InvalidInput,
        format!("the database's URL is not usable: {why}"),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_unless_the_server_is_local_or_the_url_says_otherwise() {
        let roots = tempfile::Builder::new().suffix(" ca.pem").tempfile().unwrap();
        std::fs::write(&roots, rcgen::generate_simple_self_signed([]).unwrap().cert.pem()).unwrap();
        let roots = format!("sslrootcert={}", roots.path().display()).replace(' ', "%20");
        let mode = |url: &str| Server::parse(url, None).unwrap().config.get_ssl_mode();
        for url in
            ["postgres://localhost/db", "postgresql://u@[::1]:1/db", "postgres:///db?host=/run/postgresql"]
        {
            assert_eq!(mode(url), SslMode::Disable, "{url}");
        }
        assert_eq!(mode("postgres://db.example/db?sslmode=disable"), SslMode::Disable);
        assert_eq!(mode(&format!("postgres://localhost/db?{roots}")), SslMode::Require);
        assert_eq!(
            mode(&format!("postgres://u:a?b@db.example?sslmode=verify-full&port=1&{roots}")),
            SslMode::Require
        );
        for url in
            ["postgres://db.example/db", "postgres://localhost,db.example", "postgres://?hostaddr=192.0.2.1"]
        {
            assert!(!is_local(&url.parse().unwrap()), "{url}");
        }
    }

    #[test]
    fn the_password_in_the_url_comes_first() {
        let password =
            |url| Server::parse(url, Some("other".into())).unwrap().config.get_password().map(Vec::from);
        assert_eq!(password("postgres://u:a%40b@localhost").unwrap(), b"a@b");
        assert_eq!(password("postgres://u@localhost").unwrap(), b"other");
    }

    #[test]
    fn a_bad_url_is_explained_without_its_password() {
        for (url, cause) in [
            ("mysql://u:hunter2@localhost", "postgres://"),
            ("postgres://u:a@hunter2@localhost", "%40"),
            ("postgres://u:hunter2@localhost:port", "port"),
            ("postgres://u:hunter2@localhost?colour=red", "colour"),
            ("postgres://u:hunter2@localhost?sslmode=maybe", "verify-full"),
            ("postgres://u:hunter2@localhost?sslrootcert=/missing.pem", "/missing.pem"),
        ] {
            let message = Server::parse(url, None).err().unwrap().to_string();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
