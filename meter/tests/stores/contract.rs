//! What `Store` promises while minute rows are kept.

use std::sync::Arc;

use api::meter::{AskUsage, Dimension, Place, Scope, Step};
use fastrand::Rng;
use meter::report::{Meter, usage};
use meter::row::{Amount, Batch};
use meter::store::{Error, Query, Selection};
use meter::time::{DAY, Minute, Period};

use crate::history::{self, START, by, everything, series, steady};
use crate::model::{ALWAYS, Model, assert_same, totals};
use crate::subject::{Subject, on_both_stores};

on_both_stores!(
    ten_replicas_of_one_cpu_and_two_gib_are_16_67_rv,
    a_write_replaces_its_measured_minutes_and_no_others,
    hostile_names_stay_text,
    a_bad_batch_is_refused_whole,
    writers_at_the_same_time_count_nothing_twice,
);

#[test]
fn both_stores_agree_with_each_other_with_their_minute_rows_and_with_the_model() {
    let mut rng = Rng::with_seed(5);
    let (batches, subjects) = (history::days(&mut rng, 4), [Subject::embedded(), Subject::clickhouse()]);
    let (stores, raw) = (subjects.each_ref().map(Subject::open), subjects.each_ref().map(Subject::without_rollups));
    let model = Model::of(&batches);
    for (store, subject) in stores.iter().zip(&subjects) {
        batches.iter().for_each(|batch| store.write(batch).unwrap());
        assert!(subject.count("pod_days") > 0, "days that are over are rolled up");
    }

    let mut with_rows = 0;
    for round in 0..30 {
        let query = history::query(&mut rng, &batches);
        let [embedded, clickhouse] = stores.each_ref().map(|store| totals(&**store, &query));
        assert_same(&embedded, &model.totals(&query), &query);
        assert_same(&clickhouse, &embedded, &query);
        with_rows += usize::from(!embedded.is_empty());
        for (store, raw) in stores.iter().zip(&raw).filter(|_| round % 3 == 0) {
            assert_same(&totals(&**raw, &query), &embedded, &query);
            assert_eq!(store.answerable(&query).unwrap(), query.selection.period);
            model.check_coverage(&**store, query.selection.period);
            model.check_profiles(&**store, &query.selection);
        }
    }
    assert!(with_rows > 18, "only {with_rows} questions selected anything");
}

fn ten_replicas_of_one_cpu_and_two_gib_are_16_67_rv(subject: &Subject) {
    let store = subject.open();
    assert_eq!(Model::default().check(&*store, &by(&[], ALWAYS, None)), 0);
    Model::default().check_rollups(&*store);

    let replicas: Vec<_> = (0..10).map(|n| series("retail", "shop", "web", &format!("web-{n}"), "app")).collect();
    store.write(&steady("east", Period::starting(START - 100, DAY + 200), &replicas)).unwrap();
    let meter = Meter::new(store, "east", Default::default());
    let ask = AskUsage { from: Some((START - 83).start()), to: Some((START + DAY + 71).start()), ..Default::default() };
    let line = usage::answer(meter.view(&Scope::Everything), &ask).unwrap().lines.remove(0);
    let figures = [line.used.unwrap().rv, line.requested.unwrap().rv, line.pods];
    assert_eq!(figures.map(|figure| format!("{figure:.2}")), ["16.67", "16.67", "10.00"]);

    assert_eq!(meter.store.watermark("east").unwrap(), None);
    for (cluster, minute) in [("east", START + 9), ("west", START + 1), ("east", START + 5)] {
        meter.store.set_watermark(cluster, minute).unwrap();
    }
    let store = subject.open();
    assert_eq!(["east", "west"].map(|cluster| store.watermark(cluster).unwrap()), [Some(START + 5), Some(START + 1)]);
}

fn a_write_replaces_its_measured_minutes_and_no_others(subject: &Subject) {
    let (store, mut rng) = (subject.open(), Rng::with_seed(6));
    let first = ["east", "west"].map(|cluster| history::batch(&mut rng, cluster, Period::starting(START - 130, 200)));
    first.iter().for_each(|batch| store.write(batch).unwrap());
    let (mut model, all) =
        (Model::of(&first), by(&Dimension::ALL[..5], Period::starting(START - 200, 400), Some(Step::Minute)));
    let other = history::batch(&mut rng, "east", Period::starting(START - 95, 120));
    // The first leaves a day that was rolled up out of date. The last takes whole services out of an hour.
    let within_day = history::batch(&mut rng, "east", Period::starting(START - 140, 30));
    let emptied = steady("east", Period::starting(START - 60, 130), &[]);
    for batch in [&first[0], &within_day, &other, &emptied] {
        store.write(batch).unwrap();
        model.write(batch);
        model.check_rollups(&*store);
        model.check(&*store, &all);
    }
    model.check_profiles(&*store, &everything(ALWAYS));
    store.expire(START + DAY).unwrap();
    model.check_rollups(&*store);
    model.check(&*subject.without_rollups(), &all);
}

