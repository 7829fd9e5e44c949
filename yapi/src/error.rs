//! Why a request fails. etcd's client knows an error by its text, so these are etcd's words and codes.

use tonic::{Code, Status};
use yapi_engine as engine;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("etcdserver: key is not provided")]
    EmptyKey,
    #[error("etcdserver: key not found")]
    KeyNotFound,
    #[error("etcdserver: value is provided")]
    ValueProvided,
    #[error("etcdserver: lease is provided")]
    LeaseProvided,
    #[error("etcdserver: too many operations in txn request")]
    TooManyOperations,
    #[error("etcdserver: duplicate key given in txn request")]
    DuplicateKey,
    #[error("etcdserver: invalid sort option")]
    InvalidSort,
    #[error("etcdserver: request is too large")]
    TooLarge,
    #[error("etcdserver: mvcc: required revision has been compacted")]
    Compacted,
    #[error("etcdserver: mvcc: required revision is a future revision")]
    FutureRevision,
    #[error("etcdserver: requested lease not found")]
    LeaseNotFound,
    #[error("etcdserver: lease already exists")]
    LeaseExists,
    #[error("etcdserver: too large lease TTL")]
    LeaseTooLong,
    #[error("etcdserver: mvcc: database space exceeded")]
    NoSpace,
    #[error("etcdserver: no leader")]
    NoLeader,
    #[error("etcdserver: server stopped")]
    Stopped,
    #[error("a restore or an import into this database has not finished. Run it again, or wait for it")]
    Loading,
    #[error("the database's revision has gone back. If it was replaced on purpose, restart yapi and the API servers")]
    Rewound,
    #[error(transparent)]
    Engine(#[from] engine::Error),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::EmptyKey
            | Error::KeyNotFound
            | Error::ValueProvided
            | Error::LeaseProvided
            | Error::TooManyOperations
            | Error::DuplicateKey
            | Error::InvalidSort
            | Error::TooLarge => Code::InvalidArgument,
            Error::Compacted | Error::FutureRevision | Error::LeaseTooLong => Code::OutOfRange,
            Error::LeaseNotFound => Code::NotFound,
            Error::LeaseExists => Code::FailedPrecondition,
            Error::NoLeader | Error::Stopped | Error::Loading | Error::Rewound => Code::Unavailable,
            Error::NoSpace => Code::ResourceExhausted,
            Error::Engine(engine::Error::Full(_)) => return Error::NoSpace.into(),
            Error::Engine(engine::Error::Undetermined(_)) => return Self::unavailable("etcdserver: request timed out"),
            Error::Engine(engine::Error::Conflict | engine::Error::Unavailable(_)) => Code::Unavailable,
            Error::Engine(engine::Error::Failed(_)) => Code::Internal,
        };
        Self::new(code, error.to_string())
    }
}
