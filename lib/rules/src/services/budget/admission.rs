//! Refuses a person's write that takes the namespace past its allowance.

use crds::policy::Service;
use serde_json::Value;

use super::{Known, Settings};
use crate::admission::context::{Context, decode};
use crate::admission::{Outcome, Refusal};
use crate::services::sizing::{Controller, Footprint, Neighbours};
use crate::text::line;

/// Amounts are stored to a thousandth.
const ROUNDING: f64 = 0.002;

pub(crate) fn refuse_growth(context: &Context<'_>, _: &Settings) -> Result<Outcome, Refusal> {
    let Known { allowance, neighbours } = context.view.fact();
    let Some(allowed) = allowance.rv.filter(|_| context.is_change()) else { return Ok(Outcome::default()) };
    let Some([before, after]) = sizes(context, neighbours)? else { return Ok(Outcome::default()) };
    let name = context.name();
    // A bare pod adds to the namespace, and anything else takes the place of what has its name.
    let is_replaced = |other: &str| other == name && !context.request.creates_pod();
    let (own, rest): (Vec<_>, Vec<_>) = neighbours.footprints().partition(|(other, _)| is_replaced(other));
    let peak = allowance.peaks.get(name).filter(|_| is_replaced(name)).map(|peak| peak.amount);
    let had = own.iter().map(|(_, own)| own.rv()).chain(peak).fold(before, f64::max);
    let total = after + rest.iter().map(|(_, other)| other.rv()).sum::<f64>();
    if after <= had + ROUNDING || total <= allowed + ROUNDING {
        return Ok(Outcome::default());
    }
    let (namespace, unit) = (&context.request.namespace, line(allowance.unit.as_deref().unwrap_or_default(), 63));
    let cause = format!(
        "to {} would have {namespace} request {total:.2} RV, and the budget of {unit} leaves it {allowed:.2}",
        context.change()
    );
    let fix = format!(
        "Make room with `ya -n {namespace} size`, or file for more with `ya budget request --unit {unit} --quarter QUARTER \
         --rv {} --reason REASON`",
        ((total - allowed) * 100.0).ceil() / 100.0
    );
    Err(Refusal::new(Service::Budget, cause, fix))
}

/// The RV of the request's subject before and after it, where that is a workload or a bare pod.
fn sizes(context: &Context<'_>, neighbours: &Neighbours) -> Result<Option<[f64; 2]>, Refusal> {
    let (request, name) = (context.request, context.name());
    if let Some(pod) = context.new_pod()? {
        // Another party's controller may be healing.
        return Ok(pod.metadata.controller().is_none().then(|| [0.0, Footprint::of_pod(pod).rv()]));
    }
    let kind = match request.target() {
        _ if request.object.is_none() => return Ok(None),
        ("apps", "deployments") => "Deployment",
        ("apps", "statefulsets") => "StatefulSet",
        ("apps", "daemonsets") => "DaemonSet",
        ("batch", "jobs") => "Job",
        _ => return Ok(None),
    };
    let size = |json| -> Result<f64, Refusal> {
        let Some(json) = json else { return Ok(0.0) };
        if request.sub_resource == "scale" {
            let replicas = decode::<Value>(Some(json))?["spec"]["replicas"].as_u64().unwrap_or(0);
            return Ok(neighbours.scaled(name, replicas).rv());
        }
        let controller = decode::<Controller>(Some(json))?;
        Ok(controller.blueprint(kind).map_or(0.0, |blueprint| neighbours.planned_as(name, &blueprint).rv()))
    };
    Ok(Some([size(request.old_object)?, size(request.object)?]))
}
