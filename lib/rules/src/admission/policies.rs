//! Admission of a `NamespacePolicy`.

use crds::NamespacePolicySpec;
use crds::policy::Engine;
use serde::Deserialize;

use super::context::decode;
use super::{Outcome, Refusal, Refuser, Request};
use crate::installation::Installation;
use crate::policy::Policy;
use crate::{exemption, taxi};

#[derive(Deserialize)]
struct Written {
    #[serde(default)]
    spec: NamespacePolicySpec,
}

pub(super) fn validate(request: &Request<'_>, installation: &Installation) -> Result<Outcome, Refusal> {
    let namespace = &request.namespace;
    let refuse = |cause: String, fix: String| Refusal { by: Refuser::Policy, cause, fix };
    let Written { spec } = decode(request.object)?;
    let old = decode::<Written>(request.old_object).ok().map(|old| old.spec);
    // The platform team may tighten the chart under a stored policy. Its owner can still wind it down.
    if old.as_ref() == Some(&spec) {
        return Ok(Outcome::default());
    }
    if !installation.is_eligible(namespace) && (old.is_none() || !spec.services().is_empty()) {
        return Err(refuse(
            format!("the namespace {namespace} may not be enabled"),
            "The platform team chooses with `helm upgrade --set eligibleNamespaces={…}`; kube-system and the \
             operator's own namespace never can be"
                .into(),
        ));
    }
    let uses_tank = |spec: &NamespacePolicySpec| spec.hiring.enabled && spec.hiring.engine == Engine::Tank;
    if uses_tank(&spec) && installation.tank_image.is_none() && !old.as_ref().is_some_and(uses_tank) {
        return Err(refuse(
            "spec.hiring.engine: this installation has no Tank".into(),
            "The platform team adds it with `helm upgrade --set hiring.tank.image=IMAGE`".into(),
        ));
    }
    let base_is_new = old.is_none_or(|old| !old.taxi.enabled || old.taxi.base != spec.taxi.base);
    let policy = Policy::compile(&spec, installation).and_then(|policy| match base_is_new && spec.taxi.enabled {
        true => taxi::check_cap(&spec.taxi, installation).map(|()| policy),
        false => Ok(policy),
    });
    if let Err(invalid) = policy {
        let field = invalid.field.split('[').next().unwrap_or_default();
        return Err(refuse(
            invalid.to_string(),
            format!("Correct the field, or run `ya -n {namespace} enable --set {field}=VALUE`"),
        ));
    }
    let warnings = exemption::warnings(&spec.exemptions, namespace);
    Ok(Outcome { warnings, ..Outcome::default() })
}
