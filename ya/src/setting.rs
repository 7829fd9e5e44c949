//! A policy's fields, as its CRD's schema describes them: for `--set`, and to catch a misspelt field offline.

use std::sync::LazyLock;

use crds::{Floor, NamespacePolicy};
use kube::CustomResourceExt;
use rules::text::quoted;
use serde_json::{Value, json};

use crate::manifest;

static SPEC: LazyLock<Value> = LazyLock::new(spec_of::<NamespacePolicy>);
static FLOOR: LazyLock<Value> = LazyLock::new(spec_of::<Floor>);

fn spec_of<K: CustomResourceExt>() -> Value {
    json!(K::crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take()
}

/// One `--set`, as a merge patch of the spec.
#[derive(Clone, Debug)]
pub(crate) struct Setting(pub(crate) Value);

fn field<'a>(schema: &'a Value, parent: &str, name: &str) -> Result<&'a Value, String> {
    schema["properties"].get(name).ok_or_else(|| match schema["properties"].as_object() {
        Some(fields) => {
            let known: Vec<&str> = fields.keys().map(String::as_str).collect();
            format!("{parent} has no field {}; it has {}", quoted(name), known.join(", "))
        }
        None => format!("{parent} has no fields, and is set as a whole"),
    })
}

impl std::str::FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, value) = text.split_once('=').ok_or("it takes FIELD=VALUE, such as hiring.month=10s")?;
        let names: Vec<&str> = path.strip_prefix("spec.").unwrap_or(path).split('.').collect();
        let (mut schema, mut parent) = (&*SPEC, "spec".to_owned());
        for name in &names {
            schema = field(schema, &parent, name)?;
            parent = format!("{parent}.{name}");
        }
        // The schema gives the type, so a team may be called `no` or `007`.
        let value = match schema["type"].as_str() {
            _ if value.is_empty() => Value::Null,
            None | Some("string") => value.into(),
            Some(_) => manifest::yaml::documents(value)?.pop().unwrap_or_default(),
        };
        check_fields(schema, &parent, &value)?;
        Ok(Self(names.iter().rev().fold(value, |value, name| json!({*name: value}))))
    }
}

/// Refuses a field that the API server would not know.
pub(crate) fn check_spec(spec: &Value) -> Result<(), String> {
    check_fields(&SPEC, "spec", spec)
}

/// A floor has only some of a policy's fields.
pub(crate) fn check_floor(spec: &Value) -> Result<(), String> {
    check_fields(&FLOOR, "spec", spec)
}

fn check_fields(schema: &Value, path: &str, value: &Value) -> Result<(), String> {
    match value {
        // A map, such as a selector's labels, takes any key.
        Value::Object(_) if schema["additionalProperties"].is_object() => Ok(()),
        Value::Object(fields) => fields
            .iter()
            .try_for_each(|(name, value)| check_fields(field(schema, path, name)?, &format!("{path}.{name}"), value)),
        Value::Array(items) => {
            (0..).zip(items).try_for_each(|(i, item)| check_fields(&schema["items"], &format!("{path}[{i}]"), item))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_takes_its_field_s_type() {
        for (text, patch) in [
            ("hiring.month=10s", json!({"hiring": {"month": "10s"}})),
            ("hiring.defaultTeam=no", json!({"hiring": {"defaultTeam": "no"}})),
            ("hiring.defaultTeam=", json!({"hiring": {"defaultTeam": null}})),
            ("spec.hiring.requests=3", json!({"hiring": {"requests": 3}})),
            ("taxi.base=0.5", json!({"taxi": {"base": "0.5"}})),
            ("tracker.fourEyes=true", json!({"tracker": {"fourEyes": true}})),
            (
                "exemptions=[{name: a, expression: 1 == 1}]",
                json!({"exemptions": [{"name": "a", "expression": "1 == 1"}]}),
            ),
        ] {
            assert_eq!(text.parse::<Setting>().unwrap().0, patch);
        }
    }

    #[test]
    fn an_unknown_field_is_named_beside_the_known_ones() {
        let error = |text: &str| text.parse::<Setting>().unwrap_err();
        assert_eq!(
            error("tracker.fourEye=true"),
            "spec.tracker has no field \"fourEye\"; it has approvalDuration, approverGroup, approvers, enabled, fourEyes, \
             maxApprovalDuration, requireRequest, sessions, takeDuration"
        );
        assert!(error("exemptions=[{nme: a}]").starts_with("spec.exemptions[0] has no field \"nme\""));
        assert!(error("hiring.month").contains("FIELD=VALUE"));
    }
}
