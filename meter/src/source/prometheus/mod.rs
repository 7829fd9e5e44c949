//! Reads a cluster's minutes from VictoriaMetrics or Prometheus.
//!
//! ```text
//! client -> answer -> senders (who is believed) -> survey (of tracks and facts) -> rows
//! ```
//!
//! It asks for raw samples only. The servers' functions differ from each other, look back, extrapolate and are cached;
//! raw samples do none of that. A minute depends only on the samples near it, so it is the same in any window.

pub mod answer;
mod client;
mod clusters;
mod config;
mod estate;
mod facts;
mod objects;
mod rows;
mod senders;
mod survey;
mod track;
mod workload;

pub use client::Error;
pub use config::Config;

use api::meter::Step;
use jiff::Timestamp;

use crate::row::Batch;
use crate::source::{Classes, Units};
use crate::time::{HOUR, Minute, Period};
use client::Client;
use survey::{MAX_CONTAINER_MINUTES, Survey};
use track::Window;

pub struct Prometheus {
    config: Config,
    units: Units,
    classes: Classes,
    client: Client,
    sources: i64,
}

pub struct Reading {
    pub batch: Batch,
    /// The newest sample is well past this, so the minutes before it will not change. Absent if there was no sample.
    pub settled: Option<Minute>,
}

impl Prometheus {
    pub fn new(config: Config, units: Units) -> Result<Self, Error> {
        config.check().map_err(Error::Config)?;
        Ok(Self { client: Client::new(&config)?, config, units, classes: Classes::default(), sources: 1 })
    }

    pub fn with_classes(self, classes: Classes) -> Self {
        Self { classes, ..self }
    }

    /// So many sources share the memory of one, and so need not wait for each other.
    pub fn one_of(self, sources: usize) -> Self {
        Self { sources: sources as i64, ..self }
    }

    /// The end of the last minute whose samples should all have arrived.
    pub fn horizon(&self) -> Minute {
        let behind = i64::from(self.config.max_sample_gap_seconds + self.config.delay_seconds);
        Minute((Timestamp::now().as_second() - behind).div_euclid(60))
    }

    /// The period in order, in windows that fit our memory and the server's limits. It ends after an error.
    pub fn read(&self, period: Period) -> impl Iterator<Item = Result<Reading, Error>> {
        Readings { source: self, left: period, minutes: 1, ceiling: HOUR }
    }
}

struct Readings<'a> {
    source: &'a Prometheus,
    left: Period,
    /// The next window's length, which doubles up to the ceiling. A window that was too long lowers the ceiling.
    minutes: i64,
    ceiling: i64,
}

impl Iterator for Readings<'_> {
    type Item = Result<Reading, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let Prometheus { config, units, classes, client, sources } = self.source;
        while !self.left.is_empty() {
            // A store recomputes each hour that a batch touches.
            let hour = Period::starting(self.left.from.floor(Step::Hour), HOUR);
            let period = Period::starting(self.left.from, self.minutes).within(hour).within(self.left);
            match Survey::take(client, config, classes, Window { period, reach: config.max_sample_gap_seconds.into() })
            {
                Ok(survey) => {
                    let affordable = MAX_CONTAINER_MINUTES / (survey.containers * sources).max(1);
                    (self.left.from, self.minutes) =
                        (period.to, (self.minutes * 2).min(affordable).clamp(1, self.ceiling));
                    return Some(Ok(rows::reading(survey, config, units)));
                }
                Err(Error::Limit(_) | Error::Broken(_)) if period.minutes() > 1 => {
                    (self.minutes, self.ceiling) = (period.minutes() / 2, period.minutes() / 2);
                }
                Err(error) => {
                    self.left.from = self.left.to;
                    return Some(Err(error));
                }
            }
        }
        None
    }
}
