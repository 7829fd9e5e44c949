//! Waits until the workloads and load balancers that a command has written are at work.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client};
use serde::Serialize;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::json::{items, text};
use crate::{error, output};

const PATIENCE: Duration = Duration::from_secs(300);
/// A pod with no probe is Ready from its start until it crashes, so one look proves little.
pub(crate) const STEADY: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_secs(1);

#[derive(Serialize)]
pub struct Outcome {
    pub resource: String,
    pub ready: bool,
    /// Why it is not.
    pub cause: Option<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum State {
    Ready,
    Waiting(String),
    /// Waiting will not help.
    Failed(String),
    /// By its own spec, until somebody acts.
    Halted(String),
}

pub(crate) fn patience(connection: &Connection) -> Duration {
    connection.timeout.unwrap_or(PATIENCE)
}

fn is_workload(object: &Value) -> bool {
    object["apiVersion"] == "apps/v1" && matches!(text(&object["kind"]), "Deployment" | "StatefulSet" | "DaemonSet")
}

/// Takes objects as they were stored, each with its label, and ignores those that have nothing to become. `place`
/// starts each line of progress.
pub(crate) async fn wait(client: &Client, place: &str, stored: &[(String, Value)], patience: Duration) -> Vec<Outcome> {
    let is_awaited = |object: &Value| {
        is_workload(object) || (object["kind"] == "Service" && object["spec"]["type"] == "LoadBalancer")
    };
    let awaited: Vec<_> = stored.iter().filter(|(_, object)| is_awaited(object)).collect();
    let has_pods = awaited.iter().any(|(_, object)| is_workload(object) && object["spec"]["replicas"] != 0);
    let (started, mut ready_since, mut said) = (Instant::now(), None, String::new());
    let states = loop {
        let states = futures::future::join_all(awaited.iter().map(|(_, object)| look(client, object))).await;
        let waiting = awaited.iter().zip(&states).find_map(|((label, _), state)| match state {
            State::Waiting(cause) => Some(format!("{place}: waiting for {label}: {cause}")),
            _ => None,
        });
        let is_ready = states.iter().all(|state| *state == State::Ready);
        ready_since = is_ready.then(|| ready_since.unwrap_or_else(Instant::now));
        match waiting {
            Some(_) if started.elapsed() >= patience => break states,
            Some(line) if line != said => {
                output::say(&line);
                said = line;
            }
            None if !has_pods || ready_since.is_none_or(|since| since.elapsed() >= STEADY) => break states,
            _ => {}
        }
        tokio::time::sleep(POLL).await;
    };
    let mut outcomes = Vec::new();
    for ((label, object), state) in awaited.into_iter().zip(states) {
        let mut cause = match state {
            State::Ready => None,
            State::Waiting(cause) => Some(format!("after {}, {cause}", rules::duration::format(patience))),
            State::Failed(cause) | State::Halted(cause) => Some(cause),
        };
        if let Some(cause) = &mut cause {
            cause.extend(pod_trouble(client, object).await.map(|trouble| format!(" ({trouble})")));
        }
        outcomes.push(Outcome { resource: label.clone(), ready: cause.is_none(), cause });
    }
    outcomes
}

/// What is not ready, and why.
pub(crate) fn failure(outcomes: &[Outcome]) -> Option<String> {
    let line = |outcome: &Outcome| Some(format!("{} is not ready: {}", outcome.resource, outcome.cause.as_ref()?));
    outcomes.iter().filter_map(line).reduce(|all, next| format!("{all}; {next}"))
}

async fn look(client: &Client, written: &Value) -> State {
    let kind = GroupVersionKind::gvk(if is_workload(written) { "apps" } else { "" }, "v1", text(&written["kind"]));
    let (metadata, resource) = (&written["metadata"], ApiResource::from_gvk(&kind));
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), text(&metadata["namespace"]), &resource);
    match api.get(text(&metadata["name"])).await {
        Ok(now) => state(written, &json!(now)),
        Err(error) if matches!(error::code(&error), Some(401 | 403 | 404)) => State::Failed(error::describe(&error)),
        Err(error) => State::Waiting(error::describe(&error)),
    }
}

fn state(written: &Value, now: &Value) -> State {
    match now["spec"]["template"] == written["spec"]["template"] {
        true => progress(now),
        false => State::Failed("somebody else has changed its pods meanwhile".into()),
    }
}

