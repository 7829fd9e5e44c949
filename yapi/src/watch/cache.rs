//! The latest events, and which watchers have some coming.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::{Notify, watch};
use yapi_engine::{Event, Head, Revision, Span};

use super::ANSWER_BYTES;
use crate::error::Error;

/// With no word from the database for this long, a replica is not ready.
const STALE: Duration = Duration::from_secs(5);

pub(crate) struct Cache {
    state: Mutex<State>,
    capacity: usize,
    /// Follows [`State::head`], for those who wait for it to move.
    moved: watch::Sender<Revision>,
    /// The latest revision that any answer of this replica has shown.
    expected: AtomicI64,
    behind: Condvar,
    /// It stays set: the same revisions would be used again, and watchers would never hear of them.
    is_rewound: AtomicBool,
    is_stopped: AtomicBool,
}

struct State {
    head: Head,
    /// `events` has all that follow this revision, up to the head's.
    floor: Revision,
    events: VecDeque<Arc<Event>>,
    bytes: usize,
    watchers: HashMap<u64, Watcher>,
    next_watcher: u64,
    heard: Instant,
}

struct Watcher {
    span: Span,
    start: Revision,
    /// It has had all its events before this revision.
    from: Revision,
    /// If not, it has also had all up to the head. So a quiet watcher costs no work, and never falls behind.
    is_due: bool,
    wake: Arc<Notify>,
}

/// A watcher's place in the cache, given up on drop.
pub(super) struct Place {
    cache: Arc<Cache>,
    id: u64,
}

/// The watcher's events from this revision on have left the cache.
pub(super) struct Behind(pub(super) Revision);

impl Cache {
    pub(crate) fn new(head: Head, capacity: usize) -> Self {
        let (events, watchers) = Default::default();
        let state =
            State { head, floor: head.revision, events, bytes: 0, watchers, next_watcher: 0, heard: Instant::now() };
        let (moved, expected) = (watch::Sender::new(head.revision), head.revision.into());
        Self {
            state: Mutex::new(state),
            capacity,
            moved,
            expected,
            behind: Condvar::new(),
            is_rewound: false.into(),
            is_stopped: false.into(),
        }
    }

    pub(crate) fn revision(&self) -> Revision {
        self.state.lock().head.revision
    }

    pub(crate) fn compacted(&self) -> Revision {
        self.state.lock().head.compacted
    }

    pub(crate) fn watchers(&self) -> usize {
        self.state.lock().watchers.len()
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.is_rewound.load(Ordering::SeqCst) || self.state.lock().heard.elapsed() > STALE
    }

