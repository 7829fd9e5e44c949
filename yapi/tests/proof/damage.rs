//! Files that were cut, overwritten or lost, and the stops that must not be taken for that.

use std::fs;
use std::path::Path;

use etcd_client::proto::{PbKeyValue, PbLeaseGrantRequest, PbPutRequest};
use tempfile::TempDir;
use tonic::Code;
use yapi::embedded::Embedded;
use yapi_engine::{Detail, Engine, Limit, Span};

use crate::Fresh;
use crate::client::{Client, get, get_all, put};
use crate::files::{Damage, copy_of, cut, delete, overwrite, refuses_to_serve, replace, yapi};
use crate::server::Server;

const KEYS: usize = 179;

/// More commits than one checkpoint takes, so the database and the log each hold some.
async fn filled() -> (Fresh, Vec<PbKeyValue>) {
    let fresh = Fresh::yapi(&[]);
    fresh.client.call(PbLeaseGrantRequest { id: 7, ttl: 9000 }).await.unwrap();
    for key in 0..KEYS {
        let put = put(&format!("key-{key:03}"), format!("value-{key:03} ").repeat(30));
        fresh.client.call(PbPutRequest { lease: if key == 0 { 7 } else { 0 }, ..put }).await.unwrap();
    }
    let all = fresh.client.call(get_all()).await.unwrap().kvs;
    (fresh, all)
}

async fn served(folder: &Path) -> Vec<PbKeyValue> {
    let server = Server::yapi(folder, &[]);
    Client::of(&server).call(get_all()).await.unwrap().kvs
}

#[tokio::test]
async fn damage_after_a_kill_is_named_and_nothing_is_destroyed() {
    let (mut fresh, all) = filled().await;
    fresh.server.kill();
    let cases: [(&[Damage], &str); 13] = [
        (&[cut("yapi.db", |_| 0)], "yapi.db has been cut to 0 bytes"),
        (&[cut("yapi.db", |_| 1)], "yapi.db has been cut to 1 bytes"),
        (&[cut("yapi.db", |length| length / 2)], "is damaged"),
        (&[delete("yapi.db")], "yapi.db is missing, though yapi.db-wal is there"),
        (&[delete("yapi.db"), delete("yapi.db-wal"), delete("yapi.db-shm")], "though yapi.mark is there"),
        (&[replace("yapi.db", "value-050", "value-999")], "the value of key-050 does not match its checksum"),
        (&[cut("yapi.db-wal", |_| 100_000)], "yapi.db-wal has been cut short or overwritten"),
        (&[overwrite("yapi.db-wal", 60_000)], "it had reached revision 180"),
        (&[overwrite("yapi.db-wal", 0)], "commits are missing"),
        (&[cut("yapi.db-wal", |_| 0)], "yapi.db-wal has been deleted or emptied"),
        (&[delete("yapi.db-wal"), delete("yapi.db-shm")], "yapi.db-wal has been deleted or emptied"),
        (&[delete("yapi.db-wal"), delete("yapi.db-shm"), delete("yapi.mark")], "not from a clean stop"),
        (&[overwrite("yapi.mark", 0)], "yapi.mark is unreadable"),
    ];
    for (damages, cause) in cases {
        refuses_to_serve(&copy_of(fresh.folder.path(), damages), cause);
    }
    assert_eq!(served(fresh.folder.path()).await, all);
}

#[tokio::test]
async fn a_copy_of_the_database_alone_is_refused_from_the_first_write_on() {
    let Fresh { client, folder, .. } = &Fresh::yapi(&[]);
    client.put("first", "").await;
    client.put("second", "").await;
    let alone = ["yapi.db-wal", "yapi.db-shm", "yapi.mark"].map(delete);
    refuses_to_serve(&copy_of(folder.path(), &alone), "not from a clean stop");
}

