//! `kill -9` of the API server, which the lab starts again as a kubelet would.

use std::time::Instant;

use anyhow::Result;
use yanetes_e2e::eventually;

use super::{Trial, lab, whole, with_the_same_replicas};
use crate::caller::Caller;
use crate::load;
use crate::model::Stream;

pub(super) fn restart(trial: &mut Trial<'_>, api: &Caller) -> Result<()> {
    let stage = trial.stage;
    with_the_same_replicas(api, || {
        let killed = Instant::now();
        lab("crash-api-server")?;
        eventually("the API server is away", || api.get("/readyz").ok().map_or(Ok(()), Err));
        eventually("the API server is back", || api.get("/readyz").ok().map_err(|error| error.to_string()));
        trial.notes.push(format!("The API server was ready again after {:?}. No replica restarted", whole(killed)));
        let back = Instant::now();
        load::await_progress(stage, &[Stream::Approved, Stream::Unapproved, Stream::Pods]);
        trial.notes.push(format!("Writes were judged again within {:?}", whole(back)));
        Ok(())
    })
}
