//! Calls `superapp`'s API through the API server's service proxy.

use std::time::Duration;

use api::{ABOUT, About, Call, PASSPORT_HEADER, Write};
use crds::names::{API_SERVICE, OPERATOR, PRODUCTS_CRD};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::authorization::v1::{ResourceRule, SelfSubjectRulesReview};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::cluster::Cluster;
use crate::json::items;
use crate::passport::{self, Wallet};
use crate::{Error, Result};

const ATTEMPTS: u32 = 8;
/// How the proxy says that the call reached no replica, so that sending it again is safe.
const NOT_DELIVERED: [&str; 2] = ["no endpoints available for service", "error trying to reach service: dial "];
/// How it says any other failure of the connection, such as a replica that died with the call in hand.
const BROKEN: &str = "error trying to reach service: ";

pub(crate) struct Superapp {
    cluster: Cluster,
    proxy: String,
    /// Locked while it is renewed, so that calls at the same time share one passport.
    secret: Mutex<Option<String>>,
}

/// The namespace that the operator runs in.
pub(crate) async fn home(cluster: &Cluster) -> Result<String> {
    let crd = match cluster.get::<CustomResourceDefinition, Value>(PRODUCTS_CRD).await {
        // The chart lets everyone read it. But an API server that is starting forbids everything, its list of APIs too.
        Err(error) if error.is(403) => cluster.client.list_core_api_versions().await.map(|_| None)?,
        result => result?,
    };
    crd.as_ref().and_then(home_in).map(str::to_owned).ok_or(Error::NotInstalled)
}

/// The same, from the products' CRD.
pub(crate) fn home_in(crd: &Value) -> Option<&str> {
    crd.pointer("/spec/conversion/webhook/clientConfig/service/namespace")?.as_str()
}

/// The operator's Deployment, if it is there. It is null to a user who may not read it.
pub(crate) async fn deployment(cluster: &Cluster, home: &str) -> Result<Option<Value>> {
    match (Cluster { namespace: home.into(), ..cluster.clone() }).get::<Deployment, Value>(OPERATOR).await {
        Err(error) if error.is(403) => Ok(Some(Value::Null)),
        found => found,
    }
}

pub(crate) fn container(deployment: &Value) -> &Value {
    let mut all = items(&deployment["spec"]["template"]["spec"]["containers"]);
    all.find(|container| container["name"] == OPERATOR).unwrap_or(&Value::Null)
}

/// What the chart has told the operator with this flag.
pub(crate) fn told<'a>(deployment: &'a Value, flag: &'a str) -> impl Iterator<Item = &'a str> {
    items(&container(deployment)["args"]).filter_map(move |one| one.as_str()?.strip_prefix(flag)?.strip_prefix('='))
}

fn proxy(home: &str) -> String {
    format!("/api/v1/namespaces/{home}/services/https:{API_SERVICE}:api/proxy")
}

/// Whether a replica is there, or might be for all that our rights show. It asks for a passport, which will do.
pub(crate) async fn answers(cluster: &Cluster) -> bool {
    let Ok(home) = home(cluster).await else { return true };
    answers_at(cluster, &home).await
}

pub(crate) async fn answers_at(cluster: &Cluster, home: &str) -> bool {
    let Ok(request) = http::Request::get(format!("{}{ABOUT}", proxy(home))).body(Vec::new().into()) else {
        return true;
    };
    let answer = tokio::time::timeout(Duration::from_secs(5), cluster.client.send(request)).await;
    answer.is_ok_and(|answer| answer.is_ok_and(|response| !response.status().is_server_error()))
}

/// A write that we may make in the namespace. Where the cluster cannot list our rights, it is a guess.
pub(crate) async fn some_write(cluster: &Cluster) -> Result<Write> {
    let review = cluster.create::<SelfSubjectRulesReview>(json!({"spec": {"namespace": cluster.namespace}})).await?;
    let rules = Vec::<ResourceRule>::deserialize(&review["status"]["resourceRules"]).unwrap_or_default();
    // The API server gives the rules in any order. Kubernetes' own kinds go first, since they are surely served.
    let mut writes: Vec<Write> = rules.iter().flat_map(writes_under).collect();
    writes.sort_by_cached_key(|write| (write.group.contains('.'), write.group.clone(), write.resource.clone()));
    writes.dedup_by(|one, other| (&one.group, &one.resource) == (&other.group, &other.resource));
    for write in writes {
        if listing::is_namespaced(&cluster.client, &write.group, &write.resource).await.unwrap_or(false) {
            return Ok(write);
        }
    }
    Ok(Write::default())
}

