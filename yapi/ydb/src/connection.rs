//! The SDK's client, on a runtime of its own. Dropping that runtime is the only way to stop the SDK's tasks.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;
use tracing::Dispatch;
use ydb::{Client, ClientBuilder, QueryClient, RetrySettings, SessionPoolSettings};

use crate::address::Address;
use crate::credentials::{Credentials, tls};
use crate::discovery::{self, Turns};
use crate::failure::{Failure, Kind, Outcome};

pub(crate) struct Connection {
    queries: QueryClient,
    /// Keeps the token fresh.
    _client: Client,
    /// Why it should be replaced.
    fault: Mutex<Option<Kind>>,
    threads: Threads,
}

impl Connection {
    pub(crate) fn open(
        address: &Address,
        credentials: &Credentials,
        turns: &mut Turns,
        timeout: Duration,
    ) -> Outcome<Self> {
        let threads = Threads::start()?;
        let (address, credentials) = (address.clone(), credentials.clone());
        let node = turns.next(|| {
            let (address, credentials) = (address.clone(), credentials.clone());
            if !address.discovers {
                return Ok(vec![address.named]);
            }
            // The rest of the time is for a node of the last list.
            threads.run(timeout.div_f32(2.0).max(Duration::from_secs(1)), async move {
                discovery::list(&address, tls(&address, &address.named)?, &credentials.token(&address).await?).await
            })
        })?;
        let (queries, client) = threads.run(timeout, async move {
            let text = format!("{}{}?use_discovery=false", node.endpoint, address.database);
            let builder = ClientBuilder::new_from_connection_string(text)
                .map_err(|_| Failure::refused("the host is malformed"))?;
            // The SDK would repeat a transaction after errors that do not prove that it failed.
            let builder =
                credentials.apply(builder, &address, &node).await?.with_retry_settings(RetrySettings::dont_retry());
            let sessions = SessionPoolSettings::new().with_session_create_timeout(timeout);
            let client = builder.build().await?.with_session_pool(sessions).await?;
            Ok((client.query_client(), client))
        })?;
        Ok(Self { queries, _client: client, fault: Mutex::default(), threads })
    }

    /// Does work that is no part of a transaction.
    pub(crate) fn run<F>(&self, timeout: Duration, work: impl FnOnce(QueryClient) -> F) -> Outcome<()>
    where
        F: Future<Output = Outcome<()>> + Send + 'static,
    {
        self.threads.run(timeout, work(self.queries.clone())).inspect_err(|failure| self.note(failure))
    }

    pub(crate) fn spawn<F>(&self, work: impl FnOnce(QueryClient) -> F) -> Task
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.threads.spawn(work(self.queries.clone()))
    }

    pub(crate) fn note(&self, failure: &Failure) {
        if matches!(failure.kind, Kind::Unauthenticated | Kind::Overloaded | Kind::Away) {
            *self.fault.lock() = Some(failure.kind);
        }
    }

    pub(crate) fn fault(&self) -> Option<Kind> {
        *self.fault.lock()
    }
}

/// Stops when it is dropped.
pub(crate) struct Task(AbortHandle);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// The SDK's own timeouts end at a reply's first part, so the caller keeps the time.
pub(crate) fn wait<T>(answer: &Receiver<Outcome<T>>, timeout: Duration) -> Outcome<T> {
    answer.recv_timeout(timeout).map_err(|error| match error {
        RecvTimeoutError::Timeout => Failure::away(format!("no answer from YDB in {} s", timeout.as_secs())),
        RecvTimeoutError::Disconnected => Failure::away("YDB's client has stopped"),
    })?
}

struct Threads {
    handle: tokio::runtime::Handle,
    runtime: Option<Runtime>,
}

impl Threads {
    fn start() -> Outcome<Self> {
        // The SDK traces passwords, tokens and each statement's parameters. So it runs only here, where nobody listens.
        let silence = || std::mem::forget(tracing::dispatcher::set_default(&Dispatch::none()));
        let runtime = Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("ydb")
            .on_thread_start(silence)
            .enable_all()
            .build()
            .map_err(|error| Failure::away(format!("cannot start YDB's client: {error}")))?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> Task {
        Task(self.handle.spawn(work).abort_handle())
    }

    fn run<T: Send + 'static>(
        &self,
        timeout: Duration,
        work: impl Future<Output = Outcome<T>> + Send + 'static,
    ) -> Outcome<T> {
        let (reply, answer) = mpsc::channel();
        let _task = self.spawn(async move { drop(reply.send(work.await)) });
        wait(&answer, timeout)
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // A plain drop would wait for a login that hangs.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
