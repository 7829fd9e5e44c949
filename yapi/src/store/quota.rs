//! The disk quota and its alarm. Both follow from the database's size, so replicas agree and nothing is stored.
//!
//! Kubernetes frees space by writing: it marks an object as deleted, takes its finalizers off, and notes each
//! compaction in a key. So the alarm stops growth, and keeps a reserve for changes to what is there.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use etcd_client::proto::PbPutRequest;
use yapi_engine::{Engine, Space};

use super::Store;
use super::draft::Draft;
use crate::error::{Error, Result};
use crate::metrics::Metrics;

/// For a database on a disk of ours. It is the most that etcd advises.
const DEFAULT_BYTES: u64 = 8 << 30;
/// Enough for a deletion's timestamp, or the conditions of a namespace that is being emptied.
const SMALL_GROWTH: usize = 4096;
/// The API server compacts only once it has written this.
const COMPACTION_KEY: &[u8] = b"compact_rev_key";
const MEASURE_EVERY: Duration = Duration::from_secs(15);
const MEASURE_IN_ALARM: Duration = Duration::from_secs(1);

/// What may be put. Deleting and compacting are always allowed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Allowance {
    Anything,
    SmallChanges,
    Nothing,
}

/// `is_guarded` says that the put depends on a comparison, as each of the API server's does.
pub(super) fn needs_space(draft: &mut Draft<'_>, put: &PbPutRequest, is_guarded: bool) -> Result<()> {
    let is_allowed = match draft.allowance {
        Allowance::Anything => true,
        _ if put.key == COMPACTION_KEY && put.value.len() <= SMALL_GROWTH => true,
        Allowance::SmallChanges if is_guarded => {
            draft.get(&put.key)?.is_some_and(|stored| put.value.len() <= stored.value.len() + SMALL_GROWTH)
        }
        _ => false,
    };
    if is_allowed { Ok(()) } else { Err(Error::NoSpace) }
}

/// The quota in force, if there is one. The last quarter of a disk is for the reserve and the log.
fn limit(asked: Option<u64>, space: Space) -> Option<u64> {
    let asked = asked.or(space.capacity.map(|_| DEFAULT_BYTES)).filter(|bytes| *bytes > 0)?;
    Some(space.capacity.map_or(asked, |capacity| asked.min(capacity / 4 * 3)))
}

pub(crate) struct Quota {
    asked: Option<u64>,
    is_alarmed: AtomicBool,
    is_reserve_spent: AtomicBool,
    /// How many more bytes may be written before the size is measured again.
    credit: AtomicU64,
    metrics: Arc<Metrics>,
}

impl Quota {
    pub(super) fn new(asked: Option<u64>, metrics: Arc<Metrics>) -> Self {
        Self { asked, is_alarmed: false.into(), is_reserve_spent: false.into(), credit: 0.into(), metrics }
    }

    pub(crate) fn is_alarmed(&self) -> bool {
        self.is_alarmed.load(SeqCst)
    }

    /// For the next batch. If the size cannot be had, the last one stands.
    pub(super) fn allowance(&self, engine: &dyn Engine) -> Allowance {
        if self.credit.load(SeqCst) == 0 && self.measure(engine).is_err() {
            self.credit.store(1 << 20, SeqCst);
        }
        match (self.is_alarmed(), self.is_reserve_spent.load(SeqCst)) {
            (false, _) => Allowance::Anything,
            (true, false) => Allowance::SmallChanges,
            (true, true) => Allowance::Nothing,
        }
    }

    pub(super) fn spend(&self, bytes: usize) {
        self.credit.update(SeqCst, SeqCst, |credit| credit.saturating_sub(bytes as u64));
    }

    fn measure(&self, engine: &dyn Engine) -> Result<Space> {
        let space = engine.space()?;
        let (used, in_force) = (space.used, limit(self.asked, space));
        let quota = in_force.unwrap_or(u64::MAX);
        // It ends a tenth below the quota, so that it does not come and go with each write.
        let holds = |was_alarmed| used >= if was_alarmed { quota - quota / 10 } else { quota };
        let was_alarmed = self.is_alarmed.update(SeqCst, SeqCst, holds);
        match (was_alarmed, holds(was_alarmed)) {
            (false, true) => tracing::error!(
                used,
                quota,
                "alarm NOSPACE: nothing new is stored. Delete objects and let them be compacted, or give yapi more disk \
                 and a larger --quota-bytes"
            ),
            (true, false) => tracing::info!(used, quota, "the alarm NOSPACE has ended"),
            _ => {}
        }
        self.is_reserve_spent.store(used >= quota.saturating_add(quota / 8), SeqCst);
        self.credit.store(quota / 100, SeqCst);
        let Metrics { database_bytes, used_bytes, quota_bytes, space_alarm, .. } = &*self.metrics;
        for (gauge, bytes) in [(database_bytes, space.size), (used_bytes, used), (quota_bytes, in_force.unwrap_or(0))] {
            gauge.set(bytes.try_into().unwrap_or(i64::MAX));
        }
        space_alarm.set(holds(was_alarmed).into());
        Ok(space)
    }
}

impl Store {
    /// Also raises or ends the alarm.
    pub(crate) async fn measure(&self) -> Result<Space> {
        let quota = self.quota.clone();
        self.blocking(move |engine| quota.measure(engine)).await
    }

    /// Ends the alarm, unless the database is still over its quota once what was compacted has gone.
    pub(crate) async fn disarm(&self) -> Result<()> {
        let boundary = self.head().await?.compacted;
        while !self.prune(boundary).await? {}
        let quota = self.quota.clone();
        self.blocking(move |engine| {
            let space = engine.space()?;
            if limit(quota.asked, space).is_none_or(|limit| space.used < limit) {
                quota.is_alarmed.store(false, SeqCst);
            }
            quota.measure(engine).map(drop)
        })
        .await
    }

    /// Never returns. Compaction, other replicas and the disk's other users change the figures without a write here.
    pub(crate) async fn keep_measuring(self: Arc<Self>) {
        let mut measured = None::<Instant>;
        loop {
            let is_due = self.quota.is_alarmed() || measured.is_none_or(|measured| measured.elapsed() > MEASURE_EVERY);
            if is_due && self.measure().await.is_ok() {
                measured = Some(Instant::now());
            }
            tokio::time::sleep(MEASURE_IN_ALARM).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quota_fits_the_disk_and_a_remote_database_has_one_only_if_asked() {
        let on = |capacity| Space { size: 0, used: 0, capacity };
        assert_eq!(limit(None, on(Some(100 << 30))), Some(8 << 30));
        assert_eq!(limit(None, on(Some(4 << 30))), Some(3 << 30));
        assert_eq!(limit(Some(20 << 30), on(Some(100 << 30))), Some(20 << 30));
        assert_eq!(limit(Some(20 << 30), on(Some(4 << 30))), Some(3 << 30));
        assert_eq!(limit(Some(0), on(Some(4 << 30))), None);
        assert_eq!((limit(None, on(None)), limit(Some(7), on(None))), (None, Some(7)));
    }
}
