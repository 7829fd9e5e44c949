//! The Maintenance and Cluster services, as far as they mean anything without Raft.

use etcd_client::{AlarmAction, proto as pb};
use tonic::{Request, Response, Status};

use super::{Answer, Answers, Api, ETCD_VERSION};
use crate::store::wire::{MEMBER, header};

pub(super) fn unimplemented<T>(what: &str) -> Answer<T> {
    Err(Status::unimplemented(format!("yapi does not implement {what}")))
}

#[tonic::async_trait]
impl pb::PbMaintenanceService for Api {
    type SnapshotStream = Answers<pb::PbSnapshotResponse>;

    async fn status(&self, _: Request<pb::PbStatusRequest>) -> Answer<pb::PbStatusResponse> {
        let (revision, size) = (self.store.head().await?.revision, self.store.size().await?);
        Ok(Response::new(pb::PbStatusResponse {
            header: header(revision),
            version: ETCD_VERSION.into(),
            db_size: size,
            db_size_in_use: size,
            leader: MEMBER,
            raft_term: 1,
            ..Default::default()
        }))
    }

    /// There are never any: writes work again as soon as there is space.
    async fn alarm(&self, request: Request<pb::PbAlarmRequest>) -> Answer<pb::PbAlarmResponse> {
        if request.get_ref().action() != AlarmAction::Get {
            return unimplemented("alarms");
        }
        Ok(Response::new(pb::PbAlarmResponse { header: header(self.store.head().await?.revision), alarms: Vec::new() }))
    }

    async fn snapshot(&self, _: Request<pb::PbSnapshotRequest>) -> Answer<Self::SnapshotStream> {
        unimplemented("snapshots. Use `yapi backup`")
    }

    async fn defragment(&self, _: Request<pb::PbDefragmentRequest>) -> Answer<pb::PbDefragmentResponse> {
        unimplemented("defragmenting. Freed space is used again")
    }

    async fn hash(&self, _: Request<pb::PbHashRequest>) -> Answer<pb::PbHashResponse> {
        unimplemented("hashes")
    }

    async fn hash_kv(&self, _: Request<pb::PbHashKvRequest>) -> Answer<pb::PbHashKvResponse> {
        unimplemented("hashes")
    }

    async fn move_leader(&self, _: Request<pb::PbMoveLeaderRequest>) -> Answer<pb::PbMoveLeaderResponse> {
        unimplemented("leaders")
    }

    async fn downgrade(&self, _: Request<pb::PbDowngradeRequest>) -> Answer<pb::PbDowngradeResponse> {
        unimplemented("downgrades")
    }
}

#[tonic::async_trait]
impl pb::PbClusterService for Api {
    async fn member_list(&self, _: Request<pb::PbMemberListRequest>) -> Answer<pb::PbMemberListResponse> {
        let member = pb::PbMember {
            id: MEMBER,
            name: "yapi".into(),
            client_ur_ls: vec![self.url.clone()],
            ..Default::default()
        };
        Ok(Response::new(pb::PbMemberListResponse { header: header(0), members: vec![member] }))
    }

    async fn member_add(&self, _: Request<pb::PbMemberAddRequest>) -> Answer<pb::PbMemberAddResponse> {
        unimplemented("membership")
    }

    async fn member_remove(&self, _: Request<pb::PbMemberRemoveRequest>) -> Answer<pb::PbMemberRemoveResponse> {
        unimplemented("membership")
    }

    async fn member_update(&self, _: Request<pb::PbMemberUpdateRequest>) -> Answer<pb::PbMemberUpdateResponse> {
        unimplemented("membership")
    }

    async fn member_promote(&self, _: Request<pb::PbMemberPromoteRequest>) -> Answer<pb::PbMemberPromoteResponse> {
        unimplemented("membership")
    }
}
