//! One module for each group of commands. Each command takes its arguments and a cluster, and returns a report.

pub mod apply;
pub mod check;
pub mod delete;
pub mod doctor;
pub mod enable;
pub mod hiring;
pub mod product;
pub mod status;
pub mod taxi;
pub mod tracker;
pub mod uninstall;
pub mod why;
