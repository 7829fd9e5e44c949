//! The parts of CatBoost's JSON that bear on a prediction. CatBoost writes an empty list as `null`, or leaves it out.

use std::collections::BTreeMap;

use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

#[derive(Deserialize)]
#[serde(expecting = "an object with features_info and oblivious_trees")]
pub(super) struct File {
    pub(super) features_info: Features,
    pub(super) oblivious_trees: Option<Vec<Tree>>,
    /// Trees that are not symmetric.
    pub(super) trees: Option<IgnoredAny>,
    /// One scale, and a bias for each output dimension.
    pub(super) scale_and_bias: Option<(Number, Option<Vec<Number>>)>,
}

#[derive(Deserialize)]
pub(super) struct Features {
    pub(super) float_features: Option<Vec<Feature>>,
    /// Categorical, text and embedding features, what is derived from them, and any kind that CatBoost may add.
    #[serde(flatten)]
    pub(super) others: BTreeMap<String, Option<Vec<IgnoredAny>>>,
}

#[derive(Deserialize)]
pub(super) struct Feature {
    pub(super) feature_index: usize,
    pub(super) flat_feature_index: usize,
    pub(super) borders: Option<Vec<Number>>,
    pub(super) has_nans: bool,
    pub(super) nan_value_treatment: NanTreatment,
}

#[derive(Deserialize, PartialEq)]
pub(super) enum NanTreatment {
    #[serde(rename = "AsIs")]
    Compared,
    #[serde(rename = "AsFalse")]
    Below,
    #[serde(rename = "AsTrue")]
    Above,
}

#[derive(Deserialize)]
pub(super) struct Tree {
    pub(super) splits: Option<Vec<Split>>,
    pub(super) leaf_values: Vec<Number>,
}

#[derive(Deserialize)]
pub(super) struct Split {
    pub(super) split_type: String,
    /// Counts through the borders of all features, in the file's order.
    pub(super) split_index: usize,
    pub(super) float_feature_index: Option<usize>,
    pub(super) border: Option<Number>,
}

/// A correctly rounded number. By default serde_json may miss the last bit, and its `float_roundtrip` feature would
/// change the parser for the whole workspace.
#[derive(Clone, Copy)]
pub(super) struct Number(pub(super) f64);

impl Number {
    /// CatBoost reads a border as a double and narrows it.
    pub(super) fn narrow(self) -> f32 {
        self.0 as f32
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        text.parse().map(Number).map_err(|_| D::Error::custom(format_args!("expected a number, found {text:.20}")))
    }
}
