//! A store as the meter of 0f3ba03 left it, log and all, with the answers that the same meter gave from it.
//!
//! That meter backfilled synthetic samples of two clusters from VictoriaMetrics, collected and expired with the default
//! retention, and was stopped with SIGTERM. The oldest days are left only as rollups. Never write these files anew.

use std::collections::BTreeSet;
use std::path::Path;

use api::meter::{AskProfiles, Place, Scope};
use meter::report::{View, profiles, usage};
use meter::store::embedded::{Embedded, FILE};
use meter::store::{Retention, Store};
use meter::time::Minute;
use serde_json::{Value, json};
use tempfile::TempDir;

const LOG: &str = "meter.db-wal";

fn copy() -> TempDir {
    let (from, to) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/0f3ba03"), TempDir::new().unwrap());
    for file in [FILE, LOG] {
        std::fs::copy(from.join(file), to.path().join(file)).unwrap();
    }
    to
}

/// Today's answers have more fields, and their sums may be taken in another order.
fn assert_has(found: &Value, expected: &Value, path: &str) {
    match (found, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(key, value)| assert_has(&found[key], value, &format!("{path}.{key}")));
        }
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            found.iter().zip(expected).enumerate().for_each(|(at, (a, b))| assert_has(a, b, &format!("{path}[{at}]")));
        }
        _ => {
            let is_near = found.as_f64().zip(expected.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= 1e-12 * b.abs());
            assert!(is_near || found == expected, "{path}: {found} is not {expected}");
        }
    }
}

/// After an expiry at the time of the answers.
fn assert_whole(store: &dyn Store) {
    let expected: Value = serde_json::from_str(include_str!("0f3ba03/answers.json")).unwrap();
    let minute = |time: &Value| Minute::containing(time.as_str().unwrap().parse().unwrap());
    let (now, collected) = (minute(&expected["now"]), BTreeSet::new());
    store.expire(now).unwrap();
    let view = View {
        store,
        scope: &Scope::Everything,
        home: "east",
        collected: &collected,
        pricing: &Default::default(),
        now,
    };
    // Through text, as the expected figures have come.
    let parsed = |answer: Value| serde_json::from_str::<Value>(&answer.to_string()).unwrap();
    for each in expected["usage"].as_array().unwrap() {
        let answer = usage::answer(view, &serde_json::from_value(each["question"].clone()).unwrap()).unwrap();
        assert!(!answer.lines.is_empty());
        assert_has(&parsed(json!(answer)), &each["answer"], &each["question"].to_string());
    }
    let filter = Place { environment: Some("prod".into()), ..Place::default() };
    let profiles = profiles::answer(view, &AskProfiles { filter }).unwrap();
    assert_has(&parsed(json!(profiles)), &expected["profiles"], "profiles");
    for cluster in ["east", "west"] {
        assert_eq!(store.watermark(cluster).unwrap(), Some(minute(&expected["watermarks"][cluster])));
    }
}

#[test]
fn it_opens_whole() {
    let folder = copy();
    assert_whole(&Embedded::open(folder.path(), Retention::default()).unwrap());
}

#[test]
fn an_upgrade_that_also_shortens_the_retention_deletes_nothing() {
    let folder = copy();
    let store = Embedded::open(folder.path(), Retention { minute_days: 1, rollup_days: 2 }).unwrap();
    assert!(store.terms().unwrap().await_confirmation());
    assert_whole(&store);
}

#[test]
fn its_file_cut_to_nothing_is_not_taken_for_a_new_store() {
    let folder = copy();
    let log = std::fs::read(folder.path().join(LOG)).unwrap();
    std::fs::write(folder.path().join(FILE), "").unwrap();
    let error = Embedded::open(folder.path(), Retention::default()).err().unwrap().to_string();
    assert!(error.contains("empty beside its log"), "{error}");
    assert!(std::fs::read(folder.path().join(LOG)).unwrap() == log);
}
