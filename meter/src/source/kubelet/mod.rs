//! The cluster's own kubelets. They keep no history, so what is missed stays a gap.
//!
//! ```text
//! the cluster's objects -> watch ───┐
//! each kubelet, twice a minute ─────┴> Book -> a closed minute -> Store
//! ```

mod account;
mod book;
mod objects;
mod reader;
mod summary;
mod watch;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use api::meter::SourceState;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, Client};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::block_in_place;

use self::book::Book;
use self::reader::{Reader, TIMEOUT as KUBELET_TIMEOUT};
use super::health::Health;
use super::{Classes, Units};
use crate::endpoint::{self, Access};
use crate::row::Batch;
use crate::store::Store;
use crate::time::Period;

/// It may read `nodes/stats` and nothing else, so a node that keeps the token gains little.
const READER: &str = "yanetes-meter-kubelets";
const TOKEN_LIFE: Duration = Duration::from_secs(3600);
const ROUND_SECONDS: i64 = 30;
const AT_ONCE: usize = 32;
/// No kubelet is asked later than this into a round.
const LAST_QUESTION: Duration = Duration::from_secs(18);
/// How many rows wait for a store that is away. The oldest minutes are given up first.
const MAX_WAITING_ROWS: usize = 500_000;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    pub ca_file: Option<PathBuf>,
    pub insecure_skip_verify: bool,
}

pub struct Kubelets {
    client: Client,
    accounts: Api<ServiceAccount>,
    reader: Reader,
    health: Health,
    book: Mutex<Book>,
    waiting: Mutex<VecDeque<Arc<Batch>>>,
    closed: Notify,
    store_failure: Mutex<Option<String>>,
}

fn now() -> i64 {
    Timestamp::now().as_second()
}

impl Kubelets {
    /// `health` names the cluster and its environment.
    pub fn new(
        config: Config,
        units: Units,
        client: Client,
        namespace: &str,
        health: Health,
    ) -> Result<Self, endpoint::Error> {
        let Config { ca_file, insecure_skip_verify } = config;
        Ok(Self {
            accounts: Api::namespaced(client.clone(), namespace),
            reader: Reader::new(
                Access { ca_file, insecure_skip_verify, ..Access::default() }.agent(KUBELET_TIMEOUT)?,
                client.clone(),
            ),
            client,
            health,
            book: Mutex::new(Book::new(units, now())),
            waiting: Mutex::default(),
            closed: Notify::new(),
            store_failure: Mutex::default(),
        })
    }

    pub fn with_classes(mut self, classes: Classes) -> Self {
        self.book.get_mut().classes = classes;
        self
    }

    /// It never returns. Each part has a task of its own, so that a slow store delays no round.
    pub async fn follow(self, store: Arc<dyn Store>) {
        let (watcher, mut parts) = (Arc::new(self), tokio::task::JoinSet::new());
        let (asker, writer) = (watcher.clone(), watcher.clone());
        parts.spawn(async move { watch::all(&watcher.client, &watcher.book).await });
        parts.spawn(async move { asker.ask_in_rounds().await });
        parts.spawn(async move { writer.write(&*store).await });
        parts.join_next().await;
    }

