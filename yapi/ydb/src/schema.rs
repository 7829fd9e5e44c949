//! Creates the tables on first use. The head is written last, so where it is found, all else is there.

use std::time::Duration;

use yapi_engine::{Batch, Head};

use crate::changes::{Changes, Ticket};
use crate::database::Database;
use crate::failure::{Failure, Kind, Outcome};
use crate::statements::{COMMIT, CREATE, FORMAT};
use crate::transaction::{Mode, Transaction};

pub(crate) const FORMAT_VERSION: i64 = 1;
/// Creating a table takes far longer than any other statement.
const CREATION: Duration = Duration::from_secs(60);

/// Several processes may do this at once, and one may take over from another that died.
pub(crate) fn prepare(database: &Database) -> Outcome<()> {
    match database.retry(|| has_head(&mut Transaction::new(database, Mode::Read)?)) {
        Ok(true) => return Ok(()),
        Err(failure) if failure.kind != Kind::NoTable => return Err(failure),
        _ => {}
    }
    database.retry(|| {
        let text = CREATE.within(&database.address.folder);
        let create = |mut queries: ydb::QueryClient| async move { Ok(queries.exec(text).await?) };
        database.connection()?.run(CREATION.max(database.timeout), create)
    })?;
    database.retry(|| {
        let mut transaction = Transaction::new(database, Mode::Write)?;
        if has_head(&mut transaction)? {
            return Ok(());
        }
        transaction.commit(COMMIT, Changes::of(&Batch::new(Head::NEW)).parameters(None, Ticket { serial: 0, id: 0 })?)
    })
}

fn has_head(transaction: &mut Transaction<'_>) -> Outcome<bool> {
    let Some(mut row) = transaction.read(FORMAT, Vec::new())?.rows.pop() else { return Ok(false) };
    check_format(row.number("format_version")?).map(|()| true)
}

pub(crate) fn check_format(version: i64) -> Outcome<()> {
    if version == FORMAT_VERSION {
        return Ok(());
    }
    Err(Failure::refused(format!("the tables have format {version}, and this yapi knows only {FORMAT_VERSION}")))
}
