//! Keeps one owner's CEL out of every other namespace's way.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

type Lane = tokio::sync::Mutex<()>;

#[derive(Default)]
pub struct Lanes(Mutex<HashMap<String, Weak<Lane>>>);

impl Lanes {
    /// Runs work that takes some milliseconds at worst. A namespace's turns come one at a time, on a thread that
    /// serves nobody else meanwhile, so a flood of costly expressions queues behind itself.
    pub async fn run<T>(&self, namespace: &str, work: impl FnOnce() -> T) -> T {
        let lane = self.lane(namespace);
        let _turn = lane.lock().await;
        tokio::task::block_in_place(work)
    }

    fn lane(&self, namespace: &str) -> Arc<Lane> {
        let mut lanes = self.0.lock();
        lanes.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            lanes.retain(|_, lane| lane.strong_count() > 0);
            let lane = Arc::default();
            lanes.insert(namespace.into(), Arc::downgrade(&lane));
            lane
        })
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
