//! The connection to a cluster, chosen as kubectl chooses it.

use std::any::TypeId;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use clap::Args;
use kube::api::{ApiResource, DynamicObject, ListParams, PatchParams, PostParams};
use kube::client::ClientBuilder;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::core::ClusterResourceScope;
use kube::{Api, Client, Config, Resource};
use rules::duration::{self, DAY, MINUTE, SECOND};
pub(crate) use rules::text::object_name as name;
use serde_json::Value;
use tower::util::MapResponseLayer;

use crate::{Error, Result, error, output};

pub(crate) const FIELD_MANAGER: &str = "ya";
/// A short `--timeout` is meant for a wait, and must not cut off a single request.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Args, Clone)]
pub struct Connection {
    /// The kubeconfig file. The default is $KUBECONFIG, then ~/.kube/config.
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The kubeconfig context.
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) context: Option<String>,
    /// The namespace. The default is the context's.
    #[arg(short, long, global = true, value_parser = name)]
    pub(crate) namespace: Option<String>,
    /// Act as this user.
    #[arg(long = "as", global = true, value_name = "USER")]
    pub(crate) user: Option<String>,
    /// Act as a member of this group. It can be repeated.
    #[arg(long = "as-group", global = true, value_name = "GROUP", requires = "user")]
    pub(crate) groups: Vec<String>,
    /// How long to wait for the cluster, and for a change to come into force. The default is 60s, or 10s for each of
    /// several contexts.
    #[arg(long, global = true, value_parser = |text: &str| duration::parse(text, SECOND..=DAY))]
    pub(crate) timeout: Option<Duration>,
}

/// A kind that is known when `ya` is built.
pub(crate) trait Kind: Resource<DynamicType = (), Scope: 'static> {}

impl<K: Resource<DynamicType = (), Scope: 'static>> Kind for K {}

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    pub namespace: String,
    /// Whether the namespace was named on the command line.
    pub explicit_namespace: bool,
    pub server: String,
    pub timeout: Duration,
}

pub(crate) fn patch_as_ya(dry_run: bool) -> PatchParams {
    PatchParams { dry_run, field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }
}

pub(crate) fn create_as_ya(dry_run: bool) -> PostParams {
    PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) }
}

/// Checks the name of a pod, which may be given as kubectl prints it.
pub(crate) fn pod_name(text: &str) -> Result<String, String> {
    name(["pod/", "pods/", "po/"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text))
}

impl Connection {
    pub async fn open(&self) -> Result<Cluster> {
        self.open_with(Some(self.timeout.unwrap_or(MINUTE))).await
    }

    /// `patience` is how long the server may be silent in mid-answer.
    pub(crate) async fn open_with(&self, patience: Option<Duration>) -> Result<Cluster> {
        let (mut config, timeout) = (self.config().await?, self.timeout.unwrap_or(MINUTE));
        // kube would repeat a 429, 503 or 504 for minutes, writes included, and hide the refusal meanwhile.
        config.default_retry = false;
        config.connect_timeout = Some(timeout.clamp(LEAST_PATIENCE, Duration::from_secs(10)));
        config.read_timeout = patience.map(|patience| patience.max(LEAST_PATIENCE));
        // The time that a connection has been idle must not count against its next answer.
        config.reset_reader_on_write = true;
        if self.user.is_some() {
            config.auth_info.impersonate.clone_from(&self.user);
            config.auth_info.impersonate_groups = Some(self.groups.clone());
        }
        let (namespace, server) = (config.default_namespace.clone(), config.cluster_url.to_string());
        let shown = Arc::new(Mutex::new(HashSet::new()));
        let warnings = MapResponseLayer::new(move |response: http::Response<_>| {
            for warning in
                response.headers().get_all(http::header::WARNING).iter().filter_map(|h| warning(h.as_bytes()))
            {
                if shown.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.clone()) {
                    output::warn(&warning);
                }
            }
            response
        });
        Ok(Cluster {
            client: ClientBuilder::try_from(config)
                .map_err(|e| Error::Kubeconfig(e.to_string()))?
                .with_layer(&warnings)
                .build(),
            explicit_namespace: self.namespace.is_some(),
            namespace: self.namespace.clone().unwrap_or(namespace),
            server,
            timeout,
        })
    }

    async fn config(&self) -> Result<Config> {
        let Some(kubeconfig) = self.kubeconfig()? else {
            let none = |_| Error::Kubeconfig("there is none. Name one with --kubeconfig or $KUBECONFIG".into());
            return Config::incluster().map_err(none);
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(unusable)
    }

    /// The files merged into one, if there are any.
    pub(crate) fn kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        let files: Vec<PathBuf> =
            match (&self.kubeconfig, std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
                (Some(file), _) => vec![file.clone()],
                // kubectl passes over the files of a list that are not there.
                (None, Some(list)) => std::env::split_paths(&list).filter(|file| file.exists()).collect(),
                (None, None) => std::env::home_dir()
                    .map(|home| home.join(".kube/config"))
                    .into_iter()
                    .filter(|f| f.exists())
                    .collect(),
            };
        let merge = |merged: Kubeconfig, file| merged.merge(Kubeconfig::read_from(file)?);
        (!files.is_empty()).then(|| files.iter().try_fold(Kubeconfig::default(), merge).map_err(unusable)).transpose()
    }
}

