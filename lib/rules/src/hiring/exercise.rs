//! Marks the Algorithms exercise.

use std::time::Duration;

use super::{Reason, Section, Target, Verdict};
use crate::duration::format;
use crate::text::line;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exercise {
    pub requests: u32,
    pub interval: Duration,
    pub timeout: Duration,
}

/// What came of one request.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// The status is absent where the exercise is only to connect.
    Answered {
        status: Option<u16>,
        latency: Duration,
    },
    TimedOut,
    /// The pod refused, reset or garbled the exchange.
    Broken(String),
    /// We could not make the request, for want of sockets or memory.
    NotSent,
}

impl Exercise {
    /// The most requests that can be under way at once.
    pub fn sockets(&self) -> u32 {
        self.requests.min(self.timeout.as_nanos().div_ceil(self.interval.as_nanos()) as u32)
    }

    /// `stall` is the longest that we ourselves were kept from running. There is no verdict where the fault may be
    /// ours, and the candidate starts over.
    pub fn mark(&self, target: &Target, answers: &[Answer], stall: Duration) -> Option<Verdict> {
        if answers.len() != self.requests as usize || answers.contains(&Answer::NotSent) {
            return None;
        }
        let mut slowest = Duration::ZERO;
        let (mut slow, mut wrong, mut first_wrong) = (0, 0, None);
        for answer in answers {
            let mistake = match answer {
                Answer::Answered { status: Some(status), .. } if !(200..300).contains(status) => {
                    format!("HTTP {status}")
                }
                Answer::Broken(cause) => line(cause, 100),
                Answer::Answered { latency, .. } if *latency <= self.timeout => {
                    slowest = slowest.max(*latency);
                    continue;
                }
                _ => {
                    slow += 1;
                    continue;
                }
            };
            wrong += 1;
            first_wrong.get_or_insert(mistake);
        }
        if wrong == 0 && slow > 0 && stall > self.timeout / 4 {
            return None;
        }

        let (good, limit) = (self.requests - slow - wrong, format(self.timeout));
        let mut message = format!("{target}: {good} of {} answered well", self.requests);
        if good > 0 {
            message += &format!(", the slowest in {:.1} ms", slowest.as_secs_f64() * 1000.0);
        }
        if let Some(first) = first_wrong {
            message += &format!("; {wrong} went wrong ({first})");
        }
        if slow > 0 {
            message += &format!("; {slow} took over {limit}");
        }
        let reason = if good == self.requests { Reason::Passed } else { Reason::Failed };
        Some(Verdict::new(Section::Algorithms, reason, message + "."))
    }
}

impl Verdict {
    pub fn not_applicable() -> Self {
        Self::new(Section::Algorithms, Reason::NotApplicable, "The pod has no port, or is on the host's network.")
    }

    pub fn postponed(cause: &str) -> Self {
        let message =
            format!("Tank cannot hold the exercise: {}. That is our fault, and we keep trying.", line(cause, 300));
        Self::new(Section::Algorithms, Reason::Postponed, message)
    }

    pub fn unreachable(target: &Target, warm_up: Duration, last: &Answer) -> Self {
        let cause = match last {
            Answer::Broken(cause) => line(cause, 100),
            _ => "timed out".into(),
        };
        let message = format!("{target}: nothing answered in {} ({cause}). We keep trying.", format(warm_up));
        Self::new(Section::Algorithms, Reason::Unreachable, message)
    }
}
