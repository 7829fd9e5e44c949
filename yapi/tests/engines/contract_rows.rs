//! What is written can be read.

use yapi_engine::{Detail, Head, Limit, Object, Page, Position, Span};

use super::Database;
use super::model::{Model, PLENTY, START};

fn span(start: &[u8], end: &[u8]) -> Span {
    Span { start: start.into(), end: Some(end.into()) }
}

pub(crate) fn a_new_database_is_empty(database: &dyn Database) {
    let engine = database.open();
    assert!(["embedded", "ydb"].contains(&engine.name()));
    assert!(engine.batch_bytes() >= 16 << 20);
    assert_eq!(engine.prune(100, 100), Ok(0));
    engine.space().unwrap();
    let mut view = engine.read().unwrap();
    assert_eq!(view.head(), Ok(Head::NEW));
    assert_eq!(view.scan(&Span::ALL, Detail::Whole, PLENTY), Ok(Page { rows: vec![], more: false }));
    assert_eq!(view.get(&[]), Ok(vec![]));
    assert_eq!(view.lease(1), Ok(None));
    assert_eq!(view.leased(1), Ok(vec![]));
    Model::new().check(&mut *view);
}

pub(crate) fn a_commit_is_there_after_reopening(database: &dyn Database) {
    let mut model = Model::new();
    model.grant(7, 60, 1000).step().put(b"a", b"1", 7).step().put(b"a", b"2", 7).put(b"b", b"3", 0);
    model.batch.head.compacted = 2;
    model.commit(&*database.open());
    let engine = database.open();
    model.check(&mut *engine.read().unwrap());
    model.check(&mut *engine.write().unwrap());
}

pub(crate) fn a_dropped_transaction_changes_nothing(database: &dyn Database) {
    let (engine, mut model) = (database.open(), Model::new());
    model.step().put(b"a", b"1", 0).commit(&*engine);
    drop(engine.write().unwrap());
    model.check(&mut *engine.write().unwrap());
    model.check(&mut *engine.read().unwrap());
    model.step().put(b"a", b"2", 0).commit(&*database.open());
    model.check(&mut *engine.read().unwrap());
}

pub(crate) fn keys_are_bytes_and_values_may_be_empty(database: &dyn Database) {
    let (engine, mut model) = (database.open(), Model::new());
    let keys: [&[u8]; 11] =
        [b"\xff\xff", b"\xff", b"\x80", b"\0", b"\0\0", b"a\0", b"a", b"A", b"10", b"9", b"'; DROP TABLE objects; --"];
    for key in keys {
        model.step().put(key, b"", 0).step().put(key, key, 0);
    }
    model.step().put(b"a", b"", 0).commit(&*engine);
    let mut view = engine.read().unwrap();
    model.check(&mut *view);
    let unusual = [span(b"b", b"a"), span(b"a", b"a"), span(b"", b""), span(b"", b"a"), Span::ALL.after(b"\xff")];
    for span in keys.map(Span::key).into_iter().chain(unusual) {
        model.check_span(&mut *view, &span, START, PLENTY);
    }
}

pub(crate) fn one_key_may_change_often_in_a_batch(database: &dyn Database) {
    let (engine, mut model) = (database.open(), Model::new());
    model.grant(1, 5, 5).step().put(b"gone", b"0", 1).commit(&*engine);
    model.step().put(b"back", b"1", 1).step().put(b"back", b"2", 0).step().delete(b"back").put(b"back", b"3", 0);
    model.step().put(b"gone", b"4", 1).step().delete(b"gone");
    model.step().put(b"brief", b"5", 1).step().delete(b"brief").commit(&*engine);
    model.check(&mut *engine.read().unwrap());
}

pub(crate) fn pages_stop_at_their_limits(database: &dyn Database) {
    let (engine, mut model) = (database.open(), Model::new());
    for _ in 0..2 {
        model.step();
        for key in 0..6 {
            model.put(&[key], &[key; 100], 0);
        }
    }
    model.commit(&*engine);
    let mut view = engine.read().unwrap();
    for (rows, bytes) in [(1, 10_000), (3, 10_000), (6, 10_000), (100, 1), (100, 400), (usize::MAX, usize::MAX)] {
        model.check_span(&mut *view, &Span::ALL, START, Limit { rows, bytes });
        model.check_span(&mut *view, &span(&[1], &[5]), Position { revision: 2, index: 3 }, Limit { rows, bytes });
    }
}

