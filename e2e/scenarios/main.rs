//! Scenarios against a real cluster, one module for each behaviour. `cargo xtask e2e` runs them.
//!
//! A test's comment names the promise (docs/design/architecture.md) that it keeps, where there is one.

#[cfg(test)]
#[path = "../../meter/tests/dashboard/browser.rs"]
mod browser;
#[cfg(test)]
#[path = "../../lib/connectors/tests/connectors/gitea.rs"]
mod gitea;
#[cfg(test)]
#[path = "../../meter/tests/server/mod.rs"]
mod server;

/// The prefix by which the unit test run leaves these out.
#[cfg(test)]
mod scenario {
    /// These wait for the meter's minutes. Their names sort first, so they wait while the others work.
    mod a_while {
        mod appetite;
        mod budget;
        mod meter;
        mod meter_scraped;
        mod money;
        mod resize;
        pub(super) mod sizing;
        mod usage;
    }

    mod alice;
    mod all_services;
    mod api;
    mod audit;
    mod bad_input;
    mod binding;
    mod callers;
    mod canary;
    mod captcha;
    mod client;
    mod connectors;
    mod dashboard;
    mod deploy;
    mod enabling;
    mod fleet;
    mod floors;
    mod habits;
    mod helm;
    mod hiring;
    mod journal;
    mod lavka;
    mod logs;
    mod looking;
    mod mesh;
    mod museum;
    mod on_call;
    mod operators;
    mod platforms;
    mod plus;
    mod probation;
    mod probes;
    mod products;
    mod releases;
    mod reorganise;
    mod reorganise_volumes;
    mod review;
    mod rollbacks;
    mod search;
    mod sizing;
    mod storage;
    mod take;
    mod takeover;
    mod tank;
    mod taxi;
    mod tracker;
    mod velero;
    mod why;

    /// These disturb the installation. Their names sort last, so the others do not queue behind them.
    mod whole_cluster {
        mod argo_cd;
        mod backend;
        mod cert_manager;
        mod chart;
        mod confinement;
        mod cut_off;
        mod flux;
        mod glass;
        mod meter;
        mod nodes;
        mod outage;
        mod passports;
        mod platforms;
        mod restarts;
        mod scheduler;
        mod sizing;
        mod tutorial;
        mod uninstall;
    }
}
