//! A yapi and an etcd that get the same requests, and must give the same answers.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};

use etcd_client::{WatchOptions, proto as pb};
use tokio::time::timeout;

use crate::client::{Call, Client, Refusal, Watch, all_from, is_progress, put};
use crate::server::PATIENCE;
use crate::{Fresh, until};

pub(crate) const OWN_KEY: &str = "/own";

#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) requests: usize,
    pub(crate) refusals: BTreeMap<String, usize>,
    pub(crate) watchers: usize,
    pub(crate) compacted_watchers: usize,
    pub(crate) events: usize,
}

pub(crate) struct Pair<'a> {
    pub(crate) yapi: Fresh,
    etcd: Fresh,
    /// yapi's, then etcd's.
    streams: [Stream; 2],
    /// The latest revision that a watcher waits for.
    latest_start: i64,
    pub(crate) open: BTreeSet<i64>,
    tally: &'a mut Tally,
}

#[derive(Debug, PartialEq)]
enum Heard {
    Event(pb::PbEvent),
    Compacted(i64),
}

struct Stream {
    watch: Watch,
    is_etcd: bool,
    /// By watcher. How events are grouped in answers depends on timing, and is not compared.
    heard: BTreeMap<i64, Vec<Heard>>,
}

impl Stream {
    async fn open(client: &Client, is_etcd: bool) -> Self {
        Self { watch: client.watch(all_from(0).with_prev_key()).await.unwrap(), is_etcd, heard: BTreeMap::new() }
    }

    /// Takes one answer, and gives it back if it is a reply to a request.
    async fn listen(&mut self) -> Option<pb::PbWatchResponse> {
        let mut answer = self.watch.next().await.unwrap();
        if self.is_etcd {
            // From 3.5 on, a key that one transaction deletes and creates again has no previous value.
            let is_new = |event: &&mut pb::PbEvent| event.kv.as_ref().unwrap().version == 1;
            answer.events.iter_mut().filter(is_new).for_each(|event| event.prev_kv = None);
        }
        if answer.compact_revision != 0 {
            assert!(answer.canceled);
            self.heard.entry(answer.watch_id).or_default().push(Heard::Compacted(answer.compact_revision));
        } else if answer.events.is_empty() {
            return Some(answer);
        } else {
            self.heard.entry(answer.watch_id).or_default().extend(answer.events.into_iter().map(Heard::Event));
        }
        None
    }

    async fn reply(&mut self) -> pb::PbWatchResponse {
        loop {
            if let Some(reply) = self.listen().await {
                return plain(reply);
            }
        }
    }
}

impl<'a> Pair<'a> {
    pub(crate) async fn start(tally: &'a mut Tally) -> Self {
        let (yapi, etcd) = (Fresh::yapi(&[]), Fresh::etcd());
        let streams = [Stream::open(&yapi.client, false).await, Stream::open(&etcd.client, true).await];
        Self { yapi, etcd, streams, latest_start: 0, open: BTreeSet::new(), tally }
    }

    pub(crate) async fn call<C: Call>(&mut self, request: C) -> Result<C::Answer, Refusal> {
        let (ours, theirs) =
            tokio::join!(self.yapi.client.call(request.clone()), self.etcd.client.call(request.clone()));
        self.compare(&request, ours, theirs)
    }

    /// For a request that yapi has already answered.
    pub(crate) async fn replay<C: Call>(&mut self, request: C, ours: C::Answer) {
        let theirs = self.etcd.client.call(request.clone()).await;
        self.compare(&request, Ok(ours), theirs).unwrap();
    }

    fn compare<C: Call>(
        &mut self,
        request: &C,
        ours: Result<C::Answer, Refusal>,
        theirs: Result<C::Answer, Refusal>,
    ) -> Result<C::Answer, Refusal> {
        let (ours, theirs) = (ours.map(plain), theirs.map(plain));
        assert_eq!(ours, theirs, "yapi (left) and etcd differ on {:.4000}", format!("{request:?}"));
        self.tally.requests += 1;
        if let Err(Refusal(_, text)) = &ours {
            *self.tally.refusals.entry(text.clone()).or_default() += 1;
        }
        ours
    }

    async fn ask(&mut self, request: pb::PbWatchRequest) -> pb::PbWatchResponse {
        self.streams.iter().for_each(|stream| stream.watch.send(request.clone()));
        let (ours, theirs) = (self.streams[0].reply().await, self.streams[1].reply().await);
        assert_eq!(ours, theirs, "yapi (left) and etcd differ on {request:?}");
        self.tally.requests += 1;
        ours
    }

