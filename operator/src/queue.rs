//! A work queue over keys. kube's `Controller` needs a store of whole objects, which the index is there to avoid.

use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::Hash;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{Id, JoinSet};
use tokio_util::time::{DelayQueue, delay_queue};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const LAST_RETRY: Duration = Duration::from_secs(15);
/// A longer wait is taken in steps, which keeps it within the timer's range and true to a clock that is adjusted.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// When to look at the key again if nothing changes. An error is retried with a growing pause.
pub(crate) type Outcome = Result<Option<Duration>, ()>;

#[derive(Default)]
struct Entry {
    running: bool,
    changed: bool,
    failures: u32,
    timer: Option<delay_queue::Key>,
}

/// Reconciles each key that arrives, never twice at once. Dropping the future stops all the work.
pub(crate) async fn run<K, F>(mut keys: UnboundedReceiver<K>, reconcile: impl Fn(K) -> F)
where
    K: Clone + Debug + Eq + Hash,
    F: Future<Output = Outcome> + Send + 'static,
{
    let mut entries: HashMap<K, Entry> = HashMap::new();
    let mut timers = DelayQueue::new();
    let mut tasks = JoinSet::new();
    let mut task_keys: HashMap<Id, K> = HashMap::new();
    loop {
        let key = tokio::select! {
            key = keys.recv() => match key {
                Some(key) => key,
                None => return,
            },
            Some(expired) = timers.next() => {
                let key: K = expired.into_inner();
                entries.entry(key.clone()).or_default().timer = None;
                key
            }
            Some(finished) = tasks.join_next_with_id() => {
                let (id, outcome) = finished.unwrap_or_else(|panic| (panic.id(), Err(())));
                let Some((key, mut entry)) = task_keys.remove(&id).and_then(|key| entries.remove_entry(&key)) else { continue };
                entry.failures = if outcome.is_ok() { 0 } else { entry.failures + 1 };
                let wait = match outcome {
                    Ok(_) if entry.changed => Some(Duration::ZERO),
                    Ok(wait) => wait,
                    Err(()) => Some((FIRST_RETRY * 2u32.pow(entry.failures.min(10) - 1)).min(LAST_RETRY)),
                };
                if let Some(wait) = wait {
                    let timer = Some(timers.insert(key.clone(), wait.min(LONGEST_WAIT)));
                    entries.insert(key, Entry { failures: entry.failures, timer, ..Entry::default() });
                }
                continue;
            }
        };
        let entry = entries.entry(key.clone()).or_default();
        if let Some(timer) = entry.timer.take() {
            timers.remove(&timer);
        }
        entry.changed = entry.running;
        if !std::mem::replace(&mut entry.running, true) {
            task_keys.insert(tasks.spawn(reconcile(key.clone())).id(), key);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;
    use tokio::sync::mpsc;
    use tokio::time::{Instant, sleep, timeout};

    use super::*;

    /// The seconds at which the key was reconciled. Each run takes ten and ends with the next outcome.
    async fn runs(arrivals: &[u64], outcomes: Vec<Outcome>) -> Vec<u64> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let (start, seen) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
        let reconcile = |()| {
            let outcome = outcomes.get(seen.lock().len()).copied().unwrap_or(Ok(None));
            seen.lock().push(start.elapsed().as_secs());
            async move {
                sleep(Duration::from_secs(10)).await;
                outcome
            }
        };
        let arrive = async {
            for second in arrivals {
                tokio::time::sleep_until(start + Duration::from_secs(*second)).await;
                sender.send(()).unwrap();
            }
        };
        let _ = tokio::join!(arrive, timeout(Duration::from_secs(1000), run(receiver, reconcile)));
        seen.lock().clone()
    }

    #[tokio::test(start_paused = true)]
    async fn changes_during_a_run_cause_one_more() {
        assert_eq!(runs(&[0, 1, 2, 3], vec![]).await, [0, 10]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_timer_fires_unless_a_change_comes_first() {
        let later = || vec![Ok(Some(Duration::from_secs(100)))];
        assert_eq!(runs(&[0], later()).await, [0, 110]);
        assert_eq!(runs(&[0, 50], later()).await, [0, 50]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_is_retried() {
        assert_eq!(runs(&[0], vec![Err(()), Err(())]).await, [0, 10, 20]);
    }
}
