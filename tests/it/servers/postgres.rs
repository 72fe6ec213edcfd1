//! A real PostgreSQL server in a temporary folder.

use std::{
    fs::{self, File, Permissions},
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command},
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::{free_port, wait_for};

/// The server will not run as root.
const NOBODY: u32 = 65_534;

/// The first three are defaults that would lose writes, or fail them, if the store relied on defaults.
const SETTINGS: &str = "
    synchronous_commit = off
    wal_writer_delay = 10s
    default_transaction_isolation = serializable
    fsync = off
    listen_addresses = '127.0.0.1'
    unix_socket_directories = ''
";

pub struct Database {
    pub port: u16,
    folder: TempDir,
    process: Option<Child>,
}

impl Database {
    pub const PASSWORD: &str = "open-sesame";

    pub fn start() -> Self {
        Self::create(|_| {})
    }

    /// Takes only TLS connections, with a certificate for `localhost`. Also gives the certificate's file.
    pub fn start_with_tls() -> (Self, PathBuf) {
        let database = Self::create(|data| {
            let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
            write(&data.join("server.crt"), &made.cert.pem());
            write(&data.join("server.key"), &made.signing_key.serialize_pem());
            write(&data.join("pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256");
            write(&data.join("postgresql.auto.conf"), "ssl = on");
        });
        let certificate = database.data().join("server.crt");
        (database, certificate)
    }

    fn create(adjust: impl FnOnce(&Path)) -> Self {
        let mut database = Self { port: free_port(), folder: TempDir::new().unwrap(), process: None };
        chown(database.folder.path(), owner(), owner()).unwrap();
        write(&database.folder.path().join("password"), Self::PASSWORD);
        let options = ["-D", "data", "-U", "admin", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"];
        run(database.program("initdb").args(options).args(["--locale=C", "--encoding=UTF8"]));
        write(&database.data().join("postgresql.conf"), &format!("{SETTINGS}port = {}", database.port));
        adjust(&database.data());
        database.resume();
        database.psql("postgres", &format!("CREATE ROLE daemon LOGIN PASSWORD '{}'", Self::PASSWORD));
        database.psql("postgres", "CREATE DATABASE faces OWNER daemon");
        database
    }

    pub fn url(&self) -> String {
        Self::url_at(self.port)
    }

    pub fn url_at(port: u16) -> String {
        format!("postgres://daemon:{}@127.0.0.1:{port}/faces", Self::PASSWORD)
    }

    /// Runs as the superuser, and gives a line for each row.
    pub fn sql(&self, sql: &str) -> String {
        self.psql("faces", sql)
    }

    /// In hexadecimal, all that SQL can read: every table, and the planner's samples of them.
    pub fn everything(&self) -> String {
        let tables = self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'eigenfaced'");
        let tables: String = tables.lines().map(|table| format!("TABLE {table};")).collect();
        self.sql(&format!("{tables} SELECT * FROM pg_stats WHERE schemaname = 'eigenfaced'"))
    }

    /// Stops at once, as in a crash: what is only in the server's memory is lost.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = kill_process(Pid::from_child(&process), Signal::QUIT);
            process.wait().unwrap();
        }
    }

    pub fn resume(&mut self) {
        let log = self.folder.path().join("log");
        let process =
            self.program("postgres").args(["-D", "data"]).stderr(File::create(&log).unwrap()).spawn();
        let status = self.data().join("postmaster.pid");
        let process = self.process.insert(process.unwrap());
        wait_for("PostgreSQL to start", || {
            assert!(process.try_wait().unwrap().is_none(), "{}", fs::read_to_string(&log).unwrap());
            fs::read_to_string(&status).ok().filter(|status| status.trim_end().ends_with("ready"))
        });
    }

    fn psql(&self, database: &str, sql: &str) -> String {
        let mut psql = self.program("psql");
        psql.env("PGPASSWORD", Self::PASSWORD);
        psql.env("PGOPTIONS", "-c search_path=eigenfaced -c synchronous_commit=on");
        psql.args(["-XqAt", "-h", "127.0.0.1", "-p", &self.port.to_string(), "-U", "admin", "-d", database]);
        run(psql.args(["-c", sql]))
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Debian keeps the server's programs off the PATH.
    fn program(&self, name: &str) -> Command {
        let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debian = debian.map(|version| version.path().join("bin").join(name)).filter(|path| path.exists());
        let mut command = Command::new(debian.max().unwrap_or(name.into()));
        command.current_dir(self.folder.path()).env("HOME", self.folder.path());
        if let Some(owner) = owner() {
            command.uid(owner).gid(owner);
        }
        command
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.crash();
    }
}

fn owner() -> Option<u32> {
    geteuid().is_root().then_some(NOBODY)
}

fn write(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o600)).unwrap();
    chown(path, owner(), owner()).unwrap();
}

fn run(command: &mut Command) -> String {
    let output = command.output().expect("PostgreSQL is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}
