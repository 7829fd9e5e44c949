//! The meter counts time in whole minutes of UTC.

use std::ops::{Add, Sub};

use api::meter::Step;
use jiff::Timestamp;

pub const HOUR: i64 = Step::Hour.minutes();
pub const DAY: i64 = Step::Day.minutes();

/// The minute that starts this many minutes after 1970 did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Minute(pub i64);

impl Minute {
    pub fn containing(time: Timestamp) -> Self {
        Self(time.as_second().div_euclid(60))
    }

    pub fn now() -> Self {
        Self::containing(Timestamp::now())
    }

    pub fn start(self) -> Timestamp {
        let beyond = if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Timestamp::from_second(self.0.saturating_mul(60)).unwrap_or(beyond)
    }

    pub fn floor(self, step: Step) -> Self {
        Self(self.0 - self.0.rem_euclid(step.minutes()))
    }

    pub fn ceil(self, step: Step) -> Self {
        (self + (step.minutes() - 1)).floor(step)
    }
}

impl Add<i64> for Minute {
    type Output = Self;

    fn add(self, minutes: i64) -> Self {
        Self(self.0 + minutes)
    }
}

impl Sub<i64> for Minute {
    type Output = Self;

    fn sub(self, minutes: i64) -> Self {
        Self(self.0 - minutes)
    }
}

/// From one minute up to another, which it leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub from: Minute,
    pub to: Minute,
}

impl Period {
    pub fn starting(from: Minute, minutes: i64) -> Self {
        Self { from, to: from + minutes }
    }

    pub fn ending(to: Minute, minutes: i64) -> Self {
        Self { from: to - minutes, to }
    }

    pub fn minutes(self) -> i64 {
        (self.to.0 - self.from.0).max(0)
    }

    pub fn is_empty(self) -> bool {
        self.to <= self.from
    }

    pub fn contains(self, minute: Minute) -> bool {
        (self.from..self.to).contains(&minute)
    }

    /// The part that is also in the other, which may be empty.
    pub fn within(self, other: Self) -> Self {
        let from = self.from.max(other.from);
        Self { from, to: self.to.min(other.to).max(from) }
    }
}
