//! Leases. Each has its deadline in the database, so it outlasts a restart, and any replica may renew or end it.

use std::sync::Arc;
use std::time::Duration;

use etcd_client::proto::{
    PbLeaseGrantResponse, PbLeaseKeepAliveResponse, PbLeaseLeasesResponse, PbLeaseRevokeResponse, PbLeaseStatus,
    PbLeaseTimeToLiveResponse,
};
use futures::StreamExt;
use yapi_engine::{Lease, LeaseId, Revision};

use super::Store;
use super::draft::Draft;
use super::quota::Allowance;
use super::wire::header;
use super::writer::Write;
use crate::error::{Error, Result};

/// In seconds, as in etcd with its default election timeout.
const SHORTEST: i64 = 2;
const LONGEST: i64 = 9_000_000_000;
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A revocation reads this many objects at a time.
const CHUNK: usize = 100;

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn starting_now(id: LeaseId, ttl: i64) -> Option<Lease> {
    Some(Lease { id, ttl, expires: now().saturating_add(ttl.saturating_mul(1000)) })
}

struct Grant {
    id: LeaseId,
    ttl: i64,
}

impl Write for Grant {
    type Answer = PbLeaseGrantResponse;

    fn apply(&self, draft: &mut Draft<'_>) -> Result<PbLeaseGrantResponse> {
        let Self { id, ttl } = *self;
        if draft.allowance != Allowance::Anything {
            return Err(Error::NoSpace);
        } else if draft.lease(id)?.is_some() {
            return Err(Error::LeaseExists);
        }
        draft.set_lease(id, starting_now(id, ttl));
        Ok(PbLeaseGrantResponse { header: header(draft.revision()), id, ttl, error: String::new() })
    }
}

struct Renew(LeaseId);

impl Write for Renew {
    type Answer = PbLeaseKeepAliveResponse;

    fn apply(&self, draft: &mut Draft<'_>) -> Result<PbLeaseKeepAliveResponse> {
        let id = self.0;
        let ttl = draft.lease(id)?.filter(|lease| lease.expires > now()).map(|lease| lease.ttl);
        if let Some(ttl) = ttl {
            draft.set_lease(id, starting_now(id, ttl));
        }
        Ok(PbLeaseKeepAliveResponse { header: header(draft.revision()), id, ttl: ttl.unwrap_or(0) })
    }
}

#[derive(Clone, Copy)]
struct Revoke {
    id: LeaseId,
    /// A lease that has been renewed past this is left alone.
    expiring_by: i64,
}

impl Write for Revoke {
    /// None if keys are left: those of one lease go in one revision only if they fit in one commit.
    type Answer = Option<Revision>;

    fn apply(&self, draft: &mut Draft<'_>) -> Result<Option<Revision>> {
        let lease =
            draft.lease(self.id)?.filter(|lease| lease.expires <= self.expiring_by).ok_or(Error::LeaseNotFound)?;
        let is_first = draft.batch.events.is_empty();
        for keys in draft.leased(self.id)?.chunks(CHUNK) {
            draft.fetch(&keys.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
            for key in keys {
                let Some(object) = draft.take(key)? else { continue };
                match draft.delete(object) {
                    // Having expired, it cannot be renewed, and is finished even if this replica stops.
                    Err(Error::TooLarge) if is_first && !draft.batch.events.is_empty() => {
                        draft.set_lease(self.id, Some(Lease { expires: 0, ..lease }));
                        return Ok(None);
                    }
                    outcome => outcome?,
                }
            }
        }
        draft.set_lease(self.id, None);
        Ok(Some(draft.revision()))
    }
}

impl Store {
    pub(crate) async fn grant(&self, id: LeaseId, ttl: i64) -> Result<PbLeaseGrantResponse> {
        if ttl > LONGEST {
            return Err(Error::LeaseTooLong);
        }
        self.write(Grant { id: if id == 0 { fastrand::i64(1..) } else { id }, ttl: ttl.max(SHORTEST) }).await
    }

    pub(crate) async fn renew(&self, id: LeaseId) -> Result<PbLeaseKeepAliveResponse> {
        self.write(Renew(id)).await
    }

    pub(crate) async fn revoke(&self, id: LeaseId) -> Result<PbLeaseRevokeResponse> {
        Ok(PbLeaseRevokeResponse { header: header(self.end(Revoke { id, expiring_by: i64::MAX }).await?) })
    }

    async fn end(&self, revoke: Revoke) -> Result<Revision> {
        let mut outcome = self.write(revoke).await?;
        loop {
            if let Some(revision) = outcome {
                return Ok(revision);
            }
            outcome = match self.write(revoke).await {
                // The rest has expired meanwhile.
                Err(Error::LeaseNotFound) => Some(self.head().await?.revision),
                other => other?,
            };
        }
    }

    pub(crate) async fn time_to_live(&self, id: LeaseId, with_keys: bool) -> Result<PbLeaseTimeToLiveResponse> {
        self.read(move |view, head| {
            let lease = view.lease(id)?;
            let keys = if with_keys && lease.is_some() { view.leased(id)? } else { Vec::new() };
            let (ttl, granted_ttl) = lease.map_or((-1, 0), |lease| ((lease.expires - now()).max(0) / 1000, lease.ttl));
            Ok(PbLeaseTimeToLiveResponse { header: header(head.revision), id, ttl, granted_ttl, keys })
        })
        .await
    }

    pub(crate) async fn leases(&self) -> Result<PbLeaseLeasesResponse> {
        self.read(|view, head| {
            let leases = view.leases(i64::MAX)?.iter().map(|lease| PbLeaseStatus { id: lease.id }).collect();
            Ok(PbLeaseLeasesResponse { header: header(head.revision), leases })
        })
        .await
    }

    /// Never returns. What fails is tried again at the next look, and the writer and the follower log the cause.
    pub(crate) async fn expire_leases(self: Arc<Self>) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let expiring_by = now();
            let expired = self.read(move |view, _| Ok(view.leases(expiring_by)?)).await.unwrap_or_default();
            let ends = futures::stream::iter(expired).map(|lease| self.end(Revoke { id: lease.id, expiring_by }));
            ends.buffer_unordered(16).count().await;
        }
    }
}
