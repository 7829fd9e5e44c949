//! Brings a running pod to the size that its next one would get, where that needs no restart.
//!
//! Requests move both ways. A limit is never lowered, so a resize itself can neither kill nor throttle. One that does
//! either is raised, once: a leak must still end at a limit.

use std::collections::BTreeMap;
use std::time::Duration;

use crds::names::annotation;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sizing::{Field, Figures, Given, MIB, Record, Resource, Role, Side, Sizes};

use super::origins::Origins;
use super::{Known, Newcomer, containers, preset, values, workload, written};
use crate::admission::View;
use crate::duration::{HOUR, MINUTE};
use crate::pod::{Container, Pod};

/// A request is left as it is unless it is off by this part, and by the least of `is_far`.
const LEAST_PART: f64 = 0.2;
/// A minute's mean use at this part of the limit means throttling.
const THROTTLED: f64 = 0.8;

/// A kubelet that resizes while a container is down can leave the pod's own cgroup as it was (kubernetes/kubernetes#138760).
/// So every container must have run for this long, which rules out one that dies as it starts.
pub const STEADY: Duration = Duration::from_secs(5);

/// The annotation of a pod that has been resized.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Past {
    at: Option<Timestamp>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    refused: bool,
    /// As `container/resource`.
    raised: Vec<String>,
}

#[derive(Debug)]
pub struct Resize {
    /// Whether it undoes a limit, which waits for nothing.
    pub is_relief: bool,
    /// Strategic merge patches of the `resize` subresource: forward, and back again.
    pub patch: Value,
    pub undo: Value,
    /// To be written after the patch. Without them the new values count as somebody else's.
    pub annotations: Value,
    /// The same for a resize that was taken back, so that it is not tried again at once.
    pub attempt: Value,
    pub changes: Vec<String>,
}

struct Change<'a> {
    container: &'a Container,
    role: Role,
    field: Field,
    amounts: [u64; 2],
    cause: &'static str,
}

fn is_far(resource: Resource, now: u64, wanted: u64) -> bool {
    let least = if resource == Resource::Cpu { 10 } else { 16 * MIB };
    now.abs_diff(wanted) >= least.max((now as f64 * LEAST_PART) as u64)
}

fn was_killed(pod: &Pod, name: &str) -> bool {
    let mut statuses = pod.status.container_statuses.iter().chain(&pod.status.init_container_statuses);
    statuses.any(|status| status.name == name && status.last_death().is_some_and(|(_, for_memory)| for_memory))
}

struct Case<'a> {
    view: &'a View,
    pod: &'a Pod,
    origins: Origins<'a>,
    past: Past,
}

impl<'a> Case<'a> {
    fn figures(&self, container: &str) -> Figures {
        let all = self.view.fact::<Known>().figures.get(workload(&self.pod.metadata));
        Figures {
            autoscaled: false,
            cpu_request: None,
            ..all.and_then(|all| all.get(container)).copied().unwrap_or_default()
        }
    }

    /// The value, if sizing set it and the container can take another without a restart.
    fn movable(&self, container: &Container, field: Field) -> Option<u64> {
        let restarts = container
            .resize_policy
            .iter()
            .any(|one| one.resource_name == field.0.key() && one.restart_policy != "NotRequired");
        written(container.resources.as_ref(), field)
            .filter(|value| !restarts && self.origins.is_ours(&container.name, field, *value))?;
        values(container)[field.0][field.1]
    }

    /// The limit, if it is one of ours that does harm and has not been raised yet.
    fn harmful(&self, container: &Container, resource: Resource) -> Option<u64> {
        let limit = self.movable(container, Field(resource, Side::Limit))?;
        let harms = match resource {
            Resource::Cpu => self.figures(&container.name).peak_cpu as f64 >= THROTTLED * limit as f64,
            Resource::Memory => was_killed(self.pod, &container.name),
        };
        (harms && !self.past.raised.contains(&format!("{}/{}", container.name, resource.key()))).then_some(limit)
    }

    /// With the limits held where they are, but for the harmful ones.
    fn sizes(&self, now: Timestamp) -> Option<Vec<Sizes>> {
        let settings = &self.view.installation.sizing;
        let newcomer = Newcomer::new(self.view, workload(&self.pod.metadata), self.pod, now, |container| {
            let (mut manual, mut figures): (Given, _) = (self.origins.manual(container), self.figures(&container.name));
            for resource in Resource::ALL.into_iter().filter(|resource| self.harmful(container, *resource).is_none()) {
                manual[resource].limit = values(container)[resource].limit;
            }
            let twice = self
                .harmful(container, Resource::Memory)
                .map(|limit| (2.0 * limit as f64 / settings.kill_ratio) as u64);
            figures.killed_at = figures.killed_at.max(twice);
            sizing::Container { manual, figures, ..sizing::Container::default() }
        });
        newcomer.size(&preset(&self.pod.metadata, settings)?).ok()
    }

