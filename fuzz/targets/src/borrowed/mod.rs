//! Parsers whose crates are too heavy to build here. Their own source files are compiled, beside the few names that
//! they expect of their crates.

#![expect(dead_code, unreachable_pub)]

pub(crate) mod app;
pub(crate) mod backup;
pub(crate) mod manifest;
pub(crate) mod prometheus;
