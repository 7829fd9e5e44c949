//! A commit is applied once or never, and its caller is told which.

use std::sync::Arc;

use tonic::Code;
use yapi_engine::{Engine, Error, Head, Result};
use ydb_grpc::ydb_proto::status_ids::StatusCode::{self, *};

use super::stand_in::{Fault, Reply, StandIn};
use super::{IMPATIENT, open, refusal};
use crate::contract::Database;
use crate::contract::model::Model;
use crate::contract::races::increment;

const UNDETERMINED: Reply = Reply::Status(Undetermined);
/// None of these proves that a commit failed.
const DOUBTS: [Reply; 12] = [
    UNDETERMINED,
    Reply::Status(Timeout),
    Reply::Status(Cancelled),
    Reply::Status(InternalError),
    Reply::Status(Unavailable),
    Reply::Status(BadSession),
    Reply::Status(SessionExpired),
    Reply::Status(StatusCode::Unspecified),
    Reply::Grpc(Code::Unavailable),
    Reply::Grpc(Code::Aborted),
    Reply::Grpc(Code::ResourceExhausted),
    Reply::Empty,
];

fn start() -> (StandIn, Arc<dyn Engine>) {
    let ydb = StandIn::start();
    let engine = ydb.open();
    (ydb, engine)
}

/// An increment whose commit meets the first fault, and whose claims meet the others.
fn increment_with(ydb: &StandIn, engine: &dyn Engine, faults: &[Fault]) -> Result<i64> {
    ydb.heard();
    ydb.fail("commit", faults.iter().copied());
    let outcome = increment(engine);
    assert!(ydb.state().faults.is_empty());
    outcome
}

#[track_caller]
fn assert_increments(engine: &dyn Engine, count: usize) {
    let mut model = Model::new();
    for _ in 0..count {
        model.step().put(b"a", b"", 0).put(b"b", b"", 0);
    }
    model.check(&mut *engine.read().unwrap());
}

#[test]
fn a_write_takes_three_statements() {
    let (ydb, engine) = start();
    assert_eq!(increment_with(&ydb, &*engine, &[]), Ok(2));
    assert_eq!(ydb.heard(), ["head", "get", "commit"]);
}

#[test]
fn a_sure_failure_is_neither_repeated_nor_claimed() {
    let (ydb, engine) = start();
    let fail = |reply| {
        let error = increment_with(&ydb, &*engine, &[Fault::Lost(reply)]).unwrap_err();
        assert_eq!(ydb.heard(), ["head", "get", "commit"], "{reply:?}");
        error
    };
    let answered = |status: &str| format!("YDB answered {status}: Execution: as the test asked");
    assert_eq!(fail(Reply::Status(Aborted)), Error::Conflict);
    assert_eq!(fail(Reply::Status(Overloaded)), Error::Unavailable(answered("OVERLOADED")));
    assert_eq!(fail(Reply::Status(Unauthorized)), Error::Failed(answered("UNAUTHORIZED")));
    assert_eq!(fail(Reply::Issue(Unavailable, 2033)), Error::Full(answered("UNAVAILABLE")));
    assert_eq!(increment(&*engine), Ok(2));
    assert_increments(&*engine, 1);
}

#[test]
fn a_doubtful_commit_that_landed_is_acknowledged() {
    let (ydb, engine) = start();
    let faults = DOUBTS.map(Fault::Landed).into_iter().chain([Fault::Cut]);
    for (revision, fault) in (2..).zip(faults) {
        assert_eq!(increment_with(&ydb, &*engine, &[fault]), Ok(revision), "{fault:?}");
        assert_eq!(ydb.heard(), ["head", "get", "commit", "head", "batch"], "{fault:?}");
    }
    assert_increments(&*engine, DOUBTS.len() + 1);
}

#[test]
fn a_doubtful_commit_that_was_lost_may_be_done_again() {
    let (ydb, engine) = start();
    for (revision, reply) in (2..).zip(DOUBTS) {
        assert_eq!(increment_with(&ydb, &*engine, &[Fault::Lost(reply)]), Err(Error::Conflict), "{reply:?}");
        assert_eq!(ydb.heard(), ["head", "get", "commit", "head", "commit"], "{reply:?}");
        assert_eq!(increment(&*engine), Ok(revision));
    }
    assert_increments(&*engine, DOUBTS.len());
}

#[test]
fn a_lasting_error_keeps_its_cause_after_the_claim() {
    let (ydb, engine) = start();
    let outcome = increment_with(&ydb, &*engine, &[Fault::Lost(Reply::Status(GenericError))]);
    assert!(refusal(outcome).contains("GENERIC_ERROR"));
    assert_increments(&*engine, 0);
}

