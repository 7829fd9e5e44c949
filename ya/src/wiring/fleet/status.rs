//! `ya fleet status`. It only reads.

use std::collections::BTreeMap;

use clap::Args;
use crds::names::{PRODUCTS_CRD, WEBHOOKS, annotation};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::Value;

use super::Choice;
use super::floors::{Drift, Floors};
use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::contexts::{self, Everywhere};
use crate::distribution::{self, Distribution};
use crate::fleet::Fleet;
use crate::output::{Report, table};
use crate::services::clusters::unreadiness;
use crate::{Error, Result, superapp};

/// Show each cluster's distribution, versions and health, and how its floors differ from the fleet's.
#[derive(Args)]
#[command(after_help = "Examples:\n  ya fleet status\n  ya fleet status -l stage=prod -o json")]
pub(super) struct Status {
    #[command(flatten)]
    choice: Choice,
}

#[derive(Serialize)]
pub(super) struct Census {
    #[serde(flatten)]
    answers: Everywhere<Condition>,
    /// By context, so that a cluster which gave no answer has its own too.
    labels: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Serialize)]
struct Condition {
    distribution: Distribution,
    kubernetes: String,
    /// The chart's version, if it is installed.
    yanetes: Option<String>,
    /// The operator's, if we may read that.
    image: Option<String>,
    /// `ok`, or what is wrong.
    health: String,
    /// Absent where we may not list floors, or the fleet has none.
    drift: Option<Vec<String>>,
    /// Its own floors, freezes and exceptions.
    local: Vec<String>,
}

/// What a cluster has of ours.
pub(super) struct Pack {
    pub(super) version: String,
    pub(super) namespace: String,
    /// Null if it is missing, or if we may not read it.
    pub(super) operator: Value,
}

impl Pack {
    pub(super) async fn find(cluster: &Cluster) -> Result<Option<Self>> {
        let crd = match cluster.get::<CustomResourceDefinition, Value>(PRODUCTS_CRD).await {
            // The chart lets everyone read it.
            Err(error) if error.is(403) => None,
            crd => crd?,
        };
        let crd = crd.unwrap_or_default();
        let Some(namespace) = superapp::home_in(&crd).map(str::to_owned) else { return Ok(None) };
        let version = crd["metadata"]["annotations"][annotation::VERSION].as_str();
        let operator = match superapp::deployment(cluster, &namespace).await? {
            // An uninstall leaves the CRDs.
            None if cluster.get::<ValidatingWebhookConfiguration, Value>(WEBHOOKS).await?.is_none() => return Ok(None),
            operator => operator.unwrap_or_default(),
        };
        Ok(Some(Self { version: version.unwrap_or("unknown").into(), namespace, operator }))
    }

    pub(super) fn image(&self) -> Option<&str> {
        superapp::container(&self.operator)["image"].as_str()
    }
}

impl Status {
    pub(super) fn run(self, fleet: &Fleet, connection: &Connection) -> Result<Census> {
        let (members, floors) = (self.choice.of(fleet, connection)?, Floors::of(fleet)?);
        let names = members.iter().map(|member| member.context.clone()).collect();
        let answers = contexts::ask(connection, names, async move |cluster: &Cluster| examine(cluster, &floors).await)?;
        Ok(Census { answers, labels: members.into_iter().map(|member| (member.context, member.labels)).collect() })
    }
}

async fn examine(cluster: &Cluster, floors: &Floors) -> Result<Condition> {
    // Alone, so that the other requests share its connection, and a dead cluster costs one.
    let kubernetes = cluster.client.apiserver_version().await?.git_version;
    let pack = async {
        let Some(pack) = Pack::find(cluster).await? else { return Ok::<_, Error>(None) };
        Ok(Some((superapp::answers_at(cluster, &pack.namespace).await, pack)))
    };
    let (distribution, unready, pack, stored) =
        tokio::join!(distribution::detect(cluster), unreadiness(cluster), pack, Floors::stored(cluster));
    let (pack, stored) = (pack?, stored.map(Some).or_else(|error| if error.is(403) { Ok(None) } else { Err(error) })?);

    let replicas = pack.as_ref().map(|(_, pack)| {
        [&pack.operator["status"]["readyReplicas"], &pack.operator["spec"]["replicas"]].map(|n| n.as_u64().unwrap_or(0))
    });
    let is_in_force = |floor: &&crds::Floor| {
        let conditions = floor.status.as_ref().map_or(&[][..], |status| &status.conditions);
        crds::in_force_condition(conditions, floor.metadata.generation).is_some_and(|it| it.status == "True")
    };
    let lagging = stored.iter().flatten().find(|floor| !is_in_force(floor));
    let health = match (unready, &pack, replicas, lagging) {
        (Some(cause), ..) => cause,
        (_, Some((false, _)), ..) => "Яnetes does not answer".into(),
        (_, _, Some([ready, wanted]), _) if ready < wanted => format!("{ready} of Яnetes' {wanted} replicas are ready"),
        (_, Some(_), _, Some(floor)) => format!("the floor {} is not in force", floor.name_any()),
        _ => "ok".into(),
    };
    let stored = stored.filter(|_| !floors.is_empty());
    Ok(Condition {
        distribution: distribution?,
        kubernetes,
        image: pack.as_ref().and_then(|(_, pack)| pack.image()).map(str::to_owned),
        yanetes: pack.map(|(_, pack)| pack.version),
        health,
        drift: stored.as_ref().map(|stored| floors.drift(stored).iter().map(Drift::describe).collect()),
        local: stored.map(|stored| floors.local(&stored)).unwrap_or_default(),
    })
}

impl Report for Census {
    fn text(&self) -> String {
        let rows = self.answers.contexts.iter().map(|each| {
            let (context, none) = (each.context.clone(), || String::from("-"));
            let stage = self.labels.get(&context).and_then(|labels| labels.get(crate::fleet::STAGE).cloned());
            let stage = stage.unwrap_or_else(none);
            let Some(Condition { distribution, kubernetes, yanetes, image, health, drift, .. }) = &each.result else {
                return [context, stage, none(), none(), none(), none(), each.error.clone().unwrap_or_default()];
            };
            let tag =
                image.as_ref().and_then(|image| image.rsplit_once(':')).map(|(_, tag)| rules::text::line(tag, 20));
            let pack = match (yanetes, tag) {
                (Some(version), Some(tag)) if *version != tag => format!("{version} ({tag})"),
                (version, _) => version.clone().unwrap_or_else(none),
            };
            let drift =
                drift.as_ref().map_or_else(none, |all| if all.is_empty() { "none".into() } else { all.join("; ") });
            [context, stage, distribution.to_string(), kubernetes.clone(), pack, drift, health.clone()]
        });
        let local = self.answers.contexts.iter().filter_map(|each| {
            let local = &each.result.as_ref().filter(|condition| !condition.local.is_empty())?.local;
            Some(format!("\n{} also has {}.", each.context, rules::text::some_of(local)))
        });
        let header = ["CONTEXT", "STAGE", "DISTRIBUTION", "KUBERNETES", "ЯNETES", "DRIFT", "HEALTH"];
        format!("{}\n{}", table(Some(header), rows), local.collect::<String>())
    }

    fn failure(&self) -> Option<String> {
        self.answers.failed()
    }
}
