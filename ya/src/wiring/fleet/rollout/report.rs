//! Where a rollout stands in each cluster, and why it stopped.

use std::process::ExitCode;

use serde::Serialize;

use super::record::Phase;
use crate::Result;
use crate::output::{self, Format, Report, table};

/// The first of these that any cluster has is the rollout's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Halt {
    /// The change has done badly, so it may be rolled back.
    Failed,
    /// The change cannot be begun as it is.
    Refused,
    Locked,
    /// How the change is doing there is not known.
    Unreachable,
    /// By a freeze, or for want of an approval.
    Held,
    Interrupted,
}

#[derive(Clone, Debug)]
pub(super) struct Stop {
    pub(super) halt: Halt,
    pub(super) cause: String,
}

impl Halt {
    pub(super) fn because(self, cause: impl ToString) -> Stop {
        Stop { halt: self, cause: cause.to_string() }
    }

    fn status(self) -> u8 {
        match self {
            Self::Failed | Self::Refused => 1,
            Self::Held => 3,
            Self::Unreachable => 4,
            Self::Locked => 5,
            Self::Interrupted => 130,
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Failed => "Correct the change and run the command again, or undo it with `ya fleet rollback`.",
            Self::Refused => "Run the command again when that is put right.",
            Self::Locked => "Wait for that run to end.",
            Self::Unreachable => "Run the same command when it answers, or leave it out with -l context!=NAME.",
            Self::Held => "Run the same command when the change may go in.",
            Self::Interrupted => "Run the same command to go on, from any machine.",
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::wiring::fleet) struct Progress {
    pub(super) ticket: String,
    pub(super) namespace: String,
    /// Absent if it has come to its end.
    pub(super) stopped: Option<Halt>,
    pub(super) clusters: Vec<Standing>,
    pub(super) dry_run: bool,
}

#[derive(Serialize)]
pub(super) struct Standing {
    pub(super) context: String,
    pub(super) stage: Option<String>,
    /// Absent where it could not be read.
    pub(super) phase: Option<Phase>,
    pub(super) stopped: Option<Halt>,
    /// The cause of that, and what else is worth knowing.
    pub(super) notes: Vec<String>,
}

/// As JSON spells it.
fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or("-").into()
}

impl Progress {
    pub(in crate::wiring::fleet) fn print(&self, format: Option<Format>) -> Result<ExitCode> {
        output::print(self, format).map(|_| self.stopped.map_or(0, Halt::status).into())
    }
}

impl Report for Progress {
    fn text(&self) -> String {
        let row = |one: &Standing| {
            [word(&one.stage), one.context.clone(), word(one.phase), word(one.stopped), one.notes.join(" ")]
        };
        table(Some(["STAGE", "CONTEXT", "PHASE", "STOPPED", "NOTES"]), self.clusters.iter().map(row))
    }

    fn failure(&self) -> Option<String> {
        let halt = self.stopped?;
        let places = self.clusters.iter().filter(|one| one.stopped == Some(halt)).map(|one| &one.context);
        let places = Some(rules::text::some_of(places)).filter(|places| !places.is_empty());
        let is_undone = |one: &Standing| matches!(one.phase, Some(Phase::Pending | Phase::RolledBack));
        let advice = match halt {
            Halt::Failed if self.clusters.iter().all(is_undone) => "What it changed is rolled back.",
            halt => halt.advice(),
        };
        let places = places.map(|places| format!(" at {places}")).unwrap_or_default();
        Some(format!("{} stopped{places}: {}. {advice}", self.ticket, word(halt)))
    }
}