    async fn ask_in_rounds(&self) {
        let (mut token, mut first) = (None, 0);
        let started = Instant::now();
        while !self.book.lock().is_current() && started.elapsed() < KUBELET_TIMEOUT {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        loop {
            let round = now();
            let mut kubelets = self.book.lock().kubelets();
            self.reader.keep_only(&kubelets);
            // If a round runs out of time, the next begins with those that it left out.
            let count = kubelets.len();
            kubelets.rotate_left(first % count.max(1));
            let (state, cause) = match self.token(&mut token).await {
                Err(error) => (SourceState::Down, Some(format!("cannot get a token for the kubelets: {error}"))),
                Ok(token) => {
                    let (asked, failures) = block_in_place(|| self.ask(&kubelets, &token));
                    first += asked;
                    self.judge(count, count - asked, &failures)
                }
            };
            self.health.set(state, cause);
            block_in_place(|| self.close(round));
            tokio::time::sleep(Duration::from_secs((ROUND_SECONDS - now() % ROUND_SECONDS) as u64)).await;
        }
    }

    /// Renews it early, and goes on with the old one while that fails.
    async fn token(&self, held: &mut Option<(Instant, String)>) -> Result<String, String> {
        let younger_than = |age| held.clone().filter(|(since, _)| since.elapsed() < age).map(|(_, token)| token);
        let (fresh, valid) = (younger_than(TOKEN_LIFE / 6), younger_than(TOKEN_LIFE));
        if let Some(token) = fresh {
            return Ok(token);
        }
        let (request, params) = (json!({"spec": {"expirationSeconds": TOKEN_LIFE.as_secs()}}), Default::default());
        let answer = self.accounts.create_subresource::<_, Value>("token", READER, &params, &request);
        match tokio::time::timeout(KUBELET_TIMEOUT / 2, answer).await {
            Ok(Ok(answer)) => {
                let token = answer["status"]["token"].as_str().unwrap_or_default().to_owned();
                Ok(held.insert((Instant::now(), token)).1.clone())
            }
            Ok(Err(error)) => valid.ok_or_else(|| error.to_string()),
            Err(late) => valid.ok_or_else(|| late.to_string()),
        }
    }

    /// Returns how many were asked, and why those that failed did.
    fn ask(&self, kubelets: &[(String, SocketAddr)], token: &str) -> (usize, Vec<String>) {
        let (started, queue, failures) = (Instant::now(), Mutex::new(kubelets.iter()), Mutex::new(Vec::new()));
        let next = || (started.elapsed() < LAST_QUESTION).then(|| queue.lock().next()).flatten();
        std::thread::scope(|threads| {
            for _ in 0..AT_ONCE.min(kubelets.len()) {
                threads.spawn(|| {
                    while let Some((node, address)) = next() {
                        match self.reader.summary(node, *address, token) {
                            Ok(summary) => self.book.lock().observe(node, &summary, now()),
                            Err(cause) => failures.lock().push(format!("{node}: {}", rules::text::line(&cause, 300))),
                        }
                    }
                });
            }
        });
        (kubelets.len() - queue.into_inner().len(), failures.into_inner())
    }

    fn judge(&self, count: usize, unasked: usize, failures: &[String]) -> (SourceState, Option<String>) {
        let missing = unasked + failures.len();
        let example = failures.iter().min().map_or("there was no time to ask them", String::as_str);
        let cause = format!("{missing} of {count} kubelets did not answer; {example}");
        match self.store_failure.lock().clone() {
            _ if !self.book.lock().is_current() => (SourceState::Down, Some("cannot watch the API server".into())),
            Some(failure) => (SourceState::Down, Some(format!("cannot write to the store: {failure}"))),
            None if count == 0 => (SourceState::Down, Some("no node has an address".into())),
            None if missing == count => (SourceState::Down, Some(cause)),
            None if missing > 0 => (SourceState::Degraded, Some(cause)),
            None => (SourceState::Up, None),
        }
    }

    fn close(&self, round: i64) {
        let source = self.health.get();
        for (measured, rows) in std::iter::from_fn(|| self.book.lock().close(round)).flatten() {
            let (environment, cluster) = (source.environment.clone(), source.cluster.clone());
            let period = Period::starting(measured.minute, 1);
            let mut waiting = self.waiting.lock();
            waiting.push_back(Arc::new(Batch { environment, cluster, period, measured: vec![measured], rows }));
            while waiting.len() > 1
                && waiting.iter().map(|batch| batch.rows.len() + 10).sum::<usize>() > MAX_WAITING_ROWS
            {
                waiting.pop_front();
                tracing::warn!("the store is behind, so a minute is given up and becomes a gap");
            }
        }
        self.closed.notify_one();
    }

    async fn write(&self, store: &dyn Store) {
        if let Ok(Some(watermark)) = block_in_place(|| store.watermark(&self.health.get().cluster)) {
            self.health.reached(watermark);
        }
        loop {
            let oldest = self.waiting.lock().front().cloned();
            let Some(batch) = oldest else {
                self.closed.notified().await;
                continue;
            };
            let written = block_in_place(|| {
                store.write(&batch).and_then(|()| store.set_watermark(&batch.cluster, batch.period.to))
            });
            *self.store_failure.lock() = written.as_ref().err().map(ToString::to_string);
            if let Err(crate::store::Error::Failed(_)) = written {
                self.closed.notified().await;
                continue;
            }
            self.waiting.lock().retain(|other| !Arc::ptr_eq(other, &batch));
            if written.is_ok() {
                self.health.reached(batch.period.to);
            }
        }
    }
}
