//! For how long a store keeps what. It deletes by the retention that it has on record. A longer one in the
//! configuration replaces that at once, and a shorter one only when somebody confirms it.

use api::meter::Step;
use serde::Deserialize;

use super::{Error, Result, Store};
use crate::time::{DAY, HOUR, Minute, Period};

/// In whole days of UTC, besides the present one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Retention {
    pub minute_days: u16,
    pub rollup_days: u16,
}

impl Default for Retention {
    fn default() -> Self {
        Self { minute_days: 7, rollup_days: 400 }
    }
}

pub struct Terms {
    pub configured: Retention,
    /// Absent in a new store, and in one from before there was a record.
    pub recorded: Option<Retention>,
    /// The midnight before which minute rows have expired, or zero.
    pub horizon: Minute,
}

impl Terms {
    pub fn in_force(&self) -> Retention {
        self.configured.at_least(self.recorded.unwrap_or(self.configured))
    }

    pub fn await_confirmation(&self) -> bool {
        self.in_force() != self.configured
    }
}

impl Retention {
    pub(super) fn checked(self) -> Result<Self> {
        let Self { minute_days, rollup_days } = self;
        match (1..=rollup_days).contains(&minute_days) {
            true => Ok(self),
            false => Err(Error::Refused(format!(
                "retention.minuteDays is {minute_days}, and must be from 1 to retention.rollupDays ({rollup_days})"
            ))),
        }
    }

    /// The horizon: the midnight from which minute rows are kept.
    pub fn minutes_from(self, now: Minute) -> Minute {
        days_before(now, self.minute_days)
    }

    pub fn rollups_from(self, now: Minute) -> Minute {
        days_before(now, self.rollup_days)
    }

    fn at_least(self, other: Self) -> Self {
        Self {
            minute_days: self.minute_days.max(other.minute_days),
            rollup_days: self.rollup_days.max(other.rollup_days),
        }
    }
}

fn days_before(now: Minute, days: u16) -> Minute {
    (now.floor(Step::Day) - DAY * i64::from(days)).max(Minute(0))
}

/// The first minute of which the store has a figure.
pub fn oldest(store: &dyn Store) -> Result<Option<Minute>> {
    Ok(store.coverage(Period::starting(Minute(0), 0))?.iter().map(|cluster| cluster.life.from).min())
}

/// Brings the record up to the configuration, wherever that is longer.
pub(super) fn settle(store: &dyn Store, now: Minute) -> Result<()> {
    let terms = store.terms()?;
    let in_force = match terms.recorded {
        Some(_) => terms.in_force(),
        None => oldest(store)?.map_or(terms.configured, |oldest| evident(&terms, oldest, now)),
    };
    if terms.recorded == Some(in_force) { Ok(()) } else { store.record(in_force) }
}

/// The retention that a store with no record shows signs of. Its horizon gives that of minutes. Rollups show only that
/// theirs was longer than the configuration's, and not by how much, so then they are all kept.
fn evident(terms: &Terms, oldest: Minute, now: Minute) -> Retention {
    // Expiry is hourly, so for a while after midnight it is a day behind.
    let today = (now - 2 * HOUR).floor(Step::Day);
    let age = |time: Minute| ((today.0 - time.floor(Step::Day).0) / DAY).clamp(0, u16::MAX.into()) as u16;
    let minute_days = age(if terms.horizon > Minute(0) { terms.horizon } else { oldest });
    let rollup_days = if age(oldest) > terms.configured.rollup_days { u16::MAX } else { minute_days };
    terms.configured.at_least(Retention { minute_days, rollup_days })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_with_no_record_keeps_an_unchanged_retention_and_shows_a_longer_one() {
        let (today, usual) = (Minute(20_000 * DAY), Retention::default());
        let shown = |configured, last_expiry: Minute, now| {
            let terms = Terms { configured, recorded: None, horizon: usual.minutes_from(last_expiry) };
            evident(&terms, usual.rollups_from(last_expiry), now)
        };
        assert_eq!(shown(usual, today + 700, today + 730), usual);
        assert_eq!(shown(usual, today - 20, today + 30), usual);
        let shorter = Retention { minute_days: 3, rollup_days: 30 };
        assert_eq!(shown(shorter, today + 700, today + 730), Retention { minute_days: 7, rollup_days: u16::MAX });
    }
}
