//! Checksums of rows. SQLite checks the frames of its log and the shape of its pages, but not what they hold.

use rusqlite::{Connection, Result, Row, ffi};
use yapi_engine::{Head, Lease, Object};

fn checksum(numbers: &[i64], texts: &[&[u8]]) -> i64 {
    let mut hasher = crc32fast::Hasher::new();
    numbers.iter().for_each(|number| hasher.update(&number.to_be_bytes()));
    texts.iter().for_each(|text| hasher.update(text));
    hasher.finalize().into()
}

pub(super) fn of_object(object: &Object) -> i64 {
    let Object { key, value, create_revision, mod_revision, version, lease } = object;
    checksum(&[*create_revision, *mod_revision, *version, *lease, key.len() as i64], &[key, value])
}

pub(super) fn of_lease(lease: &Lease) -> i64 {
    checksum(&[lease.id, lease.ttl, lease.expires], &[])
}

pub(super) fn of_head(head: Head) -> i64 {
    checksum(&[head.revision, head.compacted, head.loading.into()], &[b"head"])
}

/// The same error as SQLite gives for damage that it finds itself.
pub(super) fn corrupt(cause: String) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), Some(cause))
}

/// Gives the object the value in the row's column `at`, if the seal in the next column agrees or there is none yet.
pub(super) fn open(object: Object, payload: Option<&Row>, at: usize) -> Result<Object> {
    let fault = |object: &Object, what| corrupt(format!("the value of {} {what}", object.key.escape_ascii()));
    let Some((row, Ok(value))) = payload.map(|row| (row, row.get(at))) else {
        return Err(fault(&object, "is missing"));
    };
    let object = Object { value, ..object };
    match row.get::<_, Option<i64>>(at + 1) {
        Ok(seal) if seal.is_none_or(|seal| seal == of_object(&object)) => Ok(object),
        _ => Err(fault(&object, "does not match its checksum")),
    }
}

/// Whether `seals.sql` has been applied.
pub(super) fn has_columns(connection: &Connection) -> Result<bool> {
    connection.column_exists(None::<&str>, "payloads", "seal")
}

/// The statement that gives [`open`] its row.
pub(super) fn payload_query(has_columns: bool) -> &'static str {
    match has_columns {
        true => "SELECT value, seal FROM payloads WHERE id = ?",
        false => "SELECT value, NULL FROM payloads WHERE id = ?",
    }
}
