//! Loads a period of history. It replaces the minutes that the source has, and leaves the others and the watermark.

use std::fmt;

use crate::source::prometheus::{self, Prometheus};
use crate::store::{self, Store};
use crate::time::{DAY, Minute, Period};

const MAX_DAYS: i64 = 400;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the period is empty: its end must be at least a minute after its start")]
    Empty,
    #[error("the period is too recent: the source's minutes are complete only up to {}", .0.start())]
    TooRecent(Minute),
    #[error("the period is over {MAX_DAYS} days; load it in parts")]
    TooLong,
    #[error("{}. To go on, repeat it with --from {}", .1, .0.start())]
    Source(Minute, prometheus::Error),
    #[error("the meter's store failed: {}. To go on, repeat it with --from {}", .1, .0.start())]
    Store(Minute, store::Error),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// As asked, without the minutes that are too recent.
    pub period: Period,
    /// How many of its minutes the source has. The others are gaps.
    pub measured: i64,
    pub rows: u64,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { period, measured, rows } = self;
        write!(f, "{rows} rows in {measured} minutes from {} to {}", period.from.start(), period.to.start())?;
        match period.minutes() - measured {
            0 => Ok(()),
            missing => write!(f, "; the source has no data for {missing} of the period's {} minutes", period.minutes()),
        }
    }
}

/// `progress` gets the end of what has been loaded, after each window.
pub fn run(
    source: &Prometheus,
    store: &dyn Store,
    period: Period,
    progress: &mut dyn FnMut(Minute),
) -> Result<Summary, Error> {
    let horizon = source.horizon();
    let period = match (Period { from: period.from, to: period.to.min(horizon) }) {
        _ if period.is_empty() => return Err(Error::Empty),
        past if past.is_empty() => return Err(Error::TooRecent(horizon)),
        past if past.minutes() > MAX_DAYS * DAY => return Err(Error::TooLong),
        past => past,
    };
    let (mut summary, mut reached) = (Summary { period, measured: 0, rows: 0 }, period.from);
    for reading in source.read(period) {
        let batch = reading.map_err(|error| Error::Source(reached, error))?.batch;
        if !batch.measured.is_empty() {
            store.write(&batch).map_err(|error| Error::Store(reached, error))?;
        }
        summary.measured += batch.measured.len() as i64;
        summary.rows += batch.rows.len() as u64;
        reached = batch.period.to;
        progress(reached);
    }
    Ok(summary)
}
