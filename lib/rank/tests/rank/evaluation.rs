//! Random models, against a plain walk of their trees. `model/build test` compares with CatBoost itself.

use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::{Value, json};
use yanetes_rank::{FEATURES, Model, Signals, Words};

/// From -0.5 upwards, and many enough for both the short lists that are counted and the long ones that are searched.
static BORDERS: LazyLock<Vec<f32>> = LazyLock::new(|| (-20_i8..60).map(|step| f32::from(step) / 40.0).collect());
const TREATMENTS: [(&str, bool); 4] = [("AsIs", true), ("AsFalse", true), ("AsTrue", true), ("AsTrue", false)];

struct Plain {
    features: Vec<(usize, (&'static str, bool))>,
    /// Each tree's split indexes and leaves.
    trees: Vec<(Vec<usize>, Vec<f64>)>,
}

impl Plain {
    fn random(rng: &mut Rng, words: &Words) -> Plain {
        let indexes = (0..8).chain(words.features().iter().map(|&word| word.into())).chain([FEATURES - 1]);
        let features: Vec<_> = indexes.map(|index| (index, TREATMENTS[rng.usize(..4)])).collect();
        let trees = (0..rng.usize(1..100)).map(|_| {
            // Trees on one feature take a path of their own.
            let allowed = BORDERS.len() * if rng.bool() { 1 } else { features.len() };
            let splits: Vec<_> = (0..rng.usize(..7)).map(|_| rng.usize(..allowed)).collect();
            // Sums of these are exact in any order.
            let leaves = (0..1 << splits.len()).map(|_| f64::from(rng.i32(..)) / 1024.0).collect();
            (splits, leaves)
        });
        Plain { trees: trees.collect(), features }
    }

    fn model(&self) -> Model {
        let features = self.features.iter().map(|(index, (treatment, has_nans))| {
            json!({"feature_index": index, "flat_feature_index": index, "borders": *BORDERS,
                   "has_nans": has_nans, "nan_value_treatment": treatment})
        });
        let trees = self.trees.iter().map(|(splits, leaves)| {
            let splits = splits.iter().map(|index| json!({"split_type": "FloatFeature", "split_index": index}));
            json!({"splits": Value::from_iter(splits), "leaf_values": leaves})
        });
        let file = json!({"features_info": {"float_features": Value::from_iter(features)},
                          "oblivious_trees": Value::from_iter(trees), "scale_and_bias": [-1.5, [0.25]]});
        Model::from_json(file.to_string().as_bytes()).expect("the model is usable")
    }

    fn score(&self, vector: &[f32; FEATURES]) -> f64 {
        let is_above = |split: usize| {
            let (feature, treatment) = self.features[split / BORDERS.len()];
            let value = vector[feature];
            if value.is_nan() { treatment == ("AsTrue", true) } else { value > BORDERS[split % BORDERS.len()] }
        };
        let leaves = self.trees.iter().map(|(splits, leaves)| {
            leaves[splits.iter().rev().fold(0, |leaf, &split| leaf * 2 + usize::from(is_above(split)))]
        });
        -1.5 * leaves.sum::<f64>() + 0.25
    }
}

fn edge(rng: &mut Rng) -> f32 {
    let border = BORDERS[rng.usize(..BORDERS.len())];
    [border, border.next_up(), border.next_down(), f32::NAN, f32::INFINITY, f32::NEG_INFINITY][rng.usize(..6)]
}

#[test]
fn a_vector_reaches_the_same_leaves() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..50 {
        let plain = Plain::random(&mut rng, &Words::of("web-1", []));
        let model = plain.model();
        for _ in 0..100 {
            let mut vector = [0.0; FEATURES];
            plain.features.iter().for_each(|&(feature, _)| vector[feature] = edge(&mut rng));
            assert_eq!(model.score_dense(&vector), plain.score(&vector));
        }
    }
}

#[test]
fn signals_and_words_score_as_their_vector() {
    let mut rng = Rng::with_seed(2);
    let plain = Plain::random(&mut rng, &Words::of("a-b-c", [("app", "web")]));
    let model = plain.model();
    for _ in 0..1000 {
        let [cpu, memory, traffic, matched] = [(); 4].map(|()| edge(&mut rng));
        let [ready, deleting, labels, restarts] = [2, 2, 6, 6].map(|limit| rng.u32(..limit));
        let [free_cpu, free_memory, some_traffic, some_match] =
            [cpu, memory, traffic, matched].map(|value| Some(value).filter(|value| !value.is_nan()));
        let signals = Signals {
            ready: ready == 1,
            free_cpu,
            free_memory,
            traffic: some_traffic,
            labels,
            restarts,
            matched: some_match,
            deleting: deleting == 1,
        };
        let words = Words::of(["a", "b-c", "d"][rng.usize(..3)], [("app", ["web", "db"][rng.usize(..2)])]);
        let mut vector = [0.0; FEATURES];
        let values = [ready as f32, cpu, memory, traffic, labels as f32, restarts as f32, matched, deleting as f32];
        vector[..8].copy_from_slice(&values);
        words.features().iter().for_each(|&word| vector[usize::from(word)] = 1.0);
        assert_eq!(model.score(&signals, &words), plain.score(&vector));
    }
}
