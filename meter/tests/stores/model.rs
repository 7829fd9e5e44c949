//! The contract in its plainest form: every answer is computed from every row.

use std::collections::{BTreeMap, BTreeSet};

use api::meter::{Dimension, Place, Profile, Step};
use meter::row::{Amount, Batch, Item, Row};
use meter::store::{Coverage, Group, Query, Selection, Store, Totals};
use meter::time::{Minute, Period};

use crate::history::by;

pub(crate) const ALWAYS: Period = Period { from: Minute(0), to: Minute(1 << 40) };

struct Kept {
    environment: String,
    allocatable: Option<Amount>,
    rows: Vec<Row>,
}

#[derive(Default)]
pub(crate) struct Model(BTreeMap<(String, Minute), Kept>);

impl Model {
    pub(crate) fn of(batches: &[Batch]) -> Self {
        let mut model = Self::default();
        batches.iter().for_each(|batch| model.write(batch));
        model
    }

    pub(crate) fn write(&mut self, batch: &Batch) {
        for measured in &batch.measured {
            let kept = Kept { environment: batch.environment.clone(), allocatable: measured.allocatable, rows: vec![] };
            self.0.insert((batch.cluster.clone(), measured.minute), kept);
        }
        for row in &batch.rows {
            self.0.get_mut(&(batch.cluster.clone(), row.minute)).unwrap().rows.push(row.clone());
        }
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(Minute) -> bool) {
        self.0.retain(|(_, minute), _| keep(*minute));
    }

    /// With their names, in the order of `Dimension::ALL`.
    fn rows(&self, selection: &Selection, is_itemised: bool) -> Vec<([&str; 7], &Row)> {
        let filter: Vec<_> = selection.filter.names().collect();
        let mut rows = Vec::new();
        for ((cluster, _), kept) in self.0.iter().filter(|((_, minute), _)| selection.period.contains(*minute)) {
            for row in kept.rows.iter().filter(|row| is_itemised || row.series.item.resource.is_empty()) {
                let of = &row.series;
                let names: [&str; 7] =
                    [&kept.environment, cluster, &of.unit, &of.namespace, &of.workload, &of.pod, &of.container];
                let is_visible = selection
                    .namespaces
                    .as_ref()
                    .is_none_or(|names| names.get(&of.namespace).is_some_and(|since| row.minute >= *since));
                let is_among = |(dimension, listed): &(Dimension, Vec<String>)| {
                    listed.iter().any(|name| name == names[*dimension as usize])
                };
                if is_visible
                    && selection.among.as_ref().is_none_or(is_among)
                    && filter.iter().all(|(dimension, name)| names[*dimension as usize] == *name)
                {
                    rows.push((names, row));
                }
            }
        }
        rows
    }

    pub(crate) fn totals(&self, query: &Query) -> Vec<Group> {
        let mut groups = BTreeMap::<(Vec<&str>, Option<Minute>, Item), Totals>::new();
        for (names, row) in self.rows(&query.selection, query.is_itemised) {
            let item = if query.is_itemised { row.series.item.clone() } else { Item::default() };
            let key = query.by.iter().map(|dimension| names[*dimension as usize]).collect();
            let totals = groups.entry((key, query.bucket(row.minute), item)).or_default();
            let seconds = f64::from(row.seconds);
            totals.seconds += seconds;
            let [used, requested] = [row.used, row.requested].map(Option::unwrap_or_default);
            totals.excess += used.zip(requested, |used, requested| (used - requested).max(0.0)).times(seconds);
            if let Some(used) = row.used {
                *totals += Totals { used_seconds: seconds, used: used.times(seconds), ..Totals::default() };
            }
            if let Some(amount) = row.requested {
                *totals += Totals { requested_seconds: seconds, requested: amount.times(seconds), ..Totals::default() };
            }
            if let Some(pod) = row.pod {
                *totals += Totals { pod_seconds: seconds, sent: pod.sent, received: pod.received, ..Totals::default() };
            }
        }
        groups
            .into_iter()
            .map(|((names, time, item), totals)| Group { place: place(&query.by, &names), time, item, totals })
            .collect()
    }

    pub(crate) fn profiles(&self, selection: &Selection) -> Vec<Profile> {
        let mut containers = BTreeMap::<[&str; 4], (&str, Vec<&Row>)>::new();
        for ([environment, cluster, _, namespace, workload, _, container], row) in self.rows(selection, false) {
            let (latest, rows) = containers.entry([namespace, workload, container, cluster]).or_default();
            *latest = environment;
            rows.push(row);
        }
        let profiles = containers.into_iter().map(|(names, (environment, rows))| {
            let rank = |percent: usize, figure: fn(Amount) -> f64| {
                let mut figures: Vec<f64> = rows.iter().filter_map(|row| row.used.map(figure)).collect();
                figures.sort_by(f64::total_cmp);
                (1..).zip(&figures).find(|(rank, _)| rank * 100 >= percent * figures.len()).map_or(0.0, |(_, at)| *at)
            };
            let minutes: BTreeSet<_> = rows.iter().filter(|row| row.used.is_some()).map(|row| row.minute).collect();
            let key = [Dimension::Namespace, Dimension::Workload, Dimension::Container, Dimension::Cluster];
            Profile {
                place: Place { environment: Some(environment.into()), ..place(&key, &names) },
                minutes: minutes.len() as u32,
                cores: rank(75, |used| used.cores),
                memory_bytes: rank(75, |used| used.bytes),
                peak_cores: rank(100, |used| used.cores),
                peak_memory_bytes: rank(100, |used| used.bytes),
                killed_at_bytes: rows.iter().filter_map(|row| row.killed_at).reduce(f64::max),
            }
        });
        profiles.filter(|profile| profile.minutes > 0 || profile.killed_at_bytes.is_some()).collect()
    }

