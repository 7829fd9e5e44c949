//! Publishes the figures of each namespace that has sizing on, so that admission makes no call.
//!
//! Each goes into a ConfigMap in our own namespace, which `superapp` watches and tenants cannot read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use api::meter::{Place, Scope};
use crds::NamespacePolicy;
use crds::names::{FIGURES_KEY, FIGURES_PREFIX, SIZING_SETTINGS, SIZING_SETTINGS_KEY, label};
use futures::StreamExt;
use k8s_openapi::api::core::v1 as core;
use kube::api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams};
use kube::runtime::{WatchStreamExt, reflector, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use rules::pod::Pod;
use rules::workload::name as workload;
use serde::Deserialize;
use serde_json::json;
use sizing::{Figures, Sample, Workloads};
use tokio::time::Instant;

use crate::report::{Meter, View, profiles};
use crate::store;

/// With the longest names there are, this many still fit into a ConfigMap.
const MAX_CONTAINERS: usize = 2000;
/// Beside the figures: the cluster that they are of.
const CLUSTER_KEY: &str = "cluster";
const TICK: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// How often each namespace's figures are worked out again.
    pub refresh_minutes: u16,
}

impl Default for Settings {
    fn default() -> Self {
        Self { refresh_minutes: 10 }
    }
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = NamespacePolicy)]
struct Policy {
    #[serde(deserialize_with = "listing::slim")]
    metadata: ObjectMeta,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    /// Unlike the spec, it has those that a floor switches on.
    services: String,
}

struct Publisher {
    client: Client,
    maps: Api<core::ConfigMap>,
    meter: Arc<Meter>,
}

pub async fn keep(client: Client, namespace: String, meter: Arc<Meter>, settings: Settings) {
    let (policies, writer) = reflector::store::<Policy>();
    let changes = watcher(Api::all(client.clone()), watcher::Config::default().timeout(60)).default_backoff();
    let watch = changes.reflect(writer);
    let watch = watch.for_each(|event| {
        if let Err(error) = event {
            tracing::warn!(%error, "cannot watch the policies");
        }
        std::future::ready(())
    });
    let publisher = Publisher { maps: Api::namespaced(client.clone(), &namespace), client, meter };
    let refresh = Duration::from_secs(60) * u32::from(settings.refresh_minutes.max(1));
    tokio::join!(watch, publisher.follow(policies, refresh));
}

impl Publisher {
    async fn follow(&self, policies: reflector::Store<Policy>, refresh: Duration) {
        // Before the first list, every namespace would seem to have switched sizing off.
        if policies.wait_until_ready().await.is_err() {
            return;
        }
        let mut due: BTreeMap<String, Instant> = loop {
            match self.maps.list_metadata(&ListParams::default().labels(label::FIGURES)).await {
                Ok(maps) => {
                    let namespaces = maps.iter().filter_map(|map| map.labels().get(label::FIGURES).cloned());
                    break namespaces.map(|namespace| (namespace, Instant::now())).collect();
                }
                Err(error) => tracing::warn!(%error, "cannot list the published figures"),
            }
            tokio::time::sleep(RETRY).await;
        };
        let mut wanted = BTreeSet::new();
        loop {
            let sized = policies
                .state()
                .into_iter()
                .filter(|policy| policy.status.services.split(',').any(|key| key == "sizing"));
            let before = std::mem::replace(&mut wanted, sized.filter_map(|policy| policy.namespace()).collect());
            let switched = wanted.symmetric_difference(&before);
            due.extend(switched.map(|namespace: &String| (namespace.clone(), Instant::now())));

            let next = due.iter().filter(|(_, at)| **at <= Instant::now()).min_by_key(|(_, at)| **at);
            let Some(namespace) = next.map(|(namespace, _)| namespace.clone()) else {
                tokio::time::sleep(TICK).await;
                continue;
            };
            let is_wanted = wanted.contains(&namespace);
            let done = if is_wanted { self.publish(&namespace).await } else { self.withdraw(&namespace).await };
            match done {
                Ok(()) if is_wanted => due.insert(namespace, Instant::now() + refresh),
                Ok(()) => due.remove(&namespace),
                Err(error) => {
                    tracing::warn!(namespace, error = format!("{error:#}"), "cannot publish the figures");
                    due.insert(namespace, Instant::now() + RETRY)
                }
            };
        }
    }

