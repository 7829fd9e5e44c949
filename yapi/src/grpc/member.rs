//! The Maintenance and Cluster services, as far as they mean anything without Raft.

use etcd_client::{AlarmAction, AlarmType, proto as pb};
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
        let (revision, space) = (self.store.head().await?.revision, self.store.measure().await?);
        let alarm = self.store.quota.is_alarmed().then(|| format!("memberID:{MEMBER} alarm:NOSPACE "));
        Ok(Response::new(pb::PbStatusResponse {
            header: header(revision),
            version: ETCD_VERSION.into(),
            db_size: space.size.cast_signed(),
            db_size_in_use: space.used.cast_signed(),
            errors: alarm.into_iter().collect(),
            leader: MEMBER,
            raft_term: 1,
            ..Default::default()
        }))
    }

    /// The only one is the quota's. As in etcd, a request to end alarms is answered with those that it ended.
    async fn alarm(&self, request: Request<pb::PbAlarmRequest>) -> Answer<pb::PbAlarmResponse> {
        let (request, quota) = (request.into_inner(), &self.store.quota);
        let is_listed = match request.action() {
            AlarmAction::Get => self.store.measure().await.map(|_| quota.is_alarmed())?,
            AlarmAction::Deactivate if request.alarm() == AlarmType::Nospace && quota.is_alarmed() => {
                self.store.disarm().await.map(|()| !quota.is_alarmed())?
            }
            AlarmAction::Deactivate => false,
            AlarmAction::Activate => return unimplemented("raising an alarm by hand"),
        };
        let alarm = pb::PbAlarmMember { member_id: MEMBER, alarm: AlarmType::Nospace.into() };
        let alarms = is_listed.then_some(alarm).filter(|_| request.alarm() != AlarmType::Corrupt).into_iter().collect();
        Ok(Response::new(pb::PbAlarmResponse { header: header(self.store.head().await?.revision), alarms }))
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
