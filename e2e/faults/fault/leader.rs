//! A leader that is alive, and has lost the API server or its share of time.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use yanetes_e2e::objects::{annotated, config_map};
use yanetes_e2e::{eventually, operator};

use super::{Trial, whole, with_the_same_replicas};
use crate::caller::Caller;
use crate::load;
use crate::model::Stream;
use crate::replica::{self, Replica};
use crate::stage::{Stage, TICKET};

const LEADS: &str = "yanetes_leader";

pub(super) fn cut_off(trial: &mut Trial<'_>, api: &Caller) -> Result<()> {
    let (stage, length) = (trial.stage, Duration::from_secs(trial.times(20, 60) as u64));
    with_the_same_replicas(api, || {
        let (ticket, leader) = (approve(stage), replica::leader(api)?);
        ensure!(is_allowed(stage, api, &leader, &ticket)?, "{ticket} is not in force");
        let process = leader.process()?;
        let (first, began) = (process.cut_off()?, Instant::now());
        let stopped = eventually("the leader stops", || {
            // Read first: if it is another's and the leader is seen to lead after that, there were two.
            let holder = replica::holder(api).map_err(|error| error.to_string())?;
            let leads = leader.metric(api, LEADS).map_err(|error| error.to_string())? > 0.0;
            stage
                .model
                .lock()
                .require(!leads || holder == leader.name, || format!("{holder} leads beside the old leader"));
            if leads { Err("it leads".into()) } else { Ok(whole(began)) }
        });
        revoke(stage, &ticket);
        ensure!(!is_allowed(stage, api, &leader, &ticket)?, "a replica that is cut off allows a revoked ticket");
        await_successor(stage, api, &leader);
        trial
            .notes
            .push(format!("The leader stopped within {stopped:?}, before another led, and refused a revoked ticket"));

        let successor = replica::leader(api)?;
        let process = successor.process()?;
        let second = process.cut_off()?;
        std::thread::sleep(length);
        for replica in [&leader, &successor] {
            ensure!(replica.metric(api, LEADS)? == 0.0, "{} leads with no API server", replica.name);
            ensure!(!is_allowed(stage, api, replica, TICKET)?, "{} allows from an old cache", replica.name);
        }
        drop((first, second));
        let mended = Instant::now();
        load::await_progress(stage, &[Stream::Approved, Stream::Unapproved, Stream::Pods]);
        trial.notes.push(format!(
            "Then both were cut off for {length:?}, and stopped leading and allowing. Writes were judged again within \
             {:?}, with no restart",
            whole(mended)
        ));
        Ok(())
    })
}

/// The leader is stopped with interviews under way, and its writes follow those of its successor.
pub(super) fn pause(trial: &mut Trial<'_>, api: &Caller) -> Result<()> {
    let (stage, pauses) = (trial.stage, trial.times(1, 2));
    let mut longest = Duration::ZERO;
    with_the_same_replicas(api, || {
        for pause in 0..pauses {
            if pause > 0 {
                operator::settle();
                load::await_progress(stage, &Stream::ALL);
            }
            let (ticket, leader) = (approve(stage), replica::leader(api)?);
            let process = leader.process()?;
            let (paused, began) = (process.pause()?, Instant::now());
            revoke(stage, &ticket);
            await_successor(stage, api, &leader);
            longest = longest.max(whole(began));
            drop(paused);
            ensure!(!is_allowed(stage, api, &leader, &ticket)?, "a replica that was paused allows a revoked ticket");
            eventually("the old leader stops", || match leader.metric(api, LEADS) {
                Ok(leads) if leads < 1.0 => Ok(()),
                other => Err(format!("{other:?}")),
            });
        }
        Ok(())
    })?;
    trial.notes.push(format!(
        "Pauses: {pauses}, of up to {longest:?}, until another leader had credited pods. On waking it refused a ticket that was \
         revoked meanwhile, and stepped down"
    ));
    Ok(())
}

fn approve(stage: &Stage) -> String {
    let ticket = stage.model.lock().name("LATE");
    stage.shop.owner.ya(&format!("approve {ticket}")).ok();
    ticket
}

/// The API server may send the write to the replica that is in trouble.
fn revoke(stage: &Stage, ticket: &str) {
    eventually("the ticket is revoked", || stage.shop.owner.ya(&format!("revoke {ticket}")).result());
}

fn is_allowed(stage: &Stage, api: &Caller, replica: &Replica, ticket: &str) -> Result<bool> {
    let review = operator::review(&stage.shop.namespace, "configmaps", &annotated(config_map("a"), "ticket", ticket));
    Ok(replica.review(api, "/validate", review.to_string().into()).json()?["response"]["allowed"] == true)
}

/// Until another replica holds the Lease, and a pod has been credited since.
fn await_successor(stage: &Stage, api: &Caller, old: &Replica) {
    eventually("another leads", || match replica::leader(api) {
        Ok(leader) if leader.name != old.name => Ok(()),
        other => Err(format!("{other:?}")),
    });
    let credited = || stage.model.lock().credited;
    let before = credited();
    eventually("it credits a pod", || if credited() > before { Ok(()) } else { Err(format!("{before} are credited")) });
}
