//! Each service's `duties.rs` says how it is set up, what routes it has, how it converges and how it is undone.

pub(crate) mod budget;
pub(crate) mod captcha;
pub(crate) mod connectors;
pub(crate) mod hiring;
pub(crate) mod lavka;
pub(crate) mod meter;
pub(crate) mod museum;
pub(crate) mod plus;
pub(crate) mod search;
pub(crate) mod sizing;
pub(crate) mod taxi;
pub(crate) mod tracker;