/// Of a load balancer, a Job, or a workload that keeps its pods running.
pub(crate) fn progress(now: &Value) -> State {
    let (spec, status) = (&now["spec"], &now["status"]);
    let holds = |kind: &str| items(&status["conditions"]).find(|it| it["type"] == kind && it["status"] == "True");
    let counts = match text(&now["kind"]) {
        "Service" if items(&status["loadBalancer"]["ingress"]).next().is_some() => return State::Ready,
        "Service" => return State::Waiting("its load balancer has no address".into()),
        "Job" if holds("Complete").is_some() => return State::Ready,
        "Job" => {
            let failure = holds("Failed").map(|failure| State::Failed(text(&failure["message"]).into()));
            return failure.unwrap_or(State::Waiting("it has not ended".into()));
        }
        "DaemonSet" => {
            ["desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled", "numberAvailable"]
                .map(|count| &status[count])
        }
        _ => [&spec["replicas"], &status["replicas"], &status["updatedReplicas"], &status["availableReplicas"]],
    };
    let [wanted, all, new, available] = counts.map(|count| count.as_u64().unwrap_or(0));
    let is_seen = status["observedGeneration"].as_u64() >= now["metadata"]["generation"].as_u64();
    if (spec["replicas"] == 0 && all == 0) || (is_seen && new == all && new >= wanted && available >= new) {
        return State::Ready;
    }
    let condition = |reason: &str| items(&status["conditions"]).find(|condition| condition["reason"] == reason);
    let (old, strategy) = (all.saturating_sub(new), &spec["updateStrategy"]);
    let spared =
        if strategy["type"] == "OnDelete" { all } else { strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0) };
    let progress = match condition("FailedCreate") {
        Some(refusal) => error::without_preamble(text(&refusal["message"])).into(),
        None if old > 0 => format!("{new} of {wanted} pods are new, and {old} old ones remain"),
        None => format!("{available} of {wanted} pods are ready"),
    };
    match () {
        () if !is_seen => State::Waiting("its cluster has not taken it up".into()),
        () if spec["paused"] == true => State::Halted(format!("it is paused, and {progress}")),
        () if (1..=spared).contains(&old) => State::Halted(format!("its strategy replaces no more, and {progress}")),
        () if condition("ProgressDeadlineExceeded").is_some() => {
            State::Failed(format!("it is past its progress deadline, and {progress}"))
        }
        () => State::Waiting(progress),
    }
}

/// What holds up one of a workload's pods, if the caller may see them.
pub(crate) async fn pod_trouble(client: &Client, workload: &Value) -> Option<String> {
    let labels = workload["spec"]["selector"]["matchLabels"].as_object()?;
    let selector: Vec<String> = labels.iter().map(|(key, value)| format!("{key}={}", text(value))).collect();
    let pods = Api::<Pod>::namespaced(client.clone(), text(&workload["metadata"]["namespace"]));
    let pods = json!(pods.list(&ListParams::default().labels(&selector.join(","))).await.ok()?.items);
    items(&pods).filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).find_map(|pod| {
        let status = &pod["status"];
        let containers = items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
        let waiting = containers.map(|container| &container["state"]["waiting"]);
        let unmet = items(&status["conditions"]).filter(|condition| condition["status"] == "False");
        let cause = waiting.chain(unmet).find(|cause| cause["message"].is_string())?;
        let message = rules::text::line(text(&cause["message"]), 300);
        Some(format!("pod/{}: {}: {message}", text(&pod["metadata"]["name"]), text(&cause["reason"])))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deployment(observed: u32, [all, new, available]: [u32; 3]) -> Value {
        json!({
            "kind": "Deployment", "metadata": {"generation": 2}, "spec": {"replicas": 2, "template": {"image": "new"}},
            "status": {"observedGeneration": observed, "replicas": all, "updatedReplicas": new, "availableReplicas": available},
        })
    }

    #[test]
    fn old_pods_and_an_old_status_do_not_make_a_deployment_ready() {
        let done = deployment(2, [2, 2, 2]);
        assert_eq!(state(&done, &done), State::Ready);
        for (observed, pods) in [(1, [2, 2, 2]), (2, [3, 1, 2]), (2, [3, 2, 2]), (2, [2, 2, 1]), (2, [1, 1, 1])] {
            assert!(matches!(state(&done, &deployment(observed, pods)), State::Waiting(_)), "{observed} {pods:?}");
        }
    }

    #[test]
    fn a_deadline_a_pause_and_another_s_change_end_the_wait() {
        let stuck = deployment(2, [3, 1, 2]);
        for (parent, field, value, cause) in [
            ("status", "conditions", json!([{"reason": "ProgressDeadlineExceeded"}]), "deadline"),
            ("spec", "paused", json!(true), "paused"),
            ("spec", "template", json!({"image": "old"}), "somebody else"),
        ] {
            let mut now = stuck.clone();
            now[parent][field] = value;
            assert!(
                matches!(state(&stuck, &now), State::Failed(text) | State::Halted(text) if text.contains(cause)),
                "{cause}"
            );
        }
    }

    #[test]
    fn other_workloads_are_ready_by_their_own_counts() {
        let daemons = |new| {
            let status = json!({"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "updatedNumberScheduled": new, "numberAvailable": 2});
            json!({"kind": "DaemonSet", "status": status})
        };
        assert!(progress(&daemons(2)) == State::Ready && matches!(progress(&daemons(1)), State::Waiting(_)));
        assert!(matches!(progress(&json!({"kind": "DaemonSet", "metadata": {"generation": 1}})), State::Waiting(_)));

        let mut set = deployment(2, [2, 1, 2]);
        (set["kind"], set["spec"]["updateStrategy"]) =
            ("StatefulSet".into(), json!({"rollingUpdate": {"partition": 1}}));
        assert!(matches!(progress(&set), State::Halted(cause) if cause.contains("replaces no more")));

        let job = |kind| json!({"kind": "Job", "status": {"conditions": [{"type": kind, "status": "True", "message": "No."}]}});
        assert_eq!([progress(&job("Complete")), progress(&job("Failed"))], [State::Ready, State::Failed("No.".into())]);
        assert!(matches!(progress(&job("FailureTarget")), State::Waiting(_)));
    }

    #[test]
    fn a_load_balancer_needs_an_address() {
        let mut service = json!({"kind": "Service", "status": {"loadBalancer": {}}});
        assert!(matches!(state(&service, &service), State::Waiting(_)));
        service["status"]["loadBalancer"]["ingress"] = json!([{"ip": "192.0.2.1"}]);
        assert_eq!(state(&service, &service), State::Ready);
    }
}
