use crate::grove::{self, Grove};
use crate::tree::Forest;
use crate::{Error, FEATURES, Signals, Words, catboost};

/// A CatBoost model of oblivious trees. Its score is what CatBoost predicts as `RawFormulaVal`.
#[derive(Clone, Debug)]
pub struct Model {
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
        Ok(Model { groves: trees.chunks(grove::WIDTH).map(Grove::new).collect(), scale, bias })
    }

    /// Scores a pod or a node, without allocating.
    pub fn score(&self, signals: &Signals, words: &Words) -> f64 {
        let signals = signals.values();
        self.evaluate(|feature| signals.get(usize::from(feature)).copied().unwrap_or_else(|| words.value(feature)))
    }

    /// Scores a whole vector, in which NaN is a missing value.
    pub fn score_dense(&self, vector: &[f32; FEATURES]) -> f64 {
        self.evaluate(|feature| vector[usize::from(feature)])
    }

    fn evaluate(&self, value: impl Fn(u16) -> f32 + Copy) -> f64 {
        self.scale * self.groves.iter().fold(0.0, |sum, grove| grove.add(sum, value)) + self.bias
    }
}
