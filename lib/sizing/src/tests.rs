use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::*;

fn pair<T>(request: T, limit: T) -> Pair<T> {
    Pair { request, limit }
}

fn pod(bounds: Bounds, containers: &[Container]) -> Result<Vec<Sizes>, Conflict> {
    let settings = Settings::default();
    size(&settings, &settings.preset("go", Size::Small), &bounds, containers)
}

fn one(figures: Figures, manual: Given) -> Sizes {
    pod(Bounds::default(), &[Container { figures, manual, ..Container::default() }]).unwrap().remove(0)
}

fn using(cpu: u64, mib: u64) -> Figures {
    Figures { typical: Some(Both { cpu, memory: mib * MIB }), peak_memory: mib * MIB, ..Figures::default() }
}

fn cpu(request: Option<u64>, limit: Option<u64>) -> Given {
    Both { cpu: pair(request, limit), ..Given::default() }
}

#[test]
fn the_box_goes_by_language_and_size() {
    let settings = Settings::default();
    assert_eq!(one(Figures::default(), Given::default()).steps.cpu.result(), pair(100, 1000));
    assert_eq!(settings.preset("Kotlin", Size::Large).values.memory, pair(4096 * MIB, 8192 * MIB));
    assert_eq!(settings.preset("cobol", Size::Medium).name, "fallback/medium");
}

#[test]
fn a_use_of_500_gives_1000_and_5000() {
    let steps = one(using(500, 500), Given::default()).steps;
    assert_eq!((steps.cpu.result(), steps.memory.result()), (pair(1000, 5000), pair(1000 * MIB, 5000 * MIB)));
}

#[test]
fn use_counts_with_enough_history_and_a_peak_with_any() {
    let sample = |minutes| Sample { minutes, cores: 0.5, peak_memory_bytes: 3e9, ..Sample::default() };
    let [long, short] = [360, 359].map(|minutes| Figures::of(sample(minutes), &Settings::default()));
    assert_eq!((long.typical.unwrap().cpu, short.peak_memory), (500, 2862 * MIB));
    let sizes = one(short, Given::default());
    assert_eq!(sizes.steps.cpu.usage, sizes.steps.cpu.preset);
    assert!(sizes.record().notes[0].starts_with("too little history"));
}

#[test]
fn the_range_clamps_an_anomaly_and_a_manual_value_wins_outside_it() {
    let steps = one(using(50_000, 1), cpu(None, Some(64_000))).steps;
    assert_eq!((steps.cpu.usage, steps.cpu.range), (pair(100_000, 500_000), pair(4000, 16_000)));
    assert_eq!((steps.cpu.result(), steps.memory.result()), (pair(4000, 64_000), pair(32 * MIB, 128 * MIB)));
}

#[test]
fn the_automatic_value_yields_and_two_manual_ones_conflict() {
    assert_eq!(one(using(500, 1), cpu(None, Some(300))).steps.cpu.result(), pair(300, 300));
    assert_eq!(one(using(500, 1), cpu(Some(7000), None)).steps.cpu.result(), pair(7000, 7000));
    let conflict = pod(Bounds::default(), &[Container { manual: cpu(Some(2000), Some(500)), ..Container::default() }]);
    assert_eq!(conflict.unwrap_err().to_string(), "the cpu request of 2 is above the limit of 500m");
}

#[test]
fn a_memory_limit_clears_the_peak_and_any_kill_until_the_range_stops_it() {
    let limit = |figures| one(figures, Given::default()).steps.memory.result().limit / MIB;
    assert_eq!(limit(Figures { peak_memory: 1000 * MIB, ..using(1, 20) }), 1150);
    assert_eq!(limit(Figures { killed_at: Some(256 * MIB), ..Figures::default() }), 320);
    let huge = Figures { peak_memory: 100_000 * MIB, ..using(1, 20) };
    assert_eq!(limit(huge), 32_768);
    assert_eq!(
        one(huge, Given::default()).record().notes,
        ["the memory limit is below the 115000Mi needed for its peak"]
    );
}

