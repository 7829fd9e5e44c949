//! Deletes what is past its retention, and says so while a shorter retention waits to be confirmed.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::block_in_place;

use crate::store::{Retention, Store};
use crate::time::Minute;

const TICK: Duration = Duration::from_secs(10);
const TICKS_AN_HOUR: usize = 360;

/// What whoever runs the meter has to be told, if anything.
#[derive(Clone, Default)]
pub struct Notice(Arc<Mutex<Option<String>>>);

impl Notice {
    pub fn get(&self) -> Option<String> {
        self.0.lock().clone()
    }
}

pub(crate) struct Expiry {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) notice: Notice,
    /// How the program is called where it runs.
    pub(crate) program: String,
}

impl Expiry {
    /// The confirmation is another process's write, so the store is asked.
    pub(crate) fn review(&self) {
        let terms = match block_in_place(|| self.store.terms()) {
            Ok(terms) => terms,
            Err(error) => return tracing::warn!(%error, "cannot read the store's retention"),
        };
        let Retention { minute_days, rollup_days } = terms.configured;
        *self.notice.0.lock() = terms.await_confirmation().then(|| {
            format!(
                "The meter's retention (minuteDays: {minute_days}, rollupDays: {rollup_days}) is shorter than before, \
                 and deletes nothing until it is confirmed. Put the longer one back, or run `{} confirm-retention`.",
                self.program
            )
        });
    }

    /// It never returns.
    pub(crate) async fn keep(self) {
        for is_due in (0..TICKS_AN_HOUR).cycle().map(|tick| tick == 0) {
            if is_due || self.notice.get().is_some() {
                self.review();
            }
            if is_due {
                self.notice.get().into_iter().for_each(|notice| tracing::warn!("{notice}"));
                if let Err(error) = block_in_place(|| self.store.expire(Minute::now())) {
                    tracing::warn!(%error, "cannot delete what is past its retention");
                }
            }
            tokio::time::sleep(TICK).await;
        }
    }
}
