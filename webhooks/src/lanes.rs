//! Keeps one namespace's work out of every other's way.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// `SIZE` permits for each namespace, or each account. One that holds none takes no room.
#[derive(Default)]
pub struct Shares<const SIZE: usize>(Mutex<HashMap<String, Weak<Semaphore>>>);

impl<const SIZE: usize> Shares<SIZE> {
    /// The semaphores are never closed, so there is always a permit in the end.
    pub async fn take(&self, namespace: &str, permits: u32) -> Option<OwnedSemaphorePermit> {
        self.share(namespace).acquire_many_owned(permits).await.ok()
    }

    fn share(&self, namespace: &str) -> Arc<Semaphore> {
        let mut shares = self.0.lock();
        shares.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            shares.retain(|_, share| share.strong_count() > 0);
            let share = Arc::new(Semaphore::new(SIZE));
            shares.insert(namespace.into(), Arc::downgrade(&share));
            share
        })
    }
}

/// Where owners' CEL runs, and Helm releases are opened.
#[derive(Default)]
pub struct Lanes(Shares<1>);

impl Lanes {
    /// Runs work that takes some milliseconds at worst. A namespace's turns come one at a time, on a thread that
    /// serves nobody else meanwhile, so a flood of costly expressions queues behind itself.
    pub async fn run<T>(&self, namespace: &str, work: impl FnOnce() -> T) -> T {
        let _turn = self.0.take(namespace, 1).await;
        tokio::task::block_in_place(work)
    }

    /// The same, for work that needs a share of an allowance. A namespace waits for that with one request at most.
    pub(crate) async fn run_within<T>(&self, namespace: &str, allowance: &Semaphore, work: impl FnOnce() -> T) -> T {
        let _turn = (self.0.take(namespace, 1).await, allowance.acquire().await);
        tokio::task::block_in_place(work)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn a_busy_namespace_holds_up_only_itself() {
        let (lanes, barrier) = (Arc::new(Lanes::default()), Arc::new(Barrier::new(2)));
        let in_lane = |namespace: &'static str| {
            let (lanes, barrier) = (lanes.clone(), barrier.clone());
            tokio::spawn(async move { lanes.run(namespace, || barrier.wait().is_leader()).await })
        };
        // Each can finish only while the other is running too, though the runtime has one worker.
        let (busy, other) = (in_lane("busy"), in_lane("other"));
        assert_ne!(busy.await.unwrap(), other.await.unwrap());
    }
}
