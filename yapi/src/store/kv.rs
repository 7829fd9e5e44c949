//! Puts, deletes and transactions.

use etcd_client::CompareOp;
use etcd_client::proto::{
    PbCompare, PbCompareTarget, PbDeleteRequest, PbDeleteResponse, PbPutRequest, PbPutResponse, PbResponseHeader,
    PbResponseOp, PbTargetUnion, PbTxnOpRequest, PbTxnOpResponse, PbTxnRequest, PbTxnResponse,
};
use yapi_engine::{Detail, Object};

use super::draft::Draft;
use super::quota::needs_space;
use super::range;
use super::snapshot::Snapshot;
use super::wire::{header, key_value, span};
use super::writer::Write;
use crate::error::{Error, Result};

impl Write for PbPutRequest {
    type Answer = PbPutResponse;

    fn keys<'a>(&'a self, keys: &mut Vec<&'a [u8]>) {
        keys.push(&self.key);
    }

    fn apply(&self, draft: &mut Draft<'_>) -> Result<PbPutResponse> {
        needs_space(draft, self, false)?;
        needs_lease(draft, self)?;
        needs_key(draft, self, &[])?;
        put(draft, self)
    }
}

fn needs_lease(draft: &mut Draft<'_>, put: &PbPutRequest) -> Result<()> {
    if put.lease != 0 && draft.lease(put.lease)?.is_none() { Err(Error::LeaseNotFound) } else { Ok(()) }
}

/// A deletion with no end passes the check for duplicates, so an earlier step may leave nothing to keep.
fn needs_key(draft: &mut Draft<'_>, put: &PbPutRequest, earlier: &[&PbTxnOpRequest]) -> Result<()> {
    let keeps = put.ignore_value || put.ignore_lease;
    let deletes = |step: &&PbTxnOpRequest| match step {
        PbTxnOpRequest::RequestDeleteRange(delete) => span(&delete.key, &delete.range_end).contains(&put.key),
        _ => false,
    };
    let is_missing = keeps && (draft.get(&put.key)?.is_none() || earlier.iter().any(deletes));
    if is_missing { Err(Error::KeyNotFound) } else { Ok(()) }
}

fn put(draft: &mut Draft<'_>, request: &PbPutRequest) -> Result<PbPutResponse> {
    let previous = draft.take(&request.key)?;
    let value = previous.as_ref().filter(|_| request.ignore_value).map_or(&request.value, |kept| &kept.value).clone();
    let lease = previous.as_ref().filter(|_| request.ignore_lease).map_or(request.lease, |kept| kept.lease);
    let prev_kv = previous.as_ref().filter(|_| request.prev_kv).cloned().map(key_value);
    draft.put(request.key.clone(), value, lease, previous)?;
    Ok(PbPutResponse { header: header(draft.revision()), prev_kv })
}

impl Write for PbDeleteRequest {
    type Answer = PbDeleteResponse;

    fn keys<'a>(&'a self, keys: &mut Vec<&'a [u8]>) {
        if self.range_end.is_empty() {
            keys.push(&self.key);
        }
    }

    fn apply(&self, draft: &mut Draft<'_>) -> Result<PbDeleteResponse> {
        let (revision, room) = (draft.revision(), draft.room());
        let objects = match self.range_end.is_empty() {
            true => Vec::from_iter(draft.take(&self.key)?),
            // If reading stops early, there are too many to delete, and the draft says so.
            false => Snapshot::at(draft, span(&self.key, &self.range_end), revision)?.first(
                usize::MAX,
                room,
                Detail::Whole,
            )?,
        };
        let deleted = objects.len() as i64;
        let prev_kvs = objects.iter().filter(|_| self.prev_kv).cloned().map(key_value).collect();
        objects.into_iter().try_for_each(|object| draft.delete(object))?;
        Ok(PbDeleteResponse { header: header(draft.revision()), deleted, prev_kvs })
    }
}

fn requests(txn: &PbTxnRequest) -> impl Iterator<Item = &PbTxnOpRequest> {
    txn.success.iter().chain(&txn.failure).filter_map(|operation| operation.request.as_ref())
}

pub(crate) fn is_read_only(txn: &PbTxnRequest) -> bool {
    requests(txn).all(|request| matches!(request, PbTxnOpRequest::RequestRange(_)))
}

impl Write for PbTxnRequest {
    type Answer = PbTxnResponse;

