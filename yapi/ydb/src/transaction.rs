//! One YDB transaction, for a caller that blocks.
//!
//! The SDK lends a transaction only to a callback. So a task waits in that callback, and runs the statements that it is
//! sent. When the task is stopped, the SDK rolls back.

use std::sync::{Arc, mpsc};

use futures::future::BoxFuture;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use ydb::{ResultSet, RetryTxAttempt, TxMode, YdbResultWithCustomerErr};

use crate::connection::{Connection, Task, wait};
use crate::database::Database;
use crate::failure::{Failure, Outcome};
use crate::rows::Row;
use crate::statements::{Parameters, Statement};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Read,
    Write,
}

pub(crate) struct Answer {
    pub(crate) rows: Vec<Row>,
    /// YDB left out some rows, but not all.
    pub(crate) is_truncated: bool,
}

pub(crate) struct Transaction<'a> {
    pub(crate) database: &'a Database,
    /// After an error the SDK might begin a new transaction in this one's place, so nothing more is sent.
    task: Outcome<Task>,
    requests: UnboundedSender<Request>,
    connection: Arc<Connection>,
}

struct Request {
    text: String,
    parameters: Parameters,
    commits: bool,
    reply: mpsc::Sender<Outcome<ResultSet>>,
}

impl<'a> Transaction<'a> {
    /// YDB hears of it with its first statement.
    pub(crate) fn new(database: &'a Database, mode: Mode) -> Outcome<Self> {
        let connection = database.connection()?;
        let (requests, received) = unbounded_channel();
        let mode = if mode == Mode::Read { TxMode::SnapshotReadOnly } else { TxMode::SerializableReadWrite };
        let task =
            connection.spawn(|queries| async move { drop(queries.retry_tx(Runner(received)).with_mode(mode).await) });
        Ok(Self { database, task: Ok(task), requests, connection })
    }

    pub(crate) fn read(&mut self, statement: Statement, parameters: Parameters) -> Outcome<Answer> {
        self.read_within(&self.database.address.folder, statement, parameters)
    }

    pub(crate) fn read_within(
        &mut self,
        folder: &str,
        statement: Statement,
        parameters: Parameters,
    ) -> Outcome<Answer> {
        let set = self.send(statement.within(folder), parameters, false)?;
        let (is_truncated, rows) = (set.is_truncated(), set.rows().map(Row::from).collect::<Vec<_>>());
        if is_truncated && rows.is_empty() {
            return Err(Failure::away("YDB left out every row of an answer"));
        }
        Ok(Answer { rows, is_truncated })
    }

    /// Runs a last statement and commits, in one round trip.
    pub(crate) fn commit(mut self, statement: Statement, parameters: Parameters) -> Outcome<()> {
        self.send(statement.within(&self.database.address.folder), parameters, true).map(drop)
    }

    fn send(&mut self, text: String, parameters: Parameters, commits: bool) -> Outcome<ResultSet> {
        if let Err(earlier) = &self.task {
            return Err(Failure { may_land: false, ..earlier.clone() });
        }
        let (reply, answer) = mpsc::channel();
        // If the task has gone, `wait` says so.
        drop(self.requests.send(Request { text, parameters, commits, reply }));
        wait(&answer, self.database.timeout).inspect_err(|failure| {
            self.connection.note(failure);
            self.task = Err(failure.clone());
        })
    }
}

struct Runner(UnboundedReceiver<Request>);

impl RetryTxAttempt<()> for Runner {
    fn attempt<'a>(&'a mut self, transaction: &'a mut ydb::Transaction) -> BoxFuture<'a, YdbResultWithCustomerErr<()>> {
        Box::pin(async move {
            while let Some(Request { text, parameters, commits, reply }) = self.0.recv().await {
                let parameters = parameters.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
                // Unlike the SDK's streams, this reads every part of the reply, and the last holds the commit's status.
                let set = transaction.query_result_set(text).params(parameters).with_commit(commits).await;
                drop(reply.send(set.map_err(Failure::from)));
            }
            // Returning would commit.
            std::future::pending().await
        })
    }
}
