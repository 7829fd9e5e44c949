//! One client's stream, with its watchers. One task sends all that they get, so progress cannot overtake an event.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::proto::{PbEvent, PbWatchRequest, PbWatchRequestUnion, PbWatchResponse};
use etcd_client::{EventType, WatchFilterType};
use futures::Stream;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};
use yapi_engine::{Event, Object, Revision, Span};

use super::asked::Asked;
use super::cache::{Behind, Place};
use super::{ANSWER_BYTES, log};
use crate::error::Error;
use crate::store::Store;
use crate::store::wire::{header, key_value, span};

/// In place of a watcher's ID: for progress, all of them, and for a refusal, none.
const NO_ID: i64 = -1;

type Answer = Result<PbWatchResponse, Status>;

pub(crate) struct Settings {
    pub(crate) progress: Duration,
    /// The client would rather lose the stream than have it fall silent while the database is away.
    pub(crate) needs_leader: bool,
    pub(crate) stopping: CancellationToken,
}

struct Watcher {
    /// None once it has met a compaction. Its ID stays taken until the client cancels it.
    place: Option<Place>,
    span: Span,
    /// The events after this revision carry what they replaced, if that is wanted. As in etcd, those at the boundary
    /// of compaction do not, and by that the API server knows that the revision before is gone.
    previous_after: Option<Revision>,
    filters: Vec<i32>,
    wants_progress: bool,
    is_quiet: bool,
}

struct Watchers {
    store: Arc<Store>,
    watchers: BTreeMap<i64, Watcher>,
    next_id: i64,
    wake: Arc<Notify>,
    /// It holds one answer, so a client that does not read holds up its own task and nothing else.
    client: mpsc::Sender<Answer>,
    asked: Asked,
}

pub(crate) fn open(
    store: Arc<Store>,
    requests: Streaming<PbWatchRequest>,
    settings: Settings,
) -> impl Stream<Item = Answer> {
    let (client, mut answers) = mpsc::channel(1);
    let (watchers, wake) = Default::default();
    let mut watchers = Watchers { store, watchers, next_id: 0, wake, client: client.clone(), asked: Asked::default() };
    tokio::spawn(async move {
        let status = tokio::select! {
            Err(status) = watchers.run(requests, &settings) => status,
            () = settings.stopping.cancelled() => Error::Stopped.into(),
            () = client.closed() => return,
        };
        drop(watchers);
        let _ = client.send(Err(status)).await;
    });
    futures::stream::poll_fn(move |context| answers.poll_recv(context))
}

async fn send(client: &mpsc::Sender<Answer>, response: PbWatchResponse) -> Result<(), Status> {
    client.send(Ok(response)).await.map_err(|_| Status::cancelled("the client has gone"))
}

fn response(watch_id: i64, revision: Revision) -> PbWatchResponse {
    PbWatchResponse { header: header(revision), watch_id, ..PbWatchResponse::default() }
}

