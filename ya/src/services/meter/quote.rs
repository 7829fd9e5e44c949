//! What a requested change will cost a month. Whoever reads the request works it out, so its author has no say in it.

use std::collections::BTreeSet;

use api::meter::AskPrices;
use crds::request::{FieldChange, ObjectChange};
use jiff::Timestamp;
use k8s_openapi::api::{apps, core};
use prices::{CPU, HOURS_A_MONTH, LOAD_BALANCER, MEMORY, PriceList, STORAGE, STORAGE_CLASS};
use rules::quantity::Millicores;
use serde::Serialize;
use serde_json::{Value, json};

use super::Meter;
use crate::cluster::Cluster;

/// A review does not wait longer for the meter.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);
const GIB: f64 = (1 << 30) as f64;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Quote {
    pub currency: String,
    /// Negative for a saving.
    pub monthly: f64,
    /// What the figure leaves out.
    pub left_out: BTreeSet<String>,
}

impl std::fmt::Display for Quote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { currency, monthly, left_out } = self;
        match monthly.abs() < 0.005 {
            true => write!(f, "It changes no cost"),
            false => write!(
                f,
                "It {} {:.2} {currency} a month",
                if *monthly > 0.0 { "adds" } else { "saves" },
                monthly.abs()
            ),
        }?;
        let apart = if left_out.is_empty() {
            String::new()
        } else {
            format!(", apart from {}", rules::text::some_of(left_out))
        };
        write!(f, "{}.", rules::text::line(&apart, 1000))
    }
}

/// Nothing where there is no meter, or no price list.
pub(crate) async fn of(cluster: &Cluster, changes: &[ObjectChange]) -> Option<Quote> {
    let asked = async { Meter::of(cluster).await?.ask(&AskPrices {}).await };
    let list = tokio::time::timeout(PATIENCE, asked).await.ok()?.ok()?.list?;
    let mut quote = Quote { currency: list.currency.clone(), ..Quote::default() };
    for change in changes {
        let Some((kind, name)) = change.object.split_once('/').filter(|(_, name)| rules::text::is_dns_name(name))
        else {
            continue;
        };
        let live = match kind {
            "deployments.apps" => cluster.get::<apps::v1::Deployment, Value>(name).await,
            "statefulsets.apps" => cluster.get::<apps::v1::StatefulSet, Value>(name).await,
            "daemonsets.apps" => cluster.get::<apps::v1::DaemonSet, Value>(name).await,
            "pods" => cluster.get::<core::v1::Pod, Value>(name).await,
            "persistentvolumeclaims" => cluster.get::<core::v1::PersistentVolumeClaim, Value>(name).await,
            "services" => cluster.get::<core::v1::Service, Value>(name).await,
            "jobs.batch" | "cronjobs.batch" | "horizontalpodautoscalers.autoscaling" => {
                quote.left_out.insert(format!("{}, whose pods come and go", change.object));
                continue;
            }
            // These make no pods and no volumes, and any other kind may.
            "configmaps" | "secrets" | "serviceaccounts" | "limitranges" | "resourcequotas" => continue,
            kind if kind.ends_with(".k8s.io") || kind.ends_with(".policy") || kind.ends_with(".yanetes.io") => continue,
            _ => {
                quote.left_out.insert(change.object.clone());
                continue;
            }
        };
        match live {
            Ok(live) => quote.add(&list, kind, change, live.unwrap_or_default()),
            Err(_) => drop(quote.left_out.insert(format!("{}, which you cannot read", change.object))),
        }
    }
    Some(quote)
}

/// The object with each field as it was, or as it will be. So it makes no difference whether the change has been made.
fn with(mut object: Value, fields: &[FieldChange], side: fn(&FieldChange) -> &Option<String>) -> Value {
    for field in fields {
        let mut place = Some(&mut object);
        for step in field.path.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")) {
            place = match place {
                Some(Value::Array(items)) => step.parse().ok().filter(|at| *at <= items.len()).map(|at: usize| {
                    items.resize(items.len().max(at + 1), Value::Null);
                    &mut items[at]
                }),
                Some(map @ (Value::Object(_) | Value::Null)) => Some(&mut map[step]),
                _ => None,
            };
        }
        let value = side(field).as_deref().and_then(|json| serde_json::from_str(json).ok());
        place.into_iter().for_each(|place| *place = value.clone().unwrap_or_default());
    }
    object
}

fn number(quantity: &Value) -> Option<f64> {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), str::to_owned);
    Some(text.parse::<Millicores>().ok()?.0 as f64 / 1000.0)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten().filter(|item| !item.is_null())
}

impl Quote {
    fn add(&mut self, list: &PriceList, kind: &str, change: &ObjectChange, live: Value) {
        let before = with(live.clone(), &change.fields, |field| &field.from);
        let after = if change.delete { Value::Null } else { with(live, &change.fields, |field| &field.to) };
        self.monthly += (self.hourly(list, kind, &after) - self.hourly(list, kind, &before)) * HOURS_A_MONTH;
    }

    fn price(&mut self, list: &PriceList, resource: &str, class: &str, quantity: f64) -> f64 {
        let hourly = list.hourly(resource, class, Timestamp::now());
        self.left_out.extend(hourly.is_none().then(|| format!("{resource}, which has no price")));
        hourly.unwrap_or(0.0) * quantity
    }

