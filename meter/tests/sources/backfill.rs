//! Loading history, again and again.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use api::meter::{Dimension, Step};
use meter::source::backfill::{self, Summary};
use meter::store::{Group, Store};
use meter::time::{DAY, Minute, Period};
use serde_json::json;

use crate::history::{History, Life};
use crate::reading::{assert_near, meter_backfill, on_both, open, settings, source, totals, victoria};

/// Two jobs that disagree a little, about pods that come and go.
fn history(pods: i64) -> History {
    let mut history = History::new();
    history.interval = 30;
    for (scraper, error) in [(("job=a", 0), 1.0), (("job=b", 11), 1.01)] {
        history.scraper = scraper;
        for pod in 0..pods {
            let (ran, cores) = (pod * 17 - 60..=2000 - pod * 13, (pod + 1) as f64 / 7.0 * error);
            history.pod(&Life { ran, used: [cores, 1.0], ..Life::of(&format!("web-{pod}")) });
        }
    }
    history
}

/// From the minute rows, and from the rollups.
fn everything(store: &dyn Store, period: Period) -> [Vec<Group>; 3] {
    let days = Period { from: period.from.floor(Step::Day), to: period.to.ceil(Step::Day) };
    [
        totals(store, period, &[Dimension::Pod], Some(Step::Minute)),
        totals(store, days, &[Dimension::Workload], Some(Step::Hour)),
        totals(store, days, &[Dimension::Pod], None),
    ]
}

#[track_caller]
fn assert_same(found: &[Vec<Group>; 3], expected: &[Vec<Group>; 3]) {
    assert_eq!((&found[0], found.each_ref().map(Vec::len)), (&expected[0], expected.each_ref().map(Vec::len)));
    // Sums may differ in their last bits with the order of their terms.
    let figures =
        |Group { totals, .. }: &Group| [totals.seconds, totals.pod_seconds, totals.used.cores, totals.requested.bytes];
    for (found, expected) in found.iter().flatten().zip(expected.iter().flatten()) {
        assert_near(figures(found), figures(expected));
    }
}

#[test]
fn repeating_it_changes_no_total() {
    let history = history(5);
    on_both(&history, |server| {
        let folder = tempfile::tempdir().unwrap();
        let (store, source, period) = (open(folder.path()), source(server), history.minutes(-3, 30));
        let mut progress = Vec::new();
        let summary = backfill::run(&source, &store, period, &mut |reached| progress.push(reached)).unwrap();
        assert_eq!(summary, Summary { period, measured: 31, rows: 4 * 31 + 30 });
        assert!(summary.to_string().ends_with("no data for 2 of the period's 33 minutes"), "{summary}");
        assert!(progress.len() > 1 && progress.is_sorted() && progress.last() == Some(&period.to));
        let first = everything(&store, period);
        for again in [period, history.minutes(7, 20)] {
            backfill::run(&source, &store, again, &mut |_| {}).unwrap();
            assert_same(&everything(&store, period), &first);
        }
        assert_eq!(store.watermark("east").unwrap(), None);

        // A server that has since dropped its history erases nothing.
        let empty = victoria(&[]);
        assert_eq!(backfill::run(&crate::reading::source(&empty), &store, period, &mut |_| {}).unwrap().measured, 0);
        assert_same(&everything(&store, period), &first);
    });
}

#[test]
fn a_period_or_a_source_that_will_not_do_is_named() {
    let (mut server, folder, now) = (victoria(&[]), tempfile::tempdir().unwrap(), Minute::now());
    let (store, source) = (open(folder.path()), source(&server));
    let summary = backfill::run(&source, &store, Period::ending(now + 60, 70), &mut |_| {}).unwrap();
    assert!(summary.period.to <= source.horizon());
    server.kill();
    for (period, cause) in [
        (Period::ending(now, 0), "is empty"),
        (Period::starting(now, 60), "too recent"),
        (Period::ending(now, 500 * DAY), "over 400 days"),
        (Period::ending(now, 60), &format!("repeat it with --from {}", (now - 60).start())),
    ] {
        let error = backfill::run(&source, &store, period, &mut |_| {}).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

/// The size and the time of SQLite's log, which change as a transaction is written.
fn log_state(folder: &Path) -> Option<(u64, SystemTime)> {
    let log = folder.read_dir().unwrap().flatten().find(|file| file.file_name().to_string_lossy().ends_with("-wal"))?;
    log.metadata().ok().map(|log| (log.len(), log.modified().unwrap()))
}

#[test]
fn killing_the_program_in_mid_write_changes_no_total() {
    let (history, server) = (history(40), victoria(&[]));
    history.load(&server);
    let (period, [calm, killed]) = (history.minutes(0, 30), [(); 2].map(|()| tempfile::tempdir().unwrap()));
    let program = |folder: &Path| meter_backfill(folder, settings(&server, json!({})), period);
    let complete = |folder: &Path| {
        let output = program(folder).output().unwrap();
        assert!(
            output.status.success() && String::from_utf8_lossy(&output.stdout).contains("in 30 minutes"),
            "{output:?}"
        );
        everything(&open(folder), period)
    };
    let (expected, mut kills) = (complete(calm.path()), 0);
    for writes in 1..=6 {
        let (mut child, mut seen) = (program(killed.path()).stdout(Stdio::null()).spawn().unwrap(), vec![]);
        while seen.len() <= writes && child.try_wait().unwrap().is_none() {
            seen.push(log_state(killed.path()));
            seen.dedup();
            std::thread::sleep(Duration::from_micros(100));
        }
        child.kill().unwrap();
        kills += i32::from(!child.wait().unwrap().success());
        // What it left is whole minutes, in the rows and the rollups alike.
        let [minutes, hours, _] = everything(&open(killed.path()), period);
        let is_there = |group: &&Group| minutes.iter().any(|other| other.time == group.time);
        assert_eq!(minutes, expected[0].iter().filter(is_there).cloned().collect::<Vec<_>>());
        let seconds = |groups: &[Group]| groups.iter().map(|group| group.totals.seconds).sum::<f64>();
        assert_eq!(seconds(&hours), seconds(&minutes));
    }
    assert!(kills > 0, "it always ended before it was killed");
    assert_same(&complete(killed.path()), &expected);
}
