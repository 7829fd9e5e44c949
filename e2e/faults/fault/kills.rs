//! `kill -9` of one replica after another.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use yanetes_e2e::eventually;

use super::Trial;
use crate::caller::Caller;
use crate::replica::{self, Replica};

/// With more than the chart's two, some can be starting while others serve, which triples the pace.
const REPLICAS: usize = 4;
const SURVIVORS: usize = 1;
/// One in so many Leases of a replaced leader is left to lapse. The others are freed, to save 15 s each.
const LAPSE_EVERY: usize = 15;

#[derive(Default)]
struct Tally {
    leaders: usize,
    replaced: usize,
    leaders_replaced: usize,
    lapsed: usize,
}

pub(super) fn run(trial: &mut Trial<'_>, api: &Caller) -> Result<()> {
    let (stage, kills) = (trial.stage, trial.times(12, 200));
    let (mut dead, mut tally) = (HashSet::new(), Tally::default());
    replica::scale(REPLICAS);
    for kill in 0..kills {
        let rng = &mut trial.rng;
        let (wants_leader, seat, wants_restart) = (rng.u8(..3) == 0, rng.usize(..), rng.u8(..4) > 0);
        let delay = Duration::from_millis(rng.u64(..400));
        let victim = eventually("there is a replica to spare", || {
            choose(api, &dead, wants_leader, seat).map_err(|error| error.to_string())
        });
        let was_killed = dead.iter().any(|(name, _)| *name == victim.name);
        ensure!(victim.restarts == u64::from(was_killed), "{} has restarted by itself", victim.name);
        victim.check_log(api)?;

        let process = victim.process()?;
        std::thread::sleep(delay);
        process.kill()?;
        dead.insert((victim.name.clone(), victim.container.clone()));
        let led = replica::holder(api)? == victim.name;
        tally.leaders += usize::from(led);

        // The kubelet restarts a container at once the first time, and after that backs off.
        if was_killed || !wants_restart {
            api.delete(&format!("{}?gracePeriodSeconds=0", victim.path())).ok()?;
            tally.replaced += 1;
            tally.leaders_replaced += usize::from(led);
            if led && tally.leaders_replaced.is_multiple_of(LAPSE_EVERY) {
                tally.lapsed += 1;
                eventually("another leads", || replica::leader(api).map_err(|error| error.to_string()));
            } else if led {
                free_lease(api, &victim);
            }
        }
        if (kill + 1).is_multiple_of(20) {
            eprintln!("faults: {} kills, {} pods hired", kill + 1, stage.model.lock().hired.len());
        }
    }
    replica::scale(2);
    let Tally { leaders, replaced, lapsed, .. } = tally;
    trial.notes.push(format!(
        "{kills} kills: {leaders} of the leader. \
         {} restarted in place, {replaced} were replaced, and {lapsed} Leases were left to lapse",
        kills - replaced
    ));
    Ok(())
}

/// A pod's status goes on naming a dead container for a moment.
fn choose(api: &Caller, dead: &HashSet<(String, String)>, wants_leader: bool, seat: usize) -> Result<Replica> {
    let mut ready = replica::all(api)?;
    ready.retain(|replica| replica.is_ready && !dead.contains(&(replica.name.clone(), replica.container.clone())));
    ensure!(ready.len() > SURVIVORS, "only {ready:?} are ready");
    let holder = replica::holder(api)?;
    ready.retain(|replica| (replica.name == holder) == wants_leader);
    ready.get(seat % ready.len().max(1)).cloned().with_context(|| format!("the leader {holder:?} is not ready"))
}

/// The test fails where another has taken it meanwhile, which does as well.
fn free_lease(api: &Caller, victim: &Replica) {
    let holder = "/spec/holderIdentity";
    let patch = json!([{"op": "test", "path": holder, "value": victim.name}, {"op": "remove", "path": holder}]);
    api.patch("json", &replica::lease(), patch);
}
