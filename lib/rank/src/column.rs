//! A value's place among its feature's borders settles every split on that feature, so one search stands for them all.

use std::collections::BTreeMap;

use crate::tree::{Split, Tree};

/// The most trees that share a column. It is fixed so that the tables grow with the model's size, not with its square.
pub(crate) const WIDTH: usize = 16;

/// For each tree, the number of a leaf, or some of its bits.
pub(crate) type LeafNumbers = [u16; WIDTH];

/// A row for each place among one feature's borders.
#[derive(Clone, Debug)]
pub(crate) struct Column<Row> {
    pub(crate) feature: u16,
    missing_is_above: bool,
    borders: Box<[f32]>,
    /// Row `n` is for a value above exactly `n` borders.
    rows: Box<[Row]>,
}

/// A split, and the bit that it sets.
struct Placed {
    split: Split,
    tree: usize,
    level: usize,
}

impl Column<LeafNumbers> {
    /// A column for each feature that the trees split on, in order. Takes at most [`WIDTH`] trees.
    pub(crate) fn all(trees: &[Tree]) -> impl Iterator<Item = Self> {
        let mut by_feature = BTreeMap::<u16, Vec<Placed>>::new();
        for (tree, Tree { splits, .. }) in trees.iter().enumerate() {
            for (level, &split) in splits.iter().enumerate() {
                by_feature.entry(split.feature).or_default().push(Placed { split, tree, level });
            }
        }
        by_feature.into_iter().map(|(feature, splits)| Column::new(feature, splits))
    }

    fn new(feature: u16, mut splits: Vec<Placed>) -> Self {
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
}

impl<Row> Column<Row> {
    #[inline]
    pub(crate) fn row(&self, value: f32) -> &Row {
        let value = if self.missing_is_above && value.is_nan() { f32::INFINITY } else { value };
        // Counting compiles to vector instructions, which beat a search through a short list.
        let place = match self.borders.len() {
            ..=32 => self.borders.iter().map(|&border| u32::from(value > border)).sum::<u32>() as usize,
            _ => self.borders.partition_point(|&border| value > border),
        };
        &self.rows[place]
    }

    pub(crate) fn map<New>(self, convert: impl Fn(&Row) -> New) -> Column<New> {
        let Column { feature, missing_is_above, borders, rows } = self;
        Column { feature, missing_is_above, borders, rows: rows.iter().map(convert).collect() }
    }
}
