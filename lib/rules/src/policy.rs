//! A `NamespacePolicy` with its text parsed and its expressions compiled.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;

use crds::NamespacePolicySpec;
use crds::names::label;
use crds::policy::{Mode, Service};

use crate::exemption::Exemptions;
use crate::installation::Installation;
use crate::quantity::Millicores;
use crate::{captcha, hiring, lavka, plus, search, taxi, tracker};

/// The most exemptions, and the most architecture rules, that a policy may have.
pub(crate) const MAX_EXPRESSIONS: usize = 16;
/// The services that change new pods, whoever creates them.
pub(crate) const POD_SERVICES: [Service; 5] =
    [Service::Hiring, Service::Taxi, Service::Plus, Service::Lavka, Service::Sizing];

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("spec.{field}: {cause}")]
pub struct Invalid {
    pub field: String,
    pub cause: String,
}

impl Invalid {
    pub(crate) fn new(field: impl Into<String>, cause: impl Display) -> Self {
        Self { field: field.into(), cause: cause.to_string() }
    }
}

/// Names the field that an error is about.
pub(crate) trait InField<T> {
    fn in_field(self, field: &str) -> Result<T, Invalid>;
}

impl<T, E: Display> InField<T> for Result<T, E> {
    fn in_field(self, field: &str) -> Result<T, Invalid> {
        self.map_err(|cause| Invalid::new(field, cause))
    }
}

pub(crate) fn within(number: i32, range: RangeInclusive<u32>) -> Result<u32, String> {
    let fitting = u32::try_from(number).ok().filter(|number| range.contains(number));
    fitting.ok_or_else(|| format!("{number} is not between {} and {}", range.start(), range.end()))
}

/// A service that is off has no settings.
#[derive(Debug, Default)]
pub struct Policy {
    pub audit: bool,
    pub hiring: Option<hiring::Settings>,
    pub search: Option<search::Settings>,
    pub taxi: Option<taxi::Settings>,
    pub plus: Option<plus::Settings>,
    pub lavka: Option<lavka::Settings>,
    pub tracker: Option<tracker::Settings>,
    pub museum: bool,
    pub captcha: Option<captcha::Settings>,
    pub sizing: bool,
    pub(crate) exemptions: Exemptions,
}

impl Policy {
    /// Checks the settings of services that are off too, so that switching one on holds no surprise.
    pub fn compile(spec: &NamespacePolicySpec, installation: &Installation) -> Result<Self, Invalid> {
        let audit = spec.mode == Mode::Audit;
        let taxi = taxi::Settings::parse(&spec.taxi, installation)?;
        Ok(Self {
            audit,
            hiring: Some(hiring::Settings::parse(&spec.hiring, audit)?).filter(|_| spec.hiring.enabled),
            search: Some(search::Settings::parse(&spec.search)?).filter(|_| spec.search.enabled),
            plus: Some(plus::Settings::parse(&spec.plus, taxi.base, installation)?).filter(|_| spec.plus.enabled),
            taxi: Some(taxi).filter(|_| spec.taxi.enabled),
            lavka: Some(lavka::Settings::parse(&spec.lavka)?).filter(|_| spec.lavka.enabled),
            captcha: Some(captcha::Settings::parse(&spec.captcha)?).filter(|_| spec.captcha.enabled),
            tracker: Some(tracker::Settings::parse(&spec.tracker)?).filter(|_| spec.tracker.enabled),
            museum: spec.museum.enabled,
            sizing: spec.sizing.enabled,
            exemptions: Exemptions::compile(&spec.exemptions)?,
        })
    }

    /// Whether admission may have to run the owner's CEL.
    pub fn has_exemptions(&self) -> bool {
        !self.exemptions.is_empty()
    }

    pub fn is_on(&self, service: Service) -> bool {
        match service {
            Service::Hiring => self.hiring.is_some(),
            Service::Search => self.search.is_some(),
            Service::Taxi => self.taxi.is_some(),
            Service::Tracker => self.tracker.is_some(),
            Service::Museum => self.museum,
            Service::Plus => self.plus.is_some(),
            Service::Lavka => self.lavka.is_some(),
            Service::Captcha => self.captcha.is_some(),
            Service::Sizing => self.sizing,
            _ => false,
        }
    }

