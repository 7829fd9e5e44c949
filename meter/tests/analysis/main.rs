//! Anomalies, forecasts and budgets, on synthetic histories in the real embedded store.
//!
//! `ANALYSIS_SEEDS=100..120` runs other seeds, and `--nocapture` prints the counts that docs/services/anomalies.md gives.

#[cfg(test)]
mod anomalies;
#[cfg(test)]
mod budgets;
#[cfg(test)]
mod cost;
#[cfg(test)]
mod fleet;
#[cfg(test)]
mod forecast;
#[cfg(test)]
mod history;