fn hostile_names_stay_text(subject: &Subject) {
    let long = "я".repeat(300);
    let names = [
        "'; DROP TABLE minutes; --",
        "' OR '1'='1",
        "a\\",
        "\\N",
        "\\x41'],['",
        "tab\tline\r\nend",
        "nul\0after",
        "{cluster:String} ? $ %27 +&param_unit=\"x\" /* `",
        "Code: 1. DB::Exception 🚕\u{2028}",
        " ",
        "",
        &long,
    ];
    let (store, period) = (subject.open(), Period::starting(START - 1, 2));
    let all = names.map(|name| series(name, name, name, name, name));
    let batches =
        [names[0], names[4], names[5]].map(|name| Batch { environment: name.into(), ..steady(name, period, &all) });
    for batch in &batches {
        store.write(batch).unwrap();
        store.set_watermark(&batch.cluster, START).unwrap();
        assert_eq!(store.watermark(&batch.cluster).unwrap(), Some(START));
    }
    let model = Model::of(&batches);
    model.check_rollups(&*store);
    model.check_profiles(&*store, &everything(ALWAYS));
    for name in names {
        let mut filter = Place { cluster: Some(names[5].into()), ..Place::default() };
        Dimension::ALL[2..].iter().for_each(|dimension| filter.set(*dimension, Some(name.into())));
        let visible = Selection {
            namespaces: Some([(name.into(), Minute(1)), ("other".into(), START)].into()),
            ..everything(ALWAYS)
        };
        let among = Selection { among: Some((Dimension::Workload, vec![name.into()])), ..everything(ALWAYS) };
        for selection in [Selection { filter, ..everything(ALWAYS) }, visible, among] {
            assert_eq!(model.check(&*store, &Query::new(selection, vec![Dimension::Unit], None)), 1);
        }
    }
}

fn a_bad_batch_is_refused_whole(subject: &Subject) {
    type Spoil = fn(&mut Batch);
    let spoilers: [(Spoil, &str); 8] = [
        (|batch| batch.rows[2].used = Some(Amount { cores: f64::NAN, bytes: 0.0 }), "not a number"),
        (|batch| batch.rows[2].requested = Some(Amount { cores: 1.0, bytes: -1.0 }), "negative"),
        (|batch| batch.measured[2].allocatable = Some(Amount { cores: f64::INFINITY, bytes: 0.0 }), "allocatable"),
        (|batch| batch.rows[2].seconds = 61, "\"web-1\" in \"shop\" ran for 61 seconds"),
        (|batch| batch.rows[2].minute = START + 3, "not measured"),
        (
            |batch| (batch.rows[2].minute, batch.rows[2].series) = (START, Arc::new((*batch.rows[0].series).clone())),
            "two rows",
        ),
        (|batch| batch.measured.swap(0, 1), "not in order"),
        (|batch| batch.measured[2].minute = Minute(i64::MAX), "between 1970 and 2100"),
    ];
    let store = subject.open();
    for (spoil, cause) in spoilers {
        let mut batch = steady("east", Period::starting(START, 3), &[series("retail", "shop", "web", "web-1", "app")]);
        spoil(&mut batch);
        let error = store.write(&batch).unwrap_err();
        assert!(matches!(&error, Error::Refused(text) if text.contains(cause)), "{error}");
    }
    assert_eq!((subject.count("minutes"), store.coverage(ALWAYS).unwrap()), (0, Vec::new()));
}

/// As a backfill beside a running meter, each with a store of its own.
fn writers_at_the_same_time_count_nothing_twice(subject: &Subject) {
    let batches = history::days(&mut Rng::with_seed(7), 2);
    let stores = [subject.open(), subject.open()];
    std::thread::scope(|scope| {
        scope.spawn(|| batches.iter().for_each(|batch| stores[0].write(batch).unwrap()));
        scope.spawn(|| batches.iter().rev().for_each(|batch| stores[1].write(batch).unwrap()));
    });
    Model::of(&batches).check_rollups(&*stores[0]);
}
