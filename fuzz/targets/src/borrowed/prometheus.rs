#[path = "../../../../meter/src/source/prometheus/answer.rs"]
mod answer;

mod track {
    pub(super) struct Sample {
        pub(super) time: f64,
        pub(super) value: f64,
    }
}

enum Error {
    Broken(String),
    Partial(String),
}

pub(crate) fn parse(input: &[u8]) {
    drop(answer::read(input, &mut |_, samples| assert!(samples.is_sorted_by(|a, b| a.time < b.time))));
}