    fn coverage(&self, period: Period) -> Vec<Coverage> {
        let all: Vec<_> = self.0.iter().map(|((cluster, minute), kept)| (cluster, *minute, kept)).collect();
        let clusters = all.chunk_by(|a, b| a.0 == b.0).map(|minutes| {
            let (cluster, last, kept) = minutes[minutes.len() - 1];
            let inside: Vec<_> = minutes.iter().filter(|(_, minute, _)| period.contains(*minute)).collect();
            let runs = inside.chunk_by(|a, b| a.1 + 1 == b.1).map(|run| Period::starting(run[0].1, run.len() as i64));
            let amounts: Vec<Amount> = inside.iter().filter_map(|(_, _, kept)| kept.allocatable).collect();
            let mut mean = None::<Amount>;
            amounts.iter().for_each(|amount| *mean.get_or_insert_default() += amount.times(1.0 / amounts.len() as f64));
            let (environment, life) = (kept.environment.clone(), Period { from: minutes[0].1, to: last + 1 });
            Coverage { environment, cluster: cluster.clone(), life, runs: runs.collect(), allocatable: mean }
        });
        clusters.collect()
    }

    /// Returns how many groups there are.
    #[track_caller]
    pub(crate) fn check(&self, store: &dyn Store, query: &Query) -> usize {
        let expected = self.totals(query);
        assert_same(&totals(store, query), &expected, query);
        expected.len()
    }

    /// Reads all that each lasting rollup holds.
    #[track_caller]
    pub(crate) fn check_rollups(&self, store: &dyn Store) {
        self.check(store, &Query { is_itemised: true, ..by(&Dimension::ALL, ALWAYS, Some(Step::Day)) });
        self.check(store, &by(&Dimension::ALL[..5], ALWAYS, Some(Step::Day)));
        self.check(store, &by(&Dimension::ALL[..5], ALWAYS, Some(Step::Hour)));
        self.check_coverage(store, ALWAYS);
    }

    #[track_caller]
    pub(crate) fn check_coverage(&self, store: &dyn Store, period: Period) {
        let (mut found, expected) = (store.coverage(period).unwrap(), self.coverage(period));
        for (found, expected) in found.iter_mut().zip(&expected) {
            let means = found.allocatable.zip(expected.allocatable);
            if means.is_some_and(|(a, b)| is_near(a.cores, b.cores) && is_near(a.bytes, b.bytes)) {
                found.allocatable = expected.allocatable;
            }
        }
        assert_eq!(found, expected, "{period:?}");
    }

    #[track_caller]
    pub(crate) fn check_profiles(&self, store: &dyn Store, selection: &Selection) {
        let (mut found, expected) = (Vec::new(), self.profiles(selection));
        store.profiles(selection, &mut |profile| found.push(profile)).unwrap();
        let exact = |one: &Profile| (one.place.clone(), one.minutes, one.killed_at_bytes.is_some());
        let figures = |one: &Profile| {
            [one.cores, one.memory_bytes, one.peak_cores, one.peak_memory_bytes, one.killed_at_bytes.unwrap_or(0.0)]
        };
        let is_same =
            |(a, b)| exact(a) == exact(b) && figures(a).into_iter().zip(figures(b)).all(|(a, b)| is_near(a, b));
        let agree = found.len() == expected.len() && found.iter().zip(&expected).all(is_same);
        assert!(agree, "{found:?}\nis not\n{expected:?}\nfor {selection:?}");
    }
}

fn place(by: &[Dimension], names: &[&str]) -> Place {
    let mut place = Place::default();
    by.iter().zip(names).for_each(|(dimension, name)| place.set(*dimension, Some((*name).into())));
    place
}

pub(crate) fn totals(store: &dyn Store, query: &Query) -> Vec<Group> {
    let mut groups = Vec::new();
    store.totals(query, &mut |group| groups.push(group)).unwrap();
    groups
}

/// Sums that are taken in another order differ in their last digits.
fn is_near(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-9 * a.abs().max(b.abs())
}

#[track_caller]
pub(crate) fn assert_same(found: &[Group], expected: &[Group], query: &Query) {
    let figures =
        |Totals { seconds, pod_seconds, used_seconds, requested_seconds, used, requested, sent, received, excess }| {
            let amounts =
                [used.cores, used.bytes, requested.cores, requested.bytes, sent, received, excess.cores, excess.bytes];
            [seconds, pod_seconds, used_seconds, requested_seconds].into_iter().chain(amounts)
        };
    for (found, expected) in found.iter().zip(expected) {
        let are_near = figures(found.totals).zip(figures(expected.totals)).all(|(a, b)| is_near(a, b));
        let is_same =
            are_near && (&found.place, found.time, &found.item) == (&expected.place, expected.time, &expected.item);
        assert!(is_same, "{found:?}\nis not\n{expected:?}\nfor {query:?}");
    }
    assert_eq!(found.len(), expected.len(), "{query:?}");
}
