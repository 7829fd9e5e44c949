//! The statements that write. Each function runs inside a transaction.

use rusqlite::{Connection, OptionalExtension, Result, params};
use yapi_engine::{Batch, Head, Object, Revision};

use super::mark::Progress;
use super::seal;
use super::session::{head, lease};

pub(super) fn apply(connection: &Connection, batch: &Batch) -> Result<Progress> {
    let mut add_payload = connection.prepare_cached("INSERT INTO payloads (value, seal) VALUES (?, ?)")?;
    let mut set_object = connection.prepare_cached("INSERT OR REPLACE INTO objects VALUES (?, ?, ?, ?, ?, ?)")?;
    // The seals of the rows that come, and of those that go.
    let (mut added, mut removed) = (0, 0);
    let mut set = |object: &Object| -> Result<i64> {
        let (Object { key, value, create_revision, mod_revision, version, lease }, seal) =
            (object, seal::of_object(object));
        let payload = add_payload.insert((value, seal))?;
        set_object.execute(params![key, payload, create_revision, mod_revision, version, lease])?;
        added += seal;
        Ok(payload)
    };
    for object in &batch.loaded {
        set(object)?;
    }

    let mut find = connection.prepare_cached("SELECT payload FROM objects WHERE key = ?")?;
    let mut add_event = connection.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for event in &batch.events {
        let (object, previous) = (&event.object, event.previous.as_ref());
        let previous_payload: Option<i64> = match previous {
            Some(_) => Some(find.query_row([&object.key], |row| row.get(0))?),
            None => None,
        };
        removed += previous.map_or(0, seal::of_object);
        let payload = if object.is_tombstone() {
            connection.prepare_cached("DELETE FROM objects WHERE key = ?")?.execute([&object.key])?;
            None
        } else {
            Some(set(object)?)
        };
        add_event.execute(params![
            object.mod_revision,
            event.index,
            object.key,
            payload,
            object.create_revision,
            object.version,
            object.lease,
            previous_payload,
            previous.map(|previous| previous.create_revision),
            previous.map(|previous| previous.mod_revision),
            previous.map(|previous| previous.version),
            previous.map(|previous| previous.lease),
        ])?;
    }

    for id in batch.granted.iter().map(|lease| &lease.id).chain(&batch.revoked) {
        let mut forget = connection.prepare_cached("DELETE FROM leases WHERE id = ? RETURNING *")?;
        removed += forget.query_row([id], lease).optional()?.as_ref().map_or(0, seal::of_lease);
    }
    for lease in &batch.granted {
        let mut grant = connection.prepare_cached("INSERT INTO leases VALUES (?, ?, ?)")?;
        grant.execute([lease.id, lease.ttl, lease.expires])?;
        added += seal::of_lease(lease);
    }
    set_head(connection, batch.head, added - removed)
}

/// `seals` is the change in the sum of the seals of objects and leases.
fn set_head(connection: &Connection, new: Head, seals: i64) -> Result<Progress> {
    let seals = seals + seal::of_head(new) - seal::of_head(head(connection)?);
    let mut compactions = connection.prepare_cached("UPDATE compactions SET revision = ?1 WHERE revision <> ?1")?;
    compactions.execute([new.compacted])?;
    let revisions =
        "UPDATE revisions SET revision = ?, loading = ?, seal = seal + ?, commits = commits + 1, is_open = TRUE
                     RETURNING commits";
    let commits =
        connection.prepare_cached(revisions)?.query_row((new.revision, new.loading, seals), |row| row.get(0))?;
    Ok(Progress { commits, revision: new.revision })
}

pub(super) fn prune(connection: &Connection, below: Revision, events: usize) -> Result<usize> {
    let last = "SELECT revision, ordinal
                FROM (SELECT revision, ordinal FROM events WHERE revision < ? ORDER BY revision, ordinal LIMIT ?)
                ORDER BY revision DESC, ordinal DESC LIMIT 1";
    let limit = i64::try_from(events).unwrap_or(i64::MAX);
    let last = connection.prepare_cached(last)?.query_row([below, limit], |row| <(i64, i64)>::try_from(row));
    let Some(last) = last.optional()? else { return Ok(0) };
    let payloads = "DELETE FROM payloads
                    WHERE id IN (SELECT previous_payload FROM events WHERE (revision, ordinal) <= (?, ?))";
    connection.prepare_cached(payloads)?.execute(last)?;
    connection.prepare_cached("DELETE FROM events WHERE (revision, ordinal) <= (?, ?)")?.execute(last)
}

pub(super) fn clear(connection: &Connection) -> Result<Progress> {
    connection.execute_batch("DELETE FROM events; DELETE FROM objects; DELETE FROM payloads; DELETE FROM leases")?;
    connection.execute("UPDATE revisions SET seal = ?", [seal::of_head(head(connection)?)])?;
    set_head(connection, Head::NEW, 0)
}
