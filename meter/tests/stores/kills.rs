//! `kill -9` in mid-write: of the writer, and of ClickHouse.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use api::meter::{Dimension, Step};
use fastrand::Rng;
use meter::row::Batch;
use meter::store::clickhouse::{self, ClickHouse};
use meter::store::{Config, Retention, Store};
use meter::time::{DAY, Period};
use serde_json::json;

use crate::history::{self, START, by};
use crate::model::{ALWAYS, Model};
use crate::server::Server;
use crate::subject::Subject;

/// Makes a test the writer that its own parent kills. It holds the store's configuration.
const WRITER: &str = "YANETES_TEST_WRITER";

/// Each ends a day, so that ClickHouse is killed in its rollups too.
fn batches() -> Vec<Batch> {
    let mut rng = Rng::with_seed(10);
    (0..3).map(|day| history::batch(&mut rng, "east", Period::starting(START + day * DAY - 60, 100))).collect()
}

/// Writes them over and over, and tells after each how long it took.
fn write_until_it_fails(store: &dyn Store, mut tell: impl FnMut(Duration)) -> meter::store::Error {
    let batches = batches();
    let mut outcomes = batches.iter().cycle().map(|batch| {
        let started = Instant::now();
        store.write(batch).map(|()| tell(started.elapsed()))
    });
    outcomes.find_map(Result::err).unwrap()
}

/// Each minute is there whole or not at all, in every table, and what was acknowledged is there.
fn check_after_kill(store: &dyn Store) {
    let (runs, batches) = (store.coverage(ALWAYS).unwrap().remove(0).runs, batches());
    let is_there = |minute| runs.iter().any(|run| run.contains(minute));
    assert!(batches[0].measured.iter().all(|measured| is_there(measured.minute)));
    let mut model = Model::of(&batches);
    model.retain(is_there);
    model.check_rollups(store);
    model.check(store, &by(&[Dimension::Pod], ALWAYS, Some(Step::Hour)));
    model.check(store, &by(&[], ALWAYS, Some(Step::Minute)));
}

fn check_after_writing_again(store: &dyn Store) {
    let batches = batches();
    batches.iter().for_each(|batch| store.write(batch).unwrap());
    store.expire(START + 30 * DAY).unwrap();
    Model::of(&batches).check_rollups(store);
}

#[test]
fn killing_the_writer_changes_no_total() {
    if let Ok(config) = std::env::var(WRITER) {
        let store = serde_json::from_str::<Config>(&config).unwrap().open().unwrap();
        // This also ends it if the parent dies, as the pipe then breaks.
        panic!("{}", write_until_it_fails(&*store, |took| println!("\nwritten in {}", took.as_micros())));
    }
    let mut rng = Rng::with_seed(11);
    for subject in [Subject::embedded(), Subject::clickhouse()] {
        let config = match &subject {
            Subject::Embedded(folder) => json!({"folder": folder.path()}),
            Subject::ClickHouse { config, .. } => {
                json!({"clickhouse": {"url": config.url, "database": config.database}})
            }
        };
        for _ in 0..4 {
            let mut writer = Command::new(std::env::current_exe().unwrap());
            writer.args(["--exact", "kills::killing_the_writer_changes_no_total", "--nocapture"]);
            let mut writer = writer.env(WRITER, config.to_string()).stdout(Stdio::piped()).spawn().unwrap();
            let mut lines = BufReader::new(writer.stdout.take().unwrap()).lines();
            let took = lines.find_map(|line| line.ok()?.strip_prefix("written in ")?.parse().ok());
            std::thread::sleep(Duration::from_micros(took.unwrap_or(0)).mul_f64(rng.f64()));
            writer.kill().unwrap();
            assert_eq!(writer.wait().unwrap().code(), None, "the writer ended before it was killed");
            check_after_kill(&*subject.open());
        }
        check_after_writing_again(&*subject.open());
    }
}

#[test]
fn killing_clickhouse_changes_no_total() {
    let (mut server, mut rng) = (Server::start("chdb"), Rng::with_seed(12));
    let store = ClickHouse::open(&clickhouse::Config::new(&server.url()), Retention::default()).unwrap();
    for _ in 0..2 {
        let (tell, told) = mpsc::channel();
        let error = std::thread::scope(|scope| {
            let store = &store;
            let writer = scope.spawn(move || write_until_it_fails(store, |took| tell.send(took).unwrap()));
            std::thread::sleep(told.recv().unwrap_or_default().mul_f64(rng.f64()));
            server.kill();
            writer.join().unwrap()
        });
        assert!(error.to_string().starts_with(&format!("ClickHouse at {}", server.url())), "{error}");
        server.restart();
        check_after_kill(&store);
    }
    check_after_writing_again(&store);
}
