//! Reads, while YDB is away, forgets its sessions or cuts its answers short.

use std::time::{Duration, Instant};

use tonic::Code;
use yapi_engine::{Detail, Error, Head, Limit, Span};
use ydb_grpc::ydb_proto::status_ids::StatusCode::*;

use super::stand_in::{Fault, Reply, StandIn};
use super::{IMPATIENT, open, refusal};
use crate::contract::Database;
use crate::contract::model::{Model, PLENTY, START};
use crate::contract::races::increment;

pub(super) fn eventually(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_first_read_is_tried_again() {
    let ydb = StandIn::start();
    let engine = ydb.open();
    let statuses = [Unavailable, Overloaded, BadSession, SessionBusy, Aborted].map(Reply::Status);
    ydb.fail("head", statuses.into_iter().chain([Reply::Grpc(Code::Unavailable), Reply::Empty]).map(Fault::Lost));
    ydb.heard();
    assert_eq!(engine.read().unwrap().head(), Ok(Head::NEW));
    assert_eq!(ydb.heard(), ["head"; 8]);
}

#[test]
fn forgotten_sessions_are_replaced() {
    let ydb = StandIn::start();
    let engine = ydb.open();
    drop([(); 5].map(|()| engine.read().unwrap()));
    let (mut view, mut reading, writing) = (engine.read().unwrap(), engine.write().unwrap(), engine.write().unwrap());
    ydb.state().forget_sessions();
    assert!(matches!(view.get(&[b"a"]), Err(Error::Unavailable(_))));
    assert_eq!(reading.get(&[b"a"]), Err(Error::Conflict));
    assert_eq!(writing.commit(&Model::new().step().put(b"c", b"", 0).take()), Err(Error::Conflict));
    assert_eq!(increment(&*engine), Ok(2));
}

#[test]
fn nothing_is_sent_in_a_transaction_that_has_failed() {
    let ydb = StandIn::start();
    let engine = ydb.open();
    let mut transaction = engine.write().unwrap();
    ydb.fail("get", [Fault::Lost(Reply::Status(Unavailable))]);
    let error = transaction.get(&[b"a"]).unwrap_err();
    ydb.heard();
    assert_eq!(transaction.count(&Span::ALL), Err(error.clone()));
    assert_eq!(transaction.commit(&Model::new().step().take()), Err(error));
    assert!(ydb.heard().is_empty());
}

#[test]
fn dropped_views_give_back_their_transactions_and_sessions() {
    let ydb = StandIn::start();
    let engine = ydb.open();
    // The SDK's pool holds 50.
    for _ in 0..60 {
        drop((engine.read().unwrap(), engine.write().unwrap()));
    }
    eventually(|| ydb.state().transactions.is_empty());
}

#[test]
fn work_resumes_after_an_outage() {
    let mut ydb = StandIn::start();
    let engine = open(&ydb.url(), IMPATIENT).unwrap();
    increment(&*engine).unwrap();
    ydb.stop();
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(matches!(increment(&*engine), Err(Error::Unavailable(_)))));
        scope.spawn(|| assert!(matches!(engine.prune(3, 10), Err(Error::Unavailable(_)))));
        scope.spawn(|| assert!(matches!(engine.space(), Err(Error::Unavailable(_)))));
    });
    ydb.resume();
    assert_eq!(increment(&*engine), Ok(3));
    assert_eq!(engine.prune(3, 10), Ok(2));
}

#[test]
fn pruning_is_repeated_when_it_is_in_doubt() {
    let ydb = StandIn::start();
    let (engine, mut model) = (ydb.open(), Model::new());
    model.step().put(b"a", b"1", 0).step().put(b"a", b"2", 0).step().put(b"a", b"3", 0).commit(&*engine);
    ydb.fail("prune", [Fault::Lost, Fault::Landed].map(|fault| fault(Reply::Status(Undetermined))));
    assert_eq!(engine.prune(4, 10), Ok(0));
    model.events.drain(..2);
    model.check(&mut *engine.read().unwrap());
}

