//! The steady load. Each stream has threads of its own, and tells the model what became of each request.

mod candidates;
mod kubelet;
mod owner;
mod residents;
mod writes;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use fastrand::Rng;
use yanetes_e2e::eventually;

use crate::model::Stream;
use crate::stage::Stage;

/// How long a stream may take over the work that it has begun, once the load is to stop.
const PATIENCE: Duration = Duration::from_secs(120);

/// What one stream works with.
struct Shift<'a> {
    stage: &'a Stage,
    rng: Rng,
    stop: &'a AtomicBool,
    stopped_at: Option<Instant>,
}

impl Shift<'_> {
    fn goes_on(&self) -> bool {
        !self.stop.load(Ordering::SeqCst)
    }

    /// Sleeps for this long on average.
    fn pause(&mut self, milliseconds: u64) {
        std::thread::sleep(Duration::from_millis(self.rng.u64(milliseconds / 2..=milliseconds * 3 / 2)));
    }

    fn is_overdue(&mut self) -> bool {
        !self.goes_on() && self.stopped_at.get_or_insert_with(Instant::now).elapsed() > PATIENCE
    }

    /// Repeats a request until it is acknowledged, as a controller or a careful script does.
    fn insist<T>(&mut self, stream: Stream, mut attempt: impl FnMut() -> Result<T, String>) -> Result<T> {
        loop {
            let outcome = attempt();
            self.stage.model.lock().count(stream, outcome.as_ref().map(drop).map_err(String::clone));
            match outcome {
                Ok(answer) => return Ok(answer),
                Err(failure) if self.is_overdue() => return Err(anyhow!("{stream:?} never recovered: {failure}")),
                Err(_) => self.pause(400),
            }
        }
    }
}

/// Sets the flag when the work ends, also by a panic.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

/// Does the work under load. It returns once every request is settled, and every pod has its verdict and is deleted.
pub(crate) fn during<T>(stage: &Stage, mut rng: Rng, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (stop, no_more_pods) = (AtomicBool::new(false), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let mut start = |stream: fn(&mut Shift<'_>) -> Result<()>, stop| {
            let mut shift = Shift { stage, rng: rng.fork(), stop, stopped_at: None };
            scope.spawn(move || {
                if let Err(error) = stream(&mut shift) {
                    stage.model.lock().require(false, || format!("{error:#}"));
                }
            })
        };
        let _last = Stop(&no_more_pods);
        let first = Stop(&stop);
        start(kubelet::run, &no_more_pods);
        start(writes::approved, &stop);
        start(writes::unapproved, &stop);
        start(writes::bystander, &stop);
        start(owner::turn_tickets_over, &stop);
        start(owner::redeem, &stop);
        start(residents::add, &stop);
        let creators = [(); candidates::CREATORS].map(|()| start(candidates::create, &stop));
        let outcome = work();
        drop(first);
        for creator in creators {
            creator.join().map_err(|_| anyhow!("the stream of pods panicked"))?;
        }
        outcome
    })
}

/// Waits until each of these streams has had a success from now on.
pub(crate) fn await_progress(stage: &Stage, streams: &[Stream]) {
    let done = |stream: Stream| stage.model.lock().of(stream).done;
    let before: Vec<usize> = streams.iter().copied().map(done).collect();
    eventually("the load gets on", || match streams.iter().zip(&before).find(|(it, before)| done(**it) <= **before) {
        Some((stuck, _)) => Err(format!("{stuck:?}: {:?}", stage.model.lock().of(*stuck).failures.last())),
        None => Ok(()),
    });
}
