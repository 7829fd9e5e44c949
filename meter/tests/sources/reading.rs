//! Starts servers, and reads from them and from stores.

use std::path::Path;
use std::process::Command;

use api::meter::{Dimension, Place, Step};
use meter::row::{Measured, Row};
use meter::source::Units;
use meter::source::prometheus::{Error, Prometheus};
use meter::store::embedded::Embedded;
use meter::store::{Group, Query, Retention, Selection, Store};
use meter::time::Period;
use serde_json::{Value, json};

use crate::history::History;
use crate::server::Server;

pub(crate) fn victoria(arguments: &[&str]) -> Server {
    Server::start_with("victoria-metrics", arguments)
}

pub(crate) fn prometheus(arguments: &[&str]) -> Server {
    Server::start_with("prometheus", &[&["--web.enable-remote-write-receiver"], arguments].concat())
}

/// Runs the check on each kind of server, with the history in it.
pub(crate) fn on_both(history: &History, check: impl Fn(&Server)) {
    for (name, start) in [("VictoriaMetrics", victoria as fn(&[&str]) -> Server), ("Prometheus", prometheus)] {
        eprintln!("on {name}");
        let server = start(&[]);
        history.load(&server);
        check(&server);
    }
}

/// The settings of the cluster `east`, with these others.
pub(crate) fn settings(server: &Server, others: Value) -> Value {
    let mut settings = json!({"cluster": "east", "environment": "prod", "url": server.url()});
    settings.as_object_mut().unwrap().extend(others.as_object().unwrap().clone());
    settings
}

pub(crate) fn source_with(server: &Server, others: Value) -> Result<Prometheus, Error> {
    let units = Units([("shop".into(), "mapped".into())].into());
    Prometheus::new(serde_json::from_value(settings(server, others)).unwrap(), units)
}

pub(crate) fn source(server: &Server) -> Prometheus {
    source_with(server, json!({})).unwrap()
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Read {
    pub(crate) measured: Vec<Measured>,
    /// In the order of their series, and then of time.
    pub(crate) rows: Vec<Row>,
    /// The rows of all that is no container's CPU and memory.
    pub(crate) held: Vec<Row>,
}

pub(crate) fn read(source: &Prometheus, period: Period) -> Result<Read, Error> {
    let mut read = Read::default();
    for reading in source.read(period) {
        let batch = reading?.batch;
        read.measured.extend(batch.measured);
        read.rows.extend(batch.rows);
    }
    read.rows.sort_by(|a, b| (&a.series, a.minute).cmp(&(&b.series, b.minute)));
    (read.rows, read.held) = read.rows.into_iter().partition(|row| row.series.item.resource.is_empty());
    Ok(read)
}

impl Read {
    pub(crate) fn of(&self, pod: &str) -> Vec<&Row> {
        self.rows.iter().filter(|row| row.series.pod == pod).collect()
    }

    /// For how many seconds a pod's containers ran, and their core-seconds used and requested.
    pub(crate) fn charged(&self, pod: &str) -> [f64; 3] {
        self.of(pod).iter().fold([0.0; 3], |[ran, used, requested], row| {
            let seconds = f64::from(row.seconds);
            let [uses, requests] = [row.used, row.requested].map(|amount| amount.unwrap_or_default().cores * seconds);
            [ran + seconds, used + uses, requested + requests]
        })
    }
}

#[track_caller]
pub(crate) fn assert_near<const N: usize>(found: [f64; N], expected: [f64; N]) {
    let is_near = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= 1e-6 * expected);
    assert!(is_near, "{found:?} is not {expected:?}");
}

pub(crate) fn open(folder: &Path) -> Embedded {
    Embedded::open(folder, Retention::default()).unwrap()
}

pub(crate) fn totals(store: &dyn Store, period: Period, by: &[Dimension], step: Option<Step>) -> Vec<Group> {
    let (selection, mut groups) =
        (Selection { period, filter: Place::default(), namespaces: None, among: None }, Vec::new());
    store.totals(&Query::new(selection, by.into(), step), &mut |group| groups.push(group)).unwrap();
    groups
}

/// The real program's backfill, into a store in the folder.
pub(crate) fn meter_backfill(folder: &Path, source: Value, period: Period) -> Command {
    let config = folder.join("meter.yaml");
    std::fs::write(&config, json!({"store": {"folder": folder}, "prometheus": [source]}).to_string()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_meter"));
    command.arg("--config").arg(config).arg("backfill");
    command.args([format!("--from={}", period.from.start()), format!("--to={}", period.to.start())]);
    command
}
