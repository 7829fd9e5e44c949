//! `kill -9` under concurrent requests, with one instance and with two on one folder.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use etcd_client::proto::{self as pb, PbTxnOpRequest, PbTxnOpResponse};
use fastrand::Rng;
use porcupine_rs::CheckResult;
use tempfile::TempDir;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::client::{Client, Refusal, all_from, delete, get, put, revision_of, step};
use crate::history::{self, Action, Answer, Record, value_of};
use crate::server::{PATIENCE, Server};

const KILLS: usize = 100;
const CLIENTS: usize = 8;
const KEYS: u8 = 4;
/// Each life of a server acknowledges at least this many writes.
const WRITES: u64 = 12;

/// A connection to a server's present life, or None when the test is over.
type Life = watch::Receiver<Option<Client>>;

#[derive(Default)]
struct Counters {
    clock: AtomicI64,
    values: AtomicU64,
}

impl Counters {
    fn now(&self) -> i64 {
        self.clock.fetch_add(1, Ordering::SeqCst)
    }
}

async fn perform(client: &Client, key: u8, action: Action) -> Result<Answer, Refusal> {
    let key = &char::from(key).to_string();
    let write = |value: u64| pb::PbPutRequest { prev_kv: true, ..put(key, value.to_string()) };
    let (header, found) = match action {
        Action::Get => client.call(get(key)).await.map(|mut answer| (answer.header, answer.kvs.pop()))?,
        Action::Set(Some(value)) => client.call(write(value)).await.map(|answer| (answer.header, answer.prev_kv))?,
        Action::Set(None) => {
            let mut answer = client.call(pb::PbDeleteRequest { prev_kv: true, ..delete(key) }).await?;
            (answer.header, answer.prev_kvs.pop())
        }
        Action::Swap { from, to } => {
            let (target, operand) = match from {
                Some(from) => (pb::PbCompareTarget::Value, pb::PbTargetUnion::Value(from.to_string().into())),
                None => (pb::PbCompareTarget::Mod, pb::PbTargetUnion::ModRevision(0)),
            };
            let (key, target, target_union) = (key.as_str(), target.into(), Some(operand));
            let txn = pb::PbTxnRequest {
                compare: vec![pb::PbCompare { key: key.into(), target, target_union, ..Default::default() }],
                success: vec![step(PbTxnOpRequest::RequestPut(write(to)))],
                failure: vec![step(PbTxnOpRequest::RequestRange(get(key)))],
            };
            let mut answer = client.call(txn).await?;
            let found = match answer.responses.remove(0).response.unwrap() {
                PbTxnOpResponse::ResponsePut(put) => put.prev_kv,
                PbTxnOpResponse::ResponseRange(mut range) => range.kvs.pop(),
                other => panic!("{other:?}"),
            };
            assert_eq!(answer.succeeded, value_of(found.as_ref()) == from);
            (answer.header, found)
        }
    };
    Ok(Answer { found: value_of(found.as_ref()), revision: header.unwrap().revision })
}

async fn work(mut life: Life, mut rng: Rng, counters: Arc<Counters>, writes: watch::Sender<u64>) -> Vec<Record> {
    let (mut history, mut seen) = (Vec::new(), [None; KEYS as usize]);
    loop {
        let Some(client) = life.borrow_and_update().clone() else { return history };
        let (key, value) = (rng.u8(..KEYS), counters.values.fetch_add(1, Ordering::Relaxed));
        let action = match rng.u32(..10) {
            0..3 => Action::Get,
            3..6 => Action::Set(Some(value)),
            6 => Action::Set(None),
            _ => Action::Swap { from: seen[usize::from(key)], to: value },
        };
        let called = counters.now();
        let answer = perform(&client, key, action).await.ok();
        match answer {
            Some(answer) => seen[usize::from(key)] = action.applied_to(answer.found),
            None => life.changed().await.unwrap(),
        }
        let record = Record { key, action, answer, called, returned: counters.now() };
        if record.is_acknowledged_write() {
            writes.send_modify(|writes| *writes += 1);
        }
        history.push(record);
    }
}

