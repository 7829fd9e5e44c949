//! The file's format. A released migration is never edited: a change is a new one at the end.

use rusqlite::{Connection, TransactionBehavior};

use crate::store::{Error, Result};

pub(super) const MIGRATIONS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql")];

/// It is in no version, because a meter that does not know it can still use the file after a rollback.
pub(super) const RETENTION: &str =
    "CREATE TABLE IF NOT EXISTS retention (id INTEGER PRIMARY KEY, minute_days INTEGER, rollup_days INTEGER)";

/// "YMTR", in the place of SQLite's header that says whose file it is.
const APPLICATION: i64 = 0x594d_5452;

/// Zero for an empty file. Refuses a file that is another program's, or a newer meter's.
pub(super) fn version(connection: &Connection, migrations: &[&str]) -> Result<usize> {
    let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                  FROM pragma_application_id, pragma_user_version";
    let (application, version, tables): (i64, u32, i64) = connection.query_row(header, [], |row| row.try_into())?;
    match version as usize {
        _ if application != APPLICATION && tables > 0 => Err(Error::Failed("it is not a meter's store".into())),
        version if version > migrations.len() => Err(Error::newer_schema(version, migrations.len())),
        version => Ok(version),
    }
}

/// All of the way, or none of it.
pub(super) fn migrate(connection: &mut Connection, migrations: &[&str]) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for (version, migration) in (1_i64..).zip(migrations).skip(version(&transaction, migrations)?) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "application_id", APPLICATION)?;
        transaction.pragma_update(None, "user_version", version)?;
    }
    Ok(transaction.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_migration_keeps_the_data_and_a_failed_one_changes_nothing() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate(&mut connection, MIGRATIONS).unwrap();
        connection.execute("INSERT INTO watermarks VALUES ('east', 5)", []).unwrap();

        let later = [MIGRATIONS, &["ALTER TABLE watermarks ADD note DEFAULT 'none'"]].concat();
        migrate(&mut connection, &[later.as_slice(), &["nonsense"]].concat()).unwrap_err();
        assert_eq!(version(&connection, &later).unwrap(), MIGRATIONS.len());

        migrate(&mut connection, &later).unwrap();
        let row: (i64, String) =
            connection.query_row("SELECT time, note FROM watermarks", [], |row| row.try_into()).unwrap();
        assert_eq!(row, (5, "none".into()));
    }
}
