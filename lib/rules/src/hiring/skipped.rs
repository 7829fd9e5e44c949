//! Tells a pod that admission never saw from one that it left without gates on purpose.

use std::time::Duration;

use crds::names::annotation;
use jiff::Timestamp;

use super::Section;
use crate::duration::MINUTE;
use crate::pod::Pod;

/// Between our clock at admission and the API server's at creation.
const SKEW: Duration = MINUTE.saturating_mul(5);

pub(super) fn is_of_job(pod: &Pod) -> bool {
    pod.metadata.controller().is_some_and(|owner| owner.kind == "Job" && owner.api_version == "batch/v1")
}

/// A waiver holds its own time, so one that was written into a template beforehand is worth nothing.
pub(super) fn is_waived(pod: &Pod, at: Timestamp, within: Duration) -> bool {
    let waived = pod.metadata.annotation(annotation::INTERVIEW_WAIVED).and_then(|time| time.parse::<Timestamp>().ok());
    waived.is_some_and(|waived| waived.duration_until(at).unsigned_abs() <= within)
}

pub(super) fn is_gated(pod: &Pod) -> bool {
    let mut gates = pod.spec.readiness_gates.iter().flatten();
    gates.any(|gate| Section::ALL.iter().any(|section| section.gate() == gate.condition_type))
}

/// Whether the pod is being interviewed, or has been.
pub(super) fn is_on_file(pod: &Pod) -> bool {
    is_gated(pod) || pod.condition(Section::Hired.gate()).is_some()
}

/// When the pod was made, if Hiring would have gated it and knows nothing of it.
pub fn unseen_since(pod: &Pod) -> Option<Timestamp> {
    let is_mirror = pod.metadata.controller().is_some_and(|owner| owner.kind == "Node");
    let needs_none = is_mirror || is_of_job(pod) || crate::lavka::is_shelf(pod);
    let created = pod.metadata.creation_timestamp?;
    (pod.is_active() && !needs_none && !is_on_file(pod) && !is_waived(pod, created, SKEW)).then_some(created)
}
