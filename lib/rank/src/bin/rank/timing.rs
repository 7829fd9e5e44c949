//! Our side of `model/build bench`. CatBoost's side is timed in the same way.

use std::hint::black_box;
use std::time::{Duration, Instant};

use yanetes_rank::{Model, Signals, Words};

/// Long enough for the cost of reading the clock to vanish.
const LEAST: Duration = Duration::from_millis(100);

/// The mean time to score all the objects. The shorter batches before the one that counts warm the caches.
pub(crate) fn microseconds(model: &Model, objects: &[(Signals, Words)]) -> f64 {
    let mut scores = vec![0.0; objects.len()];
    let mut repeats = 1_u32;
    loop {
        let start = Instant::now();
        for _ in 0..repeats {
            for (score, (signals, words)) in scores.iter_mut().zip(black_box(objects)) {
                *score = model.score(signals, words);
            }
            black_box(&mut scores);
        }
        let elapsed = start.elapsed();
        if elapsed >= LEAST {
            return elapsed.as_secs_f64() * 1e6 / f64::from(repeats);
        }
        repeats *= 2;
    }
}
