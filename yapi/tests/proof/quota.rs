//! The quota, its alarm, and the ways out.

use etcd_client::proto::{self as pb, PbLeaseGrantRequest};
use tonic::Code;

use crate::client::{Client, Refusal, delete, get_all, put, put_all};
use crate::etcdctl::etcdctl;
use crate::server::Server;
use crate::{Fresh, until};

const QUOTA: f64 = 2_000_000.0;
const FLAGS: &[&str] = &["--quota-bytes=2000000"];

fn no_space() -> Refusal {
    Refusal(Code::ResourceExhausted, "etcdserver: mvcc: database space exceeded".into())
}

/// A put as the API server makes it: behind a comparison, which here always holds.
fn guarded(key: &str, bytes: usize) -> pb::PbTxnRequest {
    let compare = pb::PbCompare { key: "absent".into(), ..Default::default() };
    pb::PbTxnRequest { compare: vec![compare], ..put_all([put(key, vec![1; bytes])]) }
}

/// Returns how many keys were taken.
pub(crate) async fn fill(client: &Client) -> usize {
    for key in 0..1000 {
        if let Err(refusal) = client.call(guarded(&key.to_string(), 40_000)).await {
            assert_eq!(refusal, no_space());
            return key;
        }
    }
    panic!("there is no quota");
}

pub(crate) async fn free(client: &Client, keys: std::ops::Range<usize>) {
    for key in keys {
        assert_eq!(client.call(delete(&key.to_string())).await.unwrap().deleted, 1);
    }
    let noted = client.call(guarded("compact_rev_key", 8)).await.unwrap();
    client.compact(noted.header.unwrap().revision).await;
}

#[tokio::test]
async fn the_alarm_stops_growth_on_every_replica_and_ends_once_there_is_room() {
    let mut yapi = Fresh::yapi(FLAGS);
    let endpoint = &yapi.server.address().to_string();
    assert_eq!(etcdctl(endpoint, "alarm list", ""), "");
    let keys = fill(&yapi.client).await;
    assert!((45..=50).contains(&keys), "{keys}");
    until("it is logged", async || yapi.server.log().contains("alarm NOSPACE")).await;
    yapi.restart();
    let (Fresh { client, server, .. }, other) = (&yapi, Server::yapi(yapi.folder.path(), FLAGS));
    assert_eq!(Client::of(&other).call(put("new", "")).await.unwrap_err(), no_space());

    assert_eq!(etcdctl(endpoint, "alarm disarm", ""), "");
    assert!(etcdctl(endpoint, "alarm list", "").ends_with("alarm:NOSPACE"));
    assert!(etcdctl(endpoint, "endpoint status", "").contains("alarm:NOSPACE"));
    assert_eq!((server.metric("yapi_space_alarm"), server.metric("yapi_quota_bytes")), (1.0, QUOTA));
    assert!(server.metric("yapi_used_bytes") >= QUOTA && server.page("/readyz").is_ok());
    assert_eq!(client.call(put("0", "")).await.unwrap_err(), no_space());
    assert_eq!(client.call(guarded("new", 1)).await.unwrap_err(), no_space());
    assert_eq!(client.call(guarded("0", 50_000)).await.unwrap_err(), no_space());
    assert_eq!(client.call(PbLeaseGrantRequest { id: 0, ttl: 60 }).await.unwrap_err(), no_space());
    assert_eq!(client.call(get_all()).await.unwrap().count, keys as i64);

    // Small changes go on until they have spent the reserve.
    let mut changes = 0;
    while client.call(guarded("0", 40_100)).await.is_ok() {
        changes += 1;
        assert!(changes < 10);
    }
    assert!(changes > 3);
    free(client, 0..keys / 2).await;
    until("the alarm ends", async || server.metric("yapi_space_alarm") + other.metric("yapi_space_alarm") == 0.0).await;
    assert_eq!(etcdctl(endpoint, "alarm list", ""), "");
    client.put("new", "").await;
}

#[tokio::test]
async fn just_under_the_quota_the_alarm_waits_to_be_disarmed() {
    let Fresh { client, server, .. } = &Fresh::yapi(FLAGS);
    let endpoint = &server.address().to_string();
    fill(client).await;
    free(client, 0..3).await;
    until("there is a little room", async || server.metric("yapi_used_bytes") < QUOTA).await;
    assert_eq!(client.call(put("new", "")).await.unwrap_err(), no_space());
    assert!(etcdctl(endpoint, "alarm disarm", "").ends_with("alarm:NOSPACE"));
    client.put("new", "").await;
}
