//! Oblivious trees, as they are once a file has been checked.

/// CatBoost's own limit. It lets a leaf's number fit in a `u16`.
pub(crate) const MAX_DEPTH: usize = 16;

/// A score is `scale` times the sum of one leaf from each tree, plus `bias`.
pub(crate) struct Forest {
    pub(crate) trees: Vec<Tree>,
    pub(crate) scale: f64,
    pub(crate) bias: f64,
}

/// Split `n` sets bit `n` of the leaf's number when the value is strictly above its border.
#[derive(Clone, Debug)]
pub(crate) struct Tree {
    pub(crate) splits: Vec<Split>,
    pub(crate) leaves: Box<[f64]>,
}

impl Tree {
    /// The feature that every split reads, if there is one.
    pub(crate) fn only_feature(&self) -> Option<usize> {
        let feature = self.splits.first()?.feature;
        self.splits.iter().all(|split| split.feature == feature).then_some(feature.into())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Split {
    pub(crate) feature: u16,
    pub(crate) border: f32,
    /// The same for every split on this feature.
    pub(crate) missing_is_above: bool,
}
