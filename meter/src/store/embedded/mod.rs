//! The default store: one SQLite file. A write is one transaction, and each question reads a snapshot of its own.

mod profiles;
mod read;
mod schema;
mod write;

use std::fmt::Display;
use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use api::meter::{Profile, Step};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Transaction, TransactionBehavior};

use self::schema::{MIGRATIONS, RETENTION};
use super::coverage::{Day, Gathering};
use super::plan::{self, Table};
use super::{Coverage, Error, Group, Query, Result, Retention, Selection, Store, Terms, batch, retention};
use crate::row::Batch;
use crate::time::{DAY, Minute, Period};

/// The store's file in its folder.
pub const FILE: &str = "meter.db";

/// How long a write waits for that of another process, such as a backfill.
const PATIENCE: Duration = Duration::from_secs(120);
/// Expiry deletes about this many minute rows at a time, and lets writes in between.
const EXPIRY_ROWS: i64 = 100_000;

pub struct Embedded {
    file: PathBuf,
    retention: Retention,
    reads_rollups: bool,
    writer: Mutex<Connection>,
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Failed(format!("SQLite: {error}"))
    }
}

fn failed(error: impl Display) -> Error {
    Error::Failed(error.to_string())
}

impl Embedded {
    /// Creates the folder and the file where they are missing, and migrates an older schema.
    pub fn open(folder: &Path, retention: Retention) -> Result<Self> {
        let (retention, file) = (retention.checked()?, folder.join(FILE));
        let open = || -> Result<Connection> {
            // Other users of the machine would read in the file what the meter does not tell them.
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
            let mut writer = connect(&file, OpenFlags::SQLITE_OPEN_CREATE)?;
            // Before anything is changed in a file that we may not understand.
            let version = schema::version(&writer, MIGRATIONS)?;
            writer.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                 PRAGMA journal_size_limit = 67108864; PRAGMA cache_size = -16384",
            )?;
            // A large report sorts on disk, and a container may have no other place to write.
            writer.pragma_update(None, "temp_store_directory", folder.to_string_lossy())?;
            if version < MIGRATIONS.len() {
                schema::migrate(&mut writer, MIGRATIONS)?;
            }
            writer.execute_batch(RETENTION)?;
            Ok(writer)
        };
        let writer = open().map_err(|error| failed(format!("cannot open {}: {error}", file.display())))?;
        let store = Self { file, retention, reads_rollups: true, writer: Mutex::new(writer) };
        retention::settle(&store, Minute::now())?;
        Ok(store)
    }

    /// Answers from minute rows alone: the baseline that rollups are checked and timed against.
    pub fn without_rollups(self) -> Self {
        Self { reads_rollups: false, ..self }
    }

    /// Copies the store as it is at one instant, while others write to it. The copy appears only once it is whole.
    pub fn backup(folder: &Path, to: &Path) -> Result<()> {
        let file = folder.join(FILE);
        if to.symlink_metadata().is_ok() {
            return Err(Error::Refused(format!("{} exists; give the backup a new name", to.display())));
        }
        let partial = to.with_added_extension(format!("{}.partial", std::process::id()));
        let copy = || -> Result<()> {
            fs::metadata(&file).map_err(failed)?;
            let connection = connect(&file, OpenFlags::empty())?;
            schema::version(&connection, MIGRATIONS)?;
            let copy = File::create(&partial).map_err(failed)?;
            // A relative name that starts with `file:` would be read as a URI.
            connection.execute("VACUUM INTO ?", [std::path::absolute(&partial).map_err(failed)?.to_string_lossy()])?;
            copy.sync_all().and_then(|()| fs::rename(&partial, to)).map_err(failed)
        };
        copy().map_err(|error| {
            let _ = fs::remove_file(&partial);
            failed(format!("cannot copy {} to {}: {error}", file.display(), to.display()))
        })
    }

    /// A connection that sees the store as it was at its first read. Its temporary tables end with it.
    fn snapshot(&self) -> Result<Connection> {
        let connection = connect(&self.file, OpenFlags::empty())?;
        connection.execute_batch("BEGIN")?;
        Ok(connection)
    }

    fn change<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let outcome = change(&transaction)?;
        transaction.commit()?;
        Ok(outcome)
    }
}

fn connect(file: &Path, flags: OpenFlags) -> Result<Connection> {
    // SQLite would take it for a new database, and delete the log. The file gets its header before the log is begun.
    let has_bytes = |file: &Path| fs::metadata(file).is_ok_and(|file| file.len() > 0);
    if has_bytes(&file.with_extension("db-wal")) && !has_bytes(file) {
        return Err(failed(
            "it is missing or empty beside its log; restore a backup, or move the log away to start anew",
        ));
    }
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(file, flags)?;
    connection.busy_timeout(PATIENCE)?;
    Ok(connection)
}

fn horizon(connection: &Connection) -> Result<Minute> {
    Ok(Minute(connection.query_row("SELECT time FROM horizon", [], |row| row.get(0))?))
}

