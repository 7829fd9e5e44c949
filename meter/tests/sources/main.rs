//! The source, the collector and backfill, against real VictoriaMetrics and Prometheus servers and a real store.
//!
//! The samples are synthetic: `history` writes them in the form of cAdvisor's and kube-state-metrics's.

#![cfg(test)]

#[path = "../server/mod.rs"]
mod server;

mod access;
mod backfill;
mod collector;
mod estate;
mod forgers;
mod history;
mod limits;
mod names;
mod pair;
mod reading;
mod traps;