    /// What Plus adds to Taxi's base, in a namespace whose points have bought this much.
    pub fn bonus(&self, bought: Millicores) -> Millicores {
        self.plus.as_ref().map(|settings| bought.min(settings.cap)).unwrap_or_default()
    }

    /// The labels by which the webhooks select the namespace.
    pub fn namespace_labels(&self) -> BTreeMap<&'static str, &'static str> {
        let any = |services: &[Service]| services.iter().any(|service| self.is_on(*service));
        let flags = [
            (label::ENABLED, true),
            (label::PODS, any(&POD_SERVICES)),
            (label::WRITES, any(&[Service::Tracker, Service::Museum, Service::Captcha])),
            (label::MUSEUM, self.museum),
        ];
        let mode = (label::MODE, if self.audit { "audit" } else { "enforce" });
        flags.into_iter().filter(|(_, on)| *on).map(|(key, _)| (key, "true")).chain([mode]).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{Write, policy, view};

    fn error(spec: Value) -> String {
        Policy::compile(&serde_json::from_value(spec).unwrap(), &Installation::default()).unwrap_err().to_string()
    }

    #[test]
    fn a_bad_setting_is_named() {
        assert_eq!(error(json!({"hiring": {"month": "0s"}})), "spec.hiring.month: 0s is not between 1s and 366d");
        assert_eq!(error(json!({"hiring": {"requests": 0}})), "spec.hiring.requests: 0 is not between 1 and 1000");
        assert_eq!(error(json!({"taxi": {"floor": 5}})), "spec.taxi.floor: 5 is above the base of 4");
        assert!(error(json!({"taxi": {"base": "lots"}})).starts_with("spec.taxi.base: \"lots\" is not a quantity"));
        let broken = json!({"exemptions": [{"name": "x", "expression": "1 +"}]});
        assert!(error(broken).starts_with("spec.exemptions[0].expression: line 1, column"));
    }

    #[test]
    fn a_museum_alone_selects_no_pod_webhook() {
        let labels = policy(json!({"museum": {"enabled": true}})).namespace_labels();
        assert_eq!(
            labels.keys().copied().collect::<Vec<_>>(),
            [label::ENABLED, label::MODE, label::MUSEUM, label::WRITES]
        );
    }

    #[test]
    fn an_extreme_setting_is_named_briefly_or_can_judge_a_pod() {
        let mut usual = json!(NamespacePolicySpec::default());
        Service::ALL.iter().for_each(|service| usual[service.key()]["enabled"] = true.into());
        let texts = ["", "0", "0s", "1ms", "3660d", "-1", "9223372036854775807m", "Я\n"].map(Value::from);
        let long = ["a", "0"].map(|letter| json!(letter.repeat(5000) + "1s"));
        let numbers = [i32::MIN, 0, 1, i32::MAX].map(Value::from).into_iter().chain([json!(1e308), json!(5e-324)]);
        let values = texts.into_iter().chain(long).chain(numbers);
        let values: Vec<Value> = values.flat_map(|value| [json!([value]), json!({"a": value}), value]).collect();
        let pod = Write::create("pods", json!({"metadata": {}, "spec": {"containers": [{}]}}));
        for service in Service::ALL.iter().map(|service| service.key()) {
            let fields = usual[service].as_object().unwrap().keys();
            for (field, value) in fields.flat_map(|field| values.iter().map(move |value| (field, value))) {
                let mut spec = usual.clone();
                spec[service][field] = value.clone();
                let Ok(typed) = serde::Deserialize::deserialize(&spec) else { continue };
                match Policy::compile(&typed, &Installation::default()).map_err(|invalid| invalid.to_string()) {
                    Ok(_) => assert!(pod.mutated(&view(spec))["spec"]["readinessGates"].is_array()),
                    Err(error) => {
                        assert!(error.len() < 400 && !error.contains('\n'), "{service}.{field}: {error:.200}")
                    }
                }
            }
        }
    }
}
