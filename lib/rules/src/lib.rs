//! Every decision of Яnetes, as pure functions: no client, no clock, no I/O. Internal to the project.
//!
//! ```text
//! a request and a view of its namespace -> admission::decide -> patches, a refusal, warnings, effects
//! a pod and its policy                  -> hiring::Candidate  -> what to do next, and the conditions to write
//! a namespace's demand                  -> taxi::Settings     -> its quota
//! a ledger and a pod or a request       -> plus::Ledger       -> the ledger to write
//! pods or nodes, and the model          -> search, scheduler  -> their ranks
//! ```
//!
//! Callers pass the time in and carry the answer out. `superapp` and `ya check` ask the same functions.

pub mod admission;
pub mod captcha;
pub mod cel;
pub mod duration;
mod exemption;
pub mod helper;
pub mod hiring;
pub mod installation;
pub mod lavka;
pub mod moment;
mod museum;
pub mod node;
pub mod object;
pub mod plus;
pub mod pod;
pub mod policy;
pub mod product;
pub mod quantity;
pub mod release;
pub mod scheduler;
pub mod search;
pub mod sizing;
pub mod taxi;
pub mod text;
pub mod tracker;

#[cfg(test)]
mod fixtures;
