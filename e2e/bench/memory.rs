//! The memory of `superapp` and of its baseline, in MiB.

use anyhow::Result;
use yanetes_e2e::operator;

use crate::process::Process;
use crate::results::Samples;

const MIB: f64 = 1024.0 * 1024.0;

/// The larger of the replicas.
pub(crate) fn ours(metric: &str) -> Samples {
    let each = operator::replicas().into_iter().map(|replica| operator::sum(&operator::metrics(&replica), metric, &[]));
    Samples(vec![each.fold(0.0, f64::max) / MIB])
}

pub(crate) fn controller_manager(read: fn(Process) -> Result<f64>) -> Result<Samples> {
    Ok(Samples(vec![read(Process::controller_manager()?)?]))
}