    fn hourly(&mut self, list: &PriceList, kind: &str, object: &Value) -> f64 {
        let spec = &object["spec"];
        match kind {
            _ if spec.is_null() => 0.0,
            "pods" => self.pod(list, spec),
            "persistentvolumeclaims" => self.claim(list, spec),
            "services" if spec["type"] == "LoadBalancer" => self.price(list, LOAD_BALANCER, "", 1.0),
            "services" => 0.0,
            _ => {
                let pods = if kind == "daemonsets.apps" {
                    &object["status"]["desiredNumberScheduled"]
                } else {
                    &spec["replicas"]
                };
                self.left_out.extend(pods.is_null().then(|| "all but one pod of a new DaemonSet".into()));
                let claims: f64 =
                    items(&spec["volumeClaimTemplates"]).map(|claim| self.claim(list, &claim["spec"])).sum();
                pods.as_f64().unwrap_or(1.0) * (self.pod(list, &spec["template"]["spec"]) + claims)
            }
        }
    }

    fn claim(&mut self, list: &PriceList, spec: &Value) -> f64 {
        let class = prices::class([(STORAGE_CLASS, spec["storageClassName"].as_str().unwrap_or_default())]);
        self.price(list, STORAGE, &class, number(&spec["resources"]["requests"]["storage"]).unwrap_or(0.0) / GIB)
    }

    /// On nodes with the labels that it selects.
    fn pod(&mut self, list: &PriceList, spec: &Value) -> f64 {
        let selector = spec["nodeSelector"].as_object().into_iter().flatten();
        let class = prices::class(selector.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?))));
        let sidecars = items(&spec["initContainers"]).filter(|container| container["restartPolicy"] == "Always");
        let mut sums = std::collections::BTreeMap::<String, f64>::new();
        let requests = |resources: &Value| {
            let mut both = json!({});
            [&resources["limits"], &resources["requests"]]
                .into_iter()
                .filter(|side| side.is_object())
                .for_each(|side| json_patch::merge(&mut both, side));
            let all = both
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(name, quantity)| Some((name.clone(), number(quantity)?)));
            all.filter(|(name, _)| [CPU, MEMORY].contains(&name.as_str()) || name.contains('/')).collect::<Vec<_>>()
        };
        for container in items(&spec["containers"]).chain(sidecars) {
            let own = requests(&container["resources"]);
            self.left_out.extend(
                (own.is_empty() && spec["resources"].is_null()).then(|| "containers that state no requests".into()),
            );
            own.into_iter().for_each(|(name, quantity)| *sums.entry(name).or_default() += quantity);
        }
        sums.extend(requests(&json!({"requests": spec["resources"]["requests"]})));
        sums.iter()
            .map(|(name, sum)| self.price(list, name, &class, if name == MEMORY { sum / GIB } else { *sum }))
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use rules::services::tracker::requests::change;

    use super::*;

    fn quoted(kind: &str, old: Value, new: Value) -> String {
        let list = "resource,price,per,currency,node label,storage class\ncpu,20,month,USD\ncpu,5,month,USD,pool=spot\n\
            memory,3,month,USD\nstorage,0.5,month,USD,,ssd\nloadbalancer,18,month,USD";
        let (list, change) =
            (PriceList::read(list.as_bytes()).unwrap(), change(("", kind), "web", old.clone(), new.clone()));
        let texts = [old, new].map(|live| {
            let mut quote = Quote { currency: "USD".into(), ..Quote::default() };
            quote.add(&list, kind, &change, live);
            quote.to_string()
        });
        assert!(change.delete || texts[0] == texts[1], "{texts:?}");
        texts[0].clone()
    }

    fn web(replicas: u64, pod: Value) -> Value {
        let mut spec = json!({"containers": [{"resources": {"requests": {"cpu": "500m"}, "limits": {"cpu": "4", "memory": "2Gi"}}}]});
        json_patch::merge(&mut spec, &pod);
        json!({"spec": {"replicas": replicas, "template": {"spec": spec}}})
    }

    #[test]
    fn a_change_is_priced_by_what_it_adds_and_takes_away() {
        let (usual, deployment) =
            (|replicas| web(replicas, json!({})), |old, new| quoted("deployments.apps", old, new));
        assert_eq!(deployment(usual(2), usual(5)), "It adds 48.00 USD a month.");
        assert_eq!(deployment(Value::Null, usual(1)), "It adds 16.00 USD a month.");
        assert_eq!(deployment(usual(2), Value::Null), "It saves 32.00 USD a month.");
        assert_eq!(
            deployment(usual(2), web(2, json!({"nodeSelector": {"pool": "spot"}}))),
            "It saves 15.00 USD a month."
        );
        assert_eq!(deployment(usual(2), web(2, json!({"hostname": "a"}))), "It changes no cost.");
        let gpu = json!({"initContainers": [{"restartPolicy": "Always", "resources": {"limits": {"cpu": 1, "nvidia.com/gpu": 1}}}]});
        assert_eq!(
            deployment(usual(1), web(1, gpu)),
            "It adds 20.00 USD a month, apart from nvidia.com/gpu, which has no price."
        );

        let claim =
            |size: &str| json!({"spec": {"storageClassName": "ssd", "resources": {"requests": {"storage": size}}}});
        assert_eq!(quoted("persistentvolumeclaims", claim("10Gi"), claim("110Gi")), "It adds 50.00 USD a month.");
        let service = |kind: &str| json!({"spec": {"type": kind}});
        assert_eq!(quoted("services", service("ClusterIP"), service("LoadBalancer")), "It adds 18.00 USD a month.");
    }
}