impl Store for Embedded {
    fn write(&self, batch: &Batch) -> Result<()> {
        let checked = batch::check(batch)?;
        self.change(|transaction| write::batch(transaction, batch, &checked))
    }

    fn watermark(&self, cluster: &str) -> Result<Option<Minute>> {
        let select = "SELECT time FROM watermarks WHERE cluster = ?";
        Ok(self.snapshot()?.query_row(select, [cluster], |row| row.get(0)).optional()?.map(Minute))
    }

    fn set_watermark(&self, cluster: &str, watermark: Minute) -> Result<()> {
        self.writer.lock().execute("REPLACE INTO watermarks VALUES (?, ?)", (cluster, watermark.0))?;
        Ok(())
    }

    fn answerable(&self, query: &Query) -> Result<Period> {
        plan::answerable(query, horizon(&self.snapshot()?)?)
    }

    fn totals(&self, query: &Query, visit: &mut dyn FnMut(Group)) -> Result<()> {
        let snapshot = self.snapshot()?;
        let horizon = horizon(&snapshot)?;
        let spans = if self.reads_rollups { plan::spans(query, horizon, &[]) } else { plan::raw_spans(query, horizon) };
        read::totals(&snapshot, query, &spans?, visit)
    }

    fn coverage(&self, period: Period) -> Result<Vec<Coverage>> {
        let snapshot = self.snapshot()?;
        let mut days = snapshot.prepare(
            "SELECT cluster, runs
             FROM (SELECT cluster, min(time) AS first, max(time) AS last FROM days GROUP BY cluster)
             CROSS JOIN days USING (cluster)
             WHERE time >= ? AND time < ? OR time IN (first, last) ORDER BY cluster, time",
        )?;
        let mut gathering = Gathering::new(period);
        let mut rows = days.query((period.within(plan::ALL_TIME).from.floor(Step::Day).0, period.to.0))?;
        while let Some(row) = rows.next()? {
            let (cluster, runs): (String, String) = row.try_into()?;
            gathering.add(&cluster, Day::parse(&runs)?);
        }
        Ok(gathering.finish())
    }

    fn profiles(&self, selection: &Selection, visit: &mut dyn FnMut(Profile)) -> Result<()> {
        let snapshot = self.snapshot()?;
        let kept = Period { from: horizon(&snapshot)?, ..plan::ALL_TIME };
        profiles::visit(&snapshot, selection, selection.period.within(kept), visit)
    }

    fn terms(&self) -> Result<Terms> {
        let (snapshot, select) = (self.snapshot()?, "SELECT minute_days, rollup_days FROM retention");
        let read = |row: &rusqlite::Row| Ok(Retention { minute_days: row.get(0)?, rollup_days: row.get(1)? });
        let recorded = snapshot.query_row(select, [], read).optional()?;
        Ok(Terms { configured: self.retention, recorded, horizon: horizon(&snapshot)? })
    }

    fn record(&self, Retention { minute_days, rollup_days }: Retention) -> Result<()> {
        self.writer.lock().execute("REPLACE INTO retention VALUES (1, ?, ?)", (minute_days, rollup_days))?;
        Ok(())
    }

    fn close(&self) -> Result<()> {
        Ok(self.writer.lock().execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?)
    }

    fn expire(&self, now: Minute) -> Result<()> {
        let retention = self.terms()?.in_force();
        let (minutes_from, rollups_from) = (retention.minutes_from(now).0, retention.rollups_from(now).0);
        // From here on nothing reads or replaces the rows before it, so they can go at leisure.
        self.writer.lock().execute("UPDATE horizon SET time = ?1 WHERE time < ?1", [minutes_from])?;
        for table in Table::BY_MINUTE.map(Table::name) {
            let last = format!("SELECT time FROM {table} WHERE time < ?1 ORDER BY time LIMIT 1 OFFSET ?2");
            let delete = format!("DELETE FROM {table} WHERE time <= ifnull(({last}), ?1 - 1)");
            while self.change(|transaction| Ok(transaction.execute(&delete, (minutes_from, EXPIRY_ROWS))?))? > 0 {}
        }
        while self.change(|transaction| expire_oldest_day(transaction, rollups_from))? {}
        Ok(())
    }
}

/// Whether there was one before the given time.
fn expire_oldest_day(transaction: &Transaction, before: i64) -> Result<bool> {
    let oldest = transaction.query_row("SELECT min(time) FROM days WHERE time < ?", [before], |row| row.get(0))?;
    let Some::<i64>(day) = oldest else { return Ok(false) };
    for table in Table::LASTING.map(Table::name).into_iter().chain(["days"]) {
        transaction.execute(&format!("DELETE FROM {table} WHERE time < ?"), [day + DAY])?;
    }
    transaction.execute("DELETE FROM series WHERE last_day <= ?", [day])?;
    transaction.execute("DELETE FROM services WHERE id NOT IN (SELECT service FROM series)", [])?;
    Ok(true)
}
