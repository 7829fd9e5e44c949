//! What sizing needs to know of one cluster's namespace.

use api::SERVICE_OFF;
use api::meter::{AskProfiles, Place, Profile};
use crds::names::{SIZING_SETTINGS, SIZING_SETTINGS_KEY};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::{ConfigMap, LimitRange};
use kube::api::ListParams;
use rules::pod::Pod;
use rules::sizing::{Autoscaler, Limits};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sizing::{Figures, Sample, Settings};

use crate::cluster::{Cluster, Kind};
use crate::connection::Connection;
use crate::manifest::Manifest;
use crate::meter::{Address, Meter};
use crate::{Error, Result, superapp};

#[derive(Default)]
pub(crate) struct Site {
    pub(crate) server: String,
    pub(crate) namespace: String,
    /// Absent where Яnetes is not installed.
    pub(crate) settings: Option<Settings>,
    pub(crate) limits: Limits,
    pub(crate) autoscalers: Vec<Autoscaler>,
    /// We may not list them, so there may be any.
    pub(crate) hides_autoscalers: bool,
    /// Absent where no meter answered.
    pub(crate) profiles: Option<Vec<Profile>>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone, Deserialize)]
struct StoredRange {
    #[serde(default)]
    spec: rules::sizing::LimitRange,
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
    /// It asks the meter at the address, if there is one, about `environment`, and else the cluster's own meter.
    pub(crate) async fn survey(
        cluster: &Cluster,
        (address, connection): (&Address, &Connection),
        environment: Option<&str>,
    ) -> Result<Self> {
        let mut site = Self { server: cluster.server.clone(), namespace: cluster.namespace.clone(), ..Self::default() };
        let ranges: Vec<StoredRange> = site.list::<LimitRange, _>(cluster).await?.unwrap_or_default();
        site.limits = ranges.iter().fold(Limits::default(), |all, range| all.and(&Limits::from(&range.spec)));
        let autoscalers = site.list::<HorizontalPodAutoscaler, _>(cluster).await?;
        if autoscalers.is_none() {
            site.warnings.push("so no Deployment loses replicas or changes its CPU request".into());
        }
        (site.hides_autoscalers, site.autoscalers) = (autoscalers.is_none(), autoscalers.unwrap_or_default());
        site.settings = match settings(cluster).await {
            Err(error) if error.is(403) => site.go_without("the chart's sizing values", &error),
            result => result?,
        };

        let environment = address.url().and(environment).map(str::to_owned);
        let filter = Place { namespace: Some(cluster.namespace.clone()), environment, ..Place::default() };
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
        Ok(site)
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

/// One container's figures. Two meters may both know a cluster, and then it counts once.
pub(crate) fn figures<'a>(
    profiles: impl IntoIterator<Item = &'a Profile>,
    [workload, container]: [&str; 2],
    settings: &Settings,
) -> Figures {
    let mut found: Vec<&Profile> = Vec::new();
    for profile in profiles {
        let place = &profile.place;
        let is_its = place.workload.as_deref() == Some(workload) && place.container.as_deref() == Some(container);
        if is_its && !found.contains(&profile) {
            found.push(profile);
        }
    }
    Figures::of(&found.into_iter().map(Sample::from).collect::<Vec<_>>(), settings)
}

/// The pod template of a stored workload.
pub(crate) fn template(workload: &Manifest) -> Pod {
    let holder = if workload.kind() == "CronJob" { &workload.0["spec"]["jobTemplate"] } else { &workload.0 };
    let template = &holder["spec"]["template"];
    let metadata = json!({"labels": template["metadata"]["labels"]});
    Pod::deserialize(json!({"metadata": metadata, "spec": template["spec"]})).unwrap_or_default()
}
