//! Creates a store, or proves that it is whole. A store that is refused is left as it was.

use std::path::Path;

use rusqlite::{Connection, ErrorCode};
use yapi_engine::{Error, Result};

use super::audit::{self, Standing};
use super::connection::connect;
use super::failure::Classify;
use super::folder::{Folder, unusable};
use super::mark::{Mark, Progress};
use super::remains;
use super::seal::corrupt;

const APPLICATION: i32 = i32::from_be_bytes(*b"yapi");
const FORMAT: i32 = 1;

pub(super) fn open(folder: &Folder, cache_kib: i64) -> Result<(Connection, Mark)> {
    let in_mark = |error| unusable(&folder.mark(), &error);
    let turn = folder.turn()?;
    if let Some(cause) = remains::lost_database(folder) {
        return Err(folder.damaged(&cause));
    } else if !folder.database().exists() {
        folder.create(&folder.database(), create)?;
    }
    let mark = Mark::open(&folder.mark()).map_err(in_mark)?;
    // Others write only once there is a mark, and need not wait while all is read.
    let _turn = mark.is_none().then_some(turn);
    let noted = match &mark {
        Some(mark) => Some(mark.read().map_err(in_mark)?.ok_or_else(|| folder.damaged("yapi.mark is unreadable"))?),
        None => remains::lost_frames(folder).map_or(Ok(None), |cause| Err(folder.damaged(&cause)))?,
    };

    let connection = identify(folder, cache_kib, noted.is_some())?;
    let unsealed = check(folder, &connection, noted).map_err(|error| judge(folder, error))?;
    let mode: String = connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0)).classify()?;
    if mode != "wal" {
        let file = folder.database();
        return Err(Error::Failed(format!("{} cannot have a write-ahead log: use a local disk", file.display())));
    }
    audit::seal_the_rest(&connection, &unsealed).classify()?;

    let progress = Standing::read(&connection).classify()?.progress;
    // A killed process may have left a commit that it had not synced, which readers are about to see.
    folder.sync()?;
    if mark.is_none() {
        folder.create(&folder.mark(), |file| std::fs::write(file, progress.bytes()).map_err(in_mark))?;
    }
    let mark = Mark::open(&folder.mark()).map_err(in_mark)?.ok_or_else(|| folder.damaged("yapi.mark is missing"))?;
    mark.raise(progress).map_err(in_mark)?;
    Ok((connection, mark))
}

fn create(file: &Path) -> Result<()> {
    let (schema, connection) = (include_str!("schema.sql"), Connection::open(file).classify()?);
    let marks = format!("PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT}");
    let unsynced = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF";
    connection.execute_batch(&format!("{unsynced}; BEGIN; {schema} {marks}; COMMIT")).classify()
}

fn identify(folder: &Folder, cache_kib: i64, is_marked: bool) -> Result<Connection> {
    let file = folder.database();
    let foreign = || match is_marked {
        true => folder.damaged("the start of yapi.db has been overwritten"),
        false => Error::Failed(format!("{} is not a yapi database, or its start is damaged", file.display())),
    };
    let marks = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    let found = connect(&file, cache_kib)
        .and_then(|connection| Ok((connection.query_row(marks, [], |row| row.try_into())?, connection)));
    match found {
        Ok(((APPLICATION, FORMAT, _), connection)) => Ok(connection),
        Ok(((APPLICATION, format, _), _)) => Err(Error::Failed(format!(
            "{} has format {format}, and this yapi reads format {FORMAT}: use a later yapi",
            file.display()
        ))),
        Ok(((0, 0, 0_i64), _)) => Err(folder.damaged("yapi.db has no tables, and no yapi.db-wal supplies them")),
        Ok(_) => Err(foreign()),
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => Err(foreign()),
        Err(error) => Err(judge(folder, error)),
    }
}

/// The mark was read before this snapshot is taken, so no other process's commit can put it ahead.
fn check(folder: &Folder, connection: &Connection, noted: Option<Progress>) -> rusqlite::Result<Vec<[i64; 2]>> {
    let _snapshot = connection.unchecked_transaction()?;
    let standing = Standing::read(connection)?;
    let found = standing.progress;
    match noted {
        Some(noted) if noted.commits > found.commits => {
            let culprit = match folder.log().metadata().is_ok_and(|log| log.len() > 0) {
                true => "yapi.db-wal has been cut short or overwritten",
                false => "yapi.db-wal has been deleted or emptied",
            };
            Err(corrupt(format!(
                "its last {} commits are missing: it had reached revision {}, and ends at {}. {culprit}, or yapi.db is \
                 an older copy",
                noted.commits - found.commits,
                noted.revision,
                found.revision
            )))
        }
        None if standing.is_open => Err(corrupt(
            "yapi.mark is missing, and yapi.db is not from a clean stop, so it may lack the latest commits".into(),
        )),
        _ => audit::check(connection, &standing),
    }
}

/// Reading a sound database fails only for causes that pass.
fn judge(folder: &Folder, error: rusqlite::Error) -> Error {
    let cause = error.to_string();
    match Err::<(), _>(error).classify() {
        Err(passing @ (Error::Unavailable(_) | Error::Full(_))) => passing,
        _ => folder.damaged(&cause),
    }
}
