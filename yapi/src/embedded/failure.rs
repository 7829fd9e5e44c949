//! What each of SQLite's errors means for the caller.

use rusqlite::{ErrorCode, ffi};
use yapi_engine::{Error, Result};

pub(super) fn closed() -> Error {
    Error::Unavailable("yapi is stopping".into())
}

pub(super) trait Classify<T> {
    /// For anything but `COMMIT`, so nothing has been written.
    fn classify(self) -> Result<T>;
}

impl<T> Classify<T> for rusqlite::Result<T> {
    fn classify(self) -> Result<T> {
        self.map_err(|error| before_commit(&error))
    }
}

fn before_commit(error: &rusqlite::Error) -> Error {
    let text = error.to_string();
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Error::Full(text),
        _ if error.sqlite_extended_error_code() == Some(ffi::SQLITE_IOERR_SHMSIZE) => Error::Full(text),
        Some(
            ErrorCode::DatabaseBusy
            | ErrorCode::DatabaseLocked
            | ErrorCode::FileLockingProtocolFailed
            | ErrorCode::SystemIoFailure
            | ErrorCode::CannotOpen
            | ErrorCode::OutOfMemory,
        ) => Error::Unavailable(text),
        Some(ErrorCode::DatabaseCorrupt) => Error::Failed(format!("the database is damaged: {text}")),
        _ => Error::Failed(text),
    }
}

/// A commit whose last frame is whole in the log is replayed after a crash, even if SQLite reported a failure. Only a
/// refused write shows that the frame is not there.
pub(super) fn in_commit(error: &rusqlite::Error) -> Error {
    match error.sqlite_extended_error_code() {
        Some(ffi::SQLITE_FULL | ffi::SQLITE_IOERR_WRITE) => before_commit(error),
        _ => Error::Undetermined(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(code: i32) -> rusqlite::Error {
        rusqlite::Error::SqliteFailure(ffi::Error::new(code), None)
    }

    #[test]
    fn a_commit_is_undetermined_once_its_frames_may_be_whole() {
        assert!(matches!(in_commit(&failure(ffi::SQLITE_FULL)), Error::Full(_)));
        assert!(matches!(in_commit(&failure(ffi::SQLITE_IOERR_WRITE)), Error::Unavailable(_)));
        for code in [ffi::SQLITE_IOERR_FSYNC, ffi::SQLITE_IOERR_SHMSIZE, ffi::SQLITE_NOMEM] {
            assert!(matches!(in_commit(&failure(code)), Error::Undetermined(_)));
            assert!(matches!(before_commit(&failure(code)), Error::Unavailable(_) | Error::Full(_)));
        }
    }
}
