//! What YDB's errors mean: whether trying again can help, and whether a commit may have landed.

use yapi_engine::Error;
use ydb::{YdbError, YdbIssue, YdbStatusError};

use crate::address::Address;

/// The codes of YDB's issues.
const KEY_EXISTS: u32 = 2012;
const QUOTA_EXCEEDED: u32 = 2033;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// The transaction or its session is gone, and a new one may succeed at once.
    Interrupted,
    /// A table is busy, as while a partition splits, or the node takes no more sessions, as while it stops.
    Overloaded,
    Away,
    /// Our token is no good. A new one may be.
    Unauthenticated,
    Full,
    /// A table is missing, or we may not see it.
    NoTable,
    Refused,
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) kind: Kind,
    pub(crate) text: String,
    /// If the statement was a commit, it may have landed, or may still land.
    pub(crate) may_land: bool,
}

pub(crate) type Outcome<T> = Result<T, Failure>;

impl Failure {
    pub(crate) fn away(text: impl Into<String>) -> Self {
        Self { kind: Kind::Away, text: text.into(), may_land: true }
    }

    /// By yapi itself.
    pub(crate) fn refused(text: impl Into<String>) -> Self {
        Self { kind: Kind::Refused, text: text.into(), may_land: false }
    }

    /// Only a status that YDB gives before it commits is trusted. Doubting another costs two round trips.
    pub(crate) fn answered(name: &str, issues: &[(u32, &str)]) -> Self {
        let has = |wanted| issues.iter().any(|(code, _)| *code == wanted);
        let is_full = has(QUOTA_EXCEEDED) || issues.iter().any(|(_, message)| message.contains("out of disk space"));
        let (kind, may_land) = match name {
            "UNDETERMINED" => (Kind::Away, true),
            _ if is_full => (Kind::Full, false),
            "ABORTED" => (Kind::Interrupted, false),
            "OVERLOADED" => (Kind::Overloaded, false),
            "SCHEME_ERROR" => (Kind::NoTable, false),
            "BAD_REQUEST" | "UNAUTHORIZED" => (Kind::Refused, false),
            "BAD_SESSION" | "SESSION_EXPIRED" | "SESSION_BUSY" | "NOT_FOUND" => (Kind::Interrupted, true),
            "PRECONDITION_FAILED" if has(KEY_EXISTS) => (Kind::Interrupted, true),
            "PRECONDITION_FAILED" | "GENERIC_ERROR" | "ALREADY_EXISTS" | "UNSUPPORTED" => (Kind::Refused, true),
            _ => (Kind::Away, true),
        };
        let details: String = issues.iter().take(8).flat_map(|(_, message)| [": ", message.trim()]).collect();
        Self { kind, text: format!("YDB answered {name}{details}"), may_land }
    }

    pub(crate) fn is_passing(&self) -> bool {
        matches!(self.kind, Kind::Interrupted | Kind::Overloaded | Kind::Away)
    }

    pub(crate) fn at(self, address: &Address) -> Self {
        Self { text: format!("cannot open {}{}: {}", address.named.endpoint, address.folder, self.text), ..self }
    }

    /// For a caller that can do its transaction again.
    pub(crate) fn to_writer(&self) -> Error {
        if self.kind == Kind::Interrupted { Error::Conflict } else { self.clone().into() }
    }
}

impl From<Failure> for Error {
    fn from(Failure { kind, text, .. }: Failure) -> Self {
        match kind {
            Kind::Interrupted | Kind::Overloaded | Kind::Away => Self::Unavailable(text),
            Kind::Full => Self::Full(text),
            Kind::Unauthenticated | Kind::NoTable | Kind::Refused => Self::Failed(text),
        }
    }
}

impl From<YdbError> for Failure {
    fn from(error: YdbError) -> Self {
        match error {
            YdbError::YdbStatusError(status) => of_status(&status),
            YdbError::TransportGRPCStatus(status) => of_grpc(&format!("{:?}", status.code()), status.message()),
            // The SDK keeps no more of the cause than this.
            YdbError::Custom(text) if text == "transport error" => Self::away(
                "no connection to YDB: check its address, and with grpcs:// its certificate and --ydb-ca-file",
            ),
            YdbError::Custom(text) | YdbError::Transport(text) => Self::away(format!("no answer from YDB: {text}")),
            other => Self::away(format!("no answer from YDB: {other}")),
        }
    }
}

fn of_status(status: &YdbStatusError) -> Failure {
    let mut issues = Vec::new();
    flatten(&status.issues, &mut issues);
    Failure::answered(status.operation_status().map_or("an unknown status", |code| code.as_str_name()), &issues)
}

fn flatten<'a>(issues: &'a [YdbIssue], all: &mut Vec<(u32, &'a str)>) {
    for issue in issues {
        all.push((issue.issue_code, &issue.message));
        flatten(&issue.issues, all);
    }
}

fn of_grpc(code: &str, message: &str) -> Failure {
    let (kind, may_land, what) = match code {
        "Unauthenticated" => (Kind::Unauthenticated, false, "YDB refused the credentials"),
        // Once a renewal has failed, the SDK says this for ever.
        _ if message.contains("failed to acquire access token") => (Kind::Unauthenticated, true, "no token for YDB"),
        "ResourceExhausted" => (Kind::Overloaded, true, "YDB is overloaded"),
        "PermissionDenied" => (Kind::Refused, false, "YDB denied access"),
        "Unimplemented" => (Kind::Refused, false, "the server does not have YDB's query service"),
        _ => (Kind::Away, true, "no answer from YDB"),
    };
    Failure { kind, text: format!("{what}: {code}: {message}"), may_land }
}
