//! The API server's requests, sent straight to a store.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use etcd_client::{Client, Compare, CompareOp, GetOptions, KvClient, Txn, TxnOp, WatchOptions};
use futures::future::try_join_all;

use super::servers::{Store, runtime};
use super::{FASTER, Figure, NO_MORE, SMALLER};

const CLIENTS: usize = 200;
const CONNECTIONS: usize = 4;
const VALUE_BYTES: usize = 1536;
const PAGE: i64 = 500;
const LISTS: usize = 5;
const PREFIX: &str = "/registry/pods/";
const PREFIX_END: &str = "/registry/pods0";
const PATIENCE: Duration = Duration::from_secs(300);

/// Counts and not times, so that both stores hold the same data when they are listed and weighed.
struct Size {
    keys: usize,
    watched_writes: usize,
    watched_a_second: u32,
}

const FULL: Size = Size { keys: 20_000, watched_writes: 3000, watched_a_second: 1000 };
const SMALL: Size = Size { keys: 1200, watched_writes: 200, watched_a_second: 200 };

/// One of the clients, which alone writes its keys.
struct Writer {
    kv: KvClient,
    random: fastrand::Rng,
    /// Each key, with the revision of its last write.
    objects: Vec<(String, i64)>,
}

impl Writer {
    fn new(number: usize, kv: KvClient, keys: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(number as u64);
        let objects = (0..keys).map(|_| (format!("{PREFIX}team-{}/web-{:016x}", random.u8(..100), random.u64(..)), 0));
        Self { kv, objects: objects.collect(), random }
    }

    /// Creates the object or updates it, and returns the revision.
    async fn write(&mut self, index: usize) -> Result<i64> {
        let (key, revision) = &mut self.objects[index];
        let mut value = vec![0; VALUE_BYTES];
        self.random.fill(&mut value);
        let mut txn = Txn::new()
            .when([Compare::mod_revision(key.as_str(), CompareOp::Equal, *revision)])
            .and_then([TxnOp::put(key.as_str(), value, None)]);
        if *revision != 0 {
            txn = txn.or_else([TxnOp::get(key.as_str(), None)]);
        }
        let answer = self.kv.txn(txn).await?;
        ensure!(answer.succeeded(), "{key} was not at revision {revision}");
        *revision = answer.header().context("a write's answer has no header")?.revision();
        Ok(*revision)
    }
}

pub(super) fn measure(store: &Store, small: bool) -> Result<Vec<Figure>> {
    let work = round(store, if small { SMALL } else { FULL });
    runtime()?
        .block_on(async { tokio::time::timeout(PATIENCE, work).await.context("an answer or an event never came")? })
}

async fn round(store: &Store, size: Size) -> Result<Vec<Figure>> {
    let mut connections = try_join_all((0..CONNECTIONS).map(|_| Client::connect([&store.url], None))).await?;
    let writer = |number| Writer::new(number, connections[number % CONNECTIONS].kv_client(), size.keys / CLIENTS);
    let mut writers: Vec<Writer> = (0..CLIENTS).map(writer).collect();

    let creates = size.keys as f64 / write_all(&mut writers).await?;
    let updates = size.keys as f64 / write_all(&mut writers).await?;

    let mut expected: Vec<_> = writers.iter().flat_map(|writer| &writer.objects).collect();
    expected.sort();
    let started = Instant::now();
    for _ in 0..LISTS {
        list(&mut connections[0], &expected).await?;
    }
    let list_ms = started.elapsed().as_secs_f64() * 1000.0 / LISTS as f64;

    let delays = watch_delays(&mut connections[0], &mut writers, &size).await?;
    let delay = |name: &str, percent: usize| {
        let what = format!("{name} watch delay in µs, at {} writes a second", size.watched_a_second);
        Figure::new(what, delays[delays.len() * percent / 100].as_secs_f64() * 1e6, NO_MORE)
    };
    Ok(vec![
        Figure::new("creates a second", creates, FASTER),
        Figure::new("updates a second", updates, FASTER),
        Figure::new(format!("ms to list {} keys in pages", size.keys), list_ms, NO_MORE),
        delay("median", 50),
        delay("p99", 99),
        Figure::new("anonymous MiB at the end", store.server.process().anonymous_mib()?, SMALLER),
        Figure::new("MiB of database, for the kernel to cache", store.database_mib()?, crate::results::Target::None),
    ])
}

