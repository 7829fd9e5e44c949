//! A list in pages, as the API server reads one.

use etcd_client::proto::{PbDeleteRequest, PbRangeRequest};
use fastrand::Rng;
use tonic::Code;

use crate::Fresh;
use crate::client::{Refusal, delete, get_all, put, put_all};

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
