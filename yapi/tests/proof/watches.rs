//! What the protocol promises a watcher, where etcd 3.4 is no guide.

use std::collections::BTreeMap;

use etcd_client::proto::PbCompactionRequest;
use etcd_client::{EventType, WatchOptions};

use crate::client::{Client, all_from, delete, is_progress, revision_of};
use crate::server::Server;
use crate::{Fresh, until};

#[tokio::test]
async fn progress_is_never_ahead_of_events_nor_behind_a_read() {
    // Values of this size soon leave the cache, so a watcher from the start is served by the database first.
    let yapi = Fresh::yapi(&["--watch-cache-mib=1", "--progress-seconds=1"]);
    let second = Server::yapi(yapi.folder.path(), &[]);
    let clients = [Client::of(&yapi.server), Client::of(&second)];
    let write = async |client: &Client| {
        for _ in 0..250 {
            client.put("busy", [0; 4000]).await;
        }
    };
    let (mut notices, mut events) = (0, 0);
    let watch = async {
        for round in 0.. {
            let mut watch = yapi.client.watch(all_from(2).with_progress_notify()).await.unwrap();
            let start = clients[1].revision().await + 1;
            watch.send(all_from(start).with_progress_notify());
            // Each revision has one event, so a watcher's next revision says all that it has had.
            let mut next = BTreeMap::from([(0, 2), (1, start)]);
            for _ in 0..20 {
                let read = yapi.client.revision().await.max(start - 1);
                watch.ask_for_progress();
                loop {
                    let answer = watch.next().await.unwrap();
                    let (id, revision) = (answer.watch_id, answer.header.unwrap().revision);
                    for event in &answer.events {
                        assert_eq!(next.insert(id, revision_of(event) + 1), Some(revision_of(event)));
                        events += 1;
                    }
                    if is_progress(&answer) {
                        notices += 1;
                        let mut told = next.iter().filter(|(watcher, _)| id == -1 || id == **watcher);
                        assert!(told.all(|(_, next)| *next == revision + 1), "{revision} for {id} at {next:?}");
                        if id == -1 {
                            assert!(revision >= read, "{revision} after a read at {read}");
                            break;
                        }
                    }
                }
            }
            if round > 0 && start > 1001 {
                break;
            }
        }
    };
    tokio::join!(write(&clients[0]), write(&clients[0]), write(&clients[1]), write(&clients[1]), watch);
    println!("{notices} progress notifications among {events} events");
}

#[tokio::test]
async fn a_quiet_watcher_keeps_up_while_other_keys_are_written_and_compacted() {
    let Fresh { client, .. } = &Fresh::yapi(&["--progress-seconds=1"]);
    let mut watch = client.watch(WatchOptions::new().with_key("quiet").with_progress_notify()).await.unwrap();
    watch.send(WatchOptions::new().with_key("quiet"));
    for _ in 0..2 {
        client.put("busy", "").await;
        let revision = client.put("busy", "").await;
        client.compact(revision).await;
        until("the watcher is told the revision", async || {
            let answer = watch.next().await.unwrap();
            assert!(answer.created || is_progress(&answer) && answer.watch_id == 0, "{answer:?}");
            !answer.created && answer.header.unwrap().revision == revision
        })
        .await;
    }
}

#[tokio::test]
async fn a_watcher_at_the_boundary_gets_its_deletion_without_the_compacted_value() {
    let mut yapi = Fresh::yapi(&[]);
    yapi.client.put("key", "last").await;
    let revision = yapi.client.call(delete("key")).await.unwrap().header.unwrap().revision;
    yapi.client.call(PbCompactionRequest { revision, physical: true }).await.unwrap();
    for _ in ["from the cache", "from the database"] {
        let mut watch = yapi.client.watch(all_from(revision).with_prev_key()).await.unwrap();
        let event = watch.next().await.unwrap().events.remove(0);
        assert_eq!((event.r#type(), event.prev_kv), (EventType::Delete, None));
        yapi.restart();
    }
}

#[tokio::test]
async fn slow_watchers_take_little_memory_and_miss_nothing_unawares() {
    const WRITES: i64 = 640;
    let value = |revision: i64| vec![revision as u8; 100 << 10];
    let Fresh { client, server, .. } = &Fresh::yapi(&["--watch-cache-mib=1"]);
    let mut watches = Vec::new();
    for _ in 0..4 {
        watches.push(Client::of(server).watch(all_from(0).with_prev_key()).await.unwrap());
    }
    let (last, before) = (WRITES + 1, server.metric("process_resident_memory_peak_bytes"));
    for revision in 2..=last {
        assert_eq!(client.put("key", value(revision)).await, revision);
    }
    for (mut watch, is_compacted) in watches.into_iter().zip([false, true]) {
        if is_compacted {
            client.compact(last).await;
        }
        let (mut next, mut boundary) = (2, 0);
        while next <= last && boundary == 0 {
            let answer = watch.next().await.unwrap();
            boundary = answer.compact_revision;
            for kv in answer.events.into_iter().map(|event| event.kv.unwrap()) {
                assert!(kv.mod_revision == next && kv.value == value(next), "{} in place of {next}", kv.mod_revision);
                next += 1;
            }
        }
        assert_eq!(boundary, if is_compacted { last } else { 0 });
    }
    let growth = (server.metric("process_resident_memory_peak_bytes") - before) / f64::from(1 << 20);
    println!("4 watchers each fell 125 MiB behind, and memory grew by {growth:.0} MiB");
    assert!(growth < 48.0);
    until("the watchers have gone", async || server.metric("yapi_watchers") == 0.0).await;
}
