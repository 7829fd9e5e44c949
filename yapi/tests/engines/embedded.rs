//! The embedded engine: the contract, and its files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rusqlite::Connection;
use tempfile::{TempDir, tempdir};
use yapi::embedded::Embedded;
use yapi_engine::{Engine, Error, Span};

use crate::contract::model::Model;
use crate::contract::races::increment;
use crate::contract::{Database, contract};

impl Database for TempDir {
    fn open(&self) -> Arc<dyn Engine> {
        Arc::new(Embedded::open(self.path()).unwrap())
    }
}

contract!(Box::new(tempdir().unwrap()));

fn refusal(folder: &Path) -> String {
    match Embedded::open(folder).err() {
        Some(Error::Failed(text)) => text,
        other => panic!("{other:?}"),
    }
}

#[test]
fn only_its_owner_can_read_it() {
    let parent = tempdir().unwrap();
    let folder = parent.path().join("new/data");
    let engine = Embedded::open(&folder).unwrap();
    increment(&engine).unwrap();
    let modes = ["", "yapi.db", "yapi.db-wal", "yapi.db-shm", "yapi.mark"]
        .map(|name| folder.join(name).metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600, 0o600, 0o600, 0o600]);
}

#[test]
fn first_opens_may_race() {
    let parent = tempdir().unwrap();
    let folder = parent.path().join("data");
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| increment(&Embedded::open(&folder).unwrap()).unwrap());
        }
    });
    assert_eq!(increment(&Embedded::open(&folder).unwrap()), Ok(10));
}

#[test]
fn what_is_not_its_own_is_refused_and_left_alone() {
    let folder = tempdir().unwrap();
    let (folder, file) = (folder.path(), folder.path().join("yapi.db"));
    fs::create_dir(folder.join("member")).unwrap();
    assert!(refusal(folder).contains("yapi import"));
    assert!(!file.exists());
    fs::remove_dir(folder.join("member")).unwrap();

    let refused = |reason| {
        let before = fs::read(&file).unwrap();
        assert!(refusal(folder).contains(reason), "{}", refusal(folder));
        assert_eq!(fs::read(&file).unwrap(), before);
        fs::remove_file(&file).unwrap();
    };
    fs::write(&file, "some notes\n".repeat(100)).unwrap();
    assert!(refusal(&file).contains("not a folder"));
    refused("not a yapi database");
    Connection::open(&file).unwrap().execute_batch("CREATE TABLE kine (id)").unwrap();
    refused("not a yapi database");
    drop(Embedded::open(folder).unwrap());
    Connection::open(&file).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    refused("has format 2");
}

#[test]
fn a_failed_batch_writes_nothing() {
    let (folder, mut model) = (tempdir().unwrap(), Model::new());
    let engine = folder.open();
    model.step().put(b"a", b"1", 0).commit(&*engine);
    let mut batch = model.clone().step().put(b"a", b"2", 0).take();
    batch.events.push(batch.events[0].clone());
    assert!(matches!(engine.write().unwrap().commit(&batch), Err(Error::Failed(_))));
    model.check(&mut *engine.write().unwrap());
}

#[test]
fn a_writer_that_never_finishes_makes_others_unavailable_but_not_readers() {
    let folder = tempdir().unwrap();
    let (engine, other) = (folder.open(), folder.open());
    let stuck = engine.write().unwrap();
    thread::scope(|scope| {
        for engine in [&engine, &other] {
            scope.spawn(move || assert!(matches!(increment(&**engine), Err(Error::Unavailable(_)))));
        }
        let views: Vec<_> = (0..10).map(|_| other.read().unwrap()).collect();
        views.into_iter().for_each(|mut view| Model::new().check(&mut *view));
    });
    drop(stuck);
    assert_eq!(increment(&*other), Ok(2));
}

#[test]
fn space_is_used_again_even_under_constant_reading() {
    let (folder, mut model) = (tempdir().unwrap(), Model::new());
    let engine = folder.open();
    let log = || folder.path().join("yapi.db-wal").metadata().unwrap().len();
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut mebibytes = 0;
            while mebibytes < 100 || log() > 64 << 20 {
                mebibytes += 1;
                assert!(mebibytes < 1000, "the log is never cut back");
                model.step().put(b"a", &vec![1; 1 << 20], 0).commit(&*engine);
                model.prune(&*engine, i64::MAX, 10);
            }
        });
        let mut view = engine.read().unwrap();
        while !writer.is_finished() {
            view = engine.read().unwrap();
            thread::sleep(Duration::from_millis(10));
        }
        assert_eq!(view.count(&Span::ALL), Ok(1));
    });
    assert!(engine.space().unwrap().size < 4 << 20);
}
