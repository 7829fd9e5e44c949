//! Filling a new database. A load that fails leaves it marked, so that it is not served as an empty cluster.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use yapi_engine::{Batch, Engine, Head, Lease, Object, Revision, View};

use super::{Error, Result, Summary, progress};

/// A quarter of what any engine takes.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_ROWS: usize = 2000;
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
pub(super) struct Bump {
    /// How far to raise the revision. It must exceed the number of writes that the copy lacks, so that no client has
    /// seen a later revision
    #[arg(long, value_name = "N", default_value_t = 1_000_000_000)]
    #[arg(value_parser = clap::value_parser!(i64).range(1..1 << 60))]
    bump_revision: i64,
}

impl Bump {
    pub(super) fn raise(&self, revision: Revision) -> Result<Revision> {
        let raised = revision.checked_add(self.bump_revision).filter(|raised| *raised < 1 << 62);
        raised.ok_or(Error::Bump(revision, self.bump_revision))
    }
}

pub(super) struct Loader<'a> {
    engine: &'a dyn Engine,
    /// The head during this load. Its `compacted` is a random negative number, which shows whose load it is.
    mark: Head,
    batch: Batch,
    bytes: usize,
    summary: Summary,
    progress: ProgressBar,
}

impl<'a> Loader<'a> {
    pub(super) fn start(engine: &'a dyn Engine, verb: &'static str, objects: u64) -> Result<Self> {
        let mark = Head { compacted: fastrand::i64(i64::MIN..-1), loading: true, ..Head::NEW };
        let batch = Batch::new(mark);
        let is_new = |view: &mut dyn View, head: Head| {
            if head == Head::NEW && view.leases(i64::MAX)?.is_empty() {
                Ok(())
            } else {
                Err(Error::InUse(head.revision))
            }
        };
        // Marking comes before clearing, so that a load that is still running stops.
        let before = commit(engine, &batch, |view, head| if head.loading { Ok(()) } else { is_new(view, head) })?;
        if before.loading {
            engine.clear()?;
            commit(engine, &batch, is_new)?;
        }
        Ok(Self { engine, mark, batch, bytes: 0, summary: Summary::new(verb), progress: progress(objects) })
    }

    pub(super) fn object(&mut self, object: Object) -> Result<()> {
        self.make_room(object.bytes())?;
        self.summary.count(&object);
        self.batch.loaded.push(object);
        Ok(())
    }

    pub(super) fn lease(&mut self, lease: Lease) -> Result<()> {
        self.make_room(Object::default().bytes())?;
        self.summary.leases += 1;
        self.batch.granted.push(lease);
        Ok(())
    }

    /// Lets the database be served. Nothing before this revision can be read, so every watcher lists again.
    pub(super) fn finish(mut self, revision: Revision) -> Result<Summary> {
        self.batch.head = Head { revision, compacted: revision, loading: false };
        self.flush()?;
        Ok(Summary { revision, ..self.summary })
    }

    fn make_room(&mut self, bytes: usize) -> Result<()> {
        if self.bytes + bytes > BATCH_BYTES || self.batch.loaded.len() + self.batch.granted.len() >= BATCH_ROWS {
            self.flush()?;
        }
        self.bytes += bytes;
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        commit(self.engine, &self.batch, |_, head| if head == self.mark { Ok(()) } else { Err(Error::TakenOver) })?;
        (self.batch, self.bytes) = (Batch::new(self.mark), 0);
        self.progress.set_position(self.summary.objects);
        Ok(())
    }
}

/// Commits the batch if the database passes the check, and returns the head that it replaced.
fn commit(engine: &dyn Engine, batch: &Batch, check: impl Fn(&mut dyn View, Head) -> Result<()>) -> Result<Head> {
    let attempt = || {
        let mut transaction = engine.write()?;
        let head = transaction.head()?;
        check(&mut *transaction, head)?;
        transaction.commit(batch)?;
        Ok(head)
    };
    let (started, mut pause) = (Instant::now(), Duration::from_millis(10));
    loop {
        match attempt() {
            Err(Error::Database(error)) if error.is_passing() && started.elapsed() < PATIENCE => {
                std::thread::sleep(pause);
                pause = (pause * 2).min(Duration::from_millis(500));
            }
            outcome => return outcome,
        }
    }
}
