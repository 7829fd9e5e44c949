//! The real `yapi` program as its clients meet it: beside a real etcd, killed, damaged, and short of room.
//!
//! `--nocapture` shows how much each test has checked. `YAPI_SEEDS=N` compares more sequences with etcd.

#![allow(clippy::unwrap_used)]

mod client;
mod crashes;
mod damage;
mod differential;
mod disk;
mod etcdctl;
mod files;
mod history;
mod leases;
mod limits;
mod lists;
mod pair;
mod quota;
mod random;
mod released;
#[path = "../server/mod.rs"]
mod server;
mod service;
mod tls;
mod watches;

use std::time::{Duration, Instant};

use tempfile::TempDir;

use self::client::Client;
use self::server::{PATIENCE, Server};

/// A server on a new folder, which outlasts it.
struct Fresh {
    client: Client,
    server: Server,
    folder: TempDir,
}

impl Fresh {
    fn yapi(flags: &[&str]) -> Self {
        Self::start(|folder| Server::yapi(folder.path(), flags))
    }

    fn etcd() -> Self {
        Self::start(|folder| Server::etcd(folder.path(), &["--unsafe-no-fsync"]))
    }

    fn start(server: impl FnOnce(&TempDir) -> Server) -> Self {
        let folder = TempDir::new().unwrap();
        let server = server(&folder);
        Self { client: Client::of(&server), server, folder }
    }

    fn restart(&mut self) {
        self.server.restart();
        self.client = Client::of(&self.server);
    }
}

async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
