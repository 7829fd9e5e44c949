//! The engines: the contract that both keep, and what is particular to each.

#![allow(clippy::unwrap_used)]

mod contract;
mod embedded;
#[path = "../server/mod.rs"]
mod server;
mod ydb;
