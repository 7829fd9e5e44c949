//! The stores, each started on loopback with an empty folder.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use yanetes_e2e::command::repository;
use yanetes_e2e::free_address;

use crate::process::Process;

const PATIENCE: Duration = Duration::from_secs(60);

/// It is killed when it is dropped.
pub(crate) struct Server {
    name: String,
    child: Child,
    log: PathBuf,
}

pub(crate) struct Contender {
    pub(crate) label: String,
    program: PathBuf,
    /// For a port to serve clients on.
    arguments: fn(u16) -> String,
}

pub(crate) struct Store {
    pub(crate) server: Server,
    pub(crate) url: String,
    pub(crate) folder: TempDir,
}

impl Store {
    /// Every store counts on the kernel to cache this, etcd by mapping it and SQLite by reading it.
    pub(crate) fn database_mib(&self) -> Result<f64> {
        let files = ["data/yapi.db", "data/yapi.db-wal", "data/member/snap/db", "kine.db", "kine.db-wal"];
        let files = files.map(|name| self.folder.path().join(name));
        let bytes: u64 = files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
        anyhow::ensure!(bytes > 0, "the store has no database file");
        Ok(bytes as f64 / f64::from(1 << 20))
    }
}

/// One thread, since the client shares the server's cores.
pub(crate) fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

fn peer(name: &str) -> Result<PathBuf> {
    Ok(Path::new(&output(Command::new(repository().join("e2e/go/peers")).arg(name))?).join(name))
}

impl Server {
    /// The arguments name files relative to the folder.
    pub(crate) fn start(name: &str, program: &Path, arguments: &str, folder: &Path) -> Result<Self> {
        let log = folder.join(format!("{name}.log"));
        let (file, mut command) = (File::create(&log)?, Command::new(program.canonicalize()?));
        // A variable could name another database, or tune one contender.
        command.args(arguments.split_whitespace()).env_clear().current_dir(folder);
        let child = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn();
        Ok(Self { name: name.into(), child: child.with_context(|| format!("cannot start {name}"))?, log })
    }

    pub(crate) async fn await_answer(&mut self, ask: impl AsyncFn() -> Result<()>) -> Result<()> {
        let started = Instant::now();
        while let Err(error) = tokio::time::timeout(PATIENCE, ask()).await.unwrap_or_else(|late| Err(late.into())) {
            let may_yet = self.child.try_wait()?.is_none() && started.elapsed() < PATIENCE;
            ensure!(may_yet, "no answer ({error:#}) from {}", self.last_words());
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    pub(crate) fn process(&self) -> Process {
        Process(self.child.id())
    }

    /// For an error, since the log goes with the folder.
    pub(crate) fn last_words(&self) -> String {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        format!("{}, whose log ends:\n{}", self.name, lines[lines.len().saturating_sub(10)..].join("\n"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

impl Contender {
    pub(crate) fn yapi() -> Result<Self> {
        let beside = Some(std::env::current_exe()?.with_file_name("yapi")).filter(|path| path.is_file());
        Ok(Self {
            label: "embedded".into(),
            program: beside
                .or_else(|| on_path("yapi"))
                .context("yapi is neither beside this program nor on the PATH")?,
            arguments: |port| format!("serve --listen 127.0.0.1:{port} --data-dir data"),
        })
    }

    pub(crate) fn etcd() -> Result<Self> {
        let program = peer("etcd")?;
        let about = output(Command::new(&program).arg("--version"))?;
        let version = about.lines().find_map(|line| line.strip_prefix("etcd Version: "));
        let arguments = |port| {
            let (clients, peers) = (format!("http://127.0.0.1:{port}"), format!("http://{}", free_address()));
            format!(
                "--data-dir data --listen-client-urls {clients} --advertise-client-urls {clients} \
                 --listen-peer-urls {peers} --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"
            )
        };
        Ok(Self { label: format!("etcd {}", version.context("etcd does not say its version")?), program, arguments })
    }

    /// With its default settings for SQLite, but that it syncs each commit, as the others do.
    pub(crate) fn kine() -> Result<Self> {
        let arguments = |port| {
            format!(
                "--listen-address 127.0.0.1:{port} --metrics-bind-address 0 --endpoint sqlite://kine.db?_journal_mode=WAL\
                 &_busy_timeout=30000&_synchronous=FULL&_txlock=immediate&_stmt_cache_size=20&cache=shared"
            )
        };
        Ok(Self { label: "kine".into(), program: peer("kine")?, arguments })
    }

    pub(crate) fn start(&self) -> Result<Store> {
        // The system's temporary folder may be in memory, where a sync costs nothing.
        let disk = repository().join("target");
        std::fs::create_dir_all(&disk)?;
        let (folder, port) = (TempDir::with_prefix_in("bench-", disk)?, free_address().port());
        let mut server = Server::start(&self.label, &self.program, &(self.arguments)(port), folder.path())?;
        let url = format!("http://127.0.0.1:{port}");
        runtime()?.block_on(server.await_answer(async || {
            etcd_client::Client::connect([&url], None).await?.get("/ready", None).await?;
            Ok(())
        }))?;
        Ok(Store { server, url, folder })
    }
}
