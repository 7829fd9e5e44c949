//! Compaction moves the boundary at once, and deletes the events before it later. Only a client moves the boundary.

use std::sync::Arc;
use std::time::{Duration, Instant};

use etcd_client::proto::{PbCompactionRequest, PbCompactionResponse};
use yapi_engine::{self as engine, Revision};

use super::Store;
use super::draft::Draft;
use super::wire::header;
use super::writer::Write;
use crate::error::{Error, Result};

const CHUNK: usize = 1000;
const PASS: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Lets writes through between chunks.
const PAUSE: Duration = Duration::from_millis(5);

impl Write for PbCompactionRequest {
    type Answer = PbCompactionResponse;

    fn apply(&self, draft: &mut Draft<'_>) -> Result<PbCompactionResponse> {
        if self.revision <= draft.batch.head.compacted {
            return Err(Error::Compacted);
        } else if self.revision > draft.revision() {
            return Err(Error::FutureRevision);
        }
        draft.batch.head.compacted = self.revision;
        Ok(PbCompactionResponse { header: header(draft.revision()) })
    }
}

impl Store {
    pub(crate) async fn compact(&self, request: PbCompactionRequest) -> Result<PbCompactionResponse> {
        let response = self.write(request).await?;
        while request.physical && !self.prune(request.revision).await? {}
        Ok(response)
    }

    /// One pass. Says whether it came to the end.
    pub(super) async fn prune(&self, below: Revision) -> Result<bool> {
        let started = Instant::now();
        while started.elapsed() < PASS {
            match self.blocking(move |engine| Ok(engine.prune(below, CHUNK)?)).await {
                Ok(0) => return Ok(true),
                Ok(deleted) => drop(self.metrics.pruned.inc_by(deleted as u64)),
                Err(Error::Engine(engine::Error::Conflict)) => {}
                Err(error) => return Err(error),
            }
            tokio::time::sleep(PAUSE).await;
        }
        Ok(false)
    }

    /// Never returns. The boundary is in the database, so the work resumes after an outage or a restart.
    pub(crate) async fn keep_pruning(self: Arc<Self>) {
        let (mut pruned, mut is_failing) = (0, false);
        loop {
            let boundary = self.cache.compacted();
            if boundary > pruned {
                let outcome = self.prune(boundary).await;
                match &outcome {
                    Ok(true) => pruned = boundary,
                    Err(error) if !is_failing => {
                        tracing::warn!(%error, "cannot delete compacted events, and will try again")
                    }
                    _ => {}
                }
                is_failing = outcome.is_err();
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
