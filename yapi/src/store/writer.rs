//! Group commit. One thread takes the writes that queued during the last commit, and commits them together.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};
use yapi_engine::{self as engine, Batch, Engine, Head, Transaction};

use super::draft::Draft;
use super::head_of;
use super::quota::{Allowance, Quota};
use crate::error::{Error, Result};
use crate::metrics::Metrics;
use crate::watch::Cache;

const WRITES: usize = 256;
/// Kept free for the rows of leases, of which each write changes at most one.
const LEASE_BYTES: usize = WRITES * 64;
/// How long a batch is tried that keeps losing races, or that the database is too busy for. etcd gives a request as long.
pub(super) const PATIENCE: Duration = Duration::from_secs(7);

pub(crate) trait Write: Send + 'static {
    type Answer: Send;

    /// Adds the keys that it is likely to read.
    fn keys<'a>(&'a self, _keys: &mut Vec<&'a [u8]>) {}

    /// It may be applied again to another draft. A refusal leaves the draft as it was, but after
    /// [`Error::TooLarge`] or an engine's error the draft is of no use.
    fn apply(&self, draft: &mut Draft<'_>) -> Result<Self::Answer>;
}

/// A write of any kind, with its caller.
pub(super) trait Queued: Send {
    fn keys<'a>(&'a self, keys: &mut Vec<&'a [u8]>);
    /// Keeps the answer or the refusal, and fails only if the draft is spoilt.
    fn apply(&mut self, draft: &mut Draft<'_>) -> Result<()>;
    fn is_abandoned(&self) -> bool;
    fn reply(self: Box<Self>, commit: Result<()>);
}

struct Job<W: Write> {
    write: W,
    answer: Result<W::Answer>,
    caller: oneshot::Sender<Result<W::Answer>>,
}

pub(super) fn job<W: Write>(write: W) -> (Box<dyn Queued>, oneshot::Receiver<Result<W::Answer>>) {
    let (caller, answer) = oneshot::channel();
    (Box::new(Job { write, answer: Err(Error::Stopped), caller }), answer)
}

impl<W: Write> Queued for Job<W> {
    fn keys<'a>(&'a self, keys: &mut Vec<&'a [u8]>) {
        self.write.keys(keys);
    }

    fn apply(&mut self, draft: &mut Draft<'_>) -> Result<()> {
        draft.next_request();
        self.answer = match self.write.apply(draft) {
            Err(spoilt @ (Error::TooLarge | Error::Engine(_))) => return Err(spoilt),
            answer => answer,
        };
        Ok(())
    }

    fn is_abandoned(&self) -> bool {
        self.caller.is_closed()
    }

    fn reply(self: Box<Self>, commit: Result<()>) {
        // Even a failed comparison may rest on a neighbour's write, so it stands or falls with the commit.
        let _ = self.caller.send(commit.and(self.answer));
    }
}

pub(super) struct Writer {
    pub(super) engine: Arc<dyn Engine>,
    pub(super) cache: Arc<Cache>,
    pub(super) quota: Arc<Quota>,
    pub(super) metrics: Arc<Metrics>,
}

impl Writer {
    pub(super) fn run(self, mut queue: mpsc::Receiver<Box<dyn Queued>>) {
        let (mut jobs, mut failure) = (Vec::<Box<dyn Queued>>::new(), None);
        while !jobs.is_empty() || queue.blocking_recv_many(&mut jobs, WRITES) > 0 {
            jobs.retain(|job| !job.is_abandoned());
            let mut taken = jobs.len();
            let outcome = self.commit(&mut jobs, &mut taken);
            let cause = outcome.as_ref().err().filter(|error| **error != Error::TooLarge);
            if let Some(error) = cause.filter(|_| cause != failure.as_ref()) {
                tracing::error!(%error, "writes are failing");
            }
            failure = cause.cloned();
            jobs.drain(..taken).for_each(|job| job.reply(outcome.clone()));
        }
    }

    /// Commits the first `taken` jobs, lowering that number to those that can go together.
    fn commit(&self, jobs: &mut [Box<dyn Queued>], taken: &mut usize) -> Result<()> {
        let (started, mut pause) = (Instant::now(), 500);
        loop {
            match self.attempt(jobs, taken) {
                Err(Error::Engine(error)) if error.is_passing() && started.elapsed() < PATIENCE => {
                    let is_race = error == engine::Error::Conflict;
                    self.metrics.conflicts.inc_by(is_race.into());
                    std::thread::sleep(Duration::from_micros(fastrand::u64(..pause)));
                    // A database that is overloaded needs a longer rest than a rival does.
                    pause = (pause * 2).min(if is_race { 20_000 } else { 500_000 });
                }
                // It may be one write that the engine refuses, and that must not fail its neighbours.
                Err(Error::Engine(engine::Error::Failed(_))) if *taken > 1 => *taken /= 2,
                outcome => return outcome,
            }
        }
    }

    fn attempt(&self, jobs: &mut [Box<dyn Queued>], taken: &mut usize) -> Result<()> {
        let allowance = self.quota.allowance(&*self.engine);
        let known = self.cache.expected();
        let mut transaction = self.engine.write()?;
        let base = self.cache.check(head_of(&mut *transaction)?, known)?;
        let batch = self.draft(&mut *transaction, base, allowance, jobs, taken)?;
        if batch != Batch::new(base) {
            let started = Instant::now();
            transaction.commit(&batch)?;
            self.quota.spend(batch.bytes());
            self.metrics.commits.inc();
            self.metrics.commit_seconds.observe(started.elapsed().as_secs_f64());
        }
        self.cache.publish(base.revision, batch.head, batch.events);
        Ok(())
    }

    fn draft(
        &self,
        view: &mut dyn Transaction,
        base: Head,
        allowance: Allowance,
        jobs: &mut [Box<dyn Queued>],
        taken: &mut usize,
    ) -> Result<Batch> {
        'again: loop {
            let mut draft = Draft::new(view, base, self.engine.batch_bytes() - LEASE_BYTES);
            draft.allowance = allowance;
            let mut keys = Vec::new();
            jobs[..*taken].iter().for_each(|job| job.keys(&mut keys));
            keys.sort_unstable();
            keys.dedup();
            draft.fetch(&keys)?;
            for (place, job) in jobs[..*taken].iter_mut().enumerate() {
                if let Err(error) = job.apply(&mut draft) {
                    if error != Error::TooLarge {
                        return Err(error);
                    }
                    // It leads the next batch, and is refused if it is too large even there.
                    *taken = place.max(1);
                    if place == 0 {
                        return Err(error);
                    }
                    continue 'again;
                }
            }
            return Ok(draft.batch);
        }
    }
}