pub(crate) fn nothing_is_cut_off_at_a_thousand_rows(database: &dyn Database) {
    let (engine, mut model) = (database.open(), Model::new());
    for id in 1..=1100 {
        model.grant(id, 60, id);
    }
    for value in [b"1", b"2"] {
        model.step();
        for key in 0..1100_u16 {
            model.put(&key.to_be_bytes(), value, 1);
        }
        model.commit(&*engine);
    }
    model.check(&mut *engine.read().unwrap());
    model.check(&mut *engine.write().unwrap());
    model.prune(&*engine, 4, 1500);
    model.step().revoke(1).commit(&*engine);
    model.check(&mut *engine.read().unwrap());
}

pub(crate) fn large_values_come_back_whole(database: &dyn Database) {
    let (engine, mut model) = (database.open(), Model::new());
    for byte in 1..=3 {
        model.step().put(&[b'k'; 2000], &vec![byte; 1536 << 10], 0);
    }
    assert!(model.batch.bytes() <= engine.batch_bytes());
    model.commit(&*engine);
    model.check(&mut *engine.read().unwrap());
}

pub(crate) fn leases_are_granted_renewed_and_revoked(database: &dyn Database) {
    let (engine, mut model) = (database.open(), Model::new());
    model.grant(i64::MAX, 1, 10).grant(-1, 2, 30).grant(i64::MIN, 3, 20).grant(5, 4, 20).commit(&*engine);
    model.step().put(b"c", b"", -1).put(b"a", b"", -1).put(b"b", b"", i64::MIN).put(b"d", b"", 5).commit(&*engine);
    model.check(&mut *engine.read().unwrap());
    assert_eq!(engine.read().unwrap().leases(9), Ok(vec![]));

    model.grant(i64::MAX, 1, 40).step().put(b"b", b"", i64::MAX).put(b"d", b"", 0).step().revoke(-1).commit(&*engine);
    let mut view = engine.read().unwrap();
    model.check(&mut *view);
    assert_eq!(view.lease(-1), Ok(None));
    assert_eq!(view.leased(-1), Ok(vec![]));
}

pub(crate) fn previous_objects_outlive_their_own_events(database: &dyn Database) {
    let (engine, mut model) = (database.open(), Model::new());
    model.step().put(b"changed", b"old", 0).put(b"deleted", b"old", 0).put(b"kept", b"old", 0).commit(&*engine);
    model.step().put(b"changed", b"new", 0).step().delete(b"deleted");
    for below in [3, 4, 5] {
        model.batch.head.compacted = below.min(4);
        model.commit(&*engine);
        while model.events.first().is_some_and(|event| event.object.mod_revision < below) {
            model.prune(&*engine, below, 2);
            model.check(&mut *engine.read().unwrap());
        }
        assert_eq!(engine.prune(below, 2), Ok(0));
    }
    model.step().put(b"kept", b"new", 0).commit(&*engine);
    model.check(&mut *engine.read().unwrap());
}

pub(crate) fn loaded_objects_have_no_events(database: &dyn Database) {
    let (engine, mut model) = (database.open(), Model::new());
    let object =
        Object { key: b"a".into(), value: b"1".into(), create_revision: 3, mod_revision: 90, version: 7, lease: -4 };
    model.batch.head.loading = true;
    model.load(object.clone()).load(Object { key: b"b".into(), lease: 0, ..object }).commit(&*engine);
    model.check(&mut *database.open().read().unwrap());
    model.batch.head = Head { revision: 1 << 40, compacted: 1 << 40, loading: false };
    model.grant(-4, 1, 1).commit(&*engine);
    model.check(&mut *engine.read().unwrap());
    model.step().put(b"a", b"2", 0).delete(b"b").commit(&*engine);
    model.check(&mut *engine.read().unwrap());
}

pub(crate) fn clearing_makes_it_new(database: &dyn Database) {
    let (engine, other, mut model) = (database.open(), database.open(), Model::new());
    model.grant(1, 1, 1).step().put(b"a", b"1", 1).step().put(b"a", b"2", 1);
    model.batch.head = Head { revision: 3, compacted: 2, loading: true };
    model.commit(&*engine);
    engine.clear().unwrap();
    let mut model = Model::new();
    model.check(&mut *other.read().unwrap());
    assert_eq!(other.read().unwrap().leased(1), Ok(vec![]));
    model.step().put(b"a", b"3", 0).commit(&*other);
    model.check(&mut *engine.read().unwrap());
}