#[test]
fn truncated_answers_lose_nothing() {
    let ydb = StandIn::start();
    let (engine, mut model) = (ydb.open(), Model::new());
    for key in 1..=10 {
        model.grant(key.into(), 1, 1).step().put(&[key], b"old", 1).step().put(&[key], b"new", 1);
    }
    model.commit(&*engine);
    for most_rows in [1, 4] {
        ydb.state().most_rows = most_rows;
        model.check(&mut *engine.read().unwrap());
        model.prune(&*engine, 20, 100);
    }
    engine.clear().unwrap();
    Model::new().check(&mut *engine.read().unwrap());
    assert_eq!(engine.read().unwrap().leased(1), Ok(vec![]));
}

#[test]
fn a_broken_answer_is_not_taken_for_a_short_one() {
    let ydb = StandIn::start();
    let engine = ydb.open();
    increment(&*engine).unwrap();
    ydb.state().most_rows = 3;
    for fault in [Fault::Cut, Fault::Lost(Reply::Empty)] {
        ydb.fail("get", [fault]);
        assert!(matches!(engine.read().unwrap().get(&[b"a", b"b"]), Err(Error::Unavailable(_))), "{fault:?}");
    }
    let mut view = engine.read().unwrap();
    ydb.state().most_rows = 0;
    assert!(matches!(view.get(&[b"a"]), Err(Error::Unavailable(_))));
}

#[test]
fn a_page_fetches_only_the_values_that_fit() {
    let ydb = StandIn::start();
    let (engine, mut model) = (ydb.open(), Model::new());
    model.step().put(b"a", &[1; 1000], 0).put(b"b", &[2; 1000], 0).put(b"c", &[3; 1000], 0).commit(&*engine);
    let mut view = engine.read().unwrap();
    ydb.heard();
    let page = view.scan(&Span::ALL, Detail::Whole, Limit { rows: 100, bytes: 1500 }).unwrap();
    assert_eq!((page.rows.len(), page.more), (2, true));
    assert_eq!(view.events(START, &Span::ALL, Detail::NoValue, PLENTY).unwrap().rows.len(), 3);
    assert_eq!(ydb.heard(), ["scan-sizes", "scan", "events-sizes"]);
}

#[test]
fn the_longest_key_is_stored_and_a_longer_one_is_refused() {
    let ydb = StandIn::start();
    let (engine, mut model) = (ydb.open(), Model::new());
    let (longest, longer) = (vec![0xff; 16 << 10], vec![0xff; 2 << 20]);
    model.step().put(&longest, b"1", 0).commit(&*engine);
    let outcome = engine.write().unwrap().commit(&model.clone().step().put(&longer, b"2", 0).take());
    assert_eq!(refusal(outcome), "a key has 2097152 bytes, and on YDB the most is 16384");
    let mut view = engine.read().unwrap();
    model.check(&mut *view);
    assert_eq!(view.get(&[&longer]), Ok(vec![None]));
    for span in [Span::key(&longest), Span::key(&longer), Span { start: Vec::new(), end: Some(longer.clone()) }] {
        model.check_span(&mut *view, &span, START, PLENTY);
    }
}

#[test]
fn the_size_is_that_of_its_own_folder_or_else_zero() {
    let ydb = StandIn::start();
    let engine = ydb.open();
    let partitions = "('/local/yapi/objects', 5), ('/local/yapi/events', 7), ('/local/yapi2/events', 100)";
    ydb.state().tables.change(&format!("INSERT INTO `.sys/partition_stats` VALUES {partitions}"));
    assert_eq!(engine.space().map(|space| space.size), Ok(12));
    ydb.fail("size", [Fault::Lost(Reply::Status(SchemeError))]);
    assert_eq!(engine.space().map(|space| space.size), Ok(0));
}
