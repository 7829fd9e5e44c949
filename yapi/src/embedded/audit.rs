//! Reads a whole database before it is used, and gives checksums to the rows that have none.

use rusqlite::{Connection, Result, Row, Transaction, TransactionBehavior};

use super::mark::Progress;
use super::seal::{self, corrupt};
use super::session::{head, lease, object};

/// Every stored version of every object, laid out as a row of `objects`, and whether it is the current one.
const VERSIONS: &str = "
    SELECT *, TRUE FROM objects
    UNION ALL SELECT key, payload, create_revision, revision, version, lease, FALSE FROM events WHERE version <> 0
    UNION ALL SELECT key, previous_payload, previous_create_revision, previous_mod_revision, previous_version,
        previous_lease, FALSE FROM events WHERE previous_payload IS NOT NULL";
/// Sealing rewrites the values, so it goes in commits that the log has room for.
const SEALED_AT_ONCE: usize = 256;

/// What the row of `revisions` says of the whole.
pub(super) struct Standing {
    pub(super) progress: Progress,
    pub(super) is_open: bool,
    seal: Option<i64>,
}

impl Standing {
    pub(super) fn read(connection: &Connection) -> Result<Self> {
        let columns = if seal::has_columns(connection)? { "commits, is_open, seal" } else { "0, FALSE, NULL" };
        connection.query_row(&format!("SELECT revision, {columns} FROM revisions"), [], |row| {
            let (revision, commits, is_open, seal) = row.try_into()?;
            Ok(Self { progress: Progress { commits, revision }, is_open, seal })
        })
    }
}

/// Returns the payloads that have no seal, each with the one that it is due. It runs inside a transaction.
pub(super) fn check(connection: &Connection, standing: &Standing) -> Result<Vec<[i64; 2]>> {
    let shape: String = connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if shape != "ok" {
        return Err(corrupt(format!("its pages do not fit together ({})", shape.lines().last().unwrap_or_default())));
    }
    let owners = "SELECT (SELECT count(*) FROM payloads),
                      (SELECT count(*) FROM objects) + (SELECT count(previous_payload) FROM events)";
    let (values, owners): (i64, i64) = connection.query_row(owners, [], |row| row.try_into())?;
    if values != owners {
        return Err(corrupt(format!("it has {values} values for {owners} versions of objects")));
    }

    let mut payloads = connection.prepare(seal::payload_query(seal::has_columns(connection)?))?;
    let (mut versions, mut unsealed, mut sum) =
        (connection.prepare(VERSIONS)?, Vec::new(), head_and_leases(connection)?);
    let mut versions = versions.query([])?;
    while let Some(row) = versions.next()? {
        let id = row.get(1)?;
        let mut found = payloads.query([id])?;
        let payload = found.next()?;
        let object = seal::open(object(row, 1)?, payload, 0)?;
        let stored: Option<i64> = payload.map_or(Ok(None), |payload: &Row| payload.get(1))?;
        let seal = stored.unwrap_or_else(|| seal::of_object(&object));
        unsealed.extend(stored.is_none().then_some([id, seal]));
        sum += if row.get(6)? { seal } else { 0 };
    }
    if standing.seal.is_some_and(|seal| seal != sum) {
        return Err(corrupt("its objects, leases and revision do not match their checksum".into()));
    }
    unsealed.sort_unstable();
    unsealed.dedup();
    Ok(unsealed)
}

fn head_and_leases(connection: &Connection) -> Result<i64> {
    let mut leases = connection.prepare("SELECT * FROM leases")?;
    let leases = leases.query_map([], |row| Ok(seal::of_lease(&lease(row)?)))?.sum::<Result<i64>>()?;
    Ok(leases + seal::of_head(head(connection)?))
}

/// It may be interrupted at any point, and is finished by the next opening.
pub(super) fn seal_the_rest(connection: &Connection, unsealed: &[[i64; 2]]) -> Result<()> {
    let commit = |change: &dyn Fn() -> Result<()>| {
        let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
        change().and_then(|()| transaction.commit())
    };
    if !seal::has_columns(connection)? {
        commit(&|| connection.execute_batch(include_str!("seals.sql")))?;
    }
    let set = "UPDATE payloads SET seal = ?2 WHERE id = ?1 AND seal IS NULL";
    for chunk in unsealed.chunks(SEALED_AT_ONCE) {
        commit(&|| chunk.iter().try_for_each(|row| connection.prepare_cached(set)?.execute(*row).map(drop)))?;
    }
    if Standing::read(connection)?.seal.is_none() {
        let sum = "UPDATE revisions SET seal = ? + (
                       SELECT iif(count(*) = count(seal), coalesce(sum(seal), 0), NULL)
                       FROM objects JOIN payloads ON id = payload)";
        commit(&|| connection.execute(sum, [head_and_leases(connection)?]).map(drop))?;
    }
    Ok(())
}