#[test]
fn under_an_autoscaler_the_cpu_request_stays() {
    let result = |cpu_request| {
        let steps = one(Figures { autoscaled: true, cpu_request, ..using(500, 100) }, Given::default()).steps;
        assert_eq!(steps.memory.result().request, 200 * MIB);
        steps.cpu.result()
    };
    assert_eq!(
        [result(Some(250)), result(Some(6000)), result(None)],
        [pair(250, 5000), pair(6000, 6000), pair(100, 5000)]
    );
}

#[test]
fn a_ratio_lowers_the_limit_but_not_below_the_peak() {
    let bound = Bound { ratio: Some(2000), ..Bound::default() };
    let bounds = Bounds { container: Both { cpu: bound, memory: bound }, ..Bounds::default() };
    let figures = Figures { peak_memory: 800 * MIB, ..using(500, 100) };
    let steps = pod(bounds, &[Container { figures, ..Container::default() }]).unwrap()[0].steps;
    assert_eq!((steps.cpu.result(), steps.memory.result()), (pair(1000, 2000), pair(460 * MIB, 920 * MIB)));
}

#[test]
fn containers_share_what_a_pod_may_have() {
    let within = |max, limit| {
        let bounds =
            Bounds { pod: Both::from_fn(|_| Bound { max: Some(max), ..Bound::default() }), ..Bounds::default() };
        let (free, fixed) =
            (Container::default(), Container { manual: cpu(None, Some(limit)), ..Container::default() });
        let pod = pod(bounds, &[Container { role: Role::Init, ..free }, free, free, fixed]).unwrap();
        pod.iter().map(|sizes| Some(sizes.steps.cpu.fitted?.limit)).collect::<Option<Vec<_>>>()
    };
    assert_eq!(within(4000, 2000), Some(vec![1000, 1000, 1000, 2000]));
    assert_eq!(within(3000, 2000), Some(vec![500, 500, 500, 2000]));
    assert_eq!(within(2000, 2000), None);
}

#[test]
fn a_sidecar_has_a_preset_of_its_own() {
    let roles = [Role::Init, Role::Sidecar, Role::Application].map(|role| Container { role, ..Container::default() });
    let presets: Vec<_> = pod(Bounds::default(), &roles).unwrap().into_iter().map(|sizes| sizes.preset).collect();
    assert_eq!(presets, ["go/small", "sidecar/small", "go/small"]);
    assert_eq!(Settings::default().preset("sidecar", Size::Small).name, "fallback/small");
}

#[test]
fn only_history_lowers_a_limit_that_has_been_run_with() {
    let limit = |figures, proven: u64| {
        let container = Container { figures, proven: Both { cpu: 0, memory: proven }, ..Container::default() };
        pod(Bounds::default(), &[container]).unwrap()[0].record().values["limits.memory"].result.clone()
    };
    let (none, huge) = (Figures::default(), Figures { peak_memory: 100_000 * MIB, ..using(1, 20) });
    assert_eq!([limit(none, UNLIMITED), limit(none, 65_536 * MIB), limit(none, MIB)], ["none", "64Gi", "256Mi"]);
    assert_eq!([limit(using(1, 20), UNLIMITED), limit(huge, UNLIMITED)], ["200Mi", "none"]);
}

#[test]
fn what_a_quota_has_to_spare_is_shared_by_the_containers() {
    let limits = |spare: u64, otherwise: Option<u64>| {
        let memory = |limit: Option<u64>| Both { memory: pair(None, limit.map(|mib| mib * MIB)), ..Given::default() };
        let container = Container { otherwise: memory(otherwise), ..Container::default() };
        let pod = pod(Bounds { spare: memory(Some(spare)), ..Bounds::default() }, &[container; 2]).unwrap();
        pod.iter().map(|sizes| Some(sizes.steps.memory.fitted?.limit / MIB)).collect::<Option<Vec<_>>>()
    };
    assert_eq!([limits(0, Some(20)), limits(21, Some(100))], [Some(vec![20; 2]), Some(vec![110; 2])]);
    assert_eq!([limits(512, None), limits(100, None), limits(63, None)], [Some(vec![256; 2]), Some(vec![50; 2]), None]);
}

