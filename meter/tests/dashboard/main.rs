//! What users see of months of data in the embedded store: the page in headless Chromium, and the program `ya`.
//!
//! `ya` is the one that `cargo test` has built for the workspace. To run this alone, add one of its tests:
//! `cargo test --workspace --test dashboard --test offline`. With `YANETES_PICTURES=FOLDER`, each view is saved there.

#[cfg(test)]
#[path = "../server/mod.rs"]
mod server;

#[cfg(test)]
mod browser;
#[cfg(test)]
mod company;
#[cfg(test)]
#[allow(dead_code, reason = "a part of it is enough here")]
#[path = "../sources/history.rs"]
mod history;
#[cfg(test)]
mod outage;
#[cfg(test)]
mod page;
#[cfg(test)]
mod site;
#[cfg(test)]
mod ya;