/// The mark and the log's index are not synced, and the log may end in a commit that was never answered.
#[tokio::test]
async fn what_a_loss_of_power_leaves_starts_whole() {
    let (mut fresh, _) = filled().await;
    let earlier = copy_of(fresh.folder.path(), &[]);
    fresh.client.put("last", "").await;
    let all = fresh.client.call(get_all()).await.unwrap().kvs;
    let answered = copy_of(fresh.folder.path(), &[]);
    fresh.client.put("unanswered", vec![1; 100_000]).await;
    fresh.server.kill();

    let (before, after) =
        [answered.path(), fresh.folder.path()].map(|at| fs::read(at.join("yapi.db-wal")).unwrap()).into();
    let last_commit = before.iter().zip(&after).position(|(old, new)| old != new).unwrap();
    let torn = copy_of(fresh.folder.path(), &[overwrite("yapi.db-wal", last_commit + 50_000)]);
    for unsynced in ["yapi.mark", "yapi.db-shm"] {
        fs::copy(earlier.path().join(unsynced), torn.path().join(unsynced)).unwrap();
    }
    assert_eq!(served(torn.path()).await, all);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn after_a_clean_stop_the_database_alone_is_the_store() {
    let (mut fresh, all) = filled().await;
    let mut second = Server::yapi(fresh.folder.path(), &[]);
    assert!(fresh.server.stop().success());
    Client::of(&second).call(crate::client::delete("key-178")).await.unwrap();
    assert!(second.stop().success());
    assert!(!second.log().contains("ERROR"), "{}", second.log());
    assert_eq!(fs::read_dir(fresh.folder.path()).unwrap().count(), 2);
    let alone = copy_of(fresh.folder.path(), &[delete("yapi.mark")]);
    assert_eq!(served(alone.path()).await, all[..KEYS - 1]);

    let cases: [(&[Damage], &str); 7] = [
        (&[cut("yapi.db", |_| 0), delete("yapi.mark")], "cut to 0 bytes"),
        (&[cut("yapi.db", |length| length / 2)], "is damaged"),
        (&[cut("yapi.db", |length| length - 100)], "is damaged"),
        (&[overwrite("yapi.db", 0)], "the start of yapi.db has been overwritten"),
        (&[overwrite("yapi.db", 4096)], "is damaged"),
        (&[replace("yapi.db", "key-100", "key-10/")], "is damaged"),
        (&[delete("yapi.db")], "yapi.db is missing"),
    ];
    for (damages, cause) in cases {
        refuses_to_serve(&copy_of(fresh.folder.path(), damages), cause);
    }

    let older = fs::read(fresh.folder.path().join("yapi.db")).unwrap();
    fresh.restart();
    fresh.client.put("newer", "").await;
    assert!(fresh.server.stop().success());
    fs::write(fresh.folder.path().join("yapi.db"), older).unwrap();
    refuses_to_serve(&fresh.folder, "yapi.db is an older copy");
}

#[tokio::test]
async fn a_changed_byte_is_refused_or_changes_no_object_lease_or_revision() {
    let (mut fresh, _) = filled().await;
    assert!(fresh.server.stop().success());
    let contents = |folder: &Path| {
        let engine = Embedded::open(folder)?;
        let (mut view, all) = (engine.read()?, Limit { rows: usize::MAX, bytes: usize::MAX });
        let contents = (view.head()?, view.scan(&Span::ALL, Detail::Whole, all)?, view.leases(i64::MAX)?);
        yapi_engine::Result::Ok(contents)
    };
    let (whole, bytes) =
        (contents(fresh.folder.path()).unwrap(), fs::read(fresh.folder.path().join("yapi.db")).unwrap());
    // A page's rows are at its end, so this also meets the tables that have only one.
    let places: Vec<_> = (0..bytes.len()).step_by(4096).flat_map(|page| [3, 4090, 4095].map(|at| page + at)).collect();
    let mut refused = 0;
    for place in &places {
        let (copy, mut bytes) = (copy_of(fresh.folder.path(), &[]), bytes.clone());
        bytes[*place] ^= 4;
        fs::write(copy.path().join("yapi.db"), bytes).unwrap();
        match contents(copy.path()) {
            Ok(found) => assert!(found == whole, "byte {place}"),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > places.len() / 2, "{refused} of {}", places.len());
}

#[tokio::test]
async fn a_value_that_is_damaged_under_a_running_server_is_not_served() {
    let Fresh { client, folder, .. } = &Fresh::yapi(&[]);
    client.put("harmed", "good").await;
    client.put("spared", "fine").await;
    let database = rusqlite::Connection::open(folder.path().join("yapi.db")).unwrap();
    database.busy_timeout(crate::PATIENCE).unwrap();
    for change in ["UPDATE payloads SET value = x'00' WHERE id = 1", "DELETE FROM payloads WHERE id = 1"] {
        database.execute(change, []).unwrap();
        for request in [get("harmed"), get_all()] {
            let refusal = client.call(request).await.unwrap_err();
            assert!(refusal.0 == Code::Internal && refusal.1.contains("damaged: the value of harmed"), "{refusal:?}");
        }
        assert_eq!(client.call(get("spared")).await.unwrap().count, 1);
    }
}

#[tokio::test]
async fn salvage_saves_what_is_left_and_says_what_is_not() {
    let (mut fresh, all) = filled().await;
    let salvage = |damaged: &Path, new: &TempDir| yapi(&["salvage", damaged.to_str().unwrap()], new.path());
    let (is_saved, said) = salvage(fresh.folder.path(), &TempDir::new().unwrap());
    assert!(!is_saved && said.contains("Stop every yapi"), "{said}");
    fresh.server.kill();

    let damages = [cut("yapi.db-wal", |_| 100_000), replace("yapi.db", "value-050", "value-999")];
    let (damaged, new) = (copy_of(fresh.folder.path(), &damages), TempDir::new().unwrap());
    let before = crate::files::stored(damaged.path());
    let (is_saved, said) = salvage(damaged.path(), &new);
    assert!(is_saved && said.contains("Lost: key-050\n") && said.contains("at revision 1000000180"), "{said}");
    assert!(crate::files::stored(damaged.path()) == before);
    let saved = served(new.path()).await;
    assert!(said.contains(&format!("revisions {} to 180", saved.len() + 3)), "{said}");
    assert!(saved.len() > 120 && saved.iter().eq(all.iter().filter(|kv| kv.key != b"key-050").take(saved.len())));

    let emptied = copy_of(fresh.folder.path(), &[cut("yapi.db", |_| 0)]);
    let (is_saved, said) = salvage(emptied.path(), &TempDir::new().unwrap());
    assert!(!is_saved && said.contains("Restore a backup") && emptied.path().join("yapi.db-wal").exists(), "{said}");
}
