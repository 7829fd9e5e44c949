//! Reads the usual review, of a pod's creation, with one pass over the pod.
//!
//! Serde gives either a value's text or its fields, and admission needs both. So the pod is decoded where it seems to
//! start, which also tells where it ends, and the rest of the review is decoded with a stand-in in its place.

use serde::Deserialize;

use super::Request;
use crate::object::MAX_PARTS;
use crate::pod::Pod;

const KEY: &str = r#""object":"#;
const STAND_IN: &str = "{}";

/// The pod that a request creates, decoded along with the request.
#[derive(Debug)]
pub struct NewPod<'a> {
    pub(super) text: &'a str,
    pub(super) pod: Pod,
}

impl<'a> Request<'a> {
    /// The request of an `AdmissionReview` that creates a pod. `rest` takes a copy of all but the pod. `None` means
    /// only that the review must be decoded in the general way, which also words every error.
    pub fn of_new_pod(review: &'a str, rest: &'a mut String) -> Option<Self> {
        #[derive(Deserialize)]
        struct Review<'a> {
            #[serde(borrow)]
            request: Request<'a>,
        }

        // The parts of a longer object must be counted before it is decoded.
        if review.len() > MAX_PARTS {
            return None;
        }
        let (head, tail) = review.split_at(review.find(KEY)? + KEY.len());
        // A guess, which spares other reviews the work.
        if !head.contains(r#""kind":"Pod""#) || head.contains(r#""operation":"UPDATE""#) || !tail.starts_with('{') {
            return None;
        }
        let mut values = serde_json::Deserializer::from_str(tail).into_iter();
        let pod = values.next()?.ok()?;
        let (text, tail) = tail.split_at_checked(values.byte_offset())?;

        *rest = [head, STAND_IN, tail].concat();
        let rest: &'a str = rest;
        let Review { mut request } = serde_json::from_str(rest).ok()?;
        // The key that was found may belong to some other map.
        let is_the_object = request.object.take()?.get().as_ptr() == rest.get(head.len()..)?.as_ptr();
        (is_the_object && request.creates_pod()).then_some(Self { new_pod: Some(NewPod { text, pod }), ..request })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::admission::{Phase, decide};
    use crate::fixtures::{now, seeded, view};

    #[derive(Deserialize)]
    struct General<'a> {
        #[serde(borrow)]
        request: Request<'a>,
    }

    /// In the API server's order.
    fn fields() -> Vec<(&'static str, Value)> {
        let metadata = json!({"name": "web", "labels": {"tier": "a"}, "annotations": {"yanetes.io/ticket": "OK-1"}});
        let container = json!({"name": "app", "env": [{"name": "A", "value": "Я \"object\":{}"}]});
        vec![
            ("uid", json!("1")),
            ("kind", json!({"group": "", "version": "v1", "kind": "Pod"})),
            ("resource", json!({"group": "", "version": "v1", "resource": "pods"})),
            ("namespace", json!("shop")),
            ("operation", json!("CREATE")),
            ("userInfo", json!({"username": "egor"})),
            ("object", json!({"metadata": metadata, "spec": {"containers": [container]}})),
            ("oldObject", Value::Null),
            ("dryRun", json!(false)),
        ]
    }

    fn review(fields: &[(&str, Value)]) -> String {
        let fields: Vec<String> = fields.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect();
        format!(r#"{{"kind":"AdmissionReview","request":{{{}}}}}"#, fields.join(","))
    }

    fn with(key: &str, value: Value) -> String {
        let mut fields = fields();
        fields.iter_mut().find(|field| field.0 == key).unwrap().1 = value;
        review(&fields)
    }

    /// Whether the review is read in one pass. If so, it must be judged as it is when read in the general way.
    fn is_read_alike(review: &str) -> bool {
        let mut rest = String::new();
        let Some(quick) = Request::of_new_pod(review, &mut rest) else { return false };
        let general = serde_json::from_str::<General<'_>>(review).unwrap().request;
        assert_eq!((json!(quick), quick.subject()), (json!(general), general.subject()));
        let on = json!({"enabled": true});
        let usual =
            json!({"hiring": on, "taxi": on, "sizing": on, "plus": on, "lavka": on, "tracker": on, "captcha": on});
        let exemption =
            json!({"name": "a", "expression": "object.metadata.labels.tier == 'a'", "services": ["hiring"]});
        for view in [usual, json!({"hiring": on, "museum": on, "exemptions": [exemption]})].map(view) {
            for phase in [Phase::Mutate, Phase::Validate] {
                let [quick, general] = [&quick, &general].map(|one| format!("{:?}", decide(phase, one, &view, now())));
                assert_eq!(quick, general);
            }
        }
        true
    }

    #[test]
    fn a_new_pod_is_read_in_one_pass() {
        assert!(is_read_alike(&review(&fields())));
        assert!(is_read_alike(&with("object", json!({}))));
        assert!(is_read_alike(&with("userInfo", json!({"username": "system:node:a", "groups": ["system:nodes"]}))));
    }

    #[test]
    fn anything_else_is_left_to_the_general_way() {
        let usual = review(&fields());
        for other in [
            with("operation", json!("DELETE")),
            with("resource", json!({"resource": "secrets"})),
            with("userInfo", json!({"object": {}})),
            with("object", json!({"spec": 1})),
            with("object", json!({"spec": {"containers": vec![json!({}); MAX_PARTS]}})),
            usual.replace("oldObject", "object"),
            usual.replace(r#""dryRun":false"#, r#""subResource":"binding""#),
            usual + "}",
        ] {
            assert!(!is_read_alike(&other), "{other:.600}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_order_of_fields_changes_no_decision(fields in Just(fields()).prop_shuffle()) {
            let place = |key| fields.iter().position(|field| field.0 == key);
            prop_assert_eq!(is_read_alike(&review(&fields)), place("kind") < place("object"));
        }

        #[test]
        fn damage_changes_no_decision(at in 0..review(&fields()).len(), byte in 0..128u8) {
            let mut damaged = review(&fields()).into_bytes();
            damaged[at] = byte;
            is_read_alike(&String::from_utf8_lossy(&damaged));
        }
    }
}
