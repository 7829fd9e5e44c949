//! Work that is done in a process of its own, so that the peak of memory is its own too.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use api::meter::Dimension;
use meter::source::backfill;
use meter::source::prometheus::Prometheus;
use meter::store::Config;
use meter::time::{Minute, Period};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fill::{self, START};
use super::report;
use crate::process::Process;

#[derive(Serialize, Deserialize)]
pub(super) enum Job {
    Write { store: Value, containers: usize },
    Collect { store: Value, source: Value, minute: i64, containers: usize },
    Report { store: Value, from: i64, to: i64 },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub(super) seconds: Vec<f64>,
    pub(super) peak_mib: f64,
}

impl Job {
    pub(super) fn apart(&self) -> Result<Outcome> {
        let mut bench = Command::new(std::env::current_exe()?);
        let output = bench.arg("--meter-job").arg(serde_json::to_string(self)?).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "a job of the meter's failed");
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

/// Does the job in this process, and prints its outcome.
pub(crate) fn work(job: &str) -> Result<()> {
    let job: Job = serde_json::from_str(job)?;
    let (Job::Write { store, .. } | Job::Collect { store, .. } | Job::Report { store, .. }) = &job;
    let (store, mut seconds) = (Config::deserialize(store)?.open()?, Vec::new());
    match job {
        Job::Write { containers, .. } => {
            // Every pod is new in the first minute and again after midnight, and the last minute comes twice.
            for minute in [-3, -2, -1, 0, 1, 2, 2] {
                let (batch, started) = (fill::batch(Period::starting(START + minute, 1), containers), Instant::now());
                store.write(&batch)?;
                seconds.push(started.elapsed().as_secs_f64());
            }
            let pods = report(&store, Dimension::Unit, Period::starting(START - 3, 6), None)?.total.pods;
            ensure!((pods - (containers / 2) as f64).abs() < 1e-3, "{pods} pods were stored");
        }
        Job::Collect { source, minute, containers, .. } => {
            let source = Prometheus::new(serde_json::from_value(source)?, Default::default())?;
            let (period, started) = (Period::starting(Minute(minute), 1), Instant::now());
            backfill::run(&source, &*store, period, &mut |_| {})?;
            seconds.push(started.elapsed().as_secs_f64());
            let total = report(&store, Dimension::Unit, period, None)?.total;
            ensure!(
                total.used.is_some() && (total.pods - (containers / 2) as f64).abs() < 1e-3,
                "wrong counts: {total:?}"
            );
        }
        Job::Report { from, to, .. } => {
            let usage =
                report(&store, Dimension::Container, Period { from: Minute(from), to: Minute(to) }, Some("unit-1"))?;
            ensure!(!usage.lines.is_empty(), "the report is empty");
        }
    }
    println!("{}", serde_json::to_string(&Outcome { seconds, peak_mib: Process::own().peak_mib()? })?);
    Ok(())
}
