//! A streamed range: parts that are read one after another at one revision. A slow client holds no snapshot open.

use std::sync::Arc;
use std::time::{Duration, Instant};

use etcd_client::proto::{PbRangeRequest, PbRangeResponse};
use futures::{Stream, stream};
use yapi_engine::{Detail, Head, Object, Revision, Span, View};

use super::draft::Draft;
use super::snapshot::Snapshot;
use super::wire::{header, key_value, span};
use super::writer::PATIENCE;
use super::{Store, range};
use crate::error::{Error, Result};

const ROWS: usize = 1000;
const BYTES: usize = 1 << 20;
const PAUSE: Duration = Duration::from_millis(200);

/// What is still to be sent.
#[derive(Clone)]
struct Rest {
    request: PbRangeRequest,
    span: Span,
    sent: usize,
    /// The store's revision at the first part.
    current: Option<Revision>,
}

impl Rest {
    /// Only the last part has the header, the count and `more`.
    fn next(mut self, view: &mut dyn View, head: Head) -> Result<(PbRangeResponse, Option<Self>)> {
        let draft = &mut Draft::new(view, head, 0);
        if self.request.count_only {
            return Ok((range::answer(draft, &self.request)?, None));
        }
        let current = *self.current.get_or_insert(head.revision);
        self.request.revision = range::revision(draft, &self.request)?;
        let (limit, keys_only) = (range::limit(&self.request), self.request.keys_only);
        let mut snapshot = Snapshot::at(draft, self.span.clone(), self.request.revision)?;
        let rows = ROWS.min(limit - self.sent);
        let mut objects = snapshot.first(rows, BYTES, if keys_only { Detail::NoValue } else { Detail::Whole })?;
        let is_end = objects.len() < rows && objects.iter().map(Object::bytes).sum::<usize>() <= BYTES;
        let (before, after) = (self.sent, self.sent + objects.len());
        let mut part = PbRangeResponse::default();
        if is_end || after == limit {
            let count = if is_end { after as i64 } else { before as i64 + snapshot.count()? };
            part = PbRangeResponse { header: header(current), count, more: count > after as i64, ..part };
        }
        let last = objects.last().filter(|_| part.header.is_none());
        let rest = last.map(|last| Self { span: self.span.after(&last.key), sent: after, ..self });
        if keys_only {
            objects.iter_mut().for_each(|object| object.value = Vec::new());
        }
        Ok((PbRangeResponse { kvs: objects.into_iter().map(key_value).collect(), ..part }, rest))
    }
}

impl Store {
    /// etcd's client repeats a range that fails, but never a stream.
    async fn part(&self, rest: Rest) -> Result<(PbRangeResponse, Option<Rest>)> {
        let started = Instant::now();
        loop {
            let rest = rest.clone();
            match self.scan(|view, head| rest.next(view, head)).await {
                Err(Error::Engine(error)) if error.is_passing() && started.elapsed() < PATIENCE => {
                    tokio::time::sleep(PAUSE).await
                }
                outcome => return outcome,
            }
        }
    }

    /// The request must ask for the keys' own order, with no filter.
    pub(crate) fn stream(self: Arc<Self>, request: PbRangeRequest) -> impl Stream<Item = Result<PbRangeResponse>> {
        let all = Rest { span: span(&request.key, &request.range_end), request, sent: 0, current: None };
        stream::try_unfold((self, Some(all)), async |(store, rest)| {
            let Some(rest) = rest else { return Ok(None) };
            let (part, rest) = store.part(rest).await?;
            Ok(Some((part, (store, rest))))
        })
    }
}
