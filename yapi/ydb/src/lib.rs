//! `yapi`'s YDB engine. Internal to the project.
//!
//! A view is one YDB transaction, whose first statement reads the head. A commit is one more statement, which writes
//! the head and so aborts every other transaction that has read it. The statements are the files in `yql/`.
//!
//! options -> connection -> transaction -> snapshot -> view, commit

mod address;
mod changes;
mod commit;
mod connection;
mod credentials;
mod database;
mod discovery;
mod engine;
mod failure;
mod options;
mod rows;
mod schema;
mod snapshot;
mod statements;
mod transaction;
mod view;

pub use self::options::Options;