fn container() -> impl Strategy<Value = Container> {
    let amount = || prop_oneof![0..20_000u64, 0..1u64 << 36, any::<u64>()];
    let manual = move || (option::of(amount()), option::of(amount())).prop_map(|(request, limit)| pair(request, limit));
    let history =
        (option::of((amount(), amount())), amount(), option::of(amount()), any::<bool>(), option::of(amount()));
    (manual(), manual(), history).prop_map(
        |(cpu, memory, (typical, peak_memory, killed_at, autoscaled, cpu_request))| {
            let typical = typical.map(|(cpu, memory)| Both { cpu, memory });
            let figures =
                Figures { peak_cpu: peak_memory >> 20, typical, peak_memory, killed_at, autoscaled, cpu_request };
            Container { manual: Both { cpu, memory }, figures, ..Container::default() }
        },
    )
}

fn bound() -> impl Strategy<Value = Bound> {
    (0..3000u64, option::of(1..8000u64), option::of(1000..9000u64)).prop_map(|(min, more, ratio)| Bound {
        min,
        max: more.map(|more| min + more),
        ratio,
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1922), failure_persistence: None, cases: 2000, ..Config::default() })]

    #[test]
    fn manual_values_win_and_no_request_passes_its_limit(container in container(), each in bound(), all in bound()) {
        let bounds = Bounds { container: Both::from_fn(|_| each), pod: Both::from_fn(|_| all), ..Bounds::default() };
        let Ok(pod) = pod(bounds, &[container]) else {
            let conflicts = |Pair { request, limit }: Pair<Option<u64>>| limit.is_some() && request > limit;
            prop_assert!(conflicts(container.manual.cpu) || conflicts(container.manual.memory));
            return Ok(());
        };
        for Field(resource, side) in Field::ALL {
            let steps = pod[0].steps[resource];
            for Pair { request, limit } in [steps.preset, steps.usage, steps.range, steps.manual, steps.result()] {
                prop_assert!(request <= limit);
            }
            prop_assert!(container.manual[resource][side].is_none_or(|manual| steps.result()[side] == manual));
            prop_assert!(steps.fitted.is_none_or(|fitted| each.allows(fitted) && all.allows(fitted)));
        }
    }

    #[test]
    fn a_pod_gains_no_more_than_is_spare_and_loses_no_limit_that_it_needs(
        container in container(),
        (request, more) in (1..3000u64, 0..3000u64),
        spare in (option::of(0..3000u64), option::of(0..3000u64)),
    ) {
        let otherwise = pair(request * MIB, (request + more) * MIB);
        let spare = pair(spare.0.map(|mib| mib * MIB), spare.1.map(|mib| mib * MIB));
        let container = Container {
            manual: Given::default(),
            otherwise: Both { memory: Pair::from_fn(|side| Some(otherwise[side])), ..Given::default() },
            proven: Both { cpu: 0, memory: otherwise.limit },
            ..container
        };
        let bounds = Bounds { spare: Both { memory: spare, ..Given::default() }, ..Bounds::default() };
        let fitted = pod(bounds, &[container]).unwrap()[0].steps.memory.fitted.unwrap();
        for side in [Side::Request, Side::Limit] {
            prop_assert!(spare[side].is_none_or(|spare| fitted[side] <= otherwise[side] + spare));
        }
        let needed = container.figures.typical.map_or(UNLIMITED, |_| container.figures.peak_memory);
        prop_assert!(fitted.request <= fitted.limit && fitted.limit >= otherwise.limit.min(needed));
    }

    #[test]
    fn without_manual_values_any_bound_is_met(container in container(), bound in bound()) {
        let bounds = Bounds { container: Both::from_fn(|_| bound), ..Bounds::default() };
        let steps = pod(bounds, &[Container { manual: Given::default(), ..container }]).unwrap()[0].steps;
        prop_assert!(steps.cpu.fitted.is_some() && steps.memory.fitted.is_some());
        prop_assert!((128 * MIB..=32_768 * MIB).contains(&steps.memory.range.limit));
        let Figures { peak_memory, killed_at, .. } = container.figures;
        prop_assert!(steps.memory.usage.limit >= peak_memory);
        prop_assert!(killed_at.is_none_or(|killed| steps.memory.usage.limit > killed || killed == 0 || killed == u64::MAX));
    }
}
