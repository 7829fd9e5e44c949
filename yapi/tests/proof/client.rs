//! A client that sends messages exactly as they are given, and never repeats one.

use std::fmt::Debug;

use etcd_client::{WatchOptions, proto as pb};
use futures::TryStreamExt;
use http::uri::PathAndQuery;
use prost::Message;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::server::{PATIENCE, Server};

#[derive(Debug, PartialEq)]
pub(crate) struct Refusal(pub(crate) Code, pub(crate) String);

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self(status.code(), status.message().into())
    }
}

pub(crate) trait Call: Message + Clone + Debug + 'static {
    type Answer: Message + Clone + Debug + Default + PartialEq + 'static;
    const PATH: &str;
}

macro_rules! calls {
    ($($path:literal: $request:ident -> $answer:ident,)*) => {$(
        impl Call for pb::$request {
            type Answer = pb::$answer;
            const PATH: &str = concat!("/etcdserverpb.", $path);
        }
    )*};
}

calls! {
    "KV/Range": PbRangeRequest -> PbRangeResponse,
    "KV/Put": PbPutRequest -> PbPutResponse,
    "KV/DeleteRange": PbDeleteRequest -> PbDeleteResponse,
    "KV/Txn": PbTxnRequest -> PbTxnResponse,
    "KV/Compact": PbCompactionRequest -> PbCompactionResponse,
    "Lease/LeaseGrant": PbLeaseGrantRequest -> PbLeaseGrantResponse,
    "Lease/LeaseRevoke": PbLeaseRevokeRequest -> PbLeaseRevokeResponse,
    "Lease/LeaseKeepAlive": PbLeaseKeepAliveRequest -> PbLeaseKeepAliveResponse,
    "Lease/LeaseTimeToLive": PbLeaseTimeToLiveRequest -> PbLeaseTimeToLiveResponse,
    "Lease/LeaseLeases": PbLeaseLeasesRequest -> PbLeaseLeasesResponse,
    "Maintenance/Status": PbStatusRequest -> PbStatusResponse,
}

/// Its clones share one connection.
#[derive(Clone)]
pub(crate) struct Client(Grpc<Channel>);

impl Client {
    pub(crate) fn of(server: &Server) -> Self {
        Self::to(&Endpoint::from_shared(server.url()).unwrap())
    }

    pub(crate) fn to(endpoint: &Endpoint) -> Self {
        Self(Grpc::new(endpoint.connect_lazy()).max_decoding_message_size(usize::MAX))
    }

    async fn ready(&self) -> Result<Grpc<Channel>, Refusal> {
        let mut grpc = self.0.clone();
        grpc.ready().await.map_err(|error| Refusal(Code::Unavailable, error.to_string()))?;
        Ok(grpc)
    }

    pub(crate) async fn call<C: Call>(&self, request: C) -> Result<C::Answer, Refusal> {
        self.send(C::PATH, request).await
    }

    pub(crate) async fn send<A: Message + Default + 'static>(
        &self,
        path: &str,
        request: impl Message + 'static,
    ) -> Result<A, Refusal> {
        let mut grpc = self.ready().await?;
        let answer = grpc.unary(Request::new(request), path.parse().unwrap(), ProstCodec::default());
        Ok(timeout(PATIENCE, answer).await.expect("the call is answered")?.into_inner())
    }

    pub(crate) async fn stream(&self, request: pb::PbRangeRequest) -> Result<Vec<pb::PbRangeResponse>, Refusal> {
        let path = PathAndQuery::from_static("/etcdserverpb.KV/RangeStream");
        let answers = self.ready().await?.server_streaming(Request::new(request), path, ProstCodec::default()).await?;
        let parts = answers.into_inner().map_ok(|part: pb::PbRangeStreamResponse| part.range_response.unwrap());
        Ok(parts.try_collect().await?)
    }

    /// Returns the revision.
    pub(crate) async fn put(&self, key: &str, value: impl Into<Vec<u8>>) -> i64 {
        self.call(put(key, value)).await.unwrap().header.unwrap().revision
    }

    pub(crate) async fn revision(&self) -> i64 {
        self.call(get("any")).await.unwrap().header.unwrap().revision
    }

    pub(crate) async fn compact(&self, revision: i64) {
        self.call(pb::PbCompactionRequest { revision, physical: false }).await.unwrap();
    }

    /// Returns once the first watcher is created.
    pub(crate) async fn watch(&self, first: WatchOptions) -> Result<Watch, Refusal> {
        let (requests, mut queue) = mpsc::unbounded_channel();
        requests.send(first.into()).unwrap();
        let outgoing = Request::new(futures::stream::poll_fn(move |context| queue.poll_recv(context)));
        let path = PathAndQuery::from_static("/etcdserverpb.Watch/Watch");
        let answers = self.ready().await?.streaming(outgoing, path, ProstCodec::default()).await?.into_inner();
        let mut watch = Watch { requests, answers };
        let created = watch.next().await?;
        assert!(created.created && !created.canceled, "{created:?}");
        Ok(watch)
    }
}

pub(crate) struct Watch {
    requests: mpsc::UnboundedSender<pb::PbWatchRequest>,
    answers: Streaming<pb::PbWatchResponse>,
}

impl Watch {
    pub(crate) fn send(&self, request: impl Into<pb::PbWatchRequest>) {
        self.requests.send(request.into()).unwrap();
    }

    pub(crate) fn ask_for_progress(&self) {
        let request = pb::PbWatchRequestUnion::ProgressRequest(Default::default());
        self.send(pb::PbWatchRequest { request_union: Some(request) });
    }

    pub(crate) async fn next(&mut self) -> Result<pb::PbWatchResponse, Refusal> {
        let answer = timeout(PATIENCE, self.answers.message()).await.expect("the watch says something")?;
        answer.ok_or(Refusal(Code::Ok, "the stream has ended".into()))
    }
}

pub(crate) fn is_progress(answer: &pb::PbWatchResponse) -> bool {
    answer.events.is_empty() && !answer.created && !answer.canceled
}

pub(crate) fn revision_of(event: &pb::PbEvent) -> i64 {
    event.kv.as_ref().unwrap().mod_revision
}

pub(crate) fn all_from(revision: i64) -> WatchOptions {
    WatchOptions::new().with_all_keys().with_start_revision(revision)
}

pub(crate) fn get(key: &str) -> pb::PbRangeRequest {
    pb::PbRangeRequest { key: key.into(), ..Default::default() }
}

pub(crate) fn get_all() -> pb::PbRangeRequest {
    pb::PbRangeRequest { range_end: vec![0], ..get("\0") }
}

pub(crate) fn put(key: &str, value: impl Into<Vec<u8>>) -> pb::PbPutRequest {
    pb::PbPutRequest { key: key.into(), value: value.into(), ..Default::default() }
}

pub(crate) fn delete(key: &str) -> pb::PbDeleteRequest {
    pb::PbDeleteRequest { key: key.into(), ..Default::default() }
}

pub(crate) fn step(request: pb::PbTxnOpRequest) -> pb::PbTxnRequestOp {
    pb::PbTxnRequestOp { request: Some(request) }
}

pub(crate) fn put_all(puts: impl IntoIterator<Item = pb::PbPutRequest>) -> pb::PbTxnRequest {
    let success = puts.into_iter().map(pb::PbTxnOpRequest::RequestPut).map(step).collect();
    pb::PbTxnRequest { success, ..Default::default() }
}
