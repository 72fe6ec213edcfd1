//! A real HAProxy, with the settings that we ship and only its addresses changed.

use std::{
    fs,
    net::TcpStream,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use super::{free_port, wait_for};

const SHIPPED: &str = include_str!("../../../deploy/cluster/haproxy.cfg");

pub struct Proxy {
    pub address: String,
    pub certificate: PathBuf,
    process: Child,
    _folder: TempDir,
}

impl Proxy {
    pub fn start<'a>(replicas: impl IntoIterator<Item = &'a str>) -> Self {
        let (folder, address) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_port()));
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let certificate = folder.path().join("proxy.pem");
        fs::write(&certificate, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();

        let shipped = SHIPPED.replace(":50051 ssl crt /run/secrets/", &format!("{address} ssl crt "));
        let general = shipped.lines().filter(|line| !line.contains("resolv")).map(String::from);
        let servers = (0..).zip(replicas).map(|(number, address)| format!("server {number} {address}\n"));
        fs::write(folder.path().join("haproxy.cfg"), Vec::from_iter(general.chain(servers)).join("\n"))
            .unwrap();

        let mut haproxy = Command::new("haproxy");
        // Debian keeps it off an ordinary user's PATH.
        haproxy.env("PATH", std::env::var("PATH").unwrap_or_default() + ":/usr/sbin");
        haproxy.args(["-q", "-db", "-f", "haproxy.cfg"]).current_dir(&folder).stdin(Stdio::null());
        let process = haproxy.spawn().expect("HAProxy is installed");
        let mut proxy = Self { address, certificate, process, _folder: folder };
        wait_for("HAProxy to listen", || {
            assert_eq!(proxy.process.try_wait().unwrap(), None, "HAProxy ended");
            TcpStream::connect(&proxy.address).ok()
        });
        proxy
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
