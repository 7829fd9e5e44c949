//! A range request: its revision, filters, order and limit.

use etcd_client::proto::{PbRangeRequest, PbRangeResponse};
use etcd_client::{SortOrder, SortTarget};
use yapi_engine::{Detail, Object, Revision};

use super::draft::Draft;
use super::snapshot::Snapshot;
use super::wire::{header, key_value, span};
use crate::error::{Error, Result};

/// The one to read at.
pub(super) fn revision(draft: &Draft<'_>, request: &PbRangeRequest) -> Result<Revision> {
    match if request.revision > 0 { request.revision } else { draft.revision() } {
        revision if revision > draft.revision() => Err(Error::FutureRevision),
        revision if revision < draft.batch.head.compacted => Err(Error::Compacted),
        revision => Ok(revision),
    }
}

pub(super) fn limit(request: &PbRangeRequest) -> usize {
    usize::try_from(request.limit).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX)
}

/// Whether the answer is the first objects of the span as they are stored.
pub(crate) fn is_plain(request: &PbRangeRequest) -> bool {
    !has_filters(request) && request.sort_target() == SortTarget::Key && request.sort_order() != SortOrder::Descend
}

fn has_filters(request: &PbRangeRequest) -> bool {
    let bounds =
        [request.min_mod_revision, request.max_mod_revision, request.min_create_revision, request.max_create_revision];
    bounds != [0; 4]
}

pub(super) fn answer(draft: &mut Draft<'_>, request: &PbRangeRequest) -> Result<PbRangeResponse> {
    let (current, revision, limit) = (draft.revision(), revision(draft, request)?, limit(request));
    let (mut objects, count) = if request.range_end.is_empty() && revision == current {
        let object = draft.take(&request.key)?;
        let count = i64::from(object.is_some());
        (Vec::from_iter(object.filter(|_| !request.count_only)), count)
    } else {
        read(Snapshot::at(draft, span(&request.key, &request.range_end), revision)?, request, limit)?
    };
    objects.retain(|object| passes(object, request));
    sort(&mut objects, request);
    let more = objects.len() > limit;
    objects.truncate(limit);
    if request.keys_only {
        objects.iter_mut().for_each(|object| object.value = Vec::new());
    }
    Ok(PbRangeResponse { header: header(current), kvs: objects.into_iter().map(key_value).collect(), more, count })
}

/// The objects that the answer is chosen from, and how many the span has.
fn read(mut snapshot: Snapshot<'_, '_>, request: &PbRangeRequest, limit: usize) -> Result<(Vec<Object>, i64)> {
    if request.count_only {
        return Ok((Vec::new(), snapshot.count()?));
    }
    let is_in_order = matches!(
        (request.sort_order(), request.sort_target()),
        (SortOrder::None, _) | (SortOrder::Ascend, SortTarget::Key)
    );
    // One more than the limit shows whether there are more.
    let rows = if is_in_order && !has_filters(request) { limit.saturating_add(1) } else { usize::MAX };
    let needs_values = !request.keys_only || request.sort_target() == SortTarget::Value;
    let objects = snapshot.first(rows, usize::MAX, if needs_values { Detail::Whole } else { Detail::NoValue })?;
    let count = if objects.len() < rows { objects.len() as i64 } else { snapshot.count()? };
    Ok((objects, count))
}

fn passes(object: &Object, request: &PbRangeRequest) -> bool {
    let within = |revision, least, most| revision >= least && (most == 0 || revision <= most);
    within(object.mod_revision, request.min_mod_revision, request.max_mod_revision)
        && within(object.create_revision, request.min_create_revision, request.max_create_revision)
}

fn sort(objects: &mut [Object], request: &PbRangeRequest) {
    let (target, descending) = (request.sort_target(), request.sort_order() == SortOrder::Descend);
    if target == SortTarget::Key && !descending {
        return;
    }
    objects.sort_by(|a, b| {
        let order = match target {
            SortTarget::Key => a.key.cmp(&b.key),
            SortTarget::Version => a.version.cmp(&b.version),
            SortTarget::Create => a.create_revision.cmp(&b.create_revision),
            SortTarget::Mod => a.mod_revision.cmp(&b.mod_revision),
            SortTarget::Value => a.value.cmp(&b.value),
        };
        if descending { order.reverse() } else { order }
    });
}
