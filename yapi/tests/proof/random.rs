//! Random requests, right and wrong, over few enough keys that they keep meeting.

use etcd_client::proto::{
    PbCompare, PbDeleteRequest, PbPutRequest, PbRangeRequest, PbTargetUnion, PbTxnOpRequest, PbTxnRequest,
    PbTxnRequestOp,
};
use etcd_client::{WatchFilterType, WatchOptions};
use fastrand::Rng;

use crate::client::step;

/// With the key that [`crate::pair`] writes there are 12. Go sorts more than that unstably, so ties would differ.
const KEYS: [&[u8]; 11] =
    [b"\0", b"/a", b"/a\0", b"/a/1", b"/a/2", b"/a0", b"/b", b"/b/\xff", b"/c", b"\xff", b"\xff\xff"];
const VALUES: [&[u8]; 6] = [b"", b"\0", b"1", b"10", b"2", b"\xff\xfe"];
const LEASES: [i64; 4] = [1, 2, -3, i64::MAX];

pub(crate) struct Random {
    pub(crate) rng: Rng,
    pub(crate) current: i64,
    pub(crate) compacted: i64,
}

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), current: 1, compacted: 0 }
    }

    pub(crate) fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    fn sometimes<T: Default>(&mut self, times: u32, make: impl FnOnce(&mut Self) -> T) -> T {
        if self.one_in(times) { make(self) } else { T::default() }
    }

    fn key(&mut self) -> Vec<u8> {
        if self.one_in(150) { Vec::new() } else { self.rng.choice(KEYS).unwrap().into() }
    }

    fn value(&mut self) -> Vec<u8> {
        self.rng.choice(VALUES).unwrap().into()
    }

    pub(crate) fn lease(&mut self) -> i64 {
        self.rng.choice(LEASES).unwrap()
    }

    /// A start and an end: of one key, of all from a key on, or of some, now and then the wrong way round.
    fn span(&mut self, single: u32) -> (Vec<u8>, Vec<u8>) {
        let (key, other) = (self.key(), self.key());
        match self.rng.u32(..8 + single) {
            0 => (vec![0], vec![0]),
            1 | 2 => (key, vec![0]),
            3 => (key, other),
            4..8 => (key.clone().min(other.clone()), key.max(other)),
            _ => (key, Vec::new()),
        }
    }

    /// Mostly a readable one, and often one at an edge.
    pub(crate) fn revision(&mut self) -> i64 {
        match self.rng.u32(..10) {
            0 => self.compacted + self.rng.i64(-1..=1),
            1 => self.current + self.rng.i64(-1..=1),
            2 => self.rng.i64(-2..=self.current + 2),
            3..6 => (self.current - self.rng.i64(0..12)).max(1),
            _ => self.rng.i64(self.compacted..=self.current),
        }
    }

    pub(crate) fn range(&mut self) -> PbRangeRequest {
        let (key, range_end) = self.span(3);
        PbRangeRequest {
            key,
            range_end,
            limit: self.sometimes(2, |random| random.rng.i64(-1..6)),
            revision: self.sometimes(2, Self::revision),
            sort_order: self.sometimes(2, |random| random.rng.i32(0..3)),
            sort_target: self.sometimes(2, |random| random.rng.i32(0..5)),
            serializable: self.one_in(4),
            keys_only: self.one_in(4),
            count_only: self.one_in(6),
            min_mod_revision: self.sometimes(8, Self::revision),
            max_mod_revision: self.sometimes(8, Self::revision),
            min_create_revision: self.sometimes(8, Self::revision),
            max_create_revision: self.sometimes(8, Self::revision),
        }
    }

    pub(crate) fn put(&mut self) -> PbPutRequest {
        let (ignore_value, ignore_lease) = (self.one_in(10), self.one_in(10));
        PbPutRequest {
            key: self.key(),
            value: self.sometimes(if ignore_value { 10 } else { 1 }, Self::value),
            lease: self.sometimes(if ignore_lease { 10 } else { 4 }, Self::lease),
            prev_kv: self.rng.bool(),
            ignore_value,
            ignore_lease,
        }
    }

    pub(crate) fn delete(&mut self) -> PbDeleteRequest {
        let (key, range_end) = self.span(20);
        PbDeleteRequest { key, range_end, prev_kv: self.rng.bool() }
    }

    fn compare(&mut self) -> PbCompare {
        let ((key, range_end), target) = (self.span(16), self.rng.i32(0..5));
        let operand = match if self.one_in(20) { self.rng.i32(0..6) } else { target } {
            0 => Some(PbTargetUnion::Version(self.rng.i64(0..4))),
            1 => Some(PbTargetUnion::CreateRevision(self.sometimes(2, Self::revision))),
            2 => Some(PbTargetUnion::ModRevision(self.sometimes(2, Self::revision))),
            3 => Some(PbTargetUnion::Value(self.value())),
            4 => Some(PbTargetUnion::Lease(self.sometimes(2, Self::lease))),
            _ => None,
        };
        PbCompare { result: self.rng.i32(0..4), target, key, range_end, target_union: operand }
    }

    fn branch(&mut self, depth: u32) -> Vec<PbTxnRequestOp> {
        let operation = |random: &mut Self| match random.rng.u32(..200) {
            0 => PbTxnRequestOp { request: None },
            1..30 if depth > 0 => step(PbTxnOpRequest::RequestTxn(random.any_txn(depth - 1))),
            1..95 => step(PbTxnOpRequest::RequestRange(random.range())),
            95..130 => step(PbTxnOpRequest::RequestDeleteRange(random.delete())),
            _ => step(PbTxnOpRequest::RequestPut(random.put())),
        };
        (0..self.rng.u32(0..5)).map(|_| operation(self)).collect()
    }

    pub(crate) fn txn(&mut self, depth: u32) -> PbTxnRequest {
        let mut txn = self.any_txn(depth);
        spare_etcd(&mut txn.success, false);
        spare_etcd(&mut txn.failure, false);
        txn
    }

    fn any_txn(&mut self, depth: u32) -> PbTxnRequest {
        let compare = (0..self.rng.u32(0..3)).map(|_| self.compare()).collect();
        PbTxnRequest { compare, success: self.branch(depth), failure: self.branch(depth) }
    }

    /// With its start revision.
    pub(crate) fn watcher(&mut self) -> (WatchOptions, i64) {
        let (key, end) = self.span(4);
        let mut start = if self.one_in(4) { 0 } else { self.revision().max(0) };
        // At the boundary etcd 3.4 loses deletions, so `watches` and upstream's tests judge that start.
        start += i64::from(start == self.compacted && start > 0);
        let filters: Vec<_> =
            [WatchFilterType::NoPut, WatchFilterType::NoDelete].into_iter().filter(|_| self.one_in(5)).collect();
        let options = WatchOptions::new().with_key(key).with_range(end).with_start_revision(start);
        let options = options.with_filters(filters).with_watch_id(self.sometimes(5, |random| random.rng.i64(1..8)));
        (if self.rng.bool() { options.with_prev_key() } else { options }, start)
    }
}

/// etcd panics at a put that keeps a part of a key which the same transaction has deleted, so none follows a deletion
/// with no end. Says whether one may have run.
fn spare_etcd(branch: &mut [PbTxnRequestOp], mut is_deleted: bool) -> bool {
    for request in branch.iter_mut().filter_map(|operation| operation.request.as_mut()) {
        match request {
            PbTxnOpRequest::RequestDeleteRange(delete) => is_deleted |= delete.range_end == [0],
            PbTxnOpRequest::RequestPut(put) if is_deleted => (put.ignore_value, put.ignore_lease) = (false, false),
            PbTxnOpRequest::RequestTxn(inner) => {
                is_deleted = spare_etcd(&mut inner.success, is_deleted) | spare_etcd(&mut inner.failure, is_deleted);
            }
            _ => {}
        }
    }
    is_deleted
}