    /// Ends the follower, since the database is about to close.
    pub(crate) fn stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }

    /// Refuses a head that is behind what was [`expected`](Self::expected) before it was read.
    pub(crate) fn check(&self, head: Head, expected: Revision) -> Result<Head, Error> {
        if head.revision < expected {
            self.is_rewound.store(true, Ordering::SeqCst);
        }
        if self.is_rewound.load(Ordering::SeqCst) { Err(Error::Rewound) } else { Ok(head) }
    }

    /// Notes that the revision exists, so that the follower does not wait to fetch it.
    pub(crate) fn expect(&self, revision: Revision) {
        if self.expected.fetch_max(revision, Ordering::SeqCst) < revision {
            self.behind.notify_one();
        }
    }

    pub(crate) fn expected(&self) -> Revision {
        self.expected.load(Ordering::SeqCst)
    }

    pub(super) fn moves(&self) -> watch::Receiver<Revision> {
        self.moved.subscribe()
    }

    /// Waits this long, or until the cache is known to be behind.
    pub(super) fn rest(&self, time: Duration) {
        let mut state = self.state.lock();
        if state.head.revision >= self.expected() {
            self.behind.wait_for(&mut state, time);
        }
    }

    /// Takes all the events that follow `after`, up to the head. If they leave a gap, the follower brings them again.
    pub(crate) fn publish(&self, after: Revision, head: Head, mut events: Vec<Event>) {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        state.head.compacted = state.head.compacted.max(head.compacted);
        if after > state.head.revision {
            return self.expect(head.revision);
        }
        state.heard = Instant::now();
        if head.revision <= state.head.revision {
            return;
        }
        events.retain(|event| event.object.mod_revision > state.head.revision);
        for watcher in state.watchers.values_mut().filter(|watcher| !watcher.is_due) {
            let is_for_it =
                |event: &&Event| event.object.mod_revision >= watcher.from && watcher.span.contains(&event.object.key);
            if let Some(first) = events.iter().find(is_for_it) {
                watcher.fall_due(first.object.mod_revision);
            }
        }
        state.bytes += events.iter().map(Event::bytes).sum::<usize>();
        state.events.extend(events.into_iter().map(Arc::new));
        while state.bytes > self.capacity
            && let Some(oldest) = state.events.pop_front()
        {
            state.bytes -= oldest.bytes();
            state.floor = oldest.object.mod_revision;
        }
        self.move_to(state, head.revision);
    }

    /// Starts again at the head, because events that the cache never had are compacted. Watchers find that out.
    pub(super) fn skip_to(&self, head: Head) {
        let mut state = self.state.lock();
        let missed = state.head.revision + 1;
        if head.revision < missed {
            return;
        }
        for watcher in state.watchers.values_mut().filter(|watcher| !watcher.is_due && watcher.from <= head.revision) {
            watcher.fall_due(watcher.from.max(missed));
        }
        (state.floor, state.bytes) = (head.revision, 0);
        state.events.clear();
        self.move_to(&mut state, head.revision);
    }

    fn move_to(&self, state: &mut State, revision: Revision) {
        state.head.revision = revision;
        self.expected.fetch_max(revision, Ordering::SeqCst);
        self.moved.send_replace(revision);
    }

    pub(super) fn watch(self: &Arc<Self>, span: Span, from: Revision, wake: Arc<Notify>) -> Place {
        let mut state = self.state.lock();
        let (id, is_due) = (state.next_watcher, from <= state.head.revision);
        state.next_watcher += 1;
        state.watchers.insert(id, Watcher { span, start: from, from, is_due, wake });
        Place { cache: self.clone(), id }
    }
}

impl Watcher {
    fn fall_due(&mut self, from: Revision) {
        (self.from, self.is_due) = (from, true);
        self.wake.notify_one();
    }
}

impl Place {
    /// The watcher's next events, in whole revisions and none after `up_to`. They count as delivered.
    pub(super) fn take(&self, up_to: Revision) -> Result<Vec<Arc<Event>>, Behind> {
        let state = &mut *self.cache.state.lock();
        let due = state.watchers.get_mut(&self.id).filter(|watcher| watcher.is_due && watcher.from <= up_to);
        let Some(watcher) = due else { return Ok(Vec::new()) };
        if watcher.from <= state.floor {
            return Err(Behind(watcher.from));
        }
        let first = state.events.partition_point(|event| event.object.mod_revision < watcher.from);
        let (mut taken, mut bytes, mut last) = (Vec::new(), 0, 0);
        watcher.is_due = false;
        for event in state.events.range(first..).filter(|event| watcher.span.contains(&event.object.key)) {
            let revision = event.object.mod_revision;
            if revision > up_to || bytes >= ANSWER_BYTES && revision > last {
                (watcher.from, watcher.is_due) = (revision, true);
                break;
            }
            (bytes, last) = (bytes + event.bytes(), revision);
            taken.push(event.clone());
        }
        Ok(taken)
    }

    /// Whether progress to this revision would be true for the watcher, and whether it has events waiting.
    pub(super) fn standing(&self, revision: Revision) -> (bool, bool) {
        let state = self.cache.state.lock();
        state.watchers.get(&self.id).map_or((false, false), |watcher| {
            // A client resumes after its last progress, which must not take it to before its start.
            let has_begun = watcher.start - 1 <= revision;
            (has_begun && (!watcher.is_due || watcher.from > revision), watcher.is_due)
        })
    }

    /// Notes that the watcher has had its events up to this revision from the database.
    pub(super) fn pass(&self, revision: Revision) {
        let mut state = self.cache.state.lock();
        let is_due = revision < state.head.revision;
        if let Some(watcher) = state.watchers.get_mut(&self.id) {
            (watcher.from, watcher.is_due) = (revision + 1, is_due);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.cache.state.lock().watchers.remove(&self.id);
    }
}
