//! Admission of a `NamespacePolicy`.

use crds::NamespacePolicySpec;
use crds::names::label;
use crds::policy::Mode;
use serde::Deserialize;

use super::context::decode;
use super::{Outcome, Refusal, Refuser, Request, View};
use crate::declaration::Declaration;
use crate::exemption;
use crate::floor::Terms;
use crate::installation::Installation;
use crate::policy::{Invalid, MAX_EXPRESSIONS, Policy};
use crate::vetting::Faults;

#[derive(Deserialize)]
struct Written {
    #[serde(default)]
    spec: NamespacePolicySpec,
}

pub(crate) fn compile(services: &[Declaration], terms: &Terms, installation: &Installation) -> Result<Policy, Invalid> {
    let (mut policy, mut spec) = (Policy::without_services(terms)?, terms.spec.clone());
    for declared in services {
        spec.mode = if policy.audits(declared.service) { Mode::Audit } else { Mode::Enforce };
        let mut labels = declared.labels().collect();
        let settings = (declared.parse)(&spec, installation, &mut labels)?;
        if spec.is_on(declared.service) {
            policy.switch_on(declared.service, settings, labels);
        }
    }
    Ok(policy)
}

/// The first fault that the stored policy does not have already.
pub(crate) fn vet(
    services: &[Declaration],
    spec: &NamespacePolicySpec,
    stored: Option<&NamespacePolicySpec>,
    installation: &Installation,
) -> Result<(), Invalid> {
    let faults = |spec: &NamespacePolicySpec| {
        let mut faults = Faults::default();
        faults.at_most("exemptions", spec.exemptions.len(), MAX_EXPRESSIONS);
        for (index, exemption) in spec.exemptions.iter().enumerate() {
            faults.check_condition(&format!("exemptions[{index}].expression"), &exemption.expression);
        }
        services.iter().for_each(|declared| (declared.vet)(spec, installation, &mut faults));
        faults
    };
    faults(spec).first_beside(&stored.map(faults).unwrap_or_default())
}

pub(crate) fn validate(services: &[Declaration], request: &Request<'_>, view: &View) -> Result<Outcome, Refusal> {
    let (namespace, installation) = (&request.namespace, &*view.installation);
    let refuse = |cause: String, fix: String| Refusal { by: Refuser::Policy, cause, fix };
    if request.object.is_none() {
        // What a service keeps would go with it, until the operator had made it again.
        let policy = view.valid_policy().filter(|_| !view.terminating);
        let mut keepers = services.iter().filter(|declared| !declared.keeps.is_empty());
        let floor = keepers.find_map(|Declaration { service, .. }| {
            policy.filter(|policy| !policy.audits(*service))?.sources.get(&format!("{}.mode", service.key()))
        });
        return floor.map_or(Ok(Outcome::default()), |floor| {
            let fix = format!("Empty it instead, with `ya -n {namespace} disable`");
            Err(refuse(format!("the floor {floor} keeps a quota in {namespace}, so its policy stays"), fix))
        });
    }
    let Written { spec } = decode(request.object)?;
    let old = decode::<Written>(request.old_object).ok().map(|old| old.spec);
    // The platform team may tighten the chart under a stored policy. Its owner can still wind it down.
    if old.as_ref() == Some(&spec) {
        return Ok(Outcome::default());
    }
    if !installation.is_eligible(namespace) && (old.is_none() || !spec.services().is_empty()) {
        return Err(refuse(
            format!("the namespace {namespace} may not be enabled"),
            "The platform team chooses with `helm upgrade --set eligibleNamespaces={…}`; kube-system, the \
             operator's own namespace and the reserved ones never can be"
                .into(),
        ));
    }
    let checked = compile(services, &Terms::raised(services, &spec, &[]), installation)
        .and_then(|_| vet(services, &spec, old.as_ref(), installation));
    if let Err(invalid) = checked {
        let usual = || format!("Correct the field, or run `ya -n {namespace} enable --set {}=VALUE`", invalid.list());
        return Err(refuse(invalid.to_string(), invalid.fix.map_or_else(usual, Into::into)));
    }
    let of_pods = services.iter().filter(|declared| declared.labels().any(|label| label == label::PODS));
    let of_pods: Vec<_> = of_pods.map(|declared| declared.service).collect();
    Ok(Outcome { warnings: exemption::warnings(&spec.exemptions, namespace, &of_pods), ..Outcome::default() })
}