#[test]
fn a_commit_cannot_land_after_its_claim() {
    let (ydb, engine) = start();
    // Either its broken locks or its serial number is enough to stop it.
    for (has_locks, end) in [(true, Aborted), (false, PreconditionFailed)] {
        assert_eq!(increment_with(&ydb, &*engine, &[Fault::Late(UNDETERMINED)]), Err(Error::Conflict));
        assert_eq!(ydb.state().land(has_locks), Err(end));
        assert_increments(&*engine, 0);
    }
}

#[test]
fn a_commit_that_lands_during_its_claim_is_acknowledged() {
    let (ydb, engine) = start();
    assert_eq!(increment_with(&ydb, &*engine, &[Fault::Late(UNDETERMINED), Fault::Overtaken]), Ok(2));
    assert_increments(&*engine, 1);
}

#[test]
fn a_claim_may_be_in_doubt_too() {
    let (ydb, engine) = start();
    let faults = [Fault::Late(UNDETERMINED), Fault::Lost(UNDETERMINED), Fault::Landed(UNDETERMINED)];
    assert_eq!(increment_with(&ydb, &*engine, &faults), Err(Error::Conflict));
    assert_eq!(ydb.state().land(true), Err(Aborted));
    assert_increments(&*engine, 0);
}

#[test]
fn another_replicas_batch_is_not_taken_for_ours() {
    let (ydb, engine) = start();
    let other = ydb.open();
    let ours = engine.write().unwrap();
    assert_eq!(increment(&*other), Ok(2));
    ydb.fail("commit", [Fault::Lost(UNDETERMINED)]);
    assert_eq!(ours.commit(&Model::new().step().put(b"c", b"", 0).take()), Err(Error::Conflict));
    assert_increments(&*engine, 1);
}

#[test]
fn a_commit_with_no_answer_is_settled_after_the_timeout() {
    let ydb = StandIn::start();
    let engine = open(&ydb.url(), IMPATIENT).unwrap();
    assert_eq!(increment_with(&ydb, &*engine, &[Fault::Landed(Reply::Never)]), Ok(2));
    assert_increments(&*engine, 1);
}

#[test]
fn a_commit_that_cannot_be_claimed_stays_undetermined() {
    let ydb = StandIn::start();
    let engine = open(&ydb.url(), IMPATIENT).unwrap();
    ydb.fail("commit", [Fault::Late(UNDETERMINED)]);
    ydb.fail("commit", [Fault::Lost(Reply::Status(Overloaded)); 100]);
    assert!(matches!(increment(&*engine), Err(Error::Undetermined(_))));
    ydb.state().faults.clear();
    assert_eq!(ydb.state().land(true), Ok(()));
    assert_eq!(increment(&*engine), Ok(3));
    assert_increments(&*engine, 2);
}

#[test]
fn old_ids_are_pruned_and_a_pruned_one_is_not_taken_for_a_failure() {
    let (ydb, engine) = start();
    increment(&*engine).unwrap();
    increment(&*engine).unwrap();
    ydb.state().tables.change("UPDATE `/local/yapi/revisions` SET last_batch = 100000");
    increment(&*engine).unwrap();
    assert_eq!(ydb.state().tables.numbers("SELECT serial FROM `/local/yapi/batches` ORDER BY 1"), [0, 2, 100_001]);

    let much_later = "UPDATE `/local/yapi/revisions` SET last_batch = 300000; DELETE FROM `/local/yapi/batches`";
    let outcome = increment_with(&ydb, &*engine, &[Fault::LandedBefore(much_later)]);
    assert!(matches!(outcome, Err(Error::Undetermined(_))), "{outcome:?}");
    assert_increments(&*engine, 4);
}

#[test]
fn a_commit_from_before_a_clearing_cannot_land_after_it() {
    let (ydb, engine) = start();
    let old = engine.write().unwrap();
    engine.clear().unwrap();
    ydb.fail("commit", [Fault::Late(UNDETERMINED)]);
    assert_eq!(old.commit(&Model::new().step().put(b"a", b"", 0).take()), Err(Error::Conflict));
    assert_eq!(ydb.state().land(false), Err(PreconditionFailed));
    assert_eq!(engine.read().unwrap().head(), Ok(Head::NEW));
}

#[test]
fn a_full_batch_of_the_smallest_rows_would_be_within_ydbs_limit() {
    let (ydb, engine) = start();
    let mut model = Model::new();
    model.batch.head.revision = 1 << 40;
    for key in 0..1000_u16 {
        model.put(&key.to_be_bytes(), b"", -1);
    }
    let counted = model.batch.bytes();
    model.commit(&*engine);
    let sent = ydb.state().last_request_bytes;
    assert!(sent > counted && sent * engine.batch_bytes() / counted < 50_000_000, "{sent} for {counted}");
}
