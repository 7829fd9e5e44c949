//! A store opens only what it understands.

use meter::store::clickhouse::{self, ClickHouse};
use meter::store::{Config, Retention};
use meter::time::Period;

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