    fn keys<'a>(&'a self, keys: &mut Vec<&'a [u8]>) {
        keys.extend(self.compare.iter().filter(|compare| compare.range_end.is_empty()).map(|compare| &*compare.key));
        for request in requests(self) {
            match request {
                PbTxnOpRequest::RequestRange(_) => {}
                PbTxnOpRequest::RequestPut(put) => put.keys(keys),
                PbTxnOpRequest::RequestDeleteRange(delete) => delete.keys(keys),
                PbTxnOpRequest::RequestTxn(inner) => inner.keys(keys),
            }
        }
    }

    /// As in etcd, every comparison and check, nested ones too, sees the state before the transaction.
    fn apply(&self, draft: &mut Draft<'_>) -> Result<PbTxnResponse> {
        let mut plan = Plan::default();
        plan.add(draft, self)?;
        for (place, request) in plan.steps.iter().enumerate() {
            if let PbTxnOpRequest::RequestPut(put) = request {
                needs_space(draft, put, !self.compare.is_empty())?;
                needs_key(draft, put, &plan.steps[..place])?;
                needs_lease(draft, put)?;
            }
        }
        for request in &plan.steps {
            match request {
                PbTxnOpRequest::RequestRange(range) if range.revision > draft.revision() => {
                    return Err(Error::FutureRevision);
                }
                PbTxnOpRequest::RequestRange(range)
                    if range.revision != 0 && range.revision < draft.batch.head.compacted =>
                {
                    return Err(Error::Compacted);
                }
                _ => {}
            }
        }
        let response = run(draft, self, &mut plan.outcomes.into_iter())?;
        Ok(PbTxnResponse { header: header(draft.revision()), ..response })
    }
}

#[derive(Default)]
struct Plan<'a> {
    /// Whether each transaction that is reached succeeds, outermost first.
    outcomes: Vec<bool>,
    steps: Vec<&'a PbTxnOpRequest>,
}

fn branch(txn: &PbTxnRequest, succeeded: bool) -> impl Iterator<Item = &PbTxnOpRequest> {
    (if succeeded { &txn.success } else { &txn.failure }).iter().filter_map(|operation| operation.request.as_ref())
}

impl<'a> Plan<'a> {
    fn add(&mut self, draft: &mut Draft<'_>, txn: &'a PbTxnRequest) -> Result<()> {
        let mut succeeded = true;
        for compare in &txn.compare {
            succeeded = succeeded && holds(draft, compare)?;
        }
        self.outcomes.push(succeeded);
        for request in branch(txn, succeeded) {
            match request {
                PbTxnOpRequest::RequestTxn(inner) => self.add(draft, inner)?,
                step => self.steps.push(step),
            }
        }
        Ok(())
    }
}

fn run(draft: &mut Draft<'_>, txn: &PbTxnRequest, outcomes: &mut impl Iterator<Item = bool>) -> Result<PbTxnResponse> {
    let succeeded = outcomes.next().unwrap_or_default();
    let mut responses = Vec::new();
    for request in branch(txn, succeeded) {
        let response = match request {
            PbTxnOpRequest::RequestRange(request) => PbTxnOpResponse::ResponseRange(range::answer(draft, request)?),
            PbTxnOpRequest::RequestPut(request) => PbTxnOpResponse::ResponsePut(put(draft, request)?),
            PbTxnOpRequest::RequestDeleteRange(request) => PbTxnOpResponse::ResponseDeleteRange(request.apply(draft)?),
            PbTxnOpRequest::RequestTxn(inner) => PbTxnOpResponse::ResponseTxn(run(draft, inner, outcomes)?),
        };
        responses.push(PbResponseOp { response: Some(response) });
    }
    Ok(PbTxnResponse { header: Some(PbResponseHeader::default()), succeeded, responses })
}

fn holds(draft: &mut Draft<'_>, compare: &PbCompare) -> Result<bool> {
    if compare.range_end.is_empty() {
        return Ok(holds_for(draft.get(&compare.key)?, compare));
    }
    let detail = if compare.target() == PbCompareTarget::Value { Detail::Whole } else { Detail::NoValue };
    let revision = draft.revision();
    let mut snapshot = Snapshot::at(draft, span(&compare.key, &compare.range_end), revision)?;
    Ok(match snapshot.first(usize::MAX, usize::MAX, detail)?.as_slice() {
        [] => holds_for(None, compare),
        objects => objects.iter().all(|object| holds_for(Some(object), compare)),
    })
}

/// An absent key has zeros for numbers, and no value that compares. An operand of another kind is zero or empty.
fn holds_for(object: Option<&Object>, compare: &PbCompare) -> bool {
    use {PbCompareTarget as Target, PbTargetUnion as Operand};
    let absent = Object::default();
    let target = compare.target();
    let Some(object) = object.or((target != Target::Value).then_some(&absent)) else { return false };
    let number = match (target, &compare.target_union) {
        (Target::Version, Some(Operand::Version(number)))
        | (Target::Create, Some(Operand::CreateRevision(number)))
        | (Target::Mod, Some(Operand::ModRevision(number)))
        | (Target::Lease, Some(Operand::Lease(number))) => *number,
        _ => 0,
    };
    let order = match (target, &compare.target_union) {
        (Target::Value, Some(Operand::Value(value))) => object.value.cmp(value),
        (Target::Value, _) => object.value.len().cmp(&0),
        (Target::Version, _) => object.version.cmp(&number),
        (Target::Create, _) => object.create_revision.cmp(&number),
        (Target::Mod, _) => object.mod_revision.cmp(&number),
        (Target::Lease, _) => object.lease.cmp(&number),
    };
    match compare.result() {
        CompareOp::Equal => order.is_eq(),
        CompareOp::NotEqual => order.is_ne(),
        CompareOp::Greater => order.is_gt(),
        CompareOp::Less => order.is_lt(),
    }
}
