//! Both stores against one model of their contract, and each against what can go wrong with it.

#![allow(clippy::unwrap_used, reason = "these are all tests")]

mod connection;
mod contract;
mod files;
mod history;
mod kills;
mod model;
mod program;
mod released;
mod retention;
mod schema;
#[path = "../server/mod.rs"]
mod server;
mod subject;
