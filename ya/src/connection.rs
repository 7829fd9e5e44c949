//! The connection to a cluster, chosen as kubectl chooses it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use clap::Args;
use kube::Config;
use kube::client::ClientBuilder;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use rules::duration::{self, DAY, MINUTE, SECOND};
use tower::util::MapResponseLayer;

use crate::cluster::{Cluster, name};
use crate::{Error, Result, output};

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_loses_its_quoting() {
        assert_eq!(warning(r#"299 - "Я: \"a\" \\ b""#.as_bytes()).unwrap(), r#"Я: "a" \ b"#);
        assert_eq!(warning(b"299"), None);
    }
}
