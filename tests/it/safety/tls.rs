//! TLS, mutual TLS, renewal, and the refusal of plaintext.

use std::{fs, path::PathBuf};

use eigenfaced::{
    client::{Client, Options},
    proto::ListTokensRequest,
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use super::{assert_says, run};
use crate::support::*;

/// A certificate for loopback, from an authority of its own.
struct Identity {
    authority: PathBuf,
    certificate: PathBuf,
    key: PathBuf,
}

impl Identity {
    fn new(setup: &Setup, name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority);
        let save = |ending: &str, pem: String| {
            let path = setup.scratch().join(name).with_extension(ending);
            fs::write(&path, pem).map(|()| path).unwrap()
        };
        Self {
            authority: save("ca", authority.pem()),
            certificate: save("pem", certificate.unwrap().pem()),
            key: save("key", key.serialize_pem()),
        }
    }

    fn serve(&self, setup: Setup) -> Setup {
        setup.env("EIGENFACED_TLS_CERT", &self.certificate).env("EIGENFACED_TLS_KEY", &self.key)
    }
}

/// A client that has had an answer, if it can get one. Without `ca` it speaks plaintext.
async fn reach(daemon: &Daemon, ca: Option<&PathBuf>, own: Option<&Identity>) -> Option<Client> {
    let options = Options {
        address: daemon.address.clone(),
        token: Some(daemon.admin_token.clone()),
        ca: ca.cloned(),
        identity: own.map(|own| (own.certificate.clone(), own.key.clone())),
        ..Default::default()
    };
    let client = Client::connect(&options).await.ok()?;
    client.admin().list_tokens(ListTokensRequest::default()).await.ok().map(|_| client)
}

#[tokio::test]
async fn a_self_signed_certificate_serves_those_who_trust_it_and_outlasts_a_restart() {
    let daemon = Setup::new().args(["--tls-self-signed"]).start().await;
    let ca = daemon.setup.scratch().join("trusted.pem");
    fs::copy(daemon.setup.data.join("tls/cert.pem"), &ca).unwrap();
    assert!(reach(&daemon, None, None).await.is_none());
    assert!(reach(&daemon, Some(&Identity::new(&daemon.setup, "other").authority), None).await.is_none());

    let daemon = daemon.restart().await;
    assert!(reach(&daemon, Some(&ca), None).await.is_some());
    assert_says(&run(daemon.cli().args(["tokens", "list", "--ca"]).arg(&ca)).unwrap(), "admin");
}

#[tokio::test]
async fn mutual_tls_admits_only_certificates_from_the_named_authority() {
    let setup = Setup::new();
    let [server, member, outsider] = ["server", "member", "outsider"].map(|name| Identity::new(&setup, name));
    let daemon = server.serve(setup).env("EIGENFACED_TLS_CLIENT_CA", &member.authority).start().await;
    for (own, admitted) in [(None, false), (Some(&outsider), false), (Some(&member), true)] {
        assert_eq!(reach(&daemon, Some(&server.authority), own).await.is_some(), admitted);
    }
}

#[tokio::test]
async fn a_renewed_certificate_loads_without_a_restart_and_half_a_renewal_does_no_harm() {
    let setup = Setup::new();
    let [old, new] = ["old", "new"].map(|name| Identity::new(&setup, name));
    let daemon = old.serve(setup).start().await;

    fs::copy(&new.certificate, &old.certificate).unwrap();
    let connected = reach(&daemon, Some(&old.authority), None).await.expect("the old pair still serves");
    fs::copy(&new.key, &old.key).unwrap();
    assert!(reach(&daemon, Some(&new.authority), None).await.is_some());
    assert!(reach(&daemon, Some(&old.authority), None).await.is_none());
    connected.admin().list_tokens(ListTokensRequest::default()).await.unwrap();
}

#[tokio::test]
async fn plaintext_beyond_loopback_and_unusable_certificates_are_refused_before_anything_is_made() {
    let setup = Setup::new();
    let [one, other] = ["one", "other"].map(|name| Identity::new(&setup, name));
    let mut everywhere = setup.clone();
    everywhere.listen = "0.0.0.0:0".into();
    for (refused, why) in [
        (everywhere, "--behind-proxy"),
        (setup.clone().env("EIGENFACED_TLS_CLIENT_CA", &one.authority), "needs TLS"),
        (setup.clone().env("EIGENFACED_TLS_CERT", &one.certificate), "--tls-key"),
        (one.serve(setup.clone()).env("EIGENFACED_TLS_KEY", &other.key), "one.pem"),
        (one.serve(setup.clone()).env("EIGENFACED_TLS_CLIENT_CA", &one.key), "one.key"),
    ] {
        assert_says(&refused.try_start().await.err().expect(why), why);
        assert!(!setup.data.exists());
    }
}
