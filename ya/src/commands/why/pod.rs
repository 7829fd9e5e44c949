//! Why one pod is not ready.

use crds::NamespacePolicy;
use crds::names::{OPERATOR, PREFIX, SCHEDULER_PROFILE, label};
use crds::policy::Engine;
use rules::hiring::{Reason, Target};
use rules::pod::Pod;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Explanation;
use crate::commands::hiring::Standing;

/// Labels that differ from one pod or revision of a workload to the next.
const PASSING_LABELS: [&str; 5] = [
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
    "pod-template-generation",
    "pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
];

pub(super) fn is_unready(json: &Value) -> bool {
    Pod::deserialize(json).is_ok_and(|pod| pod.is_active() && !pod.is("Ready"))
}

pub(super) fn explain(json: &Value, policy: Option<&NamespacePolicy>) -> Vec<Explanation> {
    let pod = Pod::deserialize(json).unwrap_or_default();
    let (name, namespace) = (&pod.metadata.name, &pod.metadata.namespace);
    let say = |cause: String, next: Option<String>| Explanation::new(&format!("pod/{name}"), cause, next);
    let describe = || Some(format!("kubectl -n {namespace} describe pod {name}"));
    if !pod.is_active() {
        let cause = if pod.metadata.deletion_timestamp.is_some() { "It is being deleted." } else { "It has finished." };
        return vec![say(cause.into(), None)];
    }
    if pod.spec.node_name.is_empty() {
        let scheduler =
            pod.condition("PodScheduled").map_or("No scheduler has looked at it.", |condition| &condition.message);
        let unattended = pod.spec.scheduler_name == SCHEDULER_PROFILE && pod.condition("PodScheduled").is_none();
        let hint = if unattended {
            " The platform team runs yanetes-1922 with `helm upgrade --set scheduler.enabled=true`."
        } else {
            ""
        };
        return vec![say(format!("It has no node. {scheduler}{hint}"), describe())];
    }

    let mut found = Vec::new();
    let statuses = ["initContainerStatuses", "containerStatuses"]
        .iter()
        .filter_map(|list| json["status"][list].as_array())
        .flatten();
    for status in statuses.filter(|status| status["ready"] != true) {
        let container = status["name"].as_str().unwrap_or_default();
        let logs = Some(format!("ya -n {namespace} logs {name} -c {container}"));
        let (state, next) = match status["state"]["waiting"]["reason"].as_str() {
            Some(reason @ "CrashLoopBackOff") => (reason, logs),
            Some(reason) => (reason, describe()),
            None if status["state"]["terminated"].is_object() => ("it has stopped", logs),
            None => ("it is running, and has not passed its probes", logs),
        };
        found.push(say(format!("The container {container} is not ready: {state}."), next));
    }
    if let Some(Standing { section, reason, message, .. }) = Standing::of(&pod) {
        let next = match reason {
            Reason::NoTeam => Some(format!("ya -n {namespace} team {name} TEAM")),
            Reason::Failed if !pod.is("Ready") => Some(format!("ya -n {namespace} refer {name}")),
            Reason::Postponed => Some(format!("ya -n {namespace} enable hiring --set hiring.engine=builtin")),
            Reason::BadAnnotation => Some(format!("kubectl -n {namespace} edit pod {name}")),
            Reason::Unreachable => Some(format!("ya -n {namespace} apply -f FILE")),
            _ => None,
        };
        let mut explanation = say(format!("{section:?}: {message}"), next);
        if reason == Reason::Unreachable {
            explanation.cause += " Check that it listens on that port on its own IP. If a NetworkPolicy already shuts it off, \
                                  the one below lets the interviewers in; on a pod that has none, it would shut out everyone else.";
            explanation.manifest = Some(network_policy(json, &pod, policy));
        }
        found.push(explanation);
    }
    let gates = pod.spec.readiness_gates.iter().flatten().map(|gate| &gate.condition_type);
    let others = gates.filter(|gate| !gate.starts_with(PREFIX) && !pod.is(gate));
    found.extend(
        others.map(|gate| say(format!("It waits for the readiness gate {gate}, which is not ours."), describe())),
    );
    match (pod.is("Ready"), found.is_empty()) {
        (true, _) => found.insert(0, say("It is Ready, and takes traffic.".into(), None)),
        (false, true) => {
            found.push(say("Nothing of ours holds it, and the kubelet has not marked it Ready.".into(), describe()))
        }
        _ => {}
    }
    found
}

fn network_policy(json: &Value, pod: &Pod, policy: Option<&NamespacePolicy>) -> Value {
    let mut labels = json["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    labels.retain(|key, _| !PASSING_LABELS.contains(&key.as_str()));
    let operator =
        policy.and_then(|policy| policy.status.as_ref()?.operator_namespace.as_deref()).unwrap_or("yanetes-system");
    let uses_tank = policy.is_some_and(|policy| policy.spec.hiring.engine == Engine::Tank);
    let interviewers = [json!({"app.kubernetes.io/name": OPERATOR})]
        .into_iter()
        .chain(uses_tank.then(|| json!({label::HELPER: "tank"})));
    let peer = |labels: Value| json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": operator}}, "podSelector": {"matchLabels": labels}});
    let port = Target::of(pod).ok().flatten().map(|target| target.port);
    let container = pod.spec.containers.first().map_or("pod", |container| &container.name);
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": format!("yanetes-interview-{container}"), "namespace": pod.metadata.namespace},
        "spec": {
            "podSelector": {"matchLabels": labels},
            "policyTypes": ["Ingress"],
            "ingress": [{
                "from": interviewers.map(peer).collect::<Value>(),
                "ports": [{"protocol": "TCP", "port": port}],
            }],
        },
    })
}
