//! A real `yapi` or etcd in a process of its own, on free ports of the loopback address.

#![allow(dead_code, reason = "each test program uses a part of this")]

use std::ffi::OsString;
use std::fs;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// The path of `etcd` or `etcdctl`.
pub(crate) fn etcd_program(name: &str) -> PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    let folder = FOLDER.get_or_init(|| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/servers");
        let output = Command::new(script).arg("etcd").output().expect("yapi/servers runs");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().into()
    });
    folder.join(name)
}

/// The port lies below those that Linux lends to clients, so none of them takes it while its server restarts.
pub(crate) fn free_address() -> SocketAddr {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(12_000..30_000)));
    loop {
        let address = SocketAddr::from(([127, 0, 0, 1], NEXT.fetch_add(1, Ordering::Relaxed)));
        // Nor does another test program, because this one keeps the UDP port of the same number until it ends.
        if let Ok(claim) = UdpSocket::bind(address)
            && TcpListener::bind(address).is_ok()
        {
            std::mem::forget(claim);
            return address;
        }
    }
}

/// Killed on drop. If a test has failed, the end of its log is printed then.
pub(crate) struct Server {
    program: PathBuf,
    arguments: Vec<OsString>,
    address: SocketAddr,
    admin: SocketAddr,
    ready_path: &'static str,
    log: NamedTempFile,
    child: Option<Child>,
}

impl Server {
    pub(crate) fn yapi(folder: &Path, flags: &[&str]) -> Self {
        Self::yapi_under(&[], folder, flags)
    }

    /// The launcher is a command that becomes the program which is named after it.
    pub(crate) fn yapi_under(launcher: &[&str], folder: &Path, flags: &[&str]) -> Self {
        let (address, admin) = (free_address(), free_address());
        let own = format!("serve --listen {address} --admin-listen {admin}");
        let mut words = launcher.iter().chain([&env!("CARGO_BIN_EXE_yapi")]).map(OsString::from);
        let program = words.next().expect("there is a program").into();
        Self::start(program, words.chain(arguments(&own, folder, flags)).collect(), address, admin, "/readyz")
    }

    pub(crate) fn etcd(folder: &Path, flags: &[&str]) -> Self {
        let (address, peer) = (free_address(), free_address());
        // A lone member elects itself, and a short timeout has it do so at once.
        let own = format!(
            "--listen-client-urls http://{address} --advertise-client-urls http://{address} \
             --listen-peer-urls http://{peer} --initial-advertise-peer-urls http://{peer} \
             --initial-cluster default=http://{peer} --heartbeat-interval 20 --election-timeout 200"
        );
        Self::start(etcd_program("etcd"), arguments(&own, folder, flags), address, address, "/health")
    }

    fn start(
        program: PathBuf,
        arguments: Vec<OsString>,
        address: SocketAddr,
        admin: SocketAddr,
        ready_path: &'static str,
    ) -> Self {
        let log = NamedTempFile::new().expect("a file for the log");
        let mut server = Self { program, arguments, address, admin, ready_path, log, child: None };
        server.restart();
        server
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub(crate) fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().expect("the server can be killed");
            child.wait().expect("the server ends");
        }
    }

    /// Sends SIGTERM, and waits until the process is gone.
    pub(crate) fn stop(&mut self) -> ExitStatus {
        let mut child = self.child.take().expect("the server runs");
        kill_process(Pid::from_child(&child), Signal::TERM).expect("the server can be signalled");
        child.wait().expect("the server ends")
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap_or_default()
    }

    /// Kills it if it runs, starts it on the same folder and ports, and waits until it answers.
    pub(crate) fn restart(&mut self) {
        self.kill();
        let log = fs::File::options().append(true).open(self.log.path()).expect("the log opens");
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        // The variable names a database for the YDB engine's tests. etcd 3.4 refuses ARM unless it is told.
        command.env_remove("YDB_CONNECTION_STRING");
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        self.child = Some(command.spawn().expect("the server starts"));
        let started = Instant::now();
        while self.page(self.ready_path).is_err() {
            let ended = self.child.as_mut().and_then(|child| child.try_wait().expect("the server's state is known"));
            assert!(ended.is_none(), "{} ended at its start: {ended:?}", self.program.display());
            assert!(started.elapsed() < PATIENCE, "{} does not answer", self.program.display());
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// The body of a successful answer from the admin address.
    pub(crate) fn page(&self, path: &str) -> Result<String, ureq::Error> {
        let request = ureq::get(format!("http://{}{path}", self.admin));
        request.config().proxy(None).timeout_global(Some(PATIENCE)).build().call()?.body_mut().read_to_string()
    }

    /// The value of a series, which is named with its labels, as `/metrics` prints them.
    pub(crate) fn metric(&self, series: &str) -> f64 {
        let page = self.page("/metrics").expect("the metrics are served");
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok());
        value.unwrap_or_else(|| panic!("no {series} in\n{page}"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("{} logged:\n{}", self.program.display(), lines[lines.len().saturating_sub(8)..].join("\n"));
        }
    }
}

fn arguments(own: &str, folder: &Path, flags: &[&str]) -> Vec<OsString> {
    let words = own.split(' ').chain(flags.iter().copied()).chain(["--data-dir"]);
    words.map(OsString::from).chain([folder.into()]).collect()
}
