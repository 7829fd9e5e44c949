//! Starts a real server on a free loopback port, with its data in a temporary folder. Included by `#[path]`.
//!
//! It panics where it cannot, and shows the server's log.

#![allow(dead_code, reason = "each crate that includes this uses a part of it")]

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// The one account of `clickhouse-server`.
pub(crate) const CLICKHOUSE_USER: &str = "meter";
pub(crate) const CLICKHOUSE_PASSWORD: &str = "correct horse";

const PATIENCE: Duration = Duration::from_secs(90);

/// The path of a program that `meter/servers` knows, which installs it if it is missing.
pub(crate) fn program(name: &str) -> PathBuf {
    let mut servers = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../meter/servers"));
    let output = servers.arg(name).output().expect("meter/servers runs");
    assert!(output.status.success(), "meter/servers {name} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}

/// The status and the JSON of the answer to a POST.
pub(crate) fn call(url: &str, headers: &[(&str, &str)], body: &Value) -> (u16, Value) {
    let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build());
    let request = headers.iter().fold(agent.post(url), |request, (name, value)| request.header(*name, *value));
    let mut response = request.send(body.to_string()).expect("the server answers");
    let text = response.body_mut().read_to_string().expect("the answer is text");
    (response.status().as_u16(), serde_json::from_str(&text).unwrap_or(Value::String(text)))
}

pub(crate) struct Server {
    name: String,
    program: PathBuf,
    arguments: Vec<String>,
    port: u16,
    process: Option<Child>,
    folder: TempDir,
}

impl Server {
    /// `victoria-metrics`, `prometheus`, `clickhouse-server`, `chdb` or `chromedriver`, once it answers.
    pub(crate) fn start(name: &str) -> Self {
        Self::start_with(name, &[])
    }

    pub(crate) fn start_with(name: &str, arguments: &[&str]) -> Self {
        let mut server = Self::stopped(name, arguments);
        // Another process may take the port between our choice and the server's.
        for _ in 0..3 {
            if server.came_up() {
                return server;
            }
            server.port = free_port();
        }
        panic!("{name} does not start:\n{}", server.log());
    }

    /// For a caller who fills the folder first, and then calls `restart`. The server runs in the folder and keeps its
    /// data in `data`. Prometheus reads `prometheus.yml`, which is empty unless the caller writes it.
    pub(crate) fn stopped(name: &str, arguments: &[&str]) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        fs::write(folder.path().join("prometheus.yml"), "").expect("the folder is writable");
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        Self { name: name.into(), program: program(name), arguments, port: free_port(), process: None, folder }
    }

    /// Without a final slash.
    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub(crate) fn id(&self) -> Option<u32> {
        self.process.as_ref().map(Child::id)
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder().join("log")).unwrap_or_default()).into_owned()
    }

    /// `kill -9`.
    pub(crate) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Kills it if it runs, starts it on the same port and data, and waits until it answers.
    pub(crate) fn restart(&mut self) {
        assert!(self.came_up(), "{} does not start:\n{}", self.name, self.log());
    }

    fn came_up(&mut self) -> bool {
        self.kill();
        let (arguments, probe) = self.invocation();
        let log = File::options().create(true).append(true).open(self.folder().join("log")).expect("a log file");
        let mut command = Command::new(&self.program);
        command.args(arguments).args(&self.arguments).current_dir(self.folder()).stdin(Stdio::null());
        command.stdout(log.try_clone().expect("a second handle")).stderr(log);
        let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(2)));
        let (agent, probe) = (ureq::Agent::from(config.build()), self.url() + probe);
        let process = self.process.insert(command.spawn().expect("the server's program runs"));
        let started = Instant::now();
        while started.elapsed() < PATIENCE && matches!(process.try_wait(), Ok(None)) {
            // A server that wants a password is up too.
            if matches!(agent.get(&probe).call(), Ok(_) | Err(ureq::Error::StatusCode(401))) {
                return true;
            }
            std::thread::sleep(Duration::from_millis(25));
        }
        false
    }

    /// Its arguments, and the path that answers once it is ready.
    fn invocation(&self) -> (Vec<String>, &'static str) {
        let (port, data) = (self.port, self.folder().join("data").display().to_string());
        match self.name.as_str() {
            "victoria-metrics" => {
                (vec![format!("-httpListenAddr=127.0.0.1:{port}"), format!("-storageDataPath={data}")], "/health")
            }
            "prometheus" => {
                let (listen, data) =
                    (format!("--web.listen-address=127.0.0.1:{port}"), format!("--storage.tsdb.path={data}"));
                (vec![listen, data, "--config.file=prometheus.yml".into()], "/-/ready")
            }
            "clickhouse-server" => {
                let file = self.folder().join("config.xml");
                fs::write(&file, clickhouse_config(port, &data)).expect("the folder is writable");
                (vec![format!("--config-file={}", file.display())], "/ping")
            }
            "chdb" => (vec![format!("--port={port}"), format!("--path={data}")], "/ping"),
            "chromedriver" => (vec![format!("--port={port}")], "/status"),
            other => panic!("{other} is not a server"),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port").port()
}

fn clickhouse_config(port: u16, data: &str) -> String {
    format!(
        "<yandex>
           <logger><console>1</console><level>warning</level></logger>
           <listen_host>127.0.0.1</listen_host>
           <http_port>{port}</http_port>
           <path>{data}/</path>
           <mark_cache_size>5368709120</mark_cache_size>
           <profiles><default/></profiles>
           <quotas><default/></quotas>
           <users><{CLICKHOUSE_USER}>
             <password>{CLICKHOUSE_PASSWORD}</password>
             <networks><ip>127.0.0.1</ip></networks>
             <profile>default</profile>
             <quota>default</quota>
           </{CLICKHOUSE_USER}></users>
         </yandex>"
    )
}