    fn changes(&self, now: Timestamp) -> Option<Vec<Change<'a>>> {
        let (mut reliefs, mut requests) = (Vec::new(), Vec::new());
        for ((container, role), sizes) in
            containers(self.pod).zip(self.sizes(now)?).filter(|((_, role), _)| *role != Role::Init)
        {
            for resource in Resource::ALL {
                let (steps, figures) = (&sizes.steps[resource], &sizes.container.figures);
                let Some(fitted) = steps.fitted else { continue };
                let change = |side, now, cause| Change {
                    container,
                    role,
                    field: Field(resource, side),
                    amounts: [now, fitted[side]],
                    cause,
                };
                let harm = if resource == Resource::Cpu { ", since it is throttled" } else { ", since it was killed" };
                let limit = self
                    .harmful(container, resource)
                    .filter(|limit| (limit + 1..sizing::UNLIMITED).contains(&fitted.limit));
                reliefs.extend(limit.map(|limit| change(Side::Limit, limit, harm)));

                // A preset is a guess, and a quota's share may be less than the container uses.
                let is_founded =
                    figures.typical.is_some() && fitted.request >= steps.manual.request.min(steps.usage.request);
                let is_watched = resource == Resource::Cpu && figures.autoscaled;
                let is_within = values(container)[resource].limit.is_none_or(|limit| fitted.request < limit);
                let request = self.movable(container, Field(resource, Side::Request));
                let request = request
                    .filter(|now| is_founded && is_within && !is_watched && is_far(resource, *now, fitted.request));
                requests.extend(request.map(|request| change(Side::Request, request, "")));
            }
        }
        let is_rested = self.past.at.is_none_or(|at| at + HOUR <= now);
        reliefs.retain(|_| !self.past.refused || self.past.at.is_none_or(|at| at + 10 * MINUTE <= now));
        Some(if reliefs.is_empty() && is_rested { requests } else { reliefs }).filter(|changes| !changes.is_empty())
    }
}

