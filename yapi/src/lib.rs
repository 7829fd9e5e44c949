//! `yapi` serves the etcd v3 API to a stock kube-apiserver. Internal to the project.
//!
//! ```text
//! grpc ─► store ─► the writer's batch ─► engine ◄─ other replicas
//!   │       └────► a snapshot ◄───────────┤
//!   └───► watch ◄─ the cache ◄─ events ◄──┘
//! ```
//!
//! The engine holds all state. Nothing that a replica keeps in memory decides an answer to a read or a write.

pub mod credentials;
pub mod embedded;
mod error;
mod grpc;
mod metrics;
mod options;
mod run;
mod store;
pub mod transfer;
mod watch;

pub use self::options::{Database, Serve};