fn unusable(error: KubeconfigError) -> Error {
    Error::Kubeconfig(error.to_string())
}

/// The text of a header such as `299 - "text"`.
fn warning(header: &[u8]) -> Option<String> {
    serde_json::from_str(std::str::from_utf8(header).ok()?.splitn(3, ' ').nth(2)?).ok()
}

impl Cluster {
    /// The kind `K` in our namespace, as untyped JSON, so that fields which this build does not know survive.
    pub(crate) fn api<K: Resource<DynamicType = ()>>(&self) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &ApiResource::erase::<K>(&()))
    }

    /// Where the kind's objects are: in our namespace, unless the kind has none.
    fn collection<K: Kind>(&self) -> kube::core::Request {
        let namespace = (TypeId::of::<K::Scope>() != TypeId::of::<ClusterResourceScope>()).then_some(&*self.namespace);
        kube::core::Request::new(K::url_path(&(), namespace))
    }

    /// Creates an object, or has a review answered.
    pub(crate) async fn create<K: Kind>(&self, mut object: Value) -> Result<Value> {
        (object["apiVersion"], object["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
        let request = self.collection::<K>().create(&create_as_ya(false), object.to_string().into());
        self.client.request(request.map_err(kube::Error::BuildRequest)?).await.map_err(not_installed::<K>)
    }

    /// Every object of the kind that the selector matches, read in pages.
    pub(crate) async fn list<K: Kind, T: serde::de::DeserializeOwned + Clone>(
        &self,
        selector: ListParams,
    ) -> Result<Vec<T>> {
        listing::all(&self.client, self.collection::<K>(), selector).await.map_err(not_installed::<K>)
    }

    /// So that a misspelt namespace is not reported as one that is not enabled.
    pub(crate) async fn require_namespace(&self) -> Result<()> {
        match Api::<k8s_openapi::api::core::v1::Namespace>::all(self.client.clone()).get_metadata(&self.namespace).await
        {
            Err(error) if error::code(&error) != Some(403) => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(crate) async fn pods(&self) -> Result<Vec<rules::pod::Pod>> {
        self.list::<k8s_openapi::api::core::v1::Pod, _>(ListParams::default()).await
    }

    /// Why a controller last failed to create a pod, for the object that this field selector of events picks.
    pub(crate) async fn last_refusal(&self, about: &str) -> Result<Option<String>> {
        let failures = ListParams::default().fields(&format!("{about},reason=FailedCreate"));
        let events: Vec<Value> = self.list::<k8s_openapi::api::core::v1::Event, _>(failures).await?;
        let latest = events.iter().max_by_key(|event| event["lastTimestamp"].as_str());
        Ok(latest.and_then(|event| event["message"].as_str()).map(|message| error::without_preamble(message).into()))
    }

    /// The object, or nothing if there is none of that name.
    pub(crate) async fn get<K: Kind, T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let request = self.collection::<K>().get(name, &Default::default());
        match self.client.request(request.map_err(kube::Error::BuildRequest)?).await {
            Err(kube::Error::Api(status))
                if status.code == 404 && status.details.as_ref().is_some_and(|d| !d.name.is_empty()) =>
            {
                Ok(None)
            }
            result => result.map(Some).map_err(not_installed::<K>),
        }
    }
}

/// A 404 for one of our kinds as a whole means that its CRD is missing.
fn not_installed<K: Resource<DynamicType = ()>>(error: kube::Error) -> Error {
    match error::code(&error) {
        Some(404) if K::group(&()) == crds::names::GROUP => Error::NotInstalled,
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_loses_its_quoting() {
        assert_eq!(warning(r#"299 - "Я: \"a\" \\ b""#.as_bytes()).unwrap(), r#"Я: "a" \ b"#);
        assert_eq!(warning(b"299"), None);
    }

    #[test]
    fn a_name_cannot_leave_its_place_in_a_url() {
        assert_eq!(name("system:web-1.a").unwrap(), "system:web-1.a");
        for text in ["", "..", "a/b", "a?dryRun=All", "a#b", "a b", "%2e"] {
            assert!(name(text).is_err(), "{text}");
        }
    }
}
