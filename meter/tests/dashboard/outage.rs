//! The page while a real VictoriaMetrics goes down and returns.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use api::meter::SourceState;
use meter::report::Meter;
use meter::source::health::Health;
use meter::source::prometheus::Prometheus;
use meter::source::{backfill, collector};
use meter::store::embedded::Embedded;
use meter::store::{Retention, Store};
use serde_json::json;

use crate::browser::Browser;
use crate::history::{History, Life};
use crate::server::Server;
use crate::site::Site;

#[test]
fn a_source_that_is_down_shows_as_a_gap_until_it_returns() {
    let (mut history, mut server) = (History::new(), Server::start("victoria-metrics"));
    history.pod(&Life::of("web"));
    history.load_part(&server, i64::MIN..=900);
    let settings = json!({"cluster": "east", "environment": "prod", "url": server.url()});
    let source = Prometheus::new(serde_json::from_value(settings).unwrap(), Default::default()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Embedded::open(folder.path(), Retention::default()).unwrap());
    backfill::run(&source, &*store, history.minutes(0, 10), &mut |_| {}).unwrap();
    store.set_watermark("east", history.minutes(0, 10).to).unwrap();
    server.kill();

    let (health, stop) = (Health::new("prod", "east", "prometheus"), Arc::new(AtomicBool::new(false)));
    let meter = Meter::new(store.clone(), "east", ["east".into()].into());
    let (site, browser) =
        (Site::serve(meter::server::alone(meter.into(), vec![health.clone()], None)), Browser::start());
    let own = (health.clone(), stop.clone());
    let collector = std::thread::spawn(move || collector::follow(&source, &*store, &own.0, &own.1));
    let becomes = |is_so: &dyn Fn(SourceState) -> bool| {
        let started = Instant::now();
        while !is_so(health.get().state) {
            assert!(started.elapsed() < Duration::from_secs(120), "{:?}", health.get());
            std::thread::sleep(Duration::from_millis(50));
        }
    };

    becomes(&|state| state == SourceState::Down);
    browser.open(&format!("{}/#period=3h", site.url));
    assert_eq!(browser.texts("#requested b"), ["1.67"]);
    browser.follow("1 of 1 source down");
    browser.shows("td.prose", "refused");
    browser.shows("h2", "Gaps");

    server.restart();
    history.load(&server);
    becomes(&|state| state == SourceState::Up);
    browser.reload();
    browser.shows("#health", "1 source up");
    browser.shows(".empty", "is accounted for, and no other of this period");
    stop.store(true, Ordering::Relaxed);
    collector.join().unwrap();
}
