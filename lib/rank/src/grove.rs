//! Walks several trees at once.
//!
//! A value's place among its feature's borders settles every split on that feature. So each place has a row with the
//! bits that it sets in each tree's leaf number, and one search and one OR stand for all those comparisons.

use std::collections::BTreeMap;

use crate::tree::{Split, Tree};

/// The number of trees in a grove. It is fixed so that the tables grow with the model's size, not with its square.
pub(crate) const WIDTH: usize = 16;

type LeafNumbers = [u16; WIDTH];

#[derive(Clone, Debug)]
pub(crate) struct Grove {
    columns: Box<[Column]>,
    leaves: Box<[Box<[f64]>]>,
}

/// All of a grove's splits on one feature.
#[derive(Clone, Debug)]
struct Column {
    feature: u16,
    missing_is_above: bool,
    borders: Box<[f32]>,
    /// Row `n` is for a value above exactly `n` borders.
    rows: Box<[LeafNumbers]>,
}

/// A split, and the bit that it sets.
struct Placed {
    split: Split,
    tree: usize,
    level: usize,
}

impl Grove {
    /// Takes at most [`WIDTH`] trees.
    pub(crate) fn new(trees: &[Tree]) -> Grove {
        let mut by_feature = BTreeMap::<u16, Vec<Placed>>::new();
        for (tree, Tree { splits, .. }) in trees.iter().enumerate() {
            for (level, &split) in splits.iter().enumerate() {
                by_feature.entry(split.feature).or_default().push(Placed { split, tree, level });
            }
        }
        Grove {
            columns: by_feature.into_iter().map(|(feature, splits)| Column::new(feature, splits)).collect(),
            leaves: trees.iter().map(|tree| tree.leaves.clone()).collect(),
        }
    }

    /// Adds each tree's leaf to `sum`, in the model's order, which keeps the rounding the same as CatBoost's.
    pub(crate) fn add(&self, sum: f64, value: impl Fn(u16) -> f32) -> f64 {
        let mut numbers = LeafNumbers::default();
        for column in &self.columns {
            let row = column.row(value(column.feature));
            numbers = std::array::from_fn(|tree| numbers[tree] | row[tree]);
        }
        self.leaves.iter().zip(&numbers).fold(sum, |sum, (leaves, &number)| sum + leaves[usize::from(number)])
    }
}

impl Column {
    fn new(feature: u16, mut splits: Vec<Placed>) -> Column {
        splits.sort_by(|a, b| a.split.border.total_cmp(&b.split.border));
        let mut row = LeafNumbers::default();
        let (mut borders, mut rows) = (Vec::new(), vec![row]);
        for alike in splits.chunk_by(|a, b| a.split.border == b.split.border) {
            for placed in alike {
                row[placed.tree] |= 1 << placed.level;
            }
            borders.push(alike[0].split.border);
            rows.push(row);
        }
        let missing_is_above = splits.iter().any(|placed| placed.split.missing_is_above);
        Column { feature, missing_is_above, borders: borders.into(), rows: rows.into() }
    }

    #[inline]
    fn row(&self, value: f32) -> &LeafNumbers {
        let value = if self.missing_is_above && value.is_nan() { f32::INFINITY } else { value };
        &self.rows[self.borders.partition_point(|&border| value > border)]
    }
}
