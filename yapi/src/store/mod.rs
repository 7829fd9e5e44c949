//! etcd's meaning of each request, over an engine's rows. Reads take a snapshot; writes queue for the writer.

mod check;
mod compaction;
mod draft;
mod kv;
mod leases;
mod quota;
mod range;
mod snapshot;
mod stream;
pub(crate) mod wire;
mod writer;

use std::sync::Arc;

use etcd_client::proto::{PbRangeRequest, PbRangeResponse, PbTxnRequest, PbTxnResponse};
use tokio::sync::{Semaphore, mpsc};
use yapi_engine::{Engine, Head, View};

pub(crate) use self::check::Check;
use self::draft::Draft;
pub(crate) use self::kv::is_read_only;
use self::quota::Quota;
pub(crate) use self::range::is_plain;
use self::writer::{Queued, Write, Writer};
use crate::error::{Error, Result};
use crate::metrics::Metrics;
use crate::watch::{self, Cache};

/// Reads at work at once. Each has a thread and a connection.
const READERS: usize = 16;
/// Of those, the ones that may be long. A burst of lists then holds up no get and no health check.
const SCANS: usize = 6;
/// Writes that wait for a batch. More callers wait for a place here.
const QUEUE: usize = 1024;

pub(crate) struct Store {
    engine: Arc<dyn Engine>,
    pub(crate) cache: Arc<Cache>,
    pub(crate) quota: Arc<Quota>,
    queue: mpsc::Sender<Box<dyn Queued>>,
    readers: Arc<Semaphore>,
    scans: Arc<Semaphore>,
    metrics: Arc<Metrics>,
}

/// The head of a database that may be served.
pub(crate) fn head_of(view: &mut dyn View) -> Result<Head> {
    Some(view.head()?).filter(|head| !head.loading).ok_or(Error::Loading)
}

impl Store {
    /// Starts the threads that write and that follow other replicas.
    pub(crate) fn start(
        engine: Arc<dyn Engine>,
        cache_bytes: usize,
        quota_bytes: Option<u64>,
        metrics: Arc<Metrics>,
    ) -> Result<Arc<Self>> {
        let cache = Arc::new(Cache::new(head_of(&mut *engine.read()?)?, cache_bytes));
        let (queue, jobs) = mpsc::channel(QUEUE);
        let quota = Arc::new(Quota::new(quota_bytes, metrics.clone()));
        let writer =
            Writer { engine: engine.clone(), cache: cache.clone(), quota: quota.clone(), metrics: metrics.clone() };
        spawn_vital(move || writer.run(jobs));
        let (followed, filled) = (engine.clone(), cache.clone());
        spawn_vital(move || watch::follow(&*followed, &filled));
        let [readers, scans] = [READERS, SCANS].map(|permits| Arc::new(Semaphore::new(permits)));
        Ok(Arc::new(Self { engine, cache, quota, queue, readers, scans, metrics }))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.readers.clone().acquire_owned().await.map_err(|_| Error::Stopped)?;
        let engine = self.engine.clone();
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work(&*engine)
        });
        task.await.map_err(|_| Error::Stopped)?
    }

    /// The head and the rows come from one snapshot, so an answer's revision always matches its data.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn View, Head) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let cache = self.cache.clone();
        self.blocking(move |engine| {
            let known = cache.expected();
            let mut view = engine.read()?;
            let head = cache.check(head_of(&mut *view)?, known)?;
            cache.expect(head.revision);
            work(&mut *view, head)
        })
        .await
    }

    /// A [`read`](Self::read) of any number of rows.
    pub(crate) async fn scan<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn View, Head) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.scans.clone().acquire_owned().await.map_err(|_| Error::Stopped)?;
        self.read(move |view, head| {
            let _permit = permit;
            work(view, head)
        })
        .await
    }

    /// Returns once the write is durable.
    pub(crate) async fn write<W: Write>(&self, write: W) -> Result<W::Answer> {
        let (job, answer) = writer::job(write);
        self.queue.send(job).await.map_err(|_| Error::Stopped)?;
        answer.await.map_err(|_| Error::Stopped)?
    }

    pub(crate) async fn head(&self) -> Result<Head> {
        self.read(|_, head| Ok(head)).await
    }

    pub(crate) async fn range(&self, request: PbRangeRequest) -> Result<PbRangeResponse> {
        let is_get = request.range_end.is_empty() && request.revision <= 0;
        let answer = move |view: &mut dyn View, head| range::answer(&mut Draft::new(view, head, 0), &request);
        if is_get { self.read(answer).await } else { self.scan(answer).await }
    }

    /// For a transaction that [`is_read_only`].
    pub(crate) async fn read_txn(&self, request: PbTxnRequest) -> Result<PbTxnResponse> {
        self.scan(move |view, head| request.apply(&mut Draft::new(view, head, 0))).await
    }
}

/// Without this thread the process would look well and do nothing, so its panic ends the process.
fn spawn_vital(work: impl FnOnce() + Send + 'static) {
    std::thread::spawn(|| {
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err() {
            std::process::abort();
        }
    });
}