fn writes_under(rule: &ResourceRule) -> Vec<Write> {
    let usual = Write::default();
    let or_usual = |given: &String, usual: &String| if given == "*" { usual.clone() } else { given.clone() };
    let (groups, resources) = (rule.api_groups.iter().flatten(), rule.resources.iter().flatten());
    let kinds = groups.flat_map(|group| resources.clone().map(move |resource| (group, resource)));
    let writes = kinds.flat_map(|(group, resource)| {
        rule.verbs.iter().map(|verb| Write {
            verb: or_usual(verb, &usual.verb),
            group: or_usual(group, &usual.group),
            resource: or_usual(resource, &usual.resource),
            name: rule.resource_names.iter().flatten().next().cloned(),
        })
    });
    writes.filter(Write::is_write).collect()
}

impl Superapp {
    pub(crate) async fn find(cluster: &Cluster) -> Result<Self> {
        let (home, wallet) = tokio::try_join!(home(cluster), Wallet::open(cluster))?;
        Ok(Self { cluster: cluster.clone(), proxy: proxy(&home), secret: Mutex::new(wallet.kept()) })
    }

    pub(crate) async fn about(&self) -> Result<About> {
        self.send(http::Method::GET, ABOUT, String::new()).await
    }

    pub(crate) async fn call<C: Call>(&self, call: &C) -> Result<C::Answer> {
        self.send(http::Method::POST, &C::path(&self.cluster.namespace), json!(call).to_string()).await
    }

    async fn secret(&self) -> Result<String> {
        let mut kept = self.secret.lock().await;
        let secret = if let Some(secret) = kept.take() { secret } else { passport::issue(&self.cluster).await? };
        Ok(kept.insert(secret).clone())
    }

    pub(crate) async fn send<T: DeserializeOwned>(&self, method: http::Method, path: &str, body: String) -> Result<T> {
        let mut retries = 0..ATTEMPTS - 1;
        loop {
            let secret = self.secret().await?;
            let request = http::Request::builder().method(&method).uri(format!("{}{path}", self.proxy));
            let request =
                request.header(PASSPORT_HEADER, &secret).header(http::header::CONTENT_TYPE, "application/json");
            let error =
                match self.cluster.client.request(request.body(body.clone().into()).map_err(Error::input)?).await {
                    Ok(answer) => return Ok(answer),
                    Err(error) => Error::from(error),
                };
            let undelivered =
                error.status().is_some_and(|status| NOT_DELIVERED.iter().any(|text| status.message.starts_with(text)));
            // The passport may have been pruned, or be older than the replica that got it.
            if error.is(401) {
                self.secret.lock().await.take_if(|kept| *kept == secret);
            }
            match retries.next().filter(|_| undelivered || error.is(401)) {
                Some(retry) => tokio::time::sleep(Duration::from_millis(250) * retry).await,
                None if undelivered => {
                    return Err(Error::Input(format!("Яnetes does not answer. Run `ya doctor`. ({error})")));
                }
                None => return Err(explain(error)),
            }
        }
    }
}

fn explain(error: Error) -> Error {
    match error.status().and_then(|status| status.message.strip_prefix(BROKEN)) {
        Some(cause) => Error::Unanswered(cause.into()),
        None => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_broke_off_is_said_to_have_an_unknown_outcome() {
        let said = |message| {
            let status = kube::core::Status::failure(message, "ServiceUnavailable").with_code(503);
            explain(kube::Error::Api(Box::new(status)).into()).to_string()
        };
        let broken = said("error trying to reach service: EOF");
        assert!(broken.contains("may or may not have done") && broken.ends_with("(EOF)"), "{broken}");
        assert_eq!(said("Plus: it is off"), "Plus: it is off");
    }

    #[test]
    fn a_rule_gives_a_write_only_if_it_shows_something() {
        let write =
            |rule: Value| writes_under(&serde_json::from_value(rule).unwrap()).first().map(|write| json!(write));
        let rule =
            |group, resource, verbs: Value| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
        assert_eq!(write(rule("", "pods", json!(["get", "list"]))), None);
        assert_eq!(write(rule("authorization.k8s.io", "selfsubjectaccessreviews", json!(["create"]))), None);
        assert_eq!(write(rule("*", "*", json!(["*"]))), Some(json!(Write::default())));
        let mut narrow = rule("apps", "deployments/scale", json!(["get", "patch"]));
        narrow["resourceNames"] = json!(["web"]);
        assert_eq!(
            write(narrow),
            Some(json!({"verb": "patch", "group": "apps", "resource": "deployments/scale", "name": "web"}))
        );
    }
}
