//! What sizing needs to know of one cluster's namespace.

use std::collections::BTreeMap;
use std::sync::Arc;

use api::SERVICE_OFF;
use api::meter::{AskProfiles, Place, Profile};
use crds::names::{SIZING_SETTINGS, SIZING_SETTINGS_KEY};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::{ConfigMap, LimitRange, ResourceQuota};
use kube::api::ListParams;
use rules::admission::View;
use rules::installation::Installation;
use rules::object::Meta;
use rules::pod::Pod;
use rules::services::sizing::{Autoscaler, Controller, Known, Limits, Neighbours, Quota};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sizing::{Figures, Sample, Settings};

use crate::cluster::{Cluster, Kind};
use crate::connection::Connection;
use crate::manifest::Manifest;
use crate::services::meter::{Address, Meter};
use crate::tenants::Tenants;
use crate::{Error, Result, superapp};

#[derive(Default)]
pub(crate) struct Site {
    pub(crate) server: String,
    pub(crate) namespace: String,
    /// Absent where Яnetes is not installed.
    pub(crate) settings: Option<Settings>,
    pub(crate) limits: Limits,
    pub(crate) quotas: BTreeMap<String, Quota>,
    /// Those who share the quotas, if they have been surveyed.
    pub(crate) tenants: Tenants,
    pub(crate) autoscalers: Vec<Autoscaler>,
    /// We may not list them, so there may be any.
    pub(crate) hides_autoscalers: bool,
    /// Absent where no meter answered.
    pub(crate) profiles: Option<Vec<Profile>>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone, Deserialize)]
struct Stored<Spec> {
    metadata: Meta,
    #[serde(default)]
    spec: Spec,
}

async fn settings(cluster: &Cluster) -> Result<Option<Settings>> {
    let home = match superapp::home(cluster).await {
        Err(Error::NotInstalled) => return Ok(None),
        home => Cluster { namespace: home?, ..cluster.clone() },
    };
    let Some(map) = home.get::<ConfigMap, Value>(SIZING_SETTINGS).await? else { return Ok(None) };
    map["data"][SIZING_SETTINGS_KEY].as_str().unwrap_or_default().parse().map(Some).map_err(Error::input)
}

impl Site {
    /// What bounds a pod's size there.
    pub(crate) async fn bounds(cluster: &Cluster) -> Result<Self> {
        let mut site = Self { server: cluster.server.clone(), namespace: cluster.namespace.clone(), ..Self::default() };
        let ranges =
            site.list::<LimitRange, Stored<rules::services::sizing::LimitRange>>(cluster).await?.unwrap_or_default();
        site.limits =
            ranges.iter().fold(Limits::default(), |all, range| all.and(&Limits::of(&range.metadata.name, &range.spec)));
        let quotas = site.list::<ResourceQuota, Stored<Quota>>(cluster).await?.unwrap_or_default();
        site.quotas = quotas.into_iter().map(|quota| (quota.metadata.name, quota.spec)).collect();
        let autoscalers = site.list::<HorizontalPodAutoscaler, _>(cluster).await?;
        (site.hides_autoscalers, site.autoscalers) = (autoscalers.is_none(), autoscalers.unwrap_or_default());
        Ok(site)
    }

