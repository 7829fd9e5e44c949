//! Backing up and restoring.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use tempfile::{TempDir, tempdir};
use yapi::embedded::Embedded;
use yapi_engine::{Batch, Engine, Head, Lease, Object, Span};

use crate::server::Server;
use crate::{carries_on, connect, everything, exits, fill, head, refuses, yapi};

/// A folder with a database `data` of this many objects, at revision 9, and its backup `good`.
fn backed_up(objects: u16) -> (TempDir, Vec<u8>) {
    let folder = tempdir().unwrap();
    let mut batch = Batch::new(Head { revision: 9, ..Head::NEW });
    let object = Object { value: vec![7; 20], create_revision: 2, mod_revision: 3, version: 2, ..Object::default() };
    batch.loaded.extend((0..objects).map(|key| Object { key: key.to_be_bytes().into(), ..object.clone() }));
    batch.granted.push(Lease { id: 1, ttl: 1, expires: 1 });
    Embedded::open(&folder.path().join("data")).unwrap().write().unwrap().commit(&batch).unwrap();
    exits(0, &mut yapi(folder.path(), "backup good --data-dir data"));
    let backup = fs::read(folder.path().join("good")).unwrap();
    (folder, backup)
}

#[tokio::test]
async fn a_backup_taken_during_writes_is_one_revision_and_serves_the_same() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let source = Server::yapi(&folder.join("data"), &[]);
    let mut client = connect(&source).await;
    fill(&mut client).await;
    let mut backup = yapi(folder, "backup file --data-dir data").stderr(Stdio::null()).spawn().unwrap();
    while backup.try_wait().unwrap().is_none() {
        client.put("\u{1}first", "", None).await.unwrap();
        client.put("last", "", None).await.unwrap();
    }
    assert!(backup.wait().unwrap().success());
    assert_eq!(folder.join("file").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(exits(0, &mut yapi(folder, "restore file --data-dir restored")).contains("1 lease,"));

    let restored = Server::yapi(&folder.join("restored"), &[]);
    let mut copy = connect(&restored).await;
    let (revision, objects) = everything(&copy, 0).await;
    let taken = revision - 1_000_000_000;
    assert_eq!(objects, everything(&client, taken).await.1);
    carries_on(&mut copy, taken).await;
}

#[test]
fn it_goes_through_a_pipe() {
    let (folder, backup) = backed_up(3);
    let folder = folder.path();
    assert_eq!(yapi(folder, "backup - --data-dir data").output().unwrap().stdout, backup);
    let input = File::open(folder.join("good")).unwrap();
    let summary = exits(0, yapi(folder, "restore - --data-dir new --bump-revision 1").stdin(input));
    assert_eq!(summary, "Restored 3 objects (66 B) and 1 lease, at revision 10.\n");
    assert_eq!(head(&folder.join("new")), Head { revision: 10, compacted: 10, loading: false });
}

#[test]
fn nothing_is_overwritten() {
    let (folder, backup) = backed_up(3);
    let folder = folder.path();
    refuses(folder, "backup good --data-dir data", "already exists");
    refuses(folder, "backup missing/file --data-dir data", "cannot write missing/file");
    refuses(folder, "restore good --data-dir data", "in use, at revision 9");
    assert!(exits(2, &mut yapi(folder, "restore good --data-dir new --bump-revision 0")).contains("--bump-revision"));
    drop(Embedded::open(&folder.join("unused")).unwrap());
    refuses(folder, "backup empty --data-dir unused", "written");
    assert_eq!(fs::read(folder.join("good")).unwrap(), backup);
    assert_eq!(yapi(folder, "backup - --data-dir data").output().unwrap().stdout, backup);
    assert_eq!(fs::read_dir(folder).unwrap().count(), 3);
}

#[test]
fn a_bad_file_leaves_nothing_to_serve_and_a_good_one_can_follow() {
    let (folder, good) = backed_up(2500);
    let (folder, new) = (folder.path(), folder.path().join("new"));
    let refused = |bytes: &[u8], reason| {
        fs::write(folder.join("bad"), bytes).unwrap();
        refuses(folder, "restore bad --data-dir new", reason);
    };
    let flipped = |at: usize| [&good[..at], &[good[at] ^ 0x40], &good[at + 1..]].concat();
    refuses(folder, "restore missing --data-dir new", "cannot read missing");
    refuses(folder, "restore data/yapi.db --data-dir new", "but a database file");
    refused(b"", "ends too early");
    refused(b"apiVersion: v1\n", "not a yapi backup");
    refused(&flipped(15), "use a later yapi");
    assert_eq!(head(&new), Head::NEW);

    for (bytes, reason) in [
        (&good[..good.len() - 1], "ends too early"),
        (&good[..good.len() / 2], "ends too early"),
        (&flipped(16), "checksum does not match"),
        (&flipped(40), "a length is impossible"),
        (&flipped(44), "out of order"),
        (&[&good[..], b"\n"].concat(), "after its checksum"),
        (&flipped(good.len() - 100), "checksum does not match"),
    ] {
        refused(bytes, reason);
        assert!(head(&new).loading, "{reason}");
    }
    refuses(folder, "backup partial --data-dir new", "unfinished");

    let (other, _) = backed_up(2);
    exits(0, yapi(other.path(), "restore good --data-dir").arg(&new));
    assert_eq!(Embedded::open(&new).unwrap().read().unwrap().count(&Span::ALL), Ok(2));
}

#[test]
fn a_restore_that_another_replaces_stops() {
    let (folder, good) = backed_up(3);
    let (folder, new) = (folder.path(), folder.path().join("new"));
    let mut slow = yapi(folder, "restore - --data-dir new --bump-revision 5");
    let mut slow = slow.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    slow.stdin.as_ref().unwrap().write_all(&good[..100]).unwrap();
    let started = Instant::now();
    while !head(&new).loading {
        assert!(started.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(10));
    }
    exits(0, &mut yapi(folder, "restore good --data-dir new --bump-revision 1"));
    slow.stdin.take().unwrap().write_all(&good[100..]).unwrap();
    assert!(String::from_utf8(slow.wait_with_output().unwrap().stderr).unwrap().contains("taken over"));
    assert_eq!(head(&new).revision, 10);
}
