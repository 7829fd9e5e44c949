//! What a cluster remembers of a ticket's rollout. It is written before each step and after it, and holds nothing secret.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::workload::Watched;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Record {
    /// The same in each cluster of one rollout, however many runs that takes.
    pub(super) began: Timestamp,
    /// Of what this cluster is to get.
    pub(super) digest: String,
    pub(super) phase: Phase,
    /// How many of the manifests are written.
    pub(super) written: usize,
    /// The last revision of the Helm release before ours.
    pub(super) revision: u64,
    /// Whether the writing failed. It is not tried again unasked, since a hook or a Job may have run.
    pub(super) has_failed: bool,
    pub(super) watched: Vec<Watched>,
    /// Absent while there is nothing to undo.
    pub(super) undo: Option<Undo>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Phase {
    #[default]
    Pending,
    Applying,
    /// It waits to be ready, hired and through probation.
    Applied,
    Done,
    RollingBack,
    RolledBack,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Undo {
    /// The earlier objects are in a Secret.
    Objects,
    /// With no revision to go back to, it is uninstalled.
    Release { name: String, revision: Option<u64> },
    /// Why the earlier objects were not kept.
    Lost(String),
}

impl Record {
    /// The start of another attempt. After a rollout that did not come to its end in every cluster, it still goes back to
    /// before that one. `all` are the records of the fleet.
    pub(super) fn anew(&self, began: Timestamp, digest: &str, all: &[Self]) -> Self {
        let is_unfinished = all.iter().any(|other| other.began == self.began && other.phase != Phase::Done);
        let undo = self.undo.clone().filter(|_| is_unfinished && self.has_changed_something());
        Self { began, digest: digest.into(), undo, ..Self::default() }
    }

    pub(super) fn has_changed_something(&self) -> bool {
        self.undo.is_some() && self.phase != Phase::RolledBack
    }
}

/// When the rollout began that these records belong to, each with the digest that its cluster is now to get.
pub(super) fn beginning<'a>(records: impl Iterator<Item = (Record, &'a str)>, now: Timestamp) -> Timestamp {
    let (same, others): (Vec<_>, Vec<_>) = records.partition(|(record, digest)| record.digest == *digest);
    // It goes on where it is under way, and is widened or corrected where it is not, unless it has ended there.
    let has_ended = |began: &Timestamp| {
        same.iter().all(|(record, _)| record.phase == Phase::Done)
            && others.iter().any(|(record, _)| record.phase == Phase::Done && record.began >= *began)
    };
    let latest = same.iter().chain(&others).map(|(record, _)| record.began).max().unwrap_or_default();
    // Whatever this machine's clock says, a later rollout counts as later.
    let new = now.max(latest + rules::duration::SECOND);
    same.iter().map(|(record, _)| record.began).max().filter(|began| !has_ended(began)).unwrap_or(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn record(phase: Phase) -> Record {
        Record { began: at(10), digest: "v1".into(), phase, written: 2, undo: Some(Undo::Objects), ..Record::default() }
    }

    #[test]
    fn a_resumed_rollout_is_the_same_one_and_a_changed_one_is_later() {
        let began = |records: [(Phase, &'static str); 2], now| {
            beginning(records.into_iter().map(|(phase, digest)| (record(phase), digest)), at(now))
        };
        assert_eq!(began([(Phase::Done, "v1"), (Phase::Pending, "v1")], 50), at(10));
        assert_eq!(began([(Phase::Done, "v1"), (Phase::Done, "v1")], 50), at(10));
        assert_eq!(began([(Phase::Done, "v1"), (Phase::Done, "v2")], 50), at(50));
        assert_eq!(began([(Phase::Applied, "v2"), (Phase::Pending, "v2")], 5), at(11));
    }

    #[test]
    fn a_rollout_that_is_widened_or_corrected_in_one_cluster_is_the_same_one() {
        let older = Record { began: at(5), ..record(Phase::Done) };
        for other in [Record::default(), older, record(Phase::Applied)] {
            assert_eq!(beginning([(record(Phase::Done), "v1"), (other, "v2")].into_iter(), at(50)), at(10));
        }
    }

    #[test]
    fn only_a_change_that_did_not_come_through_everywhere_is_still_undone_by_the_next() {
        use Phase::*;
        for (here, elsewhere, is_kept) in
            [(Applied, Pending, true), (Done, Applied, true), (Done, Done, false), (RolledBack, Pending, false)]
        {
            let next = record(here).anew(at(20), "v2", &[record(here), record(elsewhere)]);
            assert_eq!((next.phase, next.written, next.undo.is_some()), (Pending, 0, is_kept), "{here:?}");
        }
    }
}
