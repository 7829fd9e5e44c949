//! Scenarios against a real cluster, one module for each behaviour. `cargo xtask e2e` runs them.
//!
//! A test's comment names the promise (docs/architecture.md) that it keeps, where there is one.

/// The prefix by which the unit test run leaves these out.
mod scenario {
    mod audit;
    mod bad_input;
    mod client;
    mod enabling;
    mod hiring;
    mod museum;
    mod products;
    mod taxi;
    mod tracker;

    /// These disturb the installation. Their names sort last, so the others do not queue behind them.
    mod whole_cluster {
        mod chart;
        mod cut_off;
        mod outage;
        mod uninstall;
    }
}
