//! What clients saw of a few keys, and the checks of it.

use std::collections::{BTreeMap, BTreeSet};

use etcd_client::proto::{PbEvent, PbKeyValue};
use porcupine_rs::{CheckResult, Model, Operation};

use crate::client::revision_of;
use crate::server::PATIENCE;

/// No number is written twice. None is an absent key.
pub(crate) type Value = Option<u64>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Get,
    /// A put, or a deletion.
    Set(Value),
    Swap {
        from: Value,
        to: u64,
    },
}

impl Action {
    pub(crate) fn applied_to(self, before: Value) -> Value {
        match self {
            Self::Set(after) => after,
            Self::Swap { from, to } if from == before => Some(to),
            _ => before,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Answer {
    /// What the key held before the action.
    pub(crate) found: Value,
    pub(crate) revision: i64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Record {
    pub(crate) key: u8,
    pub(crate) action: Action,
    /// None if the outcome is unknown.
    pub(crate) answer: Option<Answer>,
    pub(crate) called: i64,
    /// For an unknown outcome, when the server that had the request was running again.
    pub(crate) returned: i64,
}

impl Record {
    pub(crate) fn is_acknowledged_write(&self) -> bool {
        self.answer.is_some_and(|answer| self.action.applied_to(answer.found) != answer.found)
    }
}

pub(crate) fn value_of(kv: Option<&PbKeyValue>) -> Value {
    kv.filter(|kv| kv.version > 0).map(|kv| str::from_utf8(&kv.value).unwrap().parse().unwrap())
}

#[derive(Clone)]
struct Register;

impl Model for Register {
    /// All that the key may hold, since a write with an unknown outcome may or may not have happened.
    type State = BTreeSet<Value>;
    type Op = Record;
    type Metadata = ();

    fn partition_operations(history: &[Operation<Self>]) -> Vec<Vec<Operation<Self>>> {
        let mut keys = BTreeMap::<_, Vec<_>>::new();
        history.iter().for_each(|operation| keys.entry(operation.op.key).or_default().push(operation.clone()));
        keys.into_values().collect()
    }

    fn init() -> Self::State {
        [None].into()
    }

    fn step(state: &Self::State, record: &Record) -> (bool, Self::State) {
        match record.answer {
            Some(answer) => (state.contains(&answer.found), [record.action.applied_to(answer.found)].into()),
            None => (true, state.iter().flat_map(|value| [*value, record.action.applied_to(*value)]).collect()),
        }
    }
}

pub(crate) fn linearizability(history: &[Record]) -> CheckResult {
    let operation = |record: &Record| Operation::<Register> {
        client_id: None,
        call_time: record.called,
        return_time: record.returned,
        op: *record,
        metadata: None,
    };
    porcupine_rs::check_operations_timeout(&history.iter().map(operation).collect::<Vec<_>>(), PATIENCE)
}

/// The same history, but one read finds a value that an acknowledged write had replaced before the read began.
pub(crate) fn with_a_lost_write(history: &[Record]) -> Vec<Record> {
    let is_put = |record: &Record| matches!(record.action, Action::Set(Some(_)));
    let next = |time: i64, is_wanted: &dyn Fn(&Record) -> bool| {
        let fits = |record: &Record| record.key == 0 && record.called > time && record.answer.is_some();
        history.iter().position(|record| fits(record) && is_wanted(record)).unwrap()
    };
    let old = history[next(0, &is_put)];
    let lost = history[next(old.returned, &is_put)];
    let read = next(lost.returned, &|record| record.action == Action::Get);
    let mut doctored = history.to_vec();
    doctored[read].answer.as_mut().unwrap().found = old.action.applied_to(None);
    doctored
}

/// The checker knows one key at a time, and no revisions. This holds each answer to the log at the answer's revision,
/// so no acknowledged write is missing, and no get has one revision's number and another's data.
pub(crate) fn check_against_the_log(history: &[Record], log: &[PbEvent]) {
    let changes = log.iter().map(|event| event.kv.as_ref().unwrap());
    let changes: BTreeMap<_, _> = changes.map(|kv| ((kv.key[0], kv.mod_revision), value_of(Some(kv)))).collect();
    let at = |key, revision| changes.range((key, 0)..=(key, revision)).next_back().and_then(|(_, value)| *value);
    for event in log {
        let before = at(event.kv.as_ref().unwrap().key[0], revision_of(event) - 1);
        assert_eq!(value_of(event.prev_kv.as_ref()), before, "{event:?}");
    }
    let mut moments = Vec::new();
    for record in history {
        let Some(Answer { found, revision }) = record.answer else { continue };
        let is_write = record.is_acknowledged_write();
        assert_eq!(at(record.key, revision - i64::from(is_write)), found, "{record:?}");
        assert_eq!(at(record.key, revision), record.action.applied_to(found), "{record:?}");
        moments.extend([(record.called, false, revision - i64::from(is_write)), (record.returned, true, revision)]);
    }
    moments.sort_unstable();
    let mut latest = 0;
    for (_, is_return, revision) in moments {
        if is_return {
            latest = latest.max(revision);
        } else {
            assert!(revision >= latest, "a request began at revision {revision} after another had seen {latest}");
        }
    }
}
