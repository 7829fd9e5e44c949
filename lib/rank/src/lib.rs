//! YetiRank: scores pods and nodes with a CatBoost model. No I/O. Internal to the project.
//!
//! ```text
//! CatBoost's JSON -> catboost::read -> checked trees -> columns and groves -> Model
//! a pod or a node -> Signals and Words -> Model::score -> its rank
//! ```
//!
//! `model/build train` writes the built-in model, and `model/build test` compares this crate with CatBoost.

mod catboost;
mod column;
mod error;
mod grove;
mod model;
mod signals;
mod tree;
mod words;

pub use error::Error;
pub use model::Model;
pub use signals::Signals;
pub use words::Words;

/// The length of a vector: the [`Signals`], then the [`Words`].
pub const FEATURES: usize = 1922;

/// The size of the largest model that is read.
pub const MAX_MODEL_BYTES: usize = 8 << 20;
