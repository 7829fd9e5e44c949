//! What is too large is refused as etcd refuses it.

use etcd_client::proto::{PbRangeRequest, PbTxnOpRequest, PbTxnRequest};
use tonic::Code;

use crate::client::{Refusal, delete, get, get_all, put, put_all, step};
use crate::pair::{Pair, Tally};

const LIMIT: usize = 1536 << 10;

#[tokio::test]
async fn oversized_requests_are_refused_as_by_etcd() {
    let mut tally = Tally::default();
    let mut pair = Pair::start(&mut tally).await;
    let too_large = Refusal(Code::InvalidArgument, "etcdserver: request is too large".into());
    // etcd counts its own request ID, whose length varies by a byte or two, so the last few bytes are not compared.
    pair.call(put("key", vec![7; LIMIT - 32])).await.unwrap();
    assert_eq!(pair.call(put("key", vec![8; LIMIT - 20])).await.unwrap_err(), too_large);
    let halves = put_all(["a", "b"].map(|key| put(key, vec![9; LIMIT / 2])));
    assert_eq!(pair.call(halves).await.unwrap_err(), too_large);
    let long_key = "k".repeat(LIMIT);
    assert_eq!(pair.call(delete(&long_key)).await.unwrap_err(), too_large);
    pair.call(get(&long_key)).await.unwrap();

    for bytes in [2 << 20, 5 << 20] {
        let Refusal(code, text) = pair.call(put("key", vec![0; bytes])).await.unwrap_err();
        assert!(code == Code::ResourceExhausted && text.contains("larger than max"), "{code} {text}");
    }
    assert_eq!(pair.call(PbRangeRequest { keys_only: true, ..get_all() }).await.unwrap().count, 1);
    pair.settle().await;
}

#[tokio::test]
async fn too_many_operations_are_refused_as_by_etcd() {
    let mut tally = Tally::default();
    let mut pair = Pair::start(&mut tally).await;
    let puts = |count: usize| put_all((0..count).map(|key| put(&key.to_string(), "")));
    let nested = |count| PbTxnRequest { failure: vec![step(PbTxnOpRequest::RequestTxn(puts(count)))], ..puts(28) };
    for (txn, fits) in [(puts(128), true), (puts(129), false), (nested(100), true), (nested(101), false)] {
        assert_eq!(pair.call(txn).await.is_ok(), fits);
    }
    pair.settle().await;
}
