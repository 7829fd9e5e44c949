//! The YDB engine: on a stand-in for YDB, and on a real server when one is named.

mod commits;
mod logs;
mod nodes;
mod opening;
mod outages;
mod stand_in;

use std::sync::Arc;

use clap::Parser;
use yapi_engine::{Engine, Error, Result};

use self::stand_in::StandIn;
use crate::contract::{Database, contract};

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    ydb: yapi_ydb::Options,
}

/// With discovery, which a stand-in without TLS has only if plain text is allowed.
fn open(connection_string: &str, flags: &[&str]) -> Result<Arc<dyn Engine>> {
    open_exactly(connection_string, &[flags, &["--ydb-plaintext"]].concat())
}

fn open_exactly(connection_string: &str, flags: &[&str]) -> Result<Arc<dyn Engine>> {
    let words = [&["yapi", "--ydb", connection_string], flags].concat();
    Flags::try_parse_from(words).map_err(|error| Error::Failed(error.to_string()))?.ydb.open()
}

/// The text of an [`Error::Failed`].
#[track_caller]
fn refusal<T>(outcome: Result<T>) -> String {
    match outcome.err() {
        Some(Error::Failed(text)) => text,
        other => panic!("{other:?}"),
    }
}

/// For the tests that wait until the engine gives up.
const IMPATIENT: &[&str] = &["--ydb-timeout-seconds", "3"];

impl Database for StandIn {
    fn open(&self) -> Arc<dyn Engine> {
        open(&self.url(), &["--ydb-timeout-seconds", "60"]).unwrap()
    }
}

mod on_the_stand_in {
    super::contract!(Box::new(super::StandIn::start()));

    #[test]
    #[ignore = "it takes minutes, and CI runs the same on the embedded engine"]
    fn conformance() {
        let (ydb, mut cargo) = (super::StandIn::start(), std::process::Command::new("cargo"));
        // With the test's own variables, cargo would build much again.
        let inherited = std::env::vars()
            .filter(|(name, _)| !name.starts_with("CARGO_PKG_") && !name.starts_with("CARGO_MANIFEST_"));
        cargo.env_clear().envs(inherited).args(["xtask", "conformance", "--ydb", &ydb.url(), "--", "--ydb-plaintext"]);
        assert!(cargo.status().unwrap().success());
    }
}

mod on_a_real_server {
    use super::*;

    /// A new folder, which is left behind.
    struct Folder(String);

    impl Folder {
        fn new() -> Self {
            Self(format!("yapi-tests/{:016x}", fastrand::u64(..)))
        }
    }

    impl Database for Folder {
        fn open(&self) -> Arc<dyn Engine> {
            let server = std::env::var("YDB_CONNECTION_STRING").expect("YDB_CONNECTION_STRING names a server");
            open(&server, &["--ydb-folder", &self.0, "--ydb-timeout-seconds", "60"]).unwrap()
        }
    }

    contract!(
        #[ignore = "needs a YDB server in YDB_CONNECTION_STRING"]
        Box::new(Folder::new())
    );

    #[test]
    #[ignore = "needs a YDB server in YDB_CONNECTION_STRING"]
    fn first_opens_may_race() {
        opening::race(&Folder::new());
    }
}
