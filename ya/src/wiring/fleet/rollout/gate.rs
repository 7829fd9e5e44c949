//! The gate between two waves: it waits until each workload of the change has come through.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rules::duration::SECOND;

use super::lock::Lock;
use super::report::{Halt, Stop};
use super::workload::{Demand, Sight, Watched};
use crate::cluster::Cluster;
use crate::rollout::STEADY;

pub(super) struct Gate<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) lock: &'a Lock,
    pub(super) demand: Demand,
    /// How long nothing new may happen, outside a probation.
    pub(super) patience: Duration,
}

impl Gate<'_> {
    /// `heed` hears what is awaited, and says whether to wait on. Returns whether all came through.
    pub(super) async fn pass(&self, mut watched: Vec<Watched>, heed: impl Fn(&str) -> bool) -> Result<bool, Stop> {
        let (mut deadline, mut seen) = (Instant::now() + self.patience, HashSet::new());
        let (mut through_since, mut stuck_since) = (None::<Instant>, None::<Instant>);
        while !watched.is_empty() {
            let sights = futures::future::join_all(watched.iter().map(|one| one.look(self.cluster, self.demand))).await;
            let (mut awaited, mut is_stuck, mut finished) = (Vec::new(), false, Vec::new());
            for (one, sight) in watched.iter().zip(sights) {
                let (is_unknown, words) = match sight {
                    Ok(Sight::Through) => continue,
                    // It may be deleted before the next look, or the next run.
                    Ok(Sight::Completed) => {
                        self.lock.save(|record| record.watched.retain(|other| other != one)).await?;
                        finished.push(one.clone());
                        continue;
                    }
                    Ok(Sight::AtWork) => {
                        deadline = deadline.max(Instant::now() + self.patience);
                        (false, "it is running".into())
                    }
                    Ok(Sight::Stopped(halt, cause)) => return Err(halt.because(format!("{}: {cause}", one.label()))),
                    Ok(Sight::Stuck(cause)) if stuck_since.is_some_and(|since| since.elapsed() >= STEADY) => {
                        return Err(one.failure(self.cluster, cause).await);
                    }
                    Ok(Sight::Stuck(cause)) => {
                        is_stuck = true;
                        (false, cause)
                    }
                    Ok(Sight::OnProbation(ends)) => {
                        let left = Duration::try_from(Timestamp::now().duration_until(ends));
                        deadline = left.map_or(deadline, |left| deadline.max(Instant::now() + left + self.patience));
                        // Only the operator ends a probation, so one that drags on says nothing of the change.
                        (true, format!("it is hired, and on probation until {ends}"))
                    }
                    Ok(Sight::Waiting(cause)) => (false, cause),
                    Err(error) => (true, error.to_string()),
                };
                if seen.insert((one.label(), words.clone())) {
                    deadline = deadline.max(Instant::now() + self.patience);
                }
                awaited.push((is_unknown, one, words));
            }
            stuck_since = is_stuck.then(|| stuck_since.unwrap_or_else(Instant::now));
            through_since = awaited.is_empty().then(|| through_since.unwrap_or_else(Instant::now));
            let after = |words| format!("after {} with no progress, {words}", rules::duration::format(self.patience));
            match awaited.into_iter().min_by_key(|(is_unknown, ..)| *is_unknown) {
                None if through_since.is_some_and(|since| since.elapsed() >= STEADY) => break,
                Some((false, one, words)) if Instant::now() > deadline => {
                    return Err(one.failure(self.cluster, after(words)).await);
                }
                Some((true, one, words)) if Instant::now() > deadline => {
                    return Err(Halt::Unreachable.because(format!("{}: {}", one.label(), after(words))));
                }
                Some((_, one, words)) if !heed(&format!("{}: {words}", one.label())) => return Ok(false),
                _ => {}
            }
            watched.retain(|one| !finished.contains(one));
            tokio::time::sleep(SECOND).await;
        }
        Ok(true)
    }
}
