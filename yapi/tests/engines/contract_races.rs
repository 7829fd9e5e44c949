//! Replicas that share a database.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use yapi_engine::{Batch, Detail, Engine, Error, Event, Head, Object, Result, Span};

use super::Database;
use super::model::{Model, PLENTY, START};

pub(crate) fn a_view_is_unchanged_by_later_commits(database: &dyn Database) {
    let (engine, other, mut model) = (database.open(), database.open(), Model::new());
    model.grant(1, 1, 1).step().put(b"a", b"1", 1).put(b"b", b"1", 0).step().put(b"b", b"2", 0).commit(&*other);
    let (mut view, before) = (engine.read().unwrap(), model.clone());
    assert_eq!(view.head(), Ok(before.batch.head));

    model.step().put(b"b", b"3", 0).put(b"c", b"1", 0).commit(&*engine);
    model.step().revoke(1).batch.head.compacted = 5;
    model.commit(&*other);
    model.prune(&*other, 5, 100);
    before.check(&mut *view);
    model.check(&mut *engine.read().unwrap());
}

/// The first batch changes no row that the second reads, and not even the head.
pub(crate) fn a_second_writer_waits_or_one_conflicts(database: &dyn Database) {
    let (engine, other) = (database.open(), database.open());
    let mut first = engine.write().unwrap();
    first.head().unwrap();
    let (has_read, read) = mpsc::channel();
    let (has_committed, committed) = mpsc::channel();
    let second = thread::spawn(move || {
        let mut second = other.write()?;
        second.head()?;
        has_read.send(()).unwrap();
        committed.recv().unwrap();
        second.commit(&Model::new().grant(2, 1, 1).take())
    });
    let overlapped = read.recv_timeout(Duration::from_millis(300)).is_ok();
    let first = first.commit(&Model::new().grant(1, 1, 1).take());
    let _ = has_committed.send(());
    let second = second.join().unwrap();

    let leases: Vec<_> = engine.read().unwrap().leases(1).unwrap().iter().map(|lease| lease.id).collect();
    match (first, second) {
        (Ok(()), Ok(())) if !overlapped => assert_eq!(leases, [1, 2]),
        (Ok(()), Err(Error::Conflict)) => assert_eq!(leases, [1]),
        (Err(Error::Conflict), Ok(())) => assert_eq!(leases, [2]),
        outcomes => panic!("{outcomes:?}"),
    }
}

/// Raises the version of two keys in one revision, which it returns.
pub(crate) fn increment(engine: &dyn Engine) -> Result<i64> {
    let mut transaction = engine.write()?;
    let head = transaction.head()?;
    let revision = head.revision + 1;
    let mut batch = Batch::new(Head { revision, ..head });
    let keys: [&[u8]; 2] = [b"a", b"b"];
    for ((index, key), previous) in (0..).zip(keys).zip(transaction.get(&keys)?) {
        let version = previous.as_ref().map_or(1, |previous| previous.version + 1);
        let object =
            Object { key: key.into(), create_revision: 2, mod_revision: revision, version, ..Object::default() };
        batch.events.push(Event { index, object, previous });
    }
    transaction.commit(&batch).map(|()| revision)
}

pub(crate) fn racing_writers_lose_nothing_and_readers_see_whole_batches(database: &dyn Database) {
    let engines = [database.open(), database.open()];
    let write = |writer: usize| {
        let mut revisions = Vec::new();
        while revisions.len() < 10 {
            let revision = match increment(&*engines[writer % 2]) {
                Err(Error::Conflict) => continue,
                outcome => outcome.unwrap(),
            };
            revisions.push(revision);
            let mut view = engines[(writer + 1) % 2].read().unwrap();
            let head = view.head().unwrap();
            assert!(head.revision >= revision, "another replica has not seen an acknowledged commit");
            for key in [b"a", b"b"] {
                assert_eq!(view.get(&[key]).unwrap().remove(0).unwrap().version, head.revision - 1);
            }
        }
        revisions
    };
    let mut revisions: Vec<_> = thread::scope(|scope| {
        let writers = [0, 1, 2, 3].map(|writer| scope.spawn(move || write(writer)));
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    revisions.sort_unstable();
    assert_eq!(revisions, (2..42).collect::<Vec<_>>());

    let mut model = Model::new();
    for _ in 0..40 {
        model.step().put(b"a", b"", 0).put(b"b", b"", 0);
    }
    let mut view = engines[0].read().unwrap();
    model.check(&mut *view);
    assert_eq!(view.events(START, &Span::key(b"c"), Detail::Whole, PLENTY).unwrap().rows, []);
}
