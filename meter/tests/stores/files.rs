//! The embedded store's file, and copies of it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use api::meter::Dimension;
use fastrand::Rng;
use meter::store::embedded::{Embedded, FILE};
use meter::store::{Retention, Store};
use meter::time::Period;
use tempfile::TempDir;

use crate::history::{self, START, by, series, steady};
use crate::model::{ALWAYS, Model, totals};

#[test]
fn a_backup_beside_a_writer_holds_whole_batches_and_restores() {
    let (folder, copies) = (TempDir::new().unwrap(), [(); 4].map(|()| TempDir::new().unwrap()));
    let store = Embedded::open(folder.path(), Retention::default()).unwrap();
    let batch = |n: i64| history::batch(&mut Rng::with_seed(n as u64), "east", Period::starting(START + 50 * n, 50));
    let (stop, (written, wait)) = (AtomicBool::new(false), mpsc::sync_channel(0));
    let outcomes = std::thread::scope(|scope| {
        scope.spawn(|| {
            for n in (0..).take_while(|_| !stop.load(Ordering::Relaxed)) {
                store.write(&batch(n)).unwrap();
                let _ = written.try_send(n + 1);
            }
        });
        let outcomes = copies.each_ref().map(|copy| {
            let before = wait.recv_timeout(std::time::Duration::from_secs(60));
            (before, Embedded::backup(folder.path(), &copy.path().join(FILE)))
        });
        stop.store(true, Ordering::Relaxed);
        outcomes
    });

    for (copy, (before, outcome)) in copies.iter().zip(outcomes) {
        outcome.unwrap();
        assert_eq!(fs::read_dir(copy.path()).unwrap().count(), 1);
        let restored = Embedded::open(copy.path(), Retention::default()).unwrap();
        let count = (restored.coverage(ALWAYS).unwrap()[0].life.to.0 - START.0 + 49) / 50;
        assert!(count >= before.unwrap());
        let model = Model::of(&(0..count).map(batch).collect::<Vec<_>>());
        model.check_rollups(&restored);
        model.check(&restored.without_rollups(), &by(&Dimension::ALL, ALWAYS, None));
    }
}

#[test]
fn a_backup_overwrites_nothing_and_invents_nothing() {
    let folder = TempDir::new().unwrap();
    let (file, copy) = (folder.path().join(FILE), folder.path().join("it's a copy"));
    let error = |to| Embedded::backup(folder.path(), to).unwrap_err().to_string();
    assert!(error(&copy).contains("No such file"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

    Embedded::open(folder.path(), Retention::default()).unwrap();
    Embedded::backup(folder.path(), &copy).unwrap();
    assert!(error(&copy).contains("exists") && error(&file).contains("exists"));
}

#[test]
fn a_new_folder_is_closed_to_other_users() {
    let parent = TempDir::new().unwrap();
    Embedded::open(&parent.path().join("new"), Retention::default()).unwrap();
    assert_eq!(fs::metadata(parent.path().join("new")).unwrap().mode() & 0o077, 0);
}

#[test]
fn a_file_that_is_no_database_is_named_and_kept() {
    let folder = TempDir::new().unwrap();
    let (file, text) = (folder.path().join(FILE), "not a database\n".repeat(100));
    fs::write(&file, &text).unwrap();
    let error = Embedded::open(folder.path(), Retention::default()).err().unwrap().to_string();
    assert!(error.contains(file.to_str().unwrap()) && error.contains("not a database"), "{error}");
    assert_eq!(fs::read_to_string(file).unwrap(), text);
}

#[test]
fn one_service_among_many_is_looked_up_and_a_reader_holds_up_no_writer() {
    let folder = TempDir::new().unwrap();
    let store = Embedded::open(folder.path(), Retention::default()).unwrap();
    let all: Vec<_> = (0..10).map(|n| series("retail", "shop", &format!("web-{n}"), "pod", "app")).collect();
    let batch = steady("east", Period::starting(START - 70, 140), &all);
    store.write(&batch).unwrap();
    let mut query = by(&[Dimension::Workload], Period::starting(START - 65, 131), None);
    query.selection.filter.workload = Some("web-7".into());
    assert_eq!(Model::of(&[batch]).check(&store, &query), 1);

    store.totals(&query, &mut |_| store.write(&steady("east", Period::starting(START, 1), &[])).unwrap()).unwrap();
    assert_eq!(totals(&store, &query)[0].totals.seconds, 130.0 * 60.0);
}
