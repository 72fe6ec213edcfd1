//! `eigenfaced serve` as a child process, on a free loopback port and a temporary folder.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, File},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, LazyLock},
};

use eigenfaced::client::{Client, Options};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::eventually;

pub const BINARY: &str = env!("CARGO_BIN_EXE_eigenfaced");

/// How to start a daemon. Clones share one data folder, so starting a clone is a restart.
#[derive(Clone)]
pub struct Setup {
    pub data: PathBuf,
    pub listen: String,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    wrapper: Vec<OsString>,
    scratch: Arc<TempDir>,
}

/// Killed when dropped.
pub struct Daemon {
    pub setup: Setup,
    /// `host:port`
    pub address: String,
    pub admin_token: String,
    child: Child,
    log: PathBuf,
}

impl Setup {
    pub fn new() -> Self {
        let scratch = Arc::new(TempDir::new().unwrap());
        let (data, listen) = (scratch.path().join("data"), "127.0.0.1:0".into());
        Self { data, listen, args: Vec::new(), env: Vec::new(), wrapper: Vec::new(), scratch }
    }

    /// More arguments for `serve`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn data(self, data: impl Into<PathBuf>) -> Self {
        Self { data: data.into(), ..self }
    }

    /// A command that ends by executing its remaining arguments, such as `taskset -c 0`.
    pub fn wrapper(self, command: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self { wrapper: command.into_iter().map(|arg| arg.as_ref().into()).collect(), ..self }
    }

    /// With the face detector from the test data.
    pub fn detector(self) -> Self {
        self.env("EIGENFACED_DETECTOR", super::detector_file())
    }

    /// A temporary folder for the test's own files.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub async fn start(self) -> Daemon {
        self.try_start().await.unwrap_or_else(|log| panic!("the daemon did not start:\n{log}"))
    }

    /// If the daemon refuses to start, gives what it printed.
    pub async fn try_start(self) -> Result<Daemon, String> {
        let log = self.scratch().join(format!("{:016x}.log", fastrand::u64(..)));
        let mut words = self.wrapper.iter().cloned().chain([BINARY.into()]);
        let child = isolated(words.next().unwrap(), self.scratch())
            .args(words)
            .args(["serve", "--log-format", "json", "--listen", &self.listen, "--data"])
            .arg(&self.data)
            .args(&self.args)
            .envs(self.env.clone())
            .stdout(Stdio::null())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut daemon =
            Daemon { setup: self, address: String::new(), admin_token: String::new(), child, log };
        let address = eventually("the daemon listens or exits", async || {
            let exited = daemon.child.try_wait().unwrap().is_some();
            let log = daemon.log();
            let mut lines =
                log.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
            let address = lines.find_map(|line| Some(line["fields"]["address"].as_str()?.to_owned()));
            address.map(Ok).or(exited.then_some(Err(log)))
        });
        daemon.address = address.await?;
        let token = fs::read_to_string(daemon.setup.data.join("admin.token"));
        daemon.admin_token = token.unwrap_or_default().trim().into();
        Ok(daemon)
    }
}

impl Daemon {
    pub async fn start() -> Self {
        Setup::new().start().await
    }

    /// As the admin.
    pub async fn client(&self) -> Client {
        self.client_as(Some(&self.admin_token)).await
    }

    pub async fn client_as(&self, token: Option<&str>) -> Client {
        let options =
            Options { address: self.address.clone(), token: token.map(Into::into), ..Options::default() };
        Client::connect(&options).await.unwrap()
    }

    /// The CLI, set to reach this daemon and to find its admin token, in the scratch folder.
    pub fn cli(&self) -> Command {
        let mut command = isolated(BINARY, self.setup.scratch());
        command.env("EIGENFACED_ADDR", &self.address).env("EIGENFACED_DATA", &self.setup.data);
        command
    }

    /// All that this run has logged.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// `kill -9`. Gives what starts it again.
    pub fn kill(self) -> Setup {
        self.setup.clone()
    }

    /// A graceful shutdown. Gives what starts it again.
    pub async fn stop(mut self) -> Setup {
        self.signal(Signal::TERM);
        let status = self.exit().await;
        assert!(status.success(), "the daemon ended with {status}:\n{}", self.log());
        self.setup.clone()
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually("the daemon exits", async || self.child.try_wait().unwrap()).await
    }

    pub async fn restart(self) -> Self {
        self.stop().await.start().await
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let trouble = log.lines().filter(|line| !line.contains(r#""level":"INFO""#)).take(30);
            eprintln!("the daemon's warnings and errors:\n{}", trouble.collect::<Vec<_>>().join("\n"));
        }
    }
}

/// A command that sees none of the user's settings, data or cache. Its proxy hangs up on everybody, so a
/// test that forgets the detector fails at once, and downloads nothing.
pub fn isolated(program: impl AsRef<OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy().to_uppercase();
        if (text.starts_with("EIGENFACED_") && text != "EIGENFACED_SIMD") || text.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    command.env("XDG_DATA_HOME", home).env("XDG_CACHE_HOME", home).env("HTTPS_PROXY", &*DEAD_END);
    command.current_dir(home).stdin(Stdio::null());
    command
}

static DEAD_END: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    url
});
