//! The report of who used what, over the embedded store.

#[cfg(test)]
mod usage {
    use std::sync::Arc;

    use api::meter::{AskUsage, Dimension, Line, Place, Scope, Step, Usage};
    use meter::report::{Meter, usage};
    use meter::row::{Amount, Batch, Measured, Row, Series, Traffic};
    use meter::store::Retention;
    use meter::store::embedded::Embedded;
    use meter::time::{Minute, Period};

    const GIB: f64 = (1 << 30) as f64;

    struct Company {
        meter: Meter,
        start: Minute,
        _folder: tempfile::TempDir,
    }

    impl Company {
        fn new(collected: &[&str]) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let store = Arc::new(Embedded::open(folder.path(), Retention::default()).unwrap());
            let meter = Meter::new(store, "east", collected.iter().map(|name| name.to_string()).collect());
            Self { meter, start: Minute::now().floor(Step::Hour) - 240, _folder: folder }
        }

        /// Each namespace runs so many pods, which request 1 CPU and 2 GiB and use half.
        fn run(&self, cluster: &str, minutes: std::ops::Range<i64>, namespaces: &[(&str, usize)]) {
            let (period, size) = (
                Period { from: self.start + minutes.start, to: self.start + minutes.end },
                Amount { cores: 1.0, bytes: 2.0 * GIB },
            );
            let mut batch =
                Batch { environment: "prod".into(), cluster: cluster.into(), period, measured: vec![], rows: vec![] };
            for minute in minutes.map(|minute| self.start + minute) {
                batch.measured.push(Measured { minute, allocatable: Some(size.times(60.0)) });
                for (namespace, pod) in
                    namespaces.iter().flat_map(|(name, pods)| (0..*pods).map(move |pod| (name, pod)))
                {
                    let [unit, namespace, workload, container, node] =
                        [namespace, namespace, "web", "main", "n"].map(str::to_owned);
                    let series = Arc::new(Series {
                        unit,
                        namespace,
                        workload,
                        pod: format!("web-{pod}"),
                        container,
                        node,
                        ..Series::default()
                    });
                    let (used, pod) = (Some(size.times(0.5)), Some(Traffic { sent: 1.0, received: 0.0 }));
                    batch.rows.push(Row {
                        minute,
                        series,
                        seconds: 60,
                        used,
                        requested: Some(size),
                        pod,
                        killed_at: None,
                    });
                }
            }
            self.meter.store.write(&batch).unwrap();
        }

