//! What outlives the minute rows, and what can still be written then.

use api::meter::{Dimension, Step};
use fastrand::Rng;
use meter::store::{Config, Error, Retention};
use meter::time::{DAY, HOUR, Period};

use crate::history::{self, START, by, everything, series, steady};
use crate::model::{ALWAYS, Model};
use crate::subject::{Subject, on_both_stores};

on_both_stores!(
    rollups_outlive_minute_rows_and_then_expire,
    a_late_backfill_fills_gaps_and_counts_nothing_twice,
    a_shorter_retention_deletes_only_once_it_is_confirmed
);

fn a_shorter_retention_deletes_only_once_it_is_confirmed(subject: &Subject) {
    let open = |minute_days, rollup_days| {
        Config { retention: Retention { minute_days, rollup_days }, ..subject.config() }.open().unwrap()
    };
    let (batch, now) =
        (steady("east", Period::starting(START, 5), &[series("a", "b", "c", "d", "e")]), START + 20 * DAY);
    subject.open().write(&batch).unwrap();
    // A longer one is in force at once, so that the way back to the default is a shortening too.
    assert!(!open(30, 400).terms().unwrap().await_confirmation());
    for (minute_days, rollup_days) in [(7, 400), (1, 10)] {
        let store = open(minute_days, rollup_days);
        store.expire(now).unwrap();
        assert!(store.terms().unwrap().await_confirmation());
        assert_eq!([subject.count("minutes"), subject.count("service_days")], [5, 1]);
    }
    assert!(!open(30, 400).terms().unwrap().await_confirmation());

    // Meanwhile the longer one goes on deleting, so the store does not grow for ever.
    let store = open(1, 10);
    store.expire(now + 20 * DAY).unwrap();
    assert_eq!([subject.count("minutes"), subject.count("service_days")], [0, 1]);
    store.record(store.terms().unwrap().configured).unwrap();
    open(1, 10).expire(now).unwrap();
    assert_eq!(subject.count("service_days"), 0);
}

fn rollups_outlive_minute_rows_and_then_expire(subject: &Subject) {
    let (store, mut rng) = (subject.open(), Rng::with_seed(8));
    let batches = history::days(&mut rng, 3);
    batches.iter().for_each(|batch| store.write(batch).unwrap());
    let (mut model, horizon) = (Model::of(&batches), START + 2 * DAY);
    store.expire(horizon + 7 * DAY + 500).unwrap();
    // A clock that goes back brings no rows back.
    store.expire(START).unwrap();

    let rows = batches.iter().flat_map(|batch| &batch.rows).filter(|row| row.minute >= horizon);
    assert_eq!(subject.count("minutes"), rows.count() as i64);
    let asked = Period::starting(START + 70, DAY + 5);
    let answerable = |dimension, period, step| store.answerable(&by(&[dimension], period, step));
    assert_eq!(answerable(Dimension::Unit, asked, None).unwrap(), Period::starting(START + HOUR, DAY + HOUR));
    assert_eq!(answerable(Dimension::Pod, asked, None).unwrap(), Period::starting(START, 2 * DAY));
    let (recent, across) = (Period::starting(horizon, 7), Period { to: horizon + 7, ..asked });
    assert_eq!(answerable(Dimension::Pod, recent, Some(Step::Minute)).unwrap(), recent);
    assert_eq!(answerable(Dimension::Pod, across, None).unwrap(), Period { from: START, ..across });
    for (dimension, step) in [(Dimension::Unit, Step::Minute), (Dimension::Container, Step::Hour)] {
        let error = answerable(dimension, asked, Some(step)).unwrap_err();
        assert!(matches!(&error, Error::Refused(text) if text.contains("before 2026-02-01T00:00:00Z")), "{error}");
    }
    assert!(matches!(store.totals(&by(&[], asked, None), &mut drop), Err(Error::Refused(_))));

    let mut answered = 0;
    for mut query in std::iter::repeat_with(|| history::query(&mut rng, &batches)).take(20) {
        model.check_coverage(&*store, query.selection.period);
        if let Ok(period) = store.answerable(&query) {
            query.selection.period = period;
            for since in
                query.selection.namespaces.iter_mut().flat_map(|all| all.values_mut()).filter(|since| **since < horizon)
            {
                *since = since.ceil(Step::Day);
            }
            answered += model.check(&*store, &query).min(1);
        }
    }
    assert!(answered > 7, "only {answered} questions were answered");
    let mut by_minute = Model::of(&batches);
    by_minute.retain(|minute| minute >= horizon);
    by_minute.check_profiles(&*store, &everything(ALWAYS));

    store.expire(START + 401 * DAY).unwrap();
    model.retain(|minute| minute >= START + DAY);
    model.check_rollups(&*store);
    store.expire(START + 404 * DAY).unwrap();
    let names = if matches!(subject, Subject::Embedded(_)) { ["series", "services"] } else { ["measured", "days"] };
    for table in ["minutes", "service_minutes", "service_hours", "service_days", "pod_days"].into_iter().chain(names) {
        assert_eq!(subject.count(table), 0, "{table}");
    }
}

fn a_late_backfill_fills_gaps_and_counts_nothing_twice(subject: &Subject) {
    let (store, mut rng) = (subject.open(), Rng::with_seed(9));
    let early = history::batch(&mut rng, "east", Period::starting(START - 90, 50));
    store.write(&early).unwrap();
    let now = START + 8 * DAY;
    store.expire(now).unwrap();

    // One overlaps what is kept and reaches a day that has nothing yet. The other crosses the horizon.
    let late =
        [START - 100, START + DAY - 30].map(|from| history::batch(&mut rng, "east", Period::starting(from, 130)));
    let mut model = Model::of(&late);
    model.write(&early);
    for _ in 0..2 {
        late.iter().chain([&early]).for_each(|batch| store.write(batch).unwrap());
        model.check_rollups(&*store);
        store.expire(now).unwrap();
        model.check_rollups(&*store);
    }
    let services =
        model.totals(&meter::store::Query { is_itemised: true, ..by(&Dimension::ALL[..5], ALWAYS, Some(Step::Day)) });
    assert_eq!(subject.count("service_days"), services.len() as i64, "replaced rollups are deleted");
}

#[test]
fn clickhouse_keeps_the_minutes_of_a_day_that_lacks_rows_until_it_is_written_again() {
    let subject = Subject::clickhouse();
    let store = subject.open();
    let batch = steady("east", Period::starting(START, 5), &[series("retail", "shop", "web", "web-1", "app")]);
    store.write(&batch).unwrap();
    // As on a replica that has the records and not yet the rows.
    subject.execute("TRUNCATE TABLE service_minutes");
    let error = store.expire(START + 30 * DAY).unwrap_err().to_string();
    assert!(error.contains("\"east\" are missing from the day that starts at 2026-01-30"), "{error}");
    assert_eq!(subject.count("minutes"), 5);

    store.write(&batch).unwrap();
    store.expire(START + 30 * DAY).unwrap();
    assert_eq!(subject.count("minutes"), 0);
    Model::of(&[batch]).check_rollups(&*store);
}

#[test]
fn a_retention_that_would_keep_nothing_is_refused() {
    let subject = Subject::embedded();
    for (minute_days, rollup_days) in [(0, 400), (7, 0), (30, 7)] {
        let config = Config { retention: Retention { minute_days, rollup_days }, ..subject.config() };
        assert!(config.open().err().unwrap().to_string().contains("must be from 1 to retention.rollupDays"));
    }
}
