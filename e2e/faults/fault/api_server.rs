//! `kill -9` of the API server, which the lab starts again as a kubelet would.

use std::time::Instant;

use anyhow::{Result, ensure};
use yanetes_e2e::command::{repository, run};
use yanetes_e2e::eventually;

use super::{Trial, whole, with_the_same_replicas};
use crate::caller::Caller;
use crate::load;
use crate::model::Stream;

pub(super) fn restart(trial: &mut Trial<'_>, api: &Caller) -> Result<()> {
    ensure!(std::env::var_os("LAB_NAME").is_some(), "this fault needs the lab: see docs/faults.md");
    let stage = trial.stage;
    with_the_same_replicas(api, || {
        let killed = Instant::now();
        run(&format!("'{}' crash-api-server", repository().join("e2e/lab").display())).ok();
        eventually("the API server is away", || api.get("/readyz").ok().map_or(Ok(()), Err));
        eventually("the API server is back", || api.get("/readyz").ok().map_err(|error| error.to_string()));
        trial.notes.push(format!("The API server was ready again after {:?}. No replica restarted", whole(killed)));
        let back = Instant::now();
        load::await_progress(stage, &[Stream::Approved, Stream::Unapproved, Stream::Pods]);
        trial.notes.push(format!("Writes were judged again within {:?}", whole(back)));
        Ok(())
    })
}
