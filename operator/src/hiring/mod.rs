//! Interviews candidates, and writes their conditions.

mod dossier;
mod exercise;
mod request;

pub(crate) use exercise::Sockets;

use std::net::IpAddr;
use std::time::Duration;

use crds::NamespacePolicy;
use crds::names::POLICY;
use jiff::Timestamp;
use rules::hiring::{Candidate, Next, Reason, Section, Settings, Target, Verdict};
use tokio::time::sleep;

use self::dossier::Dossier;
use crate::cluster;
use crate::controllers::{Context, Reconciled, until};

const STARTING_OVER: Option<Duration> = Some(Duration::from_millis(500));
const CHECK_EVERY: Duration = Duration::from_millis(250);

pub(crate) async fn reconcile(context: &Context, namespace: &str, name: &str) -> Reconciled {
    let Some(candidate) = context.index.candidate(namespace, name) else { return Ok(None) };
    let stored = context.index.policy(namespace);
    let settings = match stored.as_ref().map(|stored| stored.valid()) {
        // Under a policy that cannot be read, gates stay as they are.
        Some(None) => return Ok(None),
        policy => policy.flatten().and_then(|policy| policy.hiring.as_ref()),
    };
    let mut dossier = Dossier::new(context, &candidate, settings.is_some_and(|settings| settings.audit));
    match (candidate.next(settings, Timestamp::now()), settings) {
        (Next::Write(_), None) if !hiring_is_off(context, namespace).await? => Ok(STARTING_OVER),
        (Next::Write(verdicts), _) => dossier.write(&verdicts).await.map(|written| STARTING_OVER.filter(|_| !written)),
        (Next::Interview(address, target), Some(settings)) => tokio::select! {
            result = interview(context, &mut dossier, settings, address, target.as_ref()) => result,
            () = overtaken(context, &candidate, settings) => Ok(Some(Duration::ZERO)),
        },
        (Next::Wait(time), _) => Ok(time.map(until)),
        (Next::Interview(..), None) => Ok(None),
    }
}

/// Opening a gate cannot be undone, and another replica may have gated the pod under a policy that we are yet to see.
async fn hiring_is_off(context: &Context, namespace: &str) -> kube::Result<bool> {
    let policy = cluster::untyped::<NamespacePolicy>(&context.client, Some(namespace)).get_opt(POLICY).await?;
    let on = policy.is_some_and(|policy| policy.data["spec"]["hiring"]["enabled"] == true);
    Ok(!on || !context.index.installation().is_eligible(namespace))
}

/// Resolves when the interview no longer applies: the pod has gone, or its target or the settings have changed.
async fn overtaken(context: &Context, candidate: &Candidate, settings: &Settings) {
    loop {
        sleep(CHECK_EVERY).await;
        let (now, stored) = (
            context.index.candidate(&candidate.namespace, &candidate.name),
            context.index.policy(&candidate.namespace),
        );
        let same_pod = now.is_some_and(|now| now.uid == candidate.uid && now.target == candidate.target);
        if !same_pod || stored.as_ref().and_then(|stored| stored.valid()?.hiring.as_ref()) != Some(settings) {
            return;
        }
    }
}

/// Holds the first three sections. With no pause between them, all that follows is written at once.
async fn interview(
    context: &Context,
    dossier: &mut Dossier<'_>,
    settings: &Settings,
    address: IpAddr,
    target: Option<&Target>,
) -> Reconciled {
    let mut before = dossier.candidate.clone();
    let algorithms = match target {
        None => Verdict::not_applicable(),
        Some(target) => match exercise::warm_up(address, target, settings.warm_up).await {
            Err(None) => return Ok(STARTING_OVER),
            Err(Some(last)) => {
                let verdict = Verdict::unreachable(target, settings.warm_up, &last);
                return dossier.write(&[verdict]).await.map(|_| STARTING_OVER);
            }
            Ok(()) => {
                let _room = context.sockets.reserve(&dossier.candidate.namespace, settings.exercise).await;
                // The interview starts here, so a restart during the warm-up is not held against the pod.
                match context.index.candidate(&before.namespace, &before.name) {
                    Some(now) if now.uid == before.uid && now.address == Some(address) => before = (*now).clone(),
                    _ => return Ok(STARTING_OVER),
                }
                let Some(verdict) = exercise::hold(address, target, settings.exercise).await else {
                    context.metrics.voided_exercises.inc();
                    return Ok(STARTING_OVER);
                };
                verdict
            }
        },
    };

    let mut verdicts = before.conclude(algorithms, settings, Timestamp::now());
    let mut pod = None;
    for section in [Section::AdvancedCode, Section::Architecture] {
        if verdicts.iter().any(|verdict| verdict.reason == Reason::Failed) {
            break;
        }
        if !settings.section_pause.is_zero() {
            if !dossier.write(&std::mem::take(&mut verdicts)).await? {
                return Ok(STARTING_OVER);
            }
            sleep(settings.section_pause).await;
            pod = None;
        }
        if pod.is_none() {
            pod = dossier.fetch().await?;
        }
        let Some(json) = &pod else { return Ok(STARTING_OVER) };
        let verdict = match section {
            Section::AdvancedCode => dossier.candidate.advanced_code(&before),
            _ => context.lanes.run(&before.namespace, || settings.architecture.review(json)).await,
        };
        verdicts.extend(dossier.candidate.conclude(verdict, settings, Timestamp::now()));
    }
    dossier.write(&verdicts).await.map(|written| STARTING_OVER.filter(|_| !written))
}
