//! What the releases stored must open whole. `stored` has objects that the fault `release` read from a real cluster.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use yanetes_crds::{Approval, Budget, NamespacePolicy, Passport, PlusLedger, Release, product};

fn objects() -> Vec<Value> {
    serde_json::from_str(include_str!("stored/0f3ba03.json")).expect("the fixtures are JSON")
}

/// The path of each value in `before` that `after` lacks or has changed.
fn lost(path: &str, before: &Value, after: &Value) -> Vec<String> {
    match before {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| lost(&format!("{path}.{key}"), field, &after[key])).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(place, item)| lost(&format!("{path}[]"), item, &after[place])).collect()
        }
        // Kubernetes' `Time` holds whole seconds, and an incident's end was stored with their fraction.
        Value::String(time) if time.split_once('.').is_some_and(|(whole, _)| *after == format!("{whole}Z")) => vec![],
        _ => Vec::from_iter((before != after).then(|| path.into())),
    }
}

/// The path of each value that the API server would prune, or refuse for its type or for being absent.
fn unfit(path: &str, value: &Value, schema: &Value) -> Vec<String> {
    let is_choice = schema["enum"].as_array().is_none_or(|choices| choices.contains(value));
    match (value, schema["type"].as_str().unwrap_or_default()) {
        (Value::Object(fields), "object") => {
            let of = |key: &str| schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let absent = required.filter(|key| !fields.contains_key(*key) && of(key)["default"].is_null());
            let present = fields.iter().flat_map(|(key, field)| unfit(&format!("{path}.{key}"), field, of(key)));
            absent.map(|key| format!("{path}.{key}")).chain(present).collect()
        }
        (Value::Array(items), "array") => {
            items.iter().flat_map(|item| unfit(&format!("{path}[]"), item, &schema["items"])).collect()
        }
        (Value::String(_), "string") | (Value::Bool(_), "boolean") | (Value::Number(_), "number") if is_choice => {
            vec![]
        }
        (Value::Number(number), "integer") if number.is_i64() => vec![],
        (Value::String(_) | Value::Number(_), "") if schema["x-kubernetes-int-or-string"] == true => vec![],
        (Value::Null, _) if schema["nullable"] == true => vec![],
        _ => vec![path.into()],
    }
}

#[test]
fn the_types_keep_every_field() {
    fn through<T: Serialize + DeserializeOwned>(object: &Value) -> Value {
        let typed: T = serde_json::from_value(object.clone()).unwrap_or_else(|error| panic!("{error}: {object}"));
        serde_json::to_value(typed).expect("a resource is JSON")
    }
    let mut kinds = std::collections::BTreeSet::new();
    for object in objects() {
        let kind = object["kind"].as_str().unwrap().to_owned();
        let after = match kind.as_str() {
            "Approval" => through::<Approval>(&object),
            "Budget" => through::<Budget>(&object),
            "NamespacePolicy" => through::<NamespacePolicy>(&object),
            "Passport" => through::<Passport>(&object),
            "PlusLedger" => through::<PlusLedger>(&object),
            "Product" => through::<product::v1::Product>(&object),
            "Release" => through::<Release>(&object),
            other => panic!("{other} has no type"),
        };
        assert_eq!(lost(&kind, &object, &after), [""; 0]);
        kinds.insert(kind);
    }
    assert_eq!(kinds.len(), 7, "the release had seven kinds");
}

#[test]
fn the_schemas_keep_every_field() {
    let definitions = serde_json::to_value(yanetes_crds::definitions().unwrap()).unwrap();
    for mut object in objects() {
        let kind = object["kind"].as_str().unwrap().to_owned();
        let crd = definitions.as_array().unwrap().iter().find(|crd| crd["spec"]["names"]["kind"] == kind).unwrap();
        let is_its =
            |version: &&Value| object["apiVersion"] == format!("yanetes.io/{}", version["name"].as_str().unwrap());
        let version = crd["spec"]["versions"].as_array().unwrap().iter().find(is_its).unwrap();
        object.as_object_mut().unwrap().retain(|key, _| !["apiVersion", "kind", "metadata"].contains(&key.as_str()));
        assert_eq!(unfit(&kind, &object, &version["schema"]["openAPIV3Schema"]), [""; 0]);
    }
}