    async fn withdraw(&self, namespace: &str) -> Result<()> {
        let deleted = self.maps.delete(&format!("{FIGURES_PREFIX}{namespace}"), &DeleteParams::default()).await;
        Ok(listing::unless_gone(deleted).map(drop)?)
    }

    async fn publish(&self, namespace: &str) -> Result<()> {
        let name = format!("{FIGURES_PREFIX}{namespace}");
        let text = |map: &core::ConfigMap, key: &str| map.data.as_ref()?.get(key).cloned();
        let chart = self.maps.get(SIZING_SETTINGS).await.context("cannot read the chart's sizing values")?;
        let settings: sizing::Settings = text(&chart, SIZING_SETTINGS_KEY).unwrap_or_default().parse()?;
        let (meter, measured) = (self.meter.clone(), namespace.to_owned());
        let measure = move || measure(meter.view(&Scope::Everything), &measured, &settings);
        let mut figures = tokio::task::spawn_blocking(measure).await??;

        let home = &self.meter.home;
        let published = self.maps.get_opt(&name).await?.filter(|map| text(map, CLUSTER_KEY).as_ref() == Some(home));
        let published = published.and_then(|map| text(&map, FIGURES_KEY)).unwrap_or_default();
        let pods = kube::core::Request::new(core::Pod::url_path(&(), Some(namespace)));
        let pods: Vec<Pod> = listing::all(&self.client, pods, ListParams::default()).await?;
        carry_over(&mut figures, serde_json::from_str(&published).unwrap_or_default(), &pods);
        let json = json!(figures).to_string();
        if json != published {
            let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": SIZING_SETTINGS, "uid": chart.uid()});
            let metadata = json!({"name": name, "labels": {label::FIGURES: namespace}, "ownerReferences": [owner]});
            let data = json!({FIGURES_KEY: json, CLUSTER_KEY: home});
            let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
            self.maps.patch(&name, &PatchParams::apply("yanetes-meter").force(), &Patch::Apply(map)).await?;
        }
        Ok(())
    }
}

/// The figures of the namespace's containers: of those with the most history, if there are too many.
fn measure(view: View<'_>, namespace: &str, settings: &sizing::Settings) -> store::Result<Workloads> {
    let mut samples = Vec::new();
    profiles::visit(view, &Place { namespace: Some(namespace.into()), ..Place::default() }, &mut |profile| {
        let sample = Sample::from(&profile);
        let key = (profile.place.workload.unwrap_or_default(), profile.place.container.unwrap_or_default());
        samples.push((key, sample));
    })?;
    samples.sort_by_key(|(_, sample)| std::cmp::Reverse(sample.minutes));
    let mut figures = Workloads::new();
    for ((workload, container), sample) in samples.into_iter().take(MAX_CONTAINERS) {
        figures.entry(workload).or_default().insert(container, Figures::of(sample, settings));
    }
    Ok(figures)
}

/// A meter that has lost its store, or been away for days, must not send running workloads back to their presets.
fn carry_over(figures: &mut Workloads, published: Workloads, pods: &[Pod]) {
    let running: BTreeSet<&str> = pods.iter().map(|pod| workload(&pod.metadata)).collect();
    for (workload, containers) in published {
        if running.contains(workload.as_str()) || figures.contains_key(&workload) {
            let fresh = figures.entry(workload).or_default();
            for (container, known) in containers {
                let fresh = fresh.entry(container).or_default();
                *fresh = fresh.or_last_known(known);
            }
        }
    }
}

#[cfg(test)]
mod tests;
