//! What the built-in model promises. In a strict ordering the two sides differ in name and labels too, as pods do.

use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::Value;
use yanetes_rank::{FEATURES, Model, Signals, Words};

const CASES: usize = 2000;
const NAME_PARTS: [&str; 9] = ["canary", "debug", "main", "prod", "stable", "test", "tmp", "web", "x7k2p"];
const RESTART_STEPS: [u32; 9] = [0, 1, 2, 3, 5, 10, 20, 50, 100];
/// Any difference in a free share above 0.04 counts.
const SHARE_STEP: f32 = 0.0401;

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::builtin().expect("the built-in model is usable"));

type Share = fn(Signals, Option<f32>) -> Signals;
const SHARES: [Share; 2] = [|s, free_cpu| Signals { free_cpu, ..s }, |s, free_memory| Signals { free_memory, ..s }];

fn share(rng: &mut Rng) -> Option<f32> {
    [None, Some(0.0), Some(1.0), Some(rng.f32()), Some(rng.f32()), Some(rng.f32())][rng.usize(..6)]
}

fn traffic(rng: &mut Rng) -> f32 {
    10_f32.powf(rng.f32() * 12.0 - 6.0)
}

fn pod_or_node(rng: &mut Rng) -> Signals {
    let node = Signals {
        ready: rng.bool(),
        free_cpu: share(rng),
        free_memory: share(rng),
        labels: rng.u32(..30),
        deleting: rng.bool(),
        ..Signals::default()
    };
    let traffic = Some(if rng.bool() { traffic(rng) } else { 0.0 });
    let restarts = rng.u32(..256) >> rng.u32(..9);
    if rng.u8(..3) == 0 { node } else { Signals { traffic, restarts, matched: share(rng), ..node } }
}

fn words(rng: &mut Rng) -> Words {
    let parts: Vec<_> = NAME_PARTS.into_iter().filter(|_| rng.bool()).collect();
    Words::of(&parts.join("-"), [("hash", rng.u32(..).to_string().as_str())])
}

fn cases(check: impl Fn(Signals, &mut Rng)) {
    let mut rng = Rng::with_seed(1922);
    for _ in 0..CASES {
        check(pod_or_node(&mut rng), &mut rng);
    }
}

#[track_caller]
fn beats(better: Signals, worse: Signals, rng: &mut Rng) {
    let [high, low] = [better, worse].map(|s| MODEL.score(&Signals { labels: rng.u32(..30), ..s }, &words(rng)));
    assert!(high > low, "{better:?} scores {high}, and {worse:?} scores {low}");
}

#[track_caller]
fn no_worse(better: Signals, worse: Signals, rng: &mut Rng) {
    let words = words(rng);
    let [high, low] = [better, worse].map(|signals| MODEL.score(&signals, &words));
    assert!(high >= low, "{better:?} scores {high}, and {worse:?} scores {low}");
}

fn extreme(best: bool) -> Signals {
    let top = best.then_some(f32::MAX);
    let count = if best { 0 } else { u32::MAX };
    let (ready, deleting) = (best, !best);
    Signals {
        ready,
        free_cpu: top,
        free_memory: top,
        traffic: top,
        labels: count,
        restarts: count,
        matched: top,
        deleting,
    }
}

#[test]
fn it_has_48_trees_of_depth_four_over_1922_features() {
    let file: Value = serde_json::from_str(include_str!("../../model.json")).unwrap();
    let trees = file["oblivious_trees"].as_array().unwrap();
    assert_eq!(trees.iter().map(|tree| tree["splits"].as_array().unwrap().len()).collect::<Vec<_>>(), [4; 48]);
    assert_eq!(file["features_info"]["float_features"].as_array().unwrap().len(), FEATURES);
}

#[test]
fn scores_lie_between_0_and_1() {
    cases(|signals, rng| {
        for signals in [signals, extreme(true), extreme(false)] {
            let score = MODEL.score(&signals, &words(rng));
            assert!(0.0 < score && score < 1.0, "{signals:?} scores {score}");
        }
    });
}

