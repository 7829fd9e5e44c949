//! The Яnetes command-line client. Its Rust interface is internal to the project; its commands and JSON are public.
//!
//! ```text
//! Cli -> a command, with the user's own rights -> a typed report -> text, JSON or YAML
//! ```
//!
//! A command that changes something returns once the change is in force.

mod app;
mod cli;
pub mod cluster;
pub mod commands;
pub mod connection;
mod contexts;
mod discovery;
pub mod enforcement;
mod error;
mod forecast;
mod hold;
mod lookahead;
pub mod manifest;
mod meter;
pub mod output;
mod ownership;
mod passport;
mod policy;
pub mod rollout;
mod setting;
mod superapp;
mod wait;

pub use cli::Cli;
pub use error::{Error, Result};
