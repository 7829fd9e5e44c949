//! A disk that is full, and a database that is away.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use tonic::Code;

use crate::client::{Client, Refusal, all_from, get, get_all, put, put_all, revision_of};
use crate::server::Server;
use crate::{Fresh, quota, until};

/// A tmpfs of 16 MiB, in a mount namespace of its own, which needs no root.
struct SmallDisk {
    /// Keeps the namespace until its input is closed.
    keeper: Child,
    mount: TempDir,
}

impl SmallDisk {
    fn mount() -> Self {
        let mount = TempDir::new().unwrap();
        let mut command = Command::new("unshare");
        let script = r#"mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec cat"#;
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(mount.path());
        let keeper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("unshare is installed");
        let (mut disk, mut word) = (Self { keeper, mount }, String::new());
        BufReader::new(disk.keeper.stdout.take().unwrap()).read_line(&mut word).unwrap();
        assert_eq!(word, "mounted\n", "this test needs user namespaces, and the system does not allow them");
        disk
    }

    fn yapi(&self, flags: &[&str]) -> Server {
        let keeper = self.keeper.id().to_string();
        let launcher = ["nsenter", "--target", &keeper, "--user", "--mount", "--preserve-credentials"];
        Server::yapi_under(&launcher, self.mount.path(), flags)
    }

    /// The way to a file from outside the namespace.
    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}/{name}", self.keeper.id(), self.mount.path().display()).into()
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        // This closes its input first.
        self.keeper.wait().unwrap();
    }
}

fn value(number: usize) -> Vec<u8> {
    vec![number as u8; 40_000]
}

/// Puts further keys, four at a time, until none is taken.
async fn fill(client: &Client, stored: &mut Vec<usize>, tried: &mut usize) {
    let full = Refusal(Code::ResourceExhausted, "etcdserver: mvcc: database space exceeded".into());
    loop {
        let before = stored.len();
        let puts =
            (*tried..*tried + 4).map(async |key| (key, client.call(put(&format!("{key:04}"), value(key))).await));
        for (key, outcome) in futures::future::join_all(puts).await {
            match outcome {
                Ok(_) => stored.push(key),
                Err(refusal) => assert_eq!(refusal, full),
            }
        }
        *tried += 4;
        assert!(*tried < 1000, "the disk does not fill");
        if stored.len() == before {
            return;
        }
    }
}

/// A refused write has left neither a key nor a revision.
async fn holds_exactly(client: &Client, stored: &[usize]) {
    let all = client.call(get_all()).await.unwrap();
    assert_eq!(all.header.unwrap().revision, stored.len() as i64 + 1);
    let expected = stored.iter().map(|key| (format!("{key:04}").into_bytes(), value(*key)));
    assert!(all.kvs.into_iter().map(|kv| (kv.key, kv.value)).eq(expected));
}

fn integrity(database: &Path) -> String {
    let connection = rusqlite::Connection::open(database).unwrap();
    connection.query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn a_full_disk_gives_errors_and_no_corruption() {
    let disk = SmallDisk::mount();
    for ballast in ["first", "second"] {
        fs::write(disk.path(ballast), vec![1; 6 << 20]).unwrap();
    }
    let mut server = disk.yapi(&["--quota-bytes=0"]);
    let (client, mut stored, mut tried) = (Client::of(&server), Vec::new(), 0);
    let mut watch = client.watch(all_from(0)).await.unwrap();
    fill(&client, &mut stored, &mut tried).await;
    holds_exactly(&client, &stored).await;
    until("it is logged", async || server.log().contains("out of space")).await;

    let before = stored.len();
    fs::remove_file(disk.path("first")).unwrap();
    fill(&client, &mut stored, &mut tried).await;
    assert!(before > 20 && stored.len() > before + 20, "{before}, then {}", stored.len());
    let mut revisions = Vec::new();
    while revisions.len() < stored.len() {
        revisions.extend(watch.next().await.unwrap().events.iter().map(revision_of));
    }
    assert!(revisions.into_iter().eq(2..stored.len() as i64 + 2));

    server.restart();
    let (client, before) = (Client::of(&server), stored.len());
    holds_exactly(&client, &stored).await;
    fs::remove_file(disk.path("second")).unwrap();
    fill(&client, &mut stored, &mut tried).await;
    assert!(stored.len() > before + 20);
    holds_exactly(&client, &stored).await;

    server.kill();
    let copy = TempDir::new().unwrap();
    for file in ["yapi.db", "yapi.db-wal"] {
        fs::copy(disk.path(file), copy.path().join(file)).unwrap();
    }
    assert_eq!(integrity(&copy.path().join("yapi.db")), "ok");
    println!("{} writes acknowledged and {} refused", stored.len(), tried - stored.len());
}

#[tokio::test]
async fn by_default_the_alarm_comes_while_the_disk_has_room_for_the_way_out() {
    let disk = SmallDisk::mount();
    let server = disk.yapi(&[]);
    let client = Client::of(&server);
    let keys = quota::fill(&client).await;
    assert!(keys > 100 && server.metric("yapi_space_alarm") == 1.0, "{keys}");
    quota::free(&client, 0..keys).await;
    until("it takes new keys", async || client.call(put("new", value(0))).await.is_ok()).await;
}

#[tokio::test]
async fn compaction_resumes_when_the_database_is_back() {
    let Fresh { client, server, folder } = &Fresh::yapi(&[]);
    let (lock, pruned) = (File::open(folder.path()).unwrap(), || server.metric("yapi_pruned_events_total"));
    let mut compacted = 0.0;
    // Every writer queues for the folder's lock. Rarely, the events have gone before the test has it.
    loop {
        for _ in 0..25 {
            client.call(put_all((0..100).map(|key| put(&key.to_string(), "")))).await.unwrap();
        }
        client.compact(client.put("last", "").await).await;
        lock.lock().unwrap();
        compacted += if compacted == 0.0 { 2500.0 } else { 2501.0 };
        if pruned() < compacted - 2000.0 {
            break;
        }
        lock.unlock().unwrap();
    }
    until("pruning fails", async || server.log().contains("cannot delete compacted events")).await;
    assert_eq!(client.call(get("last")).await.unwrap().count, 1);
    lock.unlock().unwrap();
    until("the events have gone", async || pruned() == compacted).await;
    assert_eq!(client.call(get_all()).await.unwrap().count, 101);
    client.put("last", "again").await;
}
