//! Seeded sequences of requests get the same answers, errors and events from yapi and from etcd.

use std::ops::Range;

use etcd_client::proto as pb;
use futures::future::join_all;

use crate::Fresh;
use crate::client::{Client, delete, get, get_all, put, step};
use crate::pair::{OWN_KEY, Pair, Tally};
use crate::random::Random;
use crate::server::Server;

/// `YAPI_SEEDS` is a count, or a range such as `41..42`.
fn seeds(usual: u64) -> Range<u64> {
    let wanted = std::env::var("YAPI_SEEDS").unwrap_or(usual.to_string());
    let (start, end) = wanted.split_once("..").unwrap_or(("0", &wanted));
    start.parse().unwrap()..end.parse().unwrap()
}

async fn take_a_step(pair: &mut Pair<'_>, random: &mut Random) {
    let id = random.lease();
    let header = match random.rng.u32(..200) {
        0..45 => pair.call(random.range()).await.map(|answer| answer.header),
        45..95 => pair.call(random.put()).await.map(|answer| answer.header),
        95..105 => pair.call(random.delete()).await.map(|answer| answer.header),
        105..170 => pair.call(random.txn(2)).await.map(|answer| answer.header),
        170..178 => {
            let ttl = random.rng.choice([600, 3600, 9_000_000_000, 9_000_000_001]).unwrap();
            pair.call(pb::PbLeaseGrantRequest { id, ttl }).await.map(|answer| answer.header)
        }
        178..181 => pair.call(pb::PbLeaseRevokeRequest { id }).await.map(|answer| answer.header),
        181..183 => pair.call(pb::PbLeaseKeepAliveRequest { id }).await.map(|answer| answer.header),
        183..187 => {
            pair.call(pb::PbLeaseTimeToLiveRequest { id, keys: !random.one_in(4) }).await.map(|answer| answer.header)
        }
        187 => pair.call(pb::PbLeaseLeasesRequest {}).await.map(|answer| answer.header),
        188..198 => {
            let (options, start) = random.watcher();
            return pair.watch(options, start).await;
        }
        _ => {
            random.current = pair.settle().await;
            for id in pair.open.clone() {
                if random.rng.bool() {
                    pair.cancel(id).await;
                }
            }
            let request = pb::PbCompactionRequest { revision: random.revision(), physical: random.rng.bool() };
            let answer = pair.call(request).await;
            if answer.is_ok() {
                random.compacted = request.revision;
            }
            answer.map(|answer| answer.header)
        }
    };
    if let Ok(header) = header {
        random.current = header.unwrap().revision;
    }
}

#[tokio::test]
async fn requests_one_by_one_agree_with_etcd() {
    let mut tally = Tally::default();
    for seed in seeds(4) {
        println!("seed {seed}");
        let (mut pair, mut random) = (Pair::start(&mut tally).await, Random::new(seed));
        for _ in 0..800 {
            take_a_step(&mut pair, &mut random).await;
        }
        pair.settle().await;
        pair.call(get_all()).await.unwrap();
    }
    println!("{tally:#?}");
    assert!(tally.refusals.len() >= 10 && tally.compacted_watchers > 0, "the sequences have become too tame");
}

/// Writes that share a commit see each other only in the writer's memory. Each of these takes a revision, which
/// gives the order in which etcd must get them to answer the same.
#[tokio::test]
async fn concurrent_transactions_on_two_instances_agree_with_etcd() {
    let (mut tally, mut commits) = (Tally::default(), 0.0);
    for seed in seeds(2) {
        println!("seed {seed}");
        let (mut pair, mut random) = (Pair::start(&mut tally).await, Random::new(seed));
        let second = Server::yapi(pair.yapi.folder.path(), &[]);
        let clients = [pair.yapi.client.clone(), Client::of(&second)];
        for id in [1, 2, -3] {
            pair.call(pb::PbLeaseGrantRequest { id, ttl: 600 }).await.unwrap();
        }
        for _ in 0..15 {
            let (options, start) = random.watcher();
            pair.watch(options, start).await;
            let calls = (0..64).map(|number| {
                let (mut txn, client) = (random.txn(1), &clients[number % 2]);
                for branch in [&mut txn.success, &mut txn.failure] {
                    branch.push(step(pb::PbTxnOpRequest::RequestPut(put(OWN_KEY, number.to_string()))));
                }
                // Revisions that the round itself writes are read too.
                random.current += i64::from(number % 4 == 0);
                async move { Some((client.call(txn.clone()).await.ok()?, txn)) }
            });
            let mut done: Vec<_> = join_all(calls).await.into_iter().flatten().collect();
            done.sort_by_key(|(answer, _)| answer.header.unwrap().revision);
            for (answer, txn) in done {
                pair.replay(txn, answer).await;
            }
            random.current = pair.call(get_all()).await.unwrap().header.unwrap().revision;
        }
        pair.settle().await;
        commits += pair.yapi.server.metric("yapi_commits_total") + second.metric("yapi_commits_total");
    }
    println!("{tally:#?} in {commits} commits");
    assert!(commits < tally.requests as f64 * 0.9, "hardly any writes shared a commit");
}

/// etcd cannot be asked: it panics.
#[tokio::test]
async fn a_put_cannot_keep_a_value_that_its_transaction_has_deleted() {
    let Fresh { client, .. } = &Fresh::yapi(&[]);
    client.put("key", "value").await;
    let success = vec![
        step(pb::PbTxnOpRequest::RequestDeleteRange(pb::PbDeleteRequest { range_end: vec![0], ..delete("a") })),
        step(pb::PbTxnOpRequest::RequestPut(pb::PbPutRequest { ignore_value: true, ..put("key", "") })),
    ];
    let refusal = client.call(pb::PbTxnRequest { success, ..Default::default() }).await.unwrap_err();
    assert_eq!(refusal.1, "etcdserver: key not found");
    assert_eq!(client.call(get("key")).await.unwrap().kvs[0].value, b"value");
}