#[test]
fn readiness_outweighs_everything_but_deletion() {
    cases(|s, rng| {
        let deleting = s.deleting;
        let best_unready = Signals { ready: false, deleting, ..extreme(true) };
        beats(Signals { ready: true, ..s }, best_unready, rng);
        beats(Signals { ready: true, deleting, ..extreme(false) }, best_unready, rng);
    });
}

#[test]
fn deletion_outweighs_readiness() {
    cases(|s, rng| {
        beats(Signals { deleting: false, ..s }, Signals { deleting: true, ..s }, rng);
        beats(Signals { deleting: false, ready: false, ..s }, Signals { deleting: true, ready: true, ..s }, rng);
    });
}

#[test]
fn fewer_restarts_beat_more() {
    cases(|s, rng| {
        for pair in RESTART_STEPS.windows(2) {
            beats(Signals { restarts: pair[0], ..s }, Signals { restarts: pair[1], ..s }, rng);
        }
        for restarts in [s.restarts + 1, u32::MAX] {
            no_worse(s, Signals { restarts, ..s }, rng);
        }
    });
}

#[test]
fn a_match_beats_none_and_a_better_one_is_never_worse() {
    cases(|s, rng| {
        let matching = |matched| Signals { matched, ..s };
        let some = rng.f32().max(f32::MIN_POSITIVE);
        for (better, none) in [(some, Some(0.0)), (some, None), (f32::MIN_POSITIVE, Some(0.0))] {
            beats(matching(Some(better)), matching(none), rng);
        }
        no_worse(matching(Some(some + (1.0 - some) * rng.f32())), matching(Some(some)), rng);
    });
}

#[test]
fn an_emptier_node_beats_a_fuller_one() {
    cases(|s, rng| {
        for with in SHARES {
            let free = rng.f32() * (1.0 - SHARE_STEP);
            beats(with(s, Some(free + SHARE_STEP)), with(s, Some(free)), rng);
            no_worse(with(s, Some(free + SHARE_STEP * rng.f32())), with(s, Some(free)), rng);
            no_worse(with(s, Some(free)), with(s, None), rng);
        }
    });
}

#[test]
fn some_traffic_beats_none_and_more_is_never_worse() {
    cases(|s, rng| {
        let serving = |traffic| Signals { traffic: Some(traffic), ..s };
        let some = traffic(rng);
        beats(serving(some), serving(0.0), rng);
        no_worse(serving(some * (1.0 + 20.0 * rng.f32())), serving(some), rng);
    });
}

#[test]
fn the_worst_words_never_undo_a_step() {
    let file: Value = serde_json::from_str(include_str!("../../model.json")).unwrap();
    let features = file["features_info"]["float_features"].as_array().unwrap();
    let borders = |feature: usize| features[feature]["borders"].as_array().unwrap();
    let used: Vec<usize> = (8..FEATURES).filter(|&feature| !borders(feature).is_empty()).collect();
    let score_range = |feature: usize, value: f32| {
        let scores = (0..1_u32 << used.len()).map(|present| {
            let mut vector = [0.0; FEATURES];
            vector[feature] = value;
            used.iter().enumerate().for_each(|(bit, &word)| vector[word] = (present >> bit & 1) as f32);
            MODEL.score_dense(&vector)
        });
        scores.fold((f64::MAX, f64::MIN), |(least, most), score| (least.min(score), most.max(score)))
    };
    let (least, most) = score_range(0, 1.0);
    assert!(least < most, "words break ties");
    // The label count, feature 4, only breaks ties too.
    for feature in [0, 1, 2, 3, 5, 6, 7] {
        for border in borders(feature).iter().map(|border| border.as_f64().unwrap() as f32) {
            let (below, above) = (score_range(feature, border), score_range(feature, border.next_up()));
            assert!(below.1 < above.0 || above.1 < below.0, "feature {feature} at {border}: {below:?}, {above:?}");
        }
    }
}
