use crate::tree::MAX_DEPTH;
use crate::{FEATURES, MAX_MODEL_BYTES};

/// Why a model is refused. Trees, splits and features are counted from 0, as in the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the model is larger than {} MiB", MAX_MODEL_BYTES >> 20)]
    TooLarge,
    #[error("the model is in CatBoost's binary format; save it with format=\"json\"")]
    Binary,
    #[error("the model's JSON is empty or cut short")]
    Cut,
    #[error("the model is not CatBoost's JSON: {:.300}", .0.to_string())]
    Malformed(serde_json::Error),
    #[error("the model has {0:.100}, and only float features are supported")]
    FeatureKind(String),
    #[error("the model's trees are not symmetric; train it with grow_policy=\"SymmetricTree\"")]
    NotSymmetric,
    #[error("the model has no oblivious_trees")]
    NoTrees,
    #[error("the model has {0} output dimensions, and a rank is one number")]
    Dimensions(usize),
    #[error("the model has feature {0}, and the last one is {last}", last = FEATURES - 1)]
    FeatureIndex(usize),
    #[error("feature {0} is repeated, out of order, or differs from its flat_feature_index")]
    FeatureOrder(usize),
    #[error("the borders of feature {0} do not ascend")]
    BorderOrder(usize),
    #[error("tree {tree} has depth {depth}, and the limit is {MAX_DEPTH}")]
    Depth { tree: usize, depth: usize },
    #[error("tree {tree} has {found} leaf values, and its depth needs {expected}")]
    LeafCount { tree: usize, found: usize, expected: usize },
    #[error("in split {split} of tree {tree}, the split_index does not lead to the stated feature and border")]
    SplitIndex { tree: usize, split: usize },
    #[error("{0} is not finite")]
    NotFinite(String),
}
