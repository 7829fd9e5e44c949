//! Leases and the passing of time, which the comparison with etcd leaves out.

use std::time::{Duration, Instant};

use etcd_client::EventType;
use etcd_client::proto::{
    PbLeaseGrantRequest, PbLeaseKeepAliveRequest, PbLeaseRevokeRequest, PbLeaseTimeToLiveRequest, PbPutRequest,
    PbRangeRequest,
};

use crate::Fresh;
use crate::client::{Client, all_from, get_all, put};
use crate::server::Server;

async fn lease(client: &Client, ttl: i64, key: &str) -> i64 {
    let id = client.call(PbLeaseGrantRequest { id: 0, ttl }).await.unwrap().id;
    client.call(PbPutRequest { lease: id, ..put(key, "") }).await.unwrap();
    id
}

async fn remaining(client: &Client, id: i64) -> i64 {
    client.call(PbLeaseTimeToLiveRequest { id, keys: false }).await.unwrap().ttl
}

#[tokio::test]
async fn leases_expire_across_a_restart_once_and_not_early() {
    let mut yapi = Fresh::yapi(&[]);
    let long = lease(&yapi.client, 600, "long").await;
    let granted = Instant::now();
    let short = lease(&yapi.client, 5, "short").await;
    yapi.restart();
    let second = Server::yapi(yapi.folder.path(), &[]);
    let client = &yapi.client;

    let events = client.watch(all_from(4)).await.unwrap().next().await.unwrap().events;
    assert!(granted.elapsed() >= Duration::from_millis(4990));
    assert_eq!((events[0].r#type(), &events[0].kv.as_ref().unwrap().key[..]), (EventType::Delete, &b"short"[..]));
    assert_eq!(remaining(client, short).await, -1);
    assert_eq!(client.call(PbLeaseKeepAliveRequest { id: short }).await.unwrap().ttl, 0);

    assert!(remaining(client, long).await <= 595, "the restart has renewed the lease");
    let renewed = Instant::now();
    assert_eq!(Client::of(&second).call(PbLeaseKeepAliveRequest { id: long }).await.unwrap().ttl, 600);
    assert!(remaining(client, long).await >= 598 - renewed.elapsed().as_secs() as i64);
    let all = client.call(get_all()).await.unwrap();
    assert_eq!((all.header.unwrap().revision, all.count, all.kvs[0].lease), (4, 1, long));
}

/// The API server gives one lease to many events.
#[tokio::test]
async fn a_lease_whose_keys_exceed_one_commit_still_ends() {
    let Fresh { client, .. } = &Fresh::yapi(&[]);
    let id = lease(client, 600, "first").await;
    for key in 0..46 {
        client.call(PbPutRequest { lease: id, ..put(&key.to_string(), vec![0; 1_500_000]) }).await.unwrap();
    }
    let before = client.put("free", "").await;
    let revoked = client.call(PbLeaseRevokeRequest { id }).await.unwrap();
    assert_eq!(revoked.header.unwrap().revision, before + 2);
    assert_eq!(client.call(PbRangeRequest { count_only: true, ..get_all() }).await.unwrap().count, 1);
    assert_eq!(remaining(client, id).await, -1);
}