        fn ask(&self, scope: Scope, ask: AskUsage) -> Usage {
            usage::answer(self.meter.view(&scope), &ask).unwrap()
        }
    }

    fn by(dimension: Dimension) -> AskUsage {
        AskUsage { by: Some(dimension), ..AskUsage::default() }
    }

    fn cores(line: &Line) -> f64 {
        (line.requested.unwrap().cores * 1e6).round() / 1e6
    }

    fn points(line: &Line) -> Vec<f64> {
        line.points.iter().map(|point| point.requested.unwrap().cores.round()).collect()
    }

    #[test]
    fn ten_replicas_are_16_67_rv_however_long_the_source_was_away() {
        let company = Company::new(&["east"]);
        company.run("east", 7..50, &[("shop", 10)]);
        company.run("east", 130..141, &[("shop", 10)]);
        let usage = company.ask(Scope::Everything, AskUsage { step: Some(Step::Hour), ..by(Dimension::Cluster) });
        let [line] = &usage.lines[..] else { panic!("{usage:?}") };
        let figures = [line.requested, line.used, line.allocatable].map(|volume| format!("{:.2}", volume.unwrap().rv));
        assert_eq!(
            (figures, line.pods.round(), line.sent_bytes),
            (["16.67", "8.33", "100.00"].map(String::from), 10.0, 540.0)
        );
        assert_eq!(points(line), [10.0, 10.0], "the hour in between has no point");
        let minutes = |time| Minute::containing(time).0 - company.start.0;
        let gaps: Vec<_> = usage.gaps.iter().map(|gap| (minutes(gap.from), minutes(gap.to).min(240))).collect();
        assert_eq!(gaps, [(141, 240), (50, 130)], "the source is away now too");
    }

    #[test]
    fn a_source_that_is_a_little_behind_has_no_gap() {
        let company = Company::new(&["east", "west"]);
        let now = Minute::now().0 - company.start.0;
        company.run("east", now - 9..now, &[("shop", 1)]);
        company.run("west", now - 9..now - 3, &[("shop", 1)]);
        let usage = company.ask(Scope::Everything, AskUsage::default());
        assert_eq!((cores(&usage.total), usage.gaps), (2.0, vec![]));
    }

    #[test]
    fn time_before_a_clusters_first_minute_or_after_its_last_is_a_gap_and_no_zero() {
        for (collected, west, gap) in
            [(&["east", "west"][..], 0..60, 60), (&["east"], 0..60, 60), (&["east"], 60..120, 0)]
        {
            let company = Company::new(collected);
            company.run("east", 0..120, &[("shop", 4)]);
            company.run("west", west, &[("shop", 6)]);
            let usage = company.ask(Scope::Everything, AskUsage { step: Some(Step::Hour), ..by(Dimension::Workload) });
            assert_eq!((usage.lines.len(), cores(&usage.lines[0]), points(&usage.lines[0])), (1, 10.0, vec![10.0; 2]));
            assert_eq!((points(&usage.total), usage.total.measured), (vec![10.0; 2], 0.5));
            let gaps = usage.gaps.iter().filter(|gap| gap.cluster == "west").map(|gap| gap.from);
            assert_eq!(gaps.collect::<Vec<_>>(), [(company.start + gap).start()]);
        }
    }

    #[test]
    fn a_cluster_under_a_new_name_is_not_counted_twice() {
        let company = Company::new(&["east"]);
        company.run("old", 0..60, &[("shop", 4)]);
        company.run("east", 60..120, &[("shop", 4)]);
        let usage = company.ask(Scope::Everything, AskUsage { step: Some(Step::Hour), ..by(Dimension::Cluster) });
        assert_eq!((cores(&usage.total), points(&usage.total), usage.total.measured), (4.0, vec![4.0; 2], 1.0));
        assert_eq!(usage.total.allocatable.unwrap().cores, 60.0);
    }

    #[test]
    fn a_source_that_has_never_answered_is_one_long_gap() {
        let company = Company::new(&["east", "west"]);
        company.run("east", 0..9, &[("shop", 4)]);
        let Usage { gaps, total, .. } = company.ask(Scope::Everything, AskUsage::default());
        assert_eq!(total.measured, 0.0);
        assert!(
            gaps.iter().any(|gap| gap.cluster == "west" && gap.to.duration_since(gap.from).as_mins() == 9),
            "{gaps:?}"
        );
    }

    #[test]
    fn a_limit_keeps_the_largest_lines_and_the_whole_total() {
        let company = Company::new(&["east"]);
        company.run("east", 0..3, &[("a", 1), ("b", 5), ("c", 2), ("d", 7), ("e", 3), ("f", 1)]);
        let usage = company.ask(Scope::Everything, AskUsage { limit: Some(2), ..AskUsage::default() });
        assert_eq!(
            (usage.lines.iter().map(cores).collect(), usage.omitted, cores(&usage.total)),
            (vec![7.0, 5.0], 4, 19.0)
        );
    }

    #[test]
    fn a_scope_hides_other_namespaces_other_clusters_and_totals() {
        let company = Company::new(&["east", "west"]);
        company.run("east", 0..3, &[("shop", 1), ("bank", 2)]);
        company.run("west", 0..1, &[("shop", 4)]);
        let shop = || Scope::Namespaces([("shop".into(), jiff::Timestamp::UNIX_EPOCH)].into());
        for (scope, total) in [(shop(), 1.0), (Scope::Cluster, 3.0)] {
            let usage = company.ask(scope, by(Dimension::Cluster));
            assert_eq!(
                (
                    cores(&usage.total),
                    usage.total.allocatable,
                    usage.gaps.iter().filter(|gap| gap.cluster == "west").count(),
                    usage.partial
                ),
                (total, None, 0, true)
            );
        }
        let (bank, west) = (Some("bank".into()), Some("west".into()));
        for filter in [Place { namespace: bank, ..Place::default() }, Place { cluster: west, ..Place::default() }] {
            let usage = company.ask(shop(), AskUsage { filter, ..AskUsage::default() });
            assert_eq!((usage.lines.len(), usage.total.used), (0, None));
        }
    }

    #[test]
    fn a_namespace_shows_nothing_of_whoever_had_its_name_before() {
        let company = Company::new(&["east"]);
        company.run("east", 0..67, &[("shop", 9)]);
        company.run("east", 67..120, &[("shop", 1)]);
        let scope = Scope::Namespaces([("shop".into(), (company.start + 67).start())].into());
        let usage = company.ask(scope, by(Dimension::Pod));
        assert_eq!((usage.lines.len(), usage.total.sent_bytes), (1, 53.0));
    }

    #[test]
    fn the_ends_of_time_are_no_trouble() {
        let company = Company::new(&["east"]);
        let always =
            AskUsage { from: Some(jiff::Timestamp::MIN), to: Some(jiff::Timestamp::MAX), ..AskUsage::default() };
        assert!(company.ask(Scope::Everything, always.clone()).lines.is_empty());
        company.run("east", 0..3, &[("shop", 2)]);
        assert_eq!(cores(&company.ask(Scope::Everything, always).total), 2.0);
        let future = AskUsage { to: Some(jiff::Timestamp::MAX), ..AskUsage::default() };
        assert!(company.ask(Scope::Everything, future).lines.is_empty());
    }
}
