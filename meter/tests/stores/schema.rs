//! A store opens only what it understands.

use meter::store::clickhouse::{self, ClickHouse};
use meter::store::{Config, Retention};
use meter::time::{DAY, Period};

use crate::history::{START, series, steady};
use crate::model::Model;
use crate::subject::{Subject, on_both_stores};

on_both_stores!(a_newer_schema_is_refused_and_left_as_it_is, the_tables_of_another_program_are_refused);

fn refusal(config: &Config) -> String {
    config.open().err().unwrap().to_string()
}

fn a_newer_schema_is_refused_and_left_as_it_is(subject: &Subject) {
    let batch = steady("east", Period::starting(START, 2), &[series("retail", "shop", "web", "web-1", "app")]);
    subject.open().write(&batch).unwrap();
    let (upgrade, undo) = match subject {
        Subject::Embedded(_) => ("PRAGMA user_version = 99", "PRAGMA user_version = 2"),
        // With no version, it is as after a migration that died just before its end, which is run again.
        Subject::ClickHouse { .. } => ("INSERT INTO schema_versions SELECT 99", "TRUNCATE TABLE schema_versions"),
    };
    subject.execute(upgrade);
    let error = refusal(&subject.config());
    assert!(error.contains("its schema has version 99, and this meter knows only up to 2"), "{error}");
    subject.execute(undo);
    Model::of(&[batch]).check_rollups(&*subject.open());
}

fn the_tables_of_another_program_are_refused(subject: &Subject) {
    let mut config = subject.config();
    match &mut config.clickhouse {
        Some(clickhouse) => clickhouse.database = "system".into(),
        None => subject.execute("CREATE TABLE orders (id)"),
    }
    let error = refusal(&config);
    assert!(error.contains("is not a meter's"), "{error}");
}

#[test]
fn names_that_stand_within_statements_are_checked_before_any_call() {
    let Subject::ClickHouse { config, .. } = &Subject::clickhouse() else { unreachable!() };
    let database = clickhouse::Config { database: "a`; DROP DATABASE b".into(), ..config.clone() };
    let cluster = clickhouse::Config { replicated_on: Some("a' --".into()), ..config.clone() };
    for (config, key) in [(database, "clickhouse.database"), (cluster, "clickhouse.replicatedOn")] {
        let error = ClickHouse::open(&config, Retention::default()).err().unwrap().to_string();
        assert!(error.starts_with(key) && error.contains("only letters"), "{error}");
    }
}

/// `released` does this for the embedded store, with a file of 0f3ba03.
#[test]
fn a_clickhouse_database_of_schema_1_opens_whole_and_takes_more() {
    let subject = Subject::clickhouse();
    let batch = |day: i64| {
        steady("east", Period::starting(START + day * DAY - 5, 9), &[series("retail", "shop", "web", "web-1", "app")])
    };
    subject.open().write(&batch(0)).unwrap();
    for table in ["minutes", "service_minutes", "service_hours", "service_days", "pod_days"] {
        let columns = ["resource", "class", "excess_core_seconds", "excess_byte_seconds"]
            .map(|name| format!("DROP COLUMN {name}"));
        subject.execute(&format!("ALTER TABLE {table} {}", columns.join(", ")));
    }
    subject.execute("ALTER TABLE schema_versions DELETE WHERE version = 2 SETTINGS mutations_sync = 1");
    let store = subject.open();
    Model::of(&[batch(0)]).check_rollups(&*store);
    store.write(&batch(1)).unwrap();
    Model::of(&[batch(0), batch(1)]).check_rollups(&*store);
}
