//! What the kubelet says of a pod that has ended, and of containers that are not well.

use rules::text::line;
use serde_json::Value;

use crate::json::items;

/// A container writes its own last message, and a runtime's may quote a registry's.
const MAX_MESSAGE: usize = 400;

pub(super) struct Trouble {
    pub(super) cause: String,
    /// `ya logs`' flags, where the log would tell more.
    pub(super) log: Option<String>,
    /// Whether it is more than a container that is starting.
    pub(super) is_fault: bool,
}

/// The reason and the message of a status, a condition or a container's state.
fn words(state: &Value) -> Option<String> {
    let parts = ["reason", "message"].into_iter().filter_map(|key| state[key].as_str().filter(|text| !text.is_empty()));
    let text = parts.map(str::trim).collect::<Vec<_>>().join(": ");
    (!text.is_empty()).then(|| line(text.trim_end_matches('.'), MAX_MESSAGE))
}

/// How a pod that is no longer active came to that.
pub(super) fn end(pod: &Value) -> String {
    let status = &pod["status"];
    let state = match status["phase"].as_str() {
        _ if pod["metadata"]["deletionTimestamp"].is_string() => "It is being deleted",
        Some("Succeeded") => "It has finished, and its containers succeeded",
        _ => "It has failed",
    };
    let disruption = items(&status["conditions"]).find(|c| c["type"] == "DisruptionTarget" && c["status"] == "True");
    match words(status).or_else(|| words(disruption?)) {
        Some(cause) => format!("{state}. {cause}."),
        None => format!("{state}."),
    }
}

fn exit(end: &Value, container: &Value) -> String {
    match (end["reason"].as_str(), container["resources"]["limits"]["memory"].as_str()) {
        (Some("OOMKilled"), Some(limit)) => {
            format!("was killed for want of memory (OOMKilled), with a limit of {limit}")
        }
        (Some("OOMKilled"), None) => "was killed for want of memory (OOMKilled), with no limit of its own".into(),
        _ => format!("exited with code {}{}", end["exitCode"], words(end).map_or(String::new(), |w| format!(" ({w})"))),
    }
}

fn trouble(pod: &Value, status: &Value, is_init: bool) -> Option<Trouble> {
    let (name, state) = (status["name"].as_str()?, &status["state"]);
    let list = if is_init { "initContainers" } else { "containers" };
    let container = items(&pod["spec"][list]).find(|container| container["name"] == name)?;
    let (kind, is_step) = match is_init {
        true if container["restartPolicy"] == "Always" => ("sidecar", false),
        true => ("init container", true),
        false => ("container", false),
    };
    let (ended, last) = (&state["terminated"], Some(&status["lastState"]["terminated"]).filter(|end| end.is_object()));
    let has_finished = matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
    // One that could not be started has no log.
    let log = |end: &Value, flag: &str| (end["reason"] != "StartError").then(|| format!("-c {name}{flag}"));
    let (now, log_now, is_fault) = match state["waiting"]["reason"].as_str() {
        // It waits for another container, whose trouble is told.
        Some("PodInitializing") if !is_init && last.is_none() => return None,
        Some("PodInitializing" | "ContainerCreating") => ("has not started".into(), None, false),
        Some("CrashLoopBackOff") => ("keeps stopping (CrashLoopBackOff)".into(), None, true),
        Some(_) => (format!("cannot start ({})", words(&state["waiting"])?), None, true),
        // The kubelet itself stops a sidecar at the end.
        None if ended.is_object() && has_finished && kind == "sidecar" => return None,
        None if ended["exitCode"] == 0 && (is_step || has_finished) => return None,
        None if ended.is_object() => (exit(ended, container), log(ended, ""), true),
        None if status["ready"] == true && last.is_none() => return None,
        None if status["ready"] == true => ("is ready".into(), None, false),
        None if is_step => ("is still running".into(), log(state, ""), false),
        None => ("is running, and has not passed its probes".into(), log(state, ""), true),
    };
    let mut cause = format!("The {kind} {name} {now}.");
    cause.extend(
        last.map(|last| format!(" Restarts: {}. Last time it {}.", status["restartCount"], exit(last, container))),
    );
    Some(Trouble { cause, log: log_now.or_else(|| log(last?, " --previous")), is_fault })
}

pub(super) fn troubles(pod: &Value) -> Vec<Trouble> {
    let of = |list: &str, is_init| items(&pod["status"][list]).filter_map(move |status| trouble(pod, status, is_init));
    of("initContainerStatuses", true).chain(of("containerStatuses", false)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_memory_kill_names_the_limit_and_the_log_of_that_run() {
        let killed = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}});
        let status =
            json!({"name": "app", "restartCount": 2, "ready": true, "state": {"running": {}}, "lastState": killed});
        let container = json!({"name": "app", "resources": {"limits": {"memory": "64Mi"}}});
        let found = troubles(&json!({"spec": {"containers": [container]}, "status": {"containerStatuses": [status]}}));
        assert!(
            found[0].cause.ends_with("Last time it was killed for want of memory (OOMKilled), with a limit of 64Mi.")
        );
        assert_eq!(found[0].log.as_deref(), Some("-c app --previous"));
    }

    #[test]
    fn an_end_that_came_from_outside_is_named_on_one_line() {
        let evicted = json!({"phase": "Failed", "reason": "Evicted", "message": "The node was low on\nmemory. "});
        assert_eq!(end(&json!({"status": evicted})), "It has failed. Evicted: The node was low on memory.");
        let preempted = json!({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"});
        let pod = json!({"metadata": {"deletionTimestamp": "now"}, "status": {"conditions": [preempted]}});
        assert_eq!(end(&pod), "It is being deleted. PreemptionByScheduler.");
    }
}
