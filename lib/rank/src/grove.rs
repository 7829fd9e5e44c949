//! Walks several trees at once: each feature contributes its bits to all their leaf numbers.

use crate::column::{Column, LeafNumbers};
use crate::tree::Tree;
use crate::{FEATURES, Signals, Words};

#[derive(Clone, Debug)]
pub(crate) struct Grove {
    /// In the order of their features, so those on signals come first.
    columns: Box<[Column<LeafNumbers>]>,
    signal_columns: usize,
    /// The bits from the other columns when no word is present.
    wordless: LeafNumbers,
    /// A bit for each feature that has a column. Most of an object's words have none.
    used: [u64; FEATURES.div_ceil(64)],
    trees: Box<[Tree]>,
}

impl Grove {
    /// Takes at most [`WIDTH`](crate::column::WIDTH) trees.
    pub(crate) fn new(trees: &[Tree]) -> Grove {
        let columns: Box<[_]> = Column::all(trees).collect();
        let signal_columns = columns.partition_point(|column| usize::from(column.feature) < Signals::COUNT);
        let wordless = with_rows(LeafNumbers::default(), &columns[signal_columns..], |_| 0.0);
        let mut used = [0; _];
        for column in &columns {
            used[usize::from(column.feature / 64)] |= 1 << (column.feature % 64);
        }
        Grove { columns, signal_columns, wordless, used, trees: trees.into() }
    }

    pub(crate) fn sum(&self, signals: &[f32; Signals::COUNT], words: &Words) -> f64 {
        let (on_signals, on_words) = self.columns.split_at(self.signal_columns);
        let mut numbers = with_rows(self.wordless, on_signals, |feature| signals[feature]);
        for &word in words.features() {
            if self.used[usize::from(word / 64)] >> (word % 64) & 1 == 1
                && let Ok(found) = on_words.binary_search_by_key(&word, |column| column.feature)
            {
                numbers = toggle(toggle(numbers, on_words[found].row(0.0)), on_words[found].row(1.0));
            }
        }
        leaf_sum(&self.trees, &numbers)
    }

    pub(crate) fn sum_dense(&self, vector: &[f32; FEATURES]) -> f64 {
        leaf_sum(&self.trees, &with_rows(LeafNumbers::default(), &self.columns, |feature| vector[feature]))
    }
}

pub(crate) fn leaf_sum(trees: &[Tree], numbers: &LeafNumbers) -> f64 {
    trees.iter().zip(numbers).map(|(tree, &number)| tree.leaves[usize::from(number)]).sum()
}

fn with_rows(numbers: LeafNumbers, columns: &[Column<LeafNumbers>], value: impl Fn(usize) -> f32) -> LeafNumbers {
    columns.iter().fold(numbers, |numbers, column| toggle(numbers, column.row(value(column.feature.into()))))
}

/// No two columns share a bit, so this adds a row, or takes out one that was added.
fn toggle(numbers: LeafNumbers, row: &LeafNumbers) -> LeafNumbers {
    std::array::from_fn(|tree| numbers[tree] ^ row[tree])
}
