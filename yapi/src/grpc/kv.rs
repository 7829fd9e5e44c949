//! The KV service.

use etcd_client::proto::{
    PbCompactionRequest, PbCompactionResponse, PbDeleteRequest, PbDeleteResponse, PbKvService, PbPutRequest,
    PbPutResponse, PbRangeRequest, PbRangeResponse, PbRangeStreamResponse, PbTxnRequest, PbTxnResponse,
};
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use tonic::{Request, Response};

use super::member::unimplemented;
use super::{Answer, Answers, Api};
use crate::error::{Error, Result};
use crate::store::{Check, is_plain, is_read_only};

/// etcd measures a write with the header of its Raft entry.
const RAFT_BYTES: usize = 17;

impl Api {
    fn admit<W: Check + Message>(&self, write: W) -> Result<W> {
        write.check()?;
        if write.encoded_len() + RAFT_BYTES > self.max_request_bytes { Err(Error::TooLarge) } else { Ok(write) }
    }
}

#[tonic::async_trait]
impl PbKvService for Api {
    type RangeStreamStream = Answers<PbRangeStreamResponse>;

    async fn range(&self, request: Request<PbRangeRequest>) -> Answer<PbRangeResponse> {
        request.get_ref().check()?;
        Ok(Response::new(self.store.range(request.into_inner()).await?))
    }

    async fn range_stream(&self, request: Request<PbRangeRequest>) -> Answer<Self::RangeStreamStream> {
        request.get_ref().check()?;
        if !is_plain(request.get_ref()) {
            return unimplemented("sorting or filtering a streamed range");
        }
        let mut parts = Box::pin(self.store.clone().stream(request.into_inner()));
        // So that a refusal comes in the headers, where it is counted.
        let parts = stream::iter(parts.try_next().await?.map(Ok)).chain(parts);
        Ok(Response::new(Box::pin(parts.map(|part| Ok(PbRangeStreamResponse { range_response: Some(part?) })))))
    }

    async fn put(&self, request: Request<PbPutRequest>) -> Answer<PbPutResponse> {
        Ok(Response::new(self.store.write(self.admit(request.into_inner())?).await?))
    }

    async fn delete_range(&self, request: Request<PbDeleteRequest>) -> Answer<PbDeleteResponse> {
        Ok(Response::new(self.store.write(self.admit(request.into_inner())?).await?))
    }

    async fn txn(&self, request: Request<PbTxnRequest>) -> Answer<PbTxnResponse> {
        let txn = request.into_inner();
        if is_read_only(&txn) {
            txn.check()?;
            return Ok(Response::new(self.store.read_txn(txn).await?));
        }
        Ok(Response::new(self.store.write(self.admit(txn)?).await?))
    }

    async fn compact(&self, request: Request<PbCompactionRequest>) -> Answer<PbCompactionResponse> {
        Ok(Response::new(self.store.compact(request.into_inner()).await?))
    }
}
