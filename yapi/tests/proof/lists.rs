//! A list in pages or as a stream, as the API server reads one.

use etcd_client::proto::{PbDeleteRequest, PbRangeRequest};
use fastrand::Rng;
use prost::Message;
use tonic::Code;

use crate::Fresh;
use crate::client::{Refusal, delete, get, get_all, put, put_all};

/// More than yapi reads from its engine at once.
const KEYS: usize = 10_500;

fn key(number: usize) -> String {
    format!("/pods/{number:05}")
}

#[tokio::test]
async fn a_paged_list_reads_one_snapshot_until_it_is_compacted() {
    let (Fresh { client, .. }, mut rng) = (&Fresh::yapi(&[]), Rng::with_seed(1));
    for first in (0..KEYS).step_by(125) {
        client.call(put_all((first..first + 125).map(|number| put(&key(number), "old")))).await.unwrap();
    }
    let whole = client.call(get_all()).await.unwrap();
    let revision = whole.header.unwrap().revision;
    assert!(whole.kvs.iter().map(|kv| kv.key.clone()).eq((0..KEYS).map(|number| key(number).into_bytes())));

    let (mut listed, mut request) = (Vec::new(), PbRangeRequest { limit: 500, revision, ..get_all() });
    loop {
        // Keys change, come and go, on both sides of the page's edge and in whole runs.
        let [changed, added, gone] = [(); 3].map(|()| rng.usize(..KEYS));
        let changes = (changed..changed + 20).map(|number| put(&key(number), "new"));
        let additions = (0..100).map(|number| put(&format!("{}/{number}", key(added)), "new"));
        let (written, deleted, page) = tokio::join!(
            client.call(put_all(changes.chain(additions))),
            client.call(PbDeleteRequest { range_end: key(gone + 60).into(), ..delete(&key(gone)) }),
            client.call(request.clone()),
        );
        let (_, _, page) = (written.unwrap(), deleted.unwrap(), page.unwrap());
        assert_eq!(page.count as usize, KEYS - listed.len());
        listed.extend(page.kvs);
        assert_eq!(page.more, listed.len() < KEYS);
        if !page.more {
            break;
        }
        request.key = [&listed.last().unwrap().key[..], &[0]].concat();
    }
    assert!(listed == whole.kvs);

    client.call(etcd_client::proto::PbCompactionRequest { revision, physical: true }).await.unwrap();
    assert!(client.call(PbRangeRequest { revision, ..get_all() }).await.unwrap().kvs == whole.kvs);
    client.compact(revision + 1).await;
    let expired = Refusal(Code::OutOfRange, "etcdserver: mvcc: required revision has been compacted".into());
    assert_eq!(client.call(request).await.unwrap_err(), expired);
}

#[tokio::test]
async fn the_parts_of_a_stream_come_to_the_answer_of_a_range() {
    let Fresh { client, .. } = &Fresh::yapi(&[]);
    for first in (0..2000).step_by(125) {
        client.call(put_all((first..first + 125).map(|number| put(&key(number), "old")))).await.unwrap();
    }
    let earlier = client.revision().await;
    client.call(PbDeleteRequest { range_end: key(1100).into(), ..delete(&key(900)) }).await.unwrap();
    for number in 1500..1505 {
        client.put(&key(number), vec![7; 600 << 10]).await;
    }
    let limits = [0, 1, 1000, 1001, 1800, 2000, 2001].map(|limit| PbRangeRequest { limit, ..get_all() });
    let others = [
        PbRangeRequest { keys_only: true, ..get_all() },
        PbRangeRequest { count_only: true, ..get_all() },
        get(&key(1)),
        get("absent"),
    ];
    for request in limits.into_iter().chain(others) {
        for revision in [0, earlier] {
            let request = PbRangeRequest { revision, ..request.clone() };
            let mut parts = client.stream(request.clone()).await.unwrap();
            assert!(parts.iter().all(|part| part.encoded_len() < 2 << 20), "{request:?}");
            let mut merged = parts.pop().unwrap();
            assert!(parts.iter().all(|part| part.header.is_none() && !part.more && !part.kvs.is_empty()));
            merged.kvs.splice(..0, parts.into_iter().flat_map(|part| part.kvs));
            assert!(merged == client.call(request.clone()).await.unwrap(), "{request:?}");
        }
    }
    // Values that have been replaced since are sent in parts too.
    for number in 0..20 {
        client.put(&key(number), vec![7; 200 << 10]).await;
    }
    let then = PbRangeRequest { revision: client.revision().await, ..get_all() };
    client.call(PbDeleteRequest { range_end: key(20).into(), ..delete(&key(0)) }).await.unwrap();
    let parts = client.stream(then.clone()).await.unwrap();
    assert!(parts.iter().all(|part| part.encoded_len() < 3 << 20));
    assert!(parts.into_iter().flat_map(|part| part.kvs).eq(client.call(then).await.unwrap().kvs));

    client.compact(earlier + 1).await;
    let refusal = async |request| client.stream(request).await.unwrap_err().0;
    assert_eq!(refusal(PbRangeRequest { revision: earlier, ..get_all() }).await, Code::OutOfRange);
    assert_eq!(refusal(PbRangeRequest { min_mod_revision: 1, ..get_all() }).await, Code::Unimplemented);
}
