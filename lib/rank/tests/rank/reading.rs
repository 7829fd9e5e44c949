//! Which files are read, and the cause given for the others.

use serde_json::json;
use yanetes_rank::{Error, FEATURES, MAX_MODEL_BYTES, Model};

const SPLIT: &str = r#"{"border": 0.5, "float_feature_index": 3, "split_index": 1, "split_type": "FloatFeature"}"#;
const SMALL: &str = r#"{
  "features_info": {"float_features": [
    {"feature_index": 0, "flat_feature_index": 0, "borders": null, "has_nans": false, "nan_value_treatment": "AsIs"},
    {"feature_index": 3, "flat_feature_index": 3, "borders": [-2.5e-1, 0.5], "has_nans": true,
     "nan_value_treatment": "AsTrue"}]},
  "oblivious_trees": [{"leaf_values": [1, 4], "splits": [SPLIT]}, {"leaf_values": [0.5], "splits": null}],
  "scale_and_bias": [2, [10]]
}"#;

fn small() -> String {
    SMALL.replace("SPLIT", SPLIT)
}

fn edited(from: &str, to: &str) -> String {
    assert_eq!(small().matches(from).count(), 1, "{from}");
    small().replace(from, to)
}

fn scores(json: &str) -> [f64; 3] {
    let model = Model::from_json(json.as_bytes()).expect("the model is usable");
    [0.5, 0.5_f32.next_up(), f32::NAN].map(|value| model.score_dense(&[value; FEATURES]))
}

#[test]
fn scale_bias_and_missing_values_are_honoured() {
    assert_eq!(scores(&small()), [13.0, 19.0, 19.0]);
    assert_eq!(scores(&edited("AsTrue", "AsFalse")), [13.0, 19.0, 13.0]);
    assert_eq!(scores(&edited("[10]", "null")), [3.0, 9.0, 9.0]);
    assert_eq!(scores(&edited("scale_and_bias", "model_info")), [1.5, 4.5, 4.5]);
}

#[test]
fn a_byte_order_mark_crlf_and_empty_lists_change_nothing() {
    assert_eq!(scores(&format!("\u{feff}{}\r\n", small().replace('\n', "\r\n"))), scores(&small()));
    let empty = r#""categorical_features": [], "cat_features_hash": null, "float_features""#;
    assert_eq!(scores(&edited(r#""float_features""#, empty)), scores(&small()));
}

#[test]
fn the_deepest_tree_reaches_its_last_leaf() {
    let tree = format!(r#"{}, "splits": [{}]"#, json!(Vec::from_iter(0..1 << 16)), [SPLIT; 16].join(","));
    assert_eq!(scores(&edited(&format!(r#"[1, 4], "splits": [{SPLIT}]"#), &tree)), [11.0, 131_081.0, 131_081.0]);
}

#[test]
fn a_refusal_names_its_cause() {
    let too_deep = [SPLIT; 17].join(",");
    let edits = [
        (r#""float_features""#, r#""categorical_features": [{}], "float_features""#, "has categorical_features"),
        (r#""float_features""#, r#""text_features": [{}], "float_features""#, "has text_features"),
        (r#""float_features""#, r#""embedding_features": [{}], "float_features""#, "has embedding_features"),
        ("FloatFeature", "OnlineCtr", "a split of type \"OnlineCtr\""),
        ("oblivious_trees", "trees", "not symmetric"),
        ("oblivious_trees", "forest", "no oblivious_trees"),
        ("features_info", "features", "missing field `features_info`"),
        ("[10]", "[10, 11]", "2 output dimensions"),
        ("[10]", "10", "expected a sequence"),
        ("[1, 4]", "[1, 4, 5]", "tree 0 has 3 leaf values, and its depth needs 2"),
        ("[1, 4]", "[1, null]", "expected a number, found null"),
        ("[1, 4]", r#"[1, "inf"]"#, "expected a number"),
        ("[1, 4]", "[1, NaN]", "not CatBoost's JSON"),
        ("[1, 4]", "[1, 1e999]", "a leaf of tree 0 is not finite"),
        ("[1, 4]", "[1, 1e308]", "the largest score is not finite"),
        ("[10]", "[-1e999]", "scale_and_bias is not finite"),
        ("-2.5e-1", "-1e39", "a border of feature 3"),
        ("-2.5e-1", "0.75", "the borders of feature 3 do not ascend"),
        (r#""feature_index": 3"#, r#""feature_index": 1922"#, "feature 1922, and the last one is 1921"),
        (r#""float_feature_index": 3"#, r#""float_feature_index": 1922"#, "feature 1922, and the last one is 1921"),
        (r#""flat_feature_index": 3"#, r#""flat_feature_index": 4"#, "feature 3 is repeated"),
        (r#"0, "flat_feature_index": 0"#, r#"3, "flat_feature_index": 3"#, "feature 3 is repeated"),
        (r#""split_index": 1"#, r#""split_index": 2"#, "split 0 of tree 0"),
        (r#""border": 0.5"#, r#""border": 0.6"#, "split 0 of tree 0"),
        (r#""float_feature_index": 3"#, r#""float_feature_index": 0"#, "split 0 of tree 0"),
        ("AsTrue", "AsZero", "unknown variant `AsZero`"),
        (SPLIT, &too_deep, "tree 0 has depth 17"),
    ];
    for (from, to, cause) in edits {
        let error = Model::from_json(edited(from, to).as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{to}: {error}");
    }
}

#[test]
fn a_file_cut_anywhere_is_called_cut() {
    let whole = small();
    for length in 0..whole.len() {
        let outcome = Model::from_json(&whole.as_bytes()[..length]);
        assert!(matches!(outcome, Err(Error::Cut)), "{}: {outcome:?}", &whole[..length]);
    }
}

#[test]
fn the_size_limit_is_exact() {
    let mut json = small().into_bytes();
    json.resize(MAX_MODEL_BYTES, b' ');
    assert!(Model::from_json(&json).is_ok());
    json.push(b' ');
    assert!(matches!(Model::from_json(&json), Err(Error::TooLarge)));
}

#[test]
fn a_damaged_model_is_refused_or_gives_finite_scores() {
    let (mut random, mut usable) = (fastrand::Rng::with_seed(1922), 0);
    let marks = ["0", "9", "-", "e308", "18446744073709551615", ",", "[", "]", "{", "}", "\"", "null", ""];
    for _ in 0..3000 {
        let mut json = small();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..json.len());
            json.replace_range(at..at + random.usize(..2), marks[random.usize(..marks.len())]);
        }
        if Model::from_json(json.as_bytes()).is_ok() {
            assert!(scores(&json).iter().all(|score| score.is_finite()), "{json}");
            usable += 1;
        }
    }
    assert!(usable > 10, "{usable}");
}

#[test]
fn deep_or_long_parts_get_a_short_refusal() {
    let (deep, long) = ("[".repeat(100_000) + &"]".repeat(100_000), "x".repeat(100_000));
    for (from, to) in [
        (r#""float_features""#, format!(r#""ctrs": {deep}, "float_features""#)),
        (r#""float_features""#, format!(r#""{long}": [1], "float_features""#)),
        ("[1, 4]", deep),
        ("FloatFeature", long.clone()),
        ("AsTrue", long),
    ] {
        let error = Model::from_json(edited(from, &to).as_bytes()).unwrap_err().to_string();
        assert!(error.len() < 400, "{from}: {error:.200}");
    }
}
