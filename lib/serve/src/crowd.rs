//! Limits the connections of strangers, each by its address and all together.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

#[derive(Clone, Copy)]
pub struct Limits {
    /// How many connections one address may have open, and may open within a `period`.
    pub each: usize,
    pub period: Duration,
    /// How many all addresses together may have open.
    pub all: usize,
}

pub struct Crowd {
    limits: Limits,
    room: Arc<Semaphore>,
    /// Since when they have been counted, and for each address: the connections that it opened, and those still open.
    visitors: Mutex<(Instant, HashMap<IpAddr, Visitor>)>,
}

#[derive(Default)]
struct Visitor {
    opened: usize,
    open: Arc<()>,
}

/// Held for as long as a connection is open.
pub struct Place {
    _own: Arc<()>,
    _shared: OwnedSemaphorePermit,
}

impl Crowd {
    pub fn new(limits: Limits) -> Self {
        Self { limits, room: Semaphore::new(limits.all).into(), visitors: Mutex::new((Instant::now(), HashMap::new())) }
    }

    pub fn admit(&self, address: IpAddr) -> Option<Place> {
        let shared = self.room.clone().try_acquire_owned().ok()?;
        let (since, visitors) = &mut *self.visitors.lock();
        if since.elapsed() >= self.limits.period {
            *since = Instant::now();
            visitors.retain(|_, visitor| Arc::strong_count(&visitor.open) > 1);
            visitors.values_mut().for_each(|visitor| visitor.opened = 0);
        }
        let visitor = visitors.entry(address).or_default();
        (visitor.opened < self.limits.each && Arc::strong_count(&visitor.open) <= self.limits.each).then(|| {
            visitor.opened += 1;
            Place { _own: visitor.open.clone(), _shared: shared }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_address_can_neither_hoard_nor_churn_connections() {
        let period = Duration::from_secs(10);
        let crowd = Crowd::new(Limits { each: 3, period, all: 7 });
        let try_often = |last: u8| (0..10).filter_map(|_| crowd.admit([10, 0, 0, last].into())).collect::<Vec<_>>();
        let hoard = try_often(1);
        assert_eq!((hoard.len(), try_often(2).len()), (3, 3));
        assert_eq!(try_often(2).len(), 0);

        tokio::time::advance(period).await;
        let (again, other) = (try_often(1), try_often(2));
        assert_eq!((again.len(), other.len(), try_often(3).len()), (0, 3, 1));
    }
}
