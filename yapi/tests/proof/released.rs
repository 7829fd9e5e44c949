//! What an earlier release wrote, with `fixtures/write`, opens whole.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::client::{Client, get};
use crate::etcdctl::etcdctl;
use crate::files::{copy_of, cut, delete, refuses_to_serve, replace, yapi};
use crate::server::Server;

fn fixture() -> TempDir {
    let (folder, archive) =
        (TempDir::new().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/0f3ba03.tar.gz"));
    let mut tar = Command::new("tar");
    assert!(tar.args(["--no-same-owner", "-xzf", archive]).current_dir(&folder).status().unwrap().success());
    folder
}

/// The server gives what the release's own server gave.
#[track_caller]
fn answers_as_then(server: &Server, revision: i64, recorded: &Path) {
    let objects = |text: &str| serde_json::from_str::<Value>(text).unwrap()["kvs"].take();
    let found = etcdctl(&server.address().to_string(), &format!("get / --prefix -w json --rev {revision}"), "");
    let recorded = objects(&fs::read_to_string(recorded).unwrap());
    assert!(recorded.as_array().unwrap().len() > 50 && objects(&found) == recorded);
}

fn has_the_lease(server: &Server) {
    let endpoint = &server.address().to_string();
    let id = etcdctl(endpoint, "lease list", "").replace("found 1 leases ", "");
    let lease = etcdctl(endpoint, &format!("lease timetolive --keys {id}"), "");
    assert!(lease.contains("TTL(8000000000s)") && lease.contains("[/registry/events/leased]"), "{lease}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_store_opens_with_its_history_and_is_guarded_from_then_on() {
    let fixture = fixture();
    let [data, again, backup, now, earlier] =
        ["data", "again", "backup", "now", "earlier"].map(|name| fixture.path().join(name));
    let mut server = Server::yapi(&data, &[]);
    answers_as_then(&server, 0, &now);
    answers_as_then(&server, 120, &earlier);
    has_the_lease(&server);
    assert!(yapi(&["backup", again.to_str().unwrap()], &data).0);
    assert!(fs::read(again).unwrap() == fs::read(backup).unwrap());

    assert_eq!(Client::of(&server).put("/registry/pods/20", "new").await, 165);
    server.restart();
    answers_as_then(&server, 164, &now);
    assert!(server.stop().success());
    let damaged = copy_of(&data, &[replace("yapi.db", "version 150", "version 151")]);
    refuses_to_serve(&damaged, "the value of /registry/pods/30 does not match its checksum");
}

#[test]
fn a_backup_is_restored() {
    let fixture = fixture();
    let restored = fixture.path().join("restored");
    let (is_restored, said) = yapi(&["restore", fixture.path().join("backup").to_str().unwrap()], &restored);
    assert!(is_restored && said.contains("at revision 1000000164"), "{said}");
    let server = Server::yapi(&restored, &[]);
    answers_as_then(&server, 0, &fixture.path().join("now"));
    has_the_lease(&server);
}

#[test]
fn a_store_that_was_damaged_before_it_had_a_mark_is_refused() {
    let fixture = fixture();
    for (damage, cause) in [
        (cut("yapi.db", |_| 0), "cut to 0 bytes"),
        (cut("yapi.db", |_| 4096), "is damaged"),
        (cut("yapi.db-wal", |_| 200_000), "yapi.db-wal has been cut from"),
        (delete("yapi.db-wal"), "is missing or empty"),
    ] {
        refuses_to_serve(&copy_of(&fixture.path().join("data"), &[damage]), cause);
    }
}

/// These are the statements with which that release puts a key, as it would after a rollback.
#[tokio::test]
async fn what_is_written_without_checksums_is_not_taken_for_damage() {
    let fixture = fixture();
    let data = fixture.path().join("data");
    let mut server = Server::yapi(&data, &[]);
    assert!(server.stop().success());
    let put = "INSERT INTO payloads (value) VALUES (x'07');
               INSERT OR REPLACE INTO objects VALUES (x'6b', last_insert_rowid(), 165, 165, 1, 0);
               INSERT INTO events VALUES (165, 0, x'6b', last_insert_rowid(), 165, 1, 0, NULL, NULL, NULL, NULL, NULL);
               UPDATE revisions SET revision = 165, loading = FALSE";
    rusqlite::Connection::open(data.join("yapi.db")).unwrap().execute_batch(put).unwrap();
    for _ in 0..2 {
        server.restart();
        assert_eq!(Client::of(&server).call(get("k")).await.unwrap().kvs[0].value, [7]);
    }
}
