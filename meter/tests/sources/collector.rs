//! Following sources that go away and come back.

use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use api::meter::SourceState;
use meter::source::collector::follow;
use meter::source::health::Health;
use meter::source::prometheus::Prometheus;
use meter::store::Store;
use meter::time::Period;
use serde_json::json;

use crate::history::{History, Life};
use crate::reading::{assert_near, on_both, open, prometheus, source, source_with, totals, victoria};

#[track_caller]
pub(crate) fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Stops the collector when a test fails, too.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn following(source: &Prometheus, cluster: &str, store: &dyn Store, watch: impl FnOnce(&Health)) {
    let (health, stop) = (Health::new("prod", cluster, "prometheus"), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let _stop = Stop(&stop);
        scope.spawn(|| follow(source, store, &health, &stop));
        watch(&health);
    });
}

#[track_caller]
fn await_state(health: &Health, state: SourceState, cause: &str) {
    eventually(&format!("it is {state:?}: {cause}"), || {
        let health = health.get();
        health.state == state && health.cause.unwrap_or_default().contains(cause)
    });
}

fn runs(store: &dyn Store, period: Period) -> Vec<Period> {
    store.coverage(period).unwrap().into_iter().flat_map(|coverage| coverage.runs).collect()
}

#[test]
fn a_source_that_is_down_shows_a_gap_and_is_filled_in_when_it_returns() {
    let mut history = History::new();
    history.pod(&Life::of("web"));
    // VictoriaMetrics loses its last seconds' samples to a kill, and Prometheus refuses those that it has.
    for (mut server, resent) in [(victoria(&[]), -300), (prometheus(&[]), 601)] {
        let folder = tempfile::tempdir().unwrap();
        let (store, source, period) = (open(folder.path()), source(&server), history.minutes(0, 35));
        history.load_part(&server, -300..=600);
        following(&source, "east", &store, |health| {
            await_state(health, SourceState::Down, "no recent series");
            server.kill();
            await_state(health, SourceState::Down, "cannot reach");
            assert_eq!(runs(&store, period), [history.minutes(0, 10)]);
            assert_eq!(health.get().watermark, Some((history.start + 9).start()), "it stays behind the newest sample");
        });
        // The meter starts anew. An agent then sends the server all that it has buffered.
        following(&source, "east", &store, |health| {
            await_state(health, SourceState::Down, "cannot reach");
            server.restart();
            history.load_part(&server, resent..=3600);
            await_state(health, SourceState::Up, "");
        });
        assert_eq!(runs(&store, period), [period]);
        let total = totals(&store, period, &[], None)[0].totals;
        assert_near([total.seconds, total.used.cores], [2100.0, 1050.0]);
        assert!((period.to..=source.horizon()).contains(&store.watermark("east").unwrap().unwrap()));
    }
}

#[test]
fn a_source_that_hangs_holds_up_no_other_and_a_true_gap_is_passed() {
    let (mut history, server, folder) = (History::new(), victoria(&[]), tempfile::tempdir().unwrap());
    history.pod(&Life::of("web"));
    history.lose("", 601..=1199);
    history.load(&server);
    let (store, silent) = (open(folder.path()), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", silent.local_addr().unwrap());
    let west = source_with(&server, json!({"cluster": "west", "url": url, "timeoutSeconds": 600})).unwrap();
    following(&west, "west", &store, |west| {
        let _hanging = silent.accept().unwrap();
        following(&source(&server), "east", &store, |east| await_state(east, SourceState::Up, ""));
        assert_eq!(west.get().state, SourceState::Starting);
        drop(silent);
    });
    assert_eq!(runs(&store, history.minutes(0, 35)), [history.minutes(0, 10), history.minutes(20, 35)]);
    assert!(store.watermark("east").unwrap() >= Some(history.start + 35));
}

#[test]
fn a_source_that_lacks_an_exporter_says_which() {
    let mut history = History::new();
    history.scraper = ("cluster=bare", 0);
    history.cadvisor(&Life::of("web"));
    history.scraper = ("cluster=deaf", 0);
    history.pod(&Life::of("web"));
    history.kube_state(&Life { node: "n2", ..Life::of("db") }, crate::history::ALWAYS);
    on_both(&history, |server| {
        for (cluster, cause) in [("bare", "no requests from kube-state-metrics"), ("deaf", "on 1 of 2 nodes: n2")] {
            let folder = tempfile::tempdir().unwrap();
            let (store, source) =
                (open(folder.path()), source_with(server, json!({"labels": {"cluster": cluster}})).unwrap());
            store.set_watermark("east", source.horizon()).unwrap();
            following(&source, "east", &store, |health| await_state(health, SourceState::Degraded, cause));
        }
    });
}
