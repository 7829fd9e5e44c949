use crate::{FEATURES, Signals};

/// The hashed features of a name and its labels. Each is 1 if some word falls on it, and otherwise 0.
///
/// The words are `name:PART` for each non-empty part of the name between `-` and `.`, and both `label:KEY` and
/// `label:KEY=VALUE` for each label. A word falls on feature `8 + h % 1914`, where `h` is the 32-bit FNV-1a hash of
/// its UTF-8. Every trained model depends on this, and `model/yanetes_model/features.py` does the same.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Words(Box<[u16]>);

impl Words {
    pub fn of<'a>(name: &str, labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Words {
        let parts = name.split(['-', '.']).filter(|part| !part.is_empty());
        let mut features: Vec<u16> = parts.map(|part| feature(&["name:", part])).collect();
        for (key, value) in labels {
            features.extend([feature(&["label:", key]), feature(&["label:", key, "=", value])]);
        }
        features.sort_unstable();
        features.dedup();
        Words(features.into())
    }

    /// The features that are 1, in order.
    pub fn features(&self) -> &[u16] {
        &self.0
    }
}

fn feature(pieces: &[&str]) -> u16 {
    (Signals::COUNT + fnv1a(pieces) as usize % (FEATURES - Signals::COUNT)) as u16
}

fn fnv1a(pieces: &[&str]) -> u32 {
    let bytes = pieces.iter().flat_map(|piece| piece.bytes());
    bytes.fold(0x811c_9dc5, |state, byte| (state ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_fnv_1a() {
        assert_eq!([fnv1a(&[]), fnv1a(&["a"]), fnv1a(&["foo", "bar"])], [0x811c_9dc5, 0xe40c_292c, 0xbf9c_f968]);
    }

    #[test]
    fn words_fall_where_the_training_script_puts_them() {
        assert_eq!(Words::of("web-prod.7", [("app", "web")]).features(), [230, 401, 612, 801, 1359]);
    }

    #[test]
    fn order_repeats_and_empty_parts_do_not_count() {
        assert_eq!(Words::of("-a--b.a", [("x", "1"), ("y", "")]), Words::of("b-a", [("y", ""), ("x", "1")]));
        assert_eq!(Words::of("", []), Words::default());
    }
}
