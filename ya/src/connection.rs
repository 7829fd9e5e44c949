//! The connection to a cluster, chosen as kubectl chooses it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use http::{HeaderMap, HeaderValue};
use kube::Config;
use kube::client::{Body, ClientBuilder};
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig, KubeconfigError};
use rules::duration::{self, DAY, MINUTE, SECOND};
use rules::text::quoted;
use tower::BoxError;
use tower::util::{MapRequestLayer, MapResultLayer};

use crate::cluster::{Cluster, name};
use crate::warnings::Warnings;
use crate::{Error, Result};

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
    /// How long to wait for the cluster, and for a change to come into force. The default is 60s, 5m for a rollout,
    /// or 10s for each of several contexts.
    #[arg(long, global = true, value_parser = |text: &str| duration::parse(text, SECOND..=DAY))]
    pub(crate) timeout: Option<Duration>,
    /// Whether a dry run is there to show a change that is not approved yet.
    #[arg(skip)]
    pub(crate) expects_refusals: bool,
    /// The kubeconfig, if it has been read.
    #[arg(skip)]
    pub(crate) read: Option<Arc<Kubeconfig>>,
}

impl Connection {
    pub async fn open(&self) -> Result<Cluster> {
        self.open_with(Some(self.timeout.unwrap_or(MINUTE))).await
    }

    /// The same on a thread of its own, because a credential plugin blocks the one that runs it.
    pub(crate) async fn open_aside(&self) -> Result<Cluster> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let (connection, runtime) = (self.clone(), tokio::runtime::Handle::current());
        std::thread::spawn(move || sender.send(runtime.block_on(connection.open())).is_ok());
        receiver.await.map_err(Error::input)?
    }

    /// For many contexts, each of which would otherwise read a file that holds them all.
    pub(crate) fn read_once(&self) -> Result<Self> {
        Ok(Self { read: self.kubeconfig()?, ..self.clone() })
    }

    pub(crate) fn to(&self, context: &str) -> Self {
        Self { context: Some(context.into()), ..self.clone() }
    }

    pub(crate) fn context_names(&self) -> Result<Vec<String>> {
        Ok(self.kubeconfig()?.iter().flat_map(|config| &config.contexts).map(|context| context.name.clone()).collect())
    }

    /// Those that give another `ya` the same connection.
    pub(crate) fn flags(&self) -> Vec<OsString> {
        let named = [("context", &self.context), ("namespace", &self.namespace), ("as", &self.user)];
        let named = named.into_iter().filter_map(|(flag, value)| Some((flag, value.as_ref()?)));
        let named = named.chain(self.groups.iter().map(|group| ("as-group", group)));
        let file = self.kubeconfig.iter().flat_map(|file| ["--kubeconfig".into(), file.into()]);
        named.map(|(flag, value)| format!("--{flag}={value}").into()).chain(file).collect()
    }

    /// `patience` is how long the server may be silent in mid-answer.
    pub(crate) async fn open_with(&self, patience: Option<Duration>) -> Result<Cluster> {
        let (mut config, timeout) = (self.config().await?, self.timeout.unwrap_or(MINUTE));
        // kube would repeat a 429, 503 or 504 for minutes, writes included, and hide the refusal meanwhile.
        config.default_retry = false;
        config.connect_timeout = Some(timeout.clamp(LEAST_PATIENCE, Duration::from_secs(10)));
        listing::limit_silence(&mut config, patience.map(|patience| patience.max(LEAST_PATIENCE)));
        let impersonation = self.impersonation(&mut config.auth_info)?;
        let impersonation = MapRequestLayer::new(move |mut request: http::Request<Body>| {
            request.headers_mut().extend(impersonation.clone());
            request
        });
        let (namespace, server) = (config.default_namespace.clone(), config.cluster_url.to_string());
        let warnings = Warnings { expects_refusals: self.expects_refusals, ..Warnings::default() };
        let warnings = MapResultLayer::new(move |response: Result<_, BoxError>| warnings.heed(response?));
        Ok(Cluster {
            client: ClientBuilder::try_from(config)
                .map_err(|e| Error::Kubeconfig(e.to_string()))?
                .with_layer(&warnings)
                .with_layer(&impersonation)
                .build(),
            context: self.context.clone().unwrap_or_default(),
            explicit_namespace: self.namespace.is_some(),
            namespace: self.namespace.clone().unwrap_or(namespace),
            server,
            timeout,
        })
    }

    /// Takes these headers over from the library, which refuses a name that is not ASCII.
    fn impersonation(&self, account: &mut AuthInfo) -> Result<HeaderMap> {
        let configured = (account.impersonate.take(), account.impersonate_groups.take().unwrap_or_default());
        let (user, groups) = if self.user.is_some() { (self.user.clone(), self.groups.clone()) } else { configured };
        let mut headers = HeaderMap::new();
        let users = user.iter().map(|user| ("impersonate-user", user));
        for (header, name) in users.chain(groups.iter().map(|group| ("impersonate-group", group))) {
            let unfit = |_| Error::Input(format!("cannot act as {}: it has a control character", quoted(name)));
            headers.append(header, HeaderValue::from_bytes(name.as_bytes()).map_err(unfit)?);
        }
        Ok(headers)
    }

    async fn config(&self) -> Result<Config> {
        let Some(kubeconfig) = self.kubeconfig()? else {
            let none = || Error::Kubeconfig("there is none. Name one with --kubeconfig or $KUBECONFIG".into());
            // A pod's own cluster must not stand in for each context of a fleet.
            return Config::incluster().ok().filter(|_| self.context.is_none()).ok_or_else(none);
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Config::from_custom_kubeconfig(Arc::unwrap_or_clone(kubeconfig), &options).await.map_err(unusable)
    }

    /// The files merged into one, if there are any.
    pub(crate) fn kubeconfig(&self) -> Result<Option<Arc<Kubeconfig>>> {
        if self.read.is_some() {
            return Ok(self.read.clone());
        }
        let mut files = kubeconfig_files(self.kubeconfig.as_deref());
        // kubectl passes over a file that is not there, unless the flag names it.
        files.retain(|file| self.kubeconfig.is_some() || file.exists());
        let merge = |merged: Kubeconfig, file| merged.merge(Kubeconfig::read_from(file)?);
        let merged = files.iter().try_fold(Kubeconfig::default(), merge).map_err(unusable)?;
        Ok((!files.is_empty()).then(|| merged.into()))
    }
}

/// The files that kubectl would read, whether or not they exist.
pub(crate) fn kubeconfig_files(named: Option<&Path>) -> Vec<PathBuf> {
    match (named, std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
        (Some(file), _) => vec![file.into()],
        (None, Some(list)) => std::env::split_paths(&list).filter(|file| !file.as_os_str().is_empty()).collect(),
        (None, None) => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    }
}

fn unusable(error: KubeconfigError) -> Error {
    Error::Kubeconfig(error.to_string())
}
