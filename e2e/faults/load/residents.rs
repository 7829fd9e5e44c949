//! Adds pods that have long been Ready and that stay. They earn the points that the owner spends.

use anyhow::Result;
use serde_json::json;
use yanetes_e2e::objects::{annotated, long_ready, parked_pod};

use super::Shift;
use crate::caller::Caller;
use crate::model::Stream;
use crate::stage::TICKET;

/// Up to so many points come from any pods that are Ready for some seconds, so the candidates could earn them.
const PROMPT_POINTS: usize = 5;

pub(super) fn add(shift: &mut Shift<'_>) -> Result<()> {
    let (stage, editor, kubelet) = (shift.stage, Caller::editor()?, Caller::control_plane()?);
    while shift.goes_on() {
        let name = stage.model.lock().name("resident");
        let mut pod = annotated(parked_pod(&name, "1m"), "ticket", TICKET);
        pod["metadata"]["labels"]["app"] = "resident".into();
        // So that it does not count as pending, which would make Taxi surge.
        pod["spec"]["schedulingGates"] = json!([{"name": "example.test/never"}]);
        shift.insist(Stream::Residents, || super::candidates::post(stage, &editor, &pod))?;
        stage.model.lock().residents += 1;
        let status = stage.core(&format!("pods/{name}/status"));
        shift.insist(Stream::Residents, || {
            kubelet.patch("strategic-merge", &status, long_ready()).ok().map_err(|error| error.to_string())
        })?;
        if stage.model.lock().residents >= PROMPT_POINTS {
            shift.pause(2000);
        }
    }
    Ok(())
}
