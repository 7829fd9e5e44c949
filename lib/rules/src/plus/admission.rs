//! What Plus does to pods.

use crds::names::{PLUS_EARNED, class};
use crds::policy::Service;

use crate::admission::context::{Context, decode};
use crate::admission::{Outcome, Refusal};
use crate::pod::Pod;
use crate::taxi;

/// With Taxi on, its own step does this together with the tariff.
pub(crate) fn set_priority(context: &Context<'_>) -> Result<Outcome, Refusal> {
    let mut outcome = Outcome::default();
    if let (Some(pod), None) = (context.new_pod()?, &context.policy.taxi) {
        taxi::admission::set_class(context, pod, class::ECONOMY, &mut outcome);
    }
    Ok(outcome)
}

pub(crate) fn guard_mark(context: &Context<'_>) -> Result<Outcome, Refusal> {
    let request = context.request;
    let is_marked = |json| decode::<Pod>(json).map(|pod| pod.condition(PLUS_EARNED).is_some());
    if !context.could_forge_results()
        || request.sub_resource != "status"
        || is_marked(request.old_object)? == is_marked(request.object)?
    {
        return Ok(Outcome::default());
    }
    Err(Refusal::new(
        Service::Plus,
        format!("only the operator records whether {} has earned its point", context.name()),
        format!("Run `ya -n {} plus balance` to see the points", request.namespace),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::fixtures::{Write, view};

    #[test]
    fn plus_outranks_a_tariff_and_keeps_its_nodes() {
        let class = |taxi: bool, pod: Value| {
            let view = view(json!({"plus": {"enabled": true}, "taxi": {"enabled": taxi}}));
            let spec = Write::create("pods", pod).mutated(&view)["spec"].take();
            json!([spec["priorityClassName"], spec["priority"], spec["nodeSelector"].is_object()])
        };
        let comfort = json!({"metadata": {"annotations": {"yanetes.io/tariff": "comfort-plus"}}, "spec": {}});
        assert_eq!(class(true, comfort), json!(["ya-plus", 3000, true]));
        assert_eq!(class(false, json!({"spec": {}})), json!(["ya-plus", 3000, false]));
        assert_eq!(class(true, json!({"spec": {"priorityClassName": "own", "priority": 7}})), json!(["own", 7, false]));
    }

    #[test]
    fn the_mark_cannot_be_removed() {
        let marked = json!({"status": {"conditions": [{"type": "yanetes.io/PlusEarned", "status": "True"}]}});
        let view = view(json!({"plus": {"enabled": true}}));
        assert_eq!(Write::new("UPDATE", "pods/status", marked.clone(), marked.clone()).refusal(&view), None);
        assert!(
            Write::new("UPDATE", "pods/status", marked, json!({})).refusal(&view).unwrap().starts_with("Plus: only")
        );
    }
}
