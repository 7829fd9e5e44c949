//! The anomalies of thousands of workloads take many seconds to find, so such answers are worked out ahead.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use api::meter::{Anomalies, AskAnomalies, Place, Scope};
use parking_lot::Mutex;
use tokio::task::block_in_place;

use crate::report::{Meter, View};
use crate::store::Result;
use crate::time::{DAY, Minute};

const REFRESH: Duration = Duration::from_secs(600);
/// In minutes. An older answer is not given, so a store that fails is noticed.
const OLDEST: i64 = 15;
const MOST: usize = 8;

struct Entry {
    scope: Scope,
    filter: Place,
    answer: Anomalies,
    found: Minute,
    asked: Minute,
}

impl Entry {
    fn is_of_everything(&self) -> bool {
        self.scope == Scope::Everything && self.filter == Place::default()
    }
}

pub struct Kept {
    /// An answer that takes less is always found anew.
    slow: Duration,
    entries: Mutex<Vec<Entry>>,
}

impl Default for Kept {
    fn default() -> Self {
        Self::slower_than(Duration::from_secs(1))
    }
}

impl Kept {
    pub fn slower_than(slow: Duration) -> Self {
        Self { slow, entries: Mutex::default() }
    }

    pub fn answer(&self, view: View<'_>, ask: &AskAnomalies) -> Result<Anomalies> {
        let is_it = |one: &&mut Entry| one.scope == *view.scope && one.filter == ask.filter;
        if let Some(entry) = self.entries.lock().iter_mut().find(is_it).filter(|one| view.now < one.found + OLDEST) {
            entry.asked = view.now;
            return Ok(entry.answer.clone());
        }
        self.find(view, &ask.filter, view.now)
    }

    fn find(&self, view: View<'_>, filter: &Place, asked: Minute) -> Result<Anomalies> {
        let (started, filter) = (Instant::now(), filter.clone());
        let answer = super::answer(view, &AskAnomalies { filter: filter.clone() })?;
        let mut entries = self.entries.lock();
        entries.retain(|one| one.scope != *view.scope || one.filter != filter);
        if started.elapsed() >= self.slow {
            let answer = Anomalies { as_of: Some(view.now.start()), ..answer.clone() };
            entries.push(Entry { scope: view.scope.clone(), filter, answer, found: view.now, asked });
            entries.sort_by_key(|one| Reverse((one.is_of_everything(), one.asked)));
            entries.truncate(MOST);
        }
        Ok(answer)
    }

    /// Works out the answer about everything, and the slow ones that were asked for in the last day.
    pub fn refresh(&self, view: View<'_>) -> Result<()> {
        let mut questions = vec![(Scope::Everything, Place::default(), view.now)];
        for one in self.entries.lock().iter().filter(|one| view.now < one.asked + DAY && !one.is_of_everything()) {
            questions.push((one.scope.clone(), one.filter.clone(), one.asked));
        }
        for (scope, filter, asked) in questions {
            self.find(View { scope: &scope, ..view }, &filter, asked)?;
        }
        Ok(())
    }

    /// It never returns.
    pub(crate) async fn keep(self: Arc<Self>, meter: Arc<Meter>) {
        loop {
            if let Err(error) = block_in_place(|| self.refresh(meter.view(&Scope::Everything))) {
                tracing::warn!(%error, "cannot look for anomalies");
            }
            tokio::time::sleep(REFRESH).await;
        }
    }
}