/// Writes every key once, and returns the seconds that it took.
async fn write_all(writers: &mut [Writer]) -> Result<f64> {
    let started = Instant::now();
    try_join_all(writers.iter_mut().map(async |writer| {
        for index in 0..writer.objects.len() {
            writer.write(index).await?;
        }
        anyhow::Ok(())
    }))
    .await?;
    Ok(started.elapsed().as_secs_f64())
}

/// Reads every page at the first one's revision.
async fn list(client: &mut Client, expected: &[&(String, i64)]) -> Result<()> {
    let (mut from, mut revision, mut expected) = (PREFIX.as_bytes().to_vec(), 0, expected.iter());
    loop {
        let options = GetOptions::new().with_range(PREFIX_END).with_limit(PAGE).with_revision(revision);
        let page = client.get(from, Some(options)).await?;
        ensure!(
            page.count() == expected.len() as i64,
            "a page counts {} keys, and not {}",
            page.count(),
            expected.len()
        );
        for found in page.kvs() {
            let (key, written) = expected.next().context("the list has too many keys")?;
            let seen = (found.key(), found.mod_revision(), found.value().len());
            ensure!(seen == (key.as_bytes(), *written, VALUE_BYTES), "the list does not have {key} as it was written");
        }
        if !page.more() {
            ensure!(expected.len() == 0, "the list lacks {} keys", expected.len());
            return Ok(());
        }
        if revision == 0 {
            revision = page.header().context("a page has no header")?.revision();
        }
        from = [page.kvs().last().context("a page is empty")?.key(), b"\0"].concat();
    }
}

/// From the sending of each update to the arrival of its event, shortest first.
async fn watch_delays(client: &mut Client, writers: &mut [Writer], size: &Size) -> Result<Vec<Duration>> {
    let mut stream = client.watch(PREFIX, Some(WatchOptions::new().with_prefix().with_prev_key())).await?;
    ensure!(stream.message().await?.is_some_and(|answer| answer.created()), "the watch was not created");
    let watch = async {
        let (mut arrivals, mut last) = (HashMap::new(), 0);
        while arrivals.len() < size.watched_writes {
            let answer = stream.message().await?.filter(|answer| !answer.canceled()).context("the watch ended")?;
            let now = Instant::now();
            for event in answer.events() {
                let revision = event.kv().context("an event has no key")?.mod_revision();
                ensure!(
                    revision > last && event.prev_kv().is_some(),
                    "the event at {revision} is misplaced or partial"
                );
                arrivals.insert(revision, now);
                last = revision;
            }
        }
        Ok(arrivals)
    };
    let (start, gap) = (tokio::time::Instant::now(), Duration::from_secs(1) / size.watched_a_second);
    let write = try_join_all(writers.iter_mut().enumerate().map(async |(number, writer)| {
        let mut sent = Vec::new();
        for (index, place) in (number..size.watched_writes).step_by(CLIENTS).enumerate() {
            tokio::time::sleep_until(start + gap * place as u32).await;
            sent.push((Instant::now(), writer.write(index).await?));
        }
        anyhow::Ok(sent)
    }));
    let (arrivals, sent) = tokio::try_join!(watch, write)?;
    let delay = |(at, revision): &(Instant, i64)| Some(arrivals.get(revision)?.duration_since(*at));
    let mut delays = sent.iter().flatten().map(delay).collect::<Option<Vec<_>>>().context("a write had no event")?;
    delays.sort();
    Ok(delays)
}