impl Watchers {
    async fn run(&mut self, mut requests: Streaming<PbWatchRequest>, settings: &Settings) -> Result<(), Status> {
        let mut ticks = interval_at(Instant::now() + settings.progress, settings.progress);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut moves, mut is_open) = (self.store.cache.moves(), true);
        loop {
            let mut is_tick = false;
            tokio::select! {
                request = requests.message(), if is_open => match request? {
                    Some(request) => self.take(request).await?,
                    // A client that has no more to ask goes on listening.
                    None => is_open = false,
                },
                () = self.wake.notified() => {}
                _ = moves.changed(), if self.asked.is_open() => {}
                _ = ticks.tick() => is_tick = true,
            }
            if is_tick && settings.needs_leader && self.store.cache.is_stale() {
                return Err(Error::NoLeader.into());
            }
            self.deliver(is_tick).await?;
        }
    }

    async fn take(&mut self, request: PbWatchRequest) -> Result<(), Status> {
        match request.request_union {
            Some(PbWatchRequestUnion::CreateRequest(create)) => {
                let head = self.store.head().await?;
                let span = span(if create.key.is_empty() { &[0] } else { &create.key }, &create.range_end);
                let id = match self.choose_id(&span, create.watch_id) {
                    Ok(id) => id,
                    Err(cause) => {
                        let refusal = PbWatchResponse {
                            canceled: true,
                            cancel_reason: cause.into(),
                            ..response(NO_ID, head.revision)
                        };
                        return send(&self.client, PbWatchResponse { created: true, ..refusal }).await;
                    }
                };
                send(&self.client, PbWatchResponse { created: true, ..response(id, head.revision) }).await?;
                let from = if create.start_revision == 0 { head.revision + 1 } else { create.start_revision };
                let place = match from < head.compacted {
                    true => send(&self.client, compacted(id, head.compacted)).await.map(|()| None)?,
                    false => Some(self.store.cache.watch(span.clone(), from.max(1), self.wake.clone())),
                };
                let previous_after = create.prev_kv.then_some(head.compacted);
                let (wants_progress, filters) = (create.progress_notify, create.filters);
                self.watchers
                    .insert(id, Watcher { place, span, previous_after, filters, wants_progress, is_quiet: true });
            }
            Some(PbWatchRequestUnion::CancelRequest(cancel)) if self.watchers.remove(&cancel.watch_id).is_some() => {
                let revision = self.store.cache.expected();
                send(&self.client, PbWatchResponse { canceled: true, ..response(cancel.watch_id, revision) }).await?;
            }
            // The API server reads the revision first, and then waits until its watch has come that far.
            Some(PbWatchRequestUnion::ProgressRequest(_)) => self.asked.add(self.store.cache.expected()),
            _ => {}
        }
        Ok(())
    }

    fn choose_id(&mut self, span: &Span, wanted: i64) -> Result<i64, &'static str> {
        if !span.contains(&span.start) {
            return Err("mvcc: watcher range is empty");
        } else if wanted != 0 {
            let is_free = !self.watchers.contains_key(&wanted);
            return is_free.then_some(wanted).ok_or("mvcc: duplicate watch ID provided on the WatchStream");
        }
        while self.watchers.contains_key(&self.next_id) {
            self.next_id += 1;
        }
        self.next_id += 1;
        Ok(self.next_id - 1)
    }

    /// Gives each watcher one answer at most, so that none starves the others, and then the progress that is due.
    ///
    /// No answer goes past the revision that the round began at. So once every watcher has reached that revision, it
    /// is neither ahead of an event to come nor behind one that was sent.
    async fn deliver(&mut self, is_tick: bool) -> Result<(), Status> {
        let (revision, mut have_all_reached) = (self.store.cache.revision(), true);
        for (id, watcher) in &mut self.watchers {
            let Some(place) = &watcher.place else { continue };
            let events = match place.take(revision) {
                Ok(events) => events,
                Err(Behind(from)) => match read_late(&self.store, from, revision, watcher.span.clone()).await? {
                    Late::Events(events, through) => {
                        place.pass(through);
                        events.into_iter().map(Arc::new).collect()
                    }
                    Late::Compacted(boundary) => {
                        watcher.place = None;
                        send(&self.client, compacted(*id, boundary)).await?;
                        continue;
                    }
                },
            };
            let (has_reached, is_due) = place.standing(revision);
            have_all_reached &= has_reached;
            if is_due {
                self.wake.notify_one();
            }
            let events: Vec<_> = events.iter().filter_map(|event| watcher.render(event, &events)).collect();
            if !events.is_empty() {
                watcher.is_quiet = false;
                send(&self.client, PbWatchResponse { events, ..response(*id, revision) }).await?;
            } else if is_tick && std::mem::replace(&mut watcher.is_quiet, true) && watcher.wants_progress && has_reached
            {
                send(&self.client, response(*id, revision)).await?;
            }
        }
        if have_all_reached && self.asked.answer(revision) {
            send(&self.client, response(NO_ID, revision)).await?;
        }
        Ok(())
    }
}

impl Watcher {
    fn render(&self, event: &Event, all: &[Arc<Event>]) -> Option<PbEvent> {
        let (kind, filter) = match event.object.is_tombstone() {
            true => (EventType::Delete, WatchFilterType::NoDelete),
            false => (EventType::Put, WatchFilterType::NoPut),
        };
        let with_previous = self.previous_after.is_some_and(|after| event.object.mod_revision > after);
        (!self.filters.contains(&(filter as i32))).then(|| PbEvent {
            r#type: kind.into(),
            kv: Some(key_value(event.object.clone())),
            prev_kv: before_revision(event, all).filter(|_| with_previous).cloned().map(key_value),
        })
    }
}

/// As in etcd, a key that one transaction puts and then deletes was previously what it was before the transaction.
fn before_revision<'a>(event: &'a Event, all: &'a [Arc<Event>]) -> Option<&'a Object> {
    let previous = event.previous.as_ref()?;
    if previous.mod_revision < event.object.mod_revision {
        return Some(previous);
    }
    let is_twin =
        |other: &&Arc<Event>| other.object.mod_revision == previous.mod_revision && other.object.key == previous.key;
    all.iter().find(is_twin)?.previous.as_ref()
}

/// As in etcd, its header has no revision.
fn compacted(id: i64, compact_revision: Revision) -> PbWatchResponse {
    PbWatchResponse { canceled: true, compact_revision, ..response(id, 0) }
}

enum Late {
    /// With the revision up to which they are complete.
    Events(Vec<Event>, Revision),
    Compacted(Revision),
}

async fn read_late(store: &Store, from: Revision, up_to: Revision, span: Span) -> Result<Late, Error> {
    let read = store.scan(move |view, head| {
        if from < head.compacted {
            return Ok(Late::Compacted(head.compacted));
        }
        let (mut events, through) = log::revisions(view, head, from, &span, ANSWER_BYTES)?;
        events.retain(|event| event.object.mod_revision <= up_to);
        Ok(Late::Events(events, through.min(up_to)))
    });
    read.await
}
