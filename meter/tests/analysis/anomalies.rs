use std::collections::BTreeMap;
use std::time::Duration;

use api::meter::AnomalyKind::{self, MemoryGrowth, Outlier, Overrequested, Step};
use api::meter::{Anomalies, AskAnomalies, Place, Scope};
use fastrand::Rng;
use meter::report::anomalies::{Kept, answer};
use meter::row::Amount;
use meter::time::{DAY, HOUR};

use crate::fleet::{Fault, Service};
use crate::history::{GIB, HOME, History, Pod, seeds};

const END: i64 = 22 * DAY;
const HEALTHY: usize = 12;

const fn days_before_the_end(days: f64) -> f64 {
    (END / HOUR) as f64 - 24.0 * days
}

const PLANTED: [(&str, Fault, AnomalyKind); 9] = [
    ("leak-fast", Fault::Leak { from: days_before_the_end(1.5), daily: 1.0 }, MemoryGrowth),
    ("leak", Fault::Leak { from: days_before_the_end(6.0), daily: 0.1 }, MemoryGrowth),
    ("leak-slow", Fault::Leak { from: 0.0, daily: 0.025 }, MemoryGrowth),
    ("leak-killed", Fault::Sawtooth { every: 15.0 }, MemoryGrowth),
    ("step-up", Fault::Step { at: days_before_the_end(1.0), times: 2.0 }, Step),
    ("step-down", Fault::Step { at: days_before_the_end(3.0), times: 0.4 }, Step),
    ("pod-busy", Fault::Outlier { times: 4.0 }, Outlier),
    ("pod-idle", Fault::Outlier { times: 0.02 }, Outlier),
    ("overrequest", Fault::Overrequest, Overrequested),
];

fn ask(history: &History, now: i64) -> Anomalies {
    answer(history.view(&Scope::Everything, now), &AskAnomalies::default()).unwrap()
}

/// A minute of each hour, and all of the last hour.
fn until(end: i64) -> impl Iterator<Item = i64> + Clone {
    (0..end).filter(move |minute| minute % HOUR == 30 || *minute >= end - HOUR)
}

/// One pod whose memory in GiB and whose cores follow the hour.
fn single(end: i64, shape: impl Fn(f64) -> (f64, f64)) -> History {
    let history = History::since("2026-03-02");
    history.measure(HOME, until(end), |minute| {
        let (gib, cores) = shape(minute as f64 / 60.0);
        let used = Amount { cores, bytes: gib * GIB };
        vec![Pod::new("shop", "web", "web-0".into(), used, used)]
    });
    history
}

fn kinds(report: &Anomalies) -> Vec<AnomalyKind> {
    report.anomalies.iter().map(|anomaly| anomaly.kind).collect()
}

#[test]
fn planted_faults_are_found_and_healthy_services_raise_no_alarm() {
    let (mut found, mut false_alarms, mut looks) = (BTreeMap::<&str, usize>::new(), Vec::new(), 0);
    for seed in seeds(3) {
        let mut random = Rng::with_seed(seed);
        let mut fleet: Vec<Service> =
            (0..HEALTHY).map(|n| Service::new(&format!("healthy-{n}"), None, &mut random)).collect();
        fleet.extend(PLANTED.map(|(name, fault, _)| Service::new(name, Some(fault), &mut random)));
        let outage = random.i64(2 * DAY..17 * DAY);
        let minutes = until(END).filter(|minute| !(outage..outage + 20 * HOUR).contains(minute));
        let history = History::since("2026-03-02");
        history.measure(HOME, minutes, |minute| fleet.iter_mut().flat_map(|service| service.pods(minute)).collect());

        // From the second day on, at hours that wander through the day and the week.
        for now in (DAY..=END).rev().step_by(19 * HOUR as usize) {
            let report = ask(&history, now);
            looks += HEALTHY;
            let healthy = report.anomalies.iter().filter(|anomaly| anomaly.place.to_string().contains("healthy"));
            false_alarms.extend(healthy.map(|anomaly| format!("seed {seed}, hour {}: {anomaly:?}", now / HOUR)));
        }
        history.expire(END);
        let report = ask(&history, END);
        assert_eq!((report.examined, report.too_new), (fleet.len(), 0));
        assert!(report.anomalies.is_sorted_by(|a, b| a.rv >= b.rv));
        for (name, _, kind) in PLANTED {
            let is_found =
                report.anomalies.iter().any(|one| one.kind == kind && one.place.workload.as_deref() == Some(name));
            *found.entry(name).or_default() += usize::from(is_found);
        }
    }
    println!("found of {}: {found:?}; false alarms in {looks} looks: {false_alarms:#?}", seeds(3).count());
    // With the usual seeds, that is no false alarm and no miss.
    assert!(false_alarms.len() <= looks / 1000 && found.values().all(|times| times * 10 >= seeds(3).count() * 9));
}

#[test]
fn a_leak_and_a_step_come_with_their_figures() {
    let history =
        single(END, |hour| (1.0 + (hour - 390.0).max(0.0) / 24.0 * 0.25, if hour < 500.0 { 1.0 } else { 3.0 }));
    let report = ask(&history, END);
    assert_eq!(kinds(&report), [Step, MemoryGrowth]);
    let [step, leak] = &report.anomalies[..] else { unreachable!() };
    assert_eq!(step.evidence, "Its use of CPU has stepped up to 3.00 cores, from 1.00 cores at the same hours before.");
    assert_eq!(history.minute_of(step.since.unwrap()), 500 * HOUR);
    assert!((step.rv - 2.0).abs() < 1e-6);
    assert!(leak.evidence.starts_with("Each pod's memory has grown by 256 MiB a day for 5 days, to 2.4"), "{leak:?}");
    assert!((history.minute_of(leak.since.unwrap()) - 390 * HOUR).abs() < DAY);
    assert_eq!(leak.place.to_string(), "east/shop/shop/web");
}

