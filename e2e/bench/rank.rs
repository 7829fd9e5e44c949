//! The evaluator against CatBoost's own `predict`.

use anyhow::{Context, Result};
use yanetes_e2e::command::run as command;

use crate::results::{Results, Samples, Target};

pub(crate) fn run(results: &mut Results, rounds: usize) -> Result<()> {
    let program = std::env::current_exe()?.with_file_name("rank");
    let times = command(&format!("model/build bench {} {rounds}", program.display())).json();
    for (key, what) in [("one", "one vector"), ("many", "10,000 vectors")] {
        let samples =
            |who: &str| serde_json::from_value(times[key][who].clone()).map(Samples).context("the times are missing");
        results.add(
            &format!("rank: µs for {what}, against CatBoost"),
            &samples("ours")?,
            Some(&samples("catboost")?),
            Target::RatioAtMost(1.0),
        );
    }
    Ok(())
}
