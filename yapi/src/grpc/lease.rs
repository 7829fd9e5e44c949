//! The Lease service.

use etcd_client::proto::{
    PbLeaseGrantRequest, PbLeaseGrantResponse, PbLeaseKeepAliveRequest, PbLeaseKeepAliveResponse, PbLeaseLeasesRequest,
    PbLeaseLeasesResponse, PbLeaseRevokeRequest, PbLeaseRevokeResponse, PbLeaseService, PbLeaseTimeToLiveRequest,
    PbLeaseTimeToLiveResponse,
};
use futures::{StreamExt, TryStreamExt};
use tonic::{Request, Response, Streaming};

use super::{Answer, Answers, Api};

#[tonic::async_trait]
impl PbLeaseService for Api {
    type LeaseKeepAliveStream = Answers<PbLeaseKeepAliveResponse>;

    async fn lease_grant(&self, request: Request<PbLeaseGrantRequest>) -> Answer<PbLeaseGrantResponse> {
        let PbLeaseGrantRequest { id, ttl } = request.into_inner();
        Ok(Response::new(self.store.grant(id, ttl).await?))
    }

    async fn lease_revoke(&self, request: Request<PbLeaseRevokeRequest>) -> Answer<PbLeaseRevokeResponse> {
        Ok(Response::new(self.store.revoke(request.into_inner().id).await?))
    }

    async fn lease_keep_alive(
        &self,
        requests: Request<Streaming<PbLeaseKeepAliveRequest>>,
    ) -> Answer<Self::LeaseKeepAliveStream> {
        let store = self.store.clone();
        let renewals = requests.into_inner().map_ok(move |request| {
            let store = store.clone();
            async move { Ok(store.renew(request.id).await?) }
        });
        // One stream renews all of a client's leases, and each renewal is a write, so they share commits.
        Ok(Response::new(Box::pin(renewals.try_buffered(64).take_until(self.stopping.clone().cancelled_owned()))))
    }

    async fn lease_time_to_live(
        &self,
        request: Request<PbLeaseTimeToLiveRequest>,
    ) -> Answer<PbLeaseTimeToLiveResponse> {
        let PbLeaseTimeToLiveRequest { id, keys } = request.into_inner();
        Ok(Response::new(self.store.time_to_live(id, keys).await?))
    }

    async fn lease_leases(&self, _: Request<PbLeaseLeasesRequest>) -> Answer<PbLeaseLeasesResponse> {
        Ok(Response::new(self.store.leases().await?))
    }
}