#[test]
fn what_only_looks_like_a_fault_is_not_one() {
    type Shape = fn(f64) -> (f64, f64);
    let shapes: [(&str, Shape); 6] = [
        ("a cache that is emptied each night", |hour| (1.0 + hour % 24.0 / 24.0, 1.0)),
        ("a cache that fills from Monday to Friday", |hour| {
            (1.0 + if hour % 168.0 < 120.0 { hour % 168.0 / 500.0 } else { 0.0 }, 1.0)
        }),
        ("a rollout each week that needs more", |hour| (1.12_f64.powf((hour / 168.0).floor()), 1.0)),
        ("a slow warm-up", |hour| (2.0 - (-hour / 8.0).exp(), 1.0)),
        ("a report every Sunday", |hour| (1.0, if hour % 168.0 < 24.0 { 8.0 } else { 1.0 })),
        ("a burst of three hours", |hour| (1.0, if (250.0..253.0).contains(&hour) { 10.0 } else { 1.0 })),
    ];
    for (story, shape) in shapes {
        let history = single(END, shape);
        for now in (HOUR..=END).step_by(5 * HOUR as usize) {
            assert_eq!(kinds(&ask(&history, now)), [], "{story}, at hour {}", now / HOUR);
        }
    }
}

#[test]
fn a_leak_that_was_mended_is_not_reported() {
    let history = single(10 * DAY, |hour| (if hour < 200.0 { 1.0 + hour / 100.0 } else { 1.0 }, 1.0));
    assert_eq!(kinds(&ask(&history, 199 * HOUR)), [MemoryGrowth]);
    assert!(!kinds(&ask(&history, 204 * HOUR)).contains(&MemoryGrowth));
}

#[test]
fn a_gap_is_not_a_fall_and_its_end_is_not_a_rise() {
    let history = History::since("2026-03-02");
    let is_lost = |minute: &i64| (10 * DAY..12 * DAY).contains(minute) || (16 * DAY..20 * DAY).contains(minute);
    history.measure(HOME, until(END).filter(|minute| !is_lost(minute)), |_| vec![Pod::requesting("shop", 8.0)]);
    for now in (DAY..END + 2 * DAY).step_by(7 * HOUR as usize) {
        assert_eq!(kinds(&ask(&history, now)), [], "at hour {}", now / HOUR);
    }
}

#[test]
fn a_caller_is_shown_only_their_own_and_the_report_is_bounded() {
    let history = History::since("2026-03-02");
    let idle = |unit: &str, number: usize| {
        let (used, requested) = (Amount { cores: 0.01, bytes: GIB }, Amount { cores: 1.0 + number as f64, bytes: GIB });
        Pod::new(unit, &format!("w{number}"), format!("w{number}-0"), used, requested)
    };
    let hours = || (0..26).step_by(5).map(|hour| hour * HOUR);
    history.measure(HOME, hours(), |minute| {
        let newcomer = (minute > DAY).then(|| idle("shop", 1));
        (0..450).map(|number| idle("bank", number)).chain([idle("shop", 0)]).chain(newcomer).collect()
    });
    history.measure("west", hours(), |_| vec![idle("shop", 1000)]);
    let all = ask(&history, 26 * HOUR);
    assert_eq!((all.anomalies.len(), all.omitted, all.examined, all.too_new), (200, 252, 452, 1));
    assert_eq!(all.anomalies[0].place.to_string(), "west/shop/shop/w1000");

    let scope = Scope::Namespaces([("shop".into(), jiff::Timestamp::UNIX_EPOCH)].into());
    let within = |filter: Place| answer(history.view(&scope, 26 * HOUR), &AskAnomalies { filter });
    let own = within(Place::default()).unwrap();
    assert_eq!((own.anomalies.len(), own.omitted, own.examined), (1, 0, 1));
    assert_eq!(own.anomalies[0].place.to_string(), "east/shop/shop/w0");
    assert_eq!(within(Place { namespace: Some("bank".into()), ..Place::default() }).unwrap().examined, 0);
    assert!(within(Place { pod: Some("w0-0".into()), ..Place::default() }).is_err());
}

#[test]
fn a_slow_answer_is_worked_out_ahead_and_given_only_to_the_same_question_while_it_is_fresh() {
    let history = History::since("2026-03-02");
    let (all, shop) = (Scope::Everything, Scope::Namespaces([("shop".into(), jiff::Timestamp::UNIX_EPOCH)].into()));
    let [slow, quick] = [Duration::ZERO, Duration::MAX].map(Kept::slower_than);
    let at = |minute| history.view(&all, minute).now;
    let refresh = |kept: &Kept, minute| kept.refresh(history.view(&all, minute)).unwrap();
    let as_of = |kept: &Kept, scope, unit: Option<&str>, minute| {
        let ask = AskAnomalies { filter: Place { unit: unit.map(Into::into), ..Place::default() } };
        kept.answer(history.view(scope, minute), &ask).unwrap().as_of
    };
    [&slow, &quick].into_iter().for_each(|kept| refresh(kept, 0));
    assert_eq!([as_of(&slow, &all, None, 14), as_of(&quick, &all, None, 14)], [Some(at(0).start()), None]);
    assert_eq!(
        [as_of(&slow, &shop, None, 1), as_of(&slow, &all, Some("a"), 1), as_of(&slow, &all, None, 15)],
        [None; 3]
    );
    refresh(&slow, HOUR);
    assert_eq!(as_of(&slow, &shop, None, HOUR), Some(at(HOUR).start()));
    refresh(&slow, 2 * DAY);
    assert_eq!(as_of(&slow, &shop, None, 2 * DAY), None);
}
