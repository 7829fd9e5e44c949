//! Plays the candidates' kubelet, and checks every state that it finds them and the ledger in.
//!
//! Real containers for so many pods would take both cores. So each pod is given the address of a real application,
//! and is made Ready once its gates are open.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Shift;
use crate::caller::Caller;
use crate::model::{Candidate, Merit};
use crate::stage::{GATES, Stage};

/// A pod that has all its results stays for so long, in which a new leader could undo them.
const LINGER: Duration = Duration::from_secs(8);

struct Kubelet<'a> {
    stage: &'a Stage,
    api: Caller,
    hired: BTreeSet<String>,
    finished: BTreeMap<String, Instant>,
}

pub(super) fn run(shift: &mut Shift<'_>) -> Result<()> {
    let (stage, api) = (shift.stage, Caller::control_plane()?);
    let mut kubelet = Kubelet { stage, api, hired: BTreeSet::new(), finished: BTreeMap::new() };
    loop {
        let goes_on = shift.goes_on();
        // Taken before the list, so that each of these has to be in it.
        let candidates = stage.model.lock().candidates.clone();
        if candidates.is_empty() && !goes_on {
            return Ok(());
        }
        if let Ok(pods) = kubelet.api.list(&stage.core("pods?labelSelector=app%21%3Dresident")) {
            for (name, candidate) in &candidates {
                match pods.iter().find(|pod| pod["metadata"]["name"] == name.as_str()) {
                    Some(pod) => kubelet.tend(name, candidate, pod, if goes_on { LINGER } else { Duration::ZERO })?,
                    None => kubelet.forget(name),
                }
            }
            kubelet.check_ledger();
            ensure!(!shift.is_overdue(), "{} pods are stuck, such as {}", pods.len(), json!(pods.first()));
        }
        ensure!(!shift.is_overdue(), "the pods cannot be listed");
        shift.pause(500);
    }
}

fn condition<'a>(pod: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| it["type"] == kind || it["type"] == format!("yanetes.io/{kind}")).unwrap_or(&Value::Null)
}

fn is(pod: &Value, kind: &str) -> bool {
    condition(pod, kind)["status"] == "True"
}

impl Kubelet<'_> {
    /// A write that fails is made again in the next round.
    fn tend(&mut self, name: &str, candidate: &Candidate, pod: &Value, linger: Duration) -> Result<()> {
        let has_results = self.check(name, candidate, pod);
        let path = self.stage.core(&format!("pods/{name}"));
        let report = |status| self.api.patch("strategic-merge", &format!("{path}/status"), json!({"status": status}));
        if !is(pod, "ContainersReady") {
            report(self.started(candidate, pod)?);
        } else if self.hired.contains(name) && !is(pod, "Ready") {
            report(json!({"conditions": [{"type": "Ready", "status": "True"}]}));
        } else if has_results && self.finished.entry(name.into()).or_insert_with(Instant::now).elapsed() >= linger {
            self.api.delete(&path);
        }
        Ok(())
    }

    fn started(&self, candidate: &Candidate, pod: &Value) -> Result<Value> {
        let created: Timestamp = serde_json::from_value(pod["metadata"]["creationTimestamp"].clone())?;
        let state = json!({"running": {"startedAt": created + SignedDuration::from_secs(candidate.seconds_to_start)}});
        let Stage { good_address, failing_address, .. } = self.stage;
        let address = if candidate.merit == Merit::Failing { failing_address } else { good_address };
        Ok(json!({
            "phase": "Running", "podIP": address, "podIPs": [{"ip": address}],
            "conditions": [{"type": "ContainersReady", "status": "True"}],
            "containerStatuses": [{"name": "main", "ready": true, "restartCount": 0, "state": state}],
        }))
    }

    /// Returns whether the pod has every result that it is owed.
    fn check(&mut self, name: &str, candidate: &Candidate, pod: &Value) -> bool {
        let is_hired = GATES.iter().all(|gate| is(pod, gate));
        let is_rejected = condition(pod, "Hired")["reason"] == "Rejected";
        let annotation = |key: &str| &pod["metadata"]["annotations"][format!("yanetes.io/{key}")];
        let is_delivered = !annotation("delivery").is_null();
        let is_on_time = annotation("delivery") == "Delivered"
            && *annotation("delivery-time") == format!("{}s", candidate.seconds_to_start);
        let fails = |section| condition(pod, section)["reason"] == "Failed";
        let is_fairly_rejected = match candidate.merit {
            Merit::Good => false,
            Merit::Failing => fails("Algorithms"),
            Merit::Privileged => fails("Architecture"),
        };

        let mut model = self.stage.model.lock();
        for (holds, breach) in [
            (pod["spec"]["readinessGates"].as_array().is_some_and(|all| all.len() == GATES.len()), "lacks its gates"),
            (pod["spec"]["priorityClassName"] == "ya-plus", "lacks its priority"),
            (!is(pod, "Hired") || (is_hired && candidate.merit == Merit::Good), "was hired undeservedly"),
            (!is_rejected || is_fairly_rejected, "was rejected undeservedly"),
            (is_hired || !self.hired.contains(name), "is no longer hired"),
            (!is_delivered || is_on_time, "has the wrong delivery"),
        ] {
            model.require(holds, || {
                format!("{name}, {:?}, {breach}: {} {}", candidate.merit, pod["metadata"]["annotations"], pod["status"])
            });
        }
        if is_hired && self.hired.insert(name.into()) {
            model.hired.push(name.into());
        }
        is_delivered && ((is_hired && is(pod, "Ready")) || is_rejected)
    }

    fn forget(&mut self, name: &str) {
        let mut model = self.stage.model.lock();
        model.require(self.finished.contains_key(name), || format!("{name} was created, and has gone"));
        model.rejected += usize::from(!self.hired.contains(name));
        model.candidates.remove(name);
    }

    /// At any instant, no point has been taken back, and none has come from a pod that did not stay.
    fn check_ledger(&self) {
        let Ok(ledger) = self.api.get(&self.stage.ledger()).json() else { return };
        let earned = ledger["status"]["earned"].as_u64().unwrap_or(0) as usize;
        let mut model = self.stage.model.lock();
        let (least, most) = (model.credited, model.owed());
        model.require(earned >= least, || format!("a point is lost: {least} were credited, and now {earned} are"));
        model.require(earned <= most, || format!("a point is unearned: {most} are owed, and {earned} credited"));
        model.credited = earned;
    }
}
