//! Every statement that the engine sends. None is put together at run time, so a parser can check these same files.

use ydb::Value;

#[derive(Clone, Copy)]
pub(crate) struct Statement(&'static str);

pub(crate) type Parameters = Vec<(&'static str, Value)>;

impl Statement {
    /// The folder is a path that [`crate::address`] has checked.
    pub(crate) fn within(self, folder: &str) -> String {
        format!("PRAGMA TablePathPrefix(\"{folder}\");\n{}", self.0)
    }
}

macro_rules! statements {
    ($($name:ident = $file:literal,)+) => {
        $(pub(crate) const $name: Statement = Statement(include_str!(concat!("../yql/", $file, ".yql")));)+
    };
}

statements! {
    BATCH = "batch",
    COMMIT = "commit",
    COUNT = "count",
    CREATE = "create",
    EVENTS = "events",
    EVENTS_SIZES = "events-sizes",
    FORMAT = "format",
    GET = "get",
    HEAD = "head",
    LEASE = "lease",
    LEASED = "leased",
    LEASES = "leases",
    OLDEST = "oldest",
    PREVIOUS = "previous",
    PRUNE = "prune",
    SCAN = "scan",
    SCAN_SIZES = "scan-sizes",
    SIZE = "size",
}
