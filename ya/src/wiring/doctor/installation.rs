//! Whether the chart's objects are there and well.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crds::names::{self, annotation, class};
use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::scheduling::v1::PriorityClass;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;
use x509_parser::pem::Pem;

use super::{Examination, Health, Trouble, failed, read, trouble};
use crate::cluster::Cluster;
use crate::{Result, discovery, superapp};

pub(super) async fn definitions(cluster: &Cluster) -> Examination {
    let kinds = [
        ("v1", "NamespacePolicy"),
        ("v1", "Approval"),
        ("v1", "PlusLedger"),
        ("v1", "Release"),
        ("v1", "Passport"),
        ("v1", "Budget"),
        ("v1", "BrokenGlass"),
        ("v1", "Product"),
        ("v1alpha1", "Product"),
    ];
    for (version, kind) in kinds {
        let found = discovery::by_kind(&cluster.client, &format!("{}/{version}", names::GROUP), kind).await;
        if found.map_err(|error| (Health::Failed, error.to_string()))?.is_none() {
            return failed(format!("{kind} {version} is not served. The platform team runs `helm install`"));
        }
    }
    Ok("every kind of ours is served".into())
}

async fn products(cluster: &Cluster) -> Result<Value, Trouble> {
    read::<CustomResourceDefinition>(cluster, None, names::PRODUCTS_CRD).await
}

pub(super) async fn skew(cluster: &Cluster) -> Examination {
    let crd = products(cluster).await?;
    let (ours, theirs) =
        (env!("CARGO_PKG_VERSION"), crd["metadata"]["annotations"][annotation::VERSION].as_str().unwrap_or("unknown"));
    match ours.split('.').take(2).eq(theirs.split('.').take(2)) {
        true => Ok(format!("ya {ours}, chart {theirs}")),
        false => Err((
            Health::Warning,
            format!("ya is {ours} and the chart is {theirs}. Install the ya of the chart's release"),
        )),
    }
}

/// `superapp`'s Deployment, which also shows what the chart was told.
pub(super) async fn deployment(cluster: &Cluster) -> Result<Value, Trouble> {
    let crd = products(cluster).await?;
    read::<Deployment>(cluster, Some(superapp::home_in(&crd).unwrap_or_default()), names::OPERATOR).await
}

pub(super) async fn operator(cluster: &Cluster, deployment: Result<Value, Trouble>) -> Examination {
    let deployment = deployment?;
    let namespace = deployment["metadata"]["namespace"].as_str().unwrap_or_default();
    let (ready, wanted) = (
        deployment["status"]["readyReplicas"].as_u64().unwrap_or(0),
        deployment["spec"]["replicas"].as_u64().unwrap_or(0),
    );
    let count = format!("{ready} of {wanted} replicas are ready");
    let advice = format!("Run `kubectl -n {namespace} logs deployment/{}`", names::OPERATOR);
    if ready == 0 {
        return failed(format!("{count}. {advice}"));
    }
    let lease = read::<Lease>(cluster, Some(namespace), names::OPERATOR).await?;
    match lease["spec"]["holderIdentity"].as_str() {
        Some(leader) if ready >= wanted => Ok(format!("{count}; {leader} leads")),
        Some(_) => Err((Health::Warning, format!("{count}. {advice}"))),
        None => Err((Health::Warning, format!("{count}, and none leads. {advice}"))),
    }
}

pub(super) async fn certificate(cluster: &Cluster) -> Examination {
    let mutating = read::<MutatingWebhookConfiguration>(cluster, None, names::WEBHOOKS).await?;
    let validating = read::<ValidatingWebhookConfiguration>(cluster, None, names::WEBHOOKS).await?;
    let crd = products(cluster).await?;
    let webhooks = [&mutating, &validating].into_iter().filter_map(|found| found["webhooks"].as_array()).flatten();
    let expiry = |webhook: &Value| {
        let bundle = BASE64_STANDARD.decode(webhook["clientConfig"]["caBundle"].as_str()?).ok()?;
        Pem::iter_from_buffer(&bundle)
            .filter_map(|pem| Some(pem.ok()?.parse_x509().ok()?.validity().not_after.timestamp()))
            .max()
    };
    match webhooks
        .chain([&crd["spec"]["conversion"]["webhook"]])
        .map(expiry)
        .min()
        .flatten()
        .map(Timestamp::from_second)
    {
        Some(Ok(end)) if end > Timestamp::now() => Ok(format!("trusted until {end}")),
        Some(Ok(end)) => failed(format!("it expired at {end}. superapp's log says why it was not replaced")),
        _ => failed("a webhook has no caBundle. superapp's log says why, or cert-manager's if that issues it"),
    }
}

pub(super) async fn classes(cluster: &Cluster) -> Examination {
    let classes = [class::ECONOMY, class::COMFORT_PLUS, class::PLUS];
    for name in classes {
        read::<PriorityClass>(cluster, None, name).await?;
    }
    Ok(classes.join(", "))
}

pub(super) async fn glass(cluster: &Cluster) -> Examination {
    let broken = kube::api::ListParams::default().labels(names::label::GLASS);
    let broken = kube::Api::<Namespace>::all(cluster.client.clone()).list_metadata(&broken).await.map_err(trouble)?;
    match rules::text::some_of(broken.iter().map(kube::ResourceExt::name_any)) {
        names if names.is_empty() => Ok("unbroken".into()),
        names => failed(format!(
            "enforcement is lifted in {}. Run `ya break-glass -A --undo`",
            rules::text::line(&names, 200)
        )),
    }
}