    pub(crate) async fn watch(&mut self, options: WatchOptions, start: i64) {
        let created = self.ask(options.into()).await;
        if created.canceled {
            *self.tally.refusals.entry(created.cancel_reason).or_default() += 1;
        } else {
            self.open.insert(created.watch_id);
            self.latest_start = self.latest_start.max(start);
            self.tally.watchers += 1;
        }
    }

    /// The watchers must be settled.
    pub(crate) async fn cancel(&mut self, id: i64) {
        let mut request = pb::PbWatchRequestUnion::CancelRequest(Default::default());
        if let pb::PbWatchRequestUnion::CancelRequest(cancel) = &mut request {
            cancel.watch_id = id;
        }
        assert!(self.ask(pb::PbWatchRequest { request_union: Some(request) }).await.canceled);
        self.open.remove(&id);
    }

    /// Waits until every watcher has had all its events, and compares them. Returns the revision.
    pub(crate) async fn settle(&mut self) -> i64 {
        let mut revision = 0;
        while revision <= self.latest_start {
            revision = self.call(put(OWN_KEY, "")).await.unwrap().header.unwrap().revision;
        }
        // etcd serves a watcher of the past within 100 ms. A compaction before that would end it, events or none.
        let late = "etcd_debugging_mvcc_slow_watcher_total";
        until("etcd's watchers have caught up", async || self.etcd.server.metric(late) == 0.0).await;
        let [ours, theirs] = &mut self.streams;
        ours.watch.ask_for_progress();
        let progress = ours.reply().await;
        assert!(is_progress(&progress) && progress.header.unwrap().revision == revision, "{progress:?}");
        // etcd 3.4's progress can overtake events, so it is heard until it has said as much. What more it has to say
        // comes before that or fails the next round.
        for (id, heard) in &ours.heard {
            while let Some(awaited) = heard.get(theirs.heard.get(id).map_or(0, Vec::len)) {
                let reply = timeout(PATIENCE / 2, theirs.listen()).await;
                assert_eq!(reply, Ok(None), "only yapi gave watcher {id} {awaited:?}");
            }
        }
        for (id, theirs) in std::mem::take(&mut theirs.heard) {
            let ours = ours.heard.remove(&id).unwrap_or_default();
            for place in 0..ours.len().max(theirs.len()) {
                assert_eq!(ours.get(place), theirs.get(place), "yapi (left) and etcd differ for watcher {id}");
            }
            match ours.last() {
                Some(Heard::Compacted(_)) => self.tally.compacted_watchers += 1,
                _ => self.tally.events += ours.len(),
            }
        }
        revision
    }
}

/// Leaves out what two etcds would not agree on: who answers, the order of sets, and the seconds that have passed.
fn plain<T: Any>(mut answer: T) -> T {
    let any: &mut dyn Any = &mut answer;
    macro_rules! headers {
        ($($kind:ident)*) => {$(
            if let Some(answer) = any.downcast_mut::<pb::$kind>() {
                anonymous(&mut answer.header);
            }
        )*};
    }
    headers!(PbRangeResponse PbPutResponse PbDeleteResponse PbCompactionResponse PbWatchResponse PbLeaseGrantResponse
        PbLeaseRevokeResponse PbLeaseKeepAliveResponse PbLeaseTimeToLiveResponse PbLeaseLeasesResponse);
    if let Some(txn) = any.downcast_mut() {
        plain_txn(txn);
    } else if let Some(lease) = any.downcast_mut::<pb::PbLeaseTimeToLiveResponse>() {
        lease.keys.sort();
        if (0..300).contains(&(lease.granted_ttl - lease.ttl)) && lease.ttl > 0 {
            lease.ttl = lease.granted_ttl;
        }
    } else if let Some(list) = any.downcast_mut::<pb::PbLeaseLeasesResponse>() {
        list.leases.sort_by_key(|lease| lease.id);
    }
    answer
}

fn plain_txn(txn: &mut pb::PbTxnResponse) {
    anonymous(&mut txn.header);
    for response in txn.responses.iter_mut().filter_map(|operation| operation.response.as_mut()) {
        match response {
            pb::PbTxnOpResponse::ResponseRange(range) => anonymous(&mut range.header),
            pb::PbTxnOpResponse::ResponsePut(put) => anonymous(&mut put.header),
            pb::PbTxnOpResponse::ResponseDeleteRange(delete) => anonymous(&mut delete.header),
            pb::PbTxnOpResponse::ResponseTxn(inner) => plain_txn(inner),
        }
    }
}

fn anonymous(header: &mut Option<pb::PbResponseHeader>) {
    *header = header.map(|header| pb::PbResponseHeader { revision: header.revision, ..Default::default() });
}
