//! `yapi backup`, `restore` and `import`, with the real program and a real etcd.

#![allow(clippy::unwrap_used)]

mod backup;
mod import;
#[path = "../server/mod.rs"]
mod server;

use std::path::Path;
use std::process::Command;

use etcd_client::proto::PbKeyValue;
use etcd_client::{
    Client, Compare, CompareOp, GetOptions, LeaseGrantOptions, LeaseTimeToLiveOptions, PutOptions, Txn, TxnOp,
    WatchOptions,
};
use yapi::embedded::Embedded;
use yapi_engine::{Engine, Head};

const LEASE: i64 = -7;

/// The program, run in a folder. The arguments are split at spaces.
fn yapi(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_yapi"));
    command.current_dir(folder).args(arguments.split(' ')).env_remove("YDB_CONNECTION_STRING");
    command
}

/// Returns standard error.
fn exits(code: i32, command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(code), "{command:?}: {errors}");
    errors
}

fn refuses(folder: &Path, arguments: &str, reason: &str) {
    let errors = exits(1, &mut yapi(folder, arguments));
    assert!(errors.contains(reason), "{arguments}: {errors}");
}

fn head(data: &Path) -> Head {
    Embedded::open(data).unwrap().read().unwrap().head().unwrap()
}

async fn connect(server: &server::Server) -> Client {
    Client::connect([server.url()], None).await.unwrap()
}

/// Keys of every kind, and more of them than one page holds.
async fn fill(client: &mut Client) {
    client.lease_grant(600, Some(LeaseGrantOptions::new().with_id(LEASE))).await.unwrap();
    client.put("leased", "1", Some(PutOptions::new().with_lease(LEASE))).await.unwrap();
    for (key, value) in [(&b"\0"[..], ""), (b"\xff\xff", "last"), (b"compact_rev_key", "0"), (b"compact_rev_key", "2")]
    {
        client.put(key, value, None).await.unwrap();
    }
    client.put("deleted", "1", None).await.unwrap();
    client.delete("deleted", None).await.unwrap();
    for group in 0..21 {
        let puts = (0..100).map(|key| TxnOp::put(format!("/registry/{group}/{key}"), "value", None));
        client.txn(Txn::new().and_then(puts.collect::<Vec<_>>())).await.unwrap();
    }
}

/// The revision, and every key as it was at the given one, or is now if that is 0.
async fn everything(client: &Client, revision: i64) -> (i64, Vec<PbKeyValue>) {
    let options = GetOptions::new().with_all_keys().with_revision(revision);
    let answer = client.kv_client().max_decoding_message_size(64 << 20).get("", Some(options)).await.unwrap();
    (answer.header().unwrap().revision(), answer.0.kvs)
}

/// What an API server needs of a copy of `fill`'s keys, taken at the revision `source`.
async fn carries_on(client: &mut Client, source: i64) {
    let lease = client.lease_time_to_live(LEASE, Some(LeaseTimeToLiveOptions::new().with_keys())).await;
    let lease = lease.unwrap();
    assert_eq!((lease.granted_ttl(), lease.keys()), (600, &[b"leased".to_vec()][..]));
    assert!((300..=600).contains(&lease.ttl()), "{lease:?}");

    let (revision, _) = everything(client, 0).await;
    let mut stale = client.watch("leased", Some(WatchOptions::new().with_start_revision(source))).await.unwrap();
    let mut answer = stale.message().await.unwrap().unwrap();
    if !answer.canceled() {
        answer = stale.message().await.unwrap().unwrap();
    }
    assert_eq!(answer.compact_revision(), revision);

    let options = WatchOptions::new().with_start_revision(revision + 1).with_prev_key();
    let mut fresh = client.watch("compact_rev_key", Some(options)).await.unwrap();
    assert!(fresh.message().await.unwrap().unwrap().created());
    let claim = Txn::new().when([Compare::version("compact_rev_key", CompareOp::Equal, 2)]).and_then([TxnOp::put(
        "compact_rev_key",
        revision.to_string(),
        None,
    )]);
    assert!(client.txn(claim).await.unwrap().succeeded());
    assert_eq!(fresh.message().await.unwrap().unwrap().events()[0].prev_kv().unwrap().value(), b"2");
    client.compact(revision + 1, None).await.unwrap();
}
