//! Keeps the store up with one VictoriaMetrics or Prometheus. Each source has a thread, so none waits for another.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use api::meter::SourceState;

use crate::row::Batch;
use crate::source::health::Health;
use crate::source::prometheus::{self, Prometheus, Reading};
use crate::store::{self, Store};
use crate::time::{DAY, HOUR, Period};

/// How many minutes of the past a new source starts with.
const FIRST_MINUTES: i64 = HOUR;
/// For how many minutes the watermark waits at the newest sample, for an agent to send what it has buffered.
const PATIENCE: i64 = DAY;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(60);
const NAMED_NODES: usize = 3;

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Source(#[from] prometheus::Error),
    #[error("the meter's store failed: {0}")]
    Store(#[from] store::Error),
    #[error(
        "it answers, but has no recent series of cAdvisor or kube-state-metrics; check its scrapes and the source's `labels`"
    )]
    Silent,
}

/// Blocks until `stop`, which it looks at between windows.
pub fn follow(source: &Prometheus, store: &dyn Store, health: &Health, stop: &AtomicBool) {
    let (is_stopped, mut retry) = (|| stop.load(Ordering::Relaxed), FIRST_RETRY);
    let wait_until = |is_time: &dyn Fn() -> bool| {
        while !is_time() && !is_stopped() {
            std::thread::sleep(Duration::from_millis(200));
        }
    };
    while !is_stopped() {
        let horizon = source.horizon();
        match catch_up(source, store, health, stop) {
            Ok(()) => {
                retry = FIRST_RETRY;
                wait_until(&|| source.horizon() != horizon);
            }
            Err(trouble) => {
                health.set(SourceState::Down, Some(trouble.to_string()));
                let again = Instant::now() + retry;
                retry = (retry * 2).min(LAST_RETRY);
                wait_until(&|| Instant::now() >= again);
            }
        }
    }
}

/// A batch is written before the watermark passes it, so a crash between the two only has it written again.
fn catch_up(source: &Prometheus, store: &dyn Store, health: &Health, stop: &AtomicBool) -> Result<(), Trouble> {
    let (cluster, horizon) = (health.get().cluster, source.horizon());
    let mut watermark = match store.watermark(&cluster)? {
        Some(watermark) => watermark,
        None => store.set_watermark(&cluster, horizon - FIRST_MINUTES).map(|()| horizon - FIRST_MINUTES)?,
    };
    health.reached(watermark);
    // The last minute is read in any case, as it tells how the source is.
    for reading in source.read(Period { from: watermark.min(horizon - 1), to: horizon }) {
        let Reading { batch, settled } = reading?;
        if !batch.measured.is_empty() {
            store.write(&batch)?;
        }
        // A gap is passed only once there are samples beyond it.
        let settled = settled.unwrap_or_default();
        let reached = settled.max(horizon - PATIENCE).min(batch.period.to);
        if reached > watermark {
            store.set_watermark(&cluster, reached)?;
            health.reached(reached);
            if settled > watermark && batch.period.to < horizon {
                health.set(SourceState::Backfilling, None);
            }
            watermark = reached;
        }
        if batch.period.to == horizon {
            let lack = lack(&batch)?;
            health.set(if lack.is_some() { SourceState::Degraded } else { SourceState::Up }, lack);
        }
        if stop.load(Ordering::Relaxed) {
            break;
        }
    }
    Ok(())
}

/// What is missing from the batch's last minute.
fn lack(batch: &Batch) -> Result<Option<String>, Trouble> {
    let last = batch.measured.last().filter(|last| last.minute + 1 == batch.period.to).ok_or(Trouble::Silent)?;
    let rows = || {
        batch
            .rows
            .iter()
            .filter(|row| row.minute == last.minute && row.seconds == 60 && row.series.item.resource.is_empty())
    };
    if rows().next().is_some() && rows().all(|row| row.requested.is_none()) {
        return Ok(Some("it has no requests from kube-state-metrics, so only use is known".into()));
    }
    let mut has_use = BTreeMap::<&str, bool>::new();
    for row in rows() {
        *has_use.entry(&row.series.node).or_default() |= row.used.is_some();
    }
    let silent: Vec<_> = has_use.iter().filter(|(_, has_use)| !**has_use).map(|(node, _)| *node).collect();
    let (named, more) =
        (silent[..silent.len().min(NAMED_NODES)].join(", "), if silent.len() > NAMED_NODES { ", …" } else { "" });
    let cause = format!("it has no use from cAdvisor on {} of {} nodes: {named}{more}", silent.len(), has_use.len());
    Ok((!silent.is_empty()).then_some(cause))
}
