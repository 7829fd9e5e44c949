//! The command line, and the commands that concern every service.

pub mod check;
pub(crate) mod cli;
pub mod dashboard;
pub mod doctor;
pub mod enable;
pub mod except;
pub mod fleet;
mod forecast;
pub mod glass;
mod lookahead;
pub mod nih;
pub mod provenance;
pub mod status;
pub mod uninstall;
pub mod why;