/// `side` is 0 for the values that the pod has, and 1 for the new ones.
fn patch(changes: &[Change<'_>], side: usize) -> Value {
    let mut lists = BTreeMap::<&str, BTreeMap<&str, Value>>::new();
    for Change { container, role, field: Field(resource, of), amounts, .. } in changes {
        let list = lists.entry(if *role == Role::Sidecar { "initContainers" } else { "containers" }).or_default();
        let entry = list.entry(&container.name).or_insert_with(|| json!({"name": container.name}));
        entry["resources"][of.key()][resource.key()] = resource.quantity(amounts[side]).into();
    }
    let spec: BTreeMap<_, Vec<Value>> =
        lists.into_iter().map(|(name, list)| (name, list.into_values().collect())).collect();
    json!({"spec": spec})
}

pub fn resize(view: &View, pod: &Pod, now: Timestamp) -> Option<Resize> {
    let known = view.fact::<Known>();
    let has_its_own = pod.spec.resources.as_ref().is_some_and(|own| own.requests.is_some() || own.limits.is_some());
    let statuses = || pod.status.container_statuses.iter().chain(&pod.status.init_container_statuses);
    let is_steady = pod.lasting_containers().all(|container| {
        statuses().any(|status| {
            status.name == container.name && status.running_since().is_some_and(|since| since + STEADY <= now)
        })
    });
    let record =
        pod.metadata.annotation(annotation::SIZING).filter(|_| pod.is_active() && is_steady && !has_its_own)?;
    let past = pod.metadata.annotation(annotation::RESIZED).and_then(|json| serde_json::from_str(json).ok());
    let case =
        Case { view, pod, origins: Origins::of(pod, &known.limits, &known.neighbours), past: past.unwrap_or_default() };
    let changes = case.changes(now)?;

    let (mut records, mut past): (BTreeMap<String, Record>, _) =
        (case.origins.records, Past { at: Some(now), refused: true, ..case.past });
    let attempt = json!({annotation::RESIZED: json!(past).to_string(), annotation::SIZING: record});
    past.refused = false;
    let mut words = Vec::new();
    for Change { container, field: field @ Field(resource, side), amounts, cause, .. } in &changes {
        let [from, to] = amounts.map(|amount| resource.quantity(amount));
        words.push(format!("{field} of {} from {from} to {to}{cause}", container.name));
        records.get_mut(&container.name)?.values.get_mut(&field.to_string())?.result = to;
        past.raised.extend((*side == Side::Limit).then(|| format!("{}/{}", container.name, resource.key())));
    }
    let annotations =
        json!({annotation::RESIZED: json!(past).to_string(), annotation::SIZING: json!(records).to_string()});
    let is_relief = changes[0].field.1 == Side::Limit;
    Some(Resize {
        is_relief,
        patch: patch(&changes, 1),
        undo: patch(&changes, 0),
        annotations,
        attempt,
        changes: words,
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use sizing::Both;

    use super::super::tests::{admit, pod};
    use super::*;
    use crate::fixtures::{self, now, view};

    /// Sized with the preset: 100m to 1, and 64Mi to 256Mi.
    fn running(resources: Value) -> Value {
        let mut pod = admit(&pod(resources), &view(json!({"sizing": {"enabled": true}})));
        pod["status"] =
            json!({"containerStatuses": [{"name": "main", "state": {"running": {"startedAt": now() - MINUTE}}}]});
        pod
    }

    fn using(cpu: u64, mib: u64) -> Figures {
        Figures { typical: Some(Both { cpu, memory: mib * MIB }), ..Figures::default() }
    }

    fn plan(pod: &Value, figures: Figures, hours: u32) -> Option<Resize> {
        let mut view = view(json!({"sizing": {"enabled": true}}));
        view.fact_mut::<Known>().figures = Arc::new([("web".into(), [("main".into(), figures)].into())].into());
        resize(&view, &fixtures::pod(pod.clone()), now() + HOUR * hours)
    }

    fn changes(pod: &Value, figures: Figures) -> Vec<String> {
        plan(pod, figures, 0).map(|resize| resize.changes).unwrap_or_default()
    }

    fn carry_out(pod: &mut Value, resize: &Resize) {
        json_patch::merge(&mut pod["spec"]["containers"][0], &resize.patch["spec"]["containers"][0]);
        json_patch::merge(&mut pod["metadata"]["annotations"], &resize.annotations);
    }

    #[test]
    fn requests_follow_use_within_the_limits_and_at_most_hourly() {
        let mut web = running(json!({}));
        assert_eq!([changes(&web, Figures::default()), changes(&web, using(55, 30))], [[""; 0]; 2]);
        let resize = plan(&web, using(10, 60), 0).unwrap();
        assert_eq!(
            resize.changes,
            ["requests.cpu of main from 100m to 20m", "requests.memory of main from 64Mi to 120Mi"]
        );
        assert_eq!(
            resize.undo["spec"]["containers"][0]["resources"],
            json!({"requests": {"cpu": "100m", "memory": "64Mi"}})
        );
        carry_out(&mut web, &resize);
        assert!(plan(&web, using(10, 60), 1).is_none() && plan(&web, using(200, 60), 0).is_none());
        assert_eq!(plan(&web, using(200, 600), 1).unwrap().changes, ["requests.cpu of main from 20m to 400m"]);
    }

    #[test]
    fn what_another_has_set_or_would_restart_stays() {
        let memory = ["requests.memory of main from 64Mi to 120Mi"];
        assert_eq!(changes(&running(json!({"requests": {"cpu": "1"}})), using(10, 60)), memory);
        for (key, value) in [
            ("resizePolicy", json!([{"resourceName": "cpu", "restartPolicy": "RestartContainer"}])),
            ("resources", json!({"requests": {"cpu": "300m"}})),
        ] {
            let mut web = running(json!({}));
            json_patch::merge(&mut web["spec"]["containers"][0], &json!({key: value}));
            assert_eq!(changes(&web, using(10, 60)), memory);
        }
    }

    #[test]
    fn a_limit_that_kills_or_throttles_is_raised_at_once_and_only_once() {
        let mut web = running(json!({}));
        let killed = json!({"terminated": {"finishedAt": now(), "reason": "OOMKilled"}});
        web["status"]["containerStatuses"][0]["lastState"] = killed;
        let resize = plan(&web, Figures::default(), 0).unwrap();
        let (mut down, mut refused) = (web.clone(), web.clone());
        down["status"]["containerStatuses"][0]["state"] = json!({"waiting": {}});
        json_patch::merge(&mut refused["metadata"]["annotations"], &resize.attempt);
        assert_eq!(
            [(&down, 1), (&refused, 0), (&refused, 1)]
                .map(|(pod, hours)| plan(pod, Figures::default(), hours).is_some()),
            [false, false, true]
        );
        assert_eq!(
            (resize.is_relief, &resize.changes[..]),
            (true, &["limits.memory of main from 256Mi to 512Mi, since it was killed".into()][..])
        );
        carry_out(&mut web, &resize);
        assert!(plan(&web, Figures::default(), 9).is_none());
        let throttled = Figures { peak_cpu: 990, ..Figures::default() };
        assert_eq!(changes(&web, throttled), ["limits.cpu of main from 1 to 1980m, since it is throttled"]);

        let mut own = running(json!({"limits": {"cpu": "1", "memory": "256Mi"}}));
        own["status"] = web["status"].clone();
        assert_eq!(changes(&own, throttled), [""; 0]);
    }
}
