//! What is wrong with a request whatever the database holds, found in etcd's order.

use std::collections::BTreeSet;

use etcd_client::proto::{PbDeleteRequest, PbPutRequest, PbRangeRequest, PbTxnOpRequest, PbTxnRequest, PbTxnRequestOp};
use etcd_client::{SortOrder, SortTarget};

use crate::error::{Error, Result};

/// etcd's default, for a transaction and those within it.
const OPERATIONS: usize = 128;

pub(crate) trait Check {
    fn check(&self) -> Result<()>;
}

fn refuse(wrong: bool, error: Error) -> Result<()> {
    if wrong { Err(error) } else { Ok(()) }
}

impl Check for PbRangeRequest {
    fn check(&self) -> Result<()> {
        refuse(self.key.is_empty(), Error::EmptyKey)?;
        let is_known = SortOrder::try_from(self.sort_order).is_ok() && SortTarget::try_from(self.sort_target).is_ok();
        refuse(!is_known, Error::InvalidSort)
    }
}

impl Check for PbPutRequest {
    fn check(&self) -> Result<()> {
        refuse(self.key.is_empty(), Error::EmptyKey)?;
        refuse(self.ignore_value && !self.value.is_empty(), Error::ValueProvided)?;
        refuse(self.ignore_lease && self.lease != 0, Error::LeaseProvided)
    }
}

impl Check for PbDeleteRequest {
    fn check(&self) -> Result<()> {
        refuse(self.key.is_empty(), Error::EmptyKey)
    }
}

impl Check for PbTxnRequest {
    fn check(&self) -> Result<()> {
        operations(self, OPERATIONS)?;
        Written::by(&self.success)?;
        Written::by(&self.failure).map(drop)
    }
}

fn operations(txn: &PbTxnRequest, allowed: usize) -> Result<()> {
    let widest = txn.compare.len().max(txn.success.len()).max(txn.failure.len());
    refuse(widest > allowed, Error::TooManyOperations)?;
    refuse(txn.compare.iter().any(|compare| compare.key.is_empty()), Error::EmptyKey)?;
    txn.success.iter().chain(&txn.failure).try_for_each(|operation| match &operation.request {
        Some(PbTxnOpRequest::RequestRange(range)) => range.check(),
        Some(PbTxnOpRequest::RequestPut(put)) => put.check(),
        Some(PbTxnOpRequest::RequestDeleteRange(delete)) => delete.check(),
        Some(PbTxnOpRequest::RequestTxn(inner)) => operations(inner, allowed - widest),
        None => Err(Error::KeyNotFound),
    })
}

/// What a branch may write. It may not put a key twice, or one that it deletes.
#[derive(Default)]
struct Written<'a> {
    puts: BTreeSet<&'a [u8]>,
    deletes: Vec<&'a PbDeleteRequest>,
}

impl<'a> Written<'a> {
    fn by(branch: &'a [PbTxnRequestOp]) -> Result<Self> {
        let requests = || branch.iter().filter_map(|operation| operation.request.as_ref());
        let mut written = Self::default();
        for request in requests() {
            if let PbTxnOpRequest::RequestDeleteRange(delete) = request {
                written.deletes.push(delete);
            }
        }
        for request in requests() {
            if let PbTxnOpRequest::RequestTxn(inner) = request {
                // Only one of the two runs, so both may put the same key.
                let (success, failure) = (Self::by(&inner.success)?, Self::by(&inner.failure)?);
                success.puts.union(&failure.puts).try_for_each(|key| written.put(key))?;
                written.deletes.extend(success.deletes.into_iter().chain(failure.deletes));
            }
        }
        for request in requests() {
            if let PbTxnOpRequest::RequestPut(put) = request {
                written.put(&put.key)?;
            }
        }
        Ok(written)
    }

    fn put(&mut self, key: &'a [u8]) -> Result<()> {
        // Here alone, etcd does not read an end of one zero byte as "every key from the start".
        let covers = |delete: &&PbDeleteRequest| match delete.range_end.as_slice() {
            [] => delete.key == key,
            end => delete.key.as_slice() <= key && key < end,
        };
        refuse(self.deletes.iter().any(covers) || !self.puts.insert(key), Error::DuplicateKey)
    }
}
