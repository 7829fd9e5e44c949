use crate::column::{Column, WIDTH};
use crate::grove::{Grove, leaf_sum};
use crate::tree::Forest;
use crate::{Error, FEATURES, Signals, Words, catboost};

/// A CatBoost model of oblivious trees. Its score is what CatBoost predicts as `RawFormulaVal`.
#[derive(Clone, Debug)]
pub struct Model {
    /// The trees that read only one signal, summed in advance for each place among its borders.
    curves: Box<[Column<f64>]>,
    /// The other trees.
    groves: Box<[Grove]>,
    scale: f64,
    bias: f64,
}

impl Model {
    /// The model that ships with Яnetes. It scores between 0 and 1.
    pub fn builtin() -> Result<Model, Error> {
        Model::from_json(include_bytes!("../model.json"))
    }

    /// Reads what CatBoost saves with `format="json"`. Its scores are finite, but may lie outside 0 to 1.
    pub fn from_json(json: &[u8]) -> Result<Model, Error> {
        let Forest { trees, scale, bias } = catboost::read(json)?;
        let mut by_signal: [Vec<_>; Signals::COUNT] = Default::default();
        let mut others = Vec::new();
        for tree in trees {
            tree.only_feature().and_then(|feature| by_signal.get_mut(feature)).unwrap_or(&mut others).push(tree);
        }
        let curves = by_signal
            .iter()
            .flat_map(|trees| trees.chunks(WIDTH))
            .flat_map(|trees| Column::all(trees).map(|column| column.map(|numbers| leaf_sum(trees, numbers))));
        Ok(Model { curves: curves.collect(), groves: others.chunks(WIDTH).map(Grove::new).collect(), scale, bias })
    }

    /// Scores a pod or a node, without allocating.
    pub fn score(&self, signals: &Signals, words: &Words) -> f64 {
        let signals = signals.values();
        self.total(&signals, |grove| grove.sum(&signals, words))
    }

    /// Scores a whole vector, in which NaN is a missing value.
    pub fn score_dense(&self, vector: &[f32; FEATURES]) -> f64 {
        self.total(vector, |grove| grove.sum_dense(vector))
    }

    fn total(&self, signals: &[f32], sum: impl Fn(&Grove) -> f64) -> f64 {
        let curves: f64 = self.curves.iter().map(|curve| curve.row(signals[usize::from(curve.feature)])).sum();
        self.scale * (curves + self.groves.iter().map(sum).sum::<f64>()) + self.bias
    }
}