    /// It asks the meter at the address, if there is one, about the cluster of the context's name in `environment`, and
    /// else the cluster's own meter.
    pub(crate) async fn survey(
        cluster: &Cluster,
        (address, connection): (&Address, &Connection),
        environment: Option<&str>,
    ) -> Result<Self> {
        let mut site = Self::bounds(cluster).await?;
        if site.hides_autoscalers {
            site.warnings.push("so no Deployment loses replicas or changes its CPU request".into());
        }
        site.settings = match settings(cluster).await {
            Err(error) if error.is(403) => site.go_without("the chart's sizing values", &error),
            result => result?,
        };

        let mut filter = Place { namespace: Some(cluster.namespace.clone()), ..Place::default() };
        if address.url().is_some() {
            let current = connection.kubeconfig()?.and_then(|config| config.current_context.clone());
            filter.cluster = connection.context.clone().or(current);
            filter.environment = environment.map(str::to_owned);
        }
        let named = filter.cluster.clone();
        let ask = async {
            let meter =
                if address.url().is_some() { Meter::find(address, connection).await } else { Meter::of(cluster).await };
            meter?.ask(&AskProfiles { filter }).await
        };
        let late = |_| Err(Error::input("the meter did not answer in time"));
        site.profiles = match tokio::time::timeout(cluster.timeout / 2, ask).await.unwrap_or_else(late) {
            Ok(answer) => Some(answer.profiles),
            // Whoever names a meter means it to be used.
            Err(error) if address.url().is_some() => return Err(error),
            Err(Error::NotInstalled) => None,
            Err(error) if error.status().is_some_and(|status| status.reason == SERVICE_OFF) => None,
            Err(error) => site.go_without("the meter's figures", &error),
        };
        if let Some(name) = named.filter(|_| site.profiles.as_ref().is_some_and(Vec::is_empty)) {
            site.warnings.push(format!("the meter knows nothing of this namespace in a cluster named {name}"));
        }
        Ok(site)
    }

    /// Surveys the tenants, where there is a quota to share with them.
    pub(crate) async fn with_tenants(mut self, cluster: &Cluster) -> Result<Self> {
        if !self.quotas.is_empty() {
            self.tenants = match Tenants::survey(cluster).await {
                Err(error) if error.is(403) => self.go_without("what else takes of the quotas", &error),
                result => result?,
            };
        }
        Ok(self)
    }

    /// The part of admission's view that sizing goes by, but for the policy and the figures.
    pub(crate) fn view(&self, settings: &Settings) -> View {
        let installation = Arc::new(Installation { sizing: settings.clone(), ..Installation::default() });
        View { installation, ..View::default() }.with(self.known())
    }

    pub(crate) fn known(&self) -> Known {
        let mut neighbours = Neighbours::default();
        neighbours.quotas.clone_from(&self.quotas);
        neighbours
            .autoscalers
            .extend(self.autoscalers.iter().enumerate().map(|(at, one)| (at.to_string(), one.clone())));
        self.tenants.pods.iter().for_each(|pod| drop(neighbours.add(pod)));
        self.tenants.workloads.iter().for_each(|workload| expect(&mut neighbours, workload));
        Known { limits: Arc::new(self.limits.clone()), neighbours: Arc::new(neighbours), figures: Arc::default() }
    }

    fn go_without<T: Default>(&mut self, what: &str, error: &Error) -> T {
        self.warnings.push(format!("going on without {what}: {error}"));
        T::default()
    }

    /// A pipeline's account may have rights to its workloads alone.
    async fn list<K: Kind, T: DeserializeOwned + Clone>(&mut self, cluster: &Cluster) -> Result<Option<Vec<T>>> {
        match cluster.list::<K, T>(ListParams::default()).await {
            Err(error) if error.is(403) => Ok(self.go_without(&K::plural(&()), &error)),
            result => result.map(Some),
        }
    }
}

/// Counts the workload among the neighbours, if its kind is one that admission watches.
pub(super) fn expect(neighbours: &mut Neighbours, workload: &Manifest) {
    let kind = ["Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job"].into_iter().find(|k| *k == workload.kind());
    if let Some((kind, controller)) = kind.zip(Controller::deserialize(&workload.0).ok()) {
        neighbours.plan(kind, &controller.metadata.name, controller.blueprint(kind));
    }
}

/// One container's figures.
pub(crate) fn figures(site: &Site, [workload, container]: [&str; 2], settings: &Settings) -> Figures {
    let is_its = |Profile { place, .. }: &&Profile| {
        place.workload.as_deref() == Some(workload) && place.container.as_deref() == Some(container)
    };
    Figures::of(site.profiles.iter().flatten().find(is_its).map(Sample::from).unwrap_or_default(), settings)
}

/// The pod template of a stored workload.
pub(crate) fn template(workload: &Manifest) -> Pod {
    let holder = if workload.kind() == "CronJob" { &workload.0["spec"]["jobTemplate"] } else { &workload.0 };
    let template = &holder["spec"]["template"];
    let metadata =
        json!({"labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"]});
    Pod::deserialize(json!({"metadata": metadata, "spec": template["spec"]})).unwrap_or_default()
}
