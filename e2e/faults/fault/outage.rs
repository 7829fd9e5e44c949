//! Every replica is killed, and none is started for a while.

use anyhow::{Result, ensure};
use yanetes_e2e::command::run as shell;
use yanetes_e2e::objects::config_map;
use yanetes_e2e::{eventually, operator};

use super::Trial;
use crate::caller::Caller;
use crate::model::Stream;
use crate::replica;

/// How many writes of each kind are tried meanwhile.
const TRIES: usize = 20;

pub(super) fn run(trial: &mut Trial<'_>, api: &Caller) -> Result<()> {
    let stage = trial.stage;
    for replica in replica::all(api)? {
        replica.check_log(api)?;
        replica.process()?.kill()?;
    }
    operator::stop();
    let counts = || [Stream::Approved, Stream::Pods, Stream::Bystander].map(|stream| stage.model.lock().of(stream));
    let [approved, pods, bystander] = counts();

    let passer_by = stage.shop.neighbour("faults-passer-by");
    passer_by.editor.create(config_map("a")).ok();
    shell(&format!("kubectl delete namespace {} --timeout=120s", passer_by.namespace)).ok();
    let (refused, unnoticed) = eventually("enough writes are tried", || {
        let now = counts();
        let tried = (now[0].failures.len() - approved.failures.len(), now[2].done - bystander.done);
        if tried.0.min(tried.1) >= TRIES { Ok(tried) } else { Err(format!("{tried:?}")) }
    });
    let now = counts();
    ensure!((now[0].done, now[1].done) == (approved.done, pods.done), "a change was admitted with no replica up");

    replica::scale(2);
    trial.notes.push(format!(
        "Meanwhile all {refused} approved writes were refused and no pod was admitted. All {unnoticed} of the bystander's \
         went through, and a namespace was made, used and deleted"
    ));
    Ok(())
}
