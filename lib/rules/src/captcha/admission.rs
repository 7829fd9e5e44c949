//! Counts a write, or refuses it.

use crds::policy::Service;

use crate::admission::context::Context;
use crate::admission::{Effect, Operation, Outcome, Refusal};
use crate::text::line;
use crate::tracker::State;

pub(crate) fn limit_writes(context: &Context<'_>) -> Result<Outcome, Refusal> {
    let request = context.request;
    let account = &*request.user_info.username;
    let mut grants = context.view.approvals.values();
    let Some(settings) = context.policy.captcha.as_ref().filter(|_| !request.dry_run && context.is_change()) else {
        return Ok(Outcome::default());
    };
    if context.repeats_deletion() {
        return Ok(Outcome::default());
    }
    // Helm must be able to record that a limited upgrade failed, or the release stays pending and takes no other.
    if request.operation == Operation::Update && crate::tracker::helm::is_release(context) {
        return Ok(Outcome::default());
    }
    // A standing ticket is how an owner says that an account is a robot, and welcome.
    if grants.any(|grant| grant.is_assigned_to(account) && grant.state(context.now) == State::Approved) {
        return Ok(Outcome::default());
    }
    if !context.view.out_of_writes {
        return Ok(Outcome {
            effects: vec![Effect::WriteMade { per_minute: settings.per_minute }],
            ..Outcome::default()
        });
    }
    let namespace = &request.namespace;
    Err(Refusal::new(
        Service::Captcha,
        format!(
            "{} has made {} writes in {namespace} within a minute, and they look automated",
            line(account, 200),
            settings.per_minute
        ),
        format!("Wait a minute, or run `ya -n {namespace} captcha` to confirm that you are not a robot"),
    ))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use crate::admission::{Effect, Phase, View};
    use crate::fixtures::{REPLICA_SETS, Write, view};

    #[test]
    fn only_peoples_real_changes_are_limited() {
        let mut spent = View { out_of_writes: true, ..view(json!({"captcha": {"enabled": true}})) };
        let write = Write::create("configmaps", json!({}));
        assert!(write.refusal(&spent).unwrap().contains("egor has made 300 writes in shop within a minute"));

        let mut dry_run = write.clone();
        dry_run.0["dryRun"] = true.into();
        for free in [dry_run, write.clone().by(REPLICA_SETS), Write::create("leases.coordination.k8s.io", json!({}))] {
            let decision = free.decide(Phase::Validate, &spent);
            assert_eq!((decision.refusal, decision.effects), (None, vec![]));
        }
        Arc::make_mut(&mut spent.approvals).values_mut().for_each(|grant| grant.assignees.push("egor".into()));
        assert_eq!(write.refusal(&spent), None);
    }

    #[test]
    fn a_pod_deleted_at_once_counts_once() {
        let view = view(json!({"captcha": {"enabled": true}, "tracker": {"enabled": true}}));
        let effects = |grace: Option<u32>| {
            let metadata = json!({"annotations": {"yanetes.io/ticket": "OK-1"}, "deletionGracePeriodSeconds": grace});
            let decision =
                Write::new("DELETE", "pods", json!({"metadata": metadata}), json!(null)).decide(Phase::Validate, &view);
            assert_eq!(decision.refusal, None);
            decision.effects.len()
        };
        assert_eq!([None, Some(30), Some(0)].map(effects), [2, 2, 0]);
    }

    #[test]
    fn a_write_counts_only_if_it_is_admitted() {
        let effects = |spec| Write::create("configmaps", json!({})).decide(Phase::Validate, &view(spec)).effects;
        assert_eq!(effects(json!({"captcha": {"enabled": true}})), [Effect::WriteMade { per_minute: 300 }]);
        assert_eq!(effects(json!({"captcha": {"enabled": true}, "tracker": {"enabled": true}})), []);
    }
}
