//! Between etcd's messages and an engine's rows.

use etcd_client::proto::{PbKeyValue, PbResponseHeader};
use yapi_engine::{Object, Revision, Span};

/// Every replica answers as the one member of a cluster, which it leads. The number spells `yapi`.
pub(crate) const MEMBER: u64 = 0x7961_7069;

pub(crate) fn header(revision: Revision) -> Option<PbResponseHeader> {
    Some(PbResponseHeader { cluster_id: MEMBER, member_id: MEMBER, revision, raft_term: 1 })
}

pub(crate) fn span(key: &[u8], range_end: &[u8]) -> Span {
    match range_end {
        [] => Span::key(key),
        [0] => Span { start: key.to_vec(), end: None },
        end => Span { start: key.to_vec(), end: Some(end.to_vec()) },
    }
}

pub(crate) fn key_value(object: Object) -> PbKeyValue {
    let Object { key, value, create_revision, mod_revision, version, lease } = object;
    PbKeyValue { key, value, create_revision, mod_revision, version, lease }
}
