//! Reads `events` from the database: for the cache, which must hear of other replicas' writes, and for late watchers.

use std::time::Duration;

use yapi_engine::{Detail, Engine, Event, Head, Limit, Position, Revision, Span, View};

use super::{ANSWER_BYTES, Cache};
use crate::error::Result;
use crate::store::head_of;

/// The longest that another replica's write waits to be noticed, and the same while such writes keep coming.
const IDLE: Duration = Duration::from_millis(50);
const BUSY: Duration = Duration::from_millis(5);
const AFTER_FAILURE: Duration = Duration::from_millis(250);

/// The span's events from a revision that is not compacted, and the revision up to which they are complete.
pub(super) fn revisions(
    view: &mut dyn View,
    head: Head,
    from: Revision,
    span: &Span,
    bytes: usize,
) -> Result<(Vec<Event>, Revision)> {
    let (mut events, mut position) = (Vec::<Event>::new(), Position::first_of(from));
    loop {
        let page = view.events(position, span, Detail::Whole, Limit { rows: 1000, bytes })?;
        events.extend(page.rows);
        let Some(last) = events.last().filter(|_| page.more).map(Event::position) else {
            return Ok((events, head.revision));
        };
        // The last revision may go on in the next page.
        let whole = events.partition_point(|event| event.object.mod_revision < last.revision);
        if whole > 0 {
            events.truncate(whole);
            return Ok((events, last.revision - 1));
        }
        position = last.next();
    }
}

/// Returns once the cache is stopped.
pub(crate) fn follow(engine: &dyn Engine, cache: &Cache) {
    let mut is_failing = false;
    loop {
        let outcome = catch_up(engine, cache);
        match &outcome {
            _ if cache.is_stopped() => return,
            Ok(_) if is_failing => tracing::info!("the database answers again"),
            Err(error) if !is_failing => tracing::error!(%error, "cannot read the database"),
            _ => {}
        }
        is_failing = outcome.is_err();
        match outcome {
            Ok(has_moved) => cache.rest(if has_moved { BUSY } else { IDLE }),
            Err(_) => std::thread::sleep(AFTER_FAILURE),
        }
    }
}

/// Says whether there was anything new.
fn catch_up(engine: &dyn Engine, cache: &Cache) -> Result<bool> {
    let known = cache.expected();
    let mut view = engine.read()?;
    let head = cache.check(head_of(&mut *view)?, known)?;
    let after = cache.revision();
    if head.revision <= after {
        cache.publish(head.revision, head, Vec::new());
    } else if after + 1 < head.compacted {
        cache.skip_to(head);
    } else {
        let (events, revision) = revisions(&mut *view, head, after + 1, &Span::ALL, 8 * ANSWER_BYTES)?;
        cache.publish(after, Head { revision, ..head }, events);
        cache.expect(head.revision);
    }
    Ok(head.revision > after)
}