/// Watches until its server dies, and resumes on the next one. Returns the events, and how many watches they took.
async fn follow(mut lives: Vec<Life>) -> (Vec<pb::PbEvent>, usize) {
    let (mut log, mut from, mut watches) = (Vec::new(), 1, 0);
    for turn in (0..lives.len()).cycle() {
        let Some(client) = lives[turn].borrow_and_update().clone() else { break };
        let Ok(mut watch) = client.watch(all_from(from).with_prev_key()).await else {
            lives[turn].changed().await.unwrap();
            continue;
        };
        watches += 1;
        while let Ok(answer) = watch.next().await {
            log.extend(answer.events);
            from = log.last().map_or(from, |event| revision_of(event) + 1);
        }
    }
    (log, watches)
}

async fn read_log(client: &Client, from: i64, to: i64) -> Vec<pb::PbEvent> {
    let (mut watch, mut log) = (client.watch(all_from(from).with_prev_key()).await.unwrap(), Vec::new());
    while log.last().map_or(from - 1, revision_of) < to {
        log.extend(watch.next().await.unwrap().events);
    }
    log
}

async fn survives_kills(instances: usize) {
    let (folder, mut rng, counters) = (TempDir::new().unwrap(), Rng::with_seed(instances as u64), Arc::default());
    let mut servers: Vec<_> = (0..instances).map(|_| Server::yapi(folder.path(), &[])).collect();
    let (births, lives): (Vec<_>, Vec<_>) =
        servers.iter().map(|server| watch::channel(Some(Client::of(server)))).unzip();
    let writes: Vec<_> = servers.iter().map(|_| watch::Sender::new(0)).collect();
    let worker =
        |at: usize| tokio::spawn(work(lives[at].clone(), rng.fork(), Arc::clone(&counters), writes[at].clone()));
    let workers: Vec<_> = (0..instances).cycle().take(CLIENTS).map(worker).collect();
    let follower = tokio::spawn(follow(lives));

    for _ in 0..KILLS {
        let at = rng.usize(..instances);
        let mut written = writes[at].subscribe();
        timeout(PATIENCE, written.wait_for(|writes| *writes >= WRITES)).await.expect("writes go on").unwrap();
        // Otherwise every kill would closely follow a commit.
        std::thread::sleep(Duration::from_micros(rng.u64(..5000)));
        servers[at].restart();
        writes[at].send_replace(0);
        births[at].send_replace(Some(Client::of(&servers[at])));
    }
    births.iter().for_each(|birth| drop(birth.send_replace(None)));
    let mut history = Vec::new();
    for worker in workers {
        history.extend(worker.await.unwrap());
    }
    servers.clear();
    let (mut followed, watches) = follower.await.unwrap();

    let server = Server::yapi(folder.path(), &[]);
    let client = Client::of(&server);
    for key in 0..KEYS {
        let called = counters.now();
        let answer = Some(perform(&client, key, Action::Get).await.unwrap());
        history.push(Record { key, action: Action::Get, answer, called, returned: counters.now() });
    }
    let last = client.revision().await;
    let log = read_log(&client, 1, last).await;
    assert!(log.iter().map(revision_of).eq(2..=last), "the log has a gap or a repeat");
    followed.extend(read_log(&client, revision_of(followed.last().unwrap()) + 1, last).await);
    assert!(followed == log, "a watcher that resumed did not see each event once and in order");
    history::check_against_the_log(&history, &log);
    history.sort_by_key(|record| record.called);
    assert_eq!(history::linearizability(&history), CheckResult::Ok);
    assert_eq!(history::linearizability(&history::with_a_lost_write(&history)), CheckResult::Illegal);

    let acknowledged = history.iter().filter(|record| record.is_acknowledged_write()).count();
    let unknown = history.iter().filter(|record| record.answer.is_none() && record.action != Action::Get).count();
    println!(
        "{KILLS} kills of {instances} instances: {} operations, {acknowledged} acknowledged writes, {unknown} with an \
         unknown outcome of which {} landed, {} events over {watches} watches",
        history.len(),
        log.len() - acknowledged,
        log.len(),
    );
    assert!(unknown >= KILLS && watches > 10, "the kills met too few requests");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn one_instance_loses_nothing_and_stays_linearizable() {
    survives_kills(1).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn two_instances_lose_nothing_and_stay_linearizable() {
    survives_kills(2).await;
}
