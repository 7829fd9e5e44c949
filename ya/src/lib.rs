//! The Яnetes command-line client. Its Rust interface is internal to the project; its commands and JSON are public.
//!
//! ```text
//! Cli -> a command, with the user's own rights -> a typed report -> text, JSON or YAML
//! ```
//!
//! A command that changes something returns once the change is in force. `wiring` uses `services`, which use the rest, and
//! that names no service.

pub mod cluster;
pub mod connection;
mod contexts;
mod discovery;
pub mod distribution;
pub mod enforcement;
mod error;
pub mod finding;
mod fleet;
mod interruptions;
mod json;
pub mod manifest;
mod merge;
pub mod output;
mod passport;
mod policy;
pub mod rollout;
pub mod services;
mod setting;
mod spreadsheet;
mod superapp;
pub mod switch;
mod tenants;
mod validity;
mod wait;
mod warnings;
pub mod wiring;
mod yandex_cloud;

pub use error::{Error, Result};
pub use wiring::cli::Cli;
